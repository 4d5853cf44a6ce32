"""Profiles under a link such as log or identity, whose maxima can lie on the edge of its domain.

All the points follow the barrier's path together, as the fit itself did.
"""

from functools import partial

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..fitting.barrier import feasible, follow_barrier
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, newton
from .batch import Batch
from .local import LocalRows, dense_copy
from .peak import RegressionPeak
from .quadratics import exact
from .venzon import Targets, settle

# For each stage of the barrier.
_MAX_STEPS = 80
# The share of its way to the edge of the domain that a row may go in one step.
_TO_THE_EDGE = 0.8


def along_the_barrier(peak: RegressionPeak, targets: Targets) -> Array:
    """The answers, or NaN for those that do not settle."""
    axes = peak.interior_axes
    design, family = dense_copy(peak.data, peak.theta, axes), peak.family
    targets = targets._replace(directions=targets.directions @ np.linalg.solve(peak.root, axes))
    count, scale = len(targets.directions), np.ones(design.size)
    points, answers = np.full((count, design.size), np.nan), np.zeros(count)

    shorten = partial(_inside, design, family.link)

    def climb(stage: Design, start: Array, stopping: Stopping) -> Solution:
        solution = newton(Likelihood(stage, family), start, scale, stopping)
        # What one stage does not settle, such as a null outside the domain, no later one will.
        if (live := np.flatnonzero(~np.isnan(answers))).size:
            moved = np.where(np.isnan(points[live]), solution.point.theta, points[live])
            models, top = exact(Batch(LocalRows(stage), family, len(live))), solution.point.value
            answers[live] = settle(models, targets.take(live), moved, top, _MAX_STEPS, 0.0, shorten)
            points[live] = moved
        return solution

    start = feasible(design, family.link, np.linalg.solve(axes, peak.level - peak.theta))
    follow_barrier(design, family.link, start, Stopping(), climb)
    return answers


def _inside(design: Design, link: Link, points: Array, steps: Array) -> Array:
    """The steps, each cut short where a row would come close to the edge of the domain."""
    low, high = link.domain

    def shares_of_the_way(block: Block) -> list[Array]:
        eta, change = block.z.times(points.T).T + block.offset, block.z.times(steps.T).T
        return [np.maximum(change / (high - eta), change / (low - eta)).max(axis=1)]

    shares = np.max(design.sum(shares_of_the_way), axis=0)
    return steps / np.maximum(shares / _TO_THE_EDGE, 1.0)[:, None]
