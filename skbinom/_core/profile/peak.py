"""An objective seen from its maximum, and its maxima under linear constraints."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..data.one_hot import with_wide_factor
from ..fitting.barrier import InfeasibleError
from ..fitting.fit import Fit
from ..fitting.maximum_likelihood import limit, maximum_likelihood
from ..fitting.problem import prepare
from ..model.family import Family
from ..model.jeffreys import Jeffreys, coupling
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, newton
from ..optimize.objective import Need, Objective, Point, along
from .batch import Batch, Points
from .local import Data, LocalRows, dense_copy
from .multistart import Multistart

# With this many rows for each parameter, the coupling in Jeffreys' curvature is spread thinly.
_AMPLE_ROWS = 40
# Starts of the search for a higher maximum under constraints.
_CONSTRAINED_STARTS = 32


class Peak:
    """Any objective, in coordinates ``t`` where its own are ``theta + root @ t``.

    The maximum is at ``t = 0``, and ``root @ root.T`` is about the inverse of the curvature there,
    so that distances are in standard errors.
    """

    rugged = False
    """Whether constrained maxima may not be unique."""
    rows: LocalRows | None = None
    """Those of a likelihood that can be evaluated at many points at once."""

    def __init__(self, objective: Objective, theta: Array, root: Array) -> None:
        self.theta, self.root = theta, root
        self._own_objective = objective

    def objective(self, t: Array, need: Need) -> Point:
        return along(self._own_objective, self.root, self.theta)(t, need)

    @cached_property
    def top(self) -> Point:
        point = self.objective(np.zeros(len(self.theta)), Need.GRADIENT)
        return point._replace(curvature=np.eye(len(self.theta)))

    def evaluator(self, width: int) -> Callable[[Array], Points]:
        """What gives the values and gradients at about so many points at a time."""
        return partial(_one_by_one, self._own_objective, self.theta, self.root)

    def localize(self, contrasts: Array) -> tuple[Array, Array]:
        """Contrasts of the first of the objective's own coordinates as ``at_top + slopes @ t``."""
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
        return self.climb(*self.subspace(contrasts, values))

    def climb(self, start: Array, free: Array) -> Point:
        """The maximum reached from a point along the free directions; -inf if there is none."""
        t = self._maximum(start, free)
        while t is not None and (moved := self.off_saddle(t)) is not None:
            saddle = t
            t = self._maximum(saddle + free @ ((moved - saddle) @ free), free)
            if t is None or np.allclose(t, saddle):
                break
        point = self.objective(start if t is None else t, Need.INFORMATION)
        return point if t is not None and point.value > -np.inf else point._replace(value=-np.inf)

    def off_saddle(self, t: Array) -> Array | None:
        """Where to climb from instead, if symmetry has held a climb on a saddle at ``t``."""
        return None

    def rivals(self, t: Array) -> Array:
        """Points, in rows, from which a climb may reach a higher branch than that at ``t``."""
        return np.empty((0, len(t)))

    def _maximum(self, start: Array, free: Array) -> Array | None:
        objective, size = along(self.objective, free, start), free.shape[1]
        return start + free @ newton(objective, np.zeros(size), np.ones(size), Stopping()).theta


class RegressionPeak(Peak):
    """The likelihood of some rows, with or without Jeffreys' penalty.

    ``root @ root.T`` is the inverse information, and ``level`` is a point with no slopes, which
    is a safe place to start from.
    """

    rows: LocalRows

    def __init__(
        self,
        data: Data,
        family: Family,
        jeffreys: bool,
        theta: Array,
        root: Array,
        level: Array,
        rugged: bool,
    ) -> None:
        self.data, self.family, self.jeffreys = data, family, jeffreys
        self.theta, self.root, self.level, self.rugged = theta, root, level, rugged
        self.rows = LocalRows.of(data, theta, root)
        self._design = design = with_wide_factor(self.rows.design)
        self._own_objective = (
            Jeffreys(design, family).at_its_best() if jeffreys else Likelihood(design, family)
        )

    def objective(self, t: Array, need: Need) -> Point:
        own, axes = self._own_objective, self.rows.axes
        return own(t, need) if axes is None else along(own, axes)(t, need)

    @cached_property
    def top(self) -> Point:
        design, origin = self._design, np.zeros(len(self.theta))
        is_ample = design.n_rows > _AMPLE_ROWS * design.size and not self.rugged
        if not (self.jeffreys and is_ample and self.rows.axes is None):
            return self.objective(origin, Need.CURVATURE)
        point = Jeffreys(design, self.family)(origin, Need.CURVATURE)
        return point._replace(curvature=point.curvature - design.sum(self._diffuse_coupling))

    def _diffuse_coupling(self, block: Block) -> Array:
        """The `coupling` at the top, if the square of the hat matrix were ``h h' / sum(h)``."""
        z, rows = block.z.toarray(), self.family.at(block, np.asarray(block.offset))
        h = rows.information * np.einsum("ij,ij->i", z, z)
        q = np.sqrt(h / np.sqrt(h.sum()))
        return coupling(q[:, None], z * rows.log_information_slope[:, None])

    def batch(self, width: int) -> Batch:
        return Batch(self.rows, self.family, width, self.jeffreys)

    def evaluator(self, width: int) -> Callable[[Array], Points]:
        # A sparse information matrix gains nothing from being formed for many points at once.
        if self.jeffreys and self.rows.axes is not None:
            return partial(_one_by_one, self._own_objective, 0.0, self.rows.axes)
        return partial(self.batch(width), need=Need.GRADIENT)

    @cached_property
    def interior_axes(self) -> Array:
        """Axes for a bounded link. On the domain's edge the information is all but infinite, so
        ``root`` is no scale for the interior."""
        gram = sum(mapping.T @ design.trials_gram @ mapping for design, mapping in self.data)
        return np.linalg.inv(np.linalg.cholesky(gram, upper=True))

    @cached_property
    def multistart(self) -> Multistart:
        ray = np.linalg.solve(self.root, self.theta)
        return Multistart(self.rows.design, self.family, self.jeffreys, ray)

    def constrained(self, contrasts: Array, values: Array | float = 0.0) -> Point:
        nearest, free = self.subspace(contrasts, values)
        level = np.linalg.solve(self.root, self.level - self.theta)
        starts = [nearest, nearest + free @ (level @ free)]
        heights = [self.objective(start, Need.GRADIENT).value for start in starts]
        point = self.climb(starts[int(np.argmax(np.nan_to_num(heights, nan=-np.inf)))], free)
        if not self.rugged:
            return point
        other = self.multistart.search(
            point.theta[None], (free @ free.T)[None], _CONSTRAINED_STARTS
        )
        return max(point, self.climb(other.points[0], free), key=lambda found: found.value)

    def _maximum(self, start: Array, free: Array) -> Array | None:
        link = self.family.link
        if link.unbounded:
            return super()._maximum(start, free)
        axes = self.interior_axes
        to_interior = np.linalg.solve(axes, self.root)
        directions = np.linalg.qr(to_interior @ free)[0]
        # Of the points that keep the constraints, the one nearest to the level point.
        origin = to_interior @ start
        origin += directions @ (
            (np.linalg.solve(axes, self.level - self.theta) - origin) @ directions
        )
        rows = dense_copy(self.data, self.theta + axes @ origin, axes @ directions)
        problem, aliasing = prepare(rows)
        try:
            fit = maximum_likelihood(problem, link, Stopping(), np.zeros(problem.design.size))
        except InfeasibleError:
            return None
        fit = fit if isinstance(fit, Fit) else limit(problem, link, fit, Stopping())
        return np.linalg.solve(to_interior, origin + directions[:, aliasing.kept] @ fit.beta)


def _one_by_one(objective: Objective, origin: Array | float, axes: Array, points: Array) -> Points:
    found = (objective(theta, Need.GRADIENT)[1:3] for theta in origin + points @ axes.T)
    values, gradients = map(np.array, zip(*found, strict=True))
    return Points(values, gradients @ axes)
