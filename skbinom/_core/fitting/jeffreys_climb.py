"""Climbing the likelihood under Jeffreys' penalty."""

from typing import Any

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..linalg.curvature import Cholesky, Curvature, factorize, made_positive
from ..model.family import Binomial
from ..model.jeffreys import Jeffreys
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, Strategy, lengthened, newton
from ..optimize.objective import Need, Point, with_ridge
from ..optimize.quasi_newton import QuasiNewton, Secants
from ..separation.verdict import Separation
from .problem import Problem
from .start import good_start, working_sums

# With this many rows, and this many of each outcome, for each parameter, the penalty is slight.
_AMPLE_ROWS, _AMPLE_EVENTS = 50, 10
# The plain climb stops about as near to its top as the penalty will take the estimate from it.
_ROUGH = Stopping(tol=2e-2, max_iter=6)
# The curvature is exact among this many rows, where that costs about as much as the rest of it.
_COUPLED_ROWS = 100
# No step moves a row's eta by more than this, plus the size that it already has.
_LONGEST_MOVE = 2.0
# After a step of this share of the longest, the curvature is computed again. After one of the
# second share, what earlier steps said of it is forgotten. After one of the third, the top is too
# far for the coupling of rows to be worth its cost.
_REFRESH, _FORGET, _FAR = 0.05, 0.1, 0.2
# The log odds between the start's targets. Wider ones led to lower maxima on some real tables.
_START_GAP = 4.0


def jeffreys_start(problem: Problem, link: Link, separation: Separation | None) -> Array:
    """On ample data the penalty is slight, and passes without it are much cheaper."""
    design = problem.design
    is_evident = separation is not None and separation.is_evident
    if not problem.pilot and (is_evident or not _is_ample(design)):
        return design.least_squares(working_sums(design, link, _START_GAP)[0])
    start = good_start(problem, link)
    if is_evident:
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
    """The maximum that is uphill of ``theta``."""
    design = problem.design
    far, near = (Jeffreys(design, Binomial(link), count) for count in (0, _COUPLED_ROWS))
    steps = BoundedSteps(design, link.canonical and ridge is None and _is_ample(design))

    def jeffreys(theta: Array, need: Need) -> Point:
        return (far if steps.length > _FAR else near)(theta, need)

    objective = jeffreys if ridge is None else with_ridge(jeffreys, ridge)
    return newton(objective, theta, problem.scale, stopping, steps)


def _made_positive(point: Point, scale: Array) -> Curvature:
    """The curvature with its signs changed along axes that do not depend on the columns' coding."""
    if not isinstance(information := factorize(point.information), Cholesky):
        return made_positive(point.curvature, scale)
    root = information.inverse_root()
    local: Any = made_positive(root.T @ point.curvature @ root, np.ones(len(root)))
    upper = local.upper @ information.upper
    return Cholesky(upper.T @ upper, upper)


class BoundedSteps(Strategy):
    """Quasi-Newton steps that move no row far.

    A level with one row gains little from the likelihood, so a long step that suits the other
    rows can throw it out to where its weight, and with it the penalty, is lost in rounding.
    """

    def __init__(self, design: Design, is_slight: bool) -> None:
        """A slight penalty lets the information stand in for the curvature until a step is long."""
        self.need = Need.GRADIENT if is_slight else Need.CURVATURE
        self.design, self.secants, self.length = design, Secants(), np.inf
        # Where the curvature is exact, each fresh one doubles the digits.
        self.refresh = _REFRESH if design.n_rows > _COUPLED_ROWS else 0.0
        self.point: Point | None = None
        self.factor: Curvature | None = None

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        if point.curvature is not None:
            self.factor = factorize(point.curvature) or _made_positive(point, scale)
        factor = self.factor or factorize(point.information)
        assert factor, "Jeffreys' objective is finite only where the information has a factor."
        if self.point is None or self.length > _FORGET or not self.refresh:
            self.secants = Secants()
            step = lengthened(factor.solve(point.gradient), self.point, point)
        else:
            self.secants.add(self.point, point)
            step = self.secants.solve(factor, point.gradient)

        def longest(block: Block) -> list[float]:
            allowed = _LONGEST_MOVE + np.abs(block.eta(point.theta))
            return [(np.abs(block.z.times(step)) / allowed).max()]

        # This bound takes no pass over the rows, and settles the matter near the top.
        self.point, self.length = point, np.abs(step).dot(scale) / _LONGEST_MOVE
        if self.length > _REFRESH:
            self.length = max(self.design.sum(longest))
        self.need = Need.CURVATURE if self.length > self.refresh else Need.GRADIENT
        return step / max(self.length, 1.0), True

    def retry(self) -> bool:
        was_exact, self.need, self.length = not self.secants.pairs, Need.CURVATURE, np.inf
        return not was_exact
