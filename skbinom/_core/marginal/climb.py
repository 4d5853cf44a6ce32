"""The maximum of a likelihood whose variance parameters enter through their squares.

Every coordinate is in units of the linear predictor. A variance of zero is a stationary point
whether or not it is the maximum, so the curvature there is checked.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..optimize.newton import Solution, Stopping, newton
from ..optimize.objective import Need, Objective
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


def climb(
    objective: Objective,
    start: Array,
    stopping: Stopping,
    rounded: Callable[[Array], Array] = np.asarray,
    is_near: bool = False,
) -> Maximum:
    """Quasi-Newton steps, then one with the exact curvature, which also gives the covariance.

    ``rounded`` sets negligible variances to zero. A start that ``is_near`` needs only the last.
    """
    n_iter, curvature = 0, None
    for _ in range(_ROUNDS):
        if curvature is not None or not is_near:
            solution = quasi_newton(objective, start, curvature, stopping.after(n_iter))
            start, n_iter = solution.theta, n_iter + solution.n_iter
        point = objective(rounded(start), Need.CURVATURE)
        if point.curvature is None or not np.isfinite(point.curvature).all():
            unknown = np.full((len(start), len(start)), np.nan)
            return Maximum(objective, point.theta, point.value, unknown, n_iter, False)
        values, vectors = np.linalg.eigh(point.curvature)
        covariance = vectors / np.where(values > _FLAT, values, np.inf) @ vectors.T
        step = covariance @ point.gradient
        gain, is_saddle = point.gradient @ step / 2, values.min(initial=0) < -_FLAT
        # Along a ridge, a long step is still a minute share of a standard error.
        is_short = min(np.abs(step).max(initial=0), np.sqrt(gain)) <= stopping.tol
        if (is_short and not is_saddle) or n_iter >= stopping.max_iter:
            break
        curvature = vectors * np.maximum(np.abs(values), _FLAT) @ vectors.T
        start = point.theta + is_saddle * _NUDGE * vectors[:, 0]
    if not is_short:
        return Maximum(objective, point.theta, point.value, covariance, n_iter, False)
    top = rounded(point.theta + step)
    return Maximum(objective, top, point.value + gain, covariance, n_iter + 1, True)
