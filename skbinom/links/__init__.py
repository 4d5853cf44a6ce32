"""Links: how the linear predictor ``eta`` becomes the probability of the event.

A link is described by its inverse, a distribution function ``p = F(eta)`` with density ``f``.
Links work in logs, so that no caller has to clip a probability.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from .._typing import Array

__all__ = [
    "CLogLog",
    "Cauchit",
    "FromDistribution",
    "Identity",
    "Link",
    "Log",
    "LogLog",
    "Logit",
    "Probit",
    "Tails",
    "get_link",
]

# Stands in for log(0), so that a count of zero times it is zero rather than NaN.
_LOG_ZERO = -1e300
# The log of the largest odds that do not overflow, and the chance of no event at those odds.
_LOG_HUGE = 708.0
_LEAST_Q = 1 / (1 + np.exp(_LOG_HUGE))


class Tails(NamedTuple):
    """Both tails of a link at given values of ``eta``, with their slopes."""

    log_p: Array
    """``log F``."""
    log_q: Array
    """``log(1 - F)``."""
    rise: Array
    """``f / F``, the derivative of ``log_p``."""
    fall: Array
    """``f / (1 - F)``, minus the derivative of ``log_q``."""


class Link(ABC):
    """Base class of links. Define ``log_cdf``, ``log_sf`` and ``log_pdf``; the rest follows.

    The other methods have numerical defaults, which a subclass may replace with formulas.

    Attributes
    ----------
    canonical : bool
        Whether ``eta`` is the log odds.

    Examples
    --------
    >>> class Skewed(Link):  # p = expit(eta) ** 2
    ...     def log_cdf(self, eta):
    ...         return -2 * np.logaddexp(0, -eta)
    ...
    ...     def log_sf(self, eta):
    ...         return np.log1p(special.expit(eta)) - np.logaddexp(0, eta)
    ...
    ...     def log_pdf(self, eta):
    ...         return np.log(2) + self.log_cdf(eta) - np.logaddexp(0, eta)
    >>> Skewed().cdf(np.array([0.0]))
    array([0.25])
    """

    canonical: ClassVar[bool] = False

    @abstractmethod
    def log_cdf(self, eta: Array) -> Array:
        """Log of the probability of the event."""

    @abstractmethod
    def log_sf(self, eta: Array) -> Array:
        """Log of the probability of no event."""

    @abstractmethod
    def log_pdf(self, eta: Array) -> Array:
        """Log of the derivative of the probability with respect to ``eta``."""

    @property
    def domain(self) -> tuple[float, float]:
        """The values of ``eta`` at which the probability reaches 0 and 1."""
        return -np.inf, np.inf

    @property
    def unbounded(self) -> bool:
        """Whether the link maps the whole line into (0, 1)."""
        return self.domain == (-np.inf, np.inf)

    @property
    def name(self) -> str:
        """What summaries and plots call the link."""
        return type(self).__name__.lower()

    def clip(self, eta: Array) -> Array:
        """Move values outside the domain, which only new rows can take, to its edge."""
        return eta if self.unbounded else np.clip(eta, *self.domain)

    def cdf(self, eta: Array) -> Array:
        """The probability of the event: R's ``linkinv``."""
        with np.errstate(all="ignore"):
            return np.exp(self.log_cdf(self.clip(eta)))

    def continued(self, eta: Array) -> tuple[Array, Array]:
        """``F`` and ``f``, carried on past the domain where the link's formula allows that."""
        inside = self.clip(eta)
        return self.cdf(eta), np.where(inside == eta, np.exp(self.log_pdf(inside)), 0.0)

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        """``log_cdf`` and ``log_sf`` together, for any ``eta``."""
        eta = self.clip(eta)
        return self.log_cdf(eta), self.log_sf(eta)

    def probabilities(self, eta: Array) -> tuple[Array, Array]:
        """``F`` and ``1 - F`` for any ``eta``. Underflow takes neither all the way to zero."""
        floor = -_LOG_HUGE if self.unbounded else -np.inf
        p, q = (np.exp(np.maximum(logs, floor)) for logs in self.log_probabilities(eta))
        return p, q

    def quantile(self, p: Any) -> Array:
        """The ``eta`` at which the probability is ``p``: R's ``linkfun``."""
        target = special.logit(np.asarray(p, dtype=float))
        # Bisecting on the arcsinh scale reaches any magnitude in a fixed number of steps.
        low, high = (np.full(target.shape, end) for end in np.arcsinh(self.domain).clip(-99, 99))
        with np.errstate(all="ignore"):
            for _ in range(64):
                middle = (low + high) / 2
                eta = np.atleast_1d(np.sinh(middle))
                below = (self.log_cdf(eta) - self.log_sf(eta)).reshape(target.shape) < target
                low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.sinh(high)

    def tails(self, eta: Array) -> Tails:
        """Everything that the likelihood and its gradient need. NaN outside the domain."""
        low, high = self.domain
        if not self.unbounded:
            eta = np.where((low < eta) & (eta < high), eta, np.nan)
        log_p = np.maximum(self.log_cdf(eta), _LOG_ZERO)
        log_q = np.maximum(self.log_sf(eta), _LOG_ZERO)
        log_f = np.maximum(self.log_pdf(eta), _LOG_ZERO)
        # The cap acts only where a tail has underflowed before the density has.
        rise, fall = (np.exp(np.minimum(log_f - tail, 300)) for tail in (log_p, log_q))
        return Tails(log_p, log_q, rise, fall)

    def slopes(self, eta: Array) -> tuple[Array, Array]:
        """The ``rise`` and ``fall`` of `tails` alone, which are all that the gradient needs."""
        return self.tails(eta)[2:]

    def bends(self, eta: Array, tails: Tails) -> tuple[Array, Array]:
        """Minus the second derivatives of ``log_p`` and ``log_q``."""
        slope = self.log_pdf_slope(eta)
        return tails.rise * (tails.rise - slope), tails.fall * (tails.fall + slope)

    def log_pdf_slope(self, eta: Array) -> Array:
        """``f' / f``, the first derivative of ``log_pdf``."""
        return self._differentiate(self.log_pdf, eta)

    def log_pdf_curvature(self, eta: Array) -> Array:
        """The second derivative of ``log_pdf``."""
        return self._differentiate(self.log_pdf_slope, eta)

    def _differentiate(self, function: Any, eta: Array) -> Array:
        """Five-point central difference, good to about 1e-11; zero where it underflows."""
        low, high = self.domain
        h = np.minimum(2.0**-10, np.minimum(eta - low, high - eta) / 8)
        near = function(eta + h) - function(eta - h)
        far = function(eta + 2 * h) - function(eta - 2 * h)
        return np.nan_to_num((8 * near - far) / (12 * h), nan=0, posinf=0, neginf=0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _JointLink(Link):
    """A link whose two tails share most of their work, so that it defines ``tails`` alone."""

    @abstractmethod
    def tails(self, eta: Array) -> Tails:
        """Everything that the likelihood and its gradient need."""

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        return self.tails(eta)[:2]

    def log_cdf(self, eta: Array) -> Array:
        return self.log_probabilities(eta)[0]

    def log_sf(self, eta: Array) -> Array:
        return self.log_probabilities(eta)[1]

    def log_pdf(self, eta: Array) -> Array:
        log_p, log_q, rise, fall = self.tails(eta)
        # The slope of the smaller tail is the one that cannot underflow.
        return np.minimum(log_p, log_q) + np.log(np.maximum(rise, fall))


def _symmetric_tails(eta: Array, log_small: Array, log_f: Array) -> Tails:
    """The tails of a symmetric distribution, from ``log F(-|eta|)`` and ``log f``."""
    log_large = np.log1p(-np.exp(log_small))
    negative = eta < 0
    log_p = np.where(negative, log_small, log_large)
    log_q = np.where(negative, log_large, log_small)
    return Tails(log_p, log_q, np.exp(log_f - log_p), np.exp(log_f - log_q))


@dataclass(frozen=True)
class Logit(_JointLink):
    """Logistic latent error: ``p = 1 / (1 + exp(-eta))``. Coefficients are log odds ratios."""

    canonical = True

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        log_p = np.minimum(eta, 0.0)
        log_q = log_p - eta
        normaliser = np.log1p(np.exp(log_p + log_q))
        log_p -= normaliser
        log_q -= normaliser
        return log_p, log_q

    def probabilities(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(np.minimum(np.maximum(eta, -_LOG_HUGE), _LOG_HUGE))
        # In this form, rounding cannot reverse the order of two rows.
        return 1 / (1 + 1 / odds), 1 / (1 + odds)

    def tails(self, eta: Array) -> Tails:
        log_p, log_q = self.log_probabilities(eta)
        return Tails(log_p, log_q, np.exp(log_q), np.exp(log_p))

    def slopes(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(np.minimum(eta, _LOG_HUGE))
        q = 1 / (1 + odds)
        odds *= q
        # This takes q to zero at the cap, as underflow takes p to zero in the other tail.
        q -= _LEAST_Q
        return q, odds

    def quantile(self, p: Any) -> Array:
        return special.logit(p)

    def log_pdf_slope(self, eta: Array) -> Array:
        return -np.tanh(eta / 2)

    def log_pdf_curvature(self, eta: Array) -> Array:
        return (np.tanh(eta / 2) ** 2 - 1) / 2


@dataclass(frozen=True)
class Probit(_JointLink):
    """Normal latent error: ``p = Phi(eta)``."""

    def tails(self, eta: Array) -> Tails:
        lower = -np.abs(eta)
        # log_ndtr takes three times as long, and is needed only where ndtr underflows.
        log_small = np.log(special.ndtr(np.maximum(lower, -36.0)))
        if (far := lower < -36.0).any():
            log_small = np.where(far, special.log_ndtr(lower), log_small)
        return _symmetric_tails(eta, log_small, -0.5 * (eta * eta + np.log(2 * np.pi)))

    def quantile(self, p: Any) -> Array:
        return special.ndtri(p)

    def log_pdf_slope(self, eta: Array) -> Array:
        return -eta

    def log_pdf_curvature(self, eta: Array) -> Array:
        return np.full_like(eta, -1.0)


@dataclass(frozen=True)
class Cauchit(_JointLink):
    """Cauchy latent error: ``p = 1 / 2 + arctan(eta) / pi``. Tolerant of outliers."""

    def tails(self, eta: Array) -> Tails:
        log_small = np.log(np.arctan2(1.0, np.abs(eta)) / np.pi)
        return _symmetric_tails(eta, log_small, -np.log(np.pi * (1 + eta * eta)))

    def quantile(self, p: Any) -> Array:
        return special.tandg(180 * (np.asarray(p) - 0.5))

    def log_pdf_slope(self, eta: Array) -> Array:
        return -2 * eta / (1 + eta * eta)

    def log_pdf_curvature(self, eta: Array) -> Array:
        inverse = 1 / (1 + eta * eta)
        return 2 * inverse * (1 - 2 * inverse)


def _hazard(eta: Array) -> Array:
    """``exp(eta)``, kept finite and positive even when squared."""
    return np.exp(np.clip(eta, -300.0, 300.0))


@dataclass(frozen=True)
class CLogLog(_JointLink):
    """Complementary log-log: ``p = 1 - exp(-exp(eta))``. Coefficients are log hazard ratios."""

    def tails(self, eta: Array) -> Tails:
        hazard = _hazard(eta)
        log_q = -hazard
        p, q = -np.expm1(log_q), np.exp(log_q)
        # Below the clip in _hazard, log p is eta to every digit.
        small = np.log(p) + np.minimum(eta + 300.0, 0.0)
        log_p = np.where(q < 0.5, np.log1p(-np.minimum(q, 0.5)), small)
        return Tails(log_p, log_q, hazard * q / p, hazard)

    def bends(self, eta: Array, tails: Tails) -> tuple[Array, Array]:
        return tails.rise * (tails.rise - 1 + tails.fall), tails.fall

    def quantile(self, p: Any) -> Array:
        return np.log(-np.log1p(-np.asarray(p)))

    def log_pdf_slope(self, eta: Array) -> Array:
        return 1 - _hazard(eta)

    def log_pdf_curvature(self, eta: Array) -> Array:
        return -_hazard(eta)


@dataclass(frozen=True)
class LogLog(_JointLink):
    """Log-log, the mirror image of `CLogLog`: ``p = exp(-exp(-eta))``."""

    def tails(self, eta: Array) -> Tails:
        log_q, log_p, fall, rise = CLogLog().tails(-eta)
        return Tails(log_p, log_q, rise, fall)

    def bends(self, eta: Array, tails: Tails) -> tuple[Array, Array]:
        return tails.rise, tails.fall * (tails.fall - 1 + tails.rise)

    def quantile(self, p: Any) -> Array:
        return -np.log(-np.log(p))

    def log_pdf_slope(self, eta: Array) -> Array:
        return _hazard(-eta) - 1

    def log_pdf_curvature(self, eta: Array) -> Array:
        return -_hazard(-eta)


@dataclass(frozen=True)
class Log(Link):
    """``p = exp(eta)``. Coefficients are log risk ratios."""

    @property
    def domain(self) -> tuple[float, float]:
        return -np.inf, 0.0

    def log_cdf(self, eta: Array) -> Array:
        return eta

    def log_sf(self, eta: Array) -> Array:
        small = np.log1p(-np.exp(np.minimum(eta, -1.0)))
        return np.where(eta < -1.0, small, np.log(-np.expm1(eta)))

    def log_pdf(self, eta: Array) -> Array:
        return eta

    def continued(self, eta: Array) -> tuple[Array, Array]:
        return np.exp(eta), np.exp(eta)

    def quantile(self, p: Any) -> Array:
        return np.log(p)

    def log_pdf_slope(self, eta: Array) -> Array:
        return np.ones_like(eta)


@dataclass(frozen=True)
class Identity(Link):
    """``p = eta``. Coefficients are risk differences."""

    @property
    def domain(self) -> tuple[float, float]:
        return 0.0, 1.0

    def log_cdf(self, eta: Array) -> Array:
        return np.log(eta)

    def log_sf(self, eta: Array) -> Array:
        return np.log1p(-eta)

    def log_pdf(self, eta: Array) -> Array:
        return np.zeros_like(eta)

    def continued(self, eta: Array) -> tuple[Array, Array]:
        return eta, np.ones_like(eta)

    def quantile(self, p: Any) -> Array:
        return np.asarray(p, dtype=float)

    def log_pdf_slope(self, eta: Array) -> Array:
        return np.zeros_like(eta)


@dataclass(frozen=True, repr=False, eq=False)
class FromDistribution(Link):
    """The link whose inverse is the distribution function of a continuous SciPy distribution.

    Examples
    --------
    >>> from scipy import stats
    >>> robit = FromDistribution(stats.t(7))
    >>> robit
    FromDistribution(t(7))
    >>> robit.cdf(np.array([0.0]))
    array([0.5])
    """

    distribution: Any

    def __post_init__(self) -> None:
        needed = ("logcdf", "logsf", "logpdf", "ppf", "support", "dist")
        if not all(hasattr(self.distribution, method) for method in needed):
            raise TypeError(
                "FromDistribution needs a frozen continuous distribution, such as "
                f"scipy.stats.t(7) or scipy.stats.norm(); got {self.distribution!r}."
            )
        low, high = map(float, self.distribution.support())
        if not low < high:
            raise ValueError(f"{self.name} has invalid parameters. Check them in SciPy's docs.")
        object.__setattr__(self, "_domain", (low, high))

    @property
    def domain(self) -> tuple[float, float]:
        return self.__dict__["_domain"]

    @property
    def name(self) -> str:
        frozen = self.distribution
        arguments = [*map(str, frozen.args), *(f"{k}={v}" for k, v in frozen.kwds.items())]
        return f"{frozen.dist.name}({', '.join(arguments)})"

    def log_cdf(self, eta: Array) -> Array:
        return self.distribution.logcdf(eta)

    def log_sf(self, eta: Array) -> Array:
        return self.distribution.logsf(eta)

    def log_pdf(self, eta: Array) -> Array:
        return self.distribution.logpdf(eta)

    def quantile(self, p: Any) -> Array:
        return self.distribution.ppf(p)

    def __repr__(self) -> str:
        return f"FromDistribution({self.name})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FromDistribution) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)


_NAMED = {
    link.name: link
    for link in (Logit(), Probit(), CLogLog(), LogLog(), Cauchit(), Log(), Identity())
}


def get_link(link: str | Link) -> Link:
    """The link of the given name; a `Link` is returned as it is.

    Examples
    --------
    >>> get_link("probit")
    Probit()
    """
    if isinstance(link, Link):
        return link
    if isinstance(link, str) and link in _NAMED:
        return _NAMED[link]
    error = ValueError if isinstance(link, str) else TypeError
    raise error(
        f"Unknown link {link!r}. Use one of {', '.join(map(repr, _NAMED))}, or an instance of "
        "skbinom.links.Link, such as FromDistribution(scipy.stats.t(7))."
    )
