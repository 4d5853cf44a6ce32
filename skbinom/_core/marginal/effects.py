"""The random effects' matrix ``Z``, and ``A = Z Lambda``, whose effects are standard normal.

As in lme4 (Bates et al. 2015), a term's covariance is ``Lambda Lambda'``, and the parameters
``theta`` are the lower triangles of the terms' ``Lambda``. They need no bounds, since a column
and its negative give the same covariance, so a variance of zero is an ordinary stationary point.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._typing import Array
from .elimination import Elimination, Pattern, loops

# A matrix of this many effects takes 0.3 GB, and a fit holds three and factors dozens.
MAX_CROSSED = 6000
# A column lies in a span if less than this share of it is outside.
_SAME_SPAN = 1e-9


class Grouped(NamedTuple):
    """Some columns, whose coefficients are drawn together for each group."""

    codes: Array
    """Each row's group."""
    n_groups: int
    columns: Array

    def is_nested_in(self, other: Grouped) -> bool:
        parents = np.empty(self.n_groups, dtype=other.codes.dtype)
        parents[self.codes] = other.codes
        return np.array_equal(parents[self.codes], other.codes)

    def is_within(self, other: Grouped) -> bool:
        """Whether the other term has the same groups, and columns that span these."""
        if self.n_groups != other.n_groups or not self.is_nested_in(other):
            return False
        basis = np.linalg.qr(other.columns)[0]
        rest = self.columns - basis @ (basis.T @ self.columns)
        lengths = np.linalg.norm([rest, self.columns], axis=1)
        return bool((lengths[0] <= _SAME_SPAN * lengths[1]).all())


class Placed(NamedTuple):
    """Where a term lies in `RandomEffects`."""

    slots: slice
    """Among each row's entries."""
    effects: slice
    """Among the effects, which run group by group."""
    whitening: Array
    """The term's columns times this are orthonormal over the trials, so that no scale or origin
    of a slope troubles the fit."""

    @property
    def n_groups(self) -> int:
        return (self.effects.stop - self.effects.start) // len(self.whitening)

    def by_group(self, effects: Array) -> Array:
        """The term's part of a value for each effect, with a row for each group."""
        part = effects[self.effects]
        return part.reshape(self.n_groups, len(self.whitening), *part.shape[1:])


def elimination_order(terms: Sequence[Grouped]) -> tuple[list[int], list[int]]:
    """The largest term with those in which it is nested, from the inside out; and the rest."""
    chain: list[int] = []
    crossed: list[int] = []
    for index in sorted(range(len(terms)), key=lambda index: -terms[index].n_groups):
        is_next = not chain or terms[chain[-1]].is_nested_in(terms[index])
        (chain if is_next else crossed).append(index)
    return chain, crossed


class RandomEffects:
    """The rows of ``Z``. Rows that share all their groups form a cell, and share their indices."""

    axes: list[Array] | None = None
    """Those to which the terms were `turned`, if they were."""

    def __init__(self, terms: Sequence[Grouped], trials: Array) -> None:
        chain, crossed = elimination_order(terms)
        n_crossed = sum(terms[t].n_groups * terms[t].columns.shape[1] for t in crossed)
        if n_crossed > MAX_CROSSED:
            raise ValueError(
                f"{n_crossed:,} random effects are crossed with the largest term, and the limit "
                f"is {MAX_CROSSED:,}. Merge rare levels of the smaller factors, or drop a term."
            )
        cells = terms[chain[0]].codes if chain and not crossed else np.arange(len(trials))
        self.cells = cells.astype(np.uint32)
        self.width = sum(term.columns.shape[1] for term in terms)
        self.z = np.empty((len(trials), self.width))
        self.columns = np.empty((cells.max() + 1, self.width), dtype=np.uint32)
        placed, slot, self.size = {}, 0, 0
        for index in chain + crossed:
            codes, n_groups, columns = terms[index]
            width = columns.shape[1]
            slots, effects = (
                slice(slot, slot + width),
                slice(self.size, self.size + n_groups * width),
            )
            placed[index] = Placed(slots, effects, _whitening(columns, trials))
            self.z[:, slots] = np.dot(columns, placed[index].whitening)
            groups = np.empty(len(self.columns), dtype=int)
            groups[cells] = codes
            self.columns[:, slots] = self.size + width * groups[:, None] + np.arange(width)
            slot, self.size = slots.stop, effects.stop
        self.terms = [placed[index] for index in range(len(terms))]
        self.pattern = Pattern.of(self.columns, self.size - n_crossed, self.size)
        self.free = np.zeros((self.width, self.width), dtype=bool)
        """The entries of ``Lambda`` that are parameters."""
        for term in self.terms:
            self.free[term.slots, term.slots] = np.tri(len(term.whitening))

    def factor(self, theta: Array) -> Array:
        """The terms' ``Lambda``, as the blocks of one matrix."""
        factor = np.zeros(self.free.shape)
        factor[self.free] = theta
        return factor

    def roots(self, theta: Array) -> list[Array]:
        """For each term, a root of its covariance in the units of its own columns."""
        factor = self.factor(theta)
        return [term.whitening @ factor[term.slots, term.slots] for term in self.terms]

    def scaled(self, theta: Array) -> Loadings:
        return Loadings(self, np.dot(self.z, self.factor(theta)))

    def conditional(self, theta: Array, u: Array) -> list[Array]:
        """Each term's effects in the units of its own columns, with a row for each group."""
        pairs = zip(self.terms, self.roots(theta), strict=True)
        return [term.by_group(u) @ root.T for term, root in pairs]

    def conditional_sds(self, theta: Array, factor: Elimination) -> list[Array]:
        """Their standard deviations given the data, with the parameters taken as known."""
        sds = []
        for term, root in zip(self.terms, self.roots(theta), strict=True):
            j, k = np.indices(root.shape)
            # A group's own effects come first below the diagonal of each of its columns.
            at = term.by_group(self.pattern.diagonal)[:, np.minimum(j, k)] + np.abs(j - k)
            sds.append(np.sqrt(np.vecdot(root @ factor.selected_inverse[at], root)))
        return sds

    def spread(self, theta: Array, sums: Array) -> Array:
        """``Lambda'`` times a value for each effect."""
        factor, spread = self.factor(theta), np.empty(self.size)
        for term in self.terms:
            spread[term.effects] = (term.by_group(sums) @ factor[term.slots, term.slots]).ravel()
        return spread

    def turned(self, axes: Sequence[Array]) -> RandomEffects:
        """The same effects, with each term's columns rotated to some orthonormal axes."""
        other = copy(self)
        other.z, other.terms, other.axes = self.z.copy(), [], list(axes)
        for term, own in zip(self.terms, axes, strict=True):
            other.z[:, term.slots] = self.z[:, term.slots] @ own
            other.terms.append(term._replace(whitening=term.whitening @ own))
        return other

    def principal(self, theta: Array) -> tuple[RandomEffects, Array]:
        """The effects along their principal axes, largest first, and ``theta`` there.

        After a small first variance, the later entries of ``Lambda`` lie on a curved ridge.
        """
        factor = self.factor(theta)
        axes, sds, _ = zip(
            *(np.linalg.svd(factor[t.slots, t.slots]) for t in self.terms), strict=True
        )
        for term, own in zip(self.terms, sds, strict=True):
            factor[term.slots, term.slots] = np.diag(own)
        return self.turned(axes), factor[self.free]

    def moments(self, r: Array, u: Array) -> Array:
        """The derivative of ``r' Z Lambda u`` in ``Lambda``."""
        sums, moments = Loadings(self, self.z).project(r), np.zeros(self.free.shape)
        for term in self.terms:
            moments[term.slots, term.slots] = term.by_group(sums).T @ term.by_group(u)
        return moments


def _whitening(columns: Array, trials: Array) -> Array:
    weighted = columns * np.sqrt(trials / trials.sum())[:, None]
    upper = np.asarray(np.linalg.qr(weighted, mode="r"))
    return linalg.inv(upper * np.sign(upper.diagonal())[:, None], check_finite=False)


@dataclass(frozen=True)
class Loadings:
    """A matrix that has the entries ``a`` where ``Z`` has its own."""

    effects: RandomEffects
    a: Array

    def times(self, u: Array) -> Array:
        return loops().times(self.effects.cells, self.effects.columns, self.a, u)

    def project(self, r: Array) -> Array:
        effects = self.effects
        return loops().project(effects.cells, effects.columns, self.a, r, effects.size)

    def factor_at(self, w: Array) -> Elimination | None:
        """``H = A' diag(w) A + I``, factored."""
        cells, pattern = self.effects.cells, self.effects.pattern
        return pattern.factor(loops().gram(cells, pattern.positions, self.a, w, pattern.starts[-1]))

    def leverages(self, factor: Elimination) -> tuple[Array, Array]:
        """The diagonal of ``A H^-1 A'``, and the transposed entries of ``A H^-1`` that give it."""
        cells, positions = self.effects.cells, self.effects.pattern.positions
        solved = loops().solved_rows(cells, positions, self.a, factor.selected_inverse)
        return np.einsum("ij,ji->i", self.a, solved), solved
