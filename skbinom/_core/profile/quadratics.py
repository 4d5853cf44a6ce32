"""Local quadratics for many points at once: three ways to know the curvature ``H`` of each.

Each takes the numbers of some points, the points and a direction ``c`` for each. It returns the
objective's values and gradients ``g`` there, and ``H^-1 g`` and ``H^-1 c`` side by side.
"""

from collections.abc import Callable

import numpy as np

from ..._typing import Array
from ..optimize.objective import Need, Point
from .batch import Batch, Points

# A difference between the curvature and the information that is only rounding error.
_NO_EXCESS = 1e-9

type Quadratics = Callable[[Array, Array, Array], tuple[Array, Array, Array]]


def exact(batch: Batch) -> Quadratics:
    """The plain likelihood's own curvature."""

    def quadratics(_: Array, points: Array, directions: Array) -> tuple[Array, Array, Array]:
        values, gradients, inverses = batch(points, Need.CURVATURE)
        return values, gradients, side_by_side(gradients, directions) @ inverses

    return quadratics


def from_information(batch: Batch, top: Point) -> Quadratics:
    """The information at each point, plus the excess that the curvature has over it at the top."""
    excess = top.curvature - np.eye(len(top.theta))
    refinements = 2 if np.abs(excess).max() > _NO_EXCESS else 0

    def quadratics(_: Array, points: Array, directions: Array) -> tuple[Array, Array, Array]:
        values, gradients, inverses = batch(points, Need.INFORMATION)
        solved = plain = side_by_side(gradients, directions) @ inverses
        for _step in range(refinements):
            solved = plain - solved @ excess @ inverses
        return values, gradients, solved

    return quadratics


class Secants:
    """The curvature at the top, with the BFGS update for each step that a point has taken.

    It needs no matrix for a point. A profile changes the weights mostly in one or two
    directions, and the first steps run along just those.
    """

    def __init__(
        self, evaluate: Callable[[Array], Points], top: Point, inverse: Array, count: int
    ) -> None:
        self.evaluate, self.inverse = evaluate, inverse
        self.points = np.zeros((count, len(inverse)))
        self.gradients = np.tile(top.gradient, (count, 1))
        self.updates: list[tuple[Array, Array, Array]] = []
        """For each step: the numbers of the points, their moves and the slopes lost along them,
        the last two scaled to a product of one."""

    def __call__(self, some: Array, points: Array, directions: Array) -> tuple[Array, Array, Array]:
        values, gradients, _ = self.evaluate(points)
        moves, lost = points - self.points[some], self.gradients[some] - gradients
        products = np.vecdot(moves, lost)
        usable = (products > 0) & np.isfinite(values)
        scaled = (
            np.where(usable[:, None], v / np.sqrt(products)[:, None], 0) for v in (moves, lost)
        )
        self.updates.append((some, next(scaled), next(scaled)))
        self.points[some[usable]], self.gradients[some[usable]] = points[usable], gradients[usable]
        return values, gradients, self._solve(some, side_by_side(gradients, directions))

    def _solve(self, some: Array, sides: Array) -> Array:
        """Nocedal's two-loop recursion."""
        updates = [
            (moves[rows, None], lost[rows, None])
            for numbers, moves, lost in self.updates
            for rows in [np.searchsorted(numbers, some)]
        ]
        shares = []
        for moves, lost in reversed(updates):
            shares.append(sides @ moves.mT)
            sides -= shares[-1] * lost
        solved = (sides.reshape(-1, len(self.inverse)) @ self.inverse).reshape(sides.shape)
        for moves, lost in updates:
            solved += (shares.pop() - solved @ lost.mT) * moves
        return solved


def side_by_side(gradients: Array, directions: Array) -> Array:
    return np.concatenate([gradients[:, None], directions[:, None]], axis=1)
