"""The maximum of a likelihood whose variance parameters enter through their squares.

Every coordinate is in units of the linear predictor. A variance of zero is a stationary point
whether or not it is the maximum, so the curvature there is checked.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..optimize.newton import Solution, Stopping, Strategy, newton
from ..optimize.objective import Need, Objective, Point
from ..optimize.quasi_newton import QuasiNewton

# A standard deviation below this share of a unit of eta is a zero that the steps have not reached.
NEGLIGIBLE = 1e-4
# Less curvature than this is within the error of its differences: the likelihood is flat that way.
_FLAT = 1e-5
# How far to move off a saddle, and how often to try that or to polish the estimate.
_NUDGE, _ROUNDS = 0.1, 5
# What the curvature costs, in gradients.
_CURVATURE_COST = 10.0
# A quasi-Newton step near the top leaves an error this many times shorter than itself.
_SUPERLINEAR = 4.0
# As a share of one more than the largest parameter.
_LONGEST_STEP = 0.7
# A rough rule's value can be this far out, and a true fall so small does a climb no harm.
_HARMLESS_FALL = 0.02


class Maximum(NamedTuple):
    likelihood: Any
    parameters: Array
    value: float
    covariance: Array
    n_iter: int
    converged: bool


def quasi_newton(
    objective: Objective, start: Array, curvature: Array | None, stopping: Stopping
) -> Solution:
    """BFGS steps from a given curvature, or else from the objective's own stand-in for it."""
    stopping = stopping._replace(tol=_SUPERLINEAR * stopping.tol)
    strategy = QuasiNewton(_CURVATURE_COST, stopping.tol, curvature, last=Need.GRADIENT)
    if curvature is None:
        strategy.need = Need.INFORMATION
    return newton(objective, start, np.ones(len(start)), stopping, strategy)


class Summit(NamedTuple):
    """The top of the quadratic at a point, where flat and rising directions are left alone."""

    point: Point
    values: Array
    vectors: Array
    """The curvature's eigenvalues, in rising order, and its eigenvectors."""

    @classmethod
    def near(cls, point: Point) -> Summit | None:
        if point.curvature is None or not np.isfinite(point.curvature).all():
            return None
        return cls(point, *np.linalg.eigh(point.curvature))

    @property
    def covariance(self) -> Array:
        return self.vectors / np.where(self.values > _FLAT, self.values, np.inf) @ self.vectors.T

    @property
    def step(self) -> Array:
        return self.covariance @ self.point.gradient

    @property
    def gain(self) -> float:
        return self.point.gradient @ self.step / 2

    @property
    def is_saddle(self) -> bool:
        return self.values.min(initial=0) < -_FLAT

    def is_within(self, tol: float) -> bool:
        # Along a ridge, a long step is still a minute share of a standard error.
        return min(np.abs(self.step).max(initial=0), np.sqrt(self.gain)) <= tol

    @property
    def positive_curvature(self) -> Array:
        return self.vectors * np.maximum(np.abs(self.values), _FLAT) @ self.vectors.T

    @property
    def nudge(self) -> Array:
        """A move off a saddle."""
        if not self.is_saddle:
            return np.zeros(len(self.values))
        return np.copysign(_NUDGE, self.vectors[:, 0] @ self.point.gradient) * self.vectors[:, 0]


def maximum_at(
    objective: Objective, point: Point, n_iter: int, tol: float, rounded: Callable[[Array], Array]
) -> Maximum:
    """After a last Newton step from a point that has its curvature, if that step is short."""
    if (summit := Summit.near(point)) is None:
        unknown = np.full((len(point.theta),) * 2, np.nan)
        return Maximum(objective, point.theta, point.value, unknown, n_iter, False)
    if not summit.is_within(tol):
        return Maximum(objective, point.theta, point.value, summit.covariance, n_iter, False)
    top, value = rounded(point.theta + summit.step), point.value + summit.gain
    return Maximum(objective, top, value, summit.covariance, n_iter + 1, True)


def climb(
    objective: Objective,
    start: Array,
    stopping: Stopping,
    rounded: Callable[[Array], Array] = np.asarray,
) -> Maximum:
    """Quasi-Newton steps, then one with the exact curvature, which also gives the covariance.

    ``rounded`` sets negligible variances to zero.
    """
    n_iter, curvature = 0, None
    for _ in range(_ROUNDS):
        solution = quasi_newton(objective, start, curvature, stopping.after(n_iter))
        n_iter += solution.n_iter
        point = objective(rounded(solution.theta), Need.CURVATURE)
        if (summit := Summit.near(point)) is None or n_iter >= stopping.max_iter:
            break
        if summit.is_within(stopping.tol) and not summit.is_saddle:
            break
        start, curvature = point.theta + summit.nudge, summit.positive_curvature
    return maximum_at(objective, point, n_iter, stopping.tol, rounded)


class ShortSteps(Strategy):
    """Newton's steps, for a likelihood that is costly where the variances are large.

    They end at a step that is no longer than ``tol``, or that would gain no more than ``gain``,
    and at a point that ``is_hopeless``.
    """

    noise = _HARMLESS_FALL

    def __init__(
        self, tol: float, gain: float, is_hopeless: Callable[[Array], bool] = lambda _: False
    ) -> None:
        self.tol, self.gain, self.is_hopeless = tol, gain, is_hopeless

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        if (summit := Summit.near(point)) is None or self.is_hopeless(point.theta):
            return np.zeros(len(scale)), True
        if not summit.is_saddle and (summit.gain <= self.gain or summit.is_within(self.tol)):
            return np.zeros(len(scale)), True
        step = np.linalg.solve(summit.positive_curvature, point.gradient) + summit.nudge
        longest = _LONGEST_STEP * (1 + np.abs(point.theta).max())
        return step * min(1.0, longest / np.abs(step).max()), False
