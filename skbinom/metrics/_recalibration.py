"""The logistic regression of outcomes on predicted log odds."""

from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from .._core.data.design import Block
from .._core.data.response import Response
from .._core.model.family import Binomial
from .._core.optimize.newton import Stopping, newton
from .._core.optimize.objective import Need, Point, with_ridge
from .._typing import Array
from ..links import Logit
from ._scored import Scored

# Log odds that span less, relative to their size, are one value and its rounding errors.
_CONSTANT = 1e-12
_LOGISTIC = Binomial(Logit())


class Line(NamedTuple):
    intercept: float
    slope: float
    loglik: float


def best_shift(rows: Scored | Response, log_odds: Array) -> Line:
    """The line of slope 1 that makes the predicted events equal the observed."""
    (shift,), loglik = logistic_fit(rows, np.ones((1, len(log_odds))), log_odds)
    return Line(float(shift), 1.0, loglik)


def best_line(rows: Scored | Response, log_odds: Array, offset: Any = 0.0) -> Line:
    """The intercept and slope on the log odds that fit best.

    The slope is NaN where the predictions are constant, and infinite where they separate the
    outcomes. The rest is then NaN.
    """
    events, others = log_odds[rows.successes > 0], log_odds[rows.failures > 0]
    lowest, highest = np.array([[events.min(), others.min()], [events.max(), others.max()]])
    if highest.max() - lowest.min() <= _CONSTANT * max(-lowest.min(), highest.max(), 1):
        return Line(np.nan, np.nan, np.nan)
    if lowest.max() >= highest.min():
        return Line(np.nan, np.inf if lowest[0] >= highest[1] else -np.inf, np.nan)
    centre = events.mean()
    columns = np.stack([np.ones(len(log_odds)), log_odds - centre])
    (shift, gain), loglik = logistic_fit(rows, columns, log_odds + offset)
    return Line(float(shift - gain * centre), float(1 + gain), loglik)


def logistic_fit(
    rows: Scored | Response, columns: Array, offset: Array, precision: Array | None = None
) -> tuple[Array, float]:
    """The coefficients of a few columns, given as rows, and the maximum that they reach.

    It must exist, or a ridge of the given ``precision`` must make it so. That spares the checks
    of a full fit, which cost more than the climb does.
    """

    def likelihood(theta: Array, need: Need) -> Point:
        at = _LOGISTIC.at(cast(Block, rows), offset + theta @ columns)
        return Point(theta, at.value, columns @ at.score, columns * at.weights @ columns.T)

    objective = likelihood if precision is None else with_ridge(likelihood, precision)
    start, scale = np.zeros(len(columns)), np.abs(columns).max(axis=1)
    with np.errstate(all="ignore"):
        solution = newton(objective, start, scale, Stopping())
    return solution.theta, float(solution.point.value)


def covariance(scored: Scored, columns: Array, eta: Array, precision: float = 0.0) -> Array:
    """Of a `logistic_fit` with these fitted log odds; with sampling weights, the sandwich."""
    p, q = special.expit(eta), special.expit(-eta)
    information = columns * (scored.trials * p * q) @ columns.T
    bread = np.linalg.pinv(information + precision * np.eye(len(columns)), 0, hermitian=True)
    if scored.sampling_weights is None:
        return bread
    return bread @ (columns * scored.squares(q, -p) @ columns.T) @ bread
