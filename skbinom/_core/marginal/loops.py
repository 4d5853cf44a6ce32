"""The compiled loops behind `effects` and `elimination`. Importing this module imports Numba.

Row ``i`` of the random effects' matrix ``A`` has the entries ``a[i]`` in the columns
``columns[cells[i]]``. The matrix ``H = A' W A + I`` is stored as `elimination.Pattern` describes.
"""

import numpy as np

from ..._typing import Array
from ..compiling import compiled

_compiled = compiled(error_model="numpy")


@_compiled
def times(cells: Array, columns: Array, a: Array, u: Array) -> Array:
    """``A u``."""
    product = np.zeros(len(a))
    for j in range(a.shape[1]):
        for i in range(len(a)):
            product[i] += a[i, j] * u[columns[cells[i], j]]
    return product


@_compiled
def project(cells: Array, columns: Array, a: Array, r: Array, size: int) -> Array:
    """``A' r``."""
    sums = np.zeros(size)
    for j in range(a.shape[1]):
        for i in range(len(a)):
            sums[columns[cells[i], j]] += a[i, j] * r[i]
    return sums


@_compiled
def gram(cells: Array, positions: Array, a: Array, w: Array, size: int) -> Array:
    """The entries of ``A' diag(w) A``."""
    entries = np.zeros(size)
    for j in range(a.shape[1]):
        for k in range(j + 1):
            for i in range(len(a)):
                entries[positions[cells[i], j, k]] += w[i] * a[i, j] * a[i, k]
    return entries


@_compiled
def solved_rows(cells: Array, positions: Array, a: Array, inverse: Array) -> Array:
    """``A H^-1`` where ``A`` has entries, with a row for each column of ``a``."""
    solved = np.zeros((a.shape[1], len(a)))
    for j in range(a.shape[1]):
        for k in range(a.shape[1]):
            for i in range(len(a)):
                solved[j, i] += inverse[positions[cells[i], j, k]] * a[i, k]
    return solved


@_compiled
def eliminate(starts: Array, rows: Array, n_sparse: int, entries: Array) -> bool:
    """Turn the sparse columns into those of ``L D L'``, and the rest into their Schur complement.

    False if a pivot is not positive.
    """
    for j in range(n_sparse):
        pivot, end = entries[starts[j]], starts[j + 1]
        if not pivot > 0:
            return False
        for first in range(starts[j] + 1, end):
            column, multiplier = rows[first], entries[first] / pivot
            target = starts[column]
            for second in range(first, end):
                if column >= n_sparse:
                    target = starts[column] + rows[second] - n_sparse
                else:
                    while rows[target] != rows[second]:
                        target += 1
                entries[target] -= multiplier * entries[second]
            entries[first] = multiplier
    return True


@_compiled
def forward(starts: Array, rows: Array, n_sparse: int, factor: Array, b: Array) -> None:
    """Overwrite ``b`` with ``(L D)^-1 b``."""
    for j in range(n_sparse):
        for at in range(starts[j] + 1, starts[j + 1]):
            b[rows[at]] -= factor[at] * b[j]
        b[j] /= factor[starts[j]]


@_compiled
def backward(starts: Array, rows: Array, n_sparse: int, factor: Array, b: Array) -> None:
    """Overwrite ``b`` with ``L'^-1 b``."""
    for j in range(n_sparse - 1, -1, -1):
        for at in range(starts[j] + 1, starts[j + 1]):
            b[j] -= factor[at] * b[rows[at]]


@_compiled
def invert(starts: Array, rows: Array, n_sparse: int, factor: Array, inverse: Array) -> None:
    """Takahashi's recurrence: the inverse's sparse columns, from its dense corner."""
    for j in range(n_sparse - 1, -1, -1):
        diagonal, end = 1 / factor[starts[j]], starts[j + 1]
        for first in range(starts[j] + 1, end):
            column, total = rows[first], 0.0
            target = starts[column]
            for second in range(first, end):
                if column >= n_sparse:
                    target = starts[column] + rows[second] - n_sparse
                else:
                    while rows[target] != rows[second]:
                        target += 1
                total += inverse[target] * factor[second]
                if second > first:
                    inverse[second] -= inverse[target] * factor[first]
            inverse[first] -= total
            diagonal -= factor[first] * inverse[first]
        inverse[starts[j]] = diagonal
