"""From a table's rows and weights to distinct rows, with as many trials as they are worth."""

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
    """For each row of the table that has trials, its place in ``data``."""
    effects: Array
    """The design effects of failures and successes: how many count as one independent trial."""

    @classmethod
    def of(cls, columns: Sequence[Any], offset: Array | None, response: Response) -> Observations:
        used = slice(None) if response.occupied is None else response.occupied
        rows = np.arange(len(response))[used]
        keys = [_key(column)[used] for column in (*columns, offset) if column is not None]
        frame = pd.DataFrame(dict(enumerate(keys)), pd.RangeIndex(len(rows)), copy=False)
        patterns = row_patterns(frame, sort=True)
        first = np.empty(patterns.max() + 1, np.intp)
        first[patterns] = rows

        counts = np.array([response.stored_failures[used], response.stored_successes[used]], float)
        weights = np.ones(len(rows))
        if response.sampling and response.frequency is not None:
            weights = response.frequency[used]
        failures, successes = (np.bincount(patterns, own) for own in counts)
        unit = 1 if response.sampling else common_weight(np.r_[failures, successes])
        repeats = np.bincount(patterns, counts.sum(axis=0) / (unit * weights)).round(6)
        kept = None if offset is None else offset[first]
        data = Data([column[first] for column in columns], successes, failures, kept, repeats)
        if are_copies(data, map(_key, data.columns)):
            effects = np.array([copies_per_row(failures), copies_per_row(successes)])
            return cls(data._replace(repeats=np.ones(len(first))), patterns, effects)
        # Kish's (1965) design effect.
        kish = np.nan_to_num(counts @ weights / counts.sum(axis=1), nan=1.0)
        return cls(data, patterns, unit * kish)

    @property
    def design_effect(self) -> float:
        """Of both outcomes together."""
        totals = np.array([self.data.failures.sum(), self.data.successes.sum()])
        return float(totals.sum() / (totals / self.effects).sum())

    def originals(self, response: Response) -> Array:
        """A trial for one row of the table in each pattern, and none for its copies."""
        first = np.unique(self.patterns, return_index=True)[1]
        rows = first if response.occupied is None else response.occupied[first]
        return np.bincount(rows, minlength=len(response)) * 1.0

    def effective(self, class_weights: Sequence[float], shifts: bool) -> tuple[Data, float]:
        """Counts with the information that the rows have, and what to add to their intercept.

        Under the logit, a weight on an outcome only ``shifts`` the intercept. Each outcome then
        keeps its own effective size, and a fit to upsampled rows is that to the originals.
        """
        data, effects = self.data, self.effects * class_weights
        if not shifts:
            totals = np.multiply([data.failures.sum(), data.successes.sum()], class_weights)
            effects = np.full(2, np.average(effects, weights=totals))
        return data.scaled(*class_weights / effects), float(np.log(effects[1] / effects[0]))


def _key(column: Any) -> Array:
    """One number for each row, which is equal for equal rows."""
    if sparse.issparse(column):
        return column @ np.random.default_rng(0).uniform(1, 2, column.shape[1])
    return column
