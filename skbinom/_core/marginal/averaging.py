"""The probability of the event, averaged over a normal effect on the linear predictor."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..._typing import Array
from ...links import Link
from ..linalg.matrix import chunks

# The trapezoid rule converges geometrically for a smooth integrand on the whole line. With steps
# of this share of the link's scale, it is good to 1e-8 for the cauchit and 1e-12 for the logit.
_STEP = 0.3
# In standard deviations; the normal's mass beyond is 1e-15.
_RANGE = 8.0
# An effect that is this many times wider than the link leaves only its own distribution to see.
_OVERWHELMING = 1024


class Averaged(NamedTuple):
    p: Array
    q: Array
    """``1 - p``, with its own digits."""
    slope: Array
    """The derivative of ``p`` in ``eta``."""
    sd_slope: Array
    """Its derivative in the standard deviation."""


def latent_scale(link: Link) -> float:
    """The standard deviation of the normal distribution with the link's quartiles."""
    low, high = link.quantile(np.array([0.25, 0.75]))
    return float((high - low) / (2 * special.ndtri(0.75)))


def latent_variance(link: Link) -> float:
    """The variance of the link's distribution; infinite for tails as heavy as Cauchy's."""
    t, scale = np.linspace(-20, 20, 4001), latent_scale(link)
    x = scale * np.sinh(t)
    log_p, _, hazard, _ = link.tails(x + link.quantile(0.5))
    mass = np.nan_to_num(np.exp(log_p) * hazard) * np.cosh(t)
    squares = mass * (x - np.average(x, weights=mass)) ** 2 / mass.sum()
    return float(squares.sum()) if squares[[0, -1]].max() < 1e-6 * scale**2 else np.inf


def averaged(link: Link, eta: Array, sd: Array) -> Averaged:
    """``E F(eta + sd x)`` for a standard normal ``x``. Each row's nodes depend on it alone."""
    result = np.empty((4, len(eta)))
    fineness = np.ceil(2 * np.log2(np.clip(sd / latent_scale(link), 0.5, 2 * _OVERWHELMING)))
    for level in np.unique(fineness):
        rows, ratio = np.flatnonzero(fineness == level), 2 ** (level / 2)
        if ratio > _OVERWHELMING:
            z = (eta[rows] - link.quantile(0.5)) / sd[rows]
            slope = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / sd[rows]
            result[:, rows] = special.ndtr(z), special.ndtr(-z), slope, -z * slope
            continue
        x = np.linspace(-_RANGE, _RANGE, 2 * int(_RANGE * ratio / _STEP) + 3)
        weights = special.softmax(-x * x / 2)
        for some in chunks(len(rows), len(x), least=1):
            at = rows[some]
            log_p, log_q, hazard, _ = link.tails(eta[at, None] + sd[at, None] * x)
            p = np.exp(log_p)
            density = p * hazard
            result[:, at] = (
                p @ weights,
                np.exp(log_q) @ weights,
                density @ weights,
                density @ (weights * x),
            )
    return Averaged(*result)
