"""What Newton's method asks of a function, and ways to build such functions from others."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._typing import Array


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


Objective: TypeAlias = Callable[[Array, Need], Point]


def with_ridge(objective: Objective, precision: Array, centre: Array | float = 0.0) -> Objective:
    """The objective less half a quadratic form, given as a matrix or as its diagonal."""
    matrix = np.diag(precision) if precision.ndim == 1 else precision

    def penalized(theta: Array, need: Need) -> Point:
        _, value, gradient, curvature, information = objective(theta, need)
        pull = matrix @ (theta - centre)
        curvature = None if curvature is None else curvature + matrix
        value -= pull @ (theta - centre) / 2
        return Point(theta, value, gradient - pull, curvature, information)

    return penalized


def along(objective: Objective, directions: Array, origin: Array | float = 0.0) -> Objective:
    """The objective of ``t``, where ``theta = origin + directions @ t``."""

    def restricted(t: Array, need: Need) -> Point:
        _, value, gradient, *matrices = objective(origin + directions @ t, need)
        matrices = [None if m is None else directions.T @ m @ directions for m in matrices]
        return Point(t, value, gradient @ directions, *matrices)

    return restricted


def plus(first: Objective, second: Objective) -> Objective:
    """The sum of two objectives."""

    def total(theta: Array, need: Need) -> Point:
        a, b = first(theta, need), second(theta, need)
        return Point(
            theta,
            a.value + b.value,
            a.gradient + b.gradient,
            _sum_if_known(a.curvature, b.curvature),
            _sum_if_known(a.information, b.information),
        )

    return total


def _sum_if_known(first: Array | None, second: Array | None) -> Array | None:
    return None if first is None or second is None else first + second
