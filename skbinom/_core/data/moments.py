"""Means and standard deviations of the columns, over trials."""

from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..linalg.matrix import Dense
from .design import Block, Design

# Shares of a column's mean square: a variance that has lost digits, and one that is only rounding.
_FEW_DIGITS, _ROUNDING = 1e-4, 1e-26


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
    sums, first = design.moment_sums / sum(design.totals), design.basis.intercept
    means, squares = sums[0], sums[1]
    variances = squares - means * means
    # Where that difference has lost its digits, take the mean off first.
    far = (variances < _FEW_DIGITS * squares)[first:].nonzero()[0] + first
    if far.size:

        def centred_sums(block: Block) -> Array:
            centred = Dense(block.z.columns(far).toarray() - means[far])
            return block._replace(z=centred).moment_sums()

        errors, centred_squares = design.sum(centred_sums) / sum(design.totals)
        variances[far] = centred_squares - errors**2
    variances[~(variances > _ROUNDING * squares)] = 0.0
    return Moments(means, np.sqrt(variances))
