"""Dense, sparse and coded blocks set side by side."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from .arrow import Arrow
from .coded import Coded, Mapped, dense
from .matrix import Dense, Matrix, chunks
from .sparse import Sparse

# From this many levels, eliminating a factor's diagonal block is quicker than a dense solve.
WIDE_FACTOR = 200


class Stacked(Matrix):
    """Blocks, each with the positions of its columns. Only the first can be dense.

    It also serves as a stored table, whose rows are taken by indexing.
    """

    def __init__(self, blocks: Sequence[Matrix], positions: Sequence[Array]) -> None:
        self.blocks, self.positions = blocks, positions
        self.shape = (blocks[0].shape[0], sum(map(len, positions)))

    @classmethod
    def of(cls, blocks: Sequence[Matrix], positions: Sequence[Array] | None = None) -> Stacked:
        """The blocks in the given order or places. Dense ones are merged, for BLAS's sake."""
        if positions is None:
            ends = np.cumsum([block.shape[1] for block in blocks])
            positions = np.split(np.arange(ends[-1]), ends[:-1])
        numbers: list[tuple[Matrix, Array]] = []
        others: list[tuple[Matrix, Array]] = []
        for block, at in zip(blocks, positions, strict=True):
            pairs = block.pairs() if isinstance(block, Stacked) else [(block, slice(None))]
            for piece, within in pairs:
                if piece.shape[1]:
                    (numbers if isinstance(piece, Dense) else others).append((piece, at[within]))
        if len(numbers) > 1:
            z = np.hstack([block.toarray() for block, _ in numbers])
            numbers = [(Dense(z), np.concatenate([at for _, at in numbers]))]
        found = numbers + others or [(Dense(np.empty((blocks[0].shape[0], 0))), np.arange(0))]
        return cls([block for block, _ in found], [at for _, at in found])

    @classmethod
    def joined(cls, tables: Sequence[Stacked]) -> Stacked:
        """Tables with the same blocks, one under another."""
        blocks = zip(*(table.blocks for table in tables), strict=True)
        return cls([_one_under_another(same) for same in blocks], tables[0].positions)

    def pairs(self) -> Iterator[tuple[Any, Array]]:
        return zip(self.blocks, self.positions, strict=True)

    def __getitem__(self, rows: Any) -> Stacked:
        return self.rows(rows)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.toarray(), dtype=dtype)

    @property
    def entries_per_row(self) -> float:
        return sum(block.entries_per_row for block in self.blocks)

    @property
    def wide_factor(self) -> int | None:
        """Which block `curvature` keeps as a diagonal, if any."""
        widths = [block.shape[1] if isinstance(block, Coded) else 0 for block in self.blocks]
        return widths.index(max(widths)) if max(widths) >= WIDE_FACTOR else None

    def _by_column(self, values: Callable[[Matrix], Array], *shape: int) -> Array:
        whole = np.empty((self.shape[1], *shape))
        for block, at in self.pairs():
            whole[at] = values(block)
        return whole

    def times(self, b: Array) -> Array:
        return reduce(np.ndarray.__iadd__, (block.times(b[at]) for block, at in self.pairs()))

    def project(self, u: Array) -> Array:
        return self._by_column(lambda block: block.project(u), *u.shape[1:])

    def squares(self, w: Array | None = None) -> Array:
        return self._by_column(lambda block: block.squares(w))

    def extremes(self) -> tuple[Array, Array]:
        low, high = self._by_column(lambda block: np.array(block.extremes()).T, 2).T
        return low, high

    def gram(self, w: Array) -> Array:
        gram = np.empty((self.shape[1], self.shape[1]))
        for k, (block, at) in enumerate(self.pairs()):
            gram[at[:, None], at] = block.gram(w)
            for earlier, others in zip(self.blocks[:k], self.positions, strict=False):
                gram[at[:, None], others] = product = cross(block, earlier, w)
                gram[others[:, None], at] = product.T
        return gram

    def curvature(self, w: Array) -> Any:
        if (wide := self.wide_factor) is None:
            return self.gram(w)
        factor, levels = self.blocks[wide], self.positions[wide]
        others = np.delete(np.arange(self.shape[1]), levels)
        rest = self.columns(others)
        border = rest._by_column(lambda block: cross(factor, block, w).T, len(levels)).T
        return Arrow(levels, others, factor.squares(w), border, rest.gram(w))

    def rows(self, index: Any) -> Stacked:
        return Stacked([block.rows(index) for block in self.blocks], self.positions)

    def columns(self, index: Array) -> Stacked:
        places = np.full(self.shape[1], -1)
        places[index] = np.arange(len(index))
        blocks, positions = [], []
        for block, at in self.pairs():
            if (kept := np.flatnonzero(places[at] >= 0)).size:
                blocks.append(block if len(kept) == len(at) else block.columns(kept))
                positions.append(places[at[kept]])
        if not blocks:
            return Stacked([Dense(np.empty((self.shape[0], 0)))], [np.arange(0)])
        return Stacked(blocks, positions)

    def less(self, centre: Array) -> Stacked:
        blocks = [
            block.less(centre[at]) if centre[at].any() else block for block, at in self.pairs()
        ]
        return Stacked.of(blocks, self.positions)

    def with_ones(self) -> Stacked:
        """The same after a column of ones."""
        ones = Dense(np.ones((self.shape[0], 1)))
        return Stacked.of([ones, self], [np.zeros(1, dtype=int), np.arange(self.shape[1]) + 1])

    def toarray(self) -> Array:
        return self._by_column(lambda block: block.toarray().T, self.shape[0]).T

    def tocsr(self) -> sparse.csr_array:
        whole = sparse.hstack([block.tocsr() for block in self.blocks], format="csr")
        return whole[:, np.argsort(np.concatenate(self.positions))]

    def row_lengths_squared(self, scale: Array) -> Array:
        return reduce(np.add, (block.row_lengths_squared(scale[at]) for block, at in self.pairs()))

    def row_squares(self, b: Array) -> Array:
        if 2 * b.shape[1] < len(b):
            return super().row_squares(b)
        # A row needs only the entries of b b' that its own nonzeros pick.
        square, total = b @ b.T, np.zeros(self.shape[0])
        for k, (block, at) in enumerate(self.pairs()):
            total += forms(block, block, square[at[:, None], at])
            for earlier, others in zip(self.blocks[:k], self.positions, strict=False):
                total += 2 * forms(block, earlier, square[at[:, None], others])
        return np.maximum(total, 0.0)


def cross(left: Any, right: Any, w: Array) -> Array:
    """``left' diag(w) right``."""
    if isinstance(left, Mapped):
        return left.table.T @ cross(left.inner, right, w)
    if isinstance(right, Mapped) or (isinstance(right, Coded) and not isinstance(left, Coded)):
        return cross(right, left, w).T
    if isinstance(right, Coded):
        height, width = left.shape[1] + 1, right.shape[1] + 1
        sums = np.bincount(_cells(left, right), left.scaled(right.scaled(w)), height * width)
        return sums.reshape(height, width)[:-1, :-1]
    if isinstance(left, Coded):
        return dense(left.weighted_sums(w, right.z))
    return dense((left.z.T * w) @ right.z)


def forms(left: Any, right: Any, matrix: Array) -> Array:
    """The diagonal of ``left @ matrix @ right'``."""
    if isinstance(left, Mapped):
        return forms(left.inner, right, left.table @ matrix)
    if isinstance(right, Mapped) or (isinstance(right, Coded) and not isinstance(left, Coded)):
        return forms(right, left, matrix.T)
    if isinstance(right, Coded):
        padded = np.zeros((len(matrix) + 1, matrix.shape[1] + 1))
        padded[:-1, :-1] = matrix
        return left.scaled(right.scaled(padded.take(_cells(left, right))))
    pieces = (
        np.einsum("ij,ij->i", left.rows(rows).times(matrix), right.rows(rows).toarray())
        for rows in chunks(*right.shape)
    )
    return np.concatenate(list(pieces))


def _cells(left: Coded, right: Coded) -> Array:
    """Each row's place in the flattened table of the two codes."""
    cells = np.multiply(left.codes, right.shape[1] + 1, dtype=np.intp)
    cells += right.codes
    return cells


def _one_under_another(blocks: Sequence[Any]) -> Any:
    first = blocks[0]
    if isinstance(first, Mapped):
        return Mapped(_one_under_another([block.inner for block in blocks]), first.table)
    if isinstance(first, Coded):
        values = None if first.values is None else np.concatenate([b.values for b in blocks])
        return Coded(np.concatenate([block.codes for block in blocks]), first.shape[1], values)
    if isinstance(first, Sparse):
        return Sparse(sparse.vstack([block.z for block in blocks], format="csr"))
    return Dense(np.concatenate([block.toarray() for block in blocks]))
