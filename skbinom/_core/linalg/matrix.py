"""A block of the model matrix: a few operations that hide how it is stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array

# Temporaries of this many numbers stay in the second-level cache.
_CHUNK_SIZE = 2**16
# OpenBLAS has a quicker kernel for products of up to this many multiplications. It pays to cut
# a matrix into such products if it has at most _NARROW columns.
_SMALL_PRODUCT, _NARROW = 10**6, 40
# Scaling the rows costs as much as a product of this many columns, however few there are.
_LEAST_WIDTH = 12
# The rows of each such product; and how many short rows a reduction lays end to end.
_PRODUCT_ROWS, _FOLDED_ROWS = 128, 32
# The fewest rows that are worth a call, and a Gram matrix, of their own.
_LEAST_ROWS, _LEAST_GRAM_ROWS = 512, 2048
# The numbers in a dense copy of some rows: 32 MB.
_COPY_SIZE = 2**22


def chunks(
    n_rows: int, width: int, size: int = _CHUNK_SIZE, least: int = _LEAST_ROWS
) -> list[slice]:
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
        size = _SMALL_PRODUCT // max(len(b), _LEAST_WIDTH) if len(b) <= _NARROW else _CHUNK_SIZE
        for rows in chunks(self.shape[0], b.shape[1], size):
            part = self if rows.stop - rows.start == self.shape[0] else self.rows(rows)
            yield rows, part.times(b)

    def group_sums(self, u: Array, groups: Array, count: int) -> Array:
        """The sum of the rows of ``diag(u) Z`` in each of ``count`` groups."""

        def sums(rows: slice) -> Array:
            ends = np.arange(rows.stop - rows.start + 1)
            members = sparse.csc_array((u[rows], groups[rows], ends), (count, ends[-1]))
            return members @ self.rows(rows).toarray()

        return reduce(np.add, map(sums, chunks(*self.shape, _COPY_SIZE)))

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
        # dot releases the GIL for any size, but copies a strided block, as @ does not.
        return self.z.dot(b) if self.z.flags.forc else self.z @ b

    def project(self, u: Array) -> Array:
        return self.z.T.dot(u) if self.z.flags.forc else self.z.T @ u

    def gram(self, w: Array) -> Array:
        z, (n_rows, width) = self.z, self.shape
        if n_rows * max(width, _LEAST_WIDTH) ** 2 <= _SMALL_PRODUCT:
            return (z.T * w).dot(z)
        pieces = chunks(n_rows, width, 2 * _CHUNK_SIZE, least=_LEAST_GRAM_ROWS)
        # One scratch array serves all pieces: Dask's workers fault each new one in afresh.
        scratch = np.empty_like(z[pieces[-1]])
        return reduce(np.add, (_weighted_product(z[rows], w[rows], scratch) for rows in pieces))

    curvature = gram

    def squares(self, w: Array | None = None) -> Array:
        if w is None and self.z.strides[0] == self.z.itemsize:
            return np.vecdot(self.z.T, self.z.T)
        if w is None:
            return self._down_columns(np.add, lambda z: np.einsum("ij,ij->j", z, z))
        return reduce(np.add, (w[rows] @ np.square(self.z[rows]) for rows in chunks(*self.shape)))

    def extremes(self) -> tuple[Array, Array]:
        return self._down_columns(np.minimum), self._down_columns(np.maximum)

    def _down_columns(self, join: np.ufunc, reduction: Callable[..., Array] | None = None) -> Array:
        """A reduction over the rows, whose partial results ``join`` combines; by default its own.

        NumPy pays for each row of a row-major array, so short rows are laid end to end.
        """
        z, (n_rows, width), reduction = self.z, self.shape, reduction or join.reduce
        if not z.flags.c_contiguous or n_rows < _PRODUCT_ROWS or not width:
            return reduction(z)
        cut = (n_rows - 1) // _FOLDED_ROWS * _FOLDED_ROWS
        folded = reduction(z[:cut].reshape(-1, _FOLDED_ROWS * width)).reshape(-1, width)
        return join(join.reduce(folded), reduction(z[cut:]))

    def columns(self, index: Array) -> Matrix:
        if self.z.flags.f_contiguous:
            return Dense(self.z.T.take(index, axis=0).T)
        return super().columns(index)

    def rows(self, index: Any) -> Matrix:
        if self.z.flags.f_contiguous and getattr(index, "dtype", None) == np.intp:
            # Indexing would turn the rows over into row-major order, at twice the cost.
            return Dense(self.z.T.take(index, axis=1).T)
        return Dense(self.z[index])

    def row_squares(self, b: Array) -> Array:
        if self.shape[0] * b.shape[1] > _CHUNK_SIZE:
            return super().row_squares(b)
        product = b.T.dot(self.z.T)
        return np.add.reduce(np.square(product, product))

    def toarray(self) -> Array:
        return self.z


def _weighted_product(z: Array, w: Array, scratch: Array) -> Array:
    """``z' diag(w) z``."""
    n_rows, width = z.shape
    # A matrix times its own transpose takes half the arithmetic.
    halved = width > _NARROW and w.min() >= 0
    factors, scaled = np.sqrt(w) if halved else w, scratch[:n_rows]
    if z.strides[0] == z.itemsize:
        np.multiply(z, factors[:, None], out=scaled)
    else:
        # On short rows, einsum scales more quickly than broadcasting does.
        np.einsum("ij,i->ij", z, factors, out=scaled)
    if width > _NARROW:
        return scaled.T @ (scaled if halved else z)
    cut = n_rows // _PRODUCT_ROWS * _PRODUCT_ROWS
    left, right = (m[:cut].reshape(cut // _PRODUCT_ROWS, _PRODUCT_ROWS, width) for m in (scaled, z))
    return (left.mT @ right).sum(axis=0) + scaled[cut:].T @ z[cut:]
