"""Goodness of fit, overdispersion and pseudo-R²."""

import numpy as np
import pandas as pd
from scipy import special

from .._core.data.design import Block
from .._core.fitting.goodness import pearson_residuals, row_deviances
from .._typing import Array
from ..metrics._hosmer_lemeshow import risk_groups
from ..metrics._scored import Scored
from .labels import frame
from .likelihood_fit import LikelihoodFit


def _is_dense_table(trials: Array, p: Array, repeats: Array) -> bool:
    """Whether expected counts are large enough for a chi-squared distribution."""
    expected, weights = np.r_[trials * p, trials * (1 - p)], np.r_[repeats, repeats]
    shares = [np.average(expected >= least, weights=weights) for least in (1, 5)]
    return shares[0] >= 0.8 and shares[1] >= 0.5


def goodness_of_fit(fit: LikelihoodFit, n_groups: int) -> pd.DataFrame:
    fit.require_counts("Goodness-of-fit statistics")
    estimator, df = fit.estimator, fit.estimator.df_resid_

    def rows(block: Block) -> Array:
        logs = fit.link.log_probabilities(block.eta(fit.theta))
        return np.stack([block.successes, block.failures, *logs], axis=1)

    successes, failures, log_p, log_q = outcome = fit.design.gather(rows).T
    p, trials = np.exp(log_p), successes + failures
    repeats = np.broadcast_to(fit.training.response.repeats, len(p))
    pearson = np.square(pearson_residuals(*outcome)).sum()

    valid = df > 0 and _is_dense_table(trials / repeats, p, repeats)
    # A row's deviance has a mean a little over 1, and over many rows the excess adds up.
    variance = trials / repeats * p * (1 - p)
    excess = repeats @ np.minimum((1 - p * (1 - p)) / (6 * variance), 0.4)
    groups = risk_groups(Scored(successes, failures, p), n_groups)
    groups_df, risks = len(groups.size) - 2, groups.expected / groups.size
    tests = {
        "deviance": (estimator.deviance_, df, valid and excess < 0.6 * np.sqrt(2 * df)),
        "pearson": (pearson, df, valid),
        "hosmer_lemeshow": (
            groups.statistic(),
            groups_df,
            groups_df > 0 and _is_dense_table(groups.size, risks, np.ones(len(risks))),
        ),
    }

    # Taken over single trials, these are the same in every response form.
    total, gain = trials.sum(), estimator.null_deviance_ - row_deviances(*outcome).sum()
    null_misfit = gain - 2 * (successes @ log_p + failures @ log_q)
    cox_snell = -np.expm1(-gain / total)
    measures = {
        "dispersion": pearson / df if df > 0 else np.nan,
        "r2_mcfadden": gain / null_misfit,
        "r2_cox_snell": cox_snell,
        "r2_nagelkerke": cox_snell / -np.expm1(-null_misfit / total),
        "r2_tjur": successes @ p / successes.sum() - failures @ p / failures.sum(),
    }
    # Each of the tests takes the rows to be independent.
    hold = fit.cluster is None
    table = {
        name: (
            statistic,
            statistic,
            df,
            special.chdtrc(df, statistic) if hold and is_valid else np.nan,
        )
        for name, (statistic, df, is_valid) in tests.items()
    } | {name: (value, np.nan, np.nan, np.nan) for name, value in measures.items()}
    columns = zip(
        ["estimate", "statistic", "df", "p_value"], np.transpose([*table.values()]), strict=True
    )
    return frame(dict(columns), list(table), fit.event)
