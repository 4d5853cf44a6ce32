"""How a column is laid on nodes: a number between two knots, and a level on one of its own.

A function of the column is a value at each node. Its prior is a `Basis`: independent normal
coefficients, whose variances are a sum of a few known spectra, each with an unknown multiple.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._typing import Array

# A column with more distinct values is summarised by this many, far more than it has knots.
_SUMMARY_SIZE = 2048
# A tie takes the room of about this many knots, so that the rest go where they can be used.
_TIE_ROOM = 1.5
# In a pair, a straight line's prior variance beside a random walk's.
_LINE_SHARE = 0.25
# The distance between two knots is that of their ranks, unless that of their values, as a share
# of the range, is this many times greater. It frees a curve in a gap or a tail, where rows are few.
_SPARSE = 2.0
# A tail or a gap gets more knots if it is longer than this share of the range: a gap so many, and
# a tail one at each of these shares of the trials, if so many trials lie past it.
_LONG, _GAP_KNOTS, _TAIL_SHARES, _TAIL_TRIALS = 0.2, 3, (0.01, 0.002), 5
# A tail is the last this share of the trials. In a gap, or a tail that takes this share of the
# range, a curve may depart from the shape that it has elsewhere.
_TAIL, _FAR = 0.02, 0.5


class Basis(NamedTuple):
    table: Array | None
    """A row for each node and a column for each coefficient; None stands for the identity."""
    spectra: dict[str, Array]
    """For each kind of shape, every coefficient's prior variance per unit of that kind."""


class Distribution(NamedTuple):
    """The distinct values of a numeric column, in order, with their trials."""

    values: Array
    trials: Array
    missing: float

    @classmethod
    def of(cls, x: Array, trials: Array | None) -> Distribution:
        totals: Array
        if trials is None:
            values, totals = np.unique(x, return_counts=True)
        else:
            values, inverse = np.unique(x, return_inverse=True)
            totals = np.bincount(inverse, trials)
        finite = np.isfinite(values) & (totals > 0)
        missing = float(totals[np.isnan(values)].sum())
        values, totals = values[finite], totals[finite].astype(float)
        if len(values) > _SUMMARY_SIZE:
            below = np.cumsum(totals)
            kept = np.unique(np.searchsorted(below, np.linspace(0, below[-1], _SUMMARY_SIZE)))
            values, totals = values[kept], np.diff(below[kept], prepend=0)
        return cls(values, totals, missing)

    def axis(self, count: int) -> Knots:
        """Up to ``count`` knots at quantiles, closer together in the tails."""
        shares = self.trials / self.trials.sum()
        kept = np.arange(len(shares))
        if len(shares) > count:
            most = _TIE_ROOM / count
            room = np.cumsum(np.minimum(shares, most * np.minimum(shares, most).sum()))
            even = np.linspace(0, 1, count)
            quantiles = (even + np.sin(np.pi / 2 * even) ** 2) / 2
            kept = np.unique(np.searchsorted(room, quantiles * room[-1]))
        return self.through(self.values[kept])

    def curve(self, count: int, steps: Sequence[tuple[float, float]] = ()) -> Knots:
        """Those of `axis`, and a few more for long gaps and tails."""
        knots = self.axis(count).knots
        if len(knots) < len(self.values):
            places, below = _unit(self.values), np.cumsum(self.trials)
            beyond = np.array([share * below[-1] for share in _TAIL_SHARES])
            beyond = beyond[beyond >= _TAIL_TRIALS]
            low, high = np.searchsorted(below, [beyond, below[-1] - beyond])
            tails = np.r_[low[places[low] > _LONG], high[places[high] < 1 - _LONG]]
            is_inner = np.abs(self.through(knots).ranks - 0.5) < 0.5 - _TAIL
            gaps = np.flatnonzero((np.diff(_unit(knots)) > _LONG) & is_inner[1:] & is_inner[:-1])
            inner = np.linspace(knots[gaps], knots[gaps + 1], _GAP_KNOTS + 2)[1:-1]
            knots = np.r_[knots, inner.ravel(), self.values[tails]]
        return self.through(knots, steps)

    def through(self, knots: Array, steps: Sequence[tuple[float, float]] = ()) -> Knots:
        """These knots, and one on each side of each step."""
        knots, shares = np.unique(np.append(knots, steps)), self.trials / self.trials.sum()
        node, fraction = _between(knots, self.values)
        ranks = np.append(np.cumsum(shares) - shares / 2, 1.0)
        ranks = ranks[node] + fraction * np.diff(ranks)[node]
        node, fraction = _between(self.values, knots)
        totals = np.bincount(node, self.trials * (1 - fraction), len(knots) + 1)
        totals = totals + np.bincount(node + 1, self.trials * fraction, len(knots) + 1)
        totals[-1] = self.missing
        return Knots(knots, ranks, totals / totals.sum(), tuple(steps))


class Tally(NamedTuple):
    """The trials of each code of a factor. The last code is that of a missing value."""

    trials: Array

    def axis(self, count: int) -> Levels:
        """Up to ``count`` of the commonest levels. The rest are pooled."""
        commonest = np.argsort(-self.trials, kind="stable")[:count]
        kept = np.sort(commonest[self.trials[commonest] > 0])
        nodes = np.full(len(self.trials) + 1, len(kept))
        nodes[kept] = np.arange(len(kept))
        totals = np.bincount(nodes[:-1], self.trials, len(kept) + 1)
        return Levels(nodes, totals / totals.sum())


@dataclass(frozen=True, eq=False)
class Knots:
    """A linear spline that is flat past its ends. The last node is for a missing value."""

    knots: Array
    ranks: Array
    """The share of trials below each knot, counting half of those on it."""
    shares: Array
    """Each node's share of the trials."""
    steps: tuple[tuple[float, float], ...] = ()
    """Pairs of neighbouring knots between which the curve may jump."""

    def place(self, x: Array) -> tuple[Array, Array]:
        """Each value's node, and how far it lies towards the next."""
        return _between(x, self.knots)

    def basis(self) -> Basis:
        """Lines in the value and in its rank, and the eigenfunctions of a random walk.

        The latter are close to cosines. Their variances fall as the frequency squared for the
        walk, as its fourth power for a cubic smoothing spline, and not at all for knots that are
        independent. Every function has mean zero, which a new missing value therefore gets.
        """
        count, missing = len(self.knots), self.shares[-1]
        shares = self.shares[:-1] / (1 - missing)
        lines = {"line": self.knots, "rank": self.ranks} if count > 2 else {"line": self.ranks}
        blocks = {}
        if count > 1:
            blocks = {kind: _standardised(v, shares)[:, None] for kind, v in lines.items()}
        spectra = {kind: (kind, np.ones(1)) for kind in blocks}
        if count > 2:
            places = _unit(self.knots)
            lengths = (np.diff(places) - _SPARSE * np.diff(self.ranks)).clip(0)
            if (lone := np.eye(count)[:, self._is_lone(places, lengths > 0)]).size:
                blocks["lone"] = lone - shares @ lone
                spectra["lone"] = "lone", np.ones(lone.shape[1])
            walk = np.sqrt(np.diff(self.ranks) + lengths) * np.tri(count, count - 1, -1)
            measure = shares + np.convolve(lengths, [0.5, 0.5])
            waves, rough = principal_functions(walk, measure / measure.sum())
            blocks["waves"] = waves - shares @ waves
            # The first wave is nearly the line in the rank, so the spline leaves it little.
            smooth = np.minimum(rough, rough[min(1, len(rough) - 1)]) ** 2
            shapes = {"smooth": smooth, "rough": rough, "spiky": np.ones(len(rough))}
            spectra |= {kind: ("waves", v / v.sum()) for kind, v in shapes.items()}
        if self.steps:
            is_above = self.knots[:, None] > np.array(self.steps)[:, 0]
            blocks["step"] = is_above - shares @ is_above
            spectra["step"] = "step", np.ones(len(self.steps))
        blocks = {name: np.vstack([v, np.zeros(v.shape[1])]) for name, v in blocks.items()}
        if missing:
            blocks["missing"] = (np.arange(count + 1) == count)[:, None] - missing
            spectra["missing"] = "missing", np.ones(1)
        owners = np.repeat(list(blocks), [v.shape[1] for v in blocks.values()])
        spread = {kind: np.zeros(len(owners)) for kind in spectra}
        for kind, (block, variances) in spectra.items():
            spread[kind][owners == block] = variances
        return Basis(np.hstack(list(blocks.values())), spread)

    def _is_lone(self, places: Array, is_sparse: Array) -> Array:
        """Which knots are in a gap or a very long tail.

        ``is_sparse`` says which of the intervals between the knots' ``places`` have few rows.
        """
        is_low, is_high = self.ranks < _TAIL, self.ranks > 1 - _TAIL
        in_gap = np.r_[False, is_sparse] & np.r_[is_sparse, False] & ~is_low & ~is_high
        is_low &= places[~is_low].min() > _FAR
        is_high &= places[~is_high].max() < 1 - _FAR
        return in_gap | is_low | is_high

    def margin(self) -> tuple[Array, Array]:
        """The functions from which a pair is built, and their variances."""
        table, spectra = self.basis()
        weights = {"line": _LINE_SHARE, "rank": _LINE_SHARE, "rough": 1.0, "missing": 1.0}
        variances = sum(weights.get(kind, 0.0) * v for kind, v in spectra.items())
        return principal_functions(table * np.sqrt(variances), self.shares)


@dataclass(frozen=True, eq=False)
class Levels:
    """A node for each level. The last is for all others: those that are pooled, or new."""

    nodes: Array
    """For each code; the last serves any greater code."""
    shares: Array

    def place(self, codes: Array) -> tuple[Array, float]:
        return self.nodes.take(codes, mode="clip"), 0.0

    def basis(self) -> Basis:
        """Independent levels, or for two the same line as for a column of zeros and ones."""
        size = len(self.shares)
        if size == 3 and not self.shares[-1]:
            return Basis(self.margin()[0], {"line": np.ones(1)})
        if not (is_missing := self._is_missing).any():
            return Basis(None, {"levels": np.ones(size)})
        return Basis(None, {"levels": 1.0 - is_missing, "missing": 1.0 * is_missing})

    @property
    def _is_missing(self) -> Array:
        """Which node, if any, missing values have to themselves."""
        nodes = np.arange(len(self.shares))
        return (nodes == self.nodes[-2]) & (nodes < nodes[-1])

    @property
    def known_shares(self) -> Array:
        """The shares among the trials whose level is not missing."""
        shares = self.shares * ~self._is_missing
        return shares / shares.sum()

    def margin(self) -> tuple[Array, Array]:
        return principal_functions(np.eye(len(self.shares)), self.shares)


type Axis = Knots | Levels
type Profile = Distribution | Tally


def principal_functions(root: Array, shares: Array) -> tuple[Array, Array]:
    """The Karhunen-Loève expansion of the covariance ``root @ root.T``, less its mean.

    Returns functions that are orthonormal under ``shares``, and variances that fall and add up
    to one. A node without trials gets zero, the mean.
    """
    centred = (root - shares @ root) * (shares > 0)[:, None]
    variances, vectors = np.linalg.eigh((centred.T * shares) @ centred)
    kept = np.flatnonzero(variances > 1e-10 * variances[-1])[::-1]
    return centred @ vectors[:, kept] / np.sqrt(variances[kept]), variances[kept] / variances.sum()


def _between(x: Array, knots: Array) -> tuple[Array, Array]:
    position = np.zeros(len(x))
    if len(knots) > 1:
        # In units of the greatest knot, no slope overflows at 1e300 or at 1e-310.
        power = -np.frexp(np.abs(knots).max())[1]
        with np.errstate(all="ignore"):
            position = np.interp(np.ldexp(x, power), np.ldexp(knots, power), np.arange(len(knots)))
        position = np.nan_to_num(position, copy=False).clip(0, len(knots) - 1)
    position[np.isnan(x)] = len(knots)
    node = position.astype(np.intp)
    return node, np.subtract(position, node, out=position)


def _unit(rising: Array) -> Array:
    """Scaled to run from 0 to 1."""
    scaled = rising / np.abs(rising).max()
    return (scaled - scaled[0]) / (scaled[-1] - scaled[0])


def _standardised(values: Array, shares: Array) -> Array:
    values = _unit(values)
    values -= shares @ values
    return values / np.sqrt(shares @ values**2)
