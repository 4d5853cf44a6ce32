"""A joint Wald test over multiple imputations: D1 of Li, Raghunathan and Rubin (1991)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .contrasts import degrees_of_freedom, wald_title
from .estimates import Estimates
from .hypotheses import chi_squared_table, read_hypothesis, wald_statistic


def observed_df(complete: Any, share: Any) -> Any:
    """Barnard and Rubin's (1999) part of the complete data's degrees of freedom that is left."""
    return (complete + 1) / (complete + 3) * complete * (1 - share)


def _imputation_df(increase: float, k: int, m: int) -> float:
    """The denominator's degrees of freedom in a large sample. For one constraint, Rubin's."""
    t, inverse = k * (m - 1), 1 / np.float64(increase)
    if k == 1 or t <= 4:
        return float(t * (1 + 1 / k) * (1 + inverse) ** 2 / 2)
    return float(4 + (t - 4) * (1 + (1 - 2 / t) * inverse) ** 2)


def pooled_test(fits: Sequence[Estimates], text: Any) -> pd.DataFrame:
    """The test within imputations, deflated by the variance that the gaps add on average."""
    first, m = fits[0], len(fits)
    contrasts, values = read_hypothesis(first, text)
    k, uncertainties = len(values), [fit.uncertainty() for fit in fits]
    gaps = np.array([contrasts @ fit.beta - values for fit in fits])
    mean = gaps.mean(axis=0)
    within = np.hstack([u.root_for(contrasts) for u in uncertainties]) / np.sqrt(m)
    # The trace of the variance between imputations over that within.
    spread = sum(wald_statistic(gap - mean, within) for gap in gaps) / (m - 1)
    increase = (1 + 1 / m) * spread / k
    complete = np.min(
        degrees_of_freedom(first, uncertainties[0], contrasts), initial=float(first.df_resid)
    )
    observed = observed_df(complete, increase / (1 + increase))
    df = 1 / (1 / _imputation_df(increase, k, m) + 1 / observed)
    title = wald_title(uncertainties[0]).replace("Wald", f"Rubin F, {m} imputations")
    chi2 = wald_statistic(mean, within) / (1 + increase)
    index = [text if isinstance(text, str) else ", ".join(text)]
    table = chi_squared_table(first.event, title, [chi2], [k], df, index)
    table.insert(2, "df_resid", df)
    return table
