"""Profiles that may have several branches, of which the highest counts.

A bound is followed along its branch to the required height. If a search there or a little beyond
finds a higher branch, that one is followed further.
"""

import numpy as np

from ..._typing import Array
from .multistart import Multistart
from .peak import RegressionPeak
from .venzon import Targets

_MAX_BRANCHES, _MAX_MOVES = 6, 40
# Newton steps across the profile after each move along it, and the length of a settled one.
_STEPS_PER_MOVE, _SETTLED_STEP = 3, 1e-6
# A move shorter than this share of the distance ends the following.
_SETTLED_MOVE = 1e-7
# The longest move inwards and outwards, as shares of the distance.
_INWARDS, _OUTWARDS = 0.4, 0.5
# A branch that starts beyond a bound and is still above the height there widens the interval.
_BEYOND = 1.4
# A branch that is no higher than this is the same one.
_SAME_HEIGHT = 1e-6


def on_highest_branch(peak: RegressionPeak, targets: Targets) -> Array:
    """The answers, or NaN for those that do not settle."""
    directions, is_bound, top = targets.directions, targets.is_bound, peak.top.value
    multistart, height = peak.multistart, top - targets.fall
    free = np.eye(directions.shape[1]) - directions[:, None] * directions[..., None]
    points = directions * np.where(is_bound, 1.0, targets.distances)[:, None]
    answers, todo = np.full(len(points), np.nan), np.arange(len(points))
    for _ in range(_MAX_BRANCHES):
        some = targets.take(todo)
        points[todo], values, answers[todo] = _follow(
            multistart, some, points[todo], free[todo], top
        )
        beyond = points[todo] * np.where(some.is_bound, _BEYOND, 1.0)[:, None]
        found = multistart.search(
            np.vstack([points[todo], beyond]), np.vstack([free[todo]] * 2), multistart.n_starts
        )
        floors = np.where(some.is_bound, height, values) + _SAME_HEIGHT
        higher = found.values.reshape(2, -1) > floors
        for better, at in zip(higher, np.split(found.points, 2), strict=True):
            points[todo[better]] = at[better]
        if not (todo := todo[higher.any(axis=0)]).size:
            break
    return answers


def _follow(
    multistart: Multistart, targets: Targets, points: Array, free: Array, top: float
) -> tuple[Array, Array, Array]:
    """Along the branch of each point to its target: the points, their values and the answers."""
    values, answers = np.full((2, len(points)), np.nan)
    todo = np.arange(len(points))
    for _ in range(_MAX_MOVES):
        found = multistart.ascend(points[todo], free[todo], _STEPS_PER_MOVE, _SETTLED_STEP)
        c, is_bound, values[todo] = targets.directions[todo], targets.is_bound[todo], found.values
        distances, slopes = np.vecdot(c, found.points), -np.vecdot(c, found.gradients)
        gaps = (found.values - top + targets.fall) / np.maximum(slopes, np.finfo(float).eps)
        lengths = np.abs(distances)
        moves = np.nan_to_num(gaps * is_bound).clip(-_INWARDS * lengths, _OUTWARDS * (1 + lengths))
        points[todo] = found.points * (1 + np.nan_to_num(moves / distances))[:, None]
        done = found.settled & (np.abs(moves) <= _SETTLED_MOVE * lengths)
        answers[todo[done]] = np.where(is_bound, distances + moves, top - found.values)[done]
        if not (todo := todo[~done]).size:
            break
    return points, values, answers
