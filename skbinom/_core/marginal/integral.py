"""The likelihood itself, where the groups are nested and each row has only a few effects.

The integral is taken a level at a time from the inside out (Rabe-Hesketh, Skrondal and Pickles
2005), on the boxes of `lattice`. Its gradient is the posterior mean of the score, and its
curvature the mean information less the variance of the score (Louis 1982).
"""

import math
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from ..._typing import Array
from ..data.design import Block, add
from ..optimize.objective import Need, Point
from ..threads import thread_map
from .hierarchy import Approximation, Hierarchy, sums_by
from .laplace import Conditional, Laplace
from .lattice import FINENESS, Boxes, Conditioned, Lattices, cliff_width
from .node_sums import CELLS, Linear, NodeSums

# Boxes settle in two or three revisions, and a side can grow six hundredfold in this many.
_REVISIONS = 8
# A row at a node takes about as long as this many cells of a plain pass.
_NODE_WORK = 30
# The outer levels are done again if new inner boxes move an integral by so many of its errors.
_STALE = 30
# A trial that is so much lower will be taken back, and its boxes would suit no other point.
_ASTRAY = 10.0
# What lies around the outermost groups: one node, with all the mass.
_WHOLE = Lattices((), np.ones((1, 1, 1)), np.zeros((1, 1)))

Batch = tuple[Array, tuple[int, ...]]
"""Innermost groups, and the numbers of nodes on their own axes."""


class Integral(Laplace):
    """An instance remembers its boxes, which changes a result by no more than the rule's error."""

    def __init__(self, likelihood: Laplace, rung: int) -> None:
        """``rung`` is a position in `FINENESS`."""
        super().__init__(
            likelihood.family, likelihood.block, likelihood.directions, likelihood.effects
        )
        self.hierarchy, self.rung, self.latest = Hierarchy(self.effects), rung, likelihood.latest
        self.width = cliff_width(
            self.family.link, self.block.trials.sum() / len(self.hierarchy.sizes)
        )
        self.boxes: list[Boxes] = []
        self.normals: list[Approximation] = []
        self.value = -np.inf
        """Where those were found."""

    @property
    def method(self) -> int:  # type: ignore[override]
        """The most nodes along any one axis."""
        return max((int(boxes.counts().max()) for boxes in self.boxes), default=1)

    @property
    def noise(self) -> float:  # type: ignore[override]
        return FINENESS[self.rung].error * len(self.hierarchy.sizes)

    def on(self, block: Block, directions: Array) -> Self:
        other = super().on(block, directions)
        other.value = -np.inf
        return other

    def at_rung(self, rung: int) -> Self:
        other = copy(self)
        other.rung = rung
        other.boxes = [boxes.refined(FINENESS[self.rung], FINENESS[rung]) for boxes in self.boxes]
        return other

    def __call__(self, parameters: Array, need: Need = Need.GRADIENT) -> Point:
        if (given := self.conditional(parameters)) is None:
            return Point(parameters, -np.inf, np.full(len(parameters), np.nan))
        sweep = _Sweep(self, given, need is not Need.GRADIENT)
        value, by_row, by_factor, curvature = sweep.integrate()
        if value > self.value - _ASTRAY:
            self.boxes, self.normals, self.value = sweep.boxes, sweep.normals, value
        fixed = self.block.z.project(by_row) @ self.directions
        return Point(parameters, value, np.append(fixed, by_factor), curvature)


class _Sweep:
    """One evaluation. Its lists run over the levels, outermost first."""

    def __init__(self, integral: Integral, given: Conditional, with_curvature: bool) -> None:
        self.hierarchy, self.levels = integral.hierarchy, integral.hierarchy.levels
        self.fineness, self.with_curvature = FINENESS[integral.rung], with_curvature
        self.linear = Linear.at(integral, self.hierarchy, given)
        a, w = self.linear.loadings[:, 1:], np.maximum(given.mode.rows.weights, 0.0)
        self.normals = self.hierarchy.approximations(a, w, given.u, integral.width)
        self.boxes = [Boxes.first(normal, self.fineness) for normal in self.normals]
        for k, (boxes, before) in enumerate(zip(integral.boxes, integral.normals, strict=False)):
            self.boxes[k] = boxes.mirrored(np.vecdot(self.normals[k].axes.mT, before.axes.mT) < 0)
        self.around, self.masses = [_WHOLE], [np.ones((1, 1))]
        """The lattices around each level, and the posterior's mass at their nodes."""

    def integrate(self) -> tuple[float, Array, Array, Array | None]:
        """The value, the derivatives in each row's offset and in ``theta``, and the curvature."""
        for left in reversed(range(_REVISIONS)):
            rough = self._settle_outer_levels() if len(self.levels) > 1 else None
            logs, means, by_row, by_factor, information = self._innermost()
            mass = self.masses[-1][self.levels[-1].parents]
            if rough is None or not left:
                break
            if not np.vecdot(mass, np.abs(logs - rough)).max() > _STALE * self.fineness.error:
                break
        for k, posterior in self._outwards(logs):
            logs = posterior.log_integrals
            if self.with_curvature:
                scores = sums_by(self.levels[k + 1].parents, means)
                means, variance = posterior.averaged(scores, self.masses[k][self.levels[k].parents])
                information = information - variance
        return float(logs.sum()), by_row, by_factor, information

    def _lattices(self, k: int, groups: Any, counts: tuple[int, ...]) -> Lattices:
        around, boxes = self.around[k], self.boxes[k].take(groups)
        frames = around.frames[self.levels[k].parents[groups]]
        return boxes.lattices(self.normals[k].take(groups), frames, around.counts + counts)

    def _outwards(self, logs: Array) -> Iterator[tuple[int, Conditioned]]:
        """Each outer level and its posterior, from the log integrals of the innermost groups."""
        for k in reversed(range(len(self.levels) - 1)):
            logs = sums_by(self.levels[k + 1].parents, logs) + self.around[k + 1].log_priors
            yield k, (posterior := Conditioned.of(logs, math.prod(self.around[k].counts)))
            logs = posterior.log_integrals

    def _settle_outer_levels(self) -> Array:
        """Find their lattices and masses. Returns the innermost log integrals that gave those."""
        everyone, outer = np.arange(len(self.hierarchy.sizes)), range(len(self.levels) - 1)
        for _ in range(_REVISIONS):
            del self.around[1:], self.masses[1:]
            for k in outer:
                counts = tuple(self.boxes[k].counts().max(axis=0).tolist())
                self.around.append(self._lattices(k, slice(None), counts))
            logs = np.empty((len(everyone), math.prod(self.around[-1].counts)))
            for groups, found in self._map(self._log_integrals, everyone):
                logs[groups] = found
            posteriors, serves = dict(self._outwards(logs)), True
            for k in outer:
                mass = self.masses[k][self.levels[k].parents, :, None] * posteriors[k].shares
                self.masses.append(mass.reshape(len(mass), -1))
                counts = self.around[k + 1].counts[self.levels[k].effects]
                mass = mass.reshape(*mass.shape[:2], *counts)
                self.boxes[k], failed = self.boxes[k].revised(mass, self.normals[k], self.fineness)
                serves &= not failed.any()
            if serves:
                break
        return logs

    def _map(self, function: Any, groups: Array) -> Iterator[Any]:
        """A function of each `Batch` of some innermost groups."""
        counts, sizes = self.boxes[-1].take(groups).counts(), self.hierarchy.sizes[groups]
        cells = sizes * counts.prod(axis=1) * math.prod(self.around[-1].counts)
        shapes, batches = np.ravel_multi_index(tuple(counts.T), counts.max(axis=0) + 1), []
        for shape in np.unique(shapes):
            alike = np.flatnonzero(shapes == shape)
            cuts = np.flatnonzero(np.diff(np.cumsum(cells[alike]) // CELLS)) + 1
            own = tuple(counts[alike[0]].tolist())
            batches += [(some, own) for some in np.split(groups[alike], cuts)]
        return thread_map(function, batches, _NODE_WORK * cells.sum())

    def _conditioned(self, batch: Batch) -> tuple[NodeSums, Conditioned]:
        lattices = self._lattices(len(self.levels) - 1, *batch)
        sums = NodeSums(self.linear, *self.hierarchy.rows_of(batch[0]), lattices)
        logs = sums.log_likelihoods() + lattices.log_priors
        return sums, Conditioned.of(logs, math.prod(self.around[-1].counts))

    def _log_integrals(self, batch: Batch) -> tuple[Array, Array]:
        return batch[0], self._conditioned(batch)[1].log_integrals

    def _innermost(self) -> tuple[Array, Array, Array, Array, Array | None]:
        """Each group's log integral and mean score at the outer nodes, and the derivatives."""
        todo, n_outer = np.arange(len(self.hierarchy.sizes)), self.masses[-1].shape[1]
        size = len(self.linear.kinds) if self.with_curvature else 0
        logs, means = np.empty((len(todo), n_outer)), np.empty((len(todo), size, n_outer))
        by_row, boxes = np.zeros(len(self.linear.loadings)), self.boxes[-1]

        def work(may_fail: bool, batch: Batch) -> tuple[Array, list[Any]]:
            """The groups to be done again, and the sums over the others."""
            (groups, counts), (sums, posterior) = batch, self._conditioned(batch)
            outer = self.masses[-1][self.levels[-1].parents[groups]]
            mass, logs[groups] = outer[..., None] * posterior.shares, posterior.log_integrals
            revised, failed = boxes.take(groups).revised(
                mass.reshape(*outer.shape, *counts), self.normals[-1].take(groups), self.fineness
            )
            boxes.low[groups], boxes.high[groups], boxes.spacing[groups] = revised
            if (failed := failed & may_fail).all():
                return groups, []
            mass[failed], outer[failed] = 0.0, 0.0
            found = sums.moments(mass.reshape(len(groups), -1), by_row, self.with_curvature)
            if not self.with_curvature:
                return groups[failed], [(found.by_factor, None)]
            means[groups], variance = posterior.averaged(found.scores, outer)
            return groups[failed], [(found.by_factor, found.information - variance)]

        totals: list[Any] = []
        for left in reversed(range(_REVISIONS)):
            again = []
            for failed, sums in self._map(partial(work, left > 0), todo):
                again.append(failed)
                totals = [add(totals + sums)] if sums else totals
            if not (todo := np.concatenate(again)).size:
                break
        by_factor, information = totals[0]
        return logs, means, by_row, by_factor, information
