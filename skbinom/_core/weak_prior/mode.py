"""The posterior mode under the weak prior."""

from dataclasses import replace

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.aliasing import Aliasing
from ..data.design import Design
from ..fitting.barrier import feasible, follow_barrier, slack
from ..fitting.fit import Fit
from ..fitting.problem import Problem
from ..fitting.start import overall_eta
from ..linalg.arrow import plus_leading
from ..linalg.curvature import factorize
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, Strategy, newton, newton_step
from ..optimize.objective import Need, Point
from .prior import EveryLevel, WeakPrior, curvatures, with_prior
from .scales import precisions

# Where the posterior is not concave, the prior's curvature is kept above this share of its pull's.
_FLOOR = 0.1
# Symmetry holds a climb on a saddle. It is left once the slope off it is seen to be below this.
_LEVEL = 1e-6
# A fitted probability is on the edge of a bounded link if its eta is this near.
_EDGE = 1e-8
# With an entry this large, the prior's curvature leaves the information only six digits.
_STIFF = 1e5
# A second climb gets so many steps, about three times the usual number.
_SECOND_CLIMB = 30


class FlooredSteps(Strategy):
    """Newton's steps, with a floor under the prior's curvature where the sum is not positive."""

    def __init__(self, prior: WeakPrior) -> None:
        self.prior = prior

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        if factor := factorize(point.curvature):
            return factor.solve(point.gradient), True
        weights = precisions(self.prior.rows.times(point.theta))
        lift = np.maximum(_FLOOR * weights - curvatures(weights), 0.0)
        step = newton_step(point, point.curvature + self.prior.rows.curvature(lift), scale)
        escape = self.prior.escape(point.theta)
        if escape is None or abs(escape @ point.gradient) > _LEVEL:
            return step, True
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
    """Over ``theta`` and the prior's further coordinates, from the fit without slopes."""
    design, scale = problem.design, np.append(problem.scale, np.ones(prior.n_idle))

    def climb(rows: Design, x: Array, budget: Stopping) -> Solution:
        objective = with_prior(Likelihood(rows, Binomial(link)), prior)
        return newton(objective, x, scale, budget, FlooredSteps(prior))

    start = np.zeros(prior.size)
    if design.basis.intercept:
        zero = start[: design.size]
        offset = design.sum(lambda b: b.trials @ b.eta(zero)) if design.has_offset else 0.0
        start[0] = overall_eta(design, link) - offset / sum(design.totals)
    if not link.unbounded:
        start = prior.extended(feasible(design, link, start[: design.size]))
        return follow_barrier(design, link, start, stopping, climb)
    near = climb(design, start, stopping)
    if (beyond := _beyond_the_valley(design, link, prior, near.point)) is None:
        return near
    # The promise rests on a quadratic, which fails where the rows hold next to no information.
    likelihood = Likelihood(design, Binomial(link))
    there, at_start = (likelihood(x[: design.size], Need.GRADIENT).value for x in (beyond, start))
    if not there > at_start:
        return near
    far = climb(design, beyond, stopping.at_most(_SECOND_CLIMB))
    return max(near, far, key=lambda found: (found.converged, found.point.value))


def _beyond_the_valley(design: Design, link: Link, prior: WeakPrior, point: Point) -> Array | None:
    """The likelihood's own Newton step, if that promises a higher mode.

    The prior can hold near zero two large coefficients that all but cancel, as those of a year and
    its square do, although the likelihood has more to gain than the prior's tails would cost.
    """
    information, x = point.information, point.theta
    if information is None:
        information = Likelihood(design, Binomial(link))(x[: design.size], Need.INFORMATION)[-1]
    if (factor := factorize(information)) is None:
        return None
    log_density, pull, *_ = prior.at(x)
    step = factor.solve(-pull[: design.size])
    far = x + np.append(step, np.zeros(prior.n_idle))
    return far if prior.at(far)[0] - log_density > pull[: design.size] @ step / 2 else None


def weak_prior_fit(problem: Problem, link: Link, prior: WeakPrior, stopping: Stopping) -> Fit:
    """The mode. Its covariance inverts the information plus the prior's `precision`."""
    design, mode = problem.design, posterior_mode(problem, link, prior, stopping)
    theta, point = mode.theta[: design.size], mode.point
    if point.information is None or not link.unbounded:
        point = Likelihood(design, Binomial(link))(theta, Need.INFORMATION)
    else:
        # The last step is so short that the posterior is level along it.
        point = point._replace(value=point.value - prior.at(mode.theta)[0])
    fit = Fit.at(design, Solution(theta, point, mode.n_iter, mode.converged), None)
    if not link.unbounded and slack(design, link, theta) < _EDGE:
        return replace(fit, on_boundary=True)
    fit.prior_precision = prior.precision(mode.theta)
    if factor := factorize(plus_leading(1.0 * fit.prior_precision, point.information)):
        fit.covariance = design.basis.to_covariance(factor.covariance().take(slice(design.size)))
    return fit
