"""Telling from their values that two neighbouring columns belong to one term.

A scaler drops the names of a formula's columns, but not the relations between them.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from .._core.data.basis import Basis
from .._typing import Array

# The relations are exact, so this many evenly spaced rows show them.
_ROWS = 2000
# Fewer points than this could line up by chance.
_LEAST_POINTS = 12
# Three points are in line if the cosine between their steps passes this: an angle of 11 degrees.
# Of scattered points, an eighth are in line with their two nearest; on a curve, all but its bends.
_IN_LINE, _MOST = 0.98, 0.7
# Each column of a basis turns at most a few times, so a curve's next point is this near in rank.
_NEAR_IN_RANK = 3
# Columns are slopes for different levels if chance would keep them apart this seldom.
_BY_CHANCE = 1e-4


def continues_term(x: Any) -> Array:
    """For each column, whether it is of the same basis or interaction as the one before it."""
    rows = x[:: -(-x.shape[0] // _ROWS)]
    columns = (Basis(False, np.array([j])).matrix(rows).toarray()[:, 0] for j in range(x.shape[1]))
    return np.array([False, *(_are_one_term(a, b) for a, b in pairwise(columns))])


def _are_one_term(a: Array, b: Array) -> bool:
    if not all(np.isfinite(v).all() and len(np.unique(v)) > 2 for v in (a, b)):
        return False
    return _never_overlap(a, b) or _trace_a_curve(a, b)


def _never_overlap(a: Array, b: Array) -> bool:
    """Whether no row has both away from their commonest values, as in ``age:site``."""
    in_a, in_b = (v != _commonest(v) for v in (a, b))
    return bool(not (in_a & in_b).any() and (1 - in_a.mean()) ** in_b.sum() < _BY_CHANCE)


def _commonest(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]


def _trace_a_curve(a: Array, b: Array) -> bool:
    """Whether both are smooth functions of one variable, as a spline's columns are.

    A number and its logarithm rise together throughout, and are terms of their own.
    """
    # Complex numbers sort as pairs do, and far more quickly than rows.
    points = np.unique(a + 1j * b, return_counts=True)[0].view(float).reshape(-1, 2)
    steps = np.diff(points, axis=0)
    if (steps > 0).all() or (steps * [1, -1] > 0).all():
        return False
    # Points that share a coordinate line up along an axis, whatever the columns are.
    points = points[_is_lone(points[:, 0]) & _is_lone(points[:, 1])]
    if len(points) < _LEAST_POINTS:
        return False
    # So do the points of a column with a long tail, but not in their ranks.
    ranks, has_neighbour = points[:, 1].argsort().argsort(), np.zeros(len(points), dtype=bool)
    for lag in range(1, _NEAR_IN_RANK + 1):
        is_near = np.abs(ranks[lag:] - ranks[:-lag]) <= _NEAR_IN_RANK
        has_neighbour[lag:] |= is_near
        has_neighbour[:-lag] |= is_near
    if has_neighbour.mean() < 0.5:
        return False
    points = points / points.std(axis=0)
    lengths, nearest = KDTree(points).query(points, [2, 3])
    directions = (points[nearest] - points[:, None]) / lengths[..., None]
    return bool(np.mean(np.abs(directions.prod(axis=1).sum(axis=1)) > _IN_LINE) > _MOST)


def _is_lone(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which] == 1
