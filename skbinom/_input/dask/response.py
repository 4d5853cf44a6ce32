"""What ``y`` means, when no one partition can tell."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.data.response import Response
from ..._typing import Array
from ..response import event_label, read_rows
from .partitions import compute_each, is_dask, partitions


class Coding(NamedTuple):
    """The form and labels of the whole response, with which each partition is read."""

    form: Any
    classes: Array
    event: Any
    with_events: int
    """How many rows have a success."""
    totals: tuple[float, float]
    n_rows: int

    def read(self, y: Any, sample_weight: Any) -> Response:
        return read_rows(y, sample_weight, None, self.event, self.form == "proportions")


def _tally(y: Any, sample_weight: Any) -> tuple[str, Array, Array, Any]:
    """For each label, or for failures and successes: the rows that have it, and its trials."""
    response = read_rows(y, sample_weight, np.empty(0), None)
    outcomes = [response.failures, response.successes][-len(response.classes) :]
    tallies = np.array([[np.count_nonzero(count), count.sum()] for count in outcomes])
    return response.form, response.classes, tallies, np.count_nonzero(response.trials)


def read_coding(rows: list[tuple[Any, ...]], classes: Array | None, pos_label: Any) -> Coding:
    """One pass over the partitions of ``(y, sample_weight)``."""
    results = compute_each(_tally, rows)
    if not results:
        raise ValueError("y is empty: found 0 sample(s). Pass at least one row.")
    forms, each_labels, tallies, sizes = zip(*results, strict=True)
    form = next((form for form in forms if form != "labels"), "labels")
    labels, tally = np.concatenate(each_labels), np.concatenate(tallies)
    distinct = np.unique(labels) if form == "labels" else np.arange(2)
    event = event_label(distinct, classes, pos_label) if form == "labels" else 1
    (with_events, successes), failures = (
        tally[labels == event].sum(axis=0),
        tally[labels != event, 1].sum(),
    )
    event = event if form == "labels" else pos_label
    return Coding(
        form,
        distinct,
        event,
        int(with_events),
        (float(successes), float(failures)),
        int(sum(sizes)),
    )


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
