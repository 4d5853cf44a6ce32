"""A covariance matrix that need not be formed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from .arrow import Arrow, Symmetric


@dataclass(frozen=True)
class Covariance:
    """``axes @ core @ axes.T + diag(own)``, or without axes the ``core`` itself.

    The long form is that of a model with a wide factor, and takes memory in proportion to the
    levels rather than to their square.
    """

    core: Array
    axes: Array | None = None
    own: Array | None = None

    @property
    def size(self) -> int:
        return len(self.core if self.axes is None else self.axes)

    def diagonal(self) -> Array:
        if self.axes is None:
            return self.core.diagonal().copy()
        return np.einsum("ij,ij->i", self.axes @ self.core, self.axes) + self.own

    def toarray(self) -> Array:
        if self.axes is None:
            return self.core
        whole = self.axes @ self.core @ self.axes.T
        whole.flat[:: len(whole) + 1] += self.own
        return whole

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self.toarray()

    def times(self, b: Array) -> Array:
        """The product with a vector or a matrix."""
        if self.axes is None:
            return self.core @ b
        return self.axes @ (self.core @ (self.axes.T @ b)) + (b.T * self.own).T

    def scaled(self, factor: float) -> Covariance:
        own = None if self.own is None else self.own * factor
        return Covariance(self.core * factor, self.axes, own)

    def take(self, index: Any) -> Covariance:
        """The covariance of some of the coordinates."""
        if self.axes is None or self.own is None:
            return Covariance(self.core[index][:, index])
        return Covariance(self.core, self.axes[index], self.own[index])

    def placed(self, positions: Array, size: int) -> Covariance:
        """The same among ``size`` coordinates, with NaN for all those not at ``positions``."""
        if self.axes is None:
            core = np.full((size, size), np.nan)
            core[positions[:, None], positions] = self.core
            return Covariance(core)
        axes, own = np.full((size, len(self.core)), np.nan), np.full(size, np.nan)
        axes[positions], own[positions] = self.axes, self.own
        return Covariance(self.core, axes, own)

    def sandwich(self, meat: Symmetric) -> Covariance:
        """``self @ meat @ self``, where this is the inverse of a curvature shaped like ``meat``."""
        if self.axes is None or self.own is None or not isinstance(meat, Arrow):
            bread = self.toarray()
            return Covariance(bread @ meat @ bread)
        core, loaded = self.core, meat @ self.axes
        return Covariance(
            np.block([[core @ self.axes.T @ loaded @ core, core], [core, 0 * core]]),
            np.hstack([self.axes, self.own[:, None] * loaded]),
            self.own**2 * meat.diagonal(),
        )
