"""A subsample that stands in for a large design while the fit is still far from its optimum."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._typing import Array
from .basis import Basis
from .design import Design, Part, add, join

# The sample has a sixteenth of the rows, or up to a quarter to give each parameter this many.
_SHARE = 16
_ROWS_PER_PARAMETER = 250
_FEW = 20


def pilot_sample(design: Design) -> Design | None:
    """Evenly spaced rows, weighted to stand for all; None if that would save too little."""
    if not design.in_memory:
        return design.pilot and design.pilot.rebased(design.basis)
    target = pilot_size(design.n_rows, design.size)
    if design.is_small or target < max(2000, _ROWS_PER_PARAMETER * design.size // 4):
        return None
    with_events = sum(np.count_nonzero(part.successes > 0) for part in design.parts)
    sample = sampler(design.n_rows, with_events, target)
    pilot = Design(join(design.sum_stored(sample)), design.basis)
    thin = np.arange(0) if design.is_sparse else _thin_columns(pilot)
    if not thin.size:
        return pilot

    # Rows of rare levels are sampled apart too, and so are all kept if they are few.
    def marked(part: Part) -> list[tuple[list[Part], list[Part]]]:
        mask = part.load(Basis(False, thin)).z.row_lengths_squared(np.ones(len(thin))) > 0
        return [(part.where(mask), part.where(~mask))]

    rare, common = add(design.sum_stored(marked))
    count = sum(len(part.successes) for part in rare)
    parts = add([[], *map(sampler(count, count // 2, target), rare), *map(sample, common)])
    return Design(join(parts), design.basis)


def _thin_columns(pilot: Design) -> Array:
    """The user's columns that are zero in all but a few rows of the sample."""
    (low, high), basis = pilot.extremes, pilot.basis
    peaked = pilot.lengths**2 <= _FEW * np.maximum(-low, high) ** 2
    columns = basis.columns[peaked[basis.intercept :]]
    if not columns.size:
        return columns
    counts = pilot.rebased(Basis(False, columns)).sum(lambda block: (block.z.toarray() != 0).sum(0))
    return columns[counts <= _FEW]


def pilot_size(n_rows: int, size: int) -> int:
    return min(max(n_rows // _SHARE, _ROWS_PER_PARAMETER * size), n_rows // 4)


def sampler(n_rows: int, with_events: Any, target: int) -> Callable[[Part], list[Part]]:
    """What samples a part. Rows with successes are sampled apart, so rare events are all kept."""
    counts = (with_events, n_rows - with_events)
    shares = (max(target // 2, target - other, 1) for other in reversed(counts))
    strides = [max(count // share, 1) for count, share in zip(counts, shares, strict=True)]

    def sample(part: Part) -> list[Part]:
        events = part.successes > 0
        strata = [np.flatnonzero(events), np.flatnonzero(~events)]
        chosen = [rows[::stride] for rows, stride in zip(strata, strides, strict=True)]
        weights = [len(rows) / max(len(few), 1) for rows, few in zip(strata, chosen, strict=True)]
        return [part.take(np.concatenate(chosen), np.repeat(weights, [len(c) for c in chosen]))]

    return sample
