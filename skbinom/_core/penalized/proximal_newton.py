"""Proximal Newton steps (Lee, Sun and Saunders 2014) on the log-likelihood less a penalty."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..optimize.newton import Solution, step_size
from ..optimize.objective import Point
from .expansion import Expansion
from .penalty import Penalty
from .step import proximal_target

# Sizes of steps are changes in the linear predictor. This is the least that has any digits.
_ROUNDING = 1e-12
# A step this short is safe, and its gain is lost in the rounding of the value.
_TINY_STEP = 1e-6
# The share of the value that rounding can take.
_VALUE_ROUNDING = 1e-13
# Rounding error drives steps up to this long along a line of equally good fits.
_IDLE_STEP = 1e-2
# Where weights have underflowed a step can be of any length. One that fails is cut to this.
_LONG_STEP = 10.0
# The most and the least of its error that an iterative method may leave in a step.
_LOOSEST, _TIGHTEST = 0.1, 1e-3
# A new curvature is needed for about this many steps, and each costs a pass as well.
_FRESH_STEPS = 3
# Without the true curvature steps shrink unevenly, so no better rate than this is counted on.
_BEST_RATE = 0.1


class Step(NamedTuple):
    target: Array
    size: float


class Goal(ABC):
    """How steps are measured, how well they are solved for, and when they may stop."""

    def __init__(self, expansion: Expansion, penalty: Penalty, tol: float) -> None:
        self.expansion, self.penalty, self.tol = expansion, penalty, max(tol, _ROUNDING)

    @abstractmethod
    def step(self, point: Point, previous: float) -> Step:
        """The next step, after one of the size ``previous``."""

    @abstractmethod
    def end(self, point: Point, step: Step, previous: float) -> Array | None:
        """The estimate, if this step is the last."""


class Optimum(Goal):
    """Steps within the tolerance, at a point where the optimality conditions hold."""

    def step(self, point: Point, previous: float) -> Step:
        share = min(max(previous, _TIGHTEST, self.tol / previous), _LOOSEST)
        target = _target(self.expansion, self.penalty, point, share, _ROUNDING / 100)
        size = step_size(target - point.theta, point.theta, self.expansion.scale)
        return Step(target, size)

    def end(self, point: Point, step: Step, previous: float) -> Array | None:
        if step.size <= self.tol and self._violation(point) <= self.tol:
            return step.target
        is_idle = previous < 2 * step.size < _IDLE_STEP
        return point.theta if is_idle and self._violation(point) <= _ROUNDING else None

    def _violation(self, point: Point) -> float:
        """The steepest rise left to any coordinate, by trial and by unit of linear predictor."""
        violations = self.penalty.violations(point.theta, point.gradient)
        return (violations / self.expansion.gradient_units(point.theta)).max()


class Forecast(Goal):
    """Steps that shrink so fast that the next would be within the tolerance.

    That is enough on a path. A step's size is its change to the linear predictor in the typical
    row, from the gain that it promises.
    """

    def __init__(self, expansion: Expansion, penalty: Penalty, tol: float) -> None:
        super().__init__(expansion, penalty, tol * expansion.path_slack)

    def step(self, point: Point, previous: float) -> Step:
        expansion, penalty, theta = self.expansion, self.penalty, point.theta
        target = _target(expansion, penalty, point, 0.0, self.tol)
        gain = point.gradient.dot(target - theta) - penalty.change(theta, target)
        return Step(target, math.sqrt(abs(gain) / expansion.information))

    def end(self, point: Point, step: Step, previous: float) -> Array | None:
        rate = step.size
        if not self.expansion.is_newton:
            rate = max(step.size / previous, _BEST_RATE) if previous < math.inf else 1.0
        return step.target if step.size * min(rate, 1.0) <= self.tol else None


def climb(
    goal: Goal, point: Point, max_iter: int, on_step: Callable[[], object] | None = None
) -> Solution:
    """Climb from a point that is within the bounds."""
    expansion, penalty, previous, n_iter = goal.expansion, goal.penalty, math.inf, 0
    if not (point.theta.size and math.isfinite(point.value)):
        return Solution(point.theta, point, 0, math.isfinite(point.value))
    for n_iter in range(1, max_iter + 1):
        step = goal.step(point, previous)
        if (theta := goal.end(point, step, previous)) is not None:
            return Solution(theta, point, n_iter, True)
        # A curvature is kept while its steps would end sooner than a new one could be had.
        rate, cost = min(step.size / previous, 1.0), expansion.curvature_cost
        reuse = cost > 0 and step.size * rate ** (cost + _FRESH_STEPS) < goal.tol
        if (higher := _line_search(expansion, penalty, point, step, reuse)) is None:
            break
        point, previous = higher, step.size
        if on_step:
            on_step()
    return Solution(point.theta, point, n_iter, False)


def _target(
    expansion: Expansion, penalty: Penalty, point: Point, share: float, enough: float
) -> Array:
    """Where the step leads.

    An iterative method stops at ``share`` of its first error, or at an error of ``enough`` in
    the typical row's linear predictor.
    """
    working, hessian = expansion.hessian(point, penalty)
    theta, gradient, gain = point.theta, point.gradient, enough**2 * expansion.information
    if working is None:
        return proximal_target(hessian, theta, gradient, penalty, share, gain)
    target, index = theta.copy(), np.flatnonzero(working)
    if index.size:
        # A rare column's curvature changes by orders of magnitude within one unbounded step.
        theta, radius = theta[index], _radius(theta[index], expansion.scale[index])
        radius[: expansion.intercept] = np.inf
        trusted = penalty.take(index).within(theta - radius, theta + radius)
        target[index] = proximal_target(hessian, theta, gradient[index], trusted, share, gain)
    return target


def _radius(theta: Array, scale: Array) -> Array:
    """How far each coordinate can sensibly move in one step: to zero, or to twice its size."""
    return _LONG_STEP / scale + np.abs(theta)


def _line_search(
    expansion: Expansion, penalty: Penalty, point: Point, step: Step, reuse: bool
) -> Point | None:
    """The first of the step, its half and so on that does not go downhill."""
    target, size, near = step.target, step.size, point if reuse else None
    least = -math.inf if size < _TINY_STEP else -_VALUE_ROUNDING * abs(point.value)
    while sys.float_info.epsilon < size < math.inf:
        trial = expansion.at(target, near)
        if trial.value - point.value - penalty.change(point.theta, target) > least:
            return trial
        move = target - point.theta
        share = min(0.5, (_radius(point.theta, expansion.scale) / np.abs(move)).min())
        target, size, near = point.theta + share * move, share * size, None
    return None
