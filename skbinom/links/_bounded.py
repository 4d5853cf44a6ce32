"""The links that reach a probability of 0 or 1 at a finite ``eta``."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from ._base import Link


@dataclass(frozen=True)
class Log(Link):
    """``p = exp(eta)``. Coefficients are log risk ratios.

    Examples
    --------
    >>> Log().cdf(np.log([0.2, 1.5]))
    array([0.2, 1. ])
    """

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
    """``p = eta``. Coefficients are risk differences.

    Examples
    --------
    >>> Identity().cdf(np.array([0.2, 1.5]))
    array([0.2, 1. ])
    """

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
