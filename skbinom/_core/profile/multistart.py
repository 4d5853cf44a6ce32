"""A deterministic search for the highest of several maxima.

A likelihood has only one if both tails of its link are log-concave, which the cauchit's are
not. With Jeffreys' penalty it can have several under separation. More data smooths them away,
so only small problems are searched, from many starts that take their Newton steps together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design, join
from ..linalg.curvature import Cholesky
from ..model.family import Binomial, Family
from ..optimize.newton import Solution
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
# A fit is sought from this many starts around each of these multiples of its coefficients.
_FIT_STARTS, _FIT_MULTIPLES = 16, (0, 1, 3)
# A step is at most this many standard errors long, plus half the distance from the top.
_LONGEST_STEP = 2.0
# A direction with less curvature than this counts as having so much.
_FLAT = 1e-8
# Differences of the objective that are rounding error: along a climb, and between two maxima.
_ROUNDING, _SAME_HEIGHT = 1e-10, 1e-8
# A maximum that is nearer to the known one, in standard errors, is that one.
_SAME_POINT = 0.1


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

    def ascend(self, starts: Array, free: Array, n_steps: int, tol: float) -> Climbs:
        """Newton steps from each start, within the subspace that its projector ``free`` keeps."""
        if len(starts) > self._group:
            groups = (slice(k, k + self._group) for k in range(0, len(starts), self._group))
            found = (self.ascend(starts[some], free[some], n_steps, tol) for some in groups)
            return Climbs(*map(np.concatenate, zip(*found, strict=True)))

        points, steps, gradients = starts.copy(), np.zeros_like(starts), np.zeros_like(starts)
        values, settled = np.full(len(starts), -np.inf), np.zeros(len(starts), dtype=bool)
        todo, identity = np.arange(len(starts)), np.eye(starts.shape[1])
        for _ in range(n_steps):
            trials = points[todo] + steps[todo]
            heights, slopes, curvatures = self.batch.with_curvatures(trials, exact=True)
            good = (heights >= values[todo] - _ROUNDING) & np.isfinite(curvatures.sum((1, 2)))
            steps[todo[~good]] /= 3
            moved, keep = todo[good], free[todo[good]]
            points[moved], values[moved], gradients[moved] = (
                trials[good],
                heights[good],
                slopes[good],
            )
            # Taking each curvature's size, whatever its sign, turns saddles into slopes.
            sizes, axes = np.linalg.eigh(keep @ curvatures[good] @ keep + identity - keep)
            along = (slopes[good, None] @ keep @ axes)[:, 0] / np.maximum(np.abs(sizes), _FLAT)
            lengths = np.linalg.norm(along, axis=1)
            limits = _LONGEST_STEP + np.linalg.norm(trials[good], axis=1) / 2
            along *= np.minimum(1.0, limits / lengths)[:, None]
            steps[moved], settled[moved] = (axes @ along[..., None])[..., 0], lengths < tol
            todo = todo[~settled[todo] & (values[todo] > -np.inf)]
            if not todo.size:
                break
        return Climbs(points, values, gradients, settled)

    def scatter(self, centres: Array, count: int) -> Array:
        """The moves from each centre to ``count`` starts around it."""
        multiples = np.resize(_MULTIPLES, count)[:, None]
        extent = 1 + _PARTING * np.linalg.norm(centres, axis=1)[:, None, None]
        spreads = np.linspace(*_SCATTER, count)[:, None] * (1 + np.maximum(multiples, 0)) * extent
        noise = np.random.default_rng(0).standard_normal((len(centres), count, centres.shape[1]))
        return multiples * (self.ray + centres[:, None]) + spreads * noise

    def search(self, centres: Array, free: Array, count: int) -> Climbs:
        """For each centre, the highest point reached from ``count`` starts around it."""
        starts = (centres[:, None] + self.scatter(centres, count) @ free).reshape(-1, len(self.ray))
        found = self.ascend(starts, free.repeat(count, axis=0), _SEARCH_STEPS, _ROUGH_STEP)
        best = found.values.reshape(-1, count).argmax(axis=1) + count * np.arange(len(centres))
        return Climbs(*(field[best] for field in found))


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
    theta, root, free = solution.theta, information.inverse_root(), np.eye(design.size)
    local = dense_copy([(design, free)], theta, root)
    multistart = Multistart(local, Binomial(link), jeffreys, information.upper @ theta)
    centres = np.multiply.outer(_FIT_MULTIPLES, multistart.ray)
    found = multistart.search(centres, np.array([free] * len(centres)), _FIT_STARTS)
    best = found.points[found.values.argmax()]
    if np.linalg.norm(best) < _SAME_POINT:
        return solution
    other = climb(theta + root @ best)
    # Symmetric data have maxima of equal height, and the first that was found is kept.
    is_higher = other.converged and other.point.value > solution.point.value + _SAME_HEIGHT
    return other if is_higher else solution
