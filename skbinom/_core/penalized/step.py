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
        # Each solve that meets a kink or a bound leaves fewer coordinates for the next.
        while _move_within_face(hessian, x, slope, extra, penalty, enough) and hessian.is_exact:
            pass
    return x


def _move_within_face(
    hessian: Hessian, x: Array, slope: Array, extra: Array, penalty: Penalty, enough: float
) -> bool:
    """Move ``x`` towards the best point with the same signs, and update ``slope``.

    Returns whether a coordinate stopped at a kink or a bound on the way.
    """
    low, high = penalty.face(x)
    free = (low < x) & (x < high)
    if not free.any():
        return False
    pull, move = slope - penalty.lasso * np.sign(x), np.zeros(len(x))
    move[free] = hessian.within(free).solve(extra[free], pull[free], enough, 0.0)
    if not (rise := np.dot(move, pull)) > 0:
        return False

    edge = np.where(move > 0, high, low)
    room = np.where(move != 0, (edge - x) / move, np.inf)
    first = min(room.min(), 1.0)
    for length in (*(length for length in _SHARES if length > first), first):
        target = np.where(room <= length, edge, x + length * move)
        change = target - x
        lost = hessian.times(change) + extra * change
        if np.dot(change, pull - lost / 2) >= first * (1 - first / 2) * rise:
            break
    x[:] = target
    slope -= lost
    return first < 1.0
