"""Mean and median bias reduction (Kosmidis, Kenne Pagui and Sartori 2020).

Each adds a term to the score and solves for zero. The sum is no gradient of anything, so
there is no objective to climb: scoring steps are accelerated by Anderson's method instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize

from ..._typing import Array
from ...links import Link
from ..data.design import Block
from ..linalg.curvature import Cholesky
from ..model.family import Binomial, BinomialRows
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, step_size
from ..optimize.objective import Need
from .problem import Problem

Kind = Literal["mean", "median"]
# A max_iter below this is taken as a wish to stop, and no other method is tried.
_ROOT_FINDING = 50
# Powell's method starts from these multiples of Firth's estimate, and from where scoring ended. It
# meets this residual where the information is singular, and is checked by a few scoring steps.
_OTHER_STARTS, _POWELL_TOL, _SINGULAR, _CHECKING_STEPS = (1.5, 0.5), 1e-13, 1e6, 10
# Steps as shares of the linear predictor: one that is rounding error, and one that is short.
_ROUNDING, _SHORT = 1e-10, 0.1
# A move is taken back if the squared score in standard errors grows by this factor, and this much.
_GROWTH, _SLACK = 9, 1e-4
# How quickly steps get back their full length after being halved.
_RECOVERY = 1.3


class _Scoring(NamedTuple):
    score: Array
    """The adjusted score."""
    step: Array
    """The adjusted score times the inverse information."""


def _scoring(
    likelihood: Likelihood, kind: Kind, ridge: Array | None, theta: Array
) -> _Scoring | None:
    """None where the information is singular."""
    link, basis = likelihood.family.link, likelihood.design.basis
    plain = likelihood(theta, Need.INFORMATION)
    information = Cholesky.of(plain.information)
    if information is None:
        return None
    root = information.inverse_root()
    # Medians do not survive a change of basis, so that adjustment is made for each beta.
    beta_root = basis.to_beta(root)
    covariances = root @ beta_root.T

    def terms(block: Block) -> tuple[Array, Array]:
        found = BinomialRows(block, link, block.eta(theta))
        w, slope = found.information, link.log_pdf_slope(found.eta)
        mean = block.z.project(w * block.z.row_squares(root) * slope) / 2
        third_moments = np.zeros(len(theta))
        if kind == "median":
            skew = w * (np.subtract(*found.hazards) / 6 - slope / 2)
            for rows, v in block.z.products(covariances):
                third_moments += skew[rows] @ (v * v * v)
        return mean, third_moments

    mean, third_moments = likelihood.design.sum(terms)
    shift = basis.to_theta(third_moments / np.square(beta_root).sum(axis=1))
    score = plain.gradient + mean + plain.information @ shift
    if ridge is None:
        step = information.solve(score)
    else:
        score -= ridge @ theta
        step = np.linalg.solve(plain.information + ridge, score)
    return _Scoring(score, step) if np.isfinite(step).all() else None


def solve_adjusted_score(
    problem: Problem, link: Link, kind: Kind, ridge: Array | None, theta: Array, stopping: Stopping
) -> Solution:
    """The root that scoring leads to from ``theta``, with the likelihood's point there."""
    likelihood = Likelihood(problem.design, Binomial(link))
    scoring = partial(_scoring, likelihood, kind, ridge)
    end, n_iter, converged = _fixed_point(scoring, theta, problem.scale, stopping)
    if (
        not converged
        and not problem.curvature_cost
        and problem.design.in_memory
        and stopping.max_iter >= _ROOT_FINDING
    ):
        for start in (theta, end, *np.multiply.outer(_OTHER_STARTS, theta)):
            near = _any_root(scoring, start, problem.scale)
            near, _, converged = _fixed_point(
                scoring, near, problem.scale, stopping.at_most(_CHECKING_STEPS)
            )
            if converged:
                end = near
                break
    return Solution(end, likelihood(end, Need.INFORMATION), n_iter, converged)


def _any_root(scoring: Callable[[Array], _Scoring | None], theta: Array, scale: Array) -> Array:
    """Powell's method, which also finds roots that scoring steps circle or run from."""

    def residual(scaled: Array) -> Array:
        found = scoring(scaled / scale)
        return np.full(len(scale), _SINGULAR) if found is None else found.step * scale

    return optimize.root(residual, theta * scale, tol=_POWELL_TOL, options={"factor": 1}).x / scale


def _fixed_point(
    scoring: Callable[[Array], _Scoring | None], theta: Array, scale: Array, stopping: Stopping
) -> tuple[Array, int, bool]:
    """Follow the flow of scoring steps until it rests, extrapolating once the steps are short."""
    thetas: list[Array] = []
    steps: list[Array] = []
    damping, here, n_iter, least = 1.0, scoring(theta), 0, np.inf
    for n_iter in range(1, stopping.max_iter + 1):
        if here is None:
            break
        extent = 1 + np.abs(theta * scale).max()
        size = step_size(here.step, theta, scale)
        if size <= stopping.tol or least <= size < _ROUNDING * extent:
            return theta + here.step, n_iter, True
        least, near = min(least, size), size < _SHORT * extent
        thetas, steps = [*thetas[-len(theta) :], theta], [*steps[-len(theta) :], here.step]
        move = damping * here.step
        if near and len(steps) > 1:
            step_changes, theta_changes = np.diff(steps, axis=0), np.diff(thetas, axis=0)
            mix = np.linalg.lstsq((step_changes * scale).T, here.step * scale, rcond=_ROUNDING)[0]
            move = move - mix @ (theta_changes + damping * step_changes)
            # Extrapolation is also drawn to places where the flow only slows down.
            move *= np.copysign(1.0, move @ here.score)
        move *= min(1.0, extent / 2 / np.abs(move * scale).max())
        there = scoring(theta + move)
        if there is None or there.step @ there.score > _GROWTH * here.step @ here.score + _SLACK:
            damping, thetas, steps = damping / 2, [], []
            continue
        overshot = not near and there.step @ here.score < -0.5 * here.step @ here.score
        damping = damping / 2 if overshot else min(1.0, damping * _RECOVERY)
        theta, here = theta + move, there
    return theta, n_iter, False
