"""The maximum likelihood fit of a binomial mixed model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..model.family import Binomial
from ..optimize.newton import Stopping
from ..optimize.objective import Need
from .averaging import latent_scale
from .climb import NEGLIGIBLE, Maximum, climb, quasi_newton
from .effects import Grouped, Loadings, RandomEffects
from .laplace import ExpectedLaplace, Laplace
from .quadrature import Quadrature
from .unbounded import Unbounded, has_both_outcomes, is_constant_within, unbounded_limit

# The numbers of points that are tried in turn, and the steps to take with each before the next.
LADDER = (7, 15, 31, 63, 127, 255, 511, 1023, 4095)
_STEPS_PER_RUNG = 15
# Two rungs agree when the estimates and the log-likelihood differ by less than this. The error of
# the higher, which is the one used, is then far smaller.
_AGREEMENT = 1e-5
# Beyond this size, the agreement of log-likelihoods is relative.
_LARGE_LOGLIK = 1000.0
# An effect that is this many times wider than the link has made a step of it: it is running off.
_RUNAWAY = 30.0
# Laplace's approximation is poor for an effect this many times wider than the link, unless most
# groups have both outcomes.
_WIDE, _MOST = 3.0, 0.75
# Zero is a stationary point, so a start keeps this many times the link's scale away from it.
_LEAST_START = 0.1


class InfiniteVariance(Exception):
    """The likelihood rises for ever with a term's variance. The limit is given if it is known."""

    def __init__(self, term: int, limit: Unbounded | None = None) -> None:
        self.term, self.limit = term, limit


@dataclass(frozen=True)
class MixedModel:
    family: Binomial
    terms: Sequence[Grouped]
    effects: RandomEffects
    n_points: int | None
    """For each group: 1 is Laplace's approximation, and None as many as the integral takes."""
    stopping: Stopping

    def maximize(self, block: Block, directions: Array, start: Array) -> Maximum:
        """From the fixed effects of the plain model. It raises `InfiniteVariance`."""
        likelihood = Laplace(self.family, block, directions, self.effects)
        if not block.trials.any():
            size = self.effects.free.sum()
            return Maximum(likelihood, np.zeros(size), 0.0, np.zeros((size, size)), 0, True)
        for index, term in enumerate(self.terms):
            if _has_intercept(term) and is_constant_within(block, term.codes):
                raise InfiniteVariance(index, self._limit(likelihood, 0 * start))
        start = self._start(likelihood, start)
        if self.n_points is None:
            found = self._exact(likelihood, start)
        elif self.n_points > 1:
            found = self._climb(Quadrature(likelihood, self.n_points, False), start)
        else:
            found = self._climb(likelihood, start)
            if not (found.converged or self.family.is_log_concave):
                expected = ExpectedLaplace(self.family, block, directions, self.effects)
                found = self._climb(expected, start)
        self._check_finite(likelihood, found, start)
        return found

    def _climb(self, likelihood: Laplace, start: Array) -> Maximum:
        return climb(likelihood, start, self.stopping, self.rounded)

    def poorly_approximated(self, block: Block, theta: Array) -> list[int]:
        """The terms for which Laplace's approximation cannot be trusted.

        A group with one outcome bounds its effect on one side only, and under a wide prior the
        result is far from normal.
        """
        factor, poor = self.effects.factor(theta) / latent_scale(self.family.link), []
        for index, (term, placed) in enumerate(zip(self.terms, self.effects.terms, strict=True)):
            is_wide = np.linalg.norm(factor[placed.slots]) > _WIDE
            if is_wide and has_both_outcomes(block, term.codes).mean() < _MOST:
                poor.append(index)
        return poor

    def rounded(self, parameters: Array) -> Array:
        """With each negligible column of ``Lambda`` set to exactly zero."""
        first = len(parameters) - self.effects.free.sum()
        factor = self.effects.factor(parameters[first:])
        factor[:, np.abs(factor).max(axis=0, initial=0) < NEGLIGIBLE] = 0.0
        return np.concatenate([parameters[:first], factor[self.effects.free]])

    def _start(self, likelihood: Laplace, plain: Array) -> Array:
        """Variances from how far the groups' scores exceed their information in the plain fit.

        That fit is flattened by the effects that it ignores (Zeger, Liang and Albert 1988).
        """
        block, effects, scale = likelihood.block, self.effects, latent_scale(self.family.link)
        rows = self.family.at(block, block.eta(likelihood.directions @ plain))
        scores = Loadings(effects, effects.z).project(rows.score)
        information = Loadings(effects, effects.z**2).project(rows.information)
        weights = (1 + information) ** -2
        variances = np.empty(effects.width)
        for term in effects.terms:
            excess = term.by_group(weights * (scores**2 - information)).sum(axis=0)
            variances[term.slots] = excess / term.by_group(weights * information**2).sum(axis=0)
        variances = np.clip(np.nan_to_num(variances), (_LEAST_START * scale) ** 2, scale**2)
        flattening = np.sqrt(1 + variances.sum() / scale**2)
        return flattening * np.concatenate([plain, np.diag(np.sqrt(variances))[effects.free]])

    def _exact(self, likelihood: Laplace, start: Array) -> Maximum:
        """Add points until the estimates stop moving."""
        curvature, n_iter = None, 0
        coarse = Quadrature(likelihood, LADDER[0], True)
        for n_points in LADDER[1:]:
            stopping = self.stopping.after(n_iter).at_most(_STEPS_PER_RUNG)
            solution = quasi_newton(coarse, start, curvature, stopping)
            start, n_iter = solution.theta, n_iter + solution.n_iter
            coarse = Quadrature(coarse, n_points, True)
            before, after = solution.point, coarse(solution.point.theta, Need.INFORMATION)
            if after.curvature is None:
                return climb(coarse, start, stopping)
            curvature = after.curvature
            shift = np.abs(np.linalg.lstsq(curvature, after.gradient - before.gradient)[0]).max()
            gap = abs(after.value - before.value) / (1 + abs(after.value) / _LARGE_LOGLIK)
            # The last rung halves the spacing of the nodes, which squares the error.
            allowed = _AGREEMENT**0.5 if n_points == LADDER[-1] else _AGREEMENT
            agree = max(shift / max(abs(start[-1]), 1), gap) < allowed
            if agree:
                break
            if abs(start[-1]) > _RUNAWAY * latent_scale(self.family.link):
                return climb(coarse, start, stopping.at_most(0), is_near=True)._replace(
                    converged=False
                )
        is_near = agree and solution.converged
        stopping = self.stopping.after(n_iter).at_most(_STEPS_PER_RUNG)
        found = climb(coarse, start, stopping, self.rounded, is_near)
        return found._replace(n_iter=n_iter + found.n_iter, converged=found.converged and agree)

    def _limit(self, likelihood: Laplace, gamma: Array) -> Unbounded | None:
        """The limit at infinite variance, if the one term is an intercept and that is finite."""
        if self.effects.width != 1 or not _has_intercept(self.terms[0]):
            return None
        return unbounded_limit(likelihood.block, likelihood.directions, self.terms[0].codes, gamma)

    def _check_finite(self, likelihood: Laplace, found: Maximum, start: Array) -> None:
        fixed, theta = np.split(found.parameters, [likelihood.n_fixed])
        if theta.any() and (limit := self._limit(likelihood, fixed / np.abs(theta).max())):
            # An approximation has a finite maximum even where the integral has none.
            exact = found if self.n_points is None else self._exact(likelihood, start)
            if not (exact.converged and exact.value > limit.value):
                raise InfiniteVariance(0, limit)
            return
        factor = np.abs(self.effects.factor(theta)) / latent_scale(self.family.link)
        for index, term in enumerate(self.effects.terms):
            if factor[term.slots].max() > _RUNAWAY:
                raise InfiniteVariance(index)


def _has_intercept(term: Grouped) -> bool:
    return bool((term.columns[:, 0] == 1).all())
