"""Means and standard deviations of the columns, over trials."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from .design import Design


class Moments(NamedTuple):
    means: Array
    deviations: Array
    """With the number of trials as divisor, as in glmnet; exactly zero for a constant."""

    def units(self, intercept: bool, standardize: bool) -> Array:
        """What a penalty multiplies each coefficient by. The intercept is free."""
        units = self.deviations.copy() if standardize else np.ones(len(self.means))
        units[:intercept] = 0.0
        return units


def mean_squares(design: Design) -> Array:
    return design.moment_sums[1] / sum(design.totals)


def moments(design: Design) -> Moments:
    """The moments of a design that is neither centred nor whitened."""
    means, squares = design.moment_sums / sum(design.totals)
    variances = squares - means**2
    # Where that difference has lost its digits, take the mean off first.
    far = (variances < 1e-4 * squares) & (np.arange(design.size) >= design.basis.intercept)
    if far.any():
        columns = design.basis.columns[far[design.basis.intercept :]]
        basis = replace(design.basis, intercept=False, columns=columns, centre=means[far])
        errors, centred_squares = design.rebased(basis).moment_sums / sum(design.totals)
        variances[far] = centred_squares - errors**2
    return Moments(means, np.sqrt(np.where(variances > 1e-26 * squares, variances, 0.0)))
