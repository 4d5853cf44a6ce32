"""Intervals and paired tests for AUROC (DeLong, DeLong and Clarke-Pearson 1988)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._report.summary import critical_value
from .._typing import Array
from ._scored import Scored, read_scored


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
    if min(scored.successes.sum(), scored.failures.sum()) <= 1:
        raise ValueError(
            "DeLong's variance needs at least two events and two non-events. Pass more data; "
            "weights count as repeated rows."
        )
    ranks = np.unique(scored.p, return_inverse=True)[1]
    successes, failures = (np.bincount(ranks, count / count.sum()) for count in scored[:2])
    below, above = np.cumsum(failures) - failures / 2, 1 - np.cumsum(successes) + successes / 2
    return np.stack([below[ranks], above[ranks]])


def _mean_and_variance(scored: Scored, placements: Array) -> tuple[float, float]:
    mean = scored.successes @ placements[0] / scored.successes.sum()
    variances = (
        count @ (placed - mean) ** 2 / (count.sum() * (count.sum() - 1))
        for count, placed in zip(scored[:2], placements, strict=True)
    )
    return float(mean), float(sum(variances))


def auroc_interval(
    y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None, level: float = 0.95
) -> AurocInterval:
    """AUROC with DeLong's symmetric interval, cut at 0 and 1: R's ``pROC::ci.auc``.

    Examples
    --------
    >>> result = auroc_interval([0, 0, 0, 1, 1], [0.1, 0.2, 0.5, 0.4, 0.8])
    >>> round(result.estimate, 3), round(result.std_error, 3)
    (0.833, 0.236)
    """
    scored = read_scored(y, proba, sample_weight, pos_label)
    area, variance = _mean_and_variance(scored, _placements(scored))
    margin = critical_value(level) * variance**0.5
    return AurocInterval(area, variance**0.5, max(area - margin, 0.0), min(area + margin, 1.0))


def compare_auroc(
    y: Any,
    proba: Any,
    other_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    level: float = 0.95,
) -> AurocComparison:
    """DeLong's paired, two-sided test of two sets of predictions: R's ``pROC::roc.test``.

    It does not hold for nested models scored on their own training data; use `skbinom.compare`.
    """
    scored = [read_scored(y, p, sample_weight, pos_label) for p in (proba, other_proba)]
    first, second = map(_placements, scored)
    (a, variance_a), (b, variance_b), (gap, variance) = (
        _mean_and_variance(scored[0], placed) for placed in (first, second, first - second)
    )
    error, margin = variance**0.5, critical_value(level) * variance**0.5
    z = gap / error if error > 1e-14 else 0.0 if abs(gap) < 1e-14 else np.copysign(np.inf, gap)
    p_value, covariance = float(2 * special.ndtr(-abs(z))), (variance_a + variance_b - variance) / 2
    return AurocComparison(gap, error, gap - margin, gap + margin, z, p_value, (a, b), covariance)
