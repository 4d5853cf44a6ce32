"""Posterior predictive checks (Gelman, Meng and Stern 1996)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.fitting.goodness import pearson_residuals, row_deviances
from .._core.linalg.bordered import Bordered
from .._core.linalg.stored import as_matrix
from .._estimators.training import Training
from .._input.grouping import whole_counts
from .._typing import Array
from ..links import Link

# The most simulated values that are returned at once: 800 MB.
_MAX_REPLICATES = 100_000_000

Statistic = Callable[[Array, Array, Array], float]


def _logs(p: Array) -> tuple[Array, Array]:
    return np.log(np.maximum(p, 1e-300)), np.log(np.maximum(1 - p, 1e-300))


STATISTICS: dict[str, Statistic] = {
    "events": lambda successes, trials, p: successes.sum(),
    "rows_without_events": lambda successes, trials, p: (successes == 0).sum(),
    "deviance": lambda s, trials, p: row_deviances(s, trials - s, *_logs(p)).sum(),
    "pearson": lambda s, trials, p: np.square(pearson_residuals(s, trials - s, *_logs(p))).sum(),
}


def replicates(training: Training, link: Link, draws: Array, rng: np.random.Generator) -> Array:
    """For each draw, new successes for every row's trials."""
    if len(draws) * len(training.response) > _MAX_REPLICATES:
        raise ValueError(f"That would pass the limit of {_MAX_REPLICATES:,} values. Lower n_draws.")
    z = Bordered(as_matrix(training.features.x), True, slice(None))
    trials = whole_counts(training.response).sum(axis=1)
    return np.array([rng.binomial(trials, link.cdf(z.times(beta))) for beta in draws])


def predictive_checks(
    training: Training, link: Link, draws: Array, rng: np.random.Generator, statistics: Any
) -> pd.DataFrame:
    statistics = STATISTICS if statistics is None else statistics
    if not (isinstance(statistics, Mapping) and all(map(callable, statistics.values()))):
        raise TypeError("statistics must be a dict of functions f(successes, trials, proba).")
    response = training.response
    rows, repeats = np.flatnonzero(response.trials), response.repeats
    # Each copy of a weighted row gets an outcome of its own.
    copies = np.arange(len(rows)).repeat(_whole_repeats(np.broadcast_to(repeats, len(rows))))
    successes, failures = (whole_counts(response)[rows].T / repeats)[:, copies]
    trials = successes + failures
    z = Bordered(as_matrix(training.features.x[rows]), True, slice(None))
    values = []
    for beta in draws:
        p = link.cdf(z.times(beta))[copies]
        outcomes = successes, rng.binomial(trials.astype(np.int64), p).astype(float)
        values.append([[f(s, trials, p) for f in statistics.values()] for s in outcomes])
    observed, replicated = np.array(values, dtype=float).transpose(1, 0, 2)
    table = {
        "statistic": observed.mean(axis=0),
        "estimate": replicated.mean(axis=0),
        "conf_low": np.quantile(replicated, 0.025, axis=0),
        "conf_high": np.quantile(replicated, 0.975, axis=0),
        "p_value": ((replicated > observed) + (replicated == observed) / 2).mean(axis=0),
    }
    return pd.DataFrame(table, index=list(statistics))


def _whole_repeats(repeats: Array) -> Array:
    if (repeats != np.floor(repeats)).any() or repeats.sum() > max(len(repeats), 1e6):
        raise ValueError(
            "Predictive checks replicate each copy of a weighted row, so weights must be whole "
            "and total at most 1,000,000. Pass the data as skbinom.counts."
        )
    return repeats.astype(np.intp)
