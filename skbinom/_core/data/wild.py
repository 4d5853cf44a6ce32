"""Values that lie far from the rest of their column."""

import numpy as np

from ..._typing import Array
from .conditioning import sample_rows
from .design import Design

# A value is wild if it is this many typical distances from its column's median.
_WILD = 20.0
# Fewer distinct values than this show no scale against which another could be wild.
_FEWEST_VALUES = 5
# Codes are among so many distinct values at either end, and no more leave a block of rows.
_OUTER = 250
# A column is suspect if its unit is so many times the middle three fifths of about so many rows.
_SUSPECT, _GLANCE = 4.0, 40


def wild_limits(design: Design) -> tuple[Array, Array, Array]:
    """From a sample: each column's median, the distance that is wild, and whether any row is."""
    rows = np.sort(sample_rows(design), axis=0)
    medians = rows[len(rows) // 2]
    distances = np.sort(np.abs(rows - medians), axis=0)
    middles = len(rows) - 1 - np.count_nonzero(distances, axis=0) // 2
    typical = distances[middles, np.arange(design.size)]
    limits, (low, high) = _WILD * np.where(typical > 0, typical, np.inf), design.extremes
    return medians, limits, np.maximum(high - medians, medians - low) > limits


def tame_ranges(design: Design, coordinates: Array, units: Array) -> dict[int, tuple[float, float]]:
    """For those of some coordinates whose wild values lie beyond a gap, the range of the others.

    A long tail has no such gap. Only columns whose ``units`` dwarf the spread of a few rows are
    searched, and there only the distinct values count, not their order or their weights.
    """
    stride = slice(None, None, design.n_rows // _GLANCE + 1)
    rows = design.gather(lambda block: block.z.rows(stride).toarray()[:, coordinates])
    rows.sort(axis=0)
    spread = rows[-1 - len(rows) // 5] - rows[len(rows) // 5]
    if not (suspects := coordinates[units[coordinates] > _SUSPECT * spread]).size:
        return {}
    by_block = design.sum(
        lambda block: [list(map(_outer_values, block.z.columns(suspects).toarray().T))]
    )
    ranges = {}
    for j, first, *others in zip(suspects.tolist(), *by_block, strict=True):
        values = _outer_values(np.concatenate([first, *others])) if others else first
        if len(values) <= _FEWEST_VALUES:
            continue
        median = values[len(values) // 2]
        distances = np.sort(np.abs(values - median))[max(len(values) // 2, _FEWEST_VALUES - 1) :]
        gaps = (distances[1:] > _WILD * distances[:-1]).nonzero()[0]
        if gaps.size and np.diff(distances).max() > distances[-1] / 4:
            ranges[j] = median - 2 * distances[gaps[0]], median + 2 * distances[gaps[0]]
    return ranges


def _outer_values(column: Array) -> Array:
    """The distinct values in order, without the middle ones if there are many."""
    values = np.sort(column)
    values = np.concatenate([values[:1], values[1:][values[1:] > values[:-1]]])
    if len(values) <= 2 * _OUTER:
        return values
    return np.concatenate([values[:_OUTER], values[-_OUTER:]])
