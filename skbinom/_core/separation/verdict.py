"""Separation (Albert and Anderson 1984): directions in which the likelihood rises for ever.

A direction ``d`` separates if ``Z d >= 0`` in rows with only successes, ``<= 0`` in rows with
only failures, ``= 0`` in the others, and is not zero everywhere. On real tables one column
usually does that by itself, which its extremes show. Other cases are left to `overlap`.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..fitting.problem import MAX_PARAMETERS, Problem, prepare
from .cone import Cone
from .overlap import find_cone, held_sides

# Up to so many leading columns are tried on their own, which takes another climb.
_FEW_COLUMNS = 4


@dataclass
class Separation:
    """The finding that a problem has no maximum likelihood estimate."""

    problem: Problem
    link: Link
    culprits: Array
    """The columns that do it alone, as positions among an intercept and all the user's columns."""
    found: Cone | None = None
    is_evident: bool = False
    """Whether `evident_separation` saw it, before any climb."""

    @cached_property
    def cone(self) -> Cone:
        """All the separating directions, which a verdict alone does not need."""
        if (size := self.problem.design.size) > MAX_PARAMETERS:
            raise ValueError(
                f"The data are separated, and the directions of separation are found for up to "
                f"{MAX_PARAMETERS:,} parameters, not {size:,}. Use on_separation='prior', or merge "
                "rare levels."
            )
        return self.found or find_cone(self.problem, self.link)

    def jointly(self) -> Array:
        """Columns that separate the data together: the leading few if they suffice, or else all
        that have no finite limit. It is for a separation that no one column gives."""
        positions = self.cone.design.basis.positions
        involved, leading = positions[self.cone.involved], self.cone.leading_columns()
        leading = leading[leading > 0][: max(np.count_nonzero(involved) - 1, 0)]
        if 2 <= len(leading) <= _FEW_COLUMNS:
            whole = (self.problem.whole or self.problem).design
            few = whole.keeping(np.isin(whole.basis.positions, np.append(leading, 0)))
            if fewer := find_separation(prepare(few)[0], self.link):
                return fewer.culprits if fewer.found is None else fewer.jointly()
        return involved

    def signs(self) -> tuple[Array, Array]:
        return self.cone.signs()


def find_separation(problem: Problem, link: Link, theta: Array | None = None) -> Separation | None:
    """The separation of a problem under a link, or None if the estimate exists.

    ``theta`` is where a climb of the likelihood has got to.
    """
    whole = (problem.whole or problem).design
    if (columns := separating_columns(whole, link)).size:
        return Separation(problem, link, columns)
    cone = find_cone(problem, link, theta)
    return None if cone.is_empty else Separation(problem, link, columns, cone)


def evident_separation(problem: Problem, link: Link) -> Separation | None:
    """A look, before any climb, for a column that separates by itself."""
    whole = problem.whole or problem
    columns = separating_columns(whole.pilot or whole.design, link)
    if columns.size and whole.pilot:
        suspects = np.isin(whole.design.basis.positions, np.append(columns, 0))
        columns = separating_columns(whole.design.keeping(suspects), link)
    return Separation(problem, link, columns, is_evident=True) if columns.size else None


def separating_columns(design: Design, link: Link) -> Array:
    """The positions of the columns at some value of which the outcomes part."""

    def extremes(block: Block) -> list[tuple[Array, ...]]:
        first, second = (_extremes_among(block, side) for side in held_sides(block, link))
        return [first + second]

    low, high, other_low, other_high = reduce(_widest, design.sum(extremes))
    least, greatest = np.minimum(low, other_low), np.maximum(high, other_high)
    design.extremes = least, greatest
    if not design.basis.intercept:
        parts = ((low >= 0) & (other_high <= 0)) | ((high <= 0) & (other_low >= 0))
        return design.basis.positions[parts & ((least < 0) | (greatest > 0))]
    if np.inf in (low[0], other_low[0]):
        # With one outcome only, the intercept does it all.
        return design.basis.positions[:1]
    return design.basis.positions[((low >= other_high) | (high <= other_low)) & (least < greatest)]


def _extremes_among(block: Block, mask: Array) -> tuple[Array, Array]:
    if (rows := mask.nonzero()[0]).size:
        return block.z.rows(rows).extremes()
    return np.full(block.z.shape[1], np.inf), np.full(block.z.shape[1], -np.inf)


def _widest(ends: tuple[Array, ...], others: tuple[Array, ...]) -> tuple[Array, ...]:
    pairs = zip((np.minimum, np.maximum) * 2, ends, others, strict=True)
    return tuple(outer(end, other) for outer, end, other in pairs)
