"""What Newton's method asks of a function, and ways to build such functions from others."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from ..._typing import Array
from ..linalg.arrow import plus_diagonal


class Need(Enum):
    """What to compute beyond the value and the gradient."""

    GRADIENT = auto()
    CURVATURE = auto()
    INFORMATION = auto()


class Point(NamedTuple):
    """An objective at ``theta``. Its value is NaN or -inf where it is not defined."""

    theta: Array
    value: float
    gradient: Array
    curvature: Any = None
    """Minus the Hessian, or a stand-in for it."""
    information: Any = None
    """The likelihood's expected information."""

    @classmethod
    def of(
        cls, theta: Array, value: float, gradient: Array, matrix: Any, need: Need, canonical: bool
    ) -> Point:
        """With the one matrix that was needed, which under a canonical link is both."""
        curvature = matrix if canonical or need is Need.CURVATURE else None
        information = matrix if canonical or need is Need.INFORMATION else None
        return cls(theta, value, gradient, curvature, information)


type Objective = Callable[[Array, Need], Point]


def with_ridge(objective: Objective, precision: Array, centre: Array | float = 0.0) -> Objective:
    """The objective less half a quadratic form, given as a matrix or as its diagonal."""
    is_diagonal = precision.ndim == 1

    def penalized(theta: Array, need: Need) -> Point:
        _, value, gradient, curvature, information = objective(theta, need)
        pull = precision * (theta - centre) if is_diagonal else precision @ (theta - centre)
        if curvature is not None:
            curvature = (
                plus_diagonal(curvature, precision) if is_diagonal else curvature + precision
            )
        value -= float(pull @ (theta - centre)) / 2
        return Point(theta, value, gradient - pull, curvature, information)

    return penalized


def along(objective: Objective, directions: Array, origin: Array | float = 0.0) -> Objective:
    """The objective of ``t``, where ``theta = origin + directions @ t``."""

    def restricted(t: Array, need: Need) -> Point:
        _, value, gradient, *matrices = objective(origin + directions @ t, need)
        matrices = [None if m is None else directions.T @ m @ directions for m in matrices]
        return Point(t, value, gradient @ directions, *matrices)

    return restricted
