"""Sampling importance resampling, with Pareto-smoothed weights (Vehtari and others 2024)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from ..._typing import Array
from .posterior import Whitened

WIDTH = 125
"""Proposals that are evaluated together."""
# Pareto's k, and the effective share of the proposals, at which draws can be used at all; and at
# which no other method is tried. A proposal that fits badly can miss a tail unnoticed.
USABLE_K, _USABLE_SHARE = 0.7, 0.1
_RELIABLE_K, _RELIABLE_SHARE = 0.5, 0.5
# So many proposals show whether the effective share could become reliable, if it is above this.
_TRIAL_PROPOSALS, _PROMISING_SHARE = 4 * WIDTH, 0.35
# Pareto's k needs this many proposals, however few draws are wanted.
_LEAST_PROPOSALS = 4000
# Of the t proposal, which gains one for each dimension to keep its overlap with a normal.
_LEAST_DF = 5
# Log weights: the least whose exponential does not underflow, and a difference that is rounding.
_LOG_TINY, _TIED = -700.0, 1e-12


class Resample(NamedTuple):
    points: Array
    pareto_k: float
    efficiency: float
    """The effective share of the proposals."""
    ess: float
    """The effective number of the points."""

    @property
    def is_reliable(self) -> bool:
        return self.pareto_k < _RELIABLE_K and self.efficiency > _RELIABLE_SHARE

    @property
    def is_usable(self) -> bool:
        return self.pareto_k < USABLE_K and self.efficiency > _USABLE_SHARE


def pareto_smooth(log_weights: Array) -> tuple[Array, float]:
    """Normalised log weights with a smoothed upper tail, and that tail's shape ``k``."""
    log_weights = np.maximum(log_weights - log_weights.max(), _LOG_TINY)
    raw = log_weights - special.logsumexp(log_weights)
    # arviz-stats raises if the largest weights are all equal, when they need no smoothing.
    tail_length = min(len(raw) / 5, 3 * len(raw) ** 0.5)
    if np.count_nonzero(log_weights > -_TIED) >= tail_length - 1:
        return raw, -np.inf
    # It is written for leave-one-out, and negates its argument.
    smoothed, k = array_stats.psislw(-log_weights)
    return (smoothed, float(k)) if np.isfinite(smoothed).all() else (raw, np.inf)


def importance_resample(
    target: Whitened,
    n_draws: int,
    rng: np.random.Generator,
    advance: Callable[[float], object],
    may_give_up: bool,
) -> Resample | None:
    """Draws from the posterior; None if ``may_give_up`` and the first proposals show no promise."""
    df, count = _LEAST_DF + target.size, -(-max(2 * n_draws, _LEAST_PROPOSALS) // WIDTH) * WIDTH
    points = rng.standard_normal((count, target.size)) / np.sqrt(rng.chisquare(df, (count, 1)) / df)
    log_weights = (df + target.size) / 2 * np.log1p(np.square(points).sum(axis=1) / df)
    for end in range(WIDTH, count + 1, WIDTH):
        log_weights[end - WIDTH : end] += target.values(points[end - WIDTH : end])
        advance(end / count)
        judged = may_give_up and end == _TRIAL_PROPOSALS
        if judged and not _efficiency(log_weights[:end]) > _PROMISING_SHARE:
            return None
    if log_weights.max() == -np.inf:
        raise ValueError("Every proposal fell where the posterior is zero. Use method='mcmc'.")

    smoothed, k = pareto_smooth(log_weights)
    # Systematic resampling adds the least noise.
    positions = (rng.random() + np.arange(n_draws)) / n_draws
    shares = np.cumsum(np.exp(smoothed))
    chosen = rng.permutation(np.searchsorted(shares / shares[-1], positions))
    ess = n_draws**2 / np.square(np.bincount(chosen)).sum()
    return Resample(points[chosen], k, _efficiency(smoothed), float(ess))


def _efficiency(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / np.square(weights).mean())
