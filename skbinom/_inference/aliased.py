"""What can be estimated when some columns are combinations of others."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from .._core.data.aliasing import Aliasing, least_norm
from .._core.data.moments import mean_squares
from .._estimators.training import Training
from .._typing import Array
from .estimates import Estimates, row_lengths


class AliasedEstimates(Estimates):
    """Estimates in which each aliased column has a coefficient of 0."""

    training: Training
    aliasing: Aliasing
    positions: Array
    """Of the parameters, aliased ones included, among the intercept and all columns."""

    def for_new_rows(self, beta: Array) -> Array:
        if not self.aliasing.null.size or np.isnan(beta).any():
            return beta
        whole, weights = beta.copy(), mean_squares(self.training.design) * (self.positions > 0)
        whole[self.positions] = least_norm(beta[self.positions], self.aliasing.null, weights)
        return whole

    def is_estimable(self, contrasts: Array) -> Array:
        if not self.aliasing.null.size:
            return np.ones(len(contrasts), dtype=bool)
        # With columns of equal length, an estimable contrast is at right angles to each aliasing.
        lengths = np.where(self.training.design.lengths > 0, self.training.design.lengths, 1.0)
        rows, null = contrasts[:, self.positions] / lengths, self.aliasing.null.T * lengths
        return (np.abs(rows @ null.T) <= 1e-6 * np.outer(row_lengths(rows), row_lengths(null))).all(
            1
        )

    def dropping(self, columns: Sequence[int]) -> Array:
        """An aliased column that stays can stand in for some of those that go."""
        kept, null, lengths = self.aliasing.kept, self.aliasing.null, self.training.design.lengths
        is_listed = np.zeros(len(self.beta), dtype=bool)
        is_listed[1:][list(columns)] = True
        gone = is_listed[self.positions]
        stand_ins = (null * lengths[:, None])[:, ~gone[~kept]]
        stand_ins = stand_ins[gone & kept] / np.abs(stand_ins).max(axis=0, initial=1e-300)
        contrasts = np.zeros((len(stand_ins), len(self.beta)))
        contrasts[np.arange(len(contrasts)), self.positions[gone & kept]] = lengths[gone & kept]
        if not (stand_ins.size and np.abs(stand_ins).max() > 1e-8):
            return contrasts
        return linalg.null_space(stand_ins.T, rcond=1e-8 / np.abs(stand_ins).max()).T @ contrasts
