"""Profile-likelihood bounds and likelihood-ratio statistics for single contrasts.

All are solved together by the step of Venzon and Moolgavkar (1988): go to the point of the
local quadratic that is highest for its value of the contrast and has the required height.
A small problem whose profile may branch is searched instead. What neither settles is traced
outwards from the estimate.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..._typing import Array
from .batch import Batch
from .peak import Peak


class Profile(NamedTuple):
    low: Array
    high: Array
    statistic: Array
    """Twice the fall in the objective when the contrast is held at its null value."""


def profile(peak: Peak, contrasts: Array, nulls: Array, fall: float | None) -> Profile:
    """For each contrast: its test and, given a ``fall``, the bounds at that depth."""
    at_top, slopes = peak.localize(contrasts)
    errors = np.linalg.norm(slopes, axis=1)
    count, units = len(errors), slopes / errors[:, None]
    # Three problems for each contrast: the null at a known distance, and the two bounds.
    wanted = slice(count if fall is None else None)
    distances = np.concatenate([(nulls - at_top) / errors, np.full(2 * count, np.nan)])[wanted]
    directions, fall = np.concatenate([units, -units, units])[wanted], fall or 0.0
    answers = np.full(3 * count, np.nan)
    if peak.rugged:
        answers[wanted] = _solve_widest(peak, directions, distances, fall)
    else:
        group = max(min(4_000_000 // peak.design.size**2, 20_000_000 // peak.design.n_rows), 1)
        batch = Batch(peak.design, peak.link, min(group, len(distances)))
        for start in range(0, len(distances), group):
            some = slice(start, min(start + group, len(distances)))
            answers[some] = _solve_together(peak, batch, directions[some], distances[some], fall)

    for k in np.flatnonzero(np.isnan(answers[wanted])):
        if k < count:
            answers[k] = peak.constrained(contrasts[[k]], nulls[k]).value
        else:
            answers[k] = Trace(peak, directions[k]).crossing(fall)
    heights, down, up = answers.reshape(3, count)
    statistic = np.maximum(2 * (peak.top.value - heights), 0.0)
    return Profile(at_top - down * errors, at_top + up * errors, statistic)


def _solve_together(
    peak: Peak, batch: Batch, directions: Array, distances: Array, fall: float
) -> Array:
    """The distance of each bound, or the height at each given distance; NaN if not settled."""
    top = peak.top
    is_bound, answers = np.isnan(distances), np.full(len(directions), np.nan)
    # The curvature is taken to differ from the information as it does at the top.
    excess = top.curvature - np.eye(len(top.theta))
    if np.linalg.eigvalsh(top.curvature)[0] <= 0:
        return answers
    points = np.linalg.solve(top.curvature, directions.T).T
    variances = np.einsum("kj,kj->k", points, directions)
    points *= np.where(is_bound, np.sqrt(2 * fall / variances), distances / variances)[:, None]

    todo, previous = np.arange(len(points)), np.full(len(points), np.inf)
    for _ in range(14):
        t, c = points[todo], directions[todo]
        values, gradients, inverses = batch(t, peak.jeffreys)
        # Solve with the information plus the excess, which is small, by refinement.
        solved = sides = inverses @ np.stack([gradients, c], axis=2)
        for _ in range(2 if np.abs(excess).max() > 1e-9 else 0):
            solved = sides - inverses @ (excess @ solved)
        to_top, outwards = solved[..., 0], solved[..., 1]
        rise, variance = (
            np.einsum("kj,kj->k", gradients, to_top),
            np.einsum("kj,kj->k", c, outwards),
        )
        summit, reach = values + rise / 2, np.einsum("kj,kj->k", c, t + to_top)
        multiple = np.where(
            is_bound[todo],
            np.sqrt(2 * (summit - top.value + fall) / variance),
            (distances[todo] - reach) / variance,
        )
        steps = to_top + multiple[:, None] * outwards
        sizes = np.linalg.norm(steps, axis=1)
        # The answer's error is the step squared, times the error of the curvature, which shows
        # in the rate at which steps shrink.
        rates = np.where(previous < np.inf, np.clip(sizes / previous, 0.01, 1.0), 1.0)
        found = np.where(
            is_bound[todo], reach + multiple * variance, summit - multiple**2 * variance / 2
        )
        scale = np.where(is_bound[todo], 1.0, np.minimum(np.abs(distances[todo]), 30) ** 2)
        done = sizes**2 * rates < 2e-8 * np.maximum(scale, 1e-6)
        answers[todo[done]] = np.where(is_bound[todo] & (found <= 0), np.nan, found)[done]
        points[todo] += steps
        going = ~done & (sizes < previous) & (variance > 0)
        todo, previous = todo[going], sizes[going]
        if not todo.size:
            break
    return answers


def _solve_widest(peak: Peak, directions: Array, distances: Array, fall: float) -> Array:
    """Like `_solve_together`, for a profile that may have several branches.

    A bound is followed along its branch to the required height. If a search there or a little
    beyond finds a higher branch, that one is followed further.
    """
    terrain, is_bound, target = peak.terrain, np.isnan(distances), peak.top.value - fall
    free = np.eye(directions.shape[1]) - directions[:, None] * directions[..., None]
    points = directions * np.where(is_bound, 1.0, distances)[:, None]
    values, answers = np.full((2, len(points)), np.nan)
    todo = np.arange(len(points))
    for _ in range(6):
        moving, answers[todo] = todo, np.nan
        for _ in range(40):
            found = terrain.ascend(points[moving], free[moving], 3, 1e-6)
            c, values[moving] = directions[moving], found.values
            reach, steepness = (
                np.einsum("kj,kj->k", c, v) for v in (found.points, -found.gradients)
            )
            gap = (found.values - target) / np.maximum(steepness, 1e-12) * is_bound[moving]
            move = np.clip(np.nan_to_num(gap), -0.4 * np.abs(reach), 0.5 + 0.5 * np.abs(reach))
            points[moving] = found.points * (1 + np.nan_to_num(move / reach))[:, None]
            done = found.settled & (np.abs(move) <= 1e-7 * np.abs(reach))
            answers[moving[done]] = np.where(is_bound[moving], reach + move, found.values)[done]
            if not (moving := moving[~done]).size:
                break
        beyond = points[todo] * np.where(is_bound[todo], 1.4, 1.0)[:, None]
        found = terrain.search(
            np.vstack([points[todo], beyond]), np.vstack([free[todo]] * 2), terrain.n_starts
        )
        floors = np.tile(np.where(is_bound, target, values)[todo], 2)
        higher = (found.values > floors + 1e-6).reshape(2, -1)
        for better, at in zip(higher, np.split(found.points, 2), strict=True):
            points[todo[better]] = at[better]
        if not (todo := todo[higher.any(axis=0)]).size:
            break
    return answers


class Trace:
    """The profile along a unit direction, followed outwards so that it stays on one branch."""

    def __init__(self, peak: Peak, direction: Array) -> None:
        self.peak, self.direction = peak, direction
        self.free = np.linalg.qr(direction[:, None], mode="complete")[0][:, 1:]
        self.path = {0.0: np.zeros(len(direction))}

    def fall(self, distance: float) -> float:
        """How far the profile is below the top at a distance."""
        inner = max(known for known in self.path if known <= distance)
        # Paths bend little, so the ray through the last point is a good guess.
        last = self.path[inner]
        point = self.peak.climb(
            last / inner * distance if inner else self.direction * distance, self.free
        )
        if point.value == -np.inf:
            point = self.peak.climb(last + (distance - inner) * self.direction, self.free)
        if point.value == -np.inf:
            return np.inf
        self.path[distance] = point.theta
        return self.peak.top.value - point.value

    def crossing(self, fall: float, near: float = 0.0) -> float:
        """The first distance beyond ``near`` at which the profile is ``fall`` below the top."""
        while self.fall(far := 1.4 * near + 0.7) < fall:
            if (near := far) > 1e12:
                return np.inf

        def excess(distance: float) -> float:
            # Points outside the interval may lie on a lower branch, and must not guide others.
            gap = min(self.fall(distance), 1e6) - fall
            if gap > 0:
                self.path.pop(distance, None)
            return gap

        return optimize.brentq(excess, near, far, xtol=1e-11)
