"""The data of a fit, in blocks of rows. Every pass is a function of a block whose results add."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array
from ..linalg.arrow import Symmetric, submatrix
from ..linalg.bordered import Bordered
from ..linalg.curvature import Curvature, factorize, made_positive
from ..linalg.matrix import Dense, Matrix, chunks
from ..linalg.sparse import FEW_CELLS, Paired, compact
from ..linalg.stacked import Stacked
from ..linalg.stored import as_matrix
from ..threads import thread_map
from .basis import Basis
from .response import Response

# Numbers in a block: few enough to stay in cache between the two products of a pass, and
# enough for the interpreter's share, which threads cannot split, to be small. A table that has
# plenty of blocks doubles them.
_BLOCK_SIZE = 2**19
# What the row-by-row work of a pass costs, in columns.
_ROW_OVERHEAD = 12
# With this many columns, a fit's Gram matrices take as long as all its other work.
_GRAM_COLUMNS = 250
# A block holds this many times the numbers of its Gram matrix or, if sparse, of its gradient.
_RESULTS_PER_BLOCK, _RESULTS_PER_SPARSE_BLOCK = 6, 200
# Plenty of blocks: if they are views, and if each thread must hold a copy of its own.
_ENOUGH_BLOCKS = 24, 96


class Block(NamedTuple):
    """Rows of the model matrix with their responses."""

    z: Matrix
    successes: Array
    failures: Array
    offset: Array | None
    frequency: Array | None = None
    """How many times each row occurs, if not once. The counts are already multiplied by it."""

    @property
    def trials(self) -> Array:
        return self.successes + self.failures

    def eta(self, theta: Array) -> Array:
        """The linear predictor."""
        eta = self.z.times(theta)
        if self.offset is not None:
            eta += self.offset
        return eta

    def moment_sums(self) -> Array:
        """Each column's sum and sum of squares, over the trials."""
        trials = self.trials
        return np.array([self.z.project(trials), self.z.squares(trials)])


class Part(NamedTuple):
    """Rows of the user's table, as stored, with their responses."""

    x: Any
    successes: Array
    failures: Array
    offset: Array | None
    used: Array | None = None
    """The rows of ``x`` that the other fields belong to; None means all."""
    frequency: Array | None = None

    def load(self, basis: Basis) -> Block:
        x = self.x if self.used is None else self.x[self.used]
        successes, failures = np.asarray(self.successes, float), np.asarray(self.failures, float)
        return Block(basis.matrix(x), successes, failures, self.offset, self.frequency)

    def totals(self) -> tuple[float, float]:
        return float(self.successes.sum()), float(self.failures.sum())

    def where(self, mask: Array) -> list[Part]:
        """The rows under a mask, with no copy of ``x``: one part, or none if it would be empty."""
        rows = np.flatnonzero(mask)
        if len(rows) in (0, len(mask)):
            return [self] * bool(len(rows))
        return [self._rows(rows, self.x, rows if self.used is None else self.used[rows])]

    def _rows(self, rows: Any, x: Any, used: Array | None = None) -> Part:
        offset, frequency = (v if v is None else v[rows] for v in (self.offset, self.frequency))
        return Part(x, self.successes[rows], self.failures[rows], offset, used, frequency)

    def take(self, rows: Array, weight: Array | float = 1.0) -> Part:
        """A copy of some rows, each standing for ``weight`` rows."""
        part = self._rows(rows, self.x[rows if self.used is None else self.used[rows]])
        frequency = np.ones(len(rows)) if part.frequency is None else part.frequency
        return part._replace(
            successes=part.successes * weight,
            failures=part.failures * weight,
            frequency=frequency * weight,
        )


def row_blocks(x: Any) -> list[slice]:
    """How to cut the rows of a table into blocks."""
    n_rows, width = x.shape
    if sparse.issparse(x):
        # Each block returns a result as wide as the table, which must not dominate its work.
        return chunks(
            n_rows,
            x.nnz // n_rows + _ROW_OVERHEAD,
            max(2 * _BLOCK_SIZE, _RESULTS_PER_SPARSE_BLOCK * width),
        )
    if isinstance(x, Stacked):
        # Nor must its Gram matrix, of which only the border is formed for a wide factor.
        wide = x.wide_factor
        border = width * (width - (0 if wide is None else x.blocks[wide].shape[1]))
        cost = int(x.entries_per_row) + _ROW_OVERHEAD
        return chunks(n_rows, cost, max(2 * _BLOCK_SIZE, _RESULTS_PER_BLOCK * border))
    cost = width + _ROW_OVERHEAD
    # Each thread holds a copy of its block, unless the table is an array of doubles already.
    is_copied = not (isinstance(x, np.ndarray) and x.dtype == float)
    size = min(max(n_rows * cost // _ENOUGH_BLOCKS[is_copied], _BLOCK_SIZE), 2 * _BLOCK_SIZE)
    return chunks(n_rows, cost, max(size, _RESULTS_PER_BLOCK * width**2))


def split(
    x: Any, successes: Array, failures: Array, offset: Array | None, frequency: Array | None = None
) -> list[Part]:
    """Cut a table into parts, without copying a dense one."""
    whole, blocks = Part(x, successes, failures, offset, None, frequency), row_blocks(x)
    return [whole] if len(blocks) == 1 else [whole._rows(rows, x[rows]) for rows in blocks]


def join(parts: Sequence[Part]) -> list[Part]:
    """Regroup small parts into full-sized ones."""
    xs, successes, failures, offsets, _, frequencies = zip(*parts, strict=True)
    if isinstance(xs[0], Stacked):
        x: Any = Stacked.joined(xs)
    else:
        x = sparse.vstack(xs, format="csr") if sparse.issparse(xs[0]) else np.concatenate(xs)
    offset, frequency = (
        v[0] if v[0] is None else np.concatenate(v) for v in (offsets, frequencies)
    )
    return split(x, np.concatenate(successes), np.concatenate(failures), offset, frequency)


def add(results: Iterable[Any]) -> Any:
    """Add up numbers, arrays and lists, or tuples of them; None stays None."""
    results = iter(results)
    total = next(results)
    for result in results:
        if isinstance(total, tuple):
            total = tuple(a if a is None else a + b for a, b in zip(total, result, strict=True))
        else:
            total = total + result
    return total


def parts_of(
    x: Any, response: Response, offset_column: int | None, weights: tuple[float, float] | None
) -> list[Part]:
    """The rows that have trials. ``weights`` multiply failures and successes."""
    successes, failures, offset = response.stored_successes, response.stored_failures, None
    if weights:
        failures, successes = weights[0] * failures, weights[1] * successes
    if offset_column is not None:
        only = Basis(False, np.array([offset_column]))
        offset = np.concatenate([only.matrix(x[rows]).toarray()[:, 0] for rows in row_blocks(x)])
    parts = split(x, successes, failures, offset, response.frequency)
    if response.occupied is None:
        return parts
    return add(part.where(part.successes + part.failures > 0) for part in parts)


class Design:
    """Parts of a table, and the basis that turns each into a block of the model matrix.

    A subclass that keeps its parts elsewhere replaces `sum_stored`, `rebased` and `mapped`.
    """

    in_memory = True
    guess: Array | None = None
    """An intercept and a coefficient for each column, if a good start is already known."""
    pilot: Design | None = None
    """A sample of the rows, if one was taken when they were read."""
    _source: tuple[Design, Array] | None = None
    """The design of which this keeps some coordinates, and their mask."""

    def __init__(self, parts: Sequence[Part], basis: Basis) -> None:
        self.parts, self.basis = parts, basis
        self.has_offset = parts[0].offset is not None
        self.is_sparse = sparse.issparse(parts[0].x) or isinstance(parts[0].x, Stacked)
        self.is_small = len(parts) == 1
        """Whether the design is one block, which is then loaded once and kept."""

    @classmethod
    def of(
        cls,
        x: Any,
        response: Response,
        intercept: bool,
        offset_column: int | None,
        weights: tuple[float, float] | None = None,
    ) -> Design:
        """The design of every column of ``x`` but the offset, and every row that has trials."""
        basis = Basis.without(offset_column, x.shape[1], intercept)
        design = cls(parts_of(x, response, offset_column, weights), basis)
        if not weights:
            design.totals = response.totals
        return design

    @cached_property
    def n_rows(self) -> int:
        return sum(len(part.successes) for part in self.parts)

    @cached_property
    def size(self) -> int:
        """The number of parameters."""
        return self.basis.size

    @cached_property
    def dense_size(self) -> int:
        """The number of parameters besides those of a wide factor, which is eliminated."""
        if not (self.in_memory and isinstance(x := self.parts[0].x, Stacked)):
            return self.size
        z: Any = self.basis.matrix(x[:1])
        wide = z.wide_factor if isinstance(z, Stacked) else None
        return self.size - (0 if wide is None else z.blocks[wide].shape[1])

    @property
    def entries_per_row(self) -> float:
        """How many numbers are stored for the average row."""
        if not (self.in_memory and self.is_sparse):
            return self.size
        return as_matrix(self.parts[0].x).entries_per_row

    @cached_property
    def _only_block(self) -> Block:
        if self._source and self.dense_size == self.size:
            block = self._source[0]._only_block
            z, kept = block.z, self._source[1].nonzero()[0]
            if isinstance(z, Dense):
                return Block(z.columns(kept), *block[1:])
            if isinstance(z, Paired):
                return Block(Bordered(z, False, kept), *block[1:])
        part = self.parts[0]
        if sparse.issparse(part.x) and math.prod(part.x.shape) <= FEW_CELLS:
            # It would end up dense anyway, and SciPy is slow to pick or centre columns.
            part = part._replace(x=part.x.toarray())
        block = part.load(self.basis)
        return block if self.dense_size < self.size else Block(compact(block.z), *block[1:])

    def remembering(self, function: Callable[[Block], Any]) -> Callable[[Block], Any]:
        """A function of a block for several passes. It is computed once if there is one block."""
        if not self.is_small:
            return function
        result = function(self._only_block)
        return lambda block: result

    def sum(self, function: Callable[[Block], Any]) -> Any:
        """One pass over the data: the sum of a function's results over the blocks."""
        if self.is_small:
            return function(self._only_block)
        return self.sum_parts(lambda part, block: function(block))

    def sum_parts(self, function: Callable[[Part, Block], Any]) -> Any:
        """Like `sum`, for a function that also needs the rows as they are stored."""
        if self.is_small:
            return function(self.parts[0], self._only_block)
        basis = self.basis
        return self.sum_stored(lambda part: function(part, part.load(basis)))

    def sum_stored(self, function: Callable[[Part], Any]) -> Any:
        """Like `sum`, for a function that needs no model matrix."""
        entries = self.entries_per_row
        work = self.n_rows * (entries + _ROW_OVERHEAD) * (1 + entries / _GRAM_COLUMNS)
        return add(thread_map(function, self.parts, work))

    def sum_with(self, values: Array, function: Callable[[Block, Array], Any]) -> Any:
        """Like `sum`, for a function that also takes its block's share of a value for each row."""
        ends = np.cumsum([len(part.successes) for part in self.parts])
        shares = dict(zip(map(id, self.parts), np.split(values, ends[:-1]), strict=True))
        return self.sum_parts(lambda part, block: function(block, shares[id(part)]))

    def gather(self, function: Callable[[Block], Array]) -> Array:
        """A function's values for every row."""
        return np.concatenate(self.sum(lambda block: [function(block)]))

    def rebased(self, basis: Basis) -> Design:
        """The same rows in other coordinates."""
        return Design(self.parts, basis)

    def mapped(
        self, function: Callable[[Part, Block], list[Part]], drops_rows: bool = False
    ) -> Any:
        """The design of the parts that a function makes of each; None if it leaves no rows."""
        parts = self.sum_parts(function)
        return Design(parts, self.basis) if parts else None

    def unwhitened(self) -> Design:
        """The same rows with any centring, but no whitening."""
        if self.basis.whitening is None:
            return self
        return self.rebased(replace(self.basis, whitening=None))

    def keeping(self, kept: Array) -> Design:
        """The design of the coordinates that a mask keeps, with what is known of them."""
        if np.count_nonzero(kept) == len(kept):
            return self
        design = self.rebased(self.basis.keeping(kept))
        design._source = self, kept
        return design

    def where(self, condition: Callable[[Block], Array]) -> Design | None:
        """The rows that meet a condition, or None if there are none."""
        return self.mapped(lambda part, block: part.where(condition(block)), drops_rows=True)

    def with_responses(self, change: Callable[[Part, Block], Part]) -> Design:
        """The same rows of the model matrix, with what a function changes in each part."""
        design = self.mapped(lambda part, block: [change(part, block)])
        if self.is_small:
            part = design.parts[0]
            design._only_block = Block(
                self._only_block.z, part.successes, part.failures, part.offset, part.frequency
            )
        return design

    def with_counts(self, counts: Callable[[Block], Any]) -> Design:
        """The same rows with other successes and failures."""

        def recount(part: Part, block: Block) -> Part:
            successes, failures = counts(block)
            return part._replace(successes=successes, failures=failures)

        return self.with_responses(recount)

    def without_offset(self) -> Design:
        design = self.with_responses(lambda part, block: part._replace(offset=None))
        design.has_offset = False
        return design

    @cached_property
    def totals(self) -> tuple[float, float]:
        """All successes and all failures."""
        return self._source[0].totals if self._source else self.sum_stored(Part.totals)

    @cached_property
    def trials_gram(self) -> Symmetric:
        """``Z' diag(trials) Z``."""
        if self._source and self.is_small and self._source[0].dense_size == self._source[0].size:
            return submatrix(self._source[0].trials_gram, self._source[1])
        return self.sum(lambda block: block.z.curvature(block.trials))

    @cached_property
    def trials_factor(self) -> Curvature | None:
        """Of `trials_gram`; None if the columns are dependent."""
        return factorize(self.trials_gram)

    def least_squares(self, sums: Array) -> Array:
        """The fit over the trials to a response, from ``Z'`` times that."""
        return (self.trials_factor or made_positive(self.trials_gram, self.lengths)).solve(sums)

    @cached_property
    def outcome_sums(self) -> Array:
        """``Z' successes`` and ``Z' failures``."""
        if self._source:
            return self._source[0].outcome_sums.compress(self._source[1], axis=1)
        return self.sum(lambda b: np.array([b.z.project(b.successes), b.z.project(b.failures)]))

    @cached_property
    def moment_sums(self) -> Array:
        if self._source:
            return self._source[0].moment_sums[:, self._source[1]]
        return self.sum(Block.moment_sums)

    @cached_property
    def lengths(self) -> Array:
        """The length of each column of ``Z``, which no entry of the column exceeds."""
        if self._source:
            return self._source[0].lengths[self._source[1]]
        return np.sqrt(self.sum(lambda block: block.z.squares()))

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest entry of each column of ``Z``."""
        if self._source and self.is_small:
            low, high = self._source[0].extremes
            return low[self._source[1]], high[self._source[1]]
        if self.is_small:
            return self._only_block.z.extremes()
        lows, highs = zip(*self.sum(lambda block: [block.z.extremes()]), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)
