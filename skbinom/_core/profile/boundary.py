"""Profiles under a link such as log or identity, whose maxima can lie on the edge of its domain.

All the points follow the barrier's path together, as the fit itself did.
"""

import numpy as np

from ..._typing import Array
from ..data.design import Design
from ..fitting.barrier import feasible, follow_barrier
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, newton
from .batch import Batch
from .local import LocalRows, dense_copy
from .peak import RegressionPeak
from .quadratics import exact
from .venzon import Targets, settle

# Most steps are taken back from outside the domain: about five each time the barrier shrinks.
_MAX_STEPS = 80


def along_the_barrier(peak: RegressionPeak, targets: Targets) -> Array:
    """The answers, or NaN for those that do not settle."""
    axes = peak.interior_axes
    design, family = dense_copy(peak.data, peak.theta, axes), peak.family
    targets = targets._replace(directions=targets.directions @ np.linalg.solve(peak.root, axes))
    count, scale = len(targets.directions), np.ones(design.size)
    points, answers = np.full((count, design.size), np.nan), np.zeros(count)

    def climb(stage: Design, start: Array, stopping: Stopping) -> Solution:
        solution = newton(Likelihood(stage, family), start, scale, stopping)
        # What one stage does not settle, such as a null outside the domain, no later one will.
        if (live := np.flatnonzero(~np.isnan(answers))).size:
            moved = np.where(np.isnan(points[live]), solution.point.theta, points[live])
            models, top = exact(Batch(LocalRows(stage), family, len(live))), solution.point.value
            answers[live] = settle(models, targets.take(live), moved, top, _MAX_STEPS)
            points[live] = moved
        return solution

    start = feasible(design, family.link, np.linalg.solve(axes, peak.level - peak.theta))
    follow_barrier(design, family.link, start, Stopping(), climb)
    return answers
