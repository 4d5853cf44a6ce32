"""Blocks that store only their nonzeros."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from .matrix import Dense, Matrix, chunks

# The most products of pairs of nonzeros that are held at once: 48 MB.
_MAX_PAIRS = 4_000_000
# Dense arithmetic is quicker than keeping such products with under this many columns for each
# nonzero in a row, or under this many cells.
_COLUMNS_PER_NONZERO, FEW_CELLS = 5, 2**16


class Sparse(Matrix):
    def __init__(self, z: sparse.csr_array) -> None:
        self.z, self.shape = z, z.shape

    def times(self, b: Array) -> Array:
        return self.z @ b

    def project(self, u: Array) -> Array:
        return self.z.T @ u

    def gram(self, w: Array) -> Array:
        weighted = self.z.T.tocsr()
        weighted.data *= w[weighted.indices]
        return (weighted @ self.z).toarray()

    def squares(self, w: Array | None = None) -> Array:
        z = self.z
        squares = z.data**2 if w is None else z.data**2 * w.repeat(np.diff(z.indptr))
        return np.bincount(z.indices, squares, self.shape[1]).astype(float, copy=False)

    def extremes(self) -> tuple[Array, Array]:
        z, (n_rows, width) = self.z, self.shape
        low = np.where(np.bincount(z.indices, minlength=width) < n_rows, 0.0, np.inf)
        high = 0.0 - low
        # An unpickled array has a dtype object of its own, with which `at` is 20 times slower.
        data = np.asarray(z.data, float).view(float)
        np.minimum.at(low, z.indices, data)
        np.maximum.at(high, z.indices, data)
        return low, high

    def rows(self, index: Any) -> Matrix:
        return Sparse(self.z[index])

    def toarray(self) -> Array:
        return self.z.toarray()

    @property
    def entries_per_row(self) -> float:
        return self.z.nnz / max(self.shape[0], 1)

    def columns(self, index: Array) -> Matrix:
        return Sparse(self.z[:, index])

    def less(self, centre: Array) -> Matrix:
        ones = sparse.csr_array(np.ones((self.shape[0], 1)))
        return Sparse(self.z - ones @ sparse.csr_array(centre[None]))

    def tocsr(self) -> sparse.csr_array:
        return self.z

    def row_lengths_squared(self, scale: Array) -> Array:
        return self.z.power(2) @ scale**2

    def row_squares(self, b: Array) -> Array:
        # A row needs only the entries of b b' that its own nonzeros pick.
        if b.shape[1] < self.entries_per_row or 2 * b.shape[1] < len(b):
            return super().row_squares(b)
        return np.maximum(self.forms(b @ b.T), 0.0)

    def forms(self, matrix: Array) -> Array:
        """The diagonal of ``Z matrix Z'``, for a symmetric matrix."""
        pieces = chunks(self.shape[0], int(self.entries_per_row**2) + 1, _MAX_PAIRS)
        return np.concatenate([Paired(self.z[rows]).forms(matrix) for rows in pieces])


class Paired(Sparse):
    """Keeps the products of the pairs of nonzeros in each row.

    The Gram matrix and the leverages are then one sparse product each.
    """

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.z.T

    @cached_property
    def _pairs(self) -> tuple[sparse.csr_array, sparse.csc_array]:
        """A column for each entry of the Gram matrix's upper triangle; and the transpose."""
        z, (n_rows, width) = self.z, self.shape
        counts = np.diff(z.indptr)
        is_stored = np.arange(counts.max()) < counts[:, None]
        columns, values = np.zeros(is_stored.shape, dtype=np.int32), np.zeros(is_stored.shape)
        columns[is_stored], values[is_stored] = z.indices, z.data
        first, second = np.nonzero(np.tri(counts.max(), dtype=bool))
        cells = (columns * width).take(first, axis=1)
        cells += columns.take(second, axis=1)
        products = values.take(first, axis=1)
        products *= values.take(second, axis=1)
        ends = np.arange(n_rows + 1, dtype=np.int32) * len(first)
        pairs = sparse.csr_array((products.ravel(), cells.ravel(), ends), (n_rows, width * width))
        return pairs, pairs.T

    def project(self, u: Array) -> Array:
        return self._transposed @ u

    def gram(self, w: Array) -> Array:
        half = (self._pairs[1] @ w).reshape(self.shape[1], -1)
        gram = half + half.T
        gram.flat[:: len(gram) + 1] /= 2
        return gram

    def forms(self, matrix: Array) -> Array:
        # A pair of different columns stands for two entries.
        doubled = 2 * matrix
        doubled.flat[:: len(matrix) + 1] /= 2
        return self._pairs[0] @ doubled.ravel()


def compact(z: Matrix) -> Matrix:
    """A block in the form that is quickest to pass over many times."""
    (n_rows, width), nonzeros = z.shape, z.entries_per_row
    if n_rows * width <= FEW_CELLS or width <= _COLUMNS_PER_NONZERO * nonzeros:
        return Dense(z.toarray())
    rows = z.tocsr()
    return Paired(rows) if n_rows * np.diff(rows.indptr).max() ** 2 <= 2 * _MAX_PAIRS else z
