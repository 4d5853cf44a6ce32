"""Newton's method with step halving."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import ddot

from ..._typing import Array
from ..linalg.arrow import Symmetric
from ..linalg.curvature import factorize, made_positive
from ..progress import steps
from .objective import Need, Objective, Point

# Sizes of steps are changes in the linear predictor. Below this one, a step's gain is lost in the
# rounding of the value, and exact steps that no longer shrink are rounding error themselves.
_TINY_STEP = 1e-6
# Along a step shorter than this the objective is quadratic, so a small loss is only rounding.
_SHORT_STEP = 1e-2
# The share of the value that rounding can take: in a sum, and in a log determinant.
_SUM_ROUNDING, _LOG_DET_ROUNDING = 1e-13, 1e-9
# Beyond this linear predictor every probability rounds to 0 or 1.
_SATURATION = 40
# A coordinate that adds more than this to the linear predictor has fewer digits to give.
_LARGE_ETA = 1000.0
# A step fell short if it left more than this share of the slope along it.
_FELL_SHORT = 0.1


class Stopping(NamedTuple):
    """Stop when no coordinate's step moves the linear predictor by more than ``tol``."""

    tol: float = 1e-8
    max_iter: int = 1000
    """An estimate that lies between two far tails is approached by one e-fold a step, which can
    go on until about 745, where the weights underflow."""

    def is_met(self, size: float, previous: float) -> bool:
        return size <= self.tol or previous <= size < _TINY_STEP

    def at_most(self, max_iter: int) -> Stopping:
        return Stopping(self.tol, min(max_iter, self.max_iter))

    def after(self, n_iter: int) -> Stopping:
        return Stopping(self.tol, self.max_iter - n_iter)


class Solution(NamedTuple):
    theta: Array
    point: Point
    """The last evaluation, within the tolerance of ``theta``."""
    n_iter: int
    converged: bool


class Strategy:
    """How steps are found. This one takes Newton's own, with the curvature at every point."""

    need = Need.CURVATURE
    """What the next evaluation must compute."""
    noise = 0.0
    """How much of a fall in the value can be the objective's own error."""

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        """The step from a point, and whether it can be trusted to show that the climb is over."""
        return newton_step(point, point.curvature, scale), True

    def retry(self) -> bool:
        """After a step that found no higher point: whether another attempt could."""
        return False


def newton(
    objective: Objective,
    theta: Array,
    scale: Array,
    stopping: Stopping,
    strategy: Strategy | None = None,
) -> Solution:
    """Climb from ``theta`` to a local maximum.

    ``scale`` is how far a unit change in each coordinate can move the linear predictor.
    """
    strategy = strategy or Strategy()
    point = objective(theta, strategy.need)
    if not theta.size or not math.isfinite(point.value):
        return Solution(theta, point, 0, not theta.size)
    previous, n_iter = math.inf, 0
    for n_iter in steps("Fitting", stopping.max_iter):
        step, is_trusted = strategy.step(point, scale)
        size = step_size(step, point.theta, scale)
        if is_trusted and stopping.is_met(size, previous):
            return Solution(point.theta + step, point, n_iter, True)
        higher = halve_until_higher(objective, point, step, size, scale, strategy)
        if higher is None and not strategy.retry():
            break
        point = higher or objective(point.theta, strategy.need)
        previous = size if is_trusted and higher else math.inf
    return Solution(point.theta, point, n_iter, False)


def newton_step(point: Point, curvature: Symmetric, scale: Array) -> Array:
    """The step to the top of the local quadratic, or uphill where that has no top."""
    factor: Any = factorize(curvature)
    if factor and math.isfinite((step := factor.solve(point.gradient)).dot(step)):
        return step
    return made_positive(curvature, scale).solve(point.gradient)


def lengthened(step: Array, before: Point | None, point: Point) -> Array:
    """The step from a point, made longer if the one that led there fell short.

    Separated rows go out into an exponential tail, where a step of Newton's leaves ``1 / e`` of the
    slope along it. After one that leaves as much, the next is twice as long.
    """
    if before is None:
        return step
    moved = point.theta - before.theta
    left, slope = ddot(moved, point.gradient), ddot(moved, before.gradient)
    if not left > _FELL_SHORT * slope > 0:
        return step
    return step * (1 + min((left / slope - _FELL_SHORT) / (1 / math.e - _FELL_SHORT), 1.0))


def step_size(step: Array, theta: Array, scale: Array) -> float:
    """The largest change that one coordinate makes to the linear predictor."""
    sizes = np.abs(step) / (_LARGE_ETA / scale + np.abs(theta))
    return _LARGE_ETA * sizes.item(sizes.argmax())


def halve_until_higher(
    objective: Objective, point: Point, step: Array, size: float, scale: Array, strategy: Strategy
) -> Point | None:
    """The first of the step, its half, its quarter and so on that does not go downhill."""
    rounding = _LOG_DET_ROUNDING if size < _SHORT_STEP else _SUM_ROUNDING
    floor = point.value - rounding * (1 + abs(point.value)) - strategy.noise
    share, theta = 1.0, point.theta + step
    while True:
        trial = objective(theta, strategy.need)
        if trial.value >= floor or (size < _TINY_STEP and math.isfinite(trial.value)):
            return trial
        # Where the curvature has underflowed a step can be 1e300 long; skip those halvings.
        sensible = _SATURATION + 4 * np.abs(point.theta * scale).max()
        share = min(share, sensible / np.abs(step * scale).max()) / 2
        if not share * size > np.finfo(float).eps:
            return None
        theta = point.theta + share * step
