"""How many knots and levels each column gets. The limits keep the dense algebra affordable."""

from collections.abc import Sequence

import numpy as np

from ..linalg.stacked import WIDE_FACTOR
from .axes import Axis, Distribution, Profile, Tally
from .terms import Term

MAX_KNOTS = 256
MAX_PAIRS = 50
"""That a user may ask the search for."""
MAX_COEFFICIENTS = 5000
"""Besides those of levels."""
# Curves start with knots in proportion to the cube root of the trials, within these limits. The
# search gives more to those that need them.
_FEWEST_KNOTS, _STARTING_KNOTS = 6, 20
# The knots of all curves together, at the start.
_KNOT_BUDGET = 500
# The levels of the factors in the Gram matrix, besides one wide factor.
_LEVEL_BUDGET = 600
# Eliminating that one takes its levels times the square of the other coefficients. This much is
# allowed for each row, within these limits.
_WORK_PER_ROW, _ELIMINATION_BUDGET = 1000, (2**26, 2**30)
# The cells of a pair of numbers, and the fewest knots on a side of any pair.
_PAIR_CELLS, _PAIR_KNOTS = 100, 4
# The cells of a pair of factors, and the most levels on a side of any pair.
_LEVEL_CELLS, _PAIR_LEVELS = 225, 52


def starting_axes(profiles: dict[int, Profile], trials: float) -> dict[int, Axis]:
    """An axis for each column."""
    sizes = {j: size_of(p) for j, p in profiles.items() if isinstance(p, Distribution)}
    wanted = int(np.clip(1.25 * trials ** (1 / 3), _FEWEST_KNOTS, _STARTING_KNOTS))
    knots = _common_limit([min(size, wanted) for size in sizes.values()], _KNOT_BUDGET)
    return {
        j: p.axis(size_of(p)) if isinstance(p, Tally) else p.curve(min(wanted, max(knots, 2)))
        for j, p in profiles.items()
    }


def backfitted(terms: Sequence[Term], n_rows: int) -> set[Term]:
    """The terms with levels that are too many to be fitted jointly with the rest."""
    rising = sorted((term for term in terms if term.levels), key=lambda term: term.levels)
    apart, spent = [], 0
    for term in rising:
        if term.levels < WIDE_FACTOR and spent + term.levels <= _LEVEL_BUDGET:
            spent += term.levels
        else:
            apart.append(term)
    work = np.clip(n_rows * _WORK_PER_ROW, *_ELIMINATION_BUDGET) / (dense_width(terms) + spent) ** 2
    eliminated = [term for term in apart if WIDE_FACTOR <= term.levels <= work][-1:]
    return set(apart) - set(eliminated)


def dense_width(terms: Sequence[Term]) -> int:
    """The number of coefficients that are not a level's own."""
    return sum(term.width for term in terms if not term.levels)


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
