"""The log-likelihood of a design, without its constant, as an objective."""

from dataclasses import dataclass

from ..._typing import Array
from ..data.design import Block, Design
from ..linalg.arrow import Symmetric
from ..optimize.objective import Need, Point
from .family import Family, Rows


@dataclass(frozen=True)
class Likelihood:
    """The objective of maximum likelihood. One call is one pass over the data."""

    design: Design
    family: Family

    def rows(self, block: Block, theta: Array) -> Rows:
        return self.family.at(block, block.eta(theta))

    def __call__(self, theta: Array, need: Need) -> Point:
        def terms(block: Block) -> tuple[float, Array, Symmetric]:
            rows, matrix = self.rows(block, theta), None
            if need is not Need.GRADIENT:
                w = rows.weights if need is Need.CURVATURE else rows.information
                matrix = block.z.curvature(w)
            return rows.value, block.z.project(rows.score), matrix

        value, gradient, matrix = self.design.sum(terms)
        return Point.of(theta, value, gradient, matrix, need, self.family.canonical)

    def weights(self, theta: Array, block: Block) -> Array:
        """The expected information of a block's rows at ``theta``."""
        return self.rows(block, theta).information
