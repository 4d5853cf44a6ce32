"""Degrees of freedom for a mixed model's Wald tests (Giesbrecht and Burns 1985).

An effect that varies only between groups is known about as well as the groups' variance is.
Its estimated variance is matched to a chi-squared, from how it changes with ``theta`` in the
working linear model.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from .effects import Loadings
from .laplace import Conditional, Laplace


class Satterthwaite(NamedTuple):
    covariance: Array
    """Of the fixed effects."""
    changes: Array
    """What a standard error of ``theta`` adds to that, in each of its uncorrelated directions."""
    positions: Any = slice(None)
    """Of the fixed effects among the entries of a contrast."""

    @classmethod
    def unlimited(cls) -> Satterthwaite:
        return cls(np.empty((0, 0)), np.empty((0, 0, 0)), slice(0))

    @classmethod
    def at(cls, likelihood: Laplace, given: Conditional, covariance: Array) -> Satterthwaite:
        """From the covariance of all the parameters."""
        effects, p, w = likelihood.effects, likelihood.n_fixed, given.mode.rows.weights
        z = Loadings(effects, effects.z)
        sums = likelihood.by_column(lambda x: z.project(w * (x - given.absorbed(w * x))))
        sums, factor = sums @ covariance[:p, :p], effects.factor(given.parameters[p:])
        slopes = np.zeros((*factor.shape, p, p))
        for term in effects.terms:
            grouped = term.by_group(sums)
            products = np.tensordot(grouped, grouped, (0, 0)).transpose(0, 2, 1, 3)
            half = np.einsum("acij,cb->abij", products, factor[term.slots, term.slots])
            slopes[term.slots, term.slots] = half + half.mT
        values, vectors = np.linalg.eigh(np.nan_to_num(covariance[p:, p:]))
        root = vectors * np.sqrt(np.maximum(values, 0))
        return cls(covariance[:p, :p], np.tensordot(root, slopes[effects.free], (0, 0)))

    def mapped(self, matrix: Array, positions: Array) -> Satterthwaite:
        """For the coefficients that a matrix makes of the fixed effects."""
        covariance, changes = (matrix @ m @ matrix.T for m in (self.covariance, self.changes))
        return Satterthwaite(covariance, changes, positions)

    def degrees_of_freedom(self, contrasts: Array) -> Array:
        """Of each row's contrast of the fixed effects; infinite where no variance matters."""
        contrasts = contrasts[:, self.positions]
        variances = np.vecdot(contrasts @ self.covariance, contrasts)
        noise = np.sum(np.vecdot(contrasts @ self.changes, contrasts) ** 2, axis=0)
        unlimited = np.full(len(contrasts), np.inf)
        return np.maximum(np.divide(2 * variances**2, noise, unlimited, where=noise > 0), 1.0)
