"""Adaptive Gauss-Hermite quadrature (Liu and Pierce 1994) for a model with one scalar term.

Each group's effect is integrated at the nodes ``u + tau x``, where ``u`` is its mode and
``tau ** -2`` the curvature there. The gradient includes the movement of both, so it is that of
the sum itself, with any number of nodes.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import special

from ..._typing import Array
from ..model.family import Rows
from .laplace import Conditional, Laplace


@cache
def gauss_hermite(n_points: int) -> tuple[Array, Array]:
    """Nodes, and the logs of the weights that integrate against ``dx / sqrt(2 pi)``."""
    nodes, weights = special.roots_hermitenorm(n_points)
    nodes, weights = nodes[weights > 1e-300], weights[weights > 1e-300]
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


class Quadrature(Laplace):
    """The marginal likelihood by ``n_points`` nodes for each group."""

    def __init__(self, likelihood: Laplace, n_points: int) -> None:
        super().__init__(
            likelihood.family, likelihood.block, likelihood.directions, likelihood.effects
        )
        self.n_points, self.latest = n_points, likelihood.latest
        self.method = n_points
        self.groups = self.effects.cells.astype(np.intp)

    def _sums(self, values: Array) -> Array:
        return np.bincount(self.groups, values, self.effects.size)

    def _nodes(self, given: Conditional) -> Iterator[tuple[float, Array, Rows, Array]]:
        """Each node, the effects and rows there, and each group's term of the sum.

        The terms are relative to the integrand at the mode, so that they cannot overflow.
        """
        mode, u = given.mode, given.u
        tau, eta = np.sqrt(mode.factor.selected_inverse), mode.rows.eta + mode.eta_step
        peak, reach = self._peaks(given), given.a.times(tau)
        for x, log_weight in zip(*gauss_hermite(self.n_points), strict=True):
            rows, at = self.family.at(self.block, eta + x * reach), u + x * tau
            yield x, at, rows, np.exp(self._sums(rows.values) - at * at / 2 - peak + log_weight)

    def _peaks(self, given: Conditional) -> Array:
        return self._sums(given.mode.rows.values) - given.mode.theta**2 / 2

    def _integrate(self, given: Conditional) -> tuple[float, Array, Array]:
        mode, z, scale = given.mode, self.effects.z[:, 0], given.parameters[-1]
        total, pull, stretch, by_scale = np.zeros((4, self.effects.size))
        mean_score = np.zeros(len(z))
        for x, u, rows, term in self._nodes(given):
            sums = self._sums(z * rows.score)
            slope = term * (scale * sums - u)
            total += term
            pull += slope
            stretch += x * slope
            by_scale += term * u * sums
            mean_score += term[self.groups] * rows.score
        tau = np.sqrt(mode.factor.selected_inverse)
        share = (1 + tau * stretch / total)[self.groups]
        score = mode.rows.score - mode.rows.weights * mode.eta_step
        determinant = self._determinant_of(given)
        _, by_row, by_factor = self._derivatives(given, determinant, score, share, pull / total)
        by_factor += self.effects.moments(by_row, given.u) + np.sum(by_scale / total)
        value = np.sum(self._peaks(given) + np.log(total * tau))
        return value, by_row + mean_score / total[self.groups], by_factor

    def _fixed_curvature(self, given: Conditional) -> Array:
        return np.empty((0, 0))
