"""Steps that learn the curvature from changes in the gradient (Nocedal 1980)."""

import math

from scipy.linalg.blas import daxpy, ddot

from ..._typing import Array
from ..linalg.arrow import Symmetric
from ..linalg.curvature import Curvature, factorize, made_positive
from .newton import Strategy, step_size
from .objective import Need, Point

# A fresh curvature is followed by about this many steps, and serves about two fresh ones.
_STEPS_AFTER_REFRESH = 4
# Older changes in the gradient say little about the curvature here.
_MEMORY = 12


class Secants:
    """The latest moves, each with the slope that was lost along it."""

    def __init__(self) -> None:
        self.pairs: list[tuple[Array, Array, float]] = []

    def add(self, before: Point, after: Point) -> None:
        moved, lost = after.theta - before.theta, before.gradient - after.gradient
        if (product := ddot(moved, lost)) > 0:
            self.pairs = [*self.pairs[1 - _MEMORY :], (moved, lost, product)]

    def solve(self, curvature: Curvature, gradient: Array) -> Array:
        """The step under the curvature after BFGS updates, by the two-loop recursion."""
        shares, size, gradient = [], len(gradient), gradient.copy()
        for moved, lost, product in reversed(self.pairs):
            shares.append(ddot(moved, gradient) / product)
            gradient = daxpy(lost, gradient, size, -shares[-1])
        step = curvature.solve(gradient)
        for moved, lost, product in self.pairs:
            step = daxpy(moved, step, size, shares.pop() - ddot(lost, step) / product)
        return step


class QuasiNewton(Strategy):
    """Pays for the curvature only where that saves more gradients than it costs.

    Parameters
    ----------
    cost
        Of the curvature, in gradients.
    tol
        The climb's tolerance.
    curvature
        An approximation with which to start.
    last
        What the final point must have. With more than the gradient, its step is an exact one.
    """

    def __init__(
        self, cost: float, tol: float, curvature: Symmetric = None, last: Need = Need.CURVATURE
    ) -> None:
        self.cost, self.tol, self.last = cost, tol, last
        self.factor = None if curvature is None else factorize(curvature)
        self.need = Need.GRADIENT if self.factor else Need.CURVATURE
        self.secants, self.size, self.is_fresh = Secants(), math.inf, False
        self.point: Point | None = None

    def step(self, point: Point, scale: Array) -> tuple[Array, bool]:
        matrix = point.information if point.curvature is None else point.curvature
        was_fresh, self.is_fresh = self.is_fresh, matrix is not None
        if self.is_fresh or self.factor is None:
            self.factor, self.secants = factorize(matrix) or made_positive(matrix, scale), Secants()
        elif self.point is not None:
            self.secants.add(self.point, point)
        step = self.secants.solve(self.factor, point.gradient)
        size = step_size(step, point.theta, scale)
        if self.is_fresh and self.need is self.last is not Need.GRADIENT and size > self.tol:
            # That was not the end after all, and the information may be a poor curvature.
            self.last = Need.CURVATURE
        stalled = self.is_fresh and was_fresh and size >= self.size
        self.need = Need.CURVATURE if stalled else self._next_need(size)
        self.point, self.size = point, size
        return step, self.is_fresh or self.last is Need.GRADIENT

    def _next_need(self, size: float) -> Need:
        # A curvature is off by about a quarter of what the linear predictor has moved since.
        is_first = self.size == math.inf
        rate = size / 4 if self.is_fresh or is_first else size / self.size
        if size * min(rate, 1.0) <= self.tol / 2:
            return self.last
        if is_first and not self.is_fresh:
            return Need.GRADIENT
        remaining = math.log(max(self.tol, 1e-16) / size) / math.log(rate) if rate < 1 else math.inf
        return Need.CURVATURE if remaining > 2 * self.cost + _STEPS_AFTER_REFRESH else Need.GRADIENT

    def retry(self) -> bool:
        self.need = Need.CURVATURE
        return not self.is_fresh
