"""The maximum likelihood fit of a binomial mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..model.family import Binomial
from ..optimize.newton import Stopping
from .averaging import latent_scale
from .climb import NEGLIGIBLE, Maximum, climb, quasi_newton
from .effects import Grouped, Loadings, RandomEffects
from .exact import can_integrate, exact_maximum
from .integral import Integral
from .laplace import ExpectedLaplace, Laplace
from .quadrature import Quadrature
from .unbounded import Unbounded, is_constant_within, unbounded_limit

# Effects that are so many times wider than the link have made a step of it: roughly, and fully.
_WIDE, _RUNAWAY = 5.0, 30.0
# The likelihood is level if it falls by less than this when every parameter is doubled.
_LEVEL = 0.01
# Zero is a stationary point, so a start keeps this many times the link's scale away from it.
_LEAST_START = 0.1
_ROUGH = Stopping(3e-3, 10)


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
    """For each group: 1 is Laplace's approximation, and None the integral if it can be had."""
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
        if self.n_points is None and can_integrate(self.effects):
            found = self._exact(likelihood, start)
        elif self.n_points not in (None, 1):
            found = self._climb(Quadrature(likelihood, self.n_points), start)
        else:
            found = self._climb(likelihood, start)
            if not (found.converged or self.family.is_log_concave):
                expected = ExpectedLaplace(self.family, block, directions, self.effects)
                found = self._climb(expected, start)
        self._check_finite(likelihood, found, start)
        return found

    def _climb(self, likelihood: Laplace, start: Array) -> Maximum:
        return climb(likelihood, start, self.stopping, self.rounded)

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
        """From Laplace's estimate, which is cheap, unless that is so wide as to be suspect."""
        rough = quasi_newton(likelihood, start, None, _ROUGH)
        if rough.point.value > -np.inf:
            start = rough.theta / max(max(self._widths(rough.theta)) / _WIDE, 1.0)
        effects, theta = self.effects.principal(start[likelihood.n_fixed :])
        start = np.append(start[: likelihood.n_fixed], theta)
        likelihood = Laplace(self.family, likelihood.block, likelihood.directions, effects)
        return exact_maximum(likelihood, start, self.stopping, self.rounded, self._runs_off)

    def _widths(self, parameters: Array) -> list[float]:
        """The spread of each term's effects, as a multiple of the link's."""
        factor = self.effects.factor(parameters[len(parameters) - self.effects.free.sum() :])
        scale = latent_scale(self.family.link)
        return [float(np.linalg.norm(factor[term.slots])) / scale for term in self.effects.terms]

    def _runs_off(self, likelihood: Laplace, parameters: Array, beyond: float = _RUNAWAY) -> bool:
        """Whether the effects are that wide, and put all the rows that they reach in order.

        One row on the wrong side costs more the wider they are, so the variance is then finite.
        """
        if not max(self._widths(parameters), default=0.0) > beyond:
            return False
        if (given := likelihood.conditional(parameters)) is None:
            return True
        link, block = self.family.link, likelihood.block
        is_reached = np.vecdot(given.a.a, given.a.a) > (_WIDE * latent_scale(link)) ** 2
        wrong = np.where(given.mode.rows.eta > link.quantile(0.5), block.failures, block.successes)
        return not wrong[is_reached].any()

    def _limit(self, likelihood: Laplace, gamma: Array) -> Unbounded | None:
        """The limit at infinite variance, if the one term is an intercept and that is finite."""
        if self.effects.width != 1 or not _has_intercept(self.terms[0]):
            return None
        return unbounded_limit(likelihood.block, likelihood.directions, self.terms[0].codes, gamma)

    def _check_finite(self, likelihood: Laplace, found: Maximum, start: Array) -> None:
        fixed, theta = np.split(found.parameters, [likelihood.n_fixed])
        if theta.any() and (limit := self._limit(likelihood, fixed / np.abs(theta).max())):
            # An approximation has a finite maximum even where the integral has none.
            exact = (
                found if isinstance(found.likelihood, Integral) else self._exact(likelihood, start)
            )
            if not (exact.converged and exact.value > limit.value):
                raise InfiniteVariance(0, limit)
        elif self._runs_off(found.likelihood, found.parameters) or self._is_level(found):
            raise InfiniteVariance(int(np.argmax(self._widths(found.parameters))))

    def _is_level(self, found: Maximum) -> bool:
        """Whether the climb has ended only because the integral is all but at its limit."""
        integral = found.likelihood
        return (
            isinstance(integral, Integral)
            and self._runs_off(integral, found.parameters, _WIDE)
            and integral.at_rung(0)(2 * found.parameters).value > found.value - _LEVEL
        )


def _has_intercept(term: Grouped) -> bool:
    return bool((term.columns[:, 0] == 1).all())
