"""A deterministic search for the highest of several maxima.

A likelihood has only one if both tails of its link are log-concave, which the cauchit's are
not. With Jeffreys' penalty it can have several under separation. More data smooths them away,
so only small problems are searched, from many starts that take their Newton steps together.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design, join
from ..linalg.curvature import Cholesky
from ..model.family import Binomial, Family
from ..optimize.newton import Solution
from ..optimize.objective import Need
from .batch import Batch
from .local import LocalRows, dense_copy

_MAX_CELLS, _MAX_SIZE = 5000, 20
# The points that climb together hold at most this many products of a row's pairs of columns.
_MAX_PRODUCTS = 2**21
# Starts around each point of a profile. Branches multiply when the rows carry less information
# than one unit for each parameter, and it then takes more.
_STARTS, _MORE_STARTS = 12, 60
# Starts are moved by these multiples of the coefficients in turn, and scattered by a number of
# standard errors that rises through this range.
_MULTIPLES, _SCATTER = (0.0, 1.0, -0.9, 0.0), (0.3, 2.0)
# Branches part further from each other, by this much for each standard error from the top.
_PARTING = 0.4
# A search only has to tell the maxima apart, so its climbs are short and rough.
_SEARCH_STEPS, _ROUGH_STEP = 20, 0.05
# Fisher scoring's climbs: their steps, their last step, and how near to the known maximum they go.
# Going further found nothing more in 1,293 small separated problems, 80 with a higher maximum.
_SCORING = 12, 0.25, 1.0
# A fit is sought from this many starts around each of these multiples of its coefficients.
_FIT_STARTS, _FIT_MULTIPLES = 16, (0, 1, 3)
# A step is at most this many standard errors long, plus half the distance from the top. One
# that goes downhill is divided by the second number.
_LONGEST_STEP, _RETREAT = 2.0, 3.0
# A direction with less curvature than this counts as having so much.
_FLAT = 1e-8
# Differences of the objective that are rounding error: along a climb, and between two maxima.
_ROUNDING, _SAME_HEIGHT = 1e-10, 1e-8
# A climb that comes within so many standard errors of the known maximum would end there.
_OWN_SLOPES = 0.7
# A rough climb can end this far below its maximum.
_UNFINISHED = 0.05

type Steps = Callable[[Array, Array], tuple[Array, Array, Array]]
"""From the numbers of some points, and the points, to their values, gradients and next steps."""


def is_rugged(design: Design, link: Link, separated_jeffreys: bool) -> bool:
    """Whether the objective may have several maxima, and is small enough to search."""
    if not design.in_memory or design.size > _MAX_SIZE or design.n_rows * design.size > _MAX_CELLS:
        return False
    return separated_jeffreys or not Binomial(link).is_log_concave


class Climbs(NamedTuple):
    """Where climbs from many starts have got to."""

    points: Array
    values: Array
    gradients: Array
    settled: Array
    """Whether each point's next step would be negligible."""


class Multistart:
    """Climbs on a small dense design, whose distances are in standard errors from a maximum."""

    def __init__(self, design: Design, family: Family, jeffreys: bool, ray: Array) -> None:
        """``ray`` scales all the coefficients up, which is where other maxima tend to lie."""
        whole = design if design.is_small else Design(join(design.parts), design.basis)
        self.batch, self.ray = Batch(LocalRows(whole), family, 1, jeffreys), ray
        self._group = max(_MAX_PRODUCTS // (design.n_rows * design.size**2), 1)

    @property
    def n_starts(self) -> int:
        """For the search around each point of a profile."""
        (rows,) = self.batch.runs
        information = self.batch.family.at(rows, np.asarray(rows.offset)).information
        return _MORE_STARTS if information.sum() < self.batch.size else _STARTS

    def ascend(
        self, starts: Array, free: Array, n_steps: int, tol: float, known: float = 0.0
    ) -> Climbs:
        """Newton steps from each start, within the subspace that its projector ``free`` keeps."""
        if len(starts) > self._group:
            groups = (slice(k, k + self._group) for k in range(0, len(starts), self._group))
            found = (self.ascend(starts[some], free[some], n_steps, tol, known) for some in groups)
            return Climbs(*map(np.concatenate, zip(*found, strict=True)))

        return _climb(partial(self._newton_steps, free), starts, n_steps, tol, known)

    def _newton_steps(self, free: Array, some: Array, points: Array) -> tuple[Array, Array, Array]:
        values, gradients, curvatures = self.batch.with_curvatures(points)
        keep, is_defined = free[some], np.isfinite(curvatures.sum(axis=(1, 2)))
        curvatures[~is_defined], values[~is_defined] = 0.0, np.nan
        # Taking each curvature's size, whatever its sign, turns saddles into slopes.
        sizes, axes = np.linalg.eigh(keep @ curvatures @ keep + np.eye(len(self.ray)) - keep)
        along = gradients[:, None] @ keep @ axes / np.maximum(np.abs(sizes), _FLAT)[:, None]
        return values, gradients, (along @ axes.mT)[:, 0]

    def _scoring_steps(self, _: Array, points: Array) -> tuple[Array, Array, Array]:
        values, gradients, inverses = self.batch(points, Need.INFORMATION)
        return values, gradients, (gradients[:, None] @ inverses)[:, 0]

    def scatter(self, centres: Array, count: int) -> Array:
        """The moves from each centre to ``count`` starts around it."""
        multiples, noise = _pattern(len(centres), count, len(self.ray))
        extent = 1 + _PARTING * np.sqrt(np.vecdot(centres, centres))[:, None, None]
        return multiples * (self.ray + centres[:, None]) + extent * noise

    def search(self, centres: Array, free: Array, count: int) -> Climbs:
        """For each centre, the highest point reached from ``count`` starts around it."""
        starts = (centres[:, None] + self.scatter(centres, count) @ free).reshape(-1, len(self.ray))
        found = self.ascend(starts, free.repeat(count, axis=0), _SEARCH_STEPS, _ROUGH_STEP)
        best = found.values.reshape(-1, count).argmax(axis=1) + count * np.arange(len(centres))
        return Climbs(*(field[best] for field in found))

    def rival(self) -> tuple[Array, float]:
        """The highest point reached without constraints, away from the top, and its value."""
        centres, size = np.multiply.outer(_FIT_MULTIPLES, self.ray), len(self.ray)
        starts = (centres[:, None] + self.scatter(centres, _FIT_STARTS)).reshape(-1, size)
        if self.batch.family.canonical:
            # Under the logit, Fisher scoring finds as many maxima at a fifth of the cost.
            found = _climb(self._scoring_steps, starts, *_SCORING)
        else:
            free = np.broadcast_to(np.eye(size), (len(starts), size, size))
            found = self.ascend(starts, free, _SEARCH_STEPS, _ROUGH_STEP, _OWN_SLOPES)
        is_away = np.vecdot(found.points, found.points) >= _OWN_SLOPES**2
        values = np.where(is_away, found.values, -np.inf)
        return found.points[values.argmax()], values.max()


@lru_cache(maxsize=32)
def _pattern(n_centres: int, count: int, size: int) -> tuple[Array, Array]:
    """The multiples of the coefficients, and the fixed noise, by which starts are moved."""
    multiples = np.resize(_MULTIPLES, count)[:, None]
    spreads = np.linspace(*_SCATTER, count)[:, None] * (1 + np.maximum(multiples, 0))
    return multiples, spreads * np.random.default_rng(0).standard_normal((n_centres, count, size))


def _climb(steps_from: Steps, starts: Array, n_steps: int, tol: float, known: float) -> Climbs:
    """Until a step is shorter than ``tol``, or the point nearer to the top than ``known``."""
    points, gradients = starts.copy(), np.zeros_like(starts)
    values, settled = np.full(len(starts), -np.inf), np.zeros(len(starts), dtype=bool)
    todo, steps = np.arange(len(starts)), np.zeros_like(starts)
    for _ in range(n_steps):
        trials = points[todo] + steps
        heights, slopes, onwards = steps_from(todo, trials)
        good = heights >= values[todo] - _ROUNDING
        lengths, distances = np.sqrt([np.vecdot(onwards, onwards), np.vecdot(trials, trials)])
        onwards *= np.minimum(1.0, (_LONGEST_STEP + distances / 2) / lengths)[:, None]
        moved, ends = todo[good], good & ((lengths < tol) | (distances < known))
        points[moved], values[moved], gradients[moved] = trials[good], heights[good], slopes[good]
        settled[todo] = ends
        going = ~ends & (values[todo] > -np.inf)
        todo, steps = todo[going], np.where(good[:, None], onwards, steps / _RETREAT)[going]
        if not todo.size:
            break
    return Climbs(points, values, gradients, settled)


def highest(
    design: Design,
    link: Link,
    jeffreys: bool,
    solution: Solution,
    climb: Callable[[Array], Solution],
) -> Solution:
    """The solution, or a higher maximum. ``climb`` finds the one that is uphill of a point."""
    information = Cholesky.of(solution.point.information)
    if information is None:
        return solution
    theta, root = solution.theta, information.inverse_root()
    # Along these axes the starts do not depend on the order, the units or the coding of columns.
    axes = np.linalg.eigh(root.T @ np.asarray(design.trials_gram) @ root)[1]
    ray = information.upper @ theta @ axes
    root = root @ axes * np.copysign(1.0, ray)
    local = dense_copy([(design, np.eye(design.size))], theta, root)
    best, value = Multistart(local, Binomial(link), jeffreys, np.abs(ray)).rival()
    # In the local coordinates, the information at the top has a determinant of 1.
    if value + _UNFINISHED < solution.point.value - jeffreys * information.half_log_det():
        return solution
    other = climb(theta + root @ best)
    # Symmetric data have maxima of equal height, and the first that was found is kept.
    is_higher = other.converged and other.point.value > solution.point.value + _SAME_HEIGHT
    return other if is_higher else solution
