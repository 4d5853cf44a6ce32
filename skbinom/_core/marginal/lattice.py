"""The trapezoid rule on a box for each group, with a size and a spacing that suit the group.

For a smooth integrand on the whole line the rule converges geometrically (Trefethen and Weideman
2014). A group with one outcome and a wide prior has a posterior that ends in a cliff, where
Gauss-Hermite nodes are far too thinly spread. Here each axis has as many nodes as it needs. The
rule's error is the integrand's Fourier transform at the frequency of the nodes. The nodes give
the transform at a lower frequency, and from there on it falls at least as a cliff's does.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from .averaging import latent_scale
from .hierarchy import Approximation

# The frequency at which the transform is measured, in radians from one node to the next. It is
# near the highest that the nodes can show.
_FREQUENCY = 0.8 * np.pi
# The numbers of nodes on an axis. They are few, so that many groups share each shape of lattice.
_COUNTS = np.unique(np.geomspace(7, 2**14, 50).round().astype(int))
# The most nodes that one group has along all its own axes together.
_MOST_NODES = 2**16
# A box serves while it is this near to its depth, and its spacing is at most so much too wide.
_DEPTH_SLACK, _SPACING_SLACK = 0.4, 1.15
# The most by which one revision lengthens a side, shortens the spacing, and widens the spacing.
_LONGER, _FINER, _COARSER = 2.5, 2.5, 1.5
# A cliff's transform is taken over so many of the link's scales, and read at this share.
_SPAN, _FAINT = 64, 1e-4


class Fineness(NamedTuple):
    depth: float
    """A box ends where the density has fallen as a normal one does in so many deviations."""
    spacing: float
    """Of the nodes for a normal density, in standard deviations."""
    error: float
    """The share of a group's integral that a cliff may cost."""


FINENESS = (
    Fineness(4.4, 1.12, 1e-4),
    Fineness(5.3, 0.98, 2e-6),
    Fineness(6.0, 0.85, 2e-8),
    Fineness(6.7, 0.75, 1e-10),
)
"""From a rule that serves for the first steps of a climb, to one that is exact to rounding."""


def cliff_width(link: Link, trials: float) -> float:
    """The rate at which the log of a cliff's Fourier transform falls, in a group of that size.

    The cliff is the chance that several trials all have one outcome. Only some of a group's
    trials lie at its edge, and their number is taken to be the root of them all.
    """
    span, count = _SPAN * latent_scale(link), max(trials, 1.0) ** 0.5
    eta = link.quantile(0.5) + np.linspace(-span / 2, span / 2, 32 * _SPAN, endpoint=False)
    log_p, log_q, rise, fall = link.tails(eta)
    slopes = np.nan_to_num([np.exp(count * log_p) * rise, np.exp(count * log_q) * fall])
    transforms = np.abs(np.fft.rfft(slopes))
    faint = np.flatnonzero((transforms > _FAINT * transforms[:, :1]).any(axis=0))[-1] + 1
    return float(-np.log(_FAINT) / (2 * np.pi * faint / span))


@lru_cache(16)
def nodes(counts: tuple[int, ...]) -> Array:
    """A row for each node of a lattice from -1 to 1, after a 1. The last axis runs fastest."""
    grid = np.ones((*counts, 1 + len(counts)))
    for axis, count in enumerate(counts):
        grid[..., 1 + axis] = np.linspace(-1, 1, count).reshape(-1, *[1] * (len(counts) - 1 - axis))
    return grid.reshape(-1, 1 + len(counts))


class Lattices(NamedTuple):
    """The nodes of some groups of a level: each of their own, at each of those around them."""

    counts: tuple[int, ...]
    frames: Array
    """For each group, what takes a row of `nodes` to 1 and the effects, outermost first."""
    log_priors: Array
    """The prior's mass at each group's nodes, given the effects around it."""


class Boxes(NamedTuple):
    """For each group and axis, in standard deviations of the normal approximation."""

    low: Array
    high: Array
    spacing: Array

    @classmethod
    def first(cls, normal: Approximation, fineness: Fineness) -> Boxes:
        """Those that suit the normal approximation itself."""
        depth = _depths(normal, fineness)
        return cls(-depth, depth, np.full(depth.shape, fineness.spacing))

    def refined(self, old: Fineness, new: Fineness) -> Boxes:
        """A first guess at the boxes of another fineness."""
        longer, closer = new.depth / old.depth, new.spacing / old.spacing
        return Boxes(self.low * longer, self.high * longer, self.spacing * closer)

    def take(self, groups: Any) -> Boxes:
        return Boxes(*(field[groups] for field in self))

    def mirrored(self, is_reversed: Array) -> Boxes:
        """A copy, along axes of which some now point the other way."""
        low, high = np.where(is_reversed, [-self.high, -self.low], [self.low, self.high])
        return Boxes(low, high, self.spacing.copy())

    def counts(self) -> Array:
        """The nodes on each axis."""
        wanted = (self.high - self.low) / self.spacing + 1
        excess = np.maximum(wanted.prod(axis=1, keepdims=True) / _MOST_NODES, 1.0)
        wanted /= excess ** (1 / wanted.shape[1])
        return _COUNTS[np.searchsorted(_COUNTS[:-1], wanted.round())]

    def lattices(self, normal: Approximation, around: Array, counts: tuple[int, ...]) -> Lattices:
        """With ``counts`` nodes for the effects of every level, within the frames ``around``."""
        first, size, sides = around.shape[1], 1 + len(counts), self.high - self.low
        axes = normal.axes / np.sqrt(normal.precisions)[:, None]
        frames = np.zeros((len(around), size, size))
        frames[:, :first, :first], frames[:, first:, :first] = around, normal.means @ around
        frames[:, first:, 0] += np.vecdot(axes, (self.high + self.low)[:, None] / 2)
        frames[:, first:, first:] = axes * sides[:, None] / 2
        cells = sides / np.subtract(counts[first - 1 :], 1) / np.sqrt(2 * np.pi * normal.precisions)
        effects = frames[:, first:] @ nodes(counts).T
        squares = np.einsum("gjn,gjn->gn", effects, effects)
        return Lattices(counts, frames, np.log(cells).sum(axis=1, keepdims=True) - squares / 2)

    def revised(
        self, mass: Array, normal: Approximation, fineness: Fineness
    ) -> tuple[Boxes, Array]:
        """The boxes that the posterior calls for, and which groups' present ones do not serve.

        ``mass`` is by group, by node of the groups around it, and then along each axis.
        """
        counts, depths = mass.shape[2:], _depths(normal, fineness)
        below, above, edges, transforms = np.empty((4, *depths.shape))
        for axis, count in enumerate(counts):
            lines = np.moveaxis(mass, 2 + axis, -1).reshape(len(mass), -1, count)
            sums = lines.sum(axis=1)
            falls = np.sqrt(2 * np.log(sums.max(axis=1, keepdims=True) / sums))
            below[:, axis] = _extension(falls, depths[:, axis])
            above[:, axis] = _extension(falls[:, ::-1], depths[:, axis])
            edges[:, axis] = np.minimum(falls[:, 0], falls[:, -1])
            transforms[:, axis] = np.abs((lines @ _waves(count)).view(complex)).sum(axis=(1, 2))

        spacing, logs = (self.high - self.low) / np.subtract(counts, 1), np.log(transforms)
        # The log of a transform goes as the frequency's square for a normal density, and as the
        # frequency for a cliff.
        as_normal = fineness.spacing * np.sqrt(-2 * np.minimum(logs, 0.0)) / _FREQUENCY
        log_errors = logs - (2 * np.pi - _FREQUENCY) / (normal.steepness * spacing)
        as_cliff = np.maximum(log_errors / np.log(fineness.error), 0.0)
        change = np.minimum(as_normal, np.minimum(as_cliff, np.sqrt(as_cliff)))
        failed = edges < depths - _DEPTH_SLACK
        if np.prod(counts) < _MOST_NODES / 2:
            failed |= change < 1 / _SPACING_SLACK
        low, high = self.low - below * spacing, self.high + above * spacing
        return Boxes(low, high, spacing * np.clip(change, 1 / _FINER, _COARSER)), failed.any(axis=1)


def _depths(normal: Approximation, fineness: Fineness) -> Array:
    """The curvature of a large group is a small difference of large moments, so it goes deeper."""
    return np.sqrt(fineness.depth**2 + 2 * np.log(normal.precisions))


def _extension(falls: Array, depths: Array) -> Array:
    """By how many nodes to move the first end outwards, from the depth at each node."""
    first, to_peak = np.argmax(falls < depths[:, None], axis=1), np.argmin(falls, axis=1)
    longer = np.minimum((depths / falls[:, 0]) ** 1.5, _LONGER) - 1
    return np.where(first > 0, 1 - first, longer * np.maximum(to_peak, falls.shape[1] / 4))


@lru_cache(len(_COUNTS))
def _waves(count: int) -> Array:
    phases = _FREQUENCY * np.arange(count)
    return np.column_stack([np.cos(phases), np.sin(phases)])


class Conditioned(NamedTuple):
    """The posterior of some groups' own effects, at each node of the groups around them."""

    log_integrals: Array
    shares: Array
    """Of each of a group's own nodes."""

    @classmethod
    def of(cls, logs: Array, n_outer: int) -> Conditioned:
        """From the log of each node's term of the sum."""
        logs = logs.reshape(len(logs), n_outer, -1)
        peaks = logs.max(axis=2, keepdims=True)
        terms = np.exp(logs - peaks)
        sums = terms.sum(axis=2, keepdims=True)
        return cls((peaks + np.log(sums))[..., 0], terms / sums)

    def averaged(self, scores: Array, outer: Array) -> tuple[Array, Array]:
        """The scores' mean at each outer node, and their variance about it, summed over groups.

        ``scores`` are by group, parameter and node, and ``outer`` is the outer nodes' mass.
        """
        scores = scores.reshape(*scores.shape[:2], *self.shares.shape[1:])
        means = np.vecdot(scores, self.shares[:, None])
        spread = scores - means[..., None]
        spread *= np.sqrt(self.shares * outer[..., None])[:, None]
        spread = spread.reshape(*scores.shape[:2], -1)
        return means, (spread @ spread.mT).sum(axis=0)
