"""The elastic net's penalty, with bounds on the coefficients."""

from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array


class Penalty(NamedTuple):
    """``sum(lasso * |theta|) + sum(ridge * theta**2) / 2``, on the scale of the log-likelihood.

    It confines ``theta`` between ``lower`` and ``upper``.
    """

    lasso: Array
    ridge: Array
    lower: Array
    upper: Array
    is_smooth: bool = False
    """True only if there is neither a lasso nor a bound."""

    def change(self, old: Array, new: Array) -> float:
        """How much the penalty grows, to full precision even if the two points are close."""
        ridge = self.ridge.dot((new - old) * (new + old)) / 2
        return ridge if self.is_smooth else ridge + self.lasso.dot(np.abs(new) - np.abs(old))

    def take(self, index: Any) -> Penalty:
        """The penalty of some of the coordinates."""
        lasso, ridge, lower, upper, is_smooth = self
        return Penalty(lasso[index], ridge[index], lower[index], upper[index], is_smooth)

    def within(self, low: Array, high: Array) -> Penalty:
        """The same with further bounds."""
        lower, upper = np.maximum(self.lower, low), np.minimum(self.upper, high)
        return Penalty(self.lasso, self.ridge, lower, upper)

    def face(self, theta: Array) -> tuple[Array, Array]:
        """The ends of the box around ``theta`` in which the penalty has no kink."""
        kinked = self.lasso > 0
        low = np.where(kinked & (theta >= 0), np.maximum(self.lower, 0.0), self.lower)
        high = np.where(kinked & (theta <= 0), np.minimum(self.upper, 0.0), self.upper)
        return low, high

    def confined(self, guess: Array, known: Array) -> Array:
        """A guess within the bounds, and at zero where the lasso holds ``known`` or it crosses."""
        if self.is_smooth:
            return guess
        kept = np.logical_or(guess * known > 0, self.lasso == 0)
        return np.minimum(np.maximum(guess * kept, self.lower), self.upper)

    def violations(self, theta: Array, gradient: Array) -> Array:
        """How steeply each coordinate can still raise the penalised likelihood.

        The conditions of Karush, Kuhn and Tucker are that all of these are zero.
        """
        slope = gradient - self.ridge * theta
        upwards = slope - np.where(theta < 0, -self.lasso, self.lasso)
        downwards = -slope - np.where(theta > 0, -self.lasso, self.lasso)
        steepest = np.maximum(upwards * (theta < self.upper), downwards * (theta > self.lower))
        return np.maximum(steepest, 0.0)

    def pressure(self, gradient: Array) -> Array:
        """The gradient as a multiple of the least that would move each coordinate from zero."""
        pull = np.maximum(gradient * (self.upper > 0), -gradient * (self.lower < 0))
        return pull / (self.lasso + np.finfo(float).tiny)
