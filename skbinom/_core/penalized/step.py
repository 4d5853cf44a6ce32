"""The top of a quadratic less the penalty, which is where a proximal Newton step leads.

Coordinate descent finds which coordinates are zero or at a bound. On collinear columns it then
crawls, so the others are solved for as a linear system, as by Moré and Toraldo (1991).
"""

import numpy as np

from ..._typing import Array
from .hessians import Hessian
from .penalty import Penalty

# This share of its diagonal is added to the curvature. It leaves the optimum where it is, and
# keeps steps finite where columns depend on each other.
_DAMPING = 1e-12
# How often sweeps and solves take turns. A step that is cut short still leads uphill.
_MOST_ROUNDS = 20
# The shares of a move that are tried, with each coordinate stopping at its kink or bound.
_SHARES = 1.0, 0.5, 0.2, 0.05, 0.01


def proximal_target(
    hessian: Hessian, theta: Array, gradient: Array, penalty: Penalty, share: float, enough: float
) -> Array:
    """Where ``gradient @ d - d @ H @ d / 2 - penalty(theta + d)`` is highest: ``theta + d``.

    An iterative method may leave ``share`` of its first error, or any gain below ``enough``.
    """
    extra = penalty.ridge + _DAMPING * hessian.diagonal
    slope = gradient - penalty.ridge * theta
    if penalty.is_smooth:
        return theta + hessian.solve(extra, slope, enough, share)
    x = theta.copy()
    for turn in range(_MOST_ROUNDS):
        done, enough = hessian.sweep(x, slope, extra, penalty, enough, 0.0 if turn else share)
        if done:
            break
        target = _top_of_face(hessian, x, slope, extra, penalty, enough)
        slope -= hessian.times(target - x) + extra * (target - x)
        x = target
    return x


def _top_of_face(
    hessian: Hessian, x: Array, slope: Array, extra: Array, penalty: Penalty, enough: float
) -> Array:
    """The best point with the signs of ``x``, or with some more coordinates at a kink or bound."""
    (low, high), x = penalty.face(x), x.copy()
    pull, free = slope - penalty.lasso * np.sign(x), np.arange(len(x))
    while (inside := (low[free] < x[free]) & (x[free] < high[free])).any():
        hessian, pull, free = hessian.within(inside), pull[inside], free[inside]
        move = hessian.solve(extra[free], pull, enough, 0.0)
        if not (rise := np.dot(move, pull)) > 0:
            break
        start, edge = x[free], np.where(move > 0, high[free], low[free])
        room = np.where(move != 0, (edge - start) / move, np.inf)
        if (first := room.min()) >= 1:
            x[free] += move
            break
        # Going only as far as the first edge is sure to gain, and going further often gains more.
        for length in (*(share for share in _SHARES if share > first), first):
            x[free] = np.where(room <= length, edge, start + length * move)
            lost = hessian.times(change := x[free] - start) + extra[free] * change
            if np.dot(change, pull - lost / 2) >= first * (1 - first / 2) * rise:
                break
        pull -= lost
        if not hessian.is_exact:
            break
    return x
