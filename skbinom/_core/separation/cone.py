"""The cone of separating directions, and the signs that the coefficients take in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, optimize

from ..._typing import Array
from ..data.design import Block, Design

# Rows have length 1, and a product below this counts as a tie.
_TIE = 1e-10
# A direction shorter than this, found from one of length 1, is rounding error.
_NEGLIGIBLE = 1e-7
# The columns that are named have at least this share of the greatest part in the separation.
_LEADING_SHARE = 0.2


def parts_within(block: Block, axes: Array, sizes: Array) -> Array:
    """Each row's part along orthonormal axes as a unit vector, or zeros if it has none.

    The axes are in coordinates multiplied by the columns' ``sizes``.
    """
    rows = block.z.times(axes / sizes[:, None])
    inside = np.linalg.norm(rows, axis=1)
    whole = np.sqrt(block.z.row_lengths_squared(1 / sizes))
    return rows * np.where(inside > _TIE * whole, 1 / inside, 0.0)[:, None]


@dataclass
class Cone:
    design: Design
    """Unwhitened, and with a count of 1 for each way in which a row is held."""
    sizes: Array
    """A typical size of each column."""
    free: Array | None
    """Columns that span the cone; None if it spans everything."""
    heading: Array
    """A direction that separates every row outside the overlap."""

    @property
    def is_empty(self) -> bool:
        return self.free is not None and not self.free.size

    @property
    def is_settled(self) -> bool:
        """Whether the heading separates some rows and no row objects, as far as rounding shows."""
        if self.is_empty:
            return False

        def tally(block: Block) -> tuple[Any, Any]:
            is_apart = ~self.overlaps(block)
            margins = block.z.times(self.heading) * (block.successes - block.failures)
            return np.count_nonzero(is_apart), np.count_nonzero(is_apart & ~(margins > 0))

        apart, objecting = self.design.sum(tally)
        return apart > 0 and not objecting

    @cached_property
    def span(self) -> Array:
        """Orthonormal columns that span the cone, in coordinates multiplied by ``sizes``."""
        if self.free is None:
            return np.eye(self.design.size)
        return np.linalg.qr(self.free * self.sizes[:, None])[0]

    @cached_property
    def involved(self) -> Array:
        """The coefficients that have no finite limit."""
        if self.free is None:
            return np.ones(self.design.size, dtype=bool)
        basis, lengths = self.design.basis, 1 / self.sizes
        if basis.centre is not None:
            lengths[0] = np.linalg.norm(np.r_[1.0, basis.centre] / self.sizes)
        slopes = basis.to_beta(self.span / self.sizes[:, None])
        return np.linalg.norm(slopes, axis=1) > 10 * _TIE * lengths

    @property
    def direction(self) -> Array:
        """The heading as coefficients, exactly zero for those with a finite limit."""
        return self.design.basis.to_beta(self.heading) * self.involved

    def leading_columns(self) -> Array:
        """The positions of the columns that move rows most along the heading: two or more."""
        low, high = self.design.extremes
        parts = np.abs(self.heading) * np.minimum(high - low, self.sizes) * self.involved
        order = np.argsort(-parts, kind="stable")
        count = max(int(np.count_nonzero(parts >= _LEADING_SHARE * parts.max())), 2)
        return self.design.basis.positions[order[:count]]

    def overlaps(self, block: Block) -> Array:
        """Which rows of a block, in the basis of `design`, no direction separates."""
        return np.count_nonzero(parts_within(block, self.span, self.sizes), axis=1) == 0

    def is_complete(self) -> bool:
        return not self.design.sum(lambda block: np.count_nonzero(self.overlaps(block)))

    def signs(self) -> tuple[Array, Array]:
        """A sign that each coefficient takes in the cone, and whether it takes both."""
        involved, size = self.involved, self.span.shape[1]
        slopes = self.design.basis.to_beta(self.span / self.sizes[:, None])
        slopes[involved] = _unit_rows(slopes[involved])
        sign = np.where(involved, np.where(self.direction < 0, -1, 1), 0)
        either, walls = np.zeros(len(sign), dtype=bool), np.empty((0, size))
        is_open = involved & (size > 1)
        is_open[is_open] = ~self._are_walls(sign[is_open, None] * slopes[is_open])
        for j in np.flatnonzero(is_open):
            if not either[j]:
                other, walls = self._nearest(-sign[j] * slopes[j], walls)
                either[j] = other.any()
                either |= sign * (slopes @ other) < -10 * _NEGLIGIBLE * np.linalg.norm(other)
        return sign, either

    def _are_walls(self, slopes: Array) -> Array:
        """Which unit vectors are themselves some row's constraint, as a pure level's is."""

        def matches(block: Block) -> Array:
            rows = self._constraints(block)
            return (rows[rows.any(axis=1)] @ slopes.T > 1 - _NEGLIGIBLE**2).sum(axis=0)

        return self.design.sum(matches) > 0

    def _constraints(self, block: Block) -> Array:
        """Unit rows, on which the directions in the cone are not negative."""
        sides = block.successes - block.failures
        return parts_within(block, self.span, self.sizes) * sides[:, None]

    def _nearest(self, wanted: Array, walls: Array) -> tuple[Array, Array]:
        """A direction in the cone at an acute angle to one that is wanted, or zeros if none is.

        ``walls`` are the rows that have objected so far. They are returned with any new ones.
        """
        while (heading := _projected(wanted, walls)).any():
            more = np.unique(np.vstack([walls, self._objections(heading)]), axis=0)
            if len(more) == len(walls):
                break
            walls = more
        return heading, walls

    def _objections(self, heading: Array) -> Array:
        """The distinct rows that a direction puts furthest on the wrong side."""
        count = 100 + 3 * len(heading)

        def worst(rows: Array) -> Array:
            rows = np.unique(rows, axis=0)
            return rows[np.argsort(rows @ heading)[:count]]

        def objections(block: Block) -> list[Array]:
            rows = self._constraints(block)
            return [worst(rows[rows @ heading < -10 * _TIE * np.linalg.norm(heading)])]

        return worst(np.concatenate(self.design.sum(objections)))


def _unit_rows(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _projected(wanted: Array, walls: Array) -> Array:
    """The projection onto the cone ``walls @ d >= 0``, by non-negative least squares.

    It is made in coordinates where the walls spread evenly over the directions that they span.
    """
    if not len(walls):
        return wanted
    _, values, vectors = linalg.svd(walls, full_matrices=len(walls) < walls.shape[1])
    stretch, spanned = np.ones(walls.shape[1]), np.flatnonzero(values > _TIE * values[0])
    stretch[spanned] = values[0] / values[spanned]
    axes = vectors.T * stretch
    normals, target = _unit_rows(walls @ axes).T, _unit_rows(wanted[None] @ axes)[0]
    pushes, length = optimize.nnls(normals, -target, maxiter=100 * len(walls))
    return axes @ (target + normals @ pushes) * (length > _NEGLIGIBLE)
