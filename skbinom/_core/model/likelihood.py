"""The log-likelihood of a design, without its constant, as an objective."""

from dataclasses import dataclass

from ..._typing import Array
from ..data.design import Block, Design
from ..linalg.arrow import Symmetric
from ..optimize.objective import Need, Point
from .family import Binomial, Family, Rows


@dataclass(frozen=True)
class Likelihood:
    """The objective of maximum likelihood. One call is one pass over the data."""

    design: Design
    family: Family

    def __post_init__(self) -> None:  # TRANSITIONAL
        if not isinstance(self.family, Family):
            object.__setattr__(self, 'family', Binomial(self.family))

    def rows(self, block: Block, theta: Array) -> Rows:
        return self.family.at(block, block.eta(theta))

    def __call__(self, theta: Array, need: Need) -> Point:
        def terms(block: Block) -> tuple[float, Array, Symmetric]:
            rows, matrix = self.rows(block, theta), None
            if need is not Need.GRADIENT:
                w = rows.weights if need is Need.CURVATURE else rows.information
                matrix = block.z.curvature(w)
            return rows.value, block.z.project(rows.score), matrix

        return Point.of(theta, *self.design.sum(terms), need, self.family.canonical)

    def weights(self, theta: Array, block: Block) -> Array:
        """The expected information of a block's rows at ``theta``."""
        return self.rows(block, theta).information


# TRANSITIONAL
import numpy as np  # noqa
from typing import Any  # noqa
from ...links import Link, Tails  # noqa
def loglik(block: Block, tails: Tails) -> Any:
    """The sum over the rows."""
    return np.dot(tails.log_p, block.successes) + np.dot(tails.log_q, block.failures)


def score(block: Block, tails: Tails) -> Array:
    """The derivative of each row's log-likelihood with respect to its ``eta``."""
    return block.successes * tails.rise - block.failures * tails.fall


def expected_weights(block: Block, tails: Tails) -> Array:
    """Each row's expected information on its ``eta``: ``trials * f**2 / (p * (1 - p))``."""
    return tails.rise * tails.fall * block.trials


def observed_weights(block: Block, link: Link, eta: Array, tails: Tails) -> Array:
    """Minus the second derivative of each row's log-likelihood."""
    if link.canonical:
        return expected_weights(block, tails)
    success_bend, failure_bend = link.bends(eta, tails)
    return block.successes * success_bend + block.failures * failure_bend


