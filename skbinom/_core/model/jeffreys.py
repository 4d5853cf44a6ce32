"""The likelihood penalised by Jeffreys' prior (Firth 1993; Kosmidis and Firth 2021).

The penalty is ``log det(Z' W Z) / 2``. With the hat matrix ``H``, its diagonal ``h`` and
``r = d log w / d eta``, its gradient is ``Z' (h r) / 2`` and its Hessian is

    Z' diag(h r') Z / 2  +  (r Z)' L (r Z) / 2,     L = diag(h) - H * H.

``L`` is the Laplacian of the graph whose edge between two rows has the weight ``H_ij ** 2``. It
is costly, and is formed only among the rows of greatest leverage. Leaving edges out overstates
the curvature, and so shortens steps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from ..data.design import Block, Design
from ..linalg.arrow import Symmetric
from ..linalg.curvature import Cholesky, factorize
from ..optimize.objective import Need, Point
from .family import Family, Rows


def penalized_score(rows: Rows, h: Array) -> Array:
    """Each row's score, with its share of the penalty's."""
    return rows.score + 0.5 * h * rows.log_information_slope


def penalized_weights(rows: Rows, h: Array) -> Array:
    """Each row's share of the penalised curvature, before `coupling` is subtracted."""
    return rows.weights - 0.5 * h * rows.log_information_curvature


def coupling(q: Array, rz: Array) -> Array:
    """``(r Z)' L (r Z) / 2`` among some rows, where ``H = q q'``. Leading axes are a stack."""
    n_rows, size = q.shape[-2:]
    if n_rows <= size * size:
        edges = np.square(q @ q.mT)
        return rz.mT @ (edges.sum(axis=-1)[..., None] * rz - edges @ rz) / 2
    # With many rows it is cheaper to go through the products of pairs of columns.
    slopes = rz.mT @ (q[..., None] * q[..., None, :]).reshape(*q.shape[:-1], -1)
    degrees = np.einsum("...ij,...ij->...i", q @ (q.mT @ q), q)
    return (rz.mT @ (degrees[..., None] * rz) - slopes @ slopes.mT) / 2


@dataclass(frozen=True)
class Jeffreys:
    """The objective of Firth's method. One call is two passes over the data."""

    design: Design
    family: Family
    coupled_rows: int = 0
    """Among how many rows of each block the curvature is exact."""

    def __call__(self, theta: Array, need: Need) -> Point:
        rows_of = self.design.remembering(lambda block: self.family.at(block, block.eta(theta)))
        value, matrix = self.design.sum(
            lambda block: ((rows := rows_of(block)).value, block.z.curvature(rows.information))
        )
        information = factorize(matrix)
        if information is None:
            return Point(theta, -np.inf, np.zeros_like(theta), matrix, matrix)

        def terms(block: Block) -> tuple[Array, Symmetric]:
            rows = rows_of(block)
            h = rows.information * information.variances(block.z)
            gradient = block.z.project(penalized_score(rows, h))
            if need is not Need.CURVATURE:
                return gradient, None
            curvature = block.z.curvature(penalized_weights(rows, h))
            if self.coupled_rows and isinstance(information, Cholesky):
                curvature -= self._coupling(block, rows, h, information)
            return gradient, curvature

        gradient, curvature = self.design.sum(terms)
        return Point(theta, value + information.half_log_det(), gradient, curvature, matrix)

    def _coupling(self, block: Block, rows: Rows, h: Array, information: Cholesky) -> Array:
        some: Any = slice(None)
        if len(h) > self.coupled_rows:
            some = h.argpartition(-self.coupled_rows)[-self.coupled_rows :]
        z = block.z.rows(some).toarray()
        q = z.dot(information.inverse_root()) * np.sqrt(rows.information[some])[:, None]
        return coupling(q, z * rows.log_information_slope[some][:, None])

    def at_its_best(self) -> Jeffreys:
        """Coupled among as many rows as take about a second and 100 MB."""
        size = self.design.size
        return Jeffreys(self.design, self.family, max(10_000_000 // size**2, 2000))
