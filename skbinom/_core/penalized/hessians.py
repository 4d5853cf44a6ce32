"""``Z' W Z`` over the coordinates that a step may move, in the three ways that it is held."""

from abc import ABC, abstractmethod
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array
from ..data.design import Design
from ..linalg.arrow import Symmetric, plus_diagonal, submatrix
from ..linalg.curvature import factorize
from .penalty import Penalty

# Sweeps of a formed matrix get about the multiplications that an exact solve would cost in
# Python's overhead alone, and never fewer sweeps than it takes to find the likely signs.
_SWEEP_BUDGET, _LEAST_SWEEPS = 200_000, 5
# Sweeps of sparse columns and conjugate gradients cost the same by the iteration, and take turns
# of this length. Sweeps do better while signs change, and the other on collinear columns.
_TURN = 100
# With no signs to change, this many iterations pass before the quadratic is better renewed.
_LONG_TURN = 500
# The matrix of this many sparse columns costs a few turns, and ends them however collinear it is.
_FORMABLE = 400
# Formed matrices make sweeps so cheap that every step may as well be exact.
_EXACT = 1e-6


@cache
def _loops() -> ModuleType:
    from . import sweeps

    return sweeps


class Hessian(ABC):
    """Minus the Hessian of the log-likelihood, or a positive semidefinite stand-in, ``H``."""

    diagonal: Array
    is_exact = False
    """Whether `solve` is direct."""
    most_iterations = _TURN

    @abstractmethod
    def times(self, v: Array) -> Array:
        """``H v``."""

    def within(self, kept: Array) -> Hessian:
        """The rows and columns that a mask keeps."""
        raise NotImplementedError

    def sweep(
        self, x: Array, slope: Array, extra: Array, penalty: Penalty, enough: float, share: float
    ) -> tuple[bool, float]:
        """Coordinate descent, as in `sweeps`, until the moves are this share of the first."""
        raise NotImplementedError

    def solve(self, extra: Array, b: Array, enough: float, share: float) -> Array:
        """Solve with ``H + diag(extra)``, until the residual is this share of ``b``.

        It is also enough that a sweep from there would gain no more than ``enough``.
        The method is conjugate gradients, with the diagonal as preconditioner.
        """
        inverse = np.nan_to_num(1 / (self.diagonal + extra), posinf=0.0)
        x, residual, direction = np.zeros(len(b)), b.copy(), inverse * b
        left = np.dot(b, direction)
        enough = max(enough, share**2 * left)
        for _ in range(self.most_iterations):
            product = self.times(direction) + extra * direction
            if not (left > enough and (curvature := np.dot(direction, product)) > 0):
                break
            x += left / curvature * direction
            residual -= left / curvature * product
            scaled, before = inverse * residual, left
            if (left := np.dot(residual, scaled)) <= enough:
                break
            direction = scaled + left / before * direction
        return x


class Formed(Hessian):
    """As a matrix."""

    is_exact = True

    def __init__(self, matrix: Symmetric, intercept: bool) -> None:
        self.matrix, self.intercept, self.diagonal = matrix, intercept, matrix.diagonal()

    def times(self, v: Array) -> Array:
        return self.matrix @ v

    def within(self, kept: Array) -> Hessian:
        return Formed(submatrix(self.matrix, kept), self.intercept)

    def sweep(
        self, x: Array, slope: Array, extra: Array, penalty: Penalty, enough: float, share: float
    ) -> tuple[bool, float]:
        count = max(_SWEEP_BUDGET // len(x) ** 2, _LEAST_SWEEPS)
        return _loops().sweep_gram(
            *(np.ascontiguousarray(self.matrix), self.intercept),
            *(x, slope, extra, penalty.lasso, penalty.lower, penalty.upper),
            *(count, enough, share and _EXACT**2),
        )

    def solve(self, extra: Array, b: Array, enough: float, share: float) -> Array:
        damping = None
        # Rounding can leave the matrix of dependent columns a little indefinite.
        while (factor := factorize(plus_diagonal(self.matrix, extra))) is None:
            tiny = np.finfo(float).eps * np.abs(self.diagonal) + np.finfo(float).tiny
            damping = tiny if damping is None else 100 * damping
            if not np.isfinite(extra := extra + damping).all():
                return np.full(len(b), np.nan)
        return factor.solve(b)


class SparseColumns(NamedTuple):
    """Some columns of a matrix in compressed form. Picking others copies no entries."""

    starts: Array
    stops: Array
    rows: Array
    values: Array

    @classmethod
    def of(cls, design: Design) -> SparseColumns:
        """All the columns of a design that is in memory."""
        blocks = design.sum(lambda block: [block.z.tocsr()])
        z = (sparse.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]).tocsc()
        # Unsigned positions spare the compiled loops a test for negative ones.
        ends = z.indptr.astype(np.uint64)
        return cls(ends[:-1], ends[1:], z.indices.astype(np.uint32), z.data.astype(float))

    def take(self, index: Array) -> SparseColumns:
        return SparseColumns(self.starts[index], self.stops[index], self.rows, self.values)

    def peaks(self) -> Array:
        """The largest size of an entry in each column, or 1 where there is none."""
        filled, peaks = self.stops > self.starts, np.zeros(len(self.starts))
        peaks[filled] = np.maximum.reduceat(np.abs(self.values), self.starts[filled].astype(int))
        return np.where(peaks > 0, peaks, 1.0)


class Columnwise(Hessian):
    """As sparse columns and a weight for each row."""

    def __init__(self, columns: SparseColumns, weights: Array, intercept: bool) -> None:
        self.columns, self.weights, self.intercept = columns, weights, intercept
        self.sums, self.diagonal = np.empty((2, len(columns.starts)))
        _loops().column_moments(*columns, weights, self.sums, self.diagonal)

    def times(self, v: Array) -> Array:
        return _loops().column_product(*self.columns, self.weights, v)

    def within(self, kept: Array) -> Hessian:
        part = Columnwise(self.columns.take(kept), self.weights, self.intercept)
        if (size := len(part.diagonal)) > _FORMABLE:
            return part
        return Formed(np.array([part.times(unit) for unit in np.eye(size)]), self.intercept)

    def sweep(
        self, x: Array, slope: Array, extra: Array, penalty: Penalty, enough: float, share: float
    ) -> tuple[bool, float]:
        start = x.copy()
        done, enough = _loops().sweep_columns(
            *(*self.columns, self.weights, self.sums, self.diagonal, self.intercept),
            *(x, slope, extra, penalty.lasso, penalty.lower, penalty.upper),
            *(_TURN, enough, share**2),
        )
        if not done:
            slope -= self.times(x - start) + extra * (x - start)
        return done, enough


class Implicit(Hessian):
    """As a design whose successes are the weights, so that each product is a pass."""

    most_iterations = _LONG_TURN

    def __init__(self, weighted: Design) -> None:
        self.weighted = weighted
        self.diagonal = weighted.sum(lambda block: block.z.squares(block.successes))

    def times(self, v: Array) -> Array:
        return self.weighted.sum(lambda block: block.z.project(block.successes * block.z.times(v)))
