"""Calibration in the large, and the calibration slope (Cox 1958)."""

from typing import Any

import numpy as np
import pandas as pd

from .._report.summary import WALD_COLUMNS, wald_values
from .._typing import Array
from ._recalibration import best_line, best_shift, covariance
from ._scored import Scored, read_scored, require_both_outcomes


def calibration(
    y: Any,
    proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    weight_type: str = "auto",
    level: float = 0.95,
) -> pd.DataFrame:
    """How far probabilities are from true, in three numbers with Wald intervals.

    Parameters
    ----------
    y : array-like or counts
        Labels, proportions with their trials as ``sample_weight``, or `skbinom.counts`.
    proba : array-like of shape (n_rows,)
        The probability of the event.
    sample_weight : array-like of shape (n_rows,), optional
    pos_label : label, optional
        The event; by default, the later label in sorted order.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        Whether weights are repeated rows, or survey weights whose scale changes nothing.
        ``"auto"`` tells them apart as `BinomialGLMClassifier` does.
    level : float, default=0.95

    Returns
    -------
    DataFrame
        The ``intercept`` is the shift in log odds that would make the mean risk right, ideally
        0. The ``slope`` is that of the outcome on the predicted log odds, ideally 1, and below
        1 for an overfitted model. ``observed_expected`` is the ratio of events to predicted
        events. Each ``p_value`` tests the ideal.

    Examples
    --------
    >>> from skbinom import counts
    >>> calibration(counts([20, 80], trials=100), [1 / 17, 16 / 17]).estimate.round(3) + 0
    Event: success
    intercept            0.0
    slope                0.5
    observed_expected    1.0
    Name: estimate, dtype: float64
    """
    scored = read_scored(y, proba, sample_weight, pos_label, None, weight_type)
    return calibration_table(scored, level)


def log_odds_of(scored: Scored) -> Array:
    return np.log(np.divide(*scored.inside()))


def tempered(scored: Scored, log_odds: Array) -> Array:
    """The log odds, with predictions of exactly 0 and 1 put one unit beyond all others.

    Forests give such predictions, and at 36 units from the rest they would decide a slope alone.
    """
    if scored.p.min() > 0 and scored.p.max() < 1:
        return log_odds
    inside = log_odds[(scored.p > 0) & (scored.p < 1)]
    return np.clip(log_odds, inside.min(initial=0) - 1, inside.max(initial=0) + 1)


def calibration_table(scored: Scored, level: float) -> pd.DataFrame:
    require_both_outcomes(scored)
    log_odds, ones = log_odds_of(scored), np.ones((1, len(scored.p)))
    shift = best_shift(scored, log_odds).intercept
    x = tempered(scored, log_odds)
    intercept, slope, _ = best_line(scored, x)
    slope_variance = np.nan
    if np.isfinite(slope):
        columns = np.vstack([ones, x - x.mean()])
        slope_variance = covariance(scored, columns, intercept + slope * x)[1, 1]
    ratio = scored.successes.sum() / (scored.trials @ scored.inside()[0])
    estimates = np.array([shift, slope, np.log(ratio)])
    variances = [
        covariance(scored, ones, shift + log_odds)[0, 0],
        slope_variance,
        _log_ratio_variance(scored, ratio),
    ]
    table = wald_values(estimates - [0, 1, 0], np.sqrt(variances), level, np.inf)
    places = WALD_COLUMNS.isin(["estimate", "conf_low", "conf_high"])
    table[1, places] += 1
    table[2, places] = np.exp(table[2, places])
    table[2, WALD_COLUMNS.get_loc("std_error")] *= ratio
    names = pd.Index(["intercept", "slope", "observed_expected"], name=scored.heading)
    return pd.DataFrame(table, names, WALD_COLUMNS.copy(deep=True))


def _log_ratio_variance(scored: Scored, ratio: float) -> float:
    """With sampling weights the predicted events vary too, as in R's ``survey::svyratio``."""
    events = scored.successes.sum()
    if scored.sampling_weights is None:
        return float(1 / events - 1 / scored.n_trials)
    return float(scored.squares(1 - ratio * scored.p, -ratio * scored.p).sum() / events**2)
