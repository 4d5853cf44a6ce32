"""Likelihood-ratio limits and tests for a likelihood with variance parameters.

A standard deviation or a correlation is no linear function of the parameters, and a variance
that is zero at the maximum need not stay so along a profile. So a limit is found as the extreme
of its function over the whole likelihood region (Neale and Miller 1997), from a start off zero.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg, optimize

from ..._typing import Array
from ..optimize.newton import Stopping
from ..optimize.objective import Need, Objective, Point, along
from .climb import quasi_newton
from .effects import Placed, RandomEffects

# A limit that lies beyond this many standard errors is taken not to exist.
_FAR = 60.0
# How nearly the log-likelihood at a limit must have fallen by the right amount.
_ON_THE_EDGE = 1e-4
# The value is second order in the parameters, so these need few digits.
_STOPPING = Stopping(1e-5, 200)

Function = Callable[[Array], tuple[float, Array]]
"""Of the parameters, with its gradient."""


def _covariance(
    effects: RandomEffects, term: Placed, j: int, k: int, parameters: Array
) -> tuple[float, Array]:
    first = len(parameters) - effects.free.sum()
    block, slopes = effects.factor(parameters[first:])[term.slots, term.slots], 0.0 * effects.free
    left, right = term.whitening[[j, k]]
    slopes[term.slots, term.slots] = (np.outer(left, right) + np.outer(right, left)) @ block
    return (left @ block) @ (right @ block), np.append(np.zeros(first), slopes[effects.free])


def variance(
    effects: RandomEffects, term: Placed, j: int, parameters: Array
) -> tuple[float, Array]:
    """Of a term's effect ``j``, as a `Function`."""
    return _covariance(effects, term, j, j, parameters)


def correlation(
    effects: RandomEffects, term: Placed, j: int, k: int, parameters: Array
) -> tuple[float, Array]:
    """Of two effects of a term, as a `Function`."""
    (ab, by_ab), (aa, by_aa), (bb, by_bb) = (
        _covariance(effects, term, *pair, parameters) for pair in ((j, k), (j, j), (k, k))
    )
    value = ab / np.sqrt(aa * bb)
    # Rounding leaves a perfect correlation just short of 1, or just past it.
    return value.round(14), by_ab / np.sqrt(aa * bb) - value * (by_aa / aa + by_bb / bb) / 2


class Region:
    """The surroundings of a maximum, in coordinates of about a standard error each."""

    def __init__(self, objective: Objective, parameters: Array, n_fixed: int) -> None:
        top = objective(parameters, Need.CURVATURE)
        values, vectors = np.linalg.eigh(top.curvature)
        # Where the likelihood is flat, a unit of the linear predictor is far enough.
        values = np.maximum(np.abs(values), 1.0)
        self.objective, self.centre, self.value = objective, parameters, top.value
        self.root, self.curvature = vectors / np.sqrt(values), vectors * values @ vectors.T
        is_zero = (parameters == 0) & (np.arange(len(parameters)) >= n_fixed)
        self.nudge = is_zero * np.linalg.norm(self.root, axis=1) / 2

    def limit(self, function: Function, sign: int, fall: float, bound: float) -> float:
        """The greatest or, by ``sign``, least value where the log-likelihood is within ``fall``.

        It is ``bound``, the end of the function's range, if the likelihood does not stop it.
        """
        if function(self.centre)[0] == bound:
            return bound
        slope = function(self.centre + self.nudge)[1] @ self.root
        length, reach = np.linalg.norm(slope), np.sqrt(2 * fall)
        scale = -sign * reach / length

        def loss(t: Array) -> tuple[float, Array]:
            value, gradient = function(self.centre + self.root @ t)
            return scale * value, scale * gradient @ self.root

        @lru_cache(1)
        def at(*t: float) -> Point:
            return self.objective(self.centre + self.root @ t, Need.GRADIENT)

        constraint: dict[str, Any] = {
            "type": "ineq",
            "fun": lambda t: max(at(*t).value - self.value + fall, -1e6),
            "jac": lambda t: np.nan_to_num(at(*t).gradient) @ self.root,
        }
        start = linalg.solve(self.root, self.nudge) + sign * reach * slope / length
        box, options = [(-_FAR, _FAR)] * len(start), {"ftol": 1e-8, "maxiter": 100}
        t = optimize.minimize(
            loss,
            start,
            jac=True,
            method="SLSQP",
            bounds=box,
            constraints=constraint,
            options=options,
        ).x
        slack, value = constraint["fun"](t), function(self.centre + self.root @ t)[0]
        if np.abs(t).max() > 0.99 * _FAR or abs(value - bound) < _ON_THE_EDGE * length:
            return bound
        return value if abs(slack) < _ON_THE_EDGE else np.nan

    def statistic(self, contrasts: Array, values: Array) -> float:
        """The likelihood ratio's chi-squared for ``contrasts @ parameters = values``."""
        step = (
            self.root @ np.linalg.lstsq(contrasts @ self.root, values - contrasts @ self.centre)[0]
        )
        free = linalg.null_space(contrasts / np.linalg.norm(contrasts, axis=1)[:, None])
        objective = along(self.objective, free, self.centre + step)
        found = quasi_newton(
            objective, self.nudge @ free, free.T @ self.curvature @ free, _STOPPING
        )
        return max(2 * (self.value - found.point.value), 0.0) if found.converged else np.nan
