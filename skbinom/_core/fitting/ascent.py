"""Climbing the likelihood, whether or not it has a top."""

import math
from typing import NamedTuple

from ..._typing import Array
from ...links import Link
from ..linalg.cholesky import Cholesky
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, maximize, step_size
from ..optimize.objective import Need
from ..separation.existence import proves_existence
from .problem import Problem
from .start import Start

# Ordinary fits end well within this many steps; after them it pays to ask about separation.
PATIENCE = 16


class Ascent(NamedTuple):
    """Where a climb ended. The solution's point has its information."""

    solution: Solution
    information: Cholesky | None
    exists: bool
    """True proves that the estimate exists. False proves nothing."""

    @property
    def theta(self) -> Array:
        return self.solution.theta


def ascend(problem: Problem, link: Link, start: Start, stopping: Stopping) -> Ascent:
    """Newton's method on the likelihood, ending with the exact information."""
    likelihood, reach = Likelihood(problem.design, link), problem.reach
    thrift, n_iter = problem.thrift, 0
    if not problem.is_tiny:
        # The last step is exact, so what its length limits is the error of the information.
        stopping = stopping._replace(tol=stopping.tol * problem.last_step_share)
    while True:
        solution = maximize(
            likelihood,
            start.theta,
            reach,
            stopping.after(n_iter),
            curvature=start.curvature,
            thrift=thrift,
            light=likelihood.light,
            last=Need.INFORMATION,
        )
        point, n_iter = solution.point, n_iter + solution.n_iter
        exact = point.curvature is not None
        if point.information is None or math.isnan(point.value):
            point = likelihood(solution.theta, Need.INFORMATION)
        information = Cholesky.of(point.information)
        if exact or not solution.converged or information is None:
            break
        # A stand-in for the curvature can be too large and so make a step look small.
        if step_size(information.solve(point.gradient), point.theta, reach) <= stopping.tol:
            break
        start, thrift = Start(solution.theta), 0.0
    solution = solution._replace(point=point, n_iter=n_iter)
    return Ascent(solution, information, proves_existence(likelihood, point, information))
