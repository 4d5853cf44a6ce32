"""The limit of a random intercept's likelihood as its standard deviation grows without bound.

With coefficients ``gamma`` times the standard deviation, the link becomes a step: a row is a
success where ``x' gamma + u`` is positive. A group's likelihood is then the chance that ``u``
falls between its failures and its successes, which is zero unless ``gamma`` puts them in order.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from ..._typing import Array
from ..data.design import Block

# Extremes are smoothed by these widths in turn. The last costs the likelihood about as much.
_SMOOTHING = 10.0 ** -np.arange(1, 8)


class Unbounded(NamedTuple):
    gamma: Array
    value: float
    low: Array
    high: Array
    """Between which each group's standardised effect must lie."""


def is_constant_within(block: Block, groups: Array) -> bool:
    """Whether no group has both successes and failures, and some have more than one trial."""
    is_repeated = np.bincount(groups, block.trials).max() > 1
    has_both = np.bincount(groups, block.successes) * np.bincount(groups, block.failures) > 0
    return bool(is_repeated and not has_both.any())


def _soft_max(values: Array, groups: Array, size: int, width: float) -> tuple[Array, Array]:
    """A smooth upper bound on each group's greatest value, and its derivative in the values."""
    greatest = np.full(size, -np.inf)
    np.maximum.at(greatest, groups, values)
    if not width:
        return greatest, values
    terms = np.exp((values - greatest[groups]) / width)
    sums = np.bincount(groups, terms, size)
    return greatest + width * np.log(sums), terms / sums[groups]


def _log_between(low: Array, high: Array) -> Array:
    """``log(Phi(high) - Phi(low))``, from the tail in which it keeps its digits."""
    flip = low > 0
    near = special.log_ndtr(np.where(flip, -low, high))
    return near + np.log1p(-np.exp(special.log_ndtr(np.where(flip, -high, low)) - near))


def unbounded_limit(
    block: Block, directions: Array, groups: Array, gamma: Array
) -> Unbounded | None:
    """The highest limit; None unless ``gamma`` puts every group's outcomes in order."""
    won, lost, size = block.successes > 0, block.failures > 0, groups.max() + 1

    def limits(gamma: Array, width: float) -> tuple[Array, Array, Array, Array]:
        eta = block.z.times(directions @ gamma)
        low, by_won = _soft_max(-eta[won], groups[won], size, width)
        high, by_lost = _soft_max(eta[lost], groups[lost], size, width)
        return low, -high, by_won, by_lost

    def loss(gamma: Array, width: float) -> tuple[float, Array]:
        low, high, by_won, by_lost = limits(gamma, width)
        if not (low < high).all():
            return np.inf, np.zeros(len(gamma))
        logs, by_row = _log_between(low, high), np.zeros(len(groups))
        at_low, at_high = (np.exp(-u * u / 2 - logs) / np.sqrt(2 * np.pi) for u in (low, high))
        by_row[won] = -by_won * at_low[groups[won]]
        by_row[lost] = by_lost * at_high[groups[lost]]
        return -logs.sum(), block.z.project(by_row) @ directions

    if not np.less(*limits(gamma, 0.0)[:2]).all():
        return None
    for width in _SMOOTHING if len(gamma) else ():
        if loss(gamma, width)[0] < np.inf:
            gamma = optimize.minimize(loss, gamma, (width,), "BFGS", jac=True, tol=1e-8).x
    low, high = limits(gamma, 0.0)[:2]
    return Unbounded(gamma, float(_log_between(low, high).sum()), low, high)
