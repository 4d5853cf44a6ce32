"""A likelihood seen from its maximum, and its maxima under linear constraints."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design
from ..fitting.barrier import InfeasibleError
from ..fitting.fit import Fit
from ..fitting.maximum_likelihood import limit, maximum_likelihood
from ..fitting.problem import prepare
from ..model.jeffreys import Jeffreys
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, maximize
from ..optimize.objective import Need, Objective, Point, along
from .batch import local_design
from .multistart import Terrain


@dataclass
class Peak:
    """The objective in coordinates ``t``, where the model's are ``theta + root @ t``.

    The maximum is at ``t = 0``, and the information there is the identity, so that distances
    are in standard errors.
    """

    design: Design
    link: Link
    jeffreys: bool
    theta: Array
    root: Array
    level: Array
    """A point in ``t`` with no slopes, which is a safe place to start from."""
    rugged: bool
    """Whether constrained maxima may not be unique."""

    @cached_property
    def objective(self) -> Objective:
        if not self.jeffreys:
            return Likelihood(self.design, self.link)
        return Jeffreys(self.design, self.link).at_its_best()

    @cached_property
    def top(self) -> Point:
        objective = self.objective
        if self.jeffreys and self.design.n_rows > 40 * self.design.size and not self.rugged:
            objective = Jeffreys(self.design, self.link)
        return objective(np.zeros(self.design.size), Need.CURVATURE)

    def localize(self, contrasts: Array) -> tuple[Array, Array]:
        """Rows ``c`` of contrasts of the model's coordinates as ``at_top + slopes @ t``."""
        size = contrasts.shape[1]
        return contrasts @ self.theta[:size], contrasts @ self.root[:size]

    def subspace(self, contrasts: Array, values: Array | float = 0.0) -> tuple[Array, Array]:
        """Where the contrasts take the values: the nearest point, and orthonormal directions."""
        at_top, slopes = self.localize(contrasts)
        q, r = np.linalg.qr(slopes.T, mode="complete")
        count = len(slopes)
        return q[:, :count] @ np.linalg.solve(r[:count].T, values - at_top), q[:, count:]

    def constrained(self, contrasts: Array, values: Array | float = 0.0) -> Point:
        """The maximum subject to ``contrasts @ theta = values``."""
        origin, free = self.subspace(contrasts, values)
        starts = [origin, origin + free @ (self.level @ free)]
        heights = [self.objective(start, Need.GRADIENT).value for start in starts]
        point = self.climb(starts[int(np.argmax(np.nan_to_num(heights, nan=-np.inf)))], free)
        if not self.rugged:
            return point
        other = self.terrain.search(point.theta[None], (free @ free.T)[None], 32).points[0]
        return max(point, self.climb(other, free), key=lambda found: found.value)

    @cached_property
    def terrain(self) -> Terrain:
        return Terrain(
            self.design, self.link, self.jeffreys, np.linalg.solve(self.root, self.theta)
        )

    def climb(self, start: Array, free: Array) -> Point:
        """The maximum reached from a point along the free directions; -inf if there is none."""
        if not self.link.unbounded:
            t = self._bounded_maximum(start, free)
        else:
            size = free.shape[1]
            objective = along(self.objective, free, start)
            t = start + free @ maximize(objective, np.zeros(size), np.ones(size), Stopping()).theta
        point = self.objective(start if t is None else t, Need.INFORMATION)
        return point if t is not None and point.value > -np.inf else point._replace(value=-np.inf)

    def _bounded_maximum(self, start: Array, free: Array) -> Array | None:
        identity = np.eye(len(start))
        problem, aliasing = prepare(local_design([(self.design, identity)], start, free))
        try:
            fit = maximum_likelihood(problem, self.link, Stopping(), np.zeros(problem.design.size))
        except InfeasibleError:
            return None
        fit = fit if isinstance(fit, Fit) else limit(problem, self.link, fit, Stopping())
        return start + free[:, aliasing.kept] @ fit.beta
