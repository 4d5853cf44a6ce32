"""Where Newton's method starts."""

import math
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design
from ..linalg.arrow import Symmetric
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, newton
from ..optimize.objective import Need, with_ridge
from .problem import Problem

# The discriminant is trusted up to this share of the variance, and this range of eta in one column.
_MOST_EXPLAINED, _MODERATE_RANGE = 0.75, 20
# The fit to a pilot sample need come no nearer than its own sampling error.
_PILOT_STOPPING = Stopping(tol=0.2, max_iter=12)
# Its prior is worth this share of one sampled row at each column's extreme.
_PILOT_PRIOR = 0.02
# A start whose coefficients could put a row further out than this is checked against all rows.
_FAR_ETA = 1e4


class Start(NamedTuple):
    theta: Array
    curvature: Symmetric = None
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
    elif design.size:
        # With theta at zero, a block's eta is its offset.
        pull = design.sum(lambda block: block.z.project(block.trials * (level - block.eta(theta))))
        theta = design.least_squares(pull)
    return Start(theta)


def discriminant_start(design: Design, link: Link) -> Start:
    """The linear discriminant (Haggstrom 1983), where it is moderate; or else the level start.

    For normal columns it estimates the logistic coefficients, from a least-squares fit.
    """
    level, (successes, failures) = level_start(design, link), design.totals
    is_plain = design.basis.intercept and not design.has_offset and link.unbounded
    if not (is_plain and successes and failures and (gram := design.trials_factor)):
        return level
    rate = successes / (successes + failures)
    pull = np.array([1 - rate, -rate]) @ design.outcome_sums
    slopes = gram.solve(pull)
    explained = min(slopes @ pull / (successes * (1 - rate)), _MOST_EXPLAINED)
    slopes[0] -= explained * (0.5 - rate)
    weight = np.multiply(*link.slopes(level.theta[:1]))[0]
    step = slopes / ((1 - explained) * (weight * rate * (1 - rate)) ** 0.5)
    low, high = design.extremes
    if not (np.abs(step) * (high - low)).max() < _MODERATE_RANGE:
        return Start(level.theta, gram.matrix * weight)
    return Start(level.theta + step, gram.matrix * (weight * (1 - explained)))


def working_sums(design: Design, link: Link, log_odds: float) -> tuple[Array, float]:
    """For a least-squares start on separated data: ``Z'`` times a working response, and its weight.

    As in R's ``glm``, each trial's target lies well out on its own side. Here the two targets are
    ``log_odds`` apart and average the overall ``eta``. All have one weight, so that
    ``trials_gram`` serves.
    """
    chance = 1 / (1 + math.exp(log_odds / 2))
    low, high = link.quantile(np.array([chance, 1 - chance])).tolist()
    gap, rate = high - low, design.totals[0] / sum(design.totals)
    failure = overall_eta(design, link) - rate * gap
    sums = np.array([failure + gap, failure]).dot(design.outcome_sums)
    if design.has_offset:
        sums -= design.sum(lambda block: block.z.project(block.trials * block.offset))
    return sums, (log_odds / gap) ** 2 / 4


def pilot_start(problem: Problem, pilot: Design, link: Link) -> Start:
    """A rough fit to the pilot sample, with its curvature."""
    is_plain = pilot.basis.intercept and not pilot.has_offset
    centre = level_start(pilot if is_plain else problem.design, link).theta
    # A rare level can be separated or missing in the sample. A weak prior keeps its coefficient
    # finite and barely moves the others.
    low, high = pilot.extremes
    spread = np.where(high > low, high - low, np.where(high == 0, problem.scale, 0.0))
    precision = _PILOT_PRIOR * sum(pilot.totals) / pilot.n_rows * spread**2
    objective = with_ridge(Likelihood(pilot, Binomial(link)), precision, centre)
    start = discriminant_start(pilot, link).theta if is_plain else centre
    solution = newton(objective, start, problem.scale, _PILOT_STOPPING)
    return Start(solution.theta, solution.point.curvature)


def good_start(problem: Problem, link: Link, warm: Array | None = None) -> Start:
    """The best start that the design offers, or the coefficients ``warm`` if they fit better."""
    design, rivals = problem.design, []
    if design.guess is not None:
        start = Start(design.basis.to_theta(design.guess[design.basis.positions]))
    elif problem.pilot:
        start = pilot_start(problem, problem.pilot, link)
    else:
        start = discriminant_start(design, link)
    if problem.pilot and np.abs(start.theta) @ problem.scale > _FAR_ETA:
        # One wild value that the sample missed can make its fit far worse than none.
        rivals.append(level_start(design, link))
    if warm is not None:
        rivals.append(Start(design.basis.to_theta(warm)))
    if not rivals:
        return start
    likelihood, starts = Likelihood(design, Binomial(link)), [*rivals, start]
    values = [likelihood(rival.theta, Need.GRADIENT).value for rival in starts]
    return starts[int(np.argmax(np.nan_to_num(values, nan=-np.inf)))]
