"""The model columns of a term: products of its predictors' columns, none of them aliased."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from .._core.linalg.coded import Coded, Mapped
from .._core.linalg.matrix import Dense, Matrix
from .._typing import Array
from ._contrasts import Coding
from ._predictors import Predictor

# Their names alone would fill 100 MB.
MAX_TERM_COLUMNS = 1_000_000


@dataclass(frozen=True, eq=False)
class Product:
    """Every product of one column from each predictor. The first predictor varies fastest."""

    predictors: tuple[Predictor, ...]
    codings: tuple[Coding, ...]

    @property
    def shape(self) -> list[int]:
        return [len(coding.labels) for coding in self.codings]

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def is_level(self) -> bool:
        """Whether the columns are indicators of a factor's levels, or of cells."""
        kinds = {predictor.kind for predictor in self.predictors}
        is_indicator = all(coding.table is None for coding in self.codings)
        return is_indicator and "factor" in kinds and kinds <= {"factor", "flag"}

    def names(self) -> list[str]:
        parts = [
            [predictor.name + label for label in coding.labels]
            for predictor, coding in zip(self.predictors, self.codings, strict=True)
        ]
        return reduce(lambda fast, slow: [f"{a}:{b}" for b in slow for a in fast], parts)

    def blocks(self, values: Mapping[str, Array]) -> Iterator[tuple[Matrix, Array]]:
        """Blocks and the positions of their columns, from each predictor's numbers or codes."""
        factors = [k for k, p in enumerate(self.predictors) if p.kind == "factor"]
        others = [k for k in range(len(self.predictors)) if k not in factors]
        numbers = [self._numbers(k, values[self.predictors[k].name]) for k in others]
        z = reduce(_row_products, numbers) if numbers else None
        if not factors and z is not None:
            yield Dense(z), np.arange(self.width)
            return
        cells, table = self._cells(factors, [values[self.predictors[k].name] for k in factors])
        size = math.prod(self.shape[k] for k in factors)
        grid = np.arange(self.width).reshape(self.shape, order="F").transpose(factors + others)
        for j, positions in enumerate(grid.reshape((size, -1), order="F").T):
            scale = None if z is None else np.ascontiguousarray(z[:, j])
            if table is None:
                yield Coded(cells, size, scale), positions
            else:
                yield Mapped(Coded(cells, table.shape[0], scale), table), positions

    def _numbers(self, k: int, values: Array) -> Array:
        z = values.reshape(len(values), -1).astype(float, copy=False)
        is_split = self.predictors[k].kind == "flag" and self.codings[k].reference is None
        return np.hstack([1 - z, z]) if is_split else z

    def _cells(
        self, factors: list[int], codes: list[Array]
    ) -> tuple[Array, sparse.csr_array | None]:
        """Each row's column among the factors' products, or else its row in a table of them."""
        predictors = [self.predictors[k] for k in factors]
        codings = [self.codings[k] for k in factors]
        counts = [len(predictor.levels) for predictor in predictors]
        all_seen = all(c.max(initial=0) < count for c, count in zip(codes, counts, strict=True))
        if all_seen and all(coding.table is None for coding in codings):
            size, stride, cells = math.prod(self.shape[k] for k in factors), 1, []
            for code, coding in zip(codes, codings, strict=True):
                columns, width = coding.columns(), len(coding.labels)
                cells.append(np.where(columns < width, stride * columns, size).take(code))
                stride *= width
            # A reference level of any one factor sends the row past the last column.
            return reduce(lambda a, b: np.minimum(a + b, size), cells), None
        tables = [coding.rows(p.shares) for coding, p in zip(codings, predictors, strict=True)]
        if len(tables) == 1:
            return codes[0], tables[0]
        heights = [count + 1 for count in counts]
        present, rows = np.unique(np.ravel_multi_index(codes, heights), return_inverse=True)
        picked = (t[at] for t, at in zip(tables, np.unravel_index(present, heights), strict=True))
        return rows, reduce(_sparse_row_products, picked)


def _row_products(fast: Array, slow: Array) -> Array:
    return (slow.T[:, None] * fast.T).reshape(-1, len(fast)).T


def _sparse_row_products(fast: sparse.csr_array, slow: sparse.csr_array) -> sparse.csr_array:
    entries = slow.tocoo()
    pairs = fast[entries.row].tocoo()
    columns = entries.col[pairs.row].astype(np.intp) * fast.shape[1] + pairs.col
    products = entries.data[pairs.row] * pairs.data, (entries.row[pairs.row], columns)
    return sparse.csr_array(products, (fast.shape[0], fast.shape[1] * slow.shape[1]))


def unaliased(term: Sequence[Predictor], spanned: set[frozenset[str]]) -> list[Product]:
    """The products that a term adds to those before it, which are recorded in ``spanned``.

    All the levels of a factor span its contrasts and the constant. So a term spans one product
    of contrasts for each subset of its factors, and those not yet spanned are its own.
    """
    choices = [([p], []) if p.spans_intercept else ([p],) for p in term]
    subsets = [[p for chosen in choice for p in chosen] for choice in itertools.product(*choices)]
    # Each piece says, for each of its predictors, whether it takes every level.
    pieces: list[dict[Predictor, bool]] = []
    for subset in sorted(subsets, key=len):
        if (key := frozenset(p.name for p in subset)) not in spanned:
            spanned.add(key)
            _absorb(pieces, dict.fromkeys(subset, False))
    products = [
        Product(
            tuple(piece),
            tuple(Coding.indicators(p.levels) if every else p.coding for p, every in piece.items()),
        )
        for piece in pieces
        if piece
    ]
    if (width := sum(product.width for product in products)) > MAX_TERM_COLUMNS:
        raise ValueError(
            f"The term {':'.join(p.name for p in term)!r} would have {width:,} columns, and the "
            f"limit is {MAX_TERM_COLUMNS:,}. Merge levels, or use interaction(a, b), which has "
            "only the combinations that occur."
        )
    return products


def _absorb(pieces: list[dict[Predictor, bool]], new: dict[Predictor, bool]) -> None:
    """Add a piece. With one that lacks only some factor's contrasts, it makes all its levels."""
    for old in pieces:
        extra = [p for p in new if p not in old]
        if len(extra) == 1 and not new[extra[0]] and old.items() <= new.items():
            pieces.remove(old)
            return _absorb(pieces, new | {extra[0]: True})
    return pieces.append(new)
