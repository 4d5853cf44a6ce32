"""Laplace's approximation to a mixed model's likelihood, with its exact derivatives.

With ``eta = X b + A u`` and ``H = A' W A + I`` at the mode of ``u``, the approximation is the
penalised likelihood less half the log determinant of ``H``. The determinant's derivative in a
row's ``eta`` is ``t = -h w' / 2``, where ``h`` is the row's ``a' H^-1 a``. The mode moves with
the parameters, and one more solve, ``v = H^-1 A' t``, accounts for that.
"""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..linalg.matrix import chunks
from ..model.family import Family
from ..optimize.objective import Need, Point
from .effects import Loadings, RandomEffects
from .mode import Mode, laplace, penalised_mode

# The step of a forward difference, in units of eta. It balances the error of truncation against
# the rounding of a link whose own derivatives are numerical.
_DIFFERENCE = 1e-5
# A difference is taken only from a mode that is this well settled.
_SETTLED = _DIFFERENCE**2
# Columns of the fixed effects are written out this many numbers at a time.
_COLUMN_CHUNK = 2**22


class Conditional(NamedTuple):
    """The random effects given the data, at some values of the parameters."""

    parameters: Array
    a: Loadings
    mode: Mode

    @property
    def u(self) -> Array:
        return self.mode.theta + self.mode.step

    def absorbed(self, r: Array) -> Array:
        """``A H^-1 A' r``: how the mode moves ``eta`` in answer to a change ``r`` in the scores."""
        return self.a.times(self.mode.factor.solve(self.a.project(r)))


class Determinant(NamedTuple):
    """``H``, factored, with the weights that it was made of."""

    factor: Any
    weights: Array
    weight_slope: Array


class Laplace:
    """The marginal likelihood as an objective of the fixed effects followed by ``theta``.

    The coefficients of the block's columns are ``directions`` times the fixed effects. An
    instance remembers its latest mode, which changes where a search starts and no result.
    """

    method: str | int = "laplace"
    """What the estimator reports as ``integration_``."""
    noise = 0.0
    """How far the value can change with the state of the instance."""

    def __init__(
        self, family: Family, block: Block, directions: Array, effects: RandomEffects
    ) -> None:
        self.family, self.block, self.directions, self.effects = family, block, directions, effects
        self.n_fixed = directions.shape[1]
        self.latest: Conditional | None = None

    def on(self, block: Block, directions: Array) -> Self:
        """The same likelihood of other counts, or in other coordinates."""
        other = copy(self)
        other.block, other.directions, other.latest = block, directions, None
        other.n_fixed = directions.shape[1]
        return other

    def conditional(self, parameters: Array) -> Conditional | None:
        """Find the mode of the random effects; None where there is none."""
        latest = self.latest
        a = self.effects.scaled(parameters[self.n_fixed :])
        fixed = self.block.eta(self.directions @ parameters[: self.n_fixed])
        block = self.block._replace(z=a, offset=fixed)  # type: ignore[arg-type]
        mode = None
        if latest is not None:
            # A Newton step with the latest factor and linearised scores needs no link.
            u, rows = latest.mode.theta, latest.mode.rows
            score = rows.score - rows.weights * (block.eta(u) - rows.eta)
            u = u + latest.mode.factor.solve(a.project(score) - u)
            mode = penalised_mode(self.family, block, u, a.factor_at)
        # After a long move that start can be wild, and must not decide whether there is a mode.
        mode = mode or penalised_mode(self.family, block, np.zeros(self.effects.size), a.factor_at)
        self.latest = mode and Conditional(parameters, a, mode)
        return self.latest

    def __call__(self, parameters: Array, need: Need = Need.GRADIENT) -> Point:
        given = self.conditional(parameters)
        if given and need is Need.CURVATURE and np.abs(given.mode.eta_step).max() > _SETTLED:
            given = self.conditional(parameters)
        if given is None:
            return Point(parameters, -np.inf, np.full(len(parameters), np.nan))
        value, by_row, by_factor = self._integrate(given)
        fixed = self.block.z.project(by_row) @ self.directions
        point = Point(parameters, value, np.concatenate([fixed, by_factor[self.effects.free]]))
        if need is Need.GRADIENT:
            return point
        curvature = self._curvature(given, point) if need is Need.CURVATURE else self._guess(given)
        return point._replace(curvature=curvature)

    def _integrate(self, given: Conditional) -> tuple[float, Array, Array]:
        """The value, and its derivatives in each row's offset and in ``Lambda``."""
        mode = given.mode
        score = mode.rows.score - mode.rows.weights * mode.eta_step
        determinant = self._determinant_of(given)
        drift, by_row, by_factor = self._derivatives(given, determinant, score)
        by_row += score
        by_factor += self.effects.moments(by_row, given.u)
        return laplace(mode.value, determinant.factor) + drift, by_row, by_factor

    def _determinant_of(self, given: Conditional) -> Determinant:
        return Determinant(given.mode.factor, given.mode.rows.weights, given.mode.rows.weight_slope)

    def _derivatives(
        self,
        given: Conditional,
        determinant: Determinant,
        score: Array,
        share: Any = None,
        pull: Any = 0.0,
    ) -> tuple[float, Array, Array]:
        """Derivatives of ``-log det H / 2``, each row's taken ``share`` times, plus ``pull' u``.

        They are along the mode's last step, in each row's offset, and in ``Lambda`` at fixed eta.
        """
        a, mode = given.a, given.mode
        leverage, solved = a.leverages(determinant.factor)
        if share is not None:
            leverage, solved = leverage * share, solved * share
        t = leverage * determinant.weight_slope * -0.5
        v = mode.factor.solve(a.project(t) + pull)
        solved *= determinant.weights
        by_factor = self.effects.moments(score, v) - np.dot(solved, self.effects.z).T
        return np.dot(t, mode.eta_step), t - mode.rows.weights * a.times(v), by_factor

    def by_column(self, function: Callable[[Array], Array]) -> Array:
        """A function of each column of the fixed effects, as the columns of a matrix."""
        z, results = self.block.z, []
        for some in chunks(self.n_fixed, z.shape[0], _COLUMN_CHUNK, least=4):
            results += [function(x) for x in z.times(self.directions[:, some]).T]
        return np.array(results).T if results else function(np.zeros(z.shape[0]))[:, None][:, :0]

    def _curvature(self, given: Conditional, point: Point) -> Array:
        """Minus the Hessian, with a difference of the gradient for each entry of ``theta``."""
        fixed, size = self._fixed_curvature(given), len(point.theta)
        known = len(fixed)
        curvature = np.empty((size, size))
        curvature[:known, :known] = fixed
        for j in range(known, size):
            moved = point.theta.copy()
            moved[j] += _DIFFERENCE
            curvature[:, j] = (point.gradient - self(moved).gradient) / _DIFFERENCE
            curvature[j, :known] = curvature[:known, j]
            self.latest = given
        return (curvature + curvature.T) / 2

    def _fixed_curvature(self, given: Conditional) -> Array:
        """The fixed effects' block of `_curvature`, which needs no new mode."""
        a, mode, rows = given.a, given.mode, given.mode.rows
        w, slope = rows.weights, rows.weight_slope
        second = (
            self.family.at(self.block, rows.eta + _DIFFERENCE).weight_slope - slope
        ) / _DIFFERENCE
        leverage = a.leverages(mode.factor)[0]
        diagonal = leverage * second / 2 - slope * given.absorbed(leverage * slope / 2)

        def column(x: Array) -> Array:
            moved = x - given.absorbed(w * x)
            # The leverages change with the weights, which costs one more factorisation.
            factor = a.factor_at(w + _DIFFERENCE * slope * moved)
            if factor is None:
                return np.full(self.n_fixed, np.nan)
            change = (a.leverages(factor)[0] - leverage) * (0.5 / _DIFFERENCE)
            r = w * x + diagonal * moved + slope * change
            return self.block.z.project(r - w * given.absorbed(r)) @ self.directions

        return self.by_column(column)

    def _guess(self, given: Conditional) -> Array:
        """A positive definite stand-in for the curvature, from the working linear model.

        For ``theta`` it is the average information of Gilmour, Thompson and Cullis (1995).
        """
        w, effects, u = given.mode.rows.information, self.effects, given.u
        if not self.family.canonical:
            given = given._replace(mode=given.mode._replace(factor=given.a.factor_at(w)))
        sums = Loadings(effects, effects.z).project(given.mode.rows.score)
        size, p = len(given.parameters), self.n_fixed

        def residual(x: Array) -> Array:
            return w * (x - given.absorbed(w * x))

        working = np.empty((size - p, len(w)))
        for j, unit in enumerate(np.eye(size - p)):
            change = effects.scaled(unit).times(u) + given.a.times(effects.spread(unit, sums))
            working[j] = change / np.sqrt(2)
        # A unit of information keeps it definite where the modes say nothing of a variance.
        guess = np.eye(size)
        guess[:p, :p] = self.by_column(
            lambda x: self.block.z.project(residual(x)) @ self.directions
        )
        for j, x in enumerate(working):
            guess[p:, p + j] += working @ residual(x)
        return guess


class ExpectedLaplace(Laplace):
    """With the expected information in the determinant, as in lme4.

    Under a heavy-tailed link the observed curvature can vanish, and the usual approximation
    then has poles and no maximum.
    """

    method = "laplace-expected"

    def _determinant_of(self, given: Conditional) -> Determinant:
        w, log_slope = given.mode.rows.information, given.mode.rows.log_information_slope
        return Determinant(given.a.factor_at(w), w, w * log_slope)

    def _fixed_curvature(self, given: Conditional) -> Array:
        return np.empty((0, 0))
