"""Random up- and downsampling of trials, done on the counts themselves."""

from numbers import Real
from typing import Any

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.utils import check_random_state

from .._typing import Array

# A multinomial draw takes a binomial variate for each cell, which costs this many picks.
_TRIALS_PER_BINOMIAL = 4


def generator(random_state: Any) -> np.random.Generator:
    """A NumPy generator from anything that scikit-learn takes as a ``random_state``."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))


def with_replacement(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """How many of ``size`` trials, drawn independently, come from each cell."""
    if max(size, counts.sum()) <= _TRIALS_PER_BINOMIAL * counts.size:
        cells = np.arange(counts.size).repeat(counts.ravel())
        picked = cells[rng.integers(len(cells), size=size)]
        return np.bincount(picked, minlength=counts.size).reshape(counts.shape)
    drawn, occupied = np.zeros_like(counts), counts > 0
    drawn[occupied] = rng.multinomial(size, counts[occupied] / counts.sum())
    return drawn


def without_replacement(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """A uniform subset of the trials, of any size; NumPy's hypergeometric stops at a billion.

    Each round keeps or returns trials independently with one probability, so that all subsets
    of a size stay equally likely, and leaves about the square root of the shortfall.
    """
    drawn = np.zeros_like(counts)
    while shortfall := size - int(drawn.sum()):
        pool = counts - drawn if shortfall > 0 else drawn
        cells = np.flatnonzero(pool)
        drawn[cells] += np.sign(shortfall) * rng.binomial(pool[cells], abs(shortfall) / pool.sum())
    return drawn


def works_on_counts(sampler: Any) -> bool:
    plain = type(sampler) is RandomUnderSampler or (
        type(sampler) is RandomOverSampler and sampler.shrinkage is None
    )
    return plain and not callable(sampler.sampling_strategy)


def resample_counts(sampler: Any, table: Array, classes: Array, rng: np.random.Generator) -> Array:
    """What the sampler would do to single trials. The table has a column for each class."""
    totals, upwards = table.sum(axis=0).tolist(), isinstance(sampler, RandomOverSampler)
    resampled = table.copy()
    for k, size in _sizes(sampler.sampling_strategy, totals, classes.tolist(), upwards).items():
        if size < 1 or (size < totals[k] if upwards else size > totals[k]):
            raise ValueError(
                f"{sampler!r} cannot take class {classes.tolist()[k]!r} from {totals[k]} trials "
                f"to {size}. Change its sampling_strategy."
            )
        if upwards:
            resampled[:, k] += with_replacement(table[:, k], size - totals[k], rng)
        else:
            draw = with_replacement if sampler.replacement else without_replacement
            resampled[:, k] = draw(table[:, k], size, rng)
    return resampled


def _sizes(strategy: Any, totals: list[int], classes: list[Any], upwards: bool) -> dict[int, int]:
    """The new size of each class that imbalanced-learn's ``sampling_strategy`` targets."""
    minority = int(totals[1] < totals[0])
    majority = 1 - minority
    usual, goal = (minority, totals[majority]) if upwards else (majority, totals[minority])
    if isinstance(strategy, dict) and set(strategy) <= set(classes):
        return {classes.index(label): int(size) for label, size in strategy.items()}
    if isinstance(strategy, Real) and 0 < float(strategy) <= 1:
        return {usual: int(goal * float(strategy) if upwards else goal / float(strategy))}
    named = {"auto": [usual], "all": [0, 1], "not minority": [majority], "not majority": [minority]}
    named["minority" if upwards else "majority"] = [usual]
    if not (isinstance(strategy, str) and strategy in named):
        raise ValueError(
            f"sampling_strategy={strategy!r} is not valid here. Use a ratio in (0, 1], a dict "
            f"over the labels {classes}, or one of {list(named)}."
        )
    return dict.fromkeys(named[strategy], goal)
