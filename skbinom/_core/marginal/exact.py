"""The maximum of the integral itself, by finer and finer rules until two of them agree."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._typing import Array
from ..optimize.newton import Solution, Stopping, newton
from .climb import Maximum, ShortSteps, maximum_at
from .effects import RandomEffects
from .integral import Integral
from .laplace import Laplace
from .lattice import FINENESS

# Each effect of a row multiplies the work by about twelve. A fourth is afforded only for nested
# intercepts, on up to so many rows.
MAX_EFFECTS, MAX_DEEP_ROWS = 3, 5000
# A rule is climbed until its step would gain less than this, which leaves about its square.
_ROUGH_GAIN = 1e-3
# Two rules agree when their estimates are within so many standard errors, and their maxima within
# so much for each thousand of log-likelihood. The finer one is then about fifty times nearer.
_SAME_ESTIMATES, _SAME_MAXIMA, _LARGE_LOGLIK = 5e-3, 2e-3, 1000.0
# The last steps stop after so many, if the rule's own error keeps them from the tolerance.
_LAST_STEPS = 3


def can_integrate(effects: RandomEffects) -> bool:
    """Whether no terms are crossed, and each row has few enough effects."""
    if effects.pattern.n_dense or not effects.width:
        return False
    is_deep = effects.width == len({term.n_groups for term in effects.terms}) == MAX_EFFECTS + 1
    return effects.width <= MAX_EFFECTS or (is_deep and len(effects.z) <= MAX_DEEP_ROWS)


def same_maximum(first: float, second: float) -> bool:
    """Whether two values of the integral are the same, but for the rules' errors."""
    return abs(first - second) < _SAME_MAXIMA * (1 + abs(first) / _LARGE_LOGLIK)


def exact_maximum(
    likelihood: Laplace,
    start: Array,
    stopping: Stopping,
    rounded: Callable[[Array], Array],
    runs_off: Callable[[Laplace, Array], bool],
) -> Maximum:
    """``runs_off`` says when to give up, and ``rounded`` sets negligible variances to zero."""
    integral, n_iter, height, scale = Integral(likelihood, 0), 0, np.inf, np.ones(len(start))

    def climb(theta: Array, tol: float, gain: float, most: int) -> Solution:
        nonlocal n_iter
        strategy = ShortSteps(tol, gain, partial(runs_off, integral))
        found = newton(integral, theta, scale, stopping.after(n_iter).at_most(most), strategy)
        n_iter += found.n_iter
        return found

    for rung in range(len(FINENESS)):
        integral = integral.at_rung(rung)
        solution = climb(start, 0.0, _ROUGH_GAIN, stopping.max_iter)
        found = maximum_at(integral, solution.point, n_iter, _ROUGH_GAIN**0.5, rounded)
        if not found.converged or runs_off(integral, found.parameters):
            return found._replace(converged=False)
        move = found.parameters - start
        is_near = abs(move @ solution.point.curvature @ move) < _SAME_ESTIMATES**2
        if is_near and same_maximum(found.value, height):
            break
        start, height = found.parameters, found.value
    else:
        return found._replace(converged=False)
    if maximum_at(integral, solution.point, n_iter, stopping.tol, rounded).converged:
        return found
    last = climb(found.parameters, stopping.tol, stopping.tol**2, _LAST_STEPS)
    return maximum_at(integral, last.point, n_iter, _SAME_ESTIMATES, rounded)
