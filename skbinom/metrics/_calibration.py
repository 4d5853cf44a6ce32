"""Calibration in the large, and the calibration slope (Cox 1958)."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.data.design import Design
from .._core.data.response import Response
from .._core.fitting.fit import Fit
from .._core.fitting.maximum_likelihood import maximum_likelihood
from .._core.fitting.problem import prepare
from .._core.optimize.newton import Stopping
from .._core.threads import numerics
from .._report.summary import wald_table
from .._typing import Array
from ..links import Logit
from ._scored import Scored, read_scored, require_both_outcomes


def recalibration(
    successes: Array, failures: Array, log_odds: Array, slope: bool
) -> tuple[float, float]:
    """The slope on the log odds, or the intercept with that slope held at 1, and its variance.

    NaN where the predictions are constant, and infinite where they separate the outcomes.
    """
    response = Response(successes, failures, None, np.arange(2), "counts")
    with numerics():
        problem, aliasing = prepare(
            Design.of(log_odds[:, None], response, True, None if slope else 0)
        )
        if not aliasing.kept.all():
            return np.nan, np.nan
        fit = maximum_likelihood(problem, Logit(), Stopping())
        if not isinstance(fit, Fit):
            return np.copysign(np.inf, fit.direction[-1]), np.nan
    return float(fit.beta[-1]), np.nan if fit.covariance is None else float(fit.covariance[-1, -1])


def intercept_and_slope(scored: Scored) -> list[tuple[float, float]]:
    p, q = scored.inside()
    return [recalibration(*scored[:2], np.log(p / q), slope) for slope in (False, True)]


def calibration(
    y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None, level: float = 0.95
) -> pd.DataFrame:
    """How far probabilities are from true, in three numbers with Wald intervals.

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
    intercept            0.0
    slope                0.5
    observed_expected    1.0
    Name: estimate, dtype: float64
    """
    scored = read_scored(y, proba, sample_weight, pos_label)
    require_both_outcomes(scored)
    events, trials = scored.successes.sum(), scored.trials
    ratio = events / (trials @ scored.inside()[0])
    log_ratio = (np.log(ratio), 1 / events - 1 / trials.sum())
    estimates, variances = np.array([*intercept_and_slope(scored), log_ratio]).T
    names, places = (
        ["intercept", "slope", "observed_expected"],
        ["estimate", "conf_low", "conf_high"],
    )
    table = wald_table(estimates - [0, 1, 0], np.sqrt(variances), names, level, np.inf)
    table.loc["slope", places] += 1
    table.loc["observed_expected", places] = np.exp(table.loc["observed_expected", places])
    table.loc["observed_expected", "std_error"] *= ratio
    return table
