"""A likelihood times the weak prior, seen from its mode."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..._typing import Array
from ..linalg.curvature import Cholesky
from ..optimize.objective import Need, Point, along
from ..weak_prior.prior import WeakPrior, with_prior
from .batch import Points
from .peak import Peak, RegressionPeak


class PosteriorPeak(Peak):
    """Its own coordinates are the prior's, and so are those of the ``likelihood``."""

    def __init__(self, likelihood: RegressionPeak, prior: WeakPrior) -> None:
        self.likelihood, self.prior = likelihood, prior
        self.theta, self.root, self.rows = likelihood.theta, likelihood.root, likelihood.rows

    def objective(self, t: Array, need: Need) -> Point:
        _, value, gradient, curvature, information = self.likelihood.objective(t, need)
        prior = self._log_prior(t, need)
        if curvature is not None:
            curvature = curvature + prior.curvature
        if need is Need.INFORMATION:
            information = information + prior.curvature
        return Point(t, value + prior.value, gradient + prior.gradient, curvature, information)

    @cached_property
    def _log_prior(self) -> Callable[[Array, Need], Point]:
        def flat(theta: Array, need: Need) -> Point:
            zeros = None if need is Need.GRADIENT else np.zeros((0, 0))
            return Point(theta, 0.0, np.zeros(len(theta)), zeros)

        return along(with_prior(flat, self.prior), self.root, self.theta)

    @cached_property
    def top(self) -> Point:
        point = self.objective(np.zeros(len(self.theta)), Need.CURVATURE)
        is_positive = Cholesky.of(point.curvature) is not None
        return point if is_positive else point._replace(curvature=np.eye(len(self.theta)))

    def evaluator(self, width: int) -> Callable[[Array], Points]:
        likelihood = self.likelihood.evaluator(width)

        def evaluate(points: Array) -> Points:
            values, gradients, *_ = self.prior.at(self.theta[:, None] + self.root @ points.T)
            found = likelihood(points)
            return Points(found.values + values, found.gradients + gradients.T @ self.root)

        return evaluate

    def off_saddle(self, t: Array) -> Array | None:
        escape = self.prior.escape(self.theta + self.root @ t)
        return None if escape is None else t + np.linalg.solve(self.root, escape)

    def rivals(self, t: Array) -> Array:
        moves = self.prior.rivals(self.theta + self.root @ t)
        return t + np.linalg.solve(self.root, moves.T).T if len(moves) else moves

    def climb(self, start: Array, free: Array) -> Point:
        climb = super().climb
        t = (found := climb(start, free)).theta
        others = [climb(t + free @ ((rival - t) @ free), free) for rival in self.rivals(t)]
        return max([found, *others], key=lambda point: point.value)
