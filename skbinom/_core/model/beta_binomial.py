"""The beta-binomial family, in a form that keeps its digits as it nears the binomial.

With ``gamma = rho / (1 - rho)``, a row's log-likelihood is the binomial's plus
``G(p / gamma, successes) + G(q / gamma, failures) - G(1 / gamma, trials)``, where
``G(x, n) = log(Gamma(x + n) / Gamma(x) / x**n)`` tends to zero as ``x`` grows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from ..._typing import Array
from ...links import Link
from ..data.design import Block
from .family import Family, Rows

# From here on, five terms of Stirling's series are exact to rounding.
_LARGE = 20.0
_ORDERS = np.arange(1, 10, 2)
_STIRLING = special.bernoulli(10)[2::2] / (_ORDERS * (_ORDERS + 1))
_LOG1P_SERIES = -((-1.0) ** np.arange(8)) / np.arange(2, 10)


def _log1p_less(r: Array) -> Array:
    """``log(1 + r) - r``, without cancellation."""
    return np.where(r < 0.01, r * r * polyval(r, _LOG1P_SERIES), np.log1p(r) - r)


def _stirling(x: Array, n: Array) -> list[Array]:
    r = n / x
    less, shrink = _log1p_less(r), 1 / (1 + r)

    def remainder(coefficients: Array, power: int) -> Array:
        far, near = (polyval(v**-2, coefficients) / v for v in (x + n, x))
        return far * shrink**power - near

    value = x * less + (n - 0.5) * np.log1p(r) + remainder(_STIRLING, 0)
    first = x * less + r * shrink / 2 - remainder(_STIRLING * _ORDERS, 1)
    second = r * shrink * (n - (1 + shrink) / 2) + remainder(_STIRLING * _ORDERS * (_ORDERS + 1), 2)
    return [value, first, first + second]


def _direct(x: Array, n: Array) -> list[Array]:
    value = special.gammaln(x + n) - special.gammaln(x) - n * np.log(x)
    slope = x * (special.digamma(x + n) - special.digamma(x))
    return [value, slope - n, slope + x * x * (special.zeta(2, x + n) - special.zeta(2, x))]


def rising_excess(x: Any, n: Array) -> Array:
    """``G(x, n)`` and its first two derivatives in ``log x``, stacked."""
    x, n = np.broadcast_arrays(np.clip(x, 1e-100, 1e100), n)
    result, large, counted = np.zeros((3, *x.shape)), x >= _LARGE, (n != 0) & (n != 1)
    for formula, where in ((_stirling, large & counted), (_direct, ~large & counted)):
        if where.any():
            result[:, where] = formula(x[where], n[where])
    return result


@dataclass(frozen=True)
class BetaBinomial(Family):
    """Each row draws its probability from a beta distribution about the link's value."""

    link: Link
    gamma: float
    """The odds of the correlation between two trials of one row."""

    def at(self, block: Block, eta: Array) -> BetaBinomialRows:
        return BetaBinomialRows(block, self, eta)


class BetaBinomialRows(Rows):
    """A row that occurs several times is several draws, so its counts are not added up."""

    def __init__(self, block: Block, family: BetaBinomial, eta: Array) -> None:
        self.eta, self.link, self.gamma = eta, family.link, family.gamma
        self.frequency = 1.0 if block.frequency is None else block.frequency
        self.successes = block.successes / self.frequency
        self.failures = block.failures / self.frequency
        self.tails = family.link.tails(eta)
        self._won = rising_excess(np.exp(self.tails[0]) / self.gamma, self.successes)
        self._lost = rising_excess(np.exp(self.tails[1]) / self.gamma, self.failures)

    @cached_property
    def _excess(self) -> list[Array]:
        whole = rising_excess(1 / self.gamma, self.successes + self.failures)
        return [(a + b - c) for a, b, c in zip(self._won, self._lost, whole, strict=True)]

    @cached_property
    def values(self) -> Array:
        binomial = self.successes * self.tails[0] + self.failures * self.tails[1]
        return (binomial + self._excess[0]) * self.frequency

    @cached_property
    def value(self) -> Any:
        return self.values.sum(axis=-1)

    @cached_property
    def _effective(self) -> tuple[Array, Array]:
        """The binomial counts that have the same score."""
        return self.successes + self._won[1], self.failures + self._lost[1]

    @cached_property
    def score(self) -> Array:
        successes, failures = self._effective
        return (successes * self.tails[2] - failures * self.tails[3]) * self.frequency

    @cached_property
    def weights(self) -> Array:
        (successes, failures), (won, lost) = self._effective, self.link.bends(self.eta, self.tails)
        shrinkage = self._won[2] * self.tails[2] ** 2 + self._lost[2] * self.tails[3] ** 2
        return (successes * won + failures * lost - shrinkage) * self.frequency

    @cached_property
    def information(self) -> Array:
        """That of the quasi-likelihood with the same variance; the exact one has no closed form."""
        trials = self.successes + self.failures
        effective = trials * (1 + self.gamma) / (1 + trials * self.gamma)
        return self.tails[2] * self.tails[3] * effective * self.frequency

    @cached_property
    def gamma_score(self) -> Array:
        """The derivative of each row's log-likelihood in ``log gamma``."""
        return -self._excess[1] * self.frequency

    @cached_property
    def gamma_weights(self) -> Array:
        """Minus the second derivative in ``log gamma``."""
        return -self._excess[2] * self.frequency

    @cached_property
    def cross_weights(self) -> Array:
        """Minus the derivative in both ``eta`` and ``log gamma``."""
        return (self._won[2] * self.tails[2] - self._lost[2] * self.tails[3]) * self.frequency
