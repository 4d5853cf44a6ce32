"""How many knots and levels each column gets. The limits keep the dense algebra affordable."""

from collections.abc import Sequence

import numpy as np

from .axes import Axis, Distribution, Profile, Tally

MAX_KNOTS = 256
MAX_COEFFICIENTS = 5000
"""Besides those of the widest factor."""
# Curves start with knots in proportion to the cube root of the trials, within these limits. The
# search gives more to those that need them.
_FEWEST_KNOTS, _STARTING_KNOTS = 6, 20
# The knots of all curves together, at the start.
_KNOT_BUDGET = 800
# The levels of all factors but the widest: one for so many trials, within these limits.
_TRIALS_PER_LEVEL, _LEVEL_BUDGET = 20, (400, 2000)
# Eliminating the widest factor takes its levels times the square of the other coefficients.
# This much is allowed for each trial, within these limits.
_WORK_PER_TRIAL, _ELIMINATION_BUDGET = 10_000, (2**30, 2**33)
# The cells of a pair of numbers, and the fewest knots on a side of any pair.
_PAIR_CELLS, _PAIR_KNOTS = 100, 4
# The cells of a pair of factors, and the most levels on a side of any pair.
_LEVEL_CELLS, _PAIR_LEVELS = 225, 52


def starting_axes(profiles: dict[int, Profile], trials: float) -> dict[int, Axis]:
    """An axis for each column, with its rarest levels pooled if there are too many."""
    sizes = {j: size_of(profile) for j, profile in profiles.items()}
    numbers = [j for j, profile in profiles.items() if isinstance(profile, Distribution)]
    wanted = int(np.clip(1.25 * trials ** (1 / 3), _FEWEST_KNOTS, _STARTING_KNOTS))
    knots = _common_limit([min(sizes[j], wanted) for j in numbers], _KNOT_BUDGET)
    counts = {j: min(sizes[j], wanted, max(knots, 2)) for j in numbers}

    factors = {j: p.trials for j, p in profiles.items() if isinstance(p, Tally)}
    if factors:
        # Only a level that recurs can say how much levels differ.
        widest = max(factors, key=lambda j: (np.count_nonzero(factors[j] > 1), sizes[j]))
        others = [j for j in factors if j != widest]
        budget = int(np.clip(trials / _TRIALS_PER_LEVEL, *_LEVEL_BUDGET))
        levels = max(_common_limit([sizes[j] for j in others], budget), _PAIR_LEVELS)
        counts |= {j: min(sizes[j], levels) for j in others}
        work = int(np.clip(trials * _WORK_PER_TRIAL, *_ELIMINATION_BUDGET))
        counts[widest] = max(work // (1 + sum(counts.values())) ** 2, levels)
    return {j: profile.axis(counts[j]) for j, profile in profiles.items()}


def pair_axes(first: Profile, second: Profile) -> tuple[Axis, Axis]:
    """Axes for a pair, in which a side with few values leaves more knots to the other."""

    def axis(own: Profile, other: Profile) -> Axis:
        if isinstance(own, Tally):
            across = min(size_of(other), _LEVEL_CELLS**0.5) if isinstance(other, Tally) else 1
            return own.axis(int(min(_LEVEL_CELLS / across, _PAIR_LEVELS)))
        across = min(size_of(other), _PAIR_LEVELS if isinstance(other, Tally) else _PAIR_CELLS**0.5)
        return own.axis(int(np.clip(_PAIR_CELLS / max(across, 1), _PAIR_KNOTS, _STARTING_KNOTS)))

    return axis(first, second), axis(second, first)


def is_pairable(profile: Profile) -> bool:
    """Whether a pair could tell most rows apart, as it cannot in a factor of many rare levels."""
    if isinstance(profile, Distribution):
        return True
    return bool(2 * np.sort(profile.trials)[-_PAIR_LEVELS:].sum() > profile.trials.sum())


def screening_axis(profile: Profile) -> Axis:
    """A coarse axis, on which all pairs can be ranked at once."""
    return profile.axis(_PAIR_LEVELS if isinstance(profile, Tally) else _FEWEST_KNOTS + 1)


def size_of(profile: Profile) -> int:
    """The number of distinct values."""
    return int(np.count_nonzero(profile.trials))


def _common_limit(sizes: Sequence[int], budget: int) -> int:
    """The greatest limit on each size that keeps their sum within the budget."""
    rising = np.sort(sizes)
    spent = np.cumsum(rising) - rising
    return int(np.max((budget - spent) // np.arange(len(rising), 0, -1), initial=0))
