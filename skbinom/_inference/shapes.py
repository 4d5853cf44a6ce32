"""How a model's columns follow one input: by levels, in bands, along a curve, or with steps.

No transformer is understood. The input is set to chosen values, and the columns are watched.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._typing import Array
from ..exceptions import UnseenLevelWarning
from .labels import show
from .preprocessing import Preprocessing, dense

# A number's range is searched for steps between this many of its values, each gap in _PARTS parts.
_GRID, _PARTS = 64, 8
# A step is then located by cutting its part _FINE ways, _ROUNDS times: to 2e-12 of the gap.
_FINE, _ROUNDS = 64, 6
# The least step, as a share of the columns' range. Single precision leaves noise of 1e-7.
_LEAST_STEP = 1e-5
# A jump at a value is looked for within this share of the range.
_NEAR = 1e-10
# Rows that stand for the values of the inputs that share columns with this one.
_CONTEXTS = 12
# No more rows than this go through the pipeline to confirm that two levels are treated alike.
_MAX_CONFIRMING = 2**18
# A band's label lists at most this many values or runs.
_LISTED = 4


class Band(NamedTuple):
    """Values of an input that the model does not tell apart. Most often it is one level."""

    label: str
    values: Sequence[Any]


class Step(NamedTuple):
    """A jump in a curve, between two values that differ by rounding only."""

    label: str
    below: float
    above: float


class Curve(NamedTuple):
    is_flat: bool
    """Whether the columns are constant between jumps."""
    is_linear: bool = False
    steps: Sequence[Step] = ()
    is_rough: bool = False
    """Whether it has more jumps than can be listed, as ranks have at each tie, or jumps that
    other inputs move."""


@dataclass
class Probe:
    """One input, the columns that it feeds, and rows with each setting of their other inputs."""

    preprocessing: Preprocessing
    name: Any
    columns: Array
    own_columns: Array
    """Those that no other input feeds."""
    contexts: Array

    def signature(self, values: Array, n_contexts: int = _CONTEXTS) -> Array:
        """A number for each value: a random mixture of the columns, which moves if any does."""
        count = min(n_contexts, len(self.contexts))
        rows = self.contexts[np.linspace(0, len(self.contexts) - 1, count).astype(int)]
        changes = {self.name: np.repeat(values, count)}
        z = self.preprocessing.changed(np.tile(rows, len(values)), changes, self.columns)
        rng, spreads = np.random.default_rng(0), self.preprocessing.spreads[self.columns]
        mixed = z.times(rng.uniform(1, 2, len(spreads)) / spreads)
        return mixed.reshape(-1, count) @ rng.uniform(1, 2, count)


def curve_of(probe: Probe, values: Array) -> Curve:
    """The shape of the columns between the values of a numeric input."""
    distinct, ties = np.unique(values, return_counts=True)
    # Each value is a level if even the narrowest gap, where no empty band fits, holds new ones.
    narrowest = np.diff(distinct).argmin()
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", UnseenLevelWarning)
            probe.signature(distinct[narrowest : narrowest + 2].mean(keepdims=True))
    except ValueError, KeyError, UnseenLevelWarning:
        return Curve(is_flat=True)
    with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
        return _between_values(probe, distinct, ties)


def _between_values(probe: Probe, distinct: Array, ties: Array) -> Curve:
    grid = distinct[np.linspace(0, len(distinct) - 1, min(_GRID, len(distinct))).astype(int)]
    x = np.linspace(grid[:-1], grid[1:], _PARTS + 1, axis=1)
    # Two points close together in each gap, at a place where nobody would cut.
    pairs = grid[:-1, None] + np.diff(grid)[:, None] * (np.pi / 8 + np.array([0, 1e-4]))
    try:
        with warnings.catch_warnings(action="ignore"):
            heights = probe.signature(np.hstack([x, pairs]).ravel()).reshape(len(x), -1)
    except ValueError, KeyError:
        # An encoder takes the input's own values only.
        return Curve(is_flat=True)
    heights, rises = heights[:, :-2], heights[:, -1] - heights[:, -2]
    rounding, extent = 1e-14 * np.abs(heights).max(), np.ptp(heights)
    if not (np.abs(rises) > rounding).any():
        is_rough = _cuts_move(probe, lambda probe: _alike(probe.signature(x.ravel())).max())
        return Curve(is_flat=not is_rough, is_rough=is_rough)
    line = np.interp(x, grid[[0, -1]], [heights[0, 0], heights[-1, -1]])
    if np.abs(heights - line).max() <= 1e-10 * extent + rounding:
        return Curve(False, is_linear=True)
    steps = _steps(probe, x, heights, _LEAST_STEP * extent, distinct)

    def count_steps(probe: Probe) -> int:
        own = probe.signature(x.ravel()).reshape(x.shape)
        return len(_steps(probe, x, own, _LEAST_STEP * np.ptp(own), distinct))

    if len(steps) > 1 and _cuts_move(probe, count_steps):
        return Curve(False, is_rough=True)
    commonest = distinct[np.argsort(-ties, kind="stable")[: 4 * _GRID]]
    # One value may be singled out on purpose, with a step on each side.
    singled_out = sum(b.below - a.above < _NEAR * np.ptp(grid) for a, b in pairwise(steps))
    if singled_out > 1 or _has_other_jumps(
        probe, commonest, grid[0], grid[-1], steps, _LEAST_STEP * extent
    ):
        return Curve(False, is_rough=True)
    return Curve(False, steps=steps)


def _cuts_move(probe: Probe, count: Callable[[Probe], int]) -> bool:
    """Whether cuts lie elsewhere in each context, so that more contexts show more of them."""
    if len(probe.contexts) <= _CONTEXTS:
        return False
    ends = probe.contexts[np.linspace(0, len(probe.contexts) - 1, _CONTEXTS // 4).astype(int)]
    return count(probe) > 2 * max(count(replace(probe, contexts=ends)), 1)


def _has_other_jumps(
    probe: Probe, values: Array, low: float, high: float, steps: list[Step], least: float
) -> bool:
    """Whether the columns move as far over a short distance from a value as over ten times that."""
    distances = _NEAR * (high - low) * np.array([0, -1, 1, -10, 10])
    x = np.clip(values[:, None] + distances, low, high)
    heights = probe.signature(x.ravel()).reshape(x.shape)
    near, far = np.split(np.abs(heights[:, 1:] - heights[:, :1]), 2, axis=1)
    pieces = np.searchsorted([step.below for step in steps], x)
    return bool(((near > least) & (near > 0.9 * far) & (pieces[:, 1:3] == pieces[:, :1])).any())


def _steps(probe: Probe, x: Array, heights: Array, least: float, distinct: Array) -> list[Step]:
    """Close in on the part of each gap that rises most oddly. Only a jump stays as large."""
    needed = np.full(len(x), least)
    for finer in range(_ROUNDS, -1, -1):
        rises = np.diff(heights, axis=1)
        oddness = np.abs(rises - np.median(rises, axis=1, keepdims=True))
        part, size = oddness.argmax(axis=1), oddness.max(axis=1)
        # On a parabola, the oddest of eight parts has 22% of the total.
        kept = np.flatnonzero((size > needed) & (size > 0.35 * oddness.sum(axis=1)))
        below, above, needed = x[kept, part[kept]], x[kept, part[kept] + 1], size[kept] / 2
        if not (kept.size and finer):
            break
        x = np.linspace(below, above, _FINE + 1, axis=1)
        heights = probe.signature(x.ravel()).reshape(x.shape)
    return [_step(*ends, distinct) for ends in zip(below.tolist(), above.tolist(), strict=True)]


def _step(below: float, above: float, distinct: Array) -> Step:
    # A value of the data that lies within rounding of the cut must stay on its own side.
    if below in distinct and above not in distinct:
        return Step(f"step after {show(below)}", below, above)
    return Step(f"step at {show(round(above, 9) + 0.0)}", below, above)


def bands_of(probe: Probe, values: Array, is_numeric: bool) -> list[Band]:
    """The values grouped by what the model makes of them, with the reference first."""
    codes = _alike(probe.signature(values))
    if codes.max() + 1 < len(values) and len(probe.contexts) > _CONTEXTS:
        codes = _alike(probe.signature(values, max(_MAX_CONFIRMING // len(values), _CONTEXTS)))
    has_runs = is_numeric or isinstance(values[0], date)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    bands = [Band(_band_label(values, at, has_runs), values[at].tolist()) for at in members]
    return [bands[k] for k in _coded_order(probe, values[[at[0] for at in members]], bands)]


def _alike(signature: Array) -> Array:
    """The same number for entries that agree to rounding, counted in order of appearance."""
    order, groups = np.argsort(signature), np.empty(len(signature), dtype=int)
    is_new = np.diff(signature[order]) > 1e-13 * np.abs(signature).max()
    groups[order] = np.r_[0, np.cumsum(is_new)]
    return pd.factorize(groups)[0]


def _band_label(values: Array, at: Array, has_runs: bool) -> str:
    runs = np.split(at, np.flatnonzero(np.diff(at) > 1) + 1) if has_runs else at[:, None]
    ends = [values[[run[0], run[-1]]].tolist() for run in runs[:_LISTED]]
    parts = [" to ".join(text for text, _ in groupby(map(show, pair))) for pair in ends]
    return ", ".join(parts + ["..."] * (len(runs) > _LISTED))


def _coded_order(probe: Probe, values: Array, bands: list[Band]) -> list[int]:
    """The order of the bands' dummy columns, after the band that has none: the reference."""
    given, columns = list(range(len(bands))), probe.own_columns
    if len(bands) < 2 or len(columns) < len(bands) - 1:
        return given
    rows = np.repeat(probe.contexts[0], len(values))
    z = dense(probe.preprocessing.changed(rows, {probe.name: values}, columns))
    # Each dummy is higher in one band than in the rest, also behind a scaler.
    is_high = z > z.min(axis=0)
    dummies = is_high.sum(axis=0) == 1
    marked = list(dict.fromkeys(is_high[:, dummies].argmax(axis=0).tolist()))
    if len(marked) < len(bands) - 1:
        return given
    if marked == [0]:
        # One column that falls from the first band to the second need not be a dummy.
        name = probe.preprocessing.names[columns[dummies][0] - 1].rstrip("]")
        if not (z[:, dummies].T.tolist()[0] == [1, 0] or name.endswith(bands[0].label)):
            return given
    return sorted(set(given) - set(marked)) + marked
