"""A bias-reduced fit from start to finish."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.conditioning import is_well_conditioned, whitened
from ..linalg.cholesky import Cholesky
from ..model.jeffreys import Jeffreys
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, maximize, step_size
from ..optimize.objective import Need, with_ridge
from ..profile.multistart import highest, is_rugged
from ..separation.existence import proves_existence
from ..separation.verdict import Separation, find_separation
from .adjusted_score import solve_adjusted_score
from .corrections import flac, flic
from .fit import Fit
from .maximum_likelihood import maximum_likelihood
from .problem import Problem
from .start import good_start, level_start


class Method(NamedTuple):
    adjustment: Literal["jeffreys", "mean", "median"] = "jeffreys"
    correction: Literal["flic", "flac"] | None = None
    ridge: Array | None = None
    """The precision matrix of a ridge penalty on ``beta``."""

    def is_penalized_likelihood(self, link: Link) -> bool:
        return self.adjustment == "jeffreys" or (self.adjustment == "mean" and link.canonical)


def maximize_jeffreys(
    problem: Problem, link: Link, ridge: Array | None, theta: Array, stopping: Stopping
) -> Solution:
    """Climb with each curvature while it makes progress, from the cheapest to the best."""
    approximate, strict = Jeffreys(problem.design, link), problem.strict(stopping)
    best = approximate.at_its_best()
    stages: list[tuple[Jeffreys, Stopping, dict[str, Any]]] = [
        (approximate, strict if best == approximate else strict.at_most(12), {"thrift": 0.5}),
        (best, strict, {}),
    ]
    if link.canonical and _is_ample(problem):
        stages.insert(
            0,
            (
                replace(approximate, curvature="information"),
                strict.at_most(6),
                {"forecast": True},
            ),
        )
    n_iter = 0
    for objective, budget, options in stages:
        penalized = objective if ridge is None else with_ridge(objective, ridge)
        budget = budget.at_most(stopping.max_iter - n_iter)
        solution = maximize(penalized, theta, problem.reach, budget, **options)
        theta, n_iter = solution.theta, n_iter + solution.n_iter
        if solution.converged or not 0 < n_iter < stopping.max_iter:
            break
    return solution._replace(n_iter=n_iter)


def _is_ample(problem: Problem) -> bool:
    """Whether there are enough rows of each outcome for the penalty to be slight."""
    design = problem.design
    return design.n_rows >= 50 * design.size and min(design.totals) >= 10 * design.size


def firth(
    problem: Problem,
    link: Link,
    method: Method,
    stopping: Stopping,
    separation: Separation | None = None,
) -> Fit:
    """The bias-reduced fit. Unless its ``separation`` is given, that is looked for too."""
    if not problem.design.size:
        empty = cast(Fit, maximum_likelihood(problem, link, stopping))
        return replace(empty, penalized_loglik=empty.loglik)
    problem.design.expect_many_passes()
    theta, n_iter = _start(problem, link, separation is not None), 0
    for last_try in (False, True):
        design = problem.design
        to_beta = design.basis.to_beta(np.eye(design.size))
        ridge = None if method.ridge is None else to_beta.T @ method.ridge @ to_beta
        solution = maximize_jeffreys(problem, link, ridge, theta, stopping)
        theta, n_iter = solution.theta, n_iter + solution.n_iter
        information = Cholesky.of(solution.point.information)
        if last_try or information is None or is_well_conditioned(information, design):
            break
        better = whitened(design, partial(Likelihood(design, link).weights, theta)) or design
        problem, theta = problem.rebased(better), better.basis.from_other(design.basis, theta)

    likelihood = Likelihood(design, link)
    # The last evaluation's information still holds if the step after it was slight.
    allowed = stopping.tol * (0.2 if problem.is_tiny else problem.last_step_share)
    slight = step_size(theta - solution.point.theta, theta, problem.reach) < allowed
    point = likelihood(theta, Need.GRADIENT if slight else Need.INFORMATION)
    information = information if slight else Cholesky.of(point.information)
    if separation is None and not proves_existence(likelihood, point, information):
        separation = find_separation(problem, link)
    searchable = ridge is None and solution.converged and method.is_penalized_likelihood(link)
    if stopping.search and searchable and is_rugged(design, link, separation is not None):
        climb = partial(maximize_jeffreys, problem, link, None, stopping=stopping)
        solution = highest(design, link, True, solution, climb)
        theta, point = solution.theta, likelihood(solution.theta, Need.INFORMATION)
        information = Cholesky.of(point.information)
    # The determinant is reported for beta, whatever the basis.
    penalized_loglik = solution.point.value - np.log(np.abs(to_beta.diagonal())).sum()
    stopping = problem.strict(stopping)
    if not method.is_penalized_likelihood(link):
        kind: Literal["mean", "median"] = "mean" if method.adjustment == "mean" else "median"
        solution = solve_adjusted_score(problem, link, kind, ridge, theta, stopping)
        theta, point, n_iter = solution.theta, solution.point, solution.n_iter
        information, penalized_loglik = Cholesky.of(point.information), np.nan

    fit = Fit.at(design, solution._replace(point=point, n_iter=0), information)
    # With one outcome only, a corrected intercept would be infinite.
    if method.correction and information is not None and all(design.totals):
        if method.correction == "flic":
            fit = flic(problem, link, theta, stopping)
        else:
            fit = flac(problem, link, theta, information, ridge, stopping)
    return replace(
        fit,
        n_iter=max(n_iter, fit.n_iter),
        converged=solution.converged and fit.converged,
        separation=separation,
        penalized_loglik=penalized_loglik,
    )


def _start(problem: Problem, link: Link, separated: bool) -> Array:
    """On large data the penalty is slight, and passes without it are much cheaper.

    They stop when about as near to the plain fit as the penalty will take the estimate from it.
    """
    if separated or not (problem.pilot or _is_ample(problem)):
        return level_start(problem.design, link).theta
    start, likelihood = good_start(problem, link), Likelihood(problem.design, link)
    solution = maximize(
        likelihood,
        start.theta,
        problem.reach,
        Stopping(0.3 if problem.is_tiny else 2e-2, 6),
        curvature=start.curvature,
        thrift=problem.thrift and np.inf,
        light=likelihood.light,
    )
    return solution.theta if solution.converged else start.theta
