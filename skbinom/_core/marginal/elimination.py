"""The curvature in the random effects, factored with the largest terms eliminated first.

The effects of different groups of one term share no row, so that term's block is block-diagonal.
Eliminating it leaves the block of a term in which it is nested block-diagonal too, and so on up
the hierarchy, with no fill. Only what is crossed with that chain is factored densely.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..._typing import Array
from ..linalg.sparse import Sparse


@cache
def loops() -> Any:
    """The compiled loops, imported at the first fit because Numba is slow to import."""
    return import_module(".loops", __package__)


@dataclass(frozen=True)
class Pattern:
    """Where the lower triangle of a symmetric matrix lies in one vector of entries.

    The first ``n_sparse`` columns are compressed, each with its diagonal first. A dense square
    corner follows, column by column.
    """

    starts: Array
    """Where each column starts, and the last one ends."""
    rows: Array
    """The row of each entry of the sparse columns."""
    n_sparse: int
    positions: Array
    """For each cell of the table and each pair of its effects, the entry that they share."""

    @classmethod
    def of(cls, columns: Array, n_sparse: int, size: int) -> Pattern:
        """The pattern of cells that each join some of ``size`` columns, in increasing order."""
        n_cells, width = columns.shape
        later, earlier = np.tril_indices(width)
        row, column = columns[:, later].astype(np.int64), columns[:, earlier].astype(np.int64)
        is_sparse, n_dense = column < n_sparse, size - n_sparse
        keys, found = np.unique((column * size + row)[is_sparse], return_inverse=True)
        starts = np.concatenate(
            [
                np.searchsorted(keys, np.arange(n_sparse) * size),
                len(keys) + np.arange(n_dense + 1) * n_dense,
            ]
        )
        pairs = starts[column] + row - n_sparse
        pairs[is_sparse] = found
        # Unsigned indices spare the compiled loops a test for negative ones.
        positions = np.empty((n_cells, width, width), dtype=np.uint32)
        positions[:, later, earlier] = positions[:, earlier, later] = pairs
        return cls(starts, keys % max(size, 1), n_sparse, positions)

    @cached_property
    def n_dense(self) -> int:
        return len(self.starts) - 1 - self.n_sparse

    @cached_property
    def diagonal(self) -> Array:
        """The positions of the diagonal."""
        return self.starts[:-1] + np.maximum(np.arange(-self.n_sparse, self.n_dense), 0)

    def corner(self, entries: Array) -> Array:
        """A view of the dense corner, which LAPACK can overwrite."""
        return entries[len(self.rows) :].reshape(self.n_dense, self.n_dense).T

    def factor(self, entries: Array) -> Elimination | None:
        """Factor the identity plus a matrix in place; None if that is not positive definite."""
        entries[self.diagonal] += 1.0
        if not loops().eliminate(self.starts, self.rows, self.n_sparse, entries):
            return None
        if self.n_dense and lapack.dpotrf(self.corner(entries), lower=1, overwrite_a=1)[1]:
            return None
        return Elimination(self, entries)


@dataclass(frozen=True)
class Elimination:
    """``H = L D L'`` in the sparse columns, and Cholesky's factor of what they leave."""

    pattern: Pattern
    entries: Array

    @cached_property
    def _sparse(self) -> tuple[Array, Array, int, Array]:
        return self.pattern.starts, self.pattern.rows, self.pattern.n_sparse, self.entries

    def solve(self, b: Array) -> Array:
        """``H^-1 b``, for a vector."""
        x, first = b.copy(), self.pattern.n_sparse
        loops().forward(*self._sparse, x)
        if self.pattern.n_dense:
            x[first:] = lapack.dpotrs(self.pattern.corner(self.entries), x[first:], lower=1)[0]
        loops().backward(*self._sparse, x)
        return x

    def half_log_det(self) -> float:
        logs = np.log(self.entries[self.pattern.diagonal])
        return float(logs.sum() - logs[: self.pattern.n_sparse].sum() / 2)

    @cached_property
    def selected_inverse(self) -> Array:
        """The entries of ``H^-1`` that lie in the pattern."""
        inverse = np.zeros_like(self.entries)
        if self.pattern.n_dense:
            corner = self.pattern.corner(inverse)
            corner[:] = self.pattern.corner(self.entries)
            lapack.dpotri(corner, lower=1, overwrite_c=1)
        loops().invert(*self._sparse, inverse)
        return inverse

    def variances(self, z: sparse.csr_array) -> Array:
        """The diagonal of ``Z H^-1 Z'``, for rows that may join any effects."""
        starts, rows, first, entries = self._sparse
        lower = sparse.csr_array(
            (entries[: len(rows)], rows, starts[: first + 1]), (first, z.shape[1])
        )
        below = sparse.triu(lower, 1, format="csr")
        # L is the identity plus a nilpotent matrix, so the series for its inverse ends.
        solved = change = z
        while (change := -change[:, :first] @ below).nnz:
            solved = solved + change
        variances = solved[:, :first].power(2) @ (1 / lower.diagonal())
        if self.pattern.n_dense:
            root = lapack.dtrtri(self.pattern.corner(entries), lower=1)[0].T
            variances += Sparse(solved[:, first:]).row_squares(root)
        return variances
