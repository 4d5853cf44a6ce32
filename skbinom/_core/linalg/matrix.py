"""A block of the model matrix: a few operations that hide how it is stored."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from ..lazy import lazy

# Temporaries of this many numbers stay in the second-level cache.
_CHUNK_SIZE = 2**16
# OpenBLAS has a quicker kernel for products of up to this many multiplications. It pays to cut
# a matrix into such products if it has at most _NARROW columns.
_SMALL_PRODUCT, _NARROW = 10**6, 40
# The most products of pairs of nonzeros that are held at once: 48 MB.
_MAX_PAIRS = 4_000_000
# Dense arithmetic is quicker than keeping such products with under this many columns for each
# nonzero in a row, or under this many cells.
_COLUMNS_PER_NONZERO, _FEW_CELLS = 5, 2**16


def chunks(n_rows: int, width: int, size: int = _CHUNK_SIZE, least: int = 512) -> list[slice]:
    """Consecutive, nearly equal runs of rows with about ``size`` numbers in each."""
    count = -(-n_rows // max(size // max(width, 1), least))
    if count == 1:
        return [slice(0, n_rows)]
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


class Matrix(ABC):
    """Rows of the model matrix, called ``Z`` below."""

    shape: tuple[int, int]

    @abstractmethod
    def times(self, b: Array) -> Array:
        """``Z b``, for a vector or a matrix."""

    @abstractmethod
    def project(self, u: Array) -> Array:
        """``Z' u``, for a vector or a matrix."""

    @abstractmethod
    def gram(self, w: Array) -> Array:
        """``Z' diag(w) Z``."""

    @abstractmethod
    def squares(self, w: Array | None = None) -> Array:
        """The diagonal of `gram`; unweighted by default."""

    @abstractmethod
    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest entry of each column."""

    @abstractmethod
    def rows(self, index: Any) -> Matrix:
        """Some of the rows."""

    @abstractmethod
    def toarray(self) -> Array:
        """``Z`` itself."""

    @property
    def entries_per_row(self) -> float:
        """How many numbers are stored for the average row."""
        return self.shape[1]

    def curvature(self, w: Array) -> Any:
        """`gram`, or the same as an `Arrow` where the matrix has a wide factor."""
        return self.gram(w)

    def columns(self, index: Array) -> Matrix:
        """Some of the columns."""
        return Dense(self.toarray()[:, index])

    def less(self, centre: Array) -> Matrix:
        """Each column less a number."""
        return Dense(self.toarray() - centre)

    def tocsr(self) -> sparse.csr_array:
        return sparse.csr_array(self.toarray())

    def is_finite(self) -> bool:
        """Whether every entry is finite; also False if they are so large that sums overflow."""
        return math.isfinite(self.times(np.ones(self.shape[1])).sum())

    def products(self, b: Array) -> Iterator[tuple[slice, Array]]:
        """``Z b`` a few rows at a time, for a matrix ``b`` too wide to do at once."""
        size = _SMALL_PRODUCT // max(len(b), 16) if len(b) <= _NARROW else _CHUNK_SIZE
        for rows in chunks(self.shape[0], b.shape[1], size):
            part = self if rows.stop - rows.start == self.shape[0] else self.rows(rows)
            yield rows, part.times(b)

    def group_sums(self, u: Array, groups: Array, count: int) -> Array:
        """The sum of the rows of ``diag(u) Z`` in each of ``count`` groups."""

        def sums(rows: slice) -> Array:
            ends = np.arange(rows.stop - rows.start + 1)
            members = sparse.csc_array((u[rows], groups[rows], ends), (count, ends[-1]))
            return members @ self.rows(rows).toarray()

        return reduce(np.add, map(sums, chunks(*self.shape, 2**22)))

    def row_lengths_squared(self, scale: Array) -> Array:
        """The squared length of each row of ``Z diag(scale)``."""
        parts = (self.rows(rows).toarray() for rows in chunks(*self.shape))
        return np.concatenate([np.square(part) @ scale**2 for part in parts])

    def row_squares(self, b: Array) -> Array:
        """The squared length of each row of ``Z b``."""
        return np.concatenate([np.einsum("ij,ij->i", v, v) for _, v in self.products(b)])


class Dense(Matrix):
    def __init__(self, z: Array) -> None:
        self.z, self.shape = z, z.shape

    def times(self, b: Array) -> Array:
        if b.ndim == 2:
            # A column-major result makes what is then done to each row run along memory.
            return (b.T @ self.z.T).T
        # np.dot releases the GIL for any size, but copies a strided block, as @ does not.
        return np.dot(self.z, b) if self.z.flags.forc else self.z @ b

    def project(self, u: Array) -> Array:
        return np.dot(self.z.T, u) if self.z.flags.forc else self.z.T @ u

    def gram(self, w: Array) -> Array:
        z, (n_rows, width) = self.z, self.shape
        if n_rows * max(width, 16) ** 2 <= _SMALL_PRODUCT:
            return np.dot(z.T * w, z)
        pieces = chunks(n_rows, width, 2 * _CHUNK_SIZE, least=2048)
        # One scratch array serves all pieces: Dask's workers fault each new one in afresh.
        scratch = np.empty_like(z[pieces[-1]])
        return reduce(np.add, (_weighted_product(z[rows], w[rows], scratch) for rows in pieces))

    def squares(self, w: Array | None = None) -> Array:
        if w is None and self.z.strides[0] == self.z.itemsize:
            return np.vecdot(self.z.T, self.z.T)
        if w is None:
            return self._down_columns(lambda z: np.einsum("ij,ij->j", z, z)).sum(axis=0)
        return reduce(np.add, (w[rows] @ np.square(self.z[rows]) for rows in chunks(*self.shape)))

    def extremes(self) -> tuple[Array, Array]:
        low = self._down_columns(np.minimum.reduce)
        high = self._down_columns(np.maximum.reduce)
        return (low[0], high[0]) if len(low) == 1 else (low.min(axis=0), high.max(axis=0))

    def _down_columns(self, reduction: Callable[[Array], Array]) -> Array:
        """Partial results of a reduction over the rows.

        NumPy pays for each row of a row-major array, so short rows are laid end to end.
        """
        z, (n_rows, width) = self.z, self.shape
        if not z.flags.c_contiguous or n_rows < 128 or not width:
            return reduction(z)[None]
        cut = (n_rows - 1) // 32 * 32
        folded = reduction(z[:cut].reshape(-1, 32 * width)).reshape(32, width)
        return np.concatenate([folded, reduction(z[cut:])[None]])

    def rows(self, index: Any) -> Matrix:
        return Dense(self.z[index])

    def toarray(self) -> Array:
        return self.z


def _weighted_product(z: Array, w: Array, scratch: Array) -> Array:
    """``z' diag(w) z``."""
    n_rows, width = z.shape
    # A matrix times its own transpose takes half the arithmetic.
    halved = width > _NARROW and w.min() >= 0
    # On short rows, einsum scales more quickly than broadcasting does.
    scaled = np.einsum("ij,i->ij", z, np.sqrt(w) if halved else w, out=scratch[:n_rows])
    if width > _NARROW:
        return scaled.T @ (scaled if halved else z)
    cut = n_rows // 128 * 128
    left, right = (m[:cut].reshape(cut // 128, 128, width) for m in (scaled, z))
    return (left.mT @ right).sum(axis=0) + scaled[cut:].T @ z[cut:]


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
        np.minimum.at(low, z.indices, z.data)
        np.maximum.at(high, z.indices, z.data)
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

    @lazy
    def _transposed(self) -> sparse.csc_array:
        return self.z.T

    @lazy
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
        if isinstance(self.inner, Sparse):
            return Sparse(self.tocsr()).row_squares(b)
        return super().row_squares(b)

    def times(self, b: Array) -> Array:
        slopes = np.zeros((self.inner.shape[1], *b.shape[1:]))
        slopes[self.chosen] = b[self.intercept :]
        product = self.inner.times(slopes)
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
        few = 2 * self.shape[1] < self.inner.shape[1]
        inner = self.inner.columns(self.chosen) if few else self.inner  # type: ignore[arg-type]
        z[:, self.intercept :] = inner.toarray()[:, slice(None) if few else self.chosen]
        return z


def compact(z: Matrix) -> Matrix:
    """A block in the form that is quickest to pass over many times."""
    (n_rows, width), nonzeros = z.shape, z.entries_per_row
    if n_rows * width <= _FEW_CELLS or width <= _COLUMNS_PER_NONZERO * nonzeros:
        return Dense(z.toarray())
    rows = z.tocsr()
    return Paired(rows) if n_rows * np.diff(rows.indptr).max() ** 2 <= 2 * _MAX_PAIRS else z


class Columns:
    """A table held column by column, as data frames are; rows are assembled when needed."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns
        self.shape = (len(columns[0]), len(columns))

    def __getitem__(self, rows: Any) -> Columns:
        return Columns([column[rows] for column in self.columns])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.columns, dtype=dtype or float).T


def as_matrix(x: Any) -> Matrix:
    """Rows of the user's table, in double precision."""
    if isinstance(x, Matrix):
        return x
    if sparse.issparse(x):
        return Sparse(x)
    return Dense(np.asarray(x, dtype=float))
