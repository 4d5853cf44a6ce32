"""A smooth calibration curve: a logistic fit to a spline of the predicted log odds."""

import numpy as np
import pandas as pd
from scipy import special
from scipy.interpolate import CubicSpline

from .._core.data.quantiles import weighted_quantiles
from .._report.summary import critical_value
from .._typing import Array
from ._calibration import log_odds_of, tempered
from ._recalibration import covariance, logistic_fit
from ._scored import Scored, require_both_outcomes

# Each knot wants this many of the rarer outcome; five are enough for any plausible curve.
_TRIALS_PER_KNOT, _MAX_KNOTS = 15, 5
# The curve is left out where so small a share of the trials lies beyond it.
_TAIL = 0.001
# A ridge keeps the curve finite where a stretch has one outcome only. It is that of a prior on the
# log odds at each knot, with a standard deviation of 10 around the prediction.
_PRECISION = 0.01


def calibration_curve(scored: Scored, level: float = 0.95, n_points: int = 200) -> pd.DataFrame:
    """The true risk at each predicted one, with a pointwise band."""
    require_both_outcomes(scored)
    log_odds = tempered(scored, log_odds_of(scored))
    rarer = min(scored.successes.sum(), scored.failures.sum())
    n_knots = int(np.clip(rarer // _TRIALS_PER_KNOT, 2, _MAX_KNOTS))
    shares = np.r_[_TAIL, np.linspace(0.05, 0.95, n_knots), 1 - _TAIL]
    low, *inner, high = weighted_quantiles(log_odds, scored.trials, shares)
    knots = np.unique(np.round(inner, 9))
    columns = _natural_basis(log_odds, knots)
    heights = (
        knots + logistic_fit(scored, columns, knots @ columns, np.full(len(knots), _PRECISION))[0]
    )
    spread = covariance(scored, columns, heights @ columns, _PRECISION)
    # Half the points are even in the risk, and half in its log odds, for the bends near 0 and 1.
    even = np.linspace(special.expit(low), special.expit(high), n_points // 2)
    grid = np.unique(np.r_[even, special.expit(np.linspace(low, high, n_points // 2))])
    at = _natural_basis(np.clip(special.logit(grid), low, high), knots)
    margin = critical_value(level) * np.sqrt(np.maximum((spread @ at * at).sum(axis=0), 0))
    risks = special.expit(heights @ at + margin * [[0], [-1], [1]])
    names = pd.Index(["predicted", "estimate", "conf_low", "conf_high"], name=scored.heading)
    return pd.DataFrame(np.vstack([grid, risks]).T, columns=names)


def _natural_basis(x: Array, knots: Array) -> Array:
    """A row for each knot: the spline that is 1 there, 0 at the others, and straight outside."""
    if len(knots) == 1:
        return np.ones((1, len(x)))
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    beyond = np.stack([np.minimum(x - knots[0], 0), np.maximum(x - knots[-1], 0)])
    return spline(np.clip(x, knots[0], knots[-1])).T + spline(knots[[0, -1]], 1).T @ beyond
