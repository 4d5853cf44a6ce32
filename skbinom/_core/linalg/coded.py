"""Factors held as integer codes."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from .matrix import Matrix


class Coded(Matrix):
    """Row ``i`` has ``values[i]``, or else 1, in column ``codes[i]``.

    The code ``width`` stands for a row of zeros, such as a reference level.
    """

    def __init__(self, codes: Array, width: int, values: Array | None = None) -> None:
        self.codes, self.values, self.shape = codes, values, (len(codes), width)

    @property
    def entries_per_row(self) -> float:
        return 1

    def scaled(self, u: Array) -> Array:
        """Each row of ``u`` times that row's value."""
        return u if self.values is None else (u.T * self.values).T

    def _sums(self, u: Array | None) -> Array:
        return np.bincount(self.codes, u, self.shape[1] + 1)[:-1].astype(float, copy=False)

    def times(self, b: Array) -> Array:
        padded = np.concatenate([b, np.zeros((1, *b.shape[1:]))])
        return self.scaled(padded.take(self.codes, axis=0))

    def project(self, u: Array) -> Array:
        if u.ndim == 1:
            return self._sums(self.scaled(u))
        return self.weighted_sums(np.ones(len(u)), u)

    def weighted_sums(self, w: Array, other: Any) -> Any:
        """``Z' diag(w) other``, for a dense or sparse array."""
        n_rows, width = self.shape
        ends = np.arange(n_rows + 1)
        members = sparse.csc_array((self.scaled(w), self.codes, ends), (width + 1, n_rows))
        return (members @ other)[:-1]

    def gram(self, w: Array) -> Array:
        return np.diag(self.squares(w))

    def squares(self, w: Array | None = None) -> Array:
        if self.values is None:
            return self._sums(w)
        return self._sums(self.values**2 if w is None else self.values**2 * w)

    def extremes(self) -> tuple[Array, Array]:
        n_rows, width = self.shape
        counts = self._sums(None)
        if self.values is None:
            return 1.0 * (counts == n_rows), 1.0 * (counts > 0)
        low = np.append(np.where(counts < n_rows, 0.0, np.inf), 0.0)
        high = 0.0 - low
        np.minimum.at(low, self.codes, self.values)
        np.maximum.at(high, self.codes, self.values)
        return low[:width], high[:width]

    def rows(self, index: Any) -> Coded:
        values = None if self.values is None else self.values[index]
        return Coded(self.codes[index], self.shape[1], values)

    def columns(self, index: Array) -> Coded:
        renumbered = np.full(self.shape[1] + 1, len(index))
        renumbered[index] = np.arange(len(index))
        return Coded(renumbered.take(self.codes), len(index), self.values)

    def toarray(self) -> Array:
        n_rows, width = self.shape
        z = np.zeros((n_rows, width + 1), order="F")
        z[np.arange(n_rows), self.codes] = 1.0 if self.values is None else self.values
        return z[:, :width]

    def tocsr(self) -> sparse.csr_array:
        present = self.codes < self.shape[1]
        entries = self.scaled(np.ones(len(present)))[present], self.codes[present]
        return sparse.csr_array((*entries, np.r_[0, np.cumsum(present)]), self.shape)

    def row_lengths_squared(self, scale: Array) -> Array:
        return np.square(self.times(scale))


class Mapped(Matrix):
    """``inner @ table``: each code stands for a row of a small dense or sparse table."""

    def __init__(self, inner: Coded, table: Any) -> None:
        self.inner, self.table, self.shape = inner, table, (inner.shape[0], table.shape[1])

    @property
    def entries_per_row(self) -> float:
        return 1

    def times(self, b: Array) -> Array:
        return self.inner.times(self.table @ b)

    def project(self, u: Array) -> Array:
        return self.table.T @ self.inner.project(u)

    def gram(self, w: Array) -> Array:
        return dense((self.table.T * self.inner.squares(w)) @ self.table)

    def squares(self, w: Array | None = None) -> Array:
        return (self.table**2).T @ self.inner.squares(w)

    def extremes(self) -> tuple[Array, Array]:
        inner, size = self.inner, self.inner.shape[1]
        # Each code's extreme rows are those with its least and its greatest value.
        values = inner.scaled(np.ones(self.shape[0]))
        low, high = np.full(size + 1, np.inf), np.full(size + 1, -np.inf)
        np.minimum.at(low, inner.codes, values)
        np.maximum.at(high, inner.codes, values)
        seen = np.flatnonzero(low <= high)
        few = Coded(np.r_[seen, seen], size, np.r_[low[seen], high[seen]]).tocsr() @ self.table
        return dense(few.min(axis=0)).ravel(), dense(few.max(axis=0)).ravel()

    def rows(self, index: Any) -> Mapped:
        return Mapped(self.inner.rows(index), self.table)

    def columns(self, index: Array) -> Mapped:
        return Mapped(self.inner, self.table[:, index])

    def toarray(self) -> Array:
        return dense(self.inner.tocsr() @ self.table)

    def tocsr(self) -> sparse.csr_array:
        return self.inner.tocsr() @ sparse.csr_array(self.table)

    def row_lengths_squared(self, scale: Array) -> Array:
        return self.inner.row_lengths_squared(np.sqrt((self.table**2) @ scale**2))


def dense(array: Any) -> Array:
    return array.toarray() if sparse.issparse(array) else array
