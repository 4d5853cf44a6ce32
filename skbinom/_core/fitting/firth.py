"""A bias-reduced fit from start to finish."""

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, cast

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.basis import Basis
from ..linalg.curvature import factorize
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, step_size
from ..optimize.objective import Need
from ..profile.multistart import highest, is_rugged
from ..separation.existence import proves_existence
from ..separation.verdict import Separation, evident_separation, find_separation
from .adjusted_score import solve_adjusted_score
from .ascent import STEPS_PER_BASIS, climb_on
from .corrections import flac, flic
from .fit import Fit
from .jeffreys_climb import jeffreys_start, maximize_jeffreys
from .maximum_likelihood import maximum_likelihood
from .problem import Problem

# After a step of this share of the tolerance, the information is not worth computing again.
_UNSEEN_STEP = 0.1
# In small random separated problems, a higher maximum has been seen only where the rows hold less
# information than this for each parameter: under the logit (14 of 509), and under other links.
_SCANT_FOR_LOGIT, _SCANT = 1.0, 12.0


class Method(NamedTuple):
    adjustment: Literal["jeffreys", "mean", "median"] = "jeffreys"
    correction: Literal["flic", "flac"] | None = None
    ridge: Array | None = None
    """The precision matrix of a ridge penalty on ``beta``."""

    def is_penalized_likelihood(self, link: Link) -> bool:
        return self.adjustment == "jeffreys" or (self.adjustment == "mean" and link.canonical)

    def ridge_in(self, basis: Basis) -> Array | None:
        if self.ridge is None:
            return None
        to_beta = basis.to_beta(np.eye(basis.size))
        return to_beta.T @ self.ridge @ to_beta


def _is_scant(likelihood: Likelihood, theta: Array) -> bool:
    information = likelihood.design.sum(lambda block: likelihood.weights(theta, block).sum())
    return information < (_SCANT_FOR_LOGIT if likelihood.family.canonical else _SCANT) * len(theta)


def firth(
    problem: Problem,
    link: Link,
    method: Method,
    stopping: Stopping,
    separation: Separation | None = None,
) -> Fit:
    """The bias-reduced fit, which does not depend on whether its ``separation`` is given."""
    if not problem.design.size:
        empty = cast(Fit, maximum_likelihood(problem, link, stopping))
        return replace(empty, penalized_loglik=empty.loglik)
    family, given = Binomial(link), problem
    separation = separation or evident_separation(problem, link)

    def climb(problem: Problem, theta: Array, budget: Stopping) -> Solution:
        ridge = method.ridge_in(problem.design.basis)
        return maximize_jeffreys(problem, link, ridge, theta, budget)

    theta = jeffreys_start(problem, link, separation)
    if problem.design.is_small and problem.design.dense_size == problem.design.size:
        gram = problem.design.trials_factor
        problem, theta = problem.conditioned(family, theta, gram, strict=True)
    solution = climb(problem, theta, stopping.at_most(STEPS_PER_BASIS))
    information = factorize(solution.point.information)
    problem, solution, information = climb_on(problem, link, solution, information, stopping, climb)

    design, n_iter = problem.design, solution.n_iter
    likelihood, ridge = Likelihood(design, family), method.ridge_in(design.basis)
    last_step = step_size(solution.theta - solution.point.theta, solution.theta, problem.scale)
    is_current = last_step < _UNSEEN_STEP * stopping.tol
    point = likelihood(solution.theta, Need.GRADIENT if is_current else Need.INFORMATION)
    information = information if is_current else factorize(point.information)
    if separation is None and not proves_existence(likelihood, point, information):
        separation = find_separation(given, link)
    searchable = ridge is None and solution.converged and method.is_penalized_likelihood(link)
    if searchable and is_rugged(
        design, link, separation is not None and _is_scant(likelihood, solution.theta)
    ):
        higher = highest(design, link, True, solution, partial(climb, problem, budget=stopping))
        if higher is not solution:
            solution, point = higher, likelihood(higher.theta, Need.INFORMATION)
            information = factorize(point.information)
    # The determinant is reported for beta, whatever the basis.
    penalized_loglik = solution.point.value - design.basis.log_volume()
    if not method.is_penalized_likelihood(link):
        kind: Literal["mean", "median"] = "mean" if method.adjustment == "mean" else "median"
        solution = solve_adjusted_score(problem, link, kind, ridge, solution.theta, stopping)
        point, n_iter = solution.point, solution.n_iter
        information, penalized_loglik = factorize(point.information), np.nan

    # With one outcome only, a corrected intercept would be infinite.
    if not method.correction or information is None or not all(design.totals):
        fit = Fit.at(design, solution._replace(point=point, n_iter=0), information)
    elif method.correction == "flic":
        fit = flic(problem, link, solution.theta, stopping)
    else:
        fit = flac(problem, link, solution.theta, information, ridge, stopping)
    return replace(
        fit,
        n_iter=max(n_iter, fit.n_iter),
        converged=solution.converged and fit.converged and information is not None,
        separation=separation,
        penalized_loglik=penalized_loglik,
    )
