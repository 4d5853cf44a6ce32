"""The changes in a variable whose effects are reported."""

from itertools import combinations
from typing import Any, NamedTuple

from .labels import Label
from .variables import Variable

# Every pair of this many levels makes 44,850 rows.
_MAX_PAIRED = 300


class Comparisons(NamedTuple):
    """Values to set a variable to, and the pairs of them to compare."""

    values: list[Any]
    labels: list[Label]
    before: list[int]
    after: list[int]


def comparisons(variable: Variable, pairwise: bool) -> Comparisons:
    """Each level or band against the reference or every other; each step from below to above."""
    if not variable.bands:
        values = [x for step in variable.steps for x in (step.below, step.above)]
        labels = [Label(variable.name, step.label, step.label) for step in variable.steps]
        positions = list(range(len(values)))
        return Comparisons(values, labels, positions[::2], positions[1::2])
    bands, count = variable.bands, len(variable.bands)
    if pairwise and count > _MAX_PAIRED:
        raise ValueError(
            f"{variable.name!r} has {count:,} levels, and every pair can be compared of at most "
            f"{_MAX_PAIRED}. Leave it out with variables=, or pool its rare levels."
        )
    pairs = list(combinations(range(count), 2)) if pairwise else [(0, k) for k in range(1, count)]
    is_rising_flag, labels = variable.is_flag and not bands[0].values[0], []
    for first, second in pairs:
        contrast = f"{bands[second].label} vs {bands[first].label}"
        level = "" if is_rising_flag else contrast if pairwise else bands[second].label
        labels.append(Label(variable.name, level, contrast, bands=(first, second)))
    before, after = map(list, zip(*pairs, strict=True))
    return Comparisons([band.values[0] for band in bands], labels, before, after)
