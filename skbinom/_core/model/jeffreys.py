"""The likelihood penalised by Jeffreys' prior (Firth 1993; Kosmidis and Firth 2021).

The penalty is ``log det(Z' W Z) / 2``. With leverages ``h`` and ``r = d log w / d eta``, its
gradient is ``Z' (h r) / 2`` and its Hessian is

    Z' diag(h (r**2 + r')) Z / 2  -  Z' diag(r) (H * H) diag(r) Z / 2,

where ``H`` is the hat matrix. The second term costs a further factor of the number of
parameters. Taking ``H * H`` as ``diag(h)`` instead cancels ``r**2`` and is close enough for
all but small, sparse data. With many rows for each parameter, the whole Hessian is negligible
beside the information.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..._typing import Array
from ...links import Link, Tails
from ..data.design import Block, Design
from ..linalg.cholesky import Cholesky
from ..linalg.matrix import chunks
from ..optimize.objective import Need, Point
from .likelihood import Likelihood, expected_weights, observed_weights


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
    curvature: Literal["information", "approximate", "exact"] = "approximate"

    def __call__(self, theta: Array, need: Need) -> Point:
        link, size, exact = self.link, len(theta), self.curvature == "exact"
        likelihood = Likelihood(self.design, link)
        plain = likelihood(theta, Need.INFORMATION)
        information = Cholesky.of(plain.information)
        if information is None:
            return plain._replace(value=-np.inf)
        root = information.inverse_root()
        # A single block's tails are still at hand, and those of other blocks need no logs.
        likelihood = likelihood if self.design.is_small else likelihood.light or likelihood

        def terms(block: Block) -> tuple[Array, Array | None, Array | None]:
            eta, tails = likelihood.rows(block, theta)
            w = expected_weights(block, tails)
            h = w * block.z.row_squares(root)
            if need is not Need.CURVATURE or self.curvature == "information":
                return block.z.project(h * log_weight_slope(link, eta, tails)) / 2, None, None
            slope, bend, r = penalty_weights(link, eta, tails, h, exact)
            curvature = block.z.gram(observed_weights(block, link, eta, tails) + bend)
            slopes: Any = np.zeros((size, size * size)) if exact else None
            for rows in chunks(len(w), size * size, 2**18, 32) if exact else ():
                z = block.z.rows(rows).toarray()
                slopes += information_slopes(np.sqrt(w[rows, None]) * z @ root, r[rows, None] * z)
            return block.z.project(slope), curvature, slopes

        gradient, curvature, slopes = self.design.sum(terms)
        if slopes is not None:
            curvature += slopes @ slopes.T / 2
        if self.curvature == "information":
            curvature = plain.information
        value = plain.value + information.half_log_det()
        return Point(theta, value, plain.gradient + gradient, curvature, plain.information)

    def at_its_best(self) -> "Jeffreys":
        """With the exact curvature, if that takes no more than about a second and 100 MB."""
        size = self.design.size
        affordable = size <= 200 and self.design.n_rows * size**3 < 2e10
        return replace(self, curvature="exact" if affordable else "approximate")


def leverages(block: Block, likelihood: Likelihood, theta: Array, root: Array) -> Array:
    """The diagonal of the hat matrix, given the inverse root of the information."""
    return likelihood.weights(theta, block) * block.z.row_squares(root)
