"""The trials of a table as whole counts, which can be drawn and split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._core.data.response import Response
from .._input.grouping import first_rows, outcome_rows, row_patterns, whole_counts
from .._input.response import is_whole
from .._input.tables import read_table, take_rows
from .._typing import Array
from .draws import without_replacement


@dataclass(frozen=True)
class Trials:
    """The distinct rows of ``X``, with their failures and successes.

    They are sorted, so that a seed gives the same draw in any row order and response form.
    """

    X: Any
    rows: Array
    """Where in ``X`` each distinct row first stands."""
    table: Array
    """Its failures and successes, unweighted."""
    weights: Array | None
    """The sampling weight of each row of ``X``, which its trials carry wherever they go."""
    classes: Array

    @classmethod
    def of(cls, X: Any, response: Response) -> Trials:
        weights, by_row = sampling_weights(response), whole_counts(unweighted(response)).T[::-1]
        if (order := _order_by_first_column(X)) is not None:
            return cls(X, order, by_row.take(order, axis=1).T, weights, response.classes)
        codes = row_patterns(X, sort=True)
        if weights is not None:
            ranks = np.unique(weights, return_inverse=True)[1]
            codes = np.unique(codes * len(codes) + ranks, return_inverse=True)[1]
        table = np.zeros((2, codes.max() + 1), dtype=np.int64)
        for sums, column in zip(table, by_row, strict=True):
            np.add.at(sums, codes, column)
        return cls(X, first_rows(codes), table.T, weights, response.classes)

    def having(self, table: Array) -> Trials:
        return replace(self, table=table)

    def labelled(self) -> tuple[Any, Response]:
        """A row for each outcome of each distinct row, weighted by how often it occurs."""
        by_row = np.zeros((2, self.X.shape[0]))
        by_row[0, self.rows], by_row[1, self.rows] = self.table.T
        rows, is_event, repeats = outcome_rows(*by_row)
        is_all = len(rows) == self.X.shape[0] and np.array_equal(rows, np.arange(len(rows)))
        X = self.X if is_all else take_rows(self.X, rows)
        if self.weights is not None:
            return X, labelled(is_event, repeats * self.weights[rows], self.classes).as_sampled()
        return X, labelled(is_event, None if repeats.max() == 1 else repeats, self.classes)

    def each(self) -> tuple[Any, Response]:
        """The same trials as counts, so that each keeps its own sampling weight."""
        failures, successes = self.table.T.astype(float)
        weights = None if self.weights is None else self.weights[self.rows]
        if weights is not None:
            failures, successes = failures * weights, successes * weights
        sampling = weights is not None
        response = Response(successes, failures, weights, self.classes, "counts", sampling)
        return take_rows(self.X, self.rows), response

    def folds(self, n_folds: int, rng: np.random.Generator) -> Iterator[tuple[Trials, Trials]]:
        """The trials to fit and those held out, with each outcome shared evenly."""
        left = self.table.copy()
        for remaining in range(n_folds, 0, -1):
            held = np.column_stack(
                [without_replacement(c, c.sum() // remaining, rng) for c in left.T]
            )
            left -= held
            yield self.having(self.table - held), self.having(held)


def _order_by_first_column(X: Any) -> Array | None:
    """The order of the rows if that column alone tells them apart, as a measurement does."""
    # Sparse rows are sorted by other keys, and a table must get one order however it is grouped.
    first = None if sparse.issparse(X) else read_table(X).column(0)
    if not isinstance(first, np.ndarray):
        return None
    ordered = first[order := np.argsort(first)]
    return order if (ordered[1:] > ordered[:-1]).all() else None


def sampling_weights(response: Response) -> Array | None:
    return response.frequency if response.sampling else None


def unweighted(response: Response) -> Response:
    """The response without any sampling weights. A row whose weight is zero stays empty."""
    weights = sampling_weights(response)
    return response if weights is None else per_unit_weight(response, weights)


def per_unit_weight(response: Response, weights: Array) -> Response:
    def divided(counts: Array) -> Array:
        counts = np.divide(counts, weights, out=np.zeros(len(counts)), where=weights > 0)
        return np.where(is_whole(counts), np.rint(counts), counts)

    successes, failures = divided(response.successes), divided(response.failures)
    return Response(successes, failures, None, response.classes, "counts")


def labelled(is_event: Array, weights: Array | None, classes: Array) -> Response:
    """The response of single labels, given as 0 and 1."""
    if weights is None:
        events = is_event.astype(np.uint8)
        return Response(events, 1 - events, None, classes, "labels")
    successes = is_event * weights
    return Response(successes, weights - successes, weights, classes, "labels")
