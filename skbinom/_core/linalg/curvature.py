"""Positive definite matrices, factorised straight by LAPACK: SciPy's checks outweigh a small solve.

A wide factor's diagonal block is eliminated first, which leaves only its Schur complement to
factorise.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..._typing import Array
from .arrow import Arrow, Symmetric
from .covariance import Covariance
from .matrix import Matrix

# An eigenvalue is lost in rounding below this share of the greatest, or below this value.
_LEAST_SHARE, _LEAST_VALUE = 1e-14, 1e-100


class Curvature(ABC):
    """A factorised positive definite matrix ``H``."""

    matrix: Symmetric

    @abstractmethod
    def solve(self, b: Array) -> Array:
        """``H^-1 b``, for a vector or a matrix."""

    @abstractmethod
    def half_log_det(self) -> float:
        """Half the log of the determinant."""

    @abstractmethod
    def condition(self) -> float:
        """An estimate of the condition number once the diagonal is scaled to ones."""

    @abstractmethod
    def variances(self, z: Matrix) -> Array:
        """The diagonal of ``Z H^-1 Z'``; times the rows' weights, these are their leverages."""

    @abstractmethod
    def root(self) -> tuple[Array, Array]:
        """``root`` and ``own`` such that the inverse is ``root @ root.T + diag(own)``."""

    def inverse_diagonal(self) -> Array:
        root, own = self.root()
        return np.einsum("ij,ij->i", root, root) + own

    @abstractmethod
    def covariance(self, size: int | None = None) -> Covariance:
        """``H^-1``, or its block for so many leading coordinates."""


def factorize(matrix: Symmetric) -> Curvature | None:
    """None if the matrix is not positive definite."""
    return Eliminated.of(matrix) if isinstance(matrix, Arrow) else Cholesky.of(matrix)


def made_positive(matrix: Symmetric, scale: Array) -> Curvature:
    """The matrix with its eigenvalues, in units of ``scale``, made safely positive."""
    if isinstance(matrix, Arrow):
        shaft = np.maximum(np.abs(matrix.shaft), _LEAST_VALUE * scale[matrix.levels] ** 2)
        means = matrix.border / shaft[:, None]
        schur: Any = made_positive(matrix.corner - matrix.border.T @ means, scale[matrix.others])
        return Eliminated(replace(matrix, shaft=shaft), means, schur)
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix / scale / scale[:, None]))
    values = np.abs(values)
    values = np.maximum(values, max(_LEAST_SHARE * values.max(initial=0.0), _LEAST_VALUE))
    upper = np.asarray(np.linalg.qr((vectors * np.sqrt(values)).T, mode="r")) * scale
    return Cholesky(upper.T @ upper, upper)


class Cholesky(Curvature):
    """``matrix = upper.T @ upper``."""

    def __init__(self, matrix: Array, upper: Array) -> None:
        self.matrix, self.upper = matrix, upper

    @classmethod
    def of(cls, matrix: Symmetric) -> Cholesky | None:
        """The dense factor of any symmetric matrix; None if it is not positive definite."""
        # The transposes are in Fortran's order, and LAPACK is quicker with the lower factor.
        lower, failed = lapack.dpotrf((matrix := np.asarray(matrix)).T, 1)
        if failed or (lower.size and not lower.item(-1) < np.inf):
            return None
        return cls(matrix, lower.T)

    def solve(self, b: Array) -> Array:
        return lapack.dpotrs(self.upper.T, b, 1)[0] if len(b) else b

    @cached_property
    def _root(self) -> Array:
        return lapack.dtrtri(self.upper)[0] if self.upper.size else self.upper

    def inverse_root(self) -> Array:
        """The upper triangular ``root`` for which ``root @ root.T`` is the inverse."""
        return self._root

    def root(self) -> tuple[Array, Array]:
        return self._root, np.zeros(len(self.upper))

    def inverse(self, size: int | None = None) -> Array:
        root = self._root[:size]
        return root @ root.T

    def half_log_det(self) -> float:
        return float(np.log(self.upper.diagonal()).sum())

    @cached_property
    def _condition(self) -> float:
        return _condition(self.upper, self.matrix.diagonal())

    def condition(self) -> float:
        return self._condition

    def variances(self, z: Matrix) -> Array:
        return z.row_squares(self._root)

    def covariance(self, size: int | None = None) -> Covariance:
        return Covariance(self.inverse(size))


class Eliminated(Curvature):
    """An `Arrow` whose levels are solved for in terms of the other coordinates."""

    def __init__(self, matrix: Arrow, means: Array, schur: Cholesky) -> None:
        self.matrix, self.schur = matrix, schur
        self.means = means
        """Each level's weighted mean of the other columns."""

    @classmethod
    def of(cls, matrix: Arrow) -> Eliminated | None:
        if not (matrix.shaft > 0).all():
            return None
        means = matrix.border / matrix.shaft[:, None]
        schur = Cholesky.of(matrix.corner - matrix.border.T @ means)
        return None if schur is None else cls(matrix, means, schur)

    def solve(self, b: Array) -> Array:
        arrow = self.matrix
        on_levels = b[arrow.levels]
        others = self.schur.solve(b[arrow.others] - self.means.T @ on_levels)
        return arrow.merged((on_levels.T / arrow.shaft).T - self.means @ others, others)

    def half_log_det(self) -> float:
        return float(np.log(self.matrix.shaft).sum() / 2 + self.schur.half_log_det())

    def condition(self) -> float:
        return _condition(self.schur.upper, self.matrix.corner.diagonal())

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        arrow, root = self.matrix, self.schur.inverse_root()
        own = arrow.merged(1 / arrow.shaft, np.zeros(len(root)))
        return arrow.merged(-self.means @ root, root), own

    def root(self) -> tuple[Array, Array]:
        return self._inverse

    def variances(self, z: Matrix) -> Array:
        root, own = self._inverse
        return z.row_squares(root) + z.row_lengths_squared(np.sqrt(own))

    def covariance(self, size: int | None = None) -> Covariance:
        root, own = self._inverse
        return Covariance(np.eye(root.shape[1]), root[:size], own[:size])


def _condition(upper: Array, diagonal: Array) -> float:
    reciprocal = lapack.dpocon((upper / np.sqrt(diagonal)).T, 1.0, "L")[0] if upper.size else 1.0
    return 1 / reciprocal if reciprocal else np.inf
