"""Climbing the likelihood under Jeffreys' penalty."""

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design
from ..linalg.curvature import factorize, made_positive
from ..model.family import Binomial
from ..model.jeffreys import Jeffreys
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, Strategy, newton, step_size
from ..optimize.objective import Need, Point, with_ridge
from ..optimize.quasi_newton import QuasiNewton, Secants
from ..separation.verdict import Separation, separation_by_level
from .problem import Problem
from .start import good_start, level_start

# With this many rows, and this many of each outcome, for each parameter, the penalty is slight.
_AMPLE_ROWS, _AMPLE_EVENTS = 50, 10
# The plain climb stops about as near to its top as the penalty will take the estimate from it.
_ROUGH = Stopping(tol=2e-2, max_iter=6)
import os

CAP=float(os.environ.get("CAP",5)); K=float(os.environ.get("K",2)); SEC=float(os.environ.get("SEC",1)); LATE=int(os.environ.get("LATE",0))


def jeffreys_start(problem: Problem, link: Link, separation: Separation | None) -> Array:
    """On ample data the penalty is slight, and passes without it are much cheaper."""
    design = problem.design
    if not (problem.pilot or _is_ample(design)):
        return level_start(design, link).theta
    start = good_start(problem, link)
    if separation and separation_by_level(problem, link):
        return start.theta
    strategy = QuasiNewton(problem.curvature_cost, _ROUGH.tol, start.curvature, Need.GRADIENT)
    likelihood = Likelihood(design, Binomial(link))
    solution = newton(likelihood, start.theta, problem.scale, _ROUGH, strategy)
    return solution.theta if solution.converged else start.theta


def _is_ample(design: Design) -> bool:
    size = design.size
    return design.n_rows >= _AMPLE_ROWS * size and min(design.totals) >= _AMPLE_EVENTS * size


def maximize_jeffreys(
    problem: Problem, link: Link, ridge: Array | None, theta: Array, stopping: Stopping
) -> Solution:
    design = problem.design
    k = 0 if _is_ample(design) else min(max(int(K * (design.n_rows * design.size) ** 0.5), 100), 700)
    jeffreys = Jeffreys(design, Binomial(link), k)
    objective = jeffreys if ridge is None else with_ridge(jeffreys, ridge)
    return newton(objective, theta, problem.scale, stopping, Guarded(design, k >= design.n_rows))


class Guarded(Strategy):
    def __init__(self, design: Design, exact: bool) -> None:
        self.design, self.exact, self.secants, self.point, self.size = design, exact, Secants(), None, np.inf

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        factor = factorize(point.curvature) or made_positive(point.curvature, scale)
        if self.exact or self.size > SEC:
            self.secants = Secants()
        else:
            self.secants.add(self.point, point)
        step = self.secants.solve(factor, point.gradient)
        def excess(block):
            return [(np.abs(block.z.times(step)) / (CAP + np.abs(block.eta(point.theta)))).max()]
        step = step / max(1.0, *self.design.sum(excess))
        self.point, self.size = point, step_size(step, point.theta, scale)
        return step, True
