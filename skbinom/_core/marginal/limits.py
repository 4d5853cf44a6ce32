"""Likelihood-ratio limits and tests for a likelihood with variance parameters.

A standard deviation or a correlation is no linear function of the parameters, and a variance
that is zero at the maximum need not stay so along a profile. So a limit is found as the extreme
of its function over the whole likelihood region (Neale and Miller 1997), from a start off zero.
"""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg, optimize

from ..._typing import Array
from ..optimize.newton import Stopping, newton
from ..optimize.objective import Need, Objective, Point, along
from .climb import ShortSteps, Summit, quasi_newton
from .effects import Placed, RandomEffects

# One search goes this many times as far as the limit would be if the likelihood were quadratic.
# The next starts from where it ended, in the standard errors that hold there.
_REACH, _SEARCHES, _STEPS_PER_SEARCH = 2.0, 20, 30
# A limit is taken not to exist if the likelihood has not fallen when a parameter has moved by this
# much, in units of eta, plus so many times the largest estimate.
_FAR, _FAR_MULTIPLE = 50.0, 5.0
# How nearly the log-likelihood at a limit must have fallen by the right amount.
_ON_THE_EDGE = 1e-4
# A rule of integration adds so many times its own error to that.
_NOISES = 10
# The value is second order in the parameters, so these need few digits.
_STOPPING = Stopping(1e-5, 200)
# Newton's last step is not taken but predicted, which is exact enough for so small a gain.
_LAST_GAIN = 1e-4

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
    """The surroundings of a maximum. Each question starts from the likelihood's state there."""

    def __init__(self, objective: Any, parameters: Array, n_fixed: int) -> None:
        self.objective = copy(objective)
        top = self.objective(parameters, Need.CURVATURE)
        self.centre, self.value = parameters, top.value
        self.root = _standard_errors(top.curvature)
        self.noise = getattr(objective, "noise", 0.0)
        is_zero = (parameters == 0) & (np.arange(len(parameters)) >= n_fixed)
        self.nudge = is_zero * np.linalg.norm(self.root, axis=1) / 2

    def limit(self, function: Function, sign: int, fall: float, bound: float) -> float:
        """The greatest or, by ``sign``, least value where the log-likelihood is within ``fall``.

        It is ``bound``, the end of the function's range, if the likelihood does not stop it, and
        NaN if the search does not settle.
        """
        if function(self.centre)[0] == bound:
            return bound
        objective, reach = copy(self.objective), np.sqrt(2 * fall)
        at, root, before = self.centre + self.nudge, self.root, np.nan
        slope = function(at)[1] @ root
        unit, far = np.linalg.norm(slope), _FAR + _FAR_MULTIPLE * np.abs(self.centre).max()
        start, allowed = sign * reach * slope / unit, _ON_THE_EDGE + _NOISES * self.noise
        for _ in range(_SEARCHES):
            scale = -sign * reach / np.linalg.norm(function(at)[1] @ root)
            t, is_settled = self._extreme(objective, function, at, root, scale, start, fall)
            point = objective(at + root @ t, Need.GRADIENT)
            value, slack = function(point.theta)[0], point.value - self.value + fall
            is_still, before = abs(value - before) < allowed * unit, value
            if slack > -allowed:
                if abs(value - bound) < _ON_THE_EDGE * unit:
                    return bound
                if np.abs(point.theta - self.centre).max() > far:
                    return bound
                if slack < allowed and (is_settled or is_still):
                    return value
            # A search that ended well outside the region is no guide to the next.
            at = point.theta if slack > -fall else (at + self.centre) / 2
            curvature, start = objective(at, Need.CURVATURE).curvature, 0 * t
            if curvature is not None and np.isfinite(curvature).all():
                root = _standard_errors(curvature, 1 / (1 + np.abs(at).max()) ** 2)
        return np.nan

    def _extreme(
        self,
        objective: Objective,
        function: Function,
        origin: Array,
        root: Array,
        scale: float,
        start: Array,
        fall: float,
    ) -> tuple[Array, bool]:
        """The least of ``scale * function`` near ``origin``; and whether nothing else held it."""

        def loss(t: Array) -> tuple[float, Array]:
            value, gradient = function(origin + root @ t)
            return scale * value, scale * gradient @ root

        @lru_cache(1)
        def at(*t: float) -> Point:
            return objective(origin + root @ t, Need.GRADIENT)

        constraint: dict[str, Any] = {
            "type": "ineq",
            "fun": lambda t: max(at(*t).value - self.value + fall, -1e6),
            "jac": lambda t: np.nan_to_num(at(*t).gradient) @ root,
        }
        side = _REACH * np.sqrt(2 * fall)
        found = optimize.minimize(
            loss,
            start,
            jac=True,
            method="SLSQP",
            bounds=[(-side, side)] * len(start),
            constraints=constraint,
            options={"ftol": 1e-8 + self.noise, "maxiter": _STEPS_PER_SEARCH},
        )
        return found.x, found.success and np.abs(found.x).max() < 0.99 * side

    def statistic(self, contrasts: Array, values: Array) -> float:
        """The likelihood ratio's chi-squared for ``contrasts @ parameters = values``."""
        step = (
            self.root @ np.linalg.lstsq(contrasts @ self.root, values - contrasts @ self.centre)[0]
        )
        free = linalg.null_space(contrasts / np.linalg.norm(contrasts, axis=1)[:, None])
        afresh = self.objective.on(self.objective.block, self.objective.directions)
        objective, start = along(afresh, free, self.centre + step), self.nudge @ free
        if not self.noise:
            curvature = free.T @ linalg.inv(self.root @ self.root.T) @ free
            found = quasi_newton(objective, start, curvature, _STOPPING)
            if found.converged:
                return max(2 * (self.value - found.point.value), 0.0)
            start = found.theta
        strategy = ShortSteps(_STOPPING.tol, _LAST_GAIN)
        found = newton(objective, start, np.ones(len(start)), _STOPPING, strategy)
        summit = Summit.near(found.point)
        if summit is None or not found.converged:
            return np.nan
        return max(2 * (self.value - found.point.value - summit.gain), 0.0)


def _standard_errors(curvature: Array, least: float = 1.0) -> Array:
    """Axes of about a standard error. Where the likelihood is flat, it has ``least`` curvature."""
    values, vectors = np.linalg.eigh(curvature)
    return vectors / np.sqrt(np.maximum(np.abs(values), least))
