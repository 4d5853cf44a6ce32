"""Estimates that exist, but beyond the reach of floating point, and so count as separation."""

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.conditioning import uncentred
from ..data.design import Block, Part
from ..fitting.problem import Problem
from ..linalg.curvature import made_positive
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, step_size

# Terms of this size in the linear predictor leave it only six decimals.
_LARGEST_TERM = 1e10
# A coefficient is lost if its standard error could move the linear predictor this far.
_LARGEST_ERROR = 1e6
# A climb through a far tail moves further than this in a round; one on rounding error does not.
_STANDSTILL = 0.1


class OutOfReach(Exception):
    """Its argument is the positions of the columns whose coefficients cannot be computed."""


def check_reach(problem: Problem, link: Link, start: Array, solution: Solution) -> None:
    """Raise `OutOfReach` if a climb from ``start`` is led by rounding error.

    Either its terms are too large to cancel in the rows that have weight, or it stands still
    without converging because only rows with no weight left bear on some coefficient.
    """
    design, plain = problem.design, uncentred(problem.design)
    likelihood, basis = Likelihood(design, Binomial(link)), design.basis

    def sums(part: Part, block: Block) -> tuple[Array, float]:
        w = likelihood.weights(solution.theta, block)
        return part.load(plain.basis).z.squares(w), w.sum()

    squares, weight = design.sum_parts(sums)
    is_lost = np.abs(basis.to_beta(solution.theta)) * np.sqrt(squares / weight) > _LARGEST_TERM
    moved = step_size(solution.theta - start, solution.theta, problem.scale)
    if not solution.converged and moved < _STANDSTILL:
        covariance = made_positive(solution.point.information, problem.scale).covariance()
        low, high = plain.extremes
        is_lost |= (
            basis.to_covariance(covariance).diagonal() * (high - low) ** 2 > _LARGEST_ERROR**2
        )
    if is_lost.any():
        raise OutOfReach(basis.positions[is_lost])
