"""The likelihood penalised by Jeffreys' prior (Firth 1993; Kosmidis and Firth 2021).

The penalty is ``log det(Z' W Z) / 2``. With leverages ``h`` and ``r = d log w / d eta``, its
gradient is ``Z' (h r) / 2`` and its Hessian is

    Z' diag(h (r**2 + r')) Z / 2  -  Z' diag(r) (H * H) diag(r) Z / 2,

where ``H`` is the hat matrix. The second term costs a further factor of the number of
parameters. Taking ``H * H`` as ``diag(h)`` instead cancels ``r**2`` and is close enough for
all but small, sparse data.
"""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from ..links import Link, Tails
from .cholesky import Cholesky
from .design import Block, Design
from .likelihood import Likelihood, expected_weights, observed_weights
from .objective import Need, Point


def log_weight_slope(link: Link, eta: Array, tails: Tails) -> Array:
    """``r``, the derivative of the log of a row's information."""
    if link.canonical:
        return tails.rise - tails.fall
    return 2 * link.log_pdf_slope(eta) - tails.rise + tails.fall


def log_weight_curvature(link: Link, eta: Array, tails: Tails) -> Array:
    """``r'``, the second derivative of the log of a row's information."""
    if link.canonical:
        return -2 * tails.rise * tails.fall
    return 2 * link.log_pdf_curvature(eta) + sum(link.bends(eta, tails))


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
            w, r = expected_weights(block, tails), log_weight_slope(link, eta, tails)
            h = w * block.z.row_squares(root)
            gradient = block.z.project(h * r) / 2
            if need is not Need.CURVATURE:
                return gradient, None, None
            bend = observed_weights(block, link, eta, tails)
            bend -= h * log_weight_curvature(link, eta, tails) / 2
            if not self.exact:
                return gradient, block.z.gram(bend), None
            # The derivative of the whitened information with respect to each coordinate.
            slopes = np.zeros((size, size, size))
            for rows, v in block.z.products(root):
                z = block.z.rows(rows).toarray() * (w * r)[rows, None]
                for j in range(size):
                    slopes[j] += (v.T * z[:, j]) @ v
            return gradient, block.z.gram(bend - h * r * r / 2), slopes.reshape(size, -1)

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
