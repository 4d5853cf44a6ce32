"""The maximum likelihood estimate, or the limit that takes its place."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.conditioning import is_well_conditioned, whitened
from ..data.design import Block, Design
from ..linalg.cholesky import Cholesky
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping
from ..optimize.objective import Need
from ..profile.multistart import highest, is_rugged
from ..separation.verdict import Separation, find_separation
from .ascent import PATIENCE, Ascent, ascend
from .barrier import feasible, follow_barrier, slack
from .fit import Fit
from .problem import Problem, prepare
from .start import Start, good_start


def maximum_likelihood(
    problem: Problem, link: Link, stopping: Stopping, warm: Array | None = None
) -> Fit | Separation:
    """The fit, or the reason why there is none. ``warm`` are coefficients to start from."""
    design, stopping = problem.design, problem.strict(stopping)
    if not design.size:
        theta = np.empty(0) if link.unbounded else feasible(design, link, np.empty(0))
        point = Likelihood(design, link)(theta, Need.GRADIENT)
        return Fit.at(design, Solution(theta, point, 1, True), None)
    start = good_start(problem, link, warm)
    if not link.unbounded:
        start = Start(feasible(design, link, start.theta))

    ascent = ascend(problem, link, start, stopping.at_most(PATIENCE))
    if not ascent.exists and (separation := find_separation(problem, link)):
        return separation
    if not (link.unbounded or _is_interior(design, link, ascent)):
        edge = follow_barrier(design, link, start.theta, problem.reach, stopping)
        ascent = ascend(problem, link, Start(edge.theta), stopping.at_most(PATIENCE // 2))
        if not _is_interior(design, link, ascent):
            return replace(Fit.at(design, edge, None), on_boundary=edge.converged)
    searchable = stopping.search and ascent.solution.n_iter < stopping.max_iter
    if searchable and is_rugged(design, link, False):

        def climb(theta: Array) -> Solution:
            return ascend(problem, link, Start(theta), stopping).solution

        best = highest(design, link, False, climb(ascent.theta), climb)
        ascent = Ascent(best, Cholesky.of(best.point.information), True)
    return _finish(problem, link, ascent, stopping)


def _is_interior(design: Design, link: Link, ascent: Ascent) -> bool:
    return ascent.solution.converged and slack(design, link, ascent.theta) > 1e-10


def _finish(problem: Problem, link: Link, ascent: Ascent, stopping: Stopping) -> Fit:
    """Climb on to an estimate that is known to exist, and get its covariance to full accuracy."""
    n_iter, settled = ascent.solution.n_iter, False
    while n_iter < stopping.max_iter and not settled:
        design, theta, converged = problem.design, ascent.theta, ascent.solution.converged
        if is_well_conditioned(ascent.information, design):
            if converged:
                break
        elif better := whitened(design, partial(Likelihood(design, link).weights, theta)):
            # The information can be ill conditioned when the columns are not, if few rows carry it.
            problem, theta = problem.rebased(better), better.basis.from_other(design.basis, theta)
        ascent = ascend(problem, link, Start(theta), stopping.after(n_iter).at_most(PATIENCE))
        n_iter += ascent.solution.n_iter
        stuck = not ascent.solution.converged and ascent.solution.n_iter <= 1
        settled = stuck or (converged and ascent.solution.converged)
    return Fit.at(problem.design, ascent.solution._replace(n_iter=n_iter), ascent.information)


def limit(problem: Problem, link: Link, separation: Separation, stopping: Stopping) -> Fit:
    """The likelihood's limit: the overlap's fit, moved far along a separating direction."""
    size, basis = problem.design.size, separation.design.basis
    design = problem.design.rebased(basis)
    fit = Fit(np.zeros(size), None, None, np.empty(0), 0.0, 1, True)
    beta = np.zeros(size)
    if overlap := design.where(separation.overlaps):
        rest, aliasing = prepare(overlap)
        found = maximum_likelihood(rest, link, stopping)
        if isinstance(found, Separation):
            found = limit(rest, link, found, stopping)
        fit = found
        beta[aliasing.kept] = fit.beta

    # Far enough that the separated rows' probabilities round to 0 and 1. Heavy tails would need
    # an eta so large that it left no digits for the other rows.
    ends = np.clip(link.quantile(np.array([1e-16, 1 - 1e-16])), -1e7, 1e7)
    theta, heading = basis.to_theta(beta), basis.to_theta(separation.direction)

    def distance(block: Block) -> list[float]:
        speed = block.z.times(heading)
        needed = (ends[1 * (speed > 0)] - block.eta(theta)) / speed
        return [needed[~separation.overlaps(block)].max(initial=0.0)]

    beta += max(design.sum(distance)) * separation.direction
    return replace(fit, beta=beta, separation=separation)
