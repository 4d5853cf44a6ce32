"""Where Newton's method starts."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._typing import Array
from ...links import Link
from ..data.design import Design
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, maximize
from ..optimize.objective import Need, with_ridge
from .problem import Problem

# Gauss-Hermite quadrature for the means of a function of a standard normal t, times 1, t and
# t**2 - 1.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_HERMITE = np.array([_NODES**0, _NODES, _NODES**2 - 1]) * _WEIGHTS / _WEIGHTS.sum()


class Start(NamedTuple):
    theta: Array
    curvature: Array | None = None
    """A stand-in for the curvature there, if one came for free."""


def overall_eta(design: Design, link: Link) -> float:
    """The ``eta`` of the overall event rate, or of half an event where that is 0 or 1."""
    successes, failures = design.totals
    if not (successes and failures):
        successes, failures = successes + 0.5, failures + 0.5
    return float(link.quantile(min(max(successes / (successes + failures), 1e-300), 1 - 1e-15)))


def level_start(design: Design, link: Link) -> Start:
    """The point that comes closest to giving every row the overall event rate."""
    level = overall_eta(design, link)
    theta = np.zeros(design.size)
    if design.basis.intercept and not design.has_offset:
        theta[0] = level
        rise, fall = link.slopes(theta[:1])
        return Start(theta, design.trials_gram * (rise[0] * fall[0]))
    if design.size:
        # With theta at zero, a block's eta is its offset.
        pull = design.sum(lambda block: block.z.project(block.trials * (level - block.eta(theta))))
        theta = np.linalg.solve(design.trials_gram, pull)
    return Start(theta)


def discriminant_start(rows: Design, link: Link) -> Start:
    """The linear discriminant (Haggstrom 1983), where it is moderate; or else the level start.

    For normal columns it estimates the logistic coefficients, from a least-squares fit.
    """
    level, (successes, failures) = level_start(rows, link), rows.totals
    if level.curvature is None or not (successes and failures and link.unbounded):
        return level
    rate = successes / (successes + failures)
    pull = rows.sum(lambda block: block.z.project(block.successes)) - rate * rows.trials_gram[0]
    _, slopes, failed = lapack.dposv(rows.trials_gram, pull)
    explained = min(slopes @ pull / (successes * (1 - rate)), 0.75)
    slopes[0] -= explained * (0.5 - rate)
    weight = level.curvature[0, 0] / (successes + failures)
    step = slopes / ((1 - explained) * (weight * rate * (1 - rate)) ** 0.5)
    low, high = rows.extremes
    if failed or not (np.abs(step) * (high - low)).max() < 20:
        return level
    return Start(level.theta + step)


def normal_information(rows: Design, link: Link, theta: Array) -> Array:
    """What the information would be if the columns were normal, by Stein's identity.

    It takes no pass over the rows, and comes close if ``eta`` is a sum of many small terms.
    """
    gram, sums, trials = rows.trials_gram, rows.trials_gram[0], rows.trials_gram[0, 0]
    mean = sums @ theta / trials
    along_eta = gram @ theta - mean * sums
    spread = max(along_eta @ theta / trials, 1e-12) ** 0.5
    rise, fall = link.slopes(mean + spread * _NODES)
    level, tilt, bend = _HERMITE @ (rise * fall)
    axes = np.array([sums, along_eta / spread])
    return level * gram + axes.T @ (np.array([[0, tilt], [tilt, bend]]) / trials) @ axes


def good_start(problem: Problem, link: Link, warm: Array | None = None) -> Start:
    """The best start that the design offers, or the coefficients ``warm`` if they fit better."""
    rows, guess = problem.pilot or problem.design, problem.design.guess
    if guess is not None:
        start = Start(rows.basis.to_theta(guess[rows.basis.positions]))
    elif problem.pilot:
        start = _pilot_start(problem, rows, link)
    else:
        start = discriminant_start(rows, link)
        if problem.thrift and start.curvature is None and _is_plain(rows, link):
            start = Start(start.theta, normal_information(rows, link, start.theta))
    if warm is not None:
        theta, likelihood = rows.basis.to_theta(warm), Likelihood(problem.design, link)
        if likelihood(theta, Need.GRADIENT).value >= likelihood(start.theta, Need.GRADIENT).value:
            return Start(theta)
    return start


def _is_plain(rows: Design, link: Link) -> bool:
    return rows.basis.intercept and not rows.has_offset and link.unbounded


def _pilot_start(problem: Problem, pilot: Design, link: Link) -> Start:
    centre = level_start(
        pilot if pilot.basis.intercept and not pilot.has_offset else problem.design, link
    )
    start = centre if centre.curvature is None else discriminant_start(pilot, link)
    # A rare level can be separated or missing in the sample. A prior worth about one sampled
    # row at each column's extreme keeps its coefficient finite and barely moves the others.
    low, high = pilot.extremes
    spread = np.where(high > low, high - low, np.where(high == 0, problem.reach, 0.0))
    precision = sum(pilot.totals) / pilot.n_rows * spread**2 / 50
    objective = with_ridge(Likelihood(pilot, link), precision, centre.theta)
    solution = maximize(objective, start.theta, problem.reach, Stopping(tol=0.2, max_iter=12))
    return Start(solution.theta, solution.point.curvature)
