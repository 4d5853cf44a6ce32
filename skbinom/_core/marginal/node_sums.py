"""The rows of a mixed model at the nodes of their groups, summed into moments."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array
from ..data.design import Block, add
from ..linalg.matrix import chunks
from ..model.family import Rows
from .hierarchy import Hierarchy, sums_by
from .laplace import Conditional, Laplace
from .lattice import Lattices, nodes

# Rows times nodes at a time: few enough for the temporaries to stay in cache.
CELLS = 2**15


class Linear(NamedTuple):
    """How the rows' ``eta`` depends on their effects, and on the parameters."""

    likelihood: Laplace
    loadings: Array
    """What each row multiplies 1 and its effects by."""
    slots: Array
    """For each entry of ``theta``, the column of ``Z`` that it multiplies."""
    kinds: Array
    """For each parameter, which of 1 and the effects it multiplies."""

    @classmethod
    def at(cls, likelihood: Laplace, hierarchy: Hierarchy, given: Conditional) -> Linear:
        p, (slots, columns) = likelihood.n_fixed, np.nonzero(likelihood.effects.free)
        fixed = likelihood.block.eta(likelihood.directions @ given.parameters[:p])
        kinds = np.append(np.zeros(p, dtype=int), 1 + np.argsort(hierarchy.slots)[columns])
        return cls(
            likelihood, np.column_stack([fixed, given.a.a[:, hierarchy.slots]]), slots, kinds
        )


class Moments(NamedTuple):
    """Sums over rows of what the posterior expects."""

    by_factor: Any
    """The score of ``theta``."""
    information: Any = None
    scores: Any = None
    """Not averaged: the score of each parameter in each group, at each node."""


class NodeSums:
    """Some innermost groups whose lattices have one shape."""

    def __init__(self, linear: Linear, rows: Array, members: Array, lattices: Lattices) -> None:
        self.linear, self.rows, self.members, self.frames = linear, rows, members, lattices.frames
        self.x = nodes(lattices.counts)

    def _evaluate(self, piece: slice) -> tuple[Array, Array, Rows]:
        rows, members, likelihood = self.rows[piece], self.members[piece], self.linear.likelihood
        z, successes, failures, *_ = likelihood.block
        eta = (self.linear.loadings[rows, None] @ self.frames[members])[:, 0] @ self.x.T
        block = Block(z, successes[rows, None], failures[rows, None], None)
        return rows, members, likelihood.family.at(block, eta)

    @cached_property
    def _whole(self) -> tuple[Array, Array, Rows]:
        return self._evaluate(slice(None))

    def _pieces(self) -> Iterator[tuple[Array, Array, Rows]]:
        """Rows, their groups, and their likelihood at every node. A large group is not kept."""
        pieces = chunks(len(self.rows), len(self.x), 2 * CELLS, least=1)
        return iter([self._whole]) if len(pieces) == 1 else map(self._evaluate, pieces)

    def log_likelihoods(self) -> Array:
        """Of each group at each node."""
        return add(sums_by(own, at.values, len(self.frames)) for _, own, at in self._pieces())

    def moments(self, mass: Array, by_row: Array, with_curvature: bool) -> Moments:
        """Under each group's ``mass`` at its nodes. The rows' scores are added to ``by_row``."""
        (likelihood, _, slots, kinds), x = self.linear, self.x
        p, size = likelihood.n_fixed, len(kinds)

        def terms(rows: Array, own: Array, at: Rows) -> Moments:
            share, frames, z = mass[own], self.frames[own], likelihood.effects.z[rows]
            firsts = np.vecdot(frames, ((share * at.score) @ x)[:, None])
            by_row[rows] += firsts[:, 0]
            by_factor = (z.T @ firsts)[slots, kinds[p:]]
            if not with_curvature:
                return Moments(by_factor)
            seconds = frames @ ((share * at.weights) @ self._products).reshape(frames.shape)
            seconds = seconds @ frames.mT
            columns = np.hstack(
                [likelihood.block.z.rows(rows).times(likelihood.directions), z[:, slots]]
            )
            information = np.empty((size, size))
            for kind in range(x.shape[1]):
                weighted = columns * seconds[:, kind, kinds]
                information[kinds == kind] = columns[:, kinds == kind].T @ weighted
            places, ends = own[:, None] * size + np.arange(size), np.arange(len(own) + 1) * size
            shape = len(mass) * size, len(own)
            spread = sparse.csc_array((columns.ravel(), places.ravel(), ends), shape)
            return Moments(by_factor, information, (spread @ at.score).reshape(len(mass), size, -1))

        found = Moments(*add(terms(*piece) for piece in self._pieces()))
        if with_curvature:
            found.scores[:, p:] *= self.frames[:, kinds[p:]] @ x.T
        return found

    @cached_property
    def _products(self) -> Array:
        return (self.x[:, :, None] * self.x[:, None]).reshape(len(self.x), -1)
