"""The curvature of a model with a wide factor, whose levels share no row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._typing import Array


@dataclass(frozen=True)
class Arrow:
    """A symmetric matrix whose block for the coordinates ``levels`` is diagonal."""

    levels: Array
    others: Array
    """The remaining coordinates, in rising order."""
    shaft: Array
    """The diagonal for the levels."""
    border: Array
    """A row for each level, and a column for each of the others."""
    corner: Array
    """The block of the others."""

    # NumPy must hand arithmetic with an array over to this class.
    __array_ufunc__ = None

    def __len__(self) -> int:
        return len(self.levels) + len(self.others)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        whole, levels, others = np.zeros(self.shape), self.levels, self.others
        whole[levels, levels] = self.shaft
        whole[levels[:, None], others] = self.border
        whole[others[:, None], levels] = self.border.T
        whole[others[:, None], others] = self.corner
        return whole

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Arrow):
            return np.asarray(self) + other
        blocks = self.shaft + other.shaft, self.border + other.border, self.corner + other.corner
        return Arrow(self.levels, self.others, *blocks)

    def __mul__(self, number: float) -> Arrow:
        blocks = self.shaft * number, self.border * number, self.corner * number
        return Arrow(self.levels, self.others, *blocks)

    def __matmul__(self, b: Array) -> Array:
        on_levels, on_others = b[self.levels], b[self.others]
        return self.merged(
            (on_levels.T * self.shaft).T + self.border @ on_others,
            self.border.T @ on_levels + self.corner @ on_others,
        )

    def __rmatmul__(self, b: Array) -> Array:
        return (self @ b.T).T

    __radd__, __rmul__ = __add__, __mul__

    def merged(self, on_levels: Array, on_others: Array) -> Array:
        """An array over all coordinates, from its two parts."""
        whole = np.empty((len(self), *on_levels.shape[1:]), dtype=on_levels.dtype)
        whole[self.levels], whole[self.others] = on_levels, on_others
        return whole

    def diagonal(self) -> Array:
        return self.merged(self.shaft, self.corner.diagonal())


type Symmetric = Any
"""A dense symmetric array, or an `Arrow`."""


def plus_diagonal(matrix: Symmetric, diagonal: Array) -> Symmetric:
    if isinstance(matrix, Arrow):
        corner = plus_diagonal(matrix.corner, diagonal[matrix.others])
        return replace(matrix, shaft=matrix.shaft + diagonal[matrix.levels], corner=corner)
    total = matrix.copy()
    total.ravel()[:: len(total) + 1] += diagonal
    return total


def submatrix(matrix: Symmetric, kept: Array) -> Symmetric:
    """The rows and columns that a mask keeps."""
    if not isinstance(matrix, Arrow):
        return matrix.compress(kept, axis=0).compress(kept, axis=1)
    places, levels, others = np.cumsum(kept) - 1, kept[matrix.levels], kept[matrix.others]
    return Arrow(
        places[matrix.levels[levels]],
        places[matrix.others[others]],
        matrix.shaft[levels],
        matrix.border[levels][:, others],
        submatrix(matrix.corner, others),
    )


def plus_leading(matrix: Symmetric, other: Symmetric) -> Symmetric:
    """The sum with a matrix of its first coordinates. It may overwrite the larger."""
    if isinstance(matrix, Arrow) and isinstance(other, Arrow):
        matrix.border[:, : len(other.others)] += other.border
        corner = plus_leading(matrix.corner, other.corner)
        return replace(matrix, shaft=matrix.shaft + other.shaft, corner=corner)
    matrix, size = np.asarray(matrix), len(other)
    corner = matrix[:size, :size]
    corner += np.asarray(other)
    return matrix


def extended(matrix: Symmetric, column: Array, last: float) -> Symmetric:
    """The matrix with one more coordinate, whose own entry is ``last``."""
    if isinstance(matrix, Arrow):
        return replace(
            matrix,
            others=np.append(matrix.others, len(matrix)),
            border=np.column_stack([matrix.border, column[matrix.levels]]),
            corner=extended(matrix.corner, column[matrix.others], last),
        )
    whole = np.empty((len(matrix) + 1,) * 2)
    whole[:-1, :-1], whole[-1, -1] = matrix, last
    whole[-1, :-1] = whole[:-1, -1] = column
    return whole
