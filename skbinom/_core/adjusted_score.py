"""Mean and median bias reduction (Kosmidis, Kenne Pagui and Sartori 2020).

Each adds a term to the score and solves for zero. The sum is no gradient of anything, so
there is no objective to climb: scoring steps are accelerated by Anderson's method instead.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from .._typing import Array
from ..links import Link
from .cholesky import Cholesky
from .design import Block
from .likelihood import Likelihood, expected_weights
from .newton import Solution, Stopping, step_size
from .objective import Need
from .problem import Problem

Kind = Literal["mean", "median"]


def _scoring_step(
    likelihood: Likelihood, kind: Kind, ridge: Array | None, theta: Array
) -> Array | None:
    """The adjusted score times the inverse information; None where that is singular."""
    link, basis = likelihood.link, likelihood.design.basis
    plain = likelihood(theta, Need.INFORMATION)
    information = Cholesky.of(plain.information)
    if information is None:
        return None
    root = information.inverse_root()
    # Medians do not survive a change of basis, so that adjustment is made for each beta.
    beta_root = basis.to_beta(root)
    covariances = root @ beta_root.T

    def terms(block: Block) -> tuple[Array, Array]:
        eta = block.eta(theta)
        tails = link.tails(eta)
        w, slope = expected_weights(block, tails), link.log_pdf_slope(eta)
        mean = block.z.project(w * block.z.row_squares(root) * slope) / 2
        third_moments = np.zeros(len(theta))
        if kind == "median":
            skew = w * ((tails.rise - tails.fall) / 6 - slope / 2)
            for rows, v in block.z.products(covariances):
                third_moments += skew[rows] @ (v * v * v)
        return mean, third_moments

    mean, third_moments = likelihood.design.sum(terms)
    shift = basis.to_theta(third_moments / np.square(beta_root).sum(axis=1))
    score = plain.gradient + mean + plain.information @ shift
    if ridge is None:
        return information.solve(score)
    return np.linalg.solve(plain.information + ridge, score - ridge @ theta)


def solve_adjusted_score(
    problem: Problem, link: Link, kind: Kind, ridge: Array | None, theta: Array, stopping: Stopping
) -> Solution:
    """The root that scoring leads to from ``theta``, with the likelihood's point there."""
    likelihood = Likelihood(problem.design, link)

    def scoring(theta: Array) -> Array | None:
        return _scoring_step(likelihood, kind, ridge, theta)

    theta, n_iter, converged = _fixed_point(scoring, theta, problem.reach, stopping)
    return Solution(theta, likelihood(theta, Need.INFORMATION), n_iter, converged)


def _fixed_point(
    scoring: Callable[[Array], Array | None], theta: Array, reach: Array, stopping: Stopping
) -> tuple[Array, int, bool]:
    """Follow the flow ``d theta / dt = scoring(theta)`` to rest, extrapolating near the end."""
    thetas: list[Array] = []
    steps: list[Array] = []
    damping, step, n_iter = 1.0, scoring(theta), 0
    for n_iter in range(1, stopping.max_iter + 1):
        if step is None:
            break
        size = step_size(step, theta, reach)
        if size <= stopping.tol:
            return theta + step, n_iter, True
        thetas, steps = [*thetas[-10:], theta * reach], [*steps[-10:], step * reach]
        move = damping * step * reach
        if size < 0.3 and len(steps) > 1:
            step_changes, theta_changes = np.diff(steps, axis=0).T, np.diff(thetas, axis=0).T
            mix = np.linalg.lstsq(step_changes, steps[-1], rcond=1e-10)[0]
            move -= (theta_changes + damping * step_changes) @ mix
        move *= min(1.0, (1 + np.abs(theta * reach).max() / 2) / np.abs(move).max())
        trial = scoring(theta + move / reach)
        if trial is None or not np.isfinite(trial).all():
            damping, thetas, steps = damping / 2, [], []
            continue
        overshot = (trial * reach) @ steps[-1] < -0.5 * steps[-1] @ steps[-1]
        if size >= 0.3:
            damping = damping / 2 if overshot else min(1.0, damping * 1.3)
        theta, step = theta + move / reach, trial
    return theta, n_iter, False
