"""The scales of the weak prior of Gelman, Jakulin, Pittau and Su (2008)."""

import math
from typing import Any

import numpy as np

from ..._typing import Array
from ..data.basis import Basis
from ..data.design import Block, Design
from ..data.moments import moments
from ..data.wild import tame_ranges

# For a column's unit, and for the intercept at the columns' means.
SLOPE_SCALE, INTERCEPT_SCALE = 2.5, 10.0
# Wild values are left out if they make a unit so many times larger.
_INFLATED = 10
# Beside a code like 1e14 all other values pass for one, so a longer step than this is looked into.
_LONG_STEP = 1e4


def means_and_units(design: Design) -> tuple[Array, Array]:
    """A unit is the step of a column with two values, and two standard deviations of any other.

    That of a constant is its size. The design is neither centred nor whitened.
    """
    (means, deviations), (low, high), trials = moments(design), design.extremes, sum(design.totals)
    # Only a column with two values has as large a variance as its mean and range allow.
    is_binary = np.square(deviations) >= (1 - 1e-9) * (means - low) * (high - means)
    twice = 2 * math.sqrt(trials / (trials - 1) if trials > 1 else 1.0)
    units = np.where(is_binary, high - low, twice * deviations)
    for j in (deviations == 0.0).nonzero()[0].tolist():
        units[j] = abs(high[j]) or 1.0
    return means, units


def tame_means_and_units(design: Design) -> tuple[Array, Array]:
    """The same without wild values, such as a code of -9999 for a missing one.

    Such a code would make the prior so narrow that its column lost all effect.
    """
    means, units = means_and_units(design)
    low, high = design.extremes
    numbers = (((units != high - low) | (units > _LONG_STEP)) & (low < high)).nonzero()[0]
    for j, (least, greatest) in tame_ranges(design, numbers, units).items() if numbers.size else ():

        def is_tame(block: Block, least: float = least, greatest: float = greatest) -> Array:
            values = block.z.toarray()[:, 0]
            return (least <= values) & (values <= greatest)

        alone = Basis(False, design.basis.positions[[j]] - 1)
        if tame := design.rebased(alone).where(is_tame):
            (mean,), (unit,) = means_and_units(tame)
            if units[j] > _INFLATED * unit:
                means[j], units[j] = mean, unit
    return means, units


def precisions(t: Any) -> Any:
    """Of the normal prior that pulls as hard as a standard Cauchy prior does at ``t``."""
    return 2.0 / (1.0 + t * t)
