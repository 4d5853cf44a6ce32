"""Intervals and paired tests for AUROC (DeLong, DeLong and Clarke-Pearson 1988)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._input.parameters import check_choice
from .._report.summary import critical_value
from .._typing import Array
from ._scored import Scored, read_scored, require_both_outcomes

# As many of each outcome as Jeffreys' prior adds to a proportion.
_PSEUDO_TRIALS = 0.5
# The area is near enough to normal given so many trials of the rarer outcome, of which so many
# are on average ranked the wrong way round.
_ENOUGH_TRIALS, _ENOUGH_MISRANKED = 40, 3
# Areas and standard errors that differ by less are equal but for rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class AurocInterval:
    """The result of `auroc_interval`."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float


@dataclass(frozen=True)
class AurocComparison(AurocInterval):
    """The result of `compare_auroc`. The estimate is the first AUROC less the second."""

    statistic: float
    p_value: float
    aurocs: tuple[float, float]
    covariance: float


def _placements(scored: Scored) -> Array:
    """For each row: the share of non-events below it, and the share of events above it."""
    require_both_outcomes(scored)
    if _sizes(scored).min() <= 1:
        raise ValueError(
            "DeLong's variance needs at least two events and two non-events. Pass more data."
        )
    ranks = np.unique(scored.p, return_inverse=True)[1]
    successes, failures = (
        np.bincount(ranks, count / count.sum()) for count in (scored.successes, scored.failures)
    )
    below, above = np.cumsum(failures) - failures / 2, 1 - np.cumsum(successes) + successes / 2
    return np.stack([below[ranks], above[ranks]])


def _sizes(scored: Scored) -> Array:
    """The numbers of events and of non-events; with sampling weights, Kish's effective ones."""
    totals = np.array([scored.successes.sum(), scored.failures.sum()])
    return totals * (totals / [scored.squares(1, 0).sum(), scored.squares(0, 1).sum()])


def _mean_and_variance(scored: Scored, placements: Array) -> tuple[float, float]:
    totals, sizes = np.array([scored.successes.sum(), scored.failures.sum()]), _sizes(scored)
    mean = np.clip(scored.successes @ placements[0] / totals[0], -1, 1)
    influence = (placements - mean) * (np.sqrt(sizes / (sizes - 1)) / totals)[:, None]
    return float(mean), float(scored.squares(*influence).sum())


def _logit_limits(area: float, variance: float, z: float) -> Array:
    if not _ROUNDING < area < 1 - _ROUNDING:
        return np.array([area, area])
    margin = z * variance**0.5 / (area * (1 - area))
    return special.expit(special.logit(area) + np.array([-margin, margin]))


def _with_pseudo_trials(scored: Scored, placements: Array, area: float) -> tuple[float, float]:
    """The area and its variance after adding events and non-events that rank at random."""
    sizes = _sizes(scored)
    padded = sizes + _PSEUDO_TRIALS
    shrunk = 0.5 + (area - 0.5) * np.prod(sizes / padded)
    spread = [
        np.average((placed - shrunk) ** 2, weights=count)
        for placed, count in zip(placements, (scored.successes, scored.failures), strict=True)
    ]
    # A random placement is uniform, with mean 1/2 and variance 1/12.
    squares = sizes * spread + _PSEUDO_TRIALS * ((0.5 - shrunk) ** 2 + 1 / 12)
    return float(shrunk), float((squares / (padded * (padded - 1))).sum())


def auroc_interval(
    y: Any,
    proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    weight_type: str = "auto",
    level: float = 0.95,
    method: str = "auto",
) -> AurocInterval:
    """AUROC with DeLong's standard error, and an interval that holds with few events.

    Parameters
    ----------
    y, proba, sample_weight, pos_label, weight_type
        As in `calibration`.
    level : float, default=0.95
    method : {"auto", "wald", "logit"}, default="auto"
        ``"wald"`` is the symmetric interval of R's ``pROC::ci.auc``. ``"logit"`` forms one on the
        log odds of the area, with and without half an event and half a non-event that rank at
        random, and takes the outer limits. ``"auto"`` uses it where the first is too short: with
        under 40 trials of an outcome, or an area within 3 over that number of 0 or 1.

    Returns
    -------
    AurocInterval

    Examples
    --------
    >>> result = auroc_interval([0, 0, 0, 1, 1], [0.1, 0.2, 0.5, 0.4, 0.8])
    >>> round(result.estimate, 3), round(result.std_error, 3)
    (0.833, 0.236)
    """
    check_choice("method", method, ("auto", "logit", "wald"))
    scored = read_scored(y, proba, sample_weight, pos_label, None, weight_type)
    placements, z = _placements(scored), critical_value(level)
    area, variance = _mean_and_variance(scored, placements)
    rarer = _sizes(scored).min()
    is_normal = rarer >= _ENOUGH_TRIALS and rarer * min(area, 1 - area) >= _ENOUGH_MISRANKED
    if method == "wald" or (method == "auto" and is_normal):
        limits = np.clip(area + z * variance**0.5 * np.array([-1, 1]), 0, 1)
    else:
        # A few events often lack the rare one that ranks badly, and then the variance is too small.
        padded = _with_pseudo_trials(scored, placements, area)
        limits = np.r_[_logit_limits(area, variance, z), _logit_limits(*padded, z)]
    return AurocInterval(area, variance**0.5, float(limits.min()), float(limits.max()))


def compare_auroc(
    y: Any,
    proba: Any,
    other_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    weight_type: str = "auto",
    level: float = 0.95,
) -> AurocComparison:
    """DeLong's paired, two-sided test of two sets of predictions: R's ``pROC::roc.test``.

    It does not hold for nested models scored on their own training data; use `skbinom.compare`.

    Parameters
    ----------
    y, proba, other_proba, sample_weight, pos_label, weight_type
        As in `calibration`.
    level : float, default=0.95

    Returns
    -------
    AurocComparison

    Examples
    --------
    >>> test = compare_auroc([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], [0.1, 0.3, 0.2, 0.4])
    >>> test.aurocs, round(test.p_value, 2)
    ((1.0, 0.75), 0.48)
    """
    scored = [
        read_scored(y, p, sample_weight, pos_label, None, weight_type) for p in (proba, other_proba)
    ]
    first, second = map(_placements, scored)
    (a, variance_a), (b, variance_b), (gap, variance) = (
        _mean_and_variance(scored[0], placed) for placed in (first, second, first - second)
    )
    error, margin = variance**0.5, critical_value(level) * variance**0.5
    if error > _ROUNDING:
        z = gap / error
    else:
        z = 0.0 if abs(gap) < _ROUNDING else np.copysign(np.inf, gap)
    p_value, covariance = float(2 * special.ndtr(-abs(z))), (variance_a + variance_b - variance) / 2
    return AurocComparison(gap, error, gap - margin, gap + margin, z, p_value, (a, b), covariance)
