"""Separation (Albert and Anderson 1984): directions in which the likelihood rises for ever.

A direction ``d`` separates if ``Z d >= 0`` in rows with only successes, ``<= 0`` in rows with
only failures, ``= 0`` in the others, and is not zero everywhere. The rows in which every such
direction gives zero are the overlap.

Newton's method usually shows the answer: the rows that it has settled are proved to overlap,
and the way it is heading is checked against every row. Linear programs settle what is left,
on a working set of rows that grows until all rows agree with it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..._typing import Array
from ...links import Link, Logit
from ..data.conditioning import centred
from ..data.design import Block, Design
from ..fitting.ascent import PATIENCE, ascend
from ..fitting.problem import Problem, prepare
from ..fitting.start import Start, good_start
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, newton_step
from ..optimize.objective import Need
from .cone import TIE, extreme, interior, unit_rows


@dataclass
class Separation:
    """The cone of separating directions of a design."""

    design: Design
    """Centred, and with a count of 1 for each way in which a row is held."""
    scale: Array
    """A typical size of each column."""
    span: Array
    """Orthonormal columns that span the cone, in coordinates multiplied by ``scale``."""
    heading: Array = field(init=False)
    """A direction that separates every row outside the overlap, in terms of ``span``."""
    working: Array = field(init=False)
    """The constraints that linear programs have needed so far, in terms of ``span``."""

    def __post_init__(self) -> None:
        self.working = np.empty((0, self.span.shape[1]))

    @property
    def direction(self) -> Array:
        """The heading as coefficients, exactly zero for those with a finite limit."""
        theta = self.span @ self.heading / self.scale
        return self.design.basis.to_beta(theta) * self.involved

    @property
    def involved(self) -> Array:
        """The coefficients that have no finite limit."""
        whole = self.design.basis.to_beta(np.diag(1 / self.scale))
        return np.linalg.norm(unit_rows(whole) @ self.span, axis=1) > 10 * TIE

    def overlaps(self, block: Block) -> Array:
        """Which rows of a block, in the basis of `design`, are in the overlap."""
        return np.count_nonzero(self._within_span(block), axis=1) == 0

    def is_complete(self) -> bool:
        return not self.design.sum(lambda block: int(self.overlaps(block).sum()))

    def signs(self) -> tuple[Array, Array]:
        """A sign that each coefficient takes in the cone, and whether it takes both."""
        involved, size = self.involved, self.span.shape[1]
        slopes = self.design.basis.to_beta(self.span / self.scale[:, None])
        slopes[involved] = unit_rows(slopes[involved])
        lead = slopes @ self.heading / np.linalg.norm(self.heading)
        sign = np.where(involved, np.where(lead < 0, -1, 1), 0)
        either = np.zeros(len(sign), dtype=bool)
        for j in np.flatnonzero(involved & (size > 1)):
            if not either[j]:
                other = self._extreme(-sign[j] * slopes[j])
                either[j] = other.any()
                either |= sign * (slopes @ other) < -1e-6 * np.linalg.norm(other)
        return sign, either

    def _within_span(self, block: Block) -> Array:
        """Each row's part within the span as a unit vector, or zeros if it has none."""
        rows = block.z.times(self.span / self.scale[:, None])
        inside = np.linalg.norm(rows, axis=1)
        whole = np.sqrt(block.z.row_lengths_squared(1 / self.scale))
        return rows * np.where(inside > TIE * whole, 1 / inside, 0.0)[:, None]

    def _objections(self, heading: Array, margin: float) -> Array:
        """The distinct rows on which a direction falls furthest short of a margin."""
        limit = 100 + 3 * len(heading)

        def worst(rows: Array) -> Array:
            rows = np.unique(rows, axis=0)
            return rows[np.argsort(rows @ heading)[:limit]]

        def objections(block: Block) -> list[Array]:
            rows = self._within_span(block) * (block.successes - block.failures)[:, None]
            short = rows @ heading <= margin * np.linalg.norm(heading)
            return [worst(rows[short & rows.any(axis=1)])]

        return worst(np.concatenate(self.design.sum(objections)))

    def settle(self, guess: Array) -> bool:
        """Shrink the span to that of the cone and find a heading; False if there is none."""
        self.heading = self.span.T @ (guess * self.scale)
        while self.span.shape[1]:
            rows = self._objections(self.heading, 1e-14)
            before = len(self.working)
            self.working = np.unique(np.vstack([self.working, rows]), axis=0)
            if len(self.working) == before:
                return True
            heading, span = interior(self.working)
            if span.shape[1] < span.shape[0]:
                self.span, heading = self.span @ span, heading @ span
                working = self.working @ span
                self.working = unit_rows(working[np.linalg.norm(working, axis=1) > TIE])
            self.heading = heading
        return False

    def _extreme(self, objective: Array) -> Array:
        """A direction in the cone with a positive objective, or zeros if there is none."""
        heading = objective
        while heading.any():
            if len(self.working):
                heading = extreme(self.working, objective)
            before = len(self.working)
            if heading.any():
                rows = self._objections(heading, -1e-9)
                self.working = np.unique(np.vstack([self.working, rows]), axis=0)
            if len(self.working) == before:
                break
        return heading


def find_separation(problem: Problem, link: Link) -> Separation | None:
    """The separation of a problem under a link, or None if the estimate exists.

    A bounded link holds every row from that side, whatever its counts.
    """
    low, high = np.isfinite(link.domain)
    held = problem.design.with_counts(
        lambda block: (1.0 * ((block.successes > 0) | low), 1.0 * ((block.failures > 0) | high))
    )
    if held.has_offset:
        held = held.without_offset()
    design = centred(held)

    # Existence depends on the sides alone, so the best-behaved link can decide it.
    sides = prepare(design)[0]
    if sides.design.size < design.size:
        sides = Problem(held, None)
    ascent = ascend(sides, Logit(), good_start(sides, Logit()), Stopping(max_iter=PATIENCE))
    if ascent.exists:
        return None
    guess = design.basis.from_other(sides.design.basis, ascent.theta)

    stride = slice(None, None, design.n_rows // 1000 + 1)
    sizes = np.abs(design.gather(lambda block: block.z.rows(stride).toarray()))
    scale = np.array([np.median(c[c > 0]) if c.any() else 0.0 for c in sizes.T])
    scale = np.where(scale > 0, scale, design.lengths)

    null = _null_space_of_overlap(design, sides, ascent.theta)
    separation = Separation(design, scale, np.linalg.qr(null * scale[:, None])[0])
    return separation if separation.settle(guess) else None


def _null_space_of_overlap(design: Design, sides: Problem, theta: Array) -> Array:
    """The directions left free by rows that certainly overlap, given where a climb stopped."""
    likelihood = Likelihood(sides.design, Logit())
    step = newton_step(point := likelihood(theta, Need.CURVATURE), point.curvature, sides.reach)
    theta, step = (design.basis.from_other(sides.design.basis, v) for v in (theta, step))

    def two_sided(block: Block) -> Array:
        return block.successes == block.failures

    def at_rest(block: Block) -> Array:
        settled = (np.abs(block.z.times(step)) < 0.1) & (np.abs(block.eta(theta)) < 30)
        return settled | two_sided(block)

    if resting := design.where(at_rest):
        rest, aliasing = prepare(resting)
        start = (theta - aliasing.null @ theta[~aliasing.kept])[aliasing.kept]
        start = rest.design.basis.from_other(design.basis.keeping(aliasing.kept), start)
        if not start.size or ascend(rest, Logit(), Start(start), Stopping(1e-6, 8)).exists:
            return aliasing.null
    mixed = design.where(two_sided)
    return prepare(mixed)[1].null if mixed else np.eye(design.size)
