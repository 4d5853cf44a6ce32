"""What ``y`` means, when no one partition can tell."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core.data.response import Response, WeightType
from ..._core.linalg.stored import as_matrix
from ..._typing import Array
from ..features import read_features
from ..parameters import check_choice
from ..response import WEIGHT_TYPES, check_trials, event_label, is_whole, read_rows
from ..weight_guess import can_be_frequencies, is_large, tallies
from .partitions import compute_each, is_dask, partitions

# A sample of so many patterns shows what the weights are.
_PATTERNS = 5000


class Coding(NamedTuple):
    """The form and labels of the whole response, with which each partition is read."""

    form: Any
    classes: Array
    event: Any
    with_events: int
    """How many rows have a success."""
    totals: tuple[float, float]
    n_rows: int
    weight_type: WeightType | None
    scale: float
    """What sampling weights are multiplied by, to leave the trials as they were without them."""
    overruled: bool = False

    def read(self, y: Any, sample_weight: Any) -> Response:
        response = read_rows(y, sample_weight, None, self.event, self.form == "proportions")
        if self.weight_type != "sampling":
            return response
        return replace(
            response,
            stored_successes=self.scale * response.successes,
            stored_failures=self.scale * response.failures,
            frequency=self.scale * _weights(response),
            sampling=True,
        )


@dataclass(frozen=True)
class DaskResponse:
    """The `ResponseTotals` of a response whose rows stay on the workers."""

    coding: Coding
    n_observations: float = np.nan
    """This and the constant are known once the rows have been read as the coding says."""
    constant: float = np.nan

    @property
    def form(self) -> str:
        return self.coding.form

    @property
    def classes(self) -> Array:
        return self.coding.classes

    @property
    def totals(self) -> tuple[float, float]:
        return self.coding.totals

    @property
    def weight_type(self) -> WeightType | None:
        return self.coding.weight_type

    @property
    def sampling(self) -> bool:
        return self.weight_type == "sampling"

    @property
    def overruled(self) -> bool:
        return self.coding.overruled

    def log_binomial_coefficients(self) -> float:
        return self.constant


class _Tally(NamedTuple):
    """What one partition of the response holds."""

    form: str
    labels: Array
    by_label: Array
    """For each label, or for failures and successes: the rows that have it, and its trials."""
    n_rows: int
    unweighted_trials: float
    weighted: bool
    whole: bool
    """Whether every weight is a whole number."""


def _weights(response: Response) -> Array:
    """Of each row, if they are to be taken for sampling weights."""
    if response.form == "proportions":
        return response.trials
    return np.ones(len(response)) if response.frequency is None else response.frequency


def _tally(y: Any, sample_weight: Any) -> _Tally:
    response = read_rows(y, sample_weight, np.empty(0), None)
    outcomes = [response.failures, response.successes][-len(response.classes) :]
    trials, weights = response.trials, _weights(response)
    return _Tally(
        response.form,
        response.classes,
        np.array([[np.count_nonzero(count), count.sum()] for count in outcomes]),
        int(np.count_nonzero(trials)),
        float((trials[weights > 0] / weights[weights > 0]).sum()),
        sample_weight is not None,
        sample_weight is None or bool(is_whole(weights).all()),
    )


def read_coding(
    rows: list[tuple[Any, ...]],
    classes: Array | None,
    pos_label: Any,
    weight_type: str = "frequency",
) -> Coding:
    """One pass over the partitions of ``(y, sample_weight)``."""
    check_choice("weight_type", weight_type, WEIGHT_TYPES)
    found: list[_Tally] = compute_each(_tally, rows)
    if not found:
        raise ValueError("y is empty: found 0 sample(s). Pass at least one row.")
    form = next((tally.form for tally in found if tally.form != "labels"), "labels")
    labels = np.concatenate([tally.labels for tally in found])
    by_label = np.concatenate([tally.by_label for tally in found])
    distinct = np.unique(labels) if form == "labels" else np.arange(2)
    event = event_label(distinct, classes, pos_label) if form == "labels" else 1
    with_events, successes = by_label[labels == event].sum(axis=0)
    failures = by_label[labels != event, 1].sum()
    check_trials((successes, failures))

    # With proportions the weights are the trials, unless the caller says otherwise.
    weighted = found[0].weighted and form != "proportions"
    kind: WeightType | None = "frequency" if weighted else None
    scale, fractional = 1.0, weighted and not all(tally.whole for tally in found)
    if weight_type == "sampling" or (weight_type == "auto" and fractional):
        unweighted = sum(tally.unweighted_trials for tally in found)
        kind, scale = "sampling", unweighted / (successes + failures)
    return Coding(
        form,
        distinct,
        event if form == "labels" else pos_label,
        int(with_events),
        (float(scale * successes), float(scale * failures)),
        sum(tally.n_rows for tally in found),
        kind,
        scale,
    )


def can_count_rows(coding: Coding, rows: list[tuple[Any, ...]]) -> bool:
    """Whether whole weights can be frequencies. In doubt, it reads ``(X, y, sample_weight)``."""
    if coding.weight_type != "frequency" or not is_large(sum(coding.totals), coding.n_rows):
        return True
    tallied = pd.concat(compute_each(partial(_tallied_patterns, coding), rows))
    return can_be_frequencies(tallied.groupby(level=0).sum().to_numpy()[:_PATTERNS])


def _tallied_patterns(coding: Coding, x: Any, y: Any, sample_weight: Any) -> pd.DataFrame:
    """Of the patterns with the least hashes, which are the same ones in every partition."""
    numbers = pd.DataFrame(as_matrix(read_features(x).x).toarray() + 0.0)
    hashes = pd.util.hash_pandas_object(numbers, index=False)
    distinct, patterns = np.unique(hashes, return_inverse=True)
    return pd.DataFrame(tallies(coding.read(y, sample_weight), patterns), distinct).iloc[:_PATTERNS]


def response_partitions(leader: Any, y: Any, sample_weight: Any) -> list[tuple[Any, ...]]:
    """The partitions of ``(y, sample_weight)``, read without the leader where that is possible."""
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    if is_dask(y) and sample_weight is None and not hasattr(y, "chunks"):
        # Optimised, a column of a Parquet table is read without the others.
        return [(piece, None) for piece in y.to_delayed()]
    if is_dask(y):
        return partitions(y, sample_weight)
    return [row[1:] for row in partitions(leader, y, sample_weight)]
