"""Newton's method with step halving, and quasi-Newton steps while the curvature is dear."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._typing import Array
from .objective import Need, Objective, Point

# Below this change in the linear predictor, a step's gain is lost in the rounding of the value.
_TINY_STEP = 1e-6
# Along a step shorter than this, the objective is nearly quadratic.
_SHORT_STEP = 1.0


class Stopping(NamedTuple):
    """Stop when no coordinate's step moves the linear predictor by more than ``tol``."""

    tol: float = 1e-8
    max_iter: int = 1000
    """An estimate that lies between two far tails is approached by one e-fold a step, which can
    go on until about 745, where the weights underflow."""
    search: bool = True
    """Whether to go on from a maximum and look for a higher one, where there can be several."""

    def at_most(self, max_iter: int) -> "Stopping":
        return Stopping(self.tol, min(max_iter, self.max_iter), self.search)

    def after(self, n_iter: int) -> "Stopping":
        return Stopping(self.tol, self.max_iter - n_iter, self.search)


class Solution(NamedTuple):
    theta: Array
    point: Point
    """The last evaluation, within the tolerance of ``theta``."""
    n_iter: int
    converged: bool
    curvature: Any = None
    """What the last step was taken with, which can serve a neighbouring problem."""


def newton_step(point: Point, curvature: Array, reach: Array) -> Array:
    """The step to the top of the local quadratic, or uphill where that has no top."""
    _, step, failed = lapack.dposv(curvature, point.gradient)
    if not failed and math.isfinite(step.dot(step)):
        return step
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature / reach / reach[:, None]))
    values = np.abs(values)
    values = np.maximum(values, max(1e-14 * values.max(), 1e-100))
    return vectors @ (point.gradient / reach @ vectors / values) / reach


def step_size(step: Array, theta: Array, reach: Array) -> float:
    """The largest change that one coordinate makes to the linear predictor.

    It is relative where that coordinate's own part exceeds 1,000 and has fewer digits to give.
    """
    sizes = np.abs(step) / (1 / reach + 1e-3 * np.abs(theta))
    return float(sizes[sizes.argmax()])


def maximize(
    objective: Objective,
    theta: Array,
    reach: Array,
    stopping: Stopping,
    *,
    curvature: Any = None,
    thrift: float = 0.0,
    light: Objective | None = None,
    last: Need = Need.GRADIENT,
    forecast: bool = False,
    direction: Callable[[Point, Any, Array], Array] = newton_step,
) -> Solution:
    """Climb from ``theta`` to a local maximum.

    Parameters
    ----------
    reach
        How far a unit change in each coordinate moves the linear predictor.
    curvature
        An approximation with which to take the first step.
    thrift
        The cost of the curvature, in gradients. It is computed only when that saves more, and
        updated by the BFGS formula otherwise. Zero computes it at every step.
    light
        The objective without its value, if that is cheaper and the objective is concave. Steps
        are then judged by their slopes where possible, and the last point may have no value.
    last
        What to ask for at the evaluation that is expected to be the final one.
    forecast
        Stop once the rate at which steps shrink says that the next would meet the tolerance,
        and give up if they shrink slowly.
    direction
        The step, given the point, the curvature and the reach.
    """
    need = Need.GRADIENT if thrift and curvature is not None else Need.CURVATURE
    point = (light or objective)(theta, need)
    if not theta.size or not math.isfinite(point.gradient[0] if light else point.value):
        return Solution(theta, point, 0, not theta.size)
    tol, previous, fresh_steps, n_iter = stopping.tol, math.inf, 0, 0
    for n_iter in range(1, stopping.max_iter + 1):
        fresh_steps = 0 if point.curvature is None else fresh_steps + 1
        curvature = point.curvature if fresh_steps else curvature
        step = direction(point, curvature, reach)
        size = step_size(step, point.theta, reach)
        ahead = max(size / previous, 1e-3) if forecast and previous < math.inf else 1.0
        # Exact steps that no longer shrink are rounding error.
        if size * min(ahead, 1.0) <= tol or (fresh_steps > 1 and previous <= size < _TINY_STEP):
            return Solution(point.theta + step, point, n_iter, True, curvature)
        if forecast and size < previous < _SHORT_STEP and ahead > 0.05:
            return Solution(point.theta + step, point, n_iter, False)

        if need is last and not thrift:
            # That was not the end after all, and only exact steps in a row can show rounding error.
            last = Need.CURVATURE
        need = _next_need(size, previous, fresh_steps, tol, thrift, last)
        higher = None
        if light and (size < _SHORT_STEP or math.isnan(point.value)):
            may_end = need is not Need.GRADIENT and size * size < 1e3 * tol
            evaluate = objective if may_end or need is Need.INFORMATION else light
            trial = evaluate(point.theta + step, need)
            higher = trial if _rose(point, trial, step, size < _SHORT_STEP or n_iter == 1) else None
        higher = higher or _line_search(objective, point, step, size, reach, need)
        if higher is None and fresh_steps:
            break
        if higher is None:
            higher = objective(point.theta, Need.CURVATURE)
        elif higher.curvature is None:
            moved, slope_lost = higher.theta - point.theta, point.gradient - higher.gradient
            curvature = _bfgs(curvature, moved, slope_lost, rescale=n_iter == 1 and size > 0.5)
        point, previous = higher, size
    return Solution(point.theta, point, n_iter, False)


def _next_need(
    size: float, previous: float, fresh_steps: int, tol: float, thrift: float, last: Need
) -> Need:
    """Whether the next evaluation should pay for the curvature, judged by the steps so far."""
    # A curvature is off by about as much as the linear predictor has moved since.
    rate = size / 4 if fresh_steps or previous == math.inf else size / previous
    if size * rate <= tol / 2 and (thrift or last is Need.INFORMATION):
        return last
    if not thrift or (fresh_steps and previous <= size):
        return Need.CURVATURE
    remaining = math.log(max(tol, 1e-16) / size) / math.log(rate) if rate < 1 else math.inf
    if previous == math.inf and not fresh_steps:
        return Need.GRADIENT
    return Need.CURVATURE if remaining > 2 * thrift + 4 else Need.GRADIENT


def _rose(point: Point, trial: Point, step: Array, lenient: bool) -> bool:
    """Whether the slopes of a concave objective at the two ends show that a step went uphill.

    It did if it stopped short of the top. A little past the top is good enough where the
    objective is nearly quadratic, and for a first step, which cannot be part of a cycle.
    """
    return trial.gradient.dot(step) >= (-point.gradient.dot(step) / 2 if lenient else 0.0)


def _line_search(
    objective: Objective, point: Point, step: Array, size: float, reach: Array, need: Need
) -> Point | None:
    """The first of the step, its half, its quarter and so on that does not go downhill."""
    if math.isnan(point.value):
        point = objective(point.theta, Need.GRADIENT)
    # A log determinant can lose half a dozen digits, and a short step is safe in any case.
    floor = point.value - (1e-9 if size < 1e-2 else 1e-13) * abs(point.value)
    share = 1.0
    while share * size > 1e-15:
        trial = objective(point.theta + share * step, need)
        if trial.value >= floor or (size < _TINY_STEP and math.isfinite(trial.value)):
            return trial
        # Where the curvature has underflowed a step can be 1e300 long; skip those halvings.
        sensible = 40 + 4 * np.abs(point.theta * reach).max()
        share = min(share, sensible / np.abs(step * reach).max()) / 2
    return None


def _bfgs(curvature: Array, step: Array, slope_lost: Array, rescale: bool) -> Array:
    """The curvature, corrected to agree with how the gradient changed along a step.

    A long first step changes the rows' weights, and so the curvature in every direction;
    ``rescale`` follows that.
    """
    predicted = curvature @ step
    seen, expected = slope_lost @ step, predicted @ step
    if not (seen > 0 and expected > 0):
        return curvature
    rest = curvature - predicted[:, None] * (predicted / expected)
    return rest * (seen / expected if rescale else 1.0) + slope_lost[:, None] * (slope_lost / seen)
