"""Families: how each row's log-likelihood depends on its linear predictor ``eta``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._typing import Array
from ...links import Link, Tails
from ...links._base import LEAST_Q, LOG_HUGE
from ..data.design import Block


class Rows:
    """The rows of a block at ``eta``, whose last axis runs over them.

    A family computes each field when it is first read. The likelihood lacks its constant.
    """

    eta: Array
    values: Any
    """Each row's log-likelihood."""
    value: Any
    """Their sum."""
    score: Any
    """The derivative of each row's log-likelihood with respect to its ``eta``."""
    weights: Any
    """Minus the second derivative: the observed information."""
    weight_slope: Any
    """The derivative of ``weights``."""
    information: Any
    """The expected value of ``weights``."""
    log_information_slope: Any
    """The derivative of the log of ``information``."""
    log_information_curvature: Any
    """Its second derivative."""


class Family(ABC):
    """A distribution of the response, with its link and any further parameters."""

    link: Link

    @abstractmethod
    def at(self, block: Block, eta: Array) -> Rows:
        """The log-likelihood of a block's rows, and its derivatives."""

    @property
    def canonical(self) -> bool:
        """Whether the observed information is always the expected."""
        return False


@dataclass(frozen=True)
class Binomial(Family):
    """Independent trials. A row's frequency is already in its counts."""

    link: Link

    def at(self, block: Block, eta: Array) -> BinomialRows:
        return (LogisticRows if self.link.canonical else BinomialRows)(block, self.link, eta)

    @cached_property
    def canonical(self) -> bool:
        return self.link.canonical

    @cached_property
    def is_log_concave(self) -> bool:
        """Whether the likelihood has at most one maximum, as the cauchit's does not."""
        if self.link.canonical or not self.link.unbounded:
            return True
        eta = self.link.quantile(np.array([1e-4, 0.01, 0.1, 0.5, 0.9, 0.99, 1 - 1e-4]))
        return not np.min(self.link.bends(eta, self.link.tails(eta))) < -1e-7


class BinomialRows(Rows):
    """For any link ``p = F(eta)`` with density ``f``."""

    def __init__(self, block: Block, link: Link, eta: Array) -> None:
        self.block, self.link, self.eta = block, link, eta

    @cached_property
    def tails(self) -> Tails:
        return self.link.tails(self.eta)

    @cached_property
    def hazards(self) -> tuple[Array, Array]:
        """``f / F`` and ``f / (1 - F)``: the scores of a success and, negated, of a failure."""
        return self.tails[2:]

    @cached_property
    def logs(self) -> tuple[Array, Array]:
        return self.tails[:2]

    @cached_property
    def values(self) -> Array:
        return self.logs[0] * self.block.successes + self.logs[1] * self.block.failures

    @cached_property
    def value(self) -> Any:
        log_p, log_q = self.logs
        return log_p.dot(self.block.successes) + log_q.dot(self.block.failures)

    @cached_property
    def score(self) -> Array:
        success, failure = self.hazards
        score = success * self.block.successes
        score -= failure * self.block.failures
        return score

    @cached_property
    def information(self) -> Array:
        success, failure = self.hazards
        information = success * failure
        information *= self.block.trials
        return information

    @cached_property
    def _trial_weights(self) -> tuple[Array, Array]:
        return self.link.bends(self.eta, self.tails)

    @cached_property
    def weights(self) -> Array:
        success, failure = self._trial_weights
        return success * self.block.successes + failure * self.block.failures

    @cached_property
    def weight_slope(self) -> Array:
        (u, v), (success, failure) = self.hazards, self._trial_weights
        first, second = self.link.log_pdf_slope(self.eta), self.link.log_pdf_curvature(self.eta)
        return (success * (first - 2 * u) - u * second) * self.block.successes + (
            failure * (first + 2 * v) + v * second
        ) * self.block.failures

    @cached_property
    def log_information_slope(self) -> Array:
        return 2 * self.link.log_pdf_slope(self.eta) - self.hazards[0] + self.hazards[1]

    @cached_property
    def log_information_curvature(self) -> Array:
        return 2 * self.link.log_pdf_curvature(self.eta) + np.add(*self._trial_weights)


class LogisticRows(BinomialRows):
    """Where ``eta`` is the log odds, everything follows from one exponential."""

    def __init__(self, block: Block, link: Link, eta: Array) -> None:
        self.block, self.link, self.eta = block, link, eta
        is_huge = eta.size and not eta.item(eta.argmax()) < LOG_HUGE
        self._capped = np.minimum(eta, LOG_HUGE) if is_huge else eta
        self._odds = np.exp(self._capped)
        q = self._odds + 1.0
        p = self._odds * np.reciprocal(q, q)
        if is_huge:
            # This takes q to zero at the cap, as underflow takes p to zero in the other tail.
            q -= LEAST_Q
        self.hazards = q, p

    @cached_property
    def logs(self) -> tuple[Array, Array]:
        log_p = np.log1p(self._odds)
        log_q = self._capped - self.eta
        log_q -= log_p
        return np.subtract(self._capped, log_p, out=log_p), log_q

    @cached_property
    def value(self) -> Any:
        block, minus_log_q = self.block, np.log1p(self._odds)
        value = (self._capped - minus_log_q).dot(block.successes)
        value -= minus_log_q.dot(block.failures)
        if self._capped is not self.eta:
            value += (self._capped - self.eta).dot(block.failures)
        return value

    @property
    def weights(self) -> Array:
        return self.information

    @cached_property
    def weight_slope(self) -> Array:
        return self.information * self.log_information_slope

    @cached_property
    def log_information_slope(self) -> Array:
        return np.subtract(*self.hazards)

    @cached_property
    def log_information_curvature(self) -> Array:
        return -2.0 * np.multiply(*self.hazards)
