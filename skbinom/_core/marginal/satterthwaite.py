"""Degrees of freedom for a mixed model's Wald tests.

A contrast's variance is a sum with a part for each random effect, and each part is known as well
as that effect's groups allow. Their degrees of freedom are counted, and combined by Satterthwaite's
(1946) rule. The curvature of the likelihood is not used, since it says almost nothing about a
variance that is near zero.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from ..._typing import Array
from .averaging import latent_scale
from .effects import Loadings, RandomEffects
from .laplace import Conditional, Laplace

# A part is most in doubt when its variance has come out too small. So the parts are those that
# hold when each variance is larger by this share of the link's, which was chosen by simulation.
_ALLOWANCE = 0.2
# The quantile at which `_counted` is exact.
_USUAL = 0.975


class Satterthwaite(NamedTuple):
    covariance: Array
    """Of the fixed effects."""
    changes: Array
    """The standard error of each of that matrix's independent parts."""
    positions: Any = slice(None)
    """Of the fixed effects among the entries of a contrast."""

    @classmethod
    def unlimited(cls) -> Satterthwaite:
        return cls(np.empty((0, 0)), np.empty((0, 0, 0)), slice(0))

    @classmethod
    def at(cls, likelihood: Laplace, given: Conditional, effects: RandomEffects) -> Satterthwaite:
        """In the working linear model at the mode. ``effects`` have the axes of the formula."""
        p, w, x = likelihood.n_fixed, given.mode.rows.information, likelihood.block.z
        variances = np.full(effects.width, _ALLOWANCE * latent_scale(likelihood.family.link) ** 2)
        roots = likelihood.effects.roots(given.parameters[p:])
        for term, root in zip(effects.terms, roots, strict=True):
            variances[term.slots] += np.square(linalg.solve(term.whitening, root)).sum(axis=1)
        a = Loadings(effects, effects.z * np.sqrt(variances))
        factor = a.factor_at(w)
        assert factor is not None, "the weights are not negative"

        def products(column: Array) -> Array:
            residual = w * (column - a.times(factor.solve(a.project(w * column))))
            return np.append(x.project(residual) @ likelihood.directions, a.project(residual))

        information, sums = np.split(likelihood.by_column(products), [p])
        covariance, changes = np.linalg.pinv(information, hermitian=True), []
        reliabilities = 1 - factor.selected_inverse[effects.pattern.diagonal]
        for term in effects.terms:
            for j in range(width := len(term.whitening)):
                own, known = term.by_group(sums)[:, j], term.by_group(reliabilities)[:, j]
                part = covariance @ own.T @ own @ covariance
                # Groups count by how well their effects are known, and so do the fixed effects
                # that vary only between them.
                typical = max(known @ known / known.sum(), np.finfo(float).tiny)
                n_fixed = np.vdot(part, information) / typical
                df = _counted(known.sum() / typical, n_fixed, is_correlated=width > 1)
                changes.append(part * np.sqrt(2 / df))
        return cls(covariance, np.reshape(changes, (len(changes), p, p)))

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


def _counted(n_groups: float, n_fixed: float, is_correlated: bool) -> float:
    """The t distribution that makes up for a variance by maximum likelihood, which is too small.

    In a balanced normal model its 95% interval is the exact one. Where effects are correlated, one
    that has covariates is also adjusted for the others, which costs a further degree of freedom.
    """
    used = n_fixed + (np.clip(n_fixed - 1, 0, 1) if is_correlated else 0.0)
    left = max(n_groups - used, 1.0)
    return float(special.stdtridf(_USUAL, special.stdtrit(left, _USUAL) * np.sqrt(1 + used / left)))
