"""Climbing the likelihood, whether or not it has a top."""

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
        strategy = QuasiNewton(cost, stopping.tol, start.curvature, last=Need.INFORMATION)
    solution = newton(likelihood, start.theta, problem.scale, stopping, strategy)
    if solution.point.information is None:
        solution = solution._replace(point=likelihood(solution.theta, Need.INFORMATION))
    information = factorize(solution.point.information)
    return Ascent(solution, information, proves_existence(likelihood, solution.point, information))
