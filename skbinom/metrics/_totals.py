"""Sums over the rows, in memory or partition by partition."""

from collections.abc import Callable
from typing import Any

from .._core.data.design import add
from .._input.dask.partitions import compute_each, is_dask, partitions
from .._input.dask.response import read_coding, response_partitions
from .._input.response import check_trials
from .._typing import Array
from ._scored import Scored, pair, read_scored


def total(
    loss: Callable[[Scored], float],
    y: Any,
    proba: Any,
    sample_weight: Any,
    pos_label: Any,
    classes: Array | None = None,
    *,
    mean: bool = False,
) -> float:
    """The sum of a loss, or its ``mean`` per trial."""
    if not is_dask(proba):
        scored = read_scored(y, proba, sample_weight, pos_label, classes)
        return loss(scored) / (scored.n_trials if mean else 1)
    coding = read_coding(response_partitions(proba, y, sample_weight), classes, pos_label)
    check_trials(coding.totals)

    def part(proba: Any, y: Any, sample_weight: Any) -> float:
        return loss(pair(coding.read(y, sample_weight), proba))

    summed = add(compute_each(part, partitions(proba, y, sample_weight)))
    return summed / (sum(coding.totals) if mean else 1)
