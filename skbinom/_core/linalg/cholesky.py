"""Positive definite matrices, straight from LAPACK: SciPy's checks outweigh a small solve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..._typing import Array


@dataclass
class Cholesky:
    """``matrix = upper.T @ upper``."""

    matrix: Array
    upper: Array
    _condition: float | None = None

    @classmethod
    def of(cls, matrix: Array) -> Cholesky | None:
        """None if the matrix is not positive definite."""
        upper, failed = lapack.dpotrf(matrix)
        return None if failed or not upper[-1, -1] < np.inf else cls(matrix, upper)

    def solve(self, b: Array) -> Array:
        return lapack.dpotrs(self.upper, b)[0]

    def inverse_root(self) -> Array:
        """The upper triangular ``root`` for which ``root @ root.T`` is the inverse."""
        return lapack.dtrtri(self.upper)[0]

    def inverse(self) -> Array:
        root = self.inverse_root()
        return np.dot(root, root.T)

    def half_log_det(self) -> float:
        return float(np.log(self.upper.diagonal()).sum())

    def condition(self) -> float:
        """An estimate of the condition number once the diagonal is scaled to ones."""
        if self._condition is None:
            reciprocal = lapack.dpocon(self.upper / np.sqrt(self.matrix.diagonal()), 1.0)[0]
            self._condition = 1 / reciprocal if reciprocal else np.inf
        return self._condition
