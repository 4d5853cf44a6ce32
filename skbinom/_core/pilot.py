"""A subsample that stands in for a large design while the fit is still far from its optimum."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .design import Design, Part, join

# The sample has a sixteenth of the rows, or up to a quarter to give each parameter this many.
_SHARE = 16
_ROWS_PER_PARAMETER = 250


def pilot_sample(design: Design) -> Design | None:
    """Evenly spaced rows, weighted to stand for all; None if that would save too little."""
    if not design.in_memory:
        pilot = vars(design).get("pilot")
        return pilot and pilot.rebased(design.basis)
    target = pilot_size(design.n_rows, design.size)
    if design.is_small or target < max(2000, _ROWS_PER_PARAMETER * design.size // 4):
        return None
    with_events = sum(np.count_nonzero(part.successes > 0) for part in design.parts)
    sample = sampler(design.n_rows, with_events, target)
    return Design(join(design.sum_stored(sample)), design.basis)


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
