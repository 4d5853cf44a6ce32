"""Random effects whose groups are nested, and the normal approximation to their posterior.

Effects are numbered from the outermost level inwards, so those that bear on a group come first.
"""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array
from .effects import RandomEffects

# A normal effect smooths a cliff about as much as widening it by so many standard deviations.
_SMOOTHING = 2.0


class Level(NamedTuple):
    """The terms that have the same groups."""

    effects: slice
    """Its place among each row's effects."""
    groups: Array
    """Each row's group."""
    parents: Array
    """For each group, the one around it; 0 at the outermost level."""
    columns: Array
    """For each group, where `RandomEffects` has the effects around it and then its own."""


class Approximation(NamedTuple):
    """For each group of a level, the normal posterior of its effects given those around it."""

    means: Array
    """The matrix that takes 1 and the effects around it to its own mean."""
    precisions: Array
    """Along the principal axes, in rising order."""
    axes: Array
    steepness: Array
    """The most widths of a cliff that any row crosses in a standard deviation along each axis."""

    def take(self, groups: Any) -> Approximation:
        return Approximation(*(field[groups] for field in self))


class Hierarchy:
    """The levels of effects in which no term is crossed with another."""

    def __init__(self, effects: RandomEffects) -> None:
        terms = sorted(effects.terms, key=lambda term: -term.slots.start)
        self.levels: list[Level] = []
        slots: list[int] = []
        outer = np.zeros(len(effects.columns), dtype=np.intp)
        for _, alike in groupby(terms, key=lambda term: term.n_groups):
            first = len(slots)
            slots += [slot for term in alike for slot in range(term.slots.start, term.slots.stop)]
            _, cells, groups = np.unique(effects.columns[:, slots[-1]], True, True)
            place, columns = slice(first, len(slots)), effects.columns[cells][:, slots]
            self.levels.append(Level(place, groups[effects.cells], outer[cells], columns))
            outer = groups
        self.slots = np.array(slots)
        """The slot in `RandomEffects` of each effect."""
        self.sizes = np.bincount(self.levels[-1].groups)
        """The rows in each innermost group."""
        self._order = np.argsort(self.levels[-1].groups, kind="stable")
        self._ends = np.cumsum(self.sizes)

    def rows_of(self, groups: Array) -> tuple[Array, Array]:
        """The rows of some innermost groups, and the position of each row's group among those."""
        sizes = self.sizes[groups]
        members = np.arange(len(groups)).repeat(sizes)
        shifts = self._ends[groups] - np.cumsum(sizes)
        return self._order[np.arange(len(members)) + shifts[members]], members

    def approximations(self, a: Array, w: Array, u: Array, width: float) -> list[Approximation]:
        """At the mode ``u``, from the rows' loadings and weights and the width of the link."""
        gram, found = sums_by(self.levels[-1].groups, a[:, :, None] * (a.T * w).T[:, None]), []
        for own, groups, parents, columns in reversed(self.levels):
            outer, inner, modes = slice(own.start), a[:, own.stop :], u[columns]
            precisions, axes = np.linalg.eigh(gram[:, own, own])
            precisions = np.maximum(precisions, 0.0) + 1
            slopes = -(axes / precisions[:, None]) @ axes.mT @ gram[:, own, outer]
            intercepts = modes[:, own, None] - slopes @ modes[:, outer, None]
            widths = np.sqrt(width**2 + _SMOOTHING**2 * np.vecdot(inner, inner))
            crossed = np.abs(a[:, None, own] @ axes[groups])[:, 0] / widths[:, None]
            steepness = np.zeros_like(precisions)
            np.maximum.at(steepness, groups, crossed)
            means = np.concatenate([intercepts, slopes], axis=2)
            found.append(Approximation(means, precisions, axes, steepness / np.sqrt(precisions)))
            gram = sums_by(parents, gram[:, outer, outer] + gram[:, outer, own] @ slopes)
        return found[::-1]


def sums_by(groups: Array, values: Array, count: int | None = None) -> Array:
    """The sum of the values in each group, along the first axis."""
    n_rows, count = len(groups), count or groups.max() + 1
    members = sparse.csc_array((np.ones(n_rows), groups, np.arange(n_rows + 1)), (count, n_rows))
    return (members @ values.reshape(n_rows, -1)).reshape(count, *values.shape[1:])
