"""The maximum likelihood estimate, or the limit that takes its place."""

from dataclasses import replace

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..data.wild import wild_limits
from ..linalg.curvature import factorize
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, newton
from ..optimize.objective import Need
from ..profile.multistart import highest, is_rugged
from ..separation.rounding import OutOfReach, check_reach
from ..separation.verdict import Separation, evident_separation, find_separation
from .ascent import Ascent, ascend, climb_on
from .barrier import feasible, follow_barrier, slack
from .fit import Fit
from .problem import Problem, prepare
from .start import Start, good_start, level_start

# Ordinary fits end within this many exact steps, or twice as many quasi-Newton ones. After them
# it pays to ask about separation, and about the basis.
_PATIENCE = 10
# A fitted probability is on the edge of a bounded link if its eta is this near.
_EDGE = 1e-10
# The limit leaves a separated row this chance of the other outcome. Heavy tails would need an eta
# so large that it left no digits for the other rows, and stop at the second number.
_LIMIT_TAIL, _LIMIT_ETA = 1e-16, 1e7


def maximum_likelihood(
    problem: Problem, link: Link, stopping: Stopping, warm: Array | None = None
) -> Fit | Separation:
    """The fit, or the reason why there is none. ``warm`` are coefficients to start from."""
    design = problem.design
    if not design.size:
        theta = np.empty(0) if link.unbounded else feasible(design, link, np.empty(0))
        point = Likelihood(design, Binomial(link))(theta, Need.GRADIENT)
        return Fit.at(design, Solution(theta, point, 1, True), None)
    if separation := evident_separation(problem, link):
        return separation
    start = good_start(problem, link, warm)
    if not link.unbounded:
        start = Start(feasible(design, link, start.theta))

    ascent = ascend(problem, link, start, _patient(problem, stopping))
    if not ascent.exists and (separation := find_separation(problem, link, ascent.theta)):
        return separation
    if not (link.unbounded or _is_interior(design, link, ascent)):

        def climb(stage: Design, theta: Array, budget: Stopping) -> Solution:
            return newton(Likelihood(stage, Binomial(link)), theta, problem.scale, budget)

        edge = follow_barrier(design, link, start.theta, stopping, climb)
        ascent = ascend(problem, link, Start(edge.theta), stopping.at_most(_PATIENCE))
        if not _is_interior(design, link, ascent):
            point = Likelihood(design, Binomial(link))(edge.theta, Need.GRADIENT)
            fit = Fit.at(design, edge._replace(point=point), None)
            return replace(fit, on_boundary=edge.converged)
    # Where an outcome weighs less than one trial, a far maximum is only a wall around its rows.
    may_search = min(design.totals) >= 1 and ascent.solution.n_iter < stopping.max_iter
    if may_search and not Binomial(link).is_log_concave:
        ascent = _highest(problem, link, ascent, stopping)

    def climb_within_reach(problem: Problem, theta: Array, budget: Stopping) -> Solution:
        solution = ascend(problem, link, Start(theta), budget).solution
        if not ascent.exists:
            check_reach(problem, link, theta, solution)
        return solution

    try:
        ready, solution, information = climb_on(
            problem, link, ascent.solution, ascent.information, stopping, climb_within_reach
        )
    except OutOfReach as found:
        return Separation(problem, link, found.args[0])
    return Fit.at(ready.design, solution, information)


def _patient(problem: Problem, stopping: Stopping) -> Stopping:
    return stopping.at_most(2 * _PATIENCE if problem.curvature_cost else _PATIENCE)


def _is_interior(design: Design, link: Link, ascent: Ascent) -> bool:
    return ascent.solution.converged and slack(design, link, ascent.theta) > _EDGE


def _highest(problem: Problem, link: Link, ascent: Ascent, stopping: Stopping) -> Ascent:
    """The best of several maxima. A heavy-tailed link can do better by giving up on outliers."""

    def climb(theta: Array) -> Solution:
        return ascend(problem, link, Start(theta), stopping).solution

    best = ascent.solution if ascent.solution.converged else climb(ascent.theta)
    if (theta := _fit_without_wild_rows(problem, link)) is not None:
        best = max(best, climb(theta), key=lambda found: (found.converged, found.point.value))
    if is_rugged(problem.design, link, False):
        best = highest(problem.design, link, False, best, climb)
    return Ascent(best, factorize(best.point.information), True)


def _fit_without_wild_rows(problem: Problem, link: Link) -> Array | None:
    """A rough fit to the rows without a wild value; None if that is all of them, or none."""
    design = problem.design.unwhitened()
    medians, limits, is_wild = wild_limits(design)
    wild = np.flatnonzero(is_wild)

    def is_tame(block: Block) -> Array:
        return (np.abs(block.z.columns(wild).toarray() - medians[wild]) <= limits[wild]).all(axis=1)

    if not wild.size or not (tame := design.where(is_tame)):
        return None
    rest, aliasing = prepare(tame)
    if not rest.design.size:
        return None
    start = level_start(rest.design, link)
    found = ascend(rest, link, start, _patient(rest, Stopping(tol=1e-2)))
    beta = np.zeros(design.size)
    beta[aliasing.kept] = rest.design.basis.to_beta(found.theta)
    return problem.design.basis.to_theta(beta)


def limit(problem: Problem, link: Link, separation: Separation, stopping: Stopping) -> Fit:
    """The likelihood's limit: the overlap's fit, moved far along a separating direction."""
    cone = separation.cone
    if not cone.is_settled:
        # Floating point cannot show the limit, and the fit is as far as the climb safely gets.
        ascent = ascend(
            problem, link, level_start(problem.design, link), _patient(problem, stopping)
        )
        return replace(Fit.at(problem.design, ascent.solution, None), separation=separation)
    size, basis = problem.design.size, cone.design.basis
    design = problem.design.rebased(basis)
    fit = Fit(np.zeros(size), None, None, np.empty(0), 0.0, 1, True)
    beta = np.zeros(size)
    if overlap := design.where(cone.overlaps):
        rest, aliasing = prepare(overlap)
        found = maximum_likelihood(rest, link, stopping)
        fit = limit(rest, link, found, stopping) if isinstance(found, Separation) else found
        beta[aliasing.kept] = fit.beta

    ends = np.clip(link.quantile(np.array([_LIMIT_TAIL, 1 - _LIMIT_TAIL])), -_LIMIT_ETA, _LIMIT_ETA)
    theta, heading = basis.to_theta(beta), basis.to_theta(cone.direction)

    def distance(block: Block) -> list[float]:
        speed = block.z.times(heading)
        needed = (ends[1 * (speed > 0)] - block.eta(theta)) / speed
        return [needed[~cone.overlaps(block)].max(initial=0.0)]

    beta += max(design.sum(distance)) * cone.direction
    return replace(fit, beta=beta, separation=separation)
