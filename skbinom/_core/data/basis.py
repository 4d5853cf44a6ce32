"""The coordinates in which a model is fitted, and the way back to the user's columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from ..._typing import Array
from ..linalg.bordered import Bordered
from ..linalg.covariance import Covariance
from ..linalg.matrix import Dense, Matrix
from ..linalg.stacked import Stacked
from ..linalg.stored import as_matrix


@dataclass(frozen=True)
class Basis:
    """The model matrix ``Z = [1, X[:, columns] - centre] @ whitening``.

    Coordinates in the basis are called ``theta``, and coefficients of ``[1, X[:, columns]]``
    are called ``beta``. The whitening is upper triangular and leaves the ones as they are.
    """

    intercept: bool
    columns: Array
    centre: Array | None = None
    whitening: Array | None = None

    @classmethod
    def without(cls, offset_column: int | None, width: int, intercept: bool) -> Basis:
        """The plain basis of every column but the offset."""
        columns = np.arange(width)
        return cls(
            intercept, columns if offset_column is None else np.delete(columns, offset_column)
        )

    @cached_property
    def size(self) -> int:
        return self.intercept + len(self.columns)

    @cached_property
    def positions(self) -> Array:
        """Where the coefficients stand among an intercept and all the user's columns."""
        positions = np.zeros(self.size, dtype=int)
        positions[self.intercept :] = self.columns + 1
        return positions

    def matrix(self, x: Any) -> Matrix:
        """The model matrix of some rows of the user's table."""
        z: Any = as_matrix(x)
        columns: Any = slice(None) if len(self.columns) == x.shape[1] else self.columns
        # Picking columns copies them, which pays if they are few or must be copied anyway.
        picks = self.centre is not None or isinstance(z, Stacked) or 2 * self.size < x.shape[1]
        if picks and columns is self.columns:
            z, columns = z.columns(columns), slice(None)
        if self.centre is not None:
            z = z.less(self.centre)
        if not isinstance(z, Stacked):
            z = Bordered(z, self.intercept, columns)
        elif self.intercept:
            z = z.with_ones()
        return z if self.whitening is None else Dense(z.times(self.whitening))

    def to_beta(self, theta: Array) -> Array:
        """Coefficients from coordinates; a matrix is mapped column by column."""
        beta = theta.copy() if self.whitening is None else self.whitening @ theta
        if self.centre is not None:
            beta[0] -= self.centre @ beta[1:]
        return beta

    def to_theta(self, beta: Array) -> Array:
        """The inverse of `to_beta`."""
        theta = beta.copy()
        if self.centre is not None:
            theta[0] += self.centre @ beta[1:]
        return theta if self.whitening is None else linalg.solve_triangular(self.whitening, theta)

    def from_other(self, other: Basis, theta: Array) -> Array:
        """Coordinates in this basis from those in another basis of the same columns."""
        return self.to_theta(other.to_beta(theta))

    def to_covariance(self, covariance: Covariance) -> Covariance:
        """The covariance of ``beta`` from that of ``theta``."""
        if self.centre is None and self.whitening is None:
            return covariance
        if covariance.axes is None:
            return Covariance(self.to_beta(self.to_beta(covariance.core).T))
        # The levels of a wide factor, which alone have variances of their own, are not centred.
        return replace(covariance, axes=self.to_beta(covariance.axes))

    def log_volume(self) -> float:
        """The log determinant of `to_beta`."""
        return 0.0 if self.whitening is None else np.log(np.abs(self.whitening.diagonal())).sum()

    def keeping(self, kept: Array) -> Basis:
        """The unwhitened basis of the coordinates that a mask keeps, the intercept among them."""
        slopes = kept[self.intercept :]
        centre = None if self.centre is None else self.centre[slopes]
        return Basis(self.intercept, self.columns[slopes], centre)

    def whitened(self, factor: Array) -> Basis:
        """The basis in which ``Z``, whose QR factor is given, has orthogonal columns."""
        inverse = linalg.solve_triangular(factor / factor[0, 0], np.eye(len(factor)))
        return replace(
            self, whitening=inverse if self.whitening is None else self.whitening @ inverse
        )
