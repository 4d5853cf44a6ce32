"""Values that lie far from the rest of their column."""

import numpy as np

from ..._typing import Array
from .conditioning import sample_rows
from .design import Design

# A value is wild if it is this many typical distances from its column's median.
_WILD = 20.0
# Fewer distinct values than this show no scale against which another could be wild.
_FEWEST_VALUES = 5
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
    columns, ranges = design.gather(lambda block: block.z.columns(suspects).toarray()), {}
    columns.sort(axis=0)
    steps = columns[1:] - columns[:-1]
    for k in (4.0 * steps.max(axis=0) > columns[-1] - columns[0]).nonzero()[0].tolist():
        values = np.concatenate([columns[:1, k], columns[1:, k][steps[:, k] > 0.0]])
        if len(values) <= _FEWEST_VALUES:
            continue
        median = values[len(values) // 2]
        distances = np.sort(np.abs(values - median))[max(len(values) // 2, _FEWEST_VALUES - 1) :]
        if (gaps := (distances[1:] > _WILD * distances[:-1]).nonzero()[0]).size:
            ranges[suspects[k]] = median - 2 * distances[gaps[0]], median + 2 * distances[gaps[0]]
    return ranges
