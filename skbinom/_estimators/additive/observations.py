"""From a table's rows and weights to distinct rows, with as many trials as they are worth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.additive.copies import are_copies, common_weight, copies_per_row
from ..._core.additive.data import Data
from ..._core.data.response import Response
from ..._input.grouping import row_patterns
from ..._typing import Array


class Observations(NamedTuple):
    data: Data
    """In sorted order, so that no fit depends on the order of the table."""
    patterns: Array
    """For each row that has trials, its place in ``data``."""
    first: Array
    """For each row of ``data``, a row of the table."""
    effects: Array
    """The design effects of failures and successes: how many count as one independent trial."""
    has_copies: bool

    @classmethod
    def of(cls, columns: Sequence[Any], offset: Array | None, response: Response) -> Observations:
        rows = np.arange(len(response)) if response.occupied is None else response.occupied
        used = slice(None) if response.occupied is None else rows
        keys = [_key(column)[used] for column in (*columns, offset) if column is not None]
        frame = pd.DataFrame(dict(enumerate(keys)), pd.RangeIndex(len(rows)), copy=False)
        patterns = row_patterns(frame, sort=True)
        first = np.empty(patterns.max() + 1, np.intp)
        first[patterns] = rows

        counts = np.array([response.failures[used], response.successes[used]])
        weights = np.ones(len(rows))
        if response.sampling and response.frequency is not None:
            weights = response.frequency[used]
        summed = (np.bincount(patterns, v) for v in (*counts[::-1], counts.sum(axis=0) / weights))
        successes, failures, repeats = summed
        kept = None if offset is None else offset[first]
        data = Data([c[first] for c in columns], successes, failures, kept, repeats.round(6))
        unit = 1 if response.sampling else common_weight(data)
        data = data._replace(repeats=data.repeats / unit)
        if are_copies(data, (_key(column) for column in data.columns)):
            effects = np.array([copies_per_row(failures), copies_per_row(successes)])
            return cls(data._replace(repeats=np.ones(len(first))), patterns, first, effects, True)
        # Kish's (1965) design effect.
        effects = unit * np.nan_to_num(counts @ weights / counts.sum(axis=1), nan=1.0)
        return cls(data, patterns, first, effects, unit == repeats.max() > 1)

    @property
    def design_effect(self) -> float:
        """Of both outcomes together."""
        totals = np.array([self.data.failures.sum(), self.data.successes.sum()])
        return float(totals.sum() / (totals / self.effects).sum())

    def effective(self, class_weights: Sequence[float], shifts: bool) -> tuple[Data, float]:
        """Counts with the information that the rows have, and what to add to their intercept.

        Under the logit, a weight on an outcome only ``shifts`` the intercept. Each outcome then
        keeps its own effective size, and a fit to upsampled rows is that to the originals.
        """
        counts = np.array([self.data.failures, self.data.successes]) * np.vstack(class_weights)
        effects = self.effects * class_weights
        if not shifts:
            effects = np.full(2, np.average(effects, weights=counts.sum(axis=1)))
        failures, successes = counts / effects[:, None]
        data = self.data._replace(successes=successes, failures=failures)
        return data, float(np.log(effects[1] / effects[0]))


def _key(column: Any) -> Array:
    """One number for each row, which is equal for equal rows."""
    if sparse.issparse(column):
        return column @ np.random.default_rng(0).uniform(1, 2, column.shape[1])
    return column
