"""Maximum likelihood for links such as log and identity, whose optimum can be on a boundary.

A row with only successes does not mind a probability of 1. Giving it a sliver of a failure is
a logarithmic barrier, and the slivers are shrunk towards zero.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..linalg.arrow import Symmetric
from ..optimize.newton import Solution, Stopping, newton
from ..optimize.objective import Need, Point
from .start import overall_eta

# The shares of each row's trials that go to its missing outcome, one climb after another.
_SLIVERS = 10.0 ** -np.arange(2, 12, 1.5)
# How far inside the domain a start is sought, as a share of its width, and for how many steps each.
_MARGINS, _FEASIBILITY_STEPS = 10.0 ** -np.arange(1, 10, 2.0), 50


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
    scale = np.where(design.lengths > 0, design.lengths, 1.0)
    for margin in min(link.domain[1] - link.domain[0], 1.0) * _MARGINS:
        objective = partial(_shortfall, design, link, margin)
        theta = newton(objective, theta, scale, Stopping(margin / 100, _FEASIBILITY_STEPS)).theta
        if slack(design, link, theta) > 0:
            return theta
    raise InfeasibleError(
        f"No coefficients keep every probability between 0 and 1 under the {link.name} link. "
        "Fit an intercept, check the offset, or use an unbounded link such as 'logit'."
    )


def _shortfall(design: Design, link: Link, margin: float, theta: Array, need: Need) -> Point:
    """Minus half the squared distances by which rows fail to be a margin inside the domain."""
    low, high = link.domain

    def terms(block: Block) -> tuple[float, Array, Symmetric]:
        eta = block.eta(theta)
        gaps = np.clip(eta, low + margin, high - margin) - eta
        # The rows inside get a trace of weight, so that the curvature has an inverse.
        return (
            -gaps @ gaps / 2,
            block.z.project(gaps),
            block.z.curvature((gaps != 0) + margin * 1e-6),
        )

    return Point(theta, *design.sum(terms))


def _with_slivers(block: Block, link: Link, share: float) -> tuple[Array, Array]:
    low, high = np.isfinite(link.domain)
    sliver = share * block.trials
    return (
        np.where(block.successes > 0, block.successes, low * sliver),
        np.where(block.failures > 0, block.failures, high * sliver),
    )


def barrier_path(design: Design, link: Link) -> list[Design]:
    """Designs whose optima lead to that of ``design`` from inside the domain."""
    return [design.with_counts(partial(_with_slivers, link=link, share=s)) for s in _SLIVERS]


def follow_barrier(
    design: Design,
    link: Link,
    theta: Array,
    stopping: Stopping,
    climb: Callable[[Design, Array, Stopping], Solution],
) -> Solution:
    """The maximum over the link's closed domain, from a feasible ``theta``.

    ``climb`` maximises over the rows of a design. An unbounded link needs only one climb.
    """
    if link.unbounded:
        return climb(design, theta, stopping)
    n_iter = 0
    for stage in barrier_path(design, link):
        solution = climb(stage, theta, stopping.after(n_iter))
        # The final step is not checked against the boundary; the last evaluation was.
        theta, n_iter = solution.point.theta, n_iter + solution.n_iter
    return solution._replace(theta=theta, n_iter=n_iter)
