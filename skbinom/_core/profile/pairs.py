"""Stacks of symmetric matrices, one for each point, from the products of pairs of columns.

With those products at hand, the Gram matrices under many sets of weights are one matrix product,
and so are the rows' quadratic forms in many matrices.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._typing import Array


class Pairs(NamedTuple):
    """The entries of the upper triangle of a symmetric matrix, row by row."""

    cells: Array
    """Where each pair stands in the flattened matrix."""
    multiplicity: Array
    """How many entries each pair stands for: two, off the diagonal."""
    numbers: Array
    """The pair of each entry of the matrix."""

    def products(self, z: Array) -> Array:
        """A row for each pair of the columns of ``z``."""
        products, end = np.empty((len(self.cells), len(z))), 0
        for j, column in enumerate(z.T):
            start, end = end, end + z.shape[1] - j
            np.multiply(z.T[j:], column, out=products[start:end])
        return products

    def unpacked(self, sums: Array) -> Array:
        """The matrices, from a row of entries for each."""
        return sums.take(self.numbers, axis=1)

    def coefficients(self, matrices: Array) -> Array:
        """What to multiply the `products` by, for the quadratic form in each matrix."""
        return matrices.reshape(len(matrices), -1).take(self.cells, axis=1) * self.multiplicity


@lru_cache(maxsize=8)
def pairs_of(size: int) -> Pairs:
    first, second = np.triu_indices(size)
    numbers = np.empty((size, size), dtype=np.intp)
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    return Pairs(first * size + second, 2.0 - (first == second), numbers)


def inverse_roots(matrices: Array) -> Array:
    """Triangular ``roots`` for which ``roots @ roots.mT`` inverts a stack, which is overwritten.

    They are NaN where a matrix is not positive definite; NumPy's routines would raise instead.
    """
    for matrix in matrices.mT:
        if lapack.dpotrf(matrix, 1, 1, 1)[1] or lapack.dtrtri(matrix, 1, 0, 1)[1]:
            matrix.fill(np.nan)
    return matrices
