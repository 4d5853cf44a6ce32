"""Tests and intervals for linear combinations of the coefficients."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._core.profile.bounds import Trace, profile
from .._input.parameters import check_choice
from .._report.summary import WALD_COLUMNS, critical_value, wald_values
from .._typing import Array
from .bound import Bound
from .covariance import covariance

_PROFILE_COLUMNS = WALD_COLUMNS.insert(3, "df")


def upper_tail(chi2: Any, df: Any, df_resid: float) -> Array:
    """The p-value of a chi-squared statistic; of an F one, if the dispersion was estimated."""
    df = np.where(np.asarray(df) > 0, df, np.nan)
    if df_resid == np.inf:
        return special.chdtrc(df, chi2)
    return special.fdtrc(df, df_resid, chi2 / df)


def contrast_table(
    bound: Bound,
    estimate: Array,
    contrasts: Array,
    index: Any,
    method: str | None,
    level: float,
    cov: str | None,
    cluster: Any,
) -> pd.DataFrame:
    """A row for each contrast of ``theta``. A contrast of zeros has no uncertainty to report."""
    check_choice("method", method, (None, "wald", "profile"))
    estimator, robust = bound.estimator, cluster is not None or cov not in (None, "model")
    if method is None:
        is_firth = estimator._method == "jeffreys" and bound.has_likelihood
        method = "profile" if is_firth and not robust else "wald"
    if method == "profile":
        bound.require_likelihood("Profile intervals")
        if robust:
            raise ValueError(
                "A profile trusts the model, so it has no robust form. Use method='wald'."
            )

    matrix, kind = covariance(bound, cov, cluster)
    live = contrasts.any(axis=1)
    errors = np.where(live, np.sqrt(np.einsum("kj,kj->k", contrasts @ matrix, contrasts)), np.nan)
    df_resid = estimator._wald_df()
    values = wald_values(estimate, errors, level, df_resid)
    if method == "wald":
        title = "Wald" if kind == "model" else f"Wald, {kind}"
        return pd.DataFrame(values, index, WALD_COLUMNS.copy(title, deep=True))

    # FLIC's intercept maximises no likelihood that the slopes do, so it keeps its Wald row.
    profiled = live & ((contrasts[:, 0] == 0) | (estimator._correction != "flic"))
    values[:, 2] **= 2
    if profiled.any():
        known = (estimate - contrasts @ bound.theta)[profiled]
        fall = estimator.dispersion_ * critical_value(level, df_resid) ** 2 / 2
        low, high, statistic = profile(bound.peak, contrasts[profiled], -known, fall)
        statistic /= estimator.dispersion_
        p_value = upper_tail(statistic, 1, df_resid)
        values[profiled, 2:] = np.column_stack([statistic, p_value, low + known, high + known])
    values = np.column_stack([values[:, :3], np.where(live, 1, np.nan), values[:, 3:]])
    return pd.DataFrame(values, index, _PROFILE_COLUMNS.copy("profile", deep=True))


def exponentiated(table: pd.DataFrame) -> pd.DataFrame:
    """Ratios from their logs. The standard error is the delta method's; the test is unchanged."""
    ratios = np.exp(table[["estimate", "conf_low", "conf_high"]])
    return table.assign(**ratios, std_error=table.std_error * ratios.estimate)


def profile_curve(bound: Bound, name: str, level: float) -> tuple[pd.DataFrame, pd.Series, float]:
    """One coefficient's statistics on a grid, its row of the profile table, and the cutoff."""
    first = int(not bound.estimator._has_intercept)
    rows = dict(
        zip(bound.names, zip(bound.beta[first:], bound.to_beta[first:], strict=True), strict=True)
    )
    flic = bound.estimator._correction == "flic"
    names = [n for n, (_, c) in rows.items() if c.any() and not (flic and c[0])]
    if name not in names:
        raise ValueError(f"{name!r} is not a coefficient with a profile. Use one of {names[:20]}.")
    estimate, contrast = rows[name]
    table = contrast_table(
        bound, np.array([estimate]), contrast[None], [name], "profile", level, None, None
    )
    row, slope = table.iloc[0], bound.peak.localize(contrast[None])[1][0]
    error, sides = np.linalg.norm(slope), []
    for sign, end in ((-1, row.conf_low), (1, row.conf_high)):
        trace, gaps = (
            Trace(bound.peak, sign * slope / error),
            np.linspace(0, 1.5, 25) * abs(end - estimate),
        )
        falls = np.array([trace.fall(gap / error) for gap in gaps])
        if bound.peak.rugged:
            heights = [
                bound.peak.constrained(contrast[None], estimate + sign * g).value for g in gaps
            ]
            falls = np.minimum(falls, bound.peak.top.value - np.array(heights))
        sides.append(pd.DataFrame({"value": estimate + sign * gaps, "profile": 2 * falls}))
    curve = pd.concat([sides[0][:0:-1], sides[1]], ignore_index=True)
    curve["profile"] /= bound.estimator.dispersion_
    curve["wald"] = ((curve.value - estimate) / row.std_error) ** 2
    return curve, row, critical_value(level, bound.estimator._wald_df()) ** 2
