"""The rows that no direction separates, found by Newton's method alone.

As the likelihood is climbed, the rows that overlap come to rest and the others run away. Resting
rows are proved to overlap by `proves_existence`. Any separating direction must then leave them
at zero, which makes a smaller problem of the same kind out of the other rows. That ends when no
direction is left, or when the climb has every remaining row on its own side.
"""

import math
from functools import partial

import numpy as np

from ..._typing import Array
from ...links import Link, Logit
from ..data.aliasing import Aliasing
from ..data.basis import Basis
from ..data.conditioning import sample_rows
from ..data.design import Block, Design, Part
from ..fitting.ascent import ascend
from ..fitting.problem import MAX_SATURATED, Problem, prepare
from ..fitting.start import Start
from ..model.family import Binomial
from ..optimize.newton import Stopping, newton_step
from .cone import Cone, parts_within

# Existence depends on the sides alone, so the best-behaved link can decide it.
_LINK = Logit()
# One round of the climb. Short steps are proof enough of existence.
_ROUND = Stopping(tol=1e-3, max_iter=5)
# A climb that settles nothing in this many rounds has left the reach of floating point.
_MAX_ROUNDS = 40
# A row is at rest if the next step moves it less than this, and it still has some weight.
_RESTING_STEP, _WEIGHTLESS_ETA = 0.1, 30
# A row is on its own side if its eta is this far from zero, as a share of the largest possible.
_MARGIN = 1e-13


def held_sides(block: Block, link: Link) -> tuple[Array, Array]:
    """The rows that lose if their ``eta`` falls for ever, and those that lose if it rises.

    A bounded link holds every row from that side, whatever its counts.
    """
    low, high = map(math.isfinite, link.domain)
    return (block.successes > 0.0) | low, (block.failures > 0.0) | high


def find_cone(problem: Problem, link: Link, theta: Array | None = None) -> Cone:
    """The separating directions, which span nothing if the estimate exists.

    ``theta`` is where a climb of the likelihood has got to.
    """
    sides = problem.design.with_counts(lambda block: np.array(held_sides(block, link), dtype=float))
    if sides.has_offset:
        sides, theta = sides.without_offset(), None
    design = sides.unwhitened()
    if theta is None or not link.canonical:
        theta = np.zeros(design.size)
    search = _Search()
    everything = Aliasing(np.ones(design.size, dtype=bool), np.empty((design.size, 0)))
    start = design.basis.from_other(sides.basis, theta)
    span, heading = search.climb(design, Problem(sides), everything, start)
    return Cone(design, _typical_sizes(design), span, heading)


def _typical_sizes(design: Design) -> Array:
    """The median size of each column's nonzero entries, which no wild value can move."""
    sizes = np.sort(np.abs(sample_rows(design)), axis=0)
    middles = len(sizes) - 1 - np.count_nonzero(sizes, axis=0) // 2
    medians = sizes[middles, np.arange(design.size)]
    return np.where(medians > 0, medians, np.where(design.lengths > 0, design.lengths, 1.0))


class _Search:
    """The recursion, with the rounds that it has left.

    Its methods return the directions that leave the overlap at zero, as columns or as None for
    all of them, and one such direction that puts every other row on its own side.
    """

    def __init__(self) -> None:
        self.rounds = _MAX_ROUNDS

    def solve(self, design: Design, theta: Array) -> tuple[Array | None, Array]:
        if _is_separated_by(design, theta):
            return None, theta
        if design.size > max(design.n_rows, MAX_SATURATED):
            return None, theta
        problem, aliasing = prepare(design)
        if not aliasing.kept.any():
            return None, np.zeros_like(theta)
        return self.climb(design, problem, aliasing, theta - aliasing.null @ theta[~aliasing.kept])

    def climb(
        self, design: Design, problem: Problem, aliasing: Aliasing, theta: Array
    ) -> tuple[Array | None, Array]:
        kept, basis = aliasing.kept, design.basis.keeping(aliasing.kept)
        here = problem.design.basis.from_other(basis, theta[kept])
        theta, step = np.zeros((2, design.size))
        theta[kept] = basis.from_other(problem.design.basis, here)
        while self.rounds and not _is_separated_by(design, theta):
            self.rounds -= 1
            ascent = ascend(problem, _LINK, Start(here), _ROUND)
            if ascent.exists:
                return aliasing.null, np.zeros_like(theta)
            point = ascent.solution.point
            for whole, part in [
                (theta, point.theta),
                (step, newton_step(point, point.information, problem.scale)),
            ]:
                whole[kept] = basis.from_other(problem.design.basis, part)
            resting = design.where(partial(_is_resting, theta=theta, step=step))
            if resting and resting.n_rows < design.n_rows and not _is_separated_by(design, theta):
                free, _ = self.solve(resting, theta)
                if free is not None:
                    return self._within(design, free, step)
            problem, here = problem.conditioned(Binomial(_LINK), point.theta, ascent.information)
        return None, theta

    def _within(self, design: Design, free: Array, step: Array) -> tuple[Array, Array]:
        """Solve for the rows that some of the ``free`` directions move."""
        if not free.size:
            return free, np.zeros_like(step)
        sizes = _typical_sizes(design)
        axes = np.linalg.qr(free * sizes[:, None])[0]

        def project(part: Part, block: Block) -> list[Part]:
            rows = parts_within(block, axes, sizes)
            return Part(rows, block.successes, block.failures, None).where(
                np.asarray(rows.any(axis=1))
            )

        free = axes / sizes[:, None]
        if not (moved := design.mapped(project, drops_rows=True)):
            return free, np.zeros_like(step)
        moved = moved.rebased(Basis(False, np.arange(axes.shape[1])))
        guess = (step * sizes) @ axes
        inner, heading = self.solve(moved, guess / max(np.linalg.norm(guess), 1.0))
        return free if inner is None else free @ inner, free @ heading


def _is_resting(block: Block, theta: Array, step: Array) -> Array:
    is_slow = np.abs(block.z.times(step)) < _RESTING_STEP
    has_weight = np.abs(block.eta(theta)) < _WEIGHTLESS_ETA
    return (is_slow & has_weight) | (block.successes == block.failures)


def _is_separated_by(design: Design, theta: Array) -> bool:
    """Whether every row is on its own side."""

    def shortfalls(block: Block) -> int:
        eta = block.eta(theta)
        margins = eta * (block.successes - block.failures)
        return int(np.count_nonzero(~(margins > _MARGIN * np.abs(eta).max())))

    return not design.sum(shortfalls)
