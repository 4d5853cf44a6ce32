"""The links that map the whole line into (0, 1)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._typing import Array
from ._base import LEAST_Q, LOG_HUGE, Link, Tails

# Below this, the normal distribution function is about to underflow.
_NDTR_UNDERFLOW = -36.0
# The log of the largest hazard, whose square is still finite.
_LOG_HAZARD_CAP = 300.0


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
    """Logistic latent error: ``p = 1 / (1 + exp(-eta))``. Coefficients are log odds ratios.

    Examples
    --------
    >>> Logit().cdf(np.array([-1.0, 0.0, 1.0])).round(3)
    array([0.269, 0.5  , 0.731])
    """

    canonical = True

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        log_p = np.minimum(eta, 0.0)
        log_q = log_p - eta
        normaliser = np.log1p(np.exp(log_p + log_q))
        log_p -= normaliser
        log_q -= normaliser
        return log_p, log_q

    def probabilities(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(np.minimum(np.maximum(eta, -LOG_HUGE), LOG_HUGE))
        # In this form, rounding cannot reverse the order of two rows.
        return 1 / (1 + 1 / odds), 1 / (1 + odds)

    def tails(self, eta: Array) -> Tails:
        log_p, log_q = self.log_probabilities(eta)
        return Tails(log_p, log_q, np.exp(log_q), np.exp(log_p))

    def slopes(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(np.minimum(eta, LOG_HUGE))
        q = 1 / (1 + odds)
        odds *= q
        # This takes q to zero at the cap, as underflow takes p to zero in the other tail.
        q -= LEAST_Q
        return q, odds

    def quantile(self, p: Any) -> Array:
        return special.logit(p)

    def log_pdf_slope(self, eta: Array) -> Array:
        return -np.tanh(eta / 2)

    def log_pdf_curvature(self, eta: Array) -> Array:
        return (np.tanh(eta / 2) ** 2 - 1) / 2


@dataclass(frozen=True)
class Probit(_JointLink):
    """Normal latent error: ``p = Phi(eta)``.

    Examples
    --------
    >>> Probit().cdf(np.array([-1.0, 0.0, 1.0])).round(3)
    array([0.159, 0.5  , 0.841])
    """

    def tails(self, eta: Array) -> Tails:
        lower = -np.abs(eta)
        # erfcx takes longer, and is needed only where ndtr underflows.
        log_small = np.log(special.ndtr(np.maximum(lower, _NDTR_UNDERFLOW)))
        log_f = -0.5 * (eta * eta + np.log(2 * np.pi))
        if not (far := lower < _NDTR_UNDERFLOW).any():
            return _symmetric_tails(eta, log_small, log_f)
        # So far out, the two logs agree in all their digits and leave none for a difference.
        steep = np.sqrt(2 / np.pi) / special.erfcx(-lower / np.sqrt(2))
        log_p, log_q, rise, fall = _symmetric_tails(
            eta, np.where(far, log_f - np.log(steep), log_small), log_f
        )
        return Tails(
            log_p,
            log_q,
            np.where(far & (eta < 0), steep, rise),
            np.where(far & (eta > 0), steep, fall),
        )

    def quantile(self, p: Any) -> Array:
        return special.ndtri(p)

    def log_pdf_slope(self, eta: Array) -> Array:
        return -eta

    def log_pdf_curvature(self, eta: Array) -> Array:
        return np.full_like(eta, -1.0)


@dataclass(frozen=True)
class Cauchit(_JointLink):
    """Cauchy latent error: ``p = 1 / 2 + arctan(eta) / pi``. Tolerant of outliers.

    Examples
    --------
    >>> Cauchit().cdf(np.array([-1.0, 0.0, 1.0])).round(3)
    array([0.25, 0.5 , 0.75])
    """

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
    return np.exp(np.clip(eta, -_LOG_HAZARD_CAP, _LOG_HAZARD_CAP))


@dataclass(frozen=True)
class CLogLog(_JointLink):
    """Complementary log-log: ``p = 1 - exp(-exp(eta))``. Coefficients are log hazard ratios.

    Examples
    --------
    >>> CLogLog().cdf(np.array([-1.0, 0.0, 1.0])).round(3)
    array([0.308, 0.632, 0.934])
    """

    def tails(self, eta: Array) -> Tails:
        hazard = _hazard(eta)
        log_q = -hazard
        p, q = -np.expm1(log_q), np.exp(log_q)
        # Below the clip in _hazard, log p is eta to every digit.
        small = np.log(p) + np.minimum(eta + _LOG_HAZARD_CAP, 0.0)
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
    """Log-log, the mirror image of `CLogLog`: ``p = exp(-exp(-eta))``.

    Examples
    --------
    >>> LogLog().cdf(np.array([-1.0, 0.0, 1.0])).round(3)
    array([0.066, 0.368, 0.692])
    """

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
