"""Terms with an effect for each exact value of a number, or each combination of levels.

What such a term learns belongs to the values that it has seen, and says nothing of those near.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from .axes import Levels
from .data import Data, Ranked, comparable
from .search import Found, best_variance
from .terms import Strand, Term

# A factor needs so many levels of one row to say how such levels differ from the rest.
_FEWEST_SINGLES = 20
# Values differ from their neighbours if the squared differences are so many standard errors high.
_ROUGHNESS = 4.0


@dataclass(frozen=True, eq=False)
class Cells(Term):
    """A node for each cell that was observed twice or more, and a last one for all others."""

    values: tuple[Array, ...]
    """Those that each column has in the cells, in order."""
    keys: Array
    """Each cell's flat index among all combinations of those, in order."""

    @classmethod
    def of(cls, inputs: tuple[int, ...], data: Data) -> Cells:
        ranked = [Ranked.of(data.columns[j]) for j in inputs]
        cells = _numbered(ranked)
        is_kept = np.bincount(cells, data.repeats)[cells] > 1
        values, ranks = zip(*(Ranked.of(r.values[r.ranks[is_kept]]) for r in ranked), strict=True)
        keys = np.unique(np.ravel_multi_index(ranks, [len(v) for v in values]))
        return cls(inputs, (), None, {"cells": np.ones(len(keys) + 1)}, values, keys)

    @property
    def n_nodes(self) -> int:
        return len(self.keys) + 1

    @property
    def levels(self) -> int:
        return self.n_nodes

    def strands(self, columns: Sequence[Any]) -> Iterator[Strand]:
        key: Any = 0
        is_known: Any = True
        for j, known in zip(self.inputs, self.values, strict=True):
            place, is_found = _looked_up(comparable(columns[j]), known)
            key, is_known = key * len(known) + place, is_known & is_found
        place, is_found = _looked_up(key, self.keys)
        yield np.where(is_known & is_found, place, len(self.keys)), 1.0, 0.0

    def at_nodes(self, coefficients: Array) -> Array:
        return coefficients.copy()


class Once(Term):
    """What the levels of a factor that were seen once, and new ones, have in common."""

    @classmethod
    def of(cls, column: int, data: Data) -> Term | None:
        """None if there are too few such levels, or no others."""
        codes = data.columns[column]
        seen = np.bincount(codes, data.repeats)
        shares = np.bincount(seen[codes] <= 1, data.trials, 3) / data.trials.sum()
        if np.count_nonzero(seen == 1) < _FEWEST_SINGLES or not shares[0]:
            return None
        return cls.main(column, Levels(np.append(seen <= 1, True).astype(np.intp), shares))


def select_cells(
    candidates: dict[tuple[int, ...], float],
    ranked: Callable[[int], Ranked],
    score: Array,
    weights: Array,
    repeats: Array,
    whole: Data,
) -> Iterator[Found]:
    """Forward selection among sets of columns, each with the log Bayes factor that it needs.

    What is found is taken out of ``score``. Its cells are those of the ``whole`` table.
    """

    def test(inputs: tuple[int, ...]) -> tuple[float, float, Array]:
        cells = _numbered([ranked(j) for j in inputs])
        totals, information = np.bincount(cells, score), np.bincount(cells, weights)
        is_used = np.bincount(cells, repeats) > (len(inputs) > 1)
        evidence, variance = best_variance(totals[is_used] ** 2, information[is_used])
        return (
            evidence - candidates[inputs],
            variance,
            (totals / (information + 1 / variance))[cells],
        )

    margins = {inputs: test(inputs)[0] for inputs in candidates}
    while margins and margins[best := max(margins, key=margins.__getitem__)] > 0:
        margins[best], variance, effects = test(best)
        if margins[best] == max(margins.values()) > 0:
            del margins[best]
            score -= weights * effects
            yield Found(Cells.of(best, whole), "cells", np.log(variance))


def roughness(column: Ranked, data: Data) -> float:
    """How much the rates at neighbouring values differ: over 1 if chance cannot explain it.

    No curve is fitted for this, so it shows subjects that the curves would have learnt by heart.
    """
    events, trials = (np.bincount(column.ranks, v) for v in (data.successes, data.trials))
    rate = (events[1:] + events[:-1]) / (both := trials[1:] + trials[:-1])
    is_mixed = (rate > 0) & (rate < 1) & (both > 2)
    variances = rate * (1 - rate) * (1 / trials[1:] + 1 / trials[:-1]) * both / (both - 1)
    squares = (np.diff(events / trials) ** 2 / variances)[is_mixed]
    # Each has the mean 1 and the variance 2, and neighbours have a covariance of a half.
    return float((squares - 1).sum() / np.sqrt(3 * len(squares) + 1) / _ROUGHNESS)


def _numbered(columns: Sequence[Ranked]) -> Array:
    """A number for each row's cell, which is under a few times the number of rows."""
    sizes = [len(column.values) for column in columns]
    cells = np.asarray(np.ravel_multi_index([column.ranks for column in columns], sizes))
    return cells if np.prod(sizes) < 4 * len(cells) else np.unique(cells, return_inverse=True)[1]


def _looked_up(x: Any, known: Array) -> tuple[Array, Array]:
    place = np.searchsorted(known, x).clip(max=len(known) - 1)
    return place, known[place] == x
