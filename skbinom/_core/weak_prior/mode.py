"""The posterior mode under the weak prior."""

import math
from dataclasses import replace

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.aliasing import Aliasing
from ..data.design import Design
from ..fitting.barrier import feasible, follow_barrier, slack
from ..fitting.fit import Fit
from ..fitting.problem import Problem
from ..fitting.start import level_start, working_sums
from ..linalg.arrow import plus_leading
from ..linalg.curvature import factorize, made_positive
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import (
    Solution,
    Stopping,
    Strategy,
    lengthened,
    newton,
    newton_step,
    step_size,
)
from ..optimize.objective import Need, Point
from .prior import EveryLevel, WeakPrior, curvatures, with_prior
from .scales import precisions

# Where the posterior is not concave, the prior's curvature is kept above this share of its pull's.
_FLOOR = 0.1
# The log odds between the start's targets. On 143 real tables, 4 to 6 save a seventh of the steps.
_START_GAP = 5.0
# Symmetry holds a climb on a saddle. It is left once the slope off it is seen to be below this.
_LEVEL = 1e-6
# Only a floored step that is shorter than this can end the climb.
_AT_REST = 1e-6
# A fitted probability is on the edge of a bounded link if its eta is this near.
_EDGE = 1e-8
# With an entry this large, the prior's curvature leaves the information only six digits.
_STIFF = 1e5
# A second climb must promise so much more, and gets about three times the usual number of steps.
_WORTH_A_CLIMB, _SECOND_CLIMB = 1e-6, 30


class FlooredSteps(Strategy):
    """Newton's steps, with a floor under the prior's curvature where the sum is not positive."""

    def __init__(self, prior: WeakPrior) -> None:
        self.prior = prior
        self.point: Point | None = None

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        before, self.point = self.point, point
        if not (factor := factorize(point.curvature)):
            return self._floored(point, scale)
        step = factor.solve(point.gradient)
        return lengthened(step, before, point), True

    def _floored(self, point: Point, scale: Array) -> tuple[Array, bool]:
        weights = precisions(self.prior.rows.times(point.theta))
        lift = np.maximum(_FLOOR * weights - curvatures(weights), 0.0)
        step = newton_step(point, point.curvature + self.prior.rows.curvature(lift), scale)
        escape = self.prior.escape(point.theta)
        if escape is None or abs(escape @ point.gradient) > _LEVEL:
            # Such steps shrink slowly, so a short one shows less than a short one of Newton's.
            return step, step_size(step, point.theta, scale) < _AT_REST
        return step + escape, False


def with_its_prior(
    problem: Problem, aliasing: Aliasing, every: EveryLevel
) -> tuple[Problem, WeakPrior]:
    """The problem in a basis that suits the posterior, and the prior in that basis.

    Whitening stretches the directions that the data all but lack, in which the prior is stiff.
    """
    design, prior = problem.design, WeakPrior.of(problem.design, aliasing, every)
    if design.basis.whitening is None or np.abs(prior.rows.extremes()).max() < _STIFF:
        return problem, prior
    problem = problem.rebased(design.unwhitened())
    return problem, WeakPrior.of(problem.design, aliasing, every)


def posterior_mode(problem: Problem, link: Link, prior: WeakPrior, stopping: Stopping) -> Solution:
    """Over ``theta`` and the prior's further coordinates.

    The solution's point is the likelihood's there, with its information.
    """
    design, scale = problem.design, np.concatenate([problem.scale, np.ones(prior.n_idle)])
    family = Binomial(link)

    def climb(rows: Design, x: Array, budget: Stopping) -> Solution:
        objective = with_prior(Likelihood(rows, family), prior)
        return newton(objective, x, scale, budget, FlooredSteps(prior))

    def likelihood(x: Array, need: Need = Need.INFORMATION) -> Point:
        return Likelihood(design, family)(x[: design.size], need)

    if not link.unbounded:
        start = prior.extended(feasible(design, link, level_start(design, link).theta))
        edge = follow_barrier(design, link, start, stopping, climb)
        return edge._replace(point=likelihood(edge.theta))

    # Newton's last step leaves an error of about its own square.
    stopping = Stopping(max(math.sqrt(stopping.tol), stopping.tol), stopping.max_iter)
    near = climb(design, _ridge_start(design, link, prior, scale), stopping)
    point = likelihood(near.theta)
    beyond = _beyond_the_valley(prior, near, point)
    # The promise rests on a quadratic, which fails where the rows hold next to no information.
    if beyond is not None and (
        likelihood(beyond, Need.GRADIENT).value
        > likelihood(level_start(design, link).theta, Need.GRADIENT).value
    ):
        far = climb(design, beyond, stopping.at_most(_SECOND_CLIMB))
        if (far.converged, far.point.value) > (near.converged, near.point.value):
            return far._replace(point=likelihood(far.theta))
    return Solution(near.theta, point, near.n_iter, near.converged)


def standardised_mode(problem: Problem, aliasing: Aliasing, link: Link, every: EveryLevel) -> Array:
    """The plain model's mode, as each coefficient of ``every`` over the prior's scale for it.

    A richer model starts there, since a climb from zero can end at a far lower mode.
    """
    if not link.unbounded:
        return np.zeros(every.design.size)
    problem, prior = with_its_prior(problem, aliasing, every)
    return prior.rows.times(posterior_mode(problem, link, prior, Stopping()).theta)


def _ridge_start(design: Design, link: Link, prior: WeakPrior, scale: Array) -> Array:
    """Least squares on a working response, under the prior's curvature at zero."""
    sums, weight = working_sums(design, link, _START_GAP)
    ridge = prior.rows.curvature(np.full(prior.rows.shape[0], precisions(0.0) / weight))
    matrix = plus_leading(ridge, design.trials_gram)
    factor = factorize(matrix) or made_positive(matrix, scale)
    return factor.solve(np.concatenate([sums, np.zeros(prior.n_idle)]))


def _beyond_the_valley(prior: WeakPrior, mode: Solution, likelihood: Point) -> Array | None:
    """Where the likelihood's own Newton step leads, if that promises a higher mode.

    The prior can hold near zero two large coefficients that all but cancel, as those of a year and
    its square do, although the likelihood has more to gain than the prior's tails would cost.
    """
    if (factor := factorize(likelihood.information)) is None:
        return None
    step, far = factor.solve(likelihood.gradient), mode.theta.copy()
    far[: len(step)] += step
    promise = likelihood.value + likelihood.gradient.dot(step) / 2 + prior.at(far)[0]
    return far if promise > mode.point.value + _WORTH_A_CLIMB else None


def weak_prior_fit(problem: Problem, link: Link, prior: WeakPrior, stopping: Stopping) -> Fit:
    """The mode. Its covariance inverts the information plus the prior's `precision`."""
    x, point, n_iter, converged = posterior_mode(problem, link, prior, stopping)
    fit = Fit.at(design := problem.design, Solution(point.theta, point, n_iter, converged), None)
    if not link.unbounded and slack(design, link, fit.theta) < _EDGE:
        return replace(fit, on_boundary=True)
    fit.prior_precision = prior.precision(x)
    if factor := factorize(plus_leading(1.0 * fit.prior_precision, point.information)):
        fit.covariance = design.basis.to_covariance(factor.covariance(design.size))
    return fit
