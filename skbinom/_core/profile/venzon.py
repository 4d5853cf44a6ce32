"""The step of Venzon and Moolgavkar (1988), taken for many bounds and tests at once.

It goes to the point of the local quadratic that is highest for its value of a contrast, and has
either the required height or the required value of the contrast.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from .quadratics import Quadratics

# The error that is allowed in a bound, in standard errors, and in a fall, as a share of it.
_TOLERANCE = 2e-8
# A fall is held to that share only between these squared distances: below them it is rounding
# error, and beyond them its digits still show in a printed statistic.
_RELATIVE_RANGE = 1e-6, 900.0
# The curvature is not taken to be known better than this, however quickly the steps shrink. Each
# further step that is needed shows it to be worse, by the second number.
_LEAST_RATE, _DOUBT = 0.01, 4.0
# Nor is it taken to be more than this many times the curvature at the top.
_STEEPER = 2.0


class Targets(NamedTuple):
    """Points of profiles to be found. The answer is a bound's distance, or a test's fall."""

    directions: Array
    """Unit vectors, along which the contrasts grow."""
    distances: Array
    """Of a test's null value from the top; NaN for a bound."""
    fall: float
    """How far below the top a bound is."""

    @property
    def is_bound(self) -> Array:
        return np.isnan(self.distances)

    def take(self, some: Array) -> Targets:
        return Targets(self.directions[some], self.distances[some], self.fall)


def step(
    targets: Targets, points: Array, falls: Array, gradients: Array, solved: Array
) -> tuple[Array, Array, Array]:
    """The steps, what each does to its answer to second order, and the answers where they end."""
    c, is_bound = targets.directions, targets.is_bound
    to_top, outwards = solved[:, 0], solved[:, 1]
    variances = np.vecdot(c, outwards)
    # The top of the quadratic: how far it is below the true top, and how far out.
    least_falls, reached = falls - np.vecdot(gradients, to_top) / 2, np.vecdot(c, points + to_top)
    multipliers = np.where(
        is_bound,
        np.sqrt(2 * np.maximum(targets.fall - least_falls, 0) / variances),
        (targets.distances - reached) / variances,
    )
    steps = to_top + multipliers[:, None] * outwards
    gains, distances = np.vecdot(steps, gradients + multipliers[:, None] * c), np.vecdot(c, points)
    # The multiplier is the profile's slope, which turns a height into a distance. The answers are
    # taken from the point, since the quadratic's top can be so far off as to leave no digits.
    slopes, falls = np.maximum(multipliers, np.finfo(float).eps), falls - gains / 2
    moves = np.where(is_bound, (targets.fall - falls) / slopes, targets.distances - distances)
    answers = np.where(is_bound, distances + moves, falls + multipliers * moves)
    # A step is short only if it is so under the local curvature and under the top's, and if the
    # move that the target asks for is too: where the objective is flat, a step can cancel to zero.
    squares = np.maximum(gains, np.maximum(np.vecdot(steps, steps), moves**2))
    effects = np.where(is_bound, squares / np.minimum(slopes, 1.0), squares)
    return steps, effects, np.where(variances > 0, answers, np.nan)


def settle(
    quadratics: Quadratics,
    targets: Targets,
    points: Array,
    top: float,
    max_steps: int,
    last_effects: Array | float = 0.0,
    shorten: Callable[[Array, Array], Array] | None = None,
) -> Array:
    """The answers, or NaN for those that do not settle. ``points`` move from their starts.

    ``last_effects`` are those of any steps that led to the starts. ``shorten`` takes points and
    their steps, and keeps the steps inside the objective's domain.
    """
    count, is_bound = len(points), targets.is_bound
    allowed = _TOLERANCE * np.where(is_bound, 1.0, np.clip(targets.distances**2, *_RELATIVE_RANGE))
    answers, previous = np.full(count, np.nan), np.zeros(count) + last_effects
    todo, last_steps = np.arange(count), points.copy()
    for k in range(max_steps):
        some, at = targets.take(todo), points[todo]
        values, gradients, solved = quadratics(todo, at, some.directions)
        steps, effects, found = step(some, at, top - values, gradients, solved)
        if not shorten:
            # A curvature that is far too large makes any step short, but leaves the slope across
            # the profile. At the edge of a domain, it is truly that large.
            across = gradients - some.directions * np.vecdot(gradients, some.directions)[:, None]
            effects = np.maximum(effects, np.vecdot(across, across) / _STEEPER**2)
        # An answer's error is that effect times the error of the curvature, which shows in
        # the rate at which steps shrink.
        rates = np.fmin(np.maximum(np.sqrt(effects / previous[todo]), _LEAST_RATE * _DOUBT**k), 1.0)
        done = effects * rates < allowed[todo]
        answers[todo[done]] = found[done]
        # A point where the objective is not defined takes back half of its last step.
        if (lost := ~np.isfinite(found)).any():
            last_steps[todo[lost]] /= 2
            points[todo[lost]] -= last_steps[todo[lost]]
        going, steps = ~(done | lost), shorten(at, steps) if shorten else steps
        last_steps[todo[going]], previous[todo] = steps[going], effects
        points[todo[going]] += steps[going]
        if not (todo := todo[~done]).size:
            break
    return np.where(is_bound & (answers <= 0), np.nan, answers)
