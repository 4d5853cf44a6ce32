"""The binomial log-likelihood, without its constant, and its derivatives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._typing import Array
from ...links import Link, Tails
from ..data.design import Block, Design
from ..optimize.objective import Need, Point

_NO_LOGS = np.array(np.nan), np.array(np.nan)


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


@dataclass(frozen=True)
class Likelihood:
    """The objective of maximum likelihood. One call is one pass over the data."""

    design: Design
    link: Link
    valued: bool = True
    """Whether to take the logs that the value needs, or to leave it as NaN."""
    _last: list[Any] = field(default_factory=list, repr=False)

    @property
    def light(self) -> "Likelihood | None":
        """The same without its value, where the logs are much of the cost of a pass."""
        if not (self.link.canonical and self.design.in_memory):
            return None
        return Likelihood(self.design, self.link, False)

    def rows(self, block: Block, theta: Array) -> tuple[Array, Tails]:
        """A block's ``eta`` and tails. A one-block design keeps the latest, for a second pass."""
        if self._last and self._last[0] is theta:
            return self._last[1]
        eta = block.eta(theta)
        tails = self.link.tails(eta) if self.valued else Tails(*_NO_LOGS, *self.link.slopes(eta))
        found = eta, tails
        if self.design.is_small:
            self._last[:] = theta, found
        return found

    def __call__(self, theta: Array, need: Need) -> Point:
        link = self.link

        def terms(block: Block) -> tuple[float, Array, Array | None]:
            eta, tails = self.rows(block, theta)
            value = loglik(block, tails) if self.valued else np.nan
            gradient = block.z.project(score(block, tails))
            if need is Need.GRADIENT:
                return value, gradient, None
            if need is Need.CURVATURE:
                return value, gradient, block.z.gram(observed_weights(block, link, eta, tails))
            return value, gradient, block.z.gram(expected_weights(block, tails))

        value, gradient, gram = self.design.sum(terms)
        curvature = gram if link.canonical or need is Need.CURVATURE else None
        information = gram if link.canonical or need is Need.INFORMATION else None
        return Point(theta, value, gradient, curvature, information)

    def weights(self, theta: Array, block: Block) -> Array:
        """The expected information of a block's rows at ``theta``."""
        return expected_weights(block, Tails(*_NO_LOGS, *self.link.slopes(block.eta(theta))))
