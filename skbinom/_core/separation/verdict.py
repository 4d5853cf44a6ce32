"""Separation (Albert and Anderson 1984): directions in which the likelihood rises for ever.

A direction ``d`` separates if ``Z d >= 0`` in rows with only successes, ``<= 0`` in rows with
only failures, ``= 0`` in the others, and is not zero everywhere. On real tables one column
usually does that by itself, which its extremes show. Other cases are left to `overlap`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..fitting.problem import MAX_PARAMETERS, Problem, prepare
from ..lazy import lazy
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
    """The columns that matter, as positions among an intercept and all the user's columns."""
    found: Cone | None = None
    is_by_level: bool = False
    """Whether `separation_by_level` saw it, before any climb."""

    @lazy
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
        involved, leading = positions[self.cone.involved], self.cone.leading_columns(2)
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
    return None if cone.is_empty else Separation(problem, link, cone.leading_columns(), cone)


def separation_by_level(problem: Problem, link: Link) -> Separation | None:
    """A look at the columns' sums, before any climb, for an indicator with one outcome only."""
    whole = problem.whole or problem
    suspects = _lopsided(whole.pilot or whole.design)
    if not suspects.any():
        return None
    suspects[: whole.design.basis.intercept] = True
    # On a large table the few suspects are cheaper to read than all the columns.
    design = whole.design if whole.design.is_small else whole.design.keeping(suspects)
    columns = separating_columns(design, link)
    return Separation(problem, link, columns, is_by_level=True) if columns.size else None


def _lopsided(design: Design) -> Array:
    """The columns whose mean is exactly 0 or 1 under one outcome, and not under the other."""
    means = design.outcome_sums / np.array(design.totals)[:, None]
    return (means[0] != means[1]) & ((means == 0) | (means == 1)).any(axis=0)


def separating_columns(design: Design, link: Link) -> Array:
    """The positions of the columns at some value of which the outcomes part."""

    def extremes(block: Block) -> list[Any]:
        empty = np.full((2, design.size), [[np.inf], [-np.inf]])
        sides = (np.flatnonzero(side) for side in held_sides(block, link))
        return [[block.z.rows(rows).extremes() if rows.size else empty for rows in sides]]

    found = np.array(design.sum(extremes))  # By block, side, end and column.
    (low, other_low), (high, other_high) = found[:, :, 0].min(axis=0), found[:, :, 1].max(axis=0)
    least, greatest = np.minimum(low, other_low), np.maximum(high, other_high)
    design.extremes = least, greatest
    if design.basis.intercept:
        is_pure = np.isinf(low) | np.isinf(other_low)
        parts = ((low >= other_high) | (high <= other_low)) & (least < greatest) & ~is_pure
        parts[0] = is_pure[0]
    else:
        parts = ((low >= 0) & (other_high <= 0)) | ((high <= 0) & (other_low >= 0))
        parts &= (least < 0) | (greatest > 0)
    return design.basis.positions[parts]
