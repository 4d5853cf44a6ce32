"""Climbing the likelihood, whether or not it has a top."""

from collections.abc import Callable
from typing import NamedTuple

from ..._typing import Array
from ...links import Link
from ..linalg.curvature import Curvature, factorize
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, newton
from ..optimize.objective import Need
from ..optimize.quasi_newton import QuasiNewton
from ..separation.existence import proves_existence
from .problem import Problem
from .start import Start

# After this many steps, a climb that is not over asks whether its basis is what holds it up.
STEPS_PER_BASIS = 30
# A quasi-Newton climb ends with an exact step, whose length limits only the information's error.
# That comes from the typical row, and a long column's peak is over this many times as far out.
_PEAK_OVER_TYPICAL = 3


class Ascent(NamedTuple):
    """Where a climb ended. The solution's point has its information."""

    solution: Solution
    information: Curvature | None
    exists: bool
    """True proves that the estimate exists. False proves nothing."""

    @property
    def theta(self) -> Array:
        return self.solution.theta


def ascend(problem: Problem, link: Link, start: Start, stopping: Stopping) -> Ascent:
    """Newton's method on the likelihood, ending with the exact information."""
    likelihood, strategy = Likelihood(problem.design, Binomial(link)), None
    if cost := problem.curvature_cost:
        stopping = stopping._replace(tol=stopping.tol * _PEAK_OVER_TYPICAL)
        strategy = QuasiNewton(cost, stopping.tol, start.curvature, last=Need.INFORMATION)
    solution = newton(likelihood, start.theta, problem.scale, stopping, strategy)
    if solution.point.information is None:
        solution = solution._replace(point=likelihood(solution.theta, Need.INFORMATION))
    information = factorize(solution.point.information)
    return Ascent(solution, information, proves_existence(likelihood, solution.point, information))


def climb_on(
    problem: Problem,
    link: Link,
    solution: Solution,
    information: Curvature | None,
    stopping: Stopping,
    climb: Callable[[Problem, Array, Stopping], Solution],
) -> tuple[Problem, Solution, Curvature | None]:
    """Go on from a solution until it has converged in a basis that suits its information.

    ``climb`` must end at a point that has its information.
    """
    n_iter, is_settled = solution.n_iter, False
    while n_iter < stopping.max_iter and not is_settled:
        better, theta = problem.conditioned(
            Binomial(link), solution.theta, information, strict=not solution.converged
        )
        if solution.converged and better is problem:
            break
        problem, had_converged = better, solution.converged
        solution = climb(problem, theta, stopping.after(n_iter).at_most(STEPS_PER_BASIS))
        n_iter, information = n_iter + solution.n_iter, factorize(solution.point.information)
        is_settled = had_converged if solution.converged else solution.n_iter <= 1
    return problem, solution._replace(n_iter=n_iter), information
