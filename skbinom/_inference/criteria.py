"""DIC, WAIC and leave-one-out cross-validation (Gelman, Hwang and Vehtari 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._core.bayes.importance import pareto_smooth
from .._core.data.response import log_binomial
from .._core.linalg.bordered import Bordered
from .._core.linalg.stored import as_matrix
from .._estimators.training import Training
from .._input.grouping import row_patterns
from .._typing import Array
from ..links import Link

# Stands in for log(0), so that a count of zero times it is zero and its square is finite.
_LOG_ZERO = -1e100
# With the usual number of draws, the log-likelihoods of so many rows stay in cache.
_ROWS_AT_ONCE = 32


@dataclass(frozen=True)
class Pointwise:
    """Summaries over the draws of the log-likelihood of each row that has trials."""

    repeats: Array
    lppd: Array
    variance: Array
    loo: Array
    pareto_k: Array
    totals: Array
    """The whole log-likelihood under each draw, and lastly at their mean."""

    def total(self, values: Array) -> tuple[float, float]:
        """The sum over the observations, and its standard error."""
        count, total = self.repeats.sum(), float(self.repeats @ values)
        squares = self.repeats @ (values - total / count) ** 2
        return total, np.sqrt(squares * count / (count - 1)) if count > 1 else np.nan


def pointwise(training: Training, link: Link, draws: Array) -> Pointwise:
    """An observation is a row as given, and a row with a frequency weight is so many of them."""
    response = training.response
    rows = np.flatnonzero(response.trials)
    repeats = np.broadcast_to(response.repeats, len(rows)).astype(float)
    outcomes = (
        np.column_stack([response.successes[rows], response.failures[rows]]) / repeats[:, None]
    )
    x = as_matrix(training.features.x[rows])
    codes = row_patterns(np.column_stack([x.toarray(), outcomes]))
    first, weights = np.unique(codes, return_index=True)[1], np.bincount(codes, repeats)

    betas, summaries, totals = np.vstack([draws, draws.mean(axis=0)]).T, [], 0.0
    for some in np.array_split(np.arange(len(first)), -(-len(first) // _ROWS_AT_ONCE)):
        at = first[some]
        log_p, log_q = link.log_probabilities(Bordered(x.rows(at), True, slice(None)).times(betas))
        successes, failures = outcomes[at].T[..., None]
        loglik = successes * np.maximum(log_p, _LOG_ZERO) + failures * np.maximum(log_q, _LOG_ZERO)
        loglik += log_binomial(successes, failures)
        totals, loglik = totals + weights[some] @ loglik, loglik[:, :-1]
        smoothed, shapes = map(np.array, zip(*(pareto_smooth(-row) for row in loglik), strict=True))
        lppd = special.logsumexp(loglik, axis=1) - np.log(len(draws))
        loo = special.logsumexp(loglik + smoothed, axis=1)
        summaries.append([lppd, loglik.var(axis=1, ddof=1), loo, shapes])
    lppd, variance, loo, shapes = np.hstack(summaries)[:, codes]
    return Pointwise(repeats, lppd, variance, loo, shapes, np.asarray(totals))


def criteria_table(rows: Pointwise, loglik_at_mode: float, aic: float) -> pd.DataFrame:
    mean = rows.totals[:-1].mean()
    p_dic = 2 * (rows.totals[-1] - mean)
    table = {
        "lppd": rows.total(rows.lppd),
        "mean_loglik": (mean, np.nan),
        "max_loglik": (max(rows.totals.max(), loglik_at_mode), np.nan),
        "aic": (aic, np.nan),
        "dic": (p_dic - 2 * mean, np.nan),
        "p_dic": (p_dic, np.nan),
        "waic": rows.total(-2 * (rows.lppd - rows.variance)),
        "p_waic": rows.total(rows.variance),
        "looic": rows.total(-2 * rows.loo),
        "p_loo": rows.total(rows.lppd - rows.loo),
        "elpd_loo": rows.total(rows.loo),
        "max_pareto_k": (rows.pareto_k.max(), np.nan),
    }
    return pd.DataFrame.from_dict(table, "index", columns=["estimate", "std_error"])


def rank_by_loo(
    criteria: Sequence[pd.DataFrame], rows: Sequence[Pointwise], names: list[Any]
) -> pd.DataFrame:
    """Fits by LOO, best first, each with its shortfall from the best."""
    kept = ["looic", "p_loo", "waic", "p_waic", "dic", "max_pareto_k"]
    table = pd.DataFrame([each.estimate[kept].to_numpy() for each in criteria], names, kept)
    best = rows[int(table.looic.argmin())]
    table[["elpd_diff", "std_error"]] = [best.total(each.loo - best.loo) for each in rows]
    table.insert(0, "rank", table.looic.rank(method="min").astype(int))
    return table.sort_values("rank", kind="stable")
