"""The maximum likelihood fit of a beta-binomial model.

Its last parameter is ``tau``, the root of ``rho / (1 - rho)``, so that the binomial model is an
ordinary stationary point rather than an edge.
"""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block
from ..model.beta_binomial import BetaBinomial, BetaBinomialRows
from ..model.family import Binomial
from ..optimize.newton import Stopping
from ..optimize.objective import Need, Point, along
from .climb import Maximum, climb

# Stands in for a tau of zero, where the derivatives in its log vanish, and for one of infinity.
LEAST_TAU, GREATEST_TAU = 1e-20, 1e10
# With trials of very different numbers, the binomial model can be a local maximum only. So the
# climb starts no nearer to it than this correlation.
_LEAST_START = 0.02


@dataclass(frozen=True)
class BetaBinomialLikelihood:
    """An objective of the fixed effects, in the coordinates ``directions``, followed by ``tau``."""

    link: Link
    block: Block
    directions: Array

    def on(self, block: Block, directions: Array) -> BetaBinomialLikelihood:
        return BetaBinomialLikelihood(self.link, block, directions)

    def rows(self, parameters: Array) -> BetaBinomialRows:
        family = BetaBinomial(self.link, max(abs(parameters[-1]), LEAST_TAU) ** 2)
        return family.at(self.block, self.block.eta(self.directions @ parameters[:-1]))

    def __call__(self, parameters: Array, need: Need = Need.GRADIENT) -> Point:
        z, directions, rows = self.block.z, self.directions, self.rows(parameters)
        # The derivative of log(gamma) in tau, whose own derivative is minus half its square.
        chain = np.copysign(2 / np.sqrt(rows.gamma), parameters[-1])
        by_gamma = rows.gamma_score.sum()
        gradient = np.append(z.project(rows.score) @ directions, chain * by_gamma)
        if need is Need.GRADIENT:
            return Point(parameters, rows.value, gradient)
        curvature = np.empty((len(parameters), len(parameters)))
        curvature[:-1, :-1] = directions.T @ z.gram(rows.weights) @ directions
        curvature[-1, :-1] = curvature[:-1, -1] = chain * z.project(rows.cross_weights) @ directions
        curvature[-1, -1] = chain**2 * (rows.gamma_weights.sum() + by_gamma / 2)
        return Point(parameters, rows.value, gradient, curvature)

    def score_products(self, parameters: Array) -> Array:
        """The sum of the outer products of the rows' scores: the middle of the sandwich."""
        z, directions, rows = self.block.z, self.directions, self.rows(parameters)
        by_tau = rows.gamma_score * np.copysign(2 / np.sqrt(rows.gamma), parameters[-1])
        cross = z.project(rows.score * by_tau) @ directions
        fixed = directions.T @ z.gram(rows.score**2) @ directions
        return np.block([[fixed, cross[:, None]], [cross, by_tau @ by_tau]])


def rho(parameters: Array) -> tuple[float, Array]:
    """The correlation, and its gradient."""
    tau = parameters[-1]
    return float(tau**2 / (1 + tau**2)), np.append(0 * parameters[:-1], 2 * tau / (1 + tau**2) ** 2)


def trials_by_row(block: Block) -> Array:
    """The trials of one copy of each row."""
    return block.trials if block.frequency is None else block.trials / block.frequency


def _at_tau(
    likelihood: BetaBinomialLikelihood, tau: float, start: Array, stopping: Stopping
) -> Maximum:
    """The maximum over the fixed effects alone."""
    directions, origin = np.eye(len(start) + 1, len(start)), np.append(0 * start, tau)
    objective = along(likelihood, directions, origin)
    found = climb(objective, start, stopping)
    parameters, covariance = np.append(found.parameters, tau), np.pad(found.covariance, (0, 1))
    return found._replace(likelihood=likelihood, parameters=parameters, covariance=covariance)


def maximize_beta_binomial(
    link: Link, stopping: Stopping, block: Block, directions: Array, start: Array
) -> Maximum:
    """From the fixed effects of the binomial model."""
    likelihood = BetaBinomialLikelihood(link, block, directions)
    trials = trials_by_row(block)
    if trials.max() <= 1:
        return _at_tau(likelihood, 0.0, start, stopping)
    if not np.any(block.successes * block.failures):
        return _at_tau(likelihood, GREATEST_TAU, start, stopping)
    # Pearson's statistic has the expectation 1 + (trials - 1) rho in each row.
    rows, used = Binomial(link).at(block, block.eta(directions @ start)), trials > 0
    pearson = np.sum(rows.score[used] ** 2 / rows.information[used])
    count = np.sum(block.trials[used] / trials[used])
    rho = np.clip(
        np.nan_to_num((pearson - count) / (block.trials.sum() - count)), _LEAST_START, 0.9
    )
    first = np.append(start, np.sqrt(rho / (1 - rho)))

    def rounded(parameters: Array) -> Array:
        is_negligible = parameters[-1] ** 2 * trials.max() < 1e-8
        return np.append(parameters[:-1], 0.0 if is_negligible else abs(parameters[-1]))

    found = climb(likelihood, first, stopping, rounded)
    # The climb can also end on a local maximum that lies below the binomial model's.
    return _at_tau(likelihood, 0.0, start, stopping) if found.value < rows.value else found
