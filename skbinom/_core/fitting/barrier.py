"""Maximum likelihood for links such as log and identity, whose optimum can be on a boundary.

A row with only successes does not mind a probability of 1. Giving it a sliver of a failure is
a logarithmic barrier, and the slivers are shrunk towards zero.
"""

from functools import partial

import numpy as np
from scipy import optimize, sparse

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, maximize
from ..optimize.objective import Need
from .start import overall_eta


class InfeasibleError(ValueError):
    """No coefficients put every row inside the domain of the link."""


def slack(design: Design, link: Link, theta: Array) -> float:
    """How far the linear predictor stays from the ends of the link's domain."""
    low, high = link.domain

    def least(block: Block) -> list[float]:
        eta = block.eta(theta)
        return [min(eta.min() - low, high - eta.max())]

    return float(min(design.sum(least)))


def feasible(design: Design, link: Link, theta: Array) -> Array:
    """A point at which every probability is inside (0, 1): ``theta``, if it is one."""
    if slack(design, link, theta) > 0:
        return theta
    if design.basis.intercept and not design.has_offset:
        return np.r_[overall_eta(design, link), np.zeros(design.size - 1)]
    # Maximise the slack t, up to 1, over the rows that have objected so far.
    (low, high), zero = link.domain, np.zeros(design.size)
    scale = np.where(design.lengths > 0, design.lengths, 1.0)
    rows, offset = np.empty((0, design.size)), np.empty(0)

    def tightest(block: Block) -> tuple[list[Array], list[Array]]:
        order = np.argsort(block.eta(theta))
        index = np.unique(np.r_[order[:100], order[-100:]])
        return [block.z.rows(index).toarray() / scale], [block.eta(zero)[index]]

    for _ in range(100):
        new_rows, new_offsets = design.sum(tightest)
        rows, offset = np.vstack([rows, *new_rows]), np.concatenate([offset, *new_offsets])
        ones = np.ones((len(rows), 1))
        result = optimize.milp(
            np.r_[zero, -1.0],
            constraints=[
                optimize.LinearConstraint(sparse.csr_array(np.c_[rows, -ones]), lb=low - offset),
                optimize.LinearConstraint(sparse.csr_array(np.c_[rows, ones]), ub=high - offset),
            ],
            bounds=optimize.Bounds(-np.inf, np.r_[zero + np.inf, 1.0]),
        )
        if result.x is None or result.x[-1] < 1e-9:
            break
        theta = result.x[:-1] / scale
        if slack(design, link, theta) > 0:
            return theta
    raise InfeasibleError(
        f"No coefficients keep every probability between 0 and 1 under the {link.name} link. "
        "Fit an intercept, check the offset, or use an unbounded link such as 'logit'."
    )


def _with_slivers(block: Block, link: Link, share: float) -> tuple[Array, Array]:
    low, high = np.isfinite(link.domain)
    sliver = share * block.trials
    return (
        np.where(block.successes > 0, block.successes, low * sliver),
        np.where(block.failures > 0, block.failures, high * sliver),
    )


def barrier_path(design: Design, link: Link) -> list[Design]:
    """Designs whose optima lead to that of ``design`` from inside the domain."""
    shares = 10.0 ** -np.arange(2, 12, 1.5)
    return [design.with_counts(partial(_with_slivers, link=link, share=s)) for s in shares]


def follow_barrier(
    design: Design, link: Link, theta: Array, reach: Array, stopping: Stopping
) -> Solution:
    """The maximum over the closed domain, from a feasible ``theta``."""
    n_iter = 0
    for stage in barrier_path(design, link):
        solution = maximize(Likelihood(stage, link), theta, reach, stopping.after(n_iter))
        # The final step is not checked against the boundary; the last evaluation was.
        theta, n_iter = solution.point.theta, n_iter + solution.n_iter
    point = Likelihood(design, link)(theta, Need.GRADIENT)
    return Solution(theta, point, n_iter, solution.converged)
