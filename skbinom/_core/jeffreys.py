"""The likelihood penalised by Jeffreys' prior (Firth 1993; Kosmidis and Firth 2021).

The penalty is ``log det(Z' W Z) / 2``. With leverages ``h`` and ``r = d log w / d eta``, its
gradient is ``Z' (h r) / 2`` and its Hessian is

    Z' diag(h (r**2 + r')) Z / 2  -  Z' diag(r) (H * H) diag(r) Z / 2,

where ``H`` is the hat matrix. The second term costs a further factor of the number of
parameters. Taking ``H * H`` as ``diag(h)`` instead cancels ``r**2`` and is close enough for
all but small, sparse data.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from ..links import Link, Tails
from .cholesky import Cholesky
from .design import Block, Design
from .likelihood import Likelihood, expected_weights, observed_weights
from .matrix import chunks
from .objective import Need, Point


def log_weight_slope(link: Link, eta: Array, tails: Tails) -> Array:
    """``r``, the derivative of the log of a row's information."""
    if link.canonical:
        return tails.rise - tails.fall
    return 2 * link.log_pdf_slope(eta) - tails.rise + tails.fall


def penalty_weights(
    link: Link, eta: Array, tails: Tails, h: Array, exact: bool
) -> tuple[Array, Array, Array]:
    """What the penalty adds to each row's score and curvature, and ``r``."""
    r = log_weight_slope(link, eta, tails)
    if link.canonical:
        r_slope = -2 * tails.rise * tails.fall
    else:
        r_slope = 2 * link.log_pdf_curvature(eta) + sum(link.bends(eta, tails))
    return h * r / 2, -(h * r_slope + (h * r * r if exact else 0.0)) / 2, r


def information_slopes(q: Array, rz: Array) -> Array:
    """The derivative of the whitened information with respect to each coordinate, flattened.

    ``H = q q'``, and ``rz`` is ``diag(r) Z``. The costly term is this times its transpose.
    """
    pairs = (q[..., None] * q[..., None, :]).reshape(*q.shape[:-1], -1)
    return np.swapaxes(rz, -1, -2) @ pairs


@dataclass(frozen=True)
class Jeffreys:
    """The objective of Firth's method. One call is two passes over the data."""

    design: Design
    link: Link
    exact: bool = False
    """Whether the curvature includes the costly term."""

    def __call__(self, theta: Array, need: Need) -> Point:
        link, size = self.link, len(theta)
        plain = Likelihood(self.design, link)(theta, Need.INFORMATION)
        information = Cholesky.of(plain.information)
        if information is None:
            return plain._replace(value=-np.inf)
        root = information.inverse_root()

        def terms(block: Block) -> tuple[Array, Array | None, Array | None]:
            eta = block.eta(theta)
            tails = link.tails(eta)
            w = expected_weights(block, tails)
            h = w * block.z.row_squares(root)
            if need is not Need.CURVATURE:
                return block.z.project(h * log_weight_slope(link, eta, tails)) / 2, None, None
            slope, bend, r = penalty_weights(link, eta, tails, h, self.exact)
            curvature = block.z.gram(observed_weights(block, link, eta, tails) + bend)
            slopes: Any = np.zeros((size, size * size)) if self.exact else None
            for rows in chunks(len(w), size * size, 2**18, 32) if self.exact else ():
                z = block.z.rows(rows).toarray()
                slopes += information_slopes(np.sqrt(w[rows, None]) * z @ root, r[rows, None] * z)
            return block.z.project(slope), curvature, slopes

        gradient, curvature, slopes = self.design.sum(terms)
        if slopes is not None:
            curvature += slopes @ slopes.T / 2
        value = plain.value + information.half_log_det()
        return Point(theta, value, plain.gradient + gradient, curvature, plain.information)

    @property
    def affords_exact(self) -> bool:
        """Whether the exact curvature takes no more than about a second and 100 MB."""
        return self.design.size <= 200 and self.design.n_rows * self.design.size**3 < 2e10


def leverages(block: Block, likelihood: Likelihood, theta: Array, root: Array) -> Array:
    """The diagonal of the hat matrix, given the inverse root of the information."""
    return likelihood.weights(theta, block) * block.z.row_squares(root)
