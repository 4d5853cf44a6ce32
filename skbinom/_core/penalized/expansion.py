"""The log-likelihood to second order, over as few coordinates as the penalty allows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..._typing import Array
from ..data.design import Block, Design
from ..data.pilot import pilot_sample
from ..fitting.problem import Problem
from ..linalg.arrow import Symmetric, plus_diagonal
from ..linalg.curvature import factorize
from ..model.family import Binomial, Rows
from ..optimize.objective import Point
from .hessians import Columnwise, Formed, Hessian, Implicit, SparseColumns
from .penalty import Penalty

# Up to the cost of this many dense columns, factorising the curvature beats iterating without it.
_WIDE = 1000
# The same for sparse columns, whose sweeps are cheaper.
_WIDE_IF_SPARSE = 500
# A lasso keeps most columns, so that screening saves little, if they are no more than this, or
# if each has this many rows.
_FEW, _ROWS_PER_COLUMN = 64, 20
# A coordinate joins the working set once its gradient is this near to moving it from zero, since
# the step may take it the rest of the way.
_NEARLY = 0.9
# Eigenvalues above minus this share of the diagonal are zeros of dependent columns.
_SINGULAR = 1e-12
# Near the end of a wide lasso's path, each further digit triples the sweeps. With this multiple of
# the tolerance, held-out scores near the best penalty still have four digits.
_SWEEP_SLACK = 100.0


def expansion_of(design: Design, family: Binomial, is_smooth: bool) -> Expansion:
    """The cheapest way to expand this likelihood under a smooth penalty, or under any other."""
    size, dense_size = design.size, design.dense_size
    if is_smooth:
        return (Whole if size * dense_size**2 <= _WIDE**3 else MatrixFree)(design, family)
    if design.in_memory and design.is_sparse and (size > _WIDE_IF_SPARSE or dense_size < size):
        return ScreenedColumns(design, family)
    if size <= max(_FEW, min(design.n_rows / _ROWS_PER_COLUMN, _WIDE)):
        return Whole(design, family)
    return Screened(design, family)


class Expansion(ABC):
    """Points of the log-likelihood, and the Hessians with which to step from them."""

    curvature_cost = 0.0
    """In passes over the rows; zero if the curvature is never worth reusing."""
    pilot: Design | None = None
    """A subsample on which to take the first steps, if that pays."""
    path_slack = 1.0
    """What a path's tolerance is multiplied by, where each digit takes many more iterations."""

    def __init__(self, design: Design, family: Binomial) -> None:
        self.design, self.family, self.intercept = design, family, design.basis.intercept
        self.information = min(design.totals) or sum(design.totals)
        """Roughly the sum of the rows' weights."""

    @cached_property
    def is_newton(self) -> bool:
        """Whether every step has the true curvature, and so an error near its size squared."""
        return not self.curvature_cost and self.family.is_log_concave

    @cached_property
    def scale(self) -> Array:
        """How far a unit change in each coordinate can move the linear predictor."""
        return Problem(self.design, self.pilot).scale

    def gradient_units(self, theta: Array) -> Array:
        """The gradient that an error of 1 in the linear predictor can cause, roughly."""
        units = self.scale * sum(self.design.totals)
        if self.family.link.unbounded:
            return units
        # Beside a barrier, the least change in a row's linear predictor shifts its score far more.
        diagonal = self._pass(self.design, theta, lambda b, rows: b.z.squares(_weights(rows)))
        return np.maximum(units, diagonal.curvature / self.scale)

    def at(self, theta: Array, near: Point | None = None) -> Point:
        """One pass. The curvature may be updated from that of the point ``near``."""
        return self._pass(self.design, theta, None)

    @abstractmethod
    def hessian(self, point: Point, penalty: Penalty) -> tuple[Array | None, Hessian]:
        """A mask of the working set, or None for all coordinates, and the Hessian over them."""

    def _pass(
        self, design: Design, theta: Array, curvature: Callable[[Block, Rows], Any] | None
    ) -> Point:
        family = self.family

        def terms(block: Block) -> tuple[float, Array, Any]:
            rows = family.at(block, block.eta(theta))
            found = curvature and curvature(block, rows)
            return rows.value, block.z.project(rows.score), found

        return Point(theta, *design.sum(terms))


def _weights(rows: Rows) -> Array:
    # A link that is not log-concave gives its outliers negative weights.
    return np.abs(rows.weights)


def _matrix(block: Block, rows: Rows) -> Symmetric:
    return block.z.curvature(_weights(rows))


def _signed_matrix(block: Block, rows: Rows) -> Symmetric:
    return block.z.curvature(rows.weights)


def _listed(block: Block, rows: Rows) -> list[Array]:
    return [_weights(rows)]


def bfgs(before: Point, after: Point) -> Array:
    """The curvature at one point, corrected for how the gradient changed on the way to another."""
    moved, lost = after.theta - before.theta, before.gradient - after.gradient
    predicted = before.curvature @ moved
    seen, expected = lost @ moved, predicted @ moved
    if not (seen > 0 and expected > 0):
        return before.curvature
    return (
        before.curvature + np.outer(lost, lost / seen) - np.outer(predicted, predicted / expected)
    )


class Whole(Expansion):
    """The matrix of all coordinates, found in the same pass as the gradient."""

    def __init__(self, design: Design, family: Binomial) -> None:
        super().__init__(design, family)
        # With a wide factor eliminated, the curvature costs about one pass.
        self.is_dense = design.dense_size == design.size
        self.curvature_cost = Problem(design).curvature_cost if self.is_dense else 0.0

    @cached_property
    def pilot(self) -> Design | None:  # type: ignore[override]
        return pilot_sample(self.design) if self.is_dense else None

    def at(self, theta: Array, near: Point | None = None) -> Point:
        if near is not None and self.curvature_cost:
            point = self._pass(self.design, theta, None)
            return point._replace(curvature=bfgs(near, point))
        point = self._pass(self.design, theta, _signed_matrix)
        if self.family.is_log_concave:
            return point
        allowance = _SINGULAR * np.abs(point.curvature.diagonal()) + np.finfo(float).tiny
        is_concave = factorize(plus_diagonal(point.curvature, allowance)) is not None
        return point if is_concave else self._pass(self.design, theta, _matrix)

    def hessian(self, point: Point, penalty: Penalty) -> tuple[None, Hessian]:
        return None, Formed(point.curvature, self.intercept)


class MatrixFree(Expansion):
    """No matrix at all, for a ridge penalty on many columns."""

    def hessian(self, point: Point, penalty: Penalty) -> tuple[None, Hessian]:
        family, theta = self.family, point.theta

        def weights(block: Block) -> tuple[Array, Array]:
            return (w := _weights(family.at(block, block.eta(theta)))), w

        return None, Implicit(self.design.with_counts(weights))


class Screened(Expansion):
    """The matrix of a working set: the nonzero coordinates, and those most likely to join them.

    The gradient covers all coordinates at every step, so none can be left out wrongly for long.
    """

    def _working_set(self, point: Point, penalty: Penalty, may_double_only: bool) -> Array:
        active = point.theta != 0
        active[: self.intercept] = True
        pressure, least = penalty.pressure(point.gradient), _NEARLY
        room = max(int(np.count_nonzero(active)), _FEW)
        if may_double_only and room < len(active):
            least = max(np.partition(np.where(active, 0.0, pressure), -room)[-room], least)
        return active | (pressure >= least)

    def hessian(self, point: Point, penalty: Penalty) -> tuple[Array, Hessian]:
        working = self._working_set(point, penalty, may_double_only=True)
        narrow, theta = self.design.keeping(working), point.theta[working]
        if narrow.size > _WIDE and narrow.in_memory:
            weights = np.concatenate(self._pass(narrow, theta, _listed).curvature)
            return working, Columnwise(SparseColumns.of(narrow), weights, self.intercept)
        return working, Formed(self._pass(narrow, theta, _matrix).curvature, self.intercept)


class ScreenedColumns(Screened):
    """The working set's own columns, where they are sparse and their matrix would not be."""

    path_slack = _SWEEP_SLACK

    def __init__(self, design: Design, family: Binomial) -> None:
        super().__init__(design, family)
        self.columns = SparseColumns.of(design)
        self.scale = self.columns.peaks()

    def at(self, theta: Array, near: Point | None = None) -> Point:
        return self._pass(self.design, theta, _listed)

    def hessian(self, point: Point, penalty: Penalty) -> tuple[Array, Hessian]:
        working = self._working_set(point, penalty, may_double_only=False)
        weights = np.concatenate(point.curvature)
        return working, Columnwise(
            self.columns.take(np.flatnonzero(working)), weights, self.intercept
        )
