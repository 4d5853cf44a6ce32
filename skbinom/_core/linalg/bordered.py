"""The intercept's column, without a copy of the others."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from .matrix import Matrix, chunks
from .sparse import Sparse

_FIRST_LEVEL_CACHE = 2**13


class Bordered(Matrix):
    """A column of ones, if asked for, and some columns of another matrix, without a copy."""

    def __init__(self, inner: Matrix, intercept: bool, columns: Array | slice) -> None:
        self.inner, self.intercept, self.chosen = inner, intercept, columns
        width = inner.shape[1] if isinstance(columns, slice) else len(columns)
        self.shape = (inner.shape[0], intercept + width)

    @property
    def entries_per_row(self) -> float:
        return self.inner.entries_per_row + self.intercept

    def tocsr(self) -> sparse.csr_array:
        z = self.inner.tocsr()
        z = z if isinstance(self.chosen, slice) else z[:, self.chosen]
        if not self.intercept:
            return z
        starts = z.indptr[:-1]
        entries = np.insert(z.data, starts, 1.0), np.insert(z.indices + 1, starts, 0)
        ends = z.indptr + np.arange(len(z.indptr), dtype=z.indptr.dtype)
        return sparse.csr_array((*entries, ends), self.shape)

    def row_squares(self, b: Array) -> Array:
        if not isinstance(self.inner, Sparse):
            return super().row_squares(b)
        if self.intercept:
            return Sparse(self.tocsr()).row_squares(b)
        return self.inner.row_squares(self._slopes(b))

    def _slopes(self, b: Array) -> Array:
        """The coefficients of all the other matrix's columns."""
        slopes = np.zeros((self.inner.shape[1], *b.shape[1:]))
        slopes[self.chosen] = b[self.intercept :]
        return slopes

    def times(self, b: Array) -> Array:
        product = self.inner.times(self._slopes(b))
        if self.intercept:
            product += b[0]
        return product

    def project(self, u: Array) -> Array:
        slopes = self.inner.project(u)[self.chosen]
        return np.concatenate([u.sum(axis=0, keepdims=True), slopes]) if self.intercept else slopes

    def gram(self, w: Array) -> Array:
        first = int(self.intercept)
        gram = np.empty((self.shape[1], self.shape[1]))
        gram[first:, first:] = self.inner.gram(w)[self.chosen][:, self.chosen]
        if self.intercept:
            gram[0] = gram[:, 0] = self.project(w)
        return gram

    def squares(self, w: Array | None = None) -> Array:
        ones = self.shape[0] if w is None else w.sum()
        return np.concatenate([[ones] * self.intercept, self.inner.squares(w)[self.chosen]])

    def extremes(self) -> tuple[Array, Array]:
        ones = [1.0] * self.intercept
        low, high = (np.concatenate([ones, e[self.chosen]]) for e in self.inner.extremes())
        return low, high

    def rows(self, index: Any) -> Matrix:
        return Bordered(self.inner.rows(index), self.intercept, self.chosen)

    def columns(self, index: Array) -> Matrix:
        intercept = self.intercept and len(index) > 0 and index[0] == 0
        chosen = np.arange(self.inner.shape[1])[self.chosen][
            index[int(intercept) :] - self.intercept
        ]
        return Bordered(self.inner, bool(intercept), chosen)

    def toarray(self) -> Array:
        z = np.empty(self.shape, order="F")
        z[:, : self.intercept] = 1.0
        inner = self.inner if isinstance(self.chosen, slice) else self.inner.columns(self.chosen)
        rest = inner.toarray()
        # Turning rows into columns is three times as quick in pieces that stay in the cache.
        for rows in chunks(*self.shape, _FIRST_LEVEL_CACHE, least=1):
            z[rows, self.intercept :] = rest[rows]
        return z
