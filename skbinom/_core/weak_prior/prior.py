"""Independent Cauchy priors on the coefficient of every column and every level.

A fit has no coefficient for a reference level or an aliased column. Their priors are reached by
further coordinates, each of which moves a set of coefficients in a way that changes no row's
``eta``. They follow the fit's own coordinates ``theta``, and only the prior depends on them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..._typing import Array
from ..data.aliasing import Aliasing
from ..data.design import Design
from ..linalg.arrow import Symmetric, plus_leading
from ..linalg.coded import Coded
from ..linalg.curvature import factorize
from ..linalg.matrix import Dense, Matrix
from ..linalg.stacked import Stacked
from ..optimize.objective import Need, Objective, Point
from .scales import INTERCEPT_SCALE, SLOPE_SCALE, precisions, tame_means_and_units

# Along the further coordinates, a curvature below this shows a saddle.
_SADDLE = -1e-6
# An entry is in its tail from the first number. Bringing it back is tried if that costs the log
# density less than the second, for so many entries.
_TAIL, _RIVAL_LOSS, _MOST_RIVALS = 1.0, 4.0, 3


class EveryLevel(NamedTuple):
    """The design of a model, with a column for every level of its factors."""

    design: Design
    coding: Any = None
    """A sparse matrix from the model's coefficients to these; None if they are the same."""
    omitted: Array | None = None
    """Columns of coefficients that span what ``coding`` does not reach."""


@dataclass(frozen=True)
class WeakPrior:
    """Each entry of ``rows @ x`` has a standard Cauchy distribution.

    If there is an intercept, the first row is its value at the columns' means.
    """

    rows: Matrix
    idle: Array
    """The columns of ``rows`` for the further coordinates."""
    has_intercept: bool

    @classmethod
    def of(cls, design: Design, aliasing: Aliasing, every: EveryLevel) -> WeakPrior:
        """For a design that is ready to fit, and the aliasing that was found on the way."""
        means, units = tame_means_and_units(every.design)
        kept, first = aliasing.kept.nonzero()[0], int(design.basis.intercept)
        gram = design.trials_gram if design.dense_size < design.size else None
        others = np.arange(design.size) if gram is None else gram.others

        def coefficients(theta: Array) -> Array:
            beta = np.zeros((len(aliasing.kept), theta.shape[1]))
            beta[kept] = design.basis.to_beta(theta)
            return beta if every.coding is None else every.coding @ beta

        null, axes = aliasing.null, np.zeros((design.size, len(others)))
        axes[others, np.arange(len(others))] = 1.0
        if every.omitted is not None:
            twins = coefficients(_regression(design, every.design, every.omitted))
            null = np.hstack([every.coding @ null, every.omitted - twins])
        steps = units / SLOPE_SCALE
        steps[:first] = 1 / INTERCEPT_SCALE
        columns = coefficients(axes)
        if null.size:
            peaks = np.abs(null[first:].T * units[first:]).max(axis=1, initial=1e-300)
            columns = np.concatenate([columns, null / peaks], axis=1)
        if first:
            columns[0] = means.dot(columns)
        columns *= steps[:, None]
        rows: Matrix = Dense(columns)
        if gram is not None:
            numbers, width = np.zeros(len(aliasing.kept)), len(gram.levels)
            numbers[kept[gram.levels]] = np.arange(-width, 0)
            numbers = numbers if every.coding is None else every.coding @ numbers
            levels = Coded(numbers.astype(np.intp) + width, width, steps)
            places = np.append(others, design.size + np.arange(null.shape[1]))
            centre = first * levels.project(means / steps) / INTERCEPT_SCALE
            rows = _BesideLevels([rows, levels], [places, gram.levels], centre)
        return cls(rows, columns[:, len(others) :], bool(first))

    @property
    def size(self) -> int:
        """Of ``theta`` and the further coordinates together."""
        return self.rows.shape[1]

    @property
    def n_idle(self) -> int:
        return self.idle.shape[1]

    def through(self, matrix: Array) -> WeakPrior:
        """The prior of coordinates which a matrix takes to ``theta``."""
        whole = linalg.block_diag(matrix, np.eye(self.n_idle))
        return replace(self, rows=Dense(self.rows.times(whole)))

    def extended(self, theta: Array) -> Array:
        """``theta``, and the further coordinates that make the coefficients least."""
        x = np.append(theta, np.zeros(self.n_idle))
        x[len(theta) :] = -np.linalg.lstsq(self.idle, self.rows.times(x))[0]
        return x

    def at(self, x: Array) -> tuple[Any, Array, Array]:
        """The log density, its gradient, and the `precisions`. A matrix has a point to a column."""
        weights = precisions(t := self.rows.times(x))
        t *= weights
        return np.add.reduce(np.log(weights)), -self.rows.project(t), weights

    def precision(self, x: Array) -> Symmetric:
        """Of the normal prior on the slopes that would lead to the same mode."""
        weights = precisions(self.rows.times(x))
        weights[: self.has_intercept] = 0.0
        return self.rows.curvature(weights)

    def escape(self, x: Array) -> Array | None:
        """A move off a saddle in the further coordinates; None if there is none.

        Two levels that differ by much do not share the difference: one of them takes it all.
        """
        if not self.n_idle:
            return None
        weights = precisions(t := self.rows.times(x))
        bend = Dense(self.idle).gram(curvatures(weights))
        if factorize(bend):
            return None
        values, vectors, *_ = lapack.dsyevr(bend, range="I", il=1, iu=1)
        if not values[0] < _SADDLE:
            return None
        move, slope = np.zeros(self.size), -(t * weights).dot(self.idle).dot(vectors[:, 0])
        move[-self.n_idle :] = math.copysign(1.0, slope) * vectors[:, 0]
        return move

    def rivals(self, x: Array) -> Array:
        """Moves of the further coordinates, in rows, towards other maxima of the density.

        Each brings one level in from its tail, and so sends the other levels out into theirs.
        """
        t, lengths = self.rows.times(x), np.vecdot(self.idle, self.idle)
        far = np.flatnonzero((np.abs(t) > _TAIL) & (lengths > np.finfo(float).eps))
        moves = -(t[far] / lengths[far])[:, None] * self.idle[far]
        losses = np.log(precisions(t) / precisions(t + moves @ self.idle.T)).sum(axis=1)
        best = np.argsort(losses)[:_MOST_RIVALS]
        return np.pad(
            moves[best[losses[best] < _RIVAL_LOSS]], ((0, 0), (self.size - self.n_idle, 0))
        )


class _BesideLevels(Stacked):
    """The rows beside a wide factor, whose levels all have a share in the intercept's row.

    That row would join them all in the curvature, to which it adds little, and is left out there.
    """

    def __init__(self, blocks: list[Matrix], positions: list[Array], centre: Array) -> None:
        super().__init__(blocks, positions)
        self.centre = centre

    def times(self, b: Array) -> Array:
        product = super().times(b)
        product[0] += self.centre @ b[self.positions[1]]
        return product

    def project(self, u: Array) -> Array:
        sums = super().project(u)
        sums[self.positions[1]] += np.multiply.outer(self.centre, u[0])
        return sums

    def curvature(self, w: Array) -> Symmetric:
        return super().curvature(np.append(0.0, w[1:]) if self.centre.any() else w)


def curvatures(weights: Array) -> Array:
    """From the `precisions`, minus the log density's second derivative: negative in the tails."""
    return weights * (weights - 1.0)


def _regression(design: Design, every: Design, omitted: Array) -> Array:
    """The coordinates in which the design gives the omitted columns."""
    columns = every.gather(lambda block: block.z.times(omitted))
    sums = design.sum_with(columns, lambda block, own: block.z.project((own.T * block.trials).T))
    return design.least_squares(sums)


def with_prior(objective: Objective, prior: WeakPrior) -> Objective:
    """The log posterior. Its ``information`` is the objective's own, over ``theta`` alone.

    Where only a stand-in for the curvature is asked for, the prior's part is positive.
    """
    size, rows = prior.size - prior.n_idle, prior.rows

    def posterior(x: Array, need: Need) -> Point:
        _, value, own, curvature, information = objective(x[:size], need)
        log_density, gradient, weights = prior.at(x)
        shared = gradient[:size]
        shared += own
        if curvature is not None:
            weights = curvatures(weights) if need is Need.CURVATURE else weights
            curvature = plus_leading(rows.curvature(weights), curvature)
        return Point(x, value + log_density, gradient, curvature, information)

    return posterior
