"""A deterministic search for the highest of several maxima.

A likelihood has only one if both tails of its link are log-concave, which the cauchit's are
not. With Jeffreys' penalty it can have several under separation. More data smooths them away,
so only small problems are searched.
"""

from collections.abc import Callable

import numpy as np

from .._typing import Array
from ..links import Link
from .batch import Batch, local_design
from .cholesky import Cholesky
from .design import Design
from .newton import Solution

_MAX_CELLS, _MAX_SIZE = 5000, 20
_N_STARTS, _N_STEPS, _N_FINALISTS = 64, 30, 3


def is_rugged(design: Design, link: Link, separated_jeffreys: bool) -> bool:
    """Whether the objective may have several maxima, and is small enough to search."""
    if not design.in_memory or design.size > _MAX_SIZE or design.n_rows * design.size > _MAX_CELLS:
        return False
    if separated_jeffreys or link.canonical or not link.unbounded:
        return separated_jeffreys
    eta = link.quantile(np.array([1e-4, 0.01, 0.1, 0.5, 0.9, 0.99, 1 - 1e-4]))
    return bool(np.min(link.bends(eta, link.tails(eta))) < -1e-7)


def finalists(batch: Batch, jeffreys: bool, centre: Array, ray: Array, held: Array) -> Array:
    """The best few places that scoring steps reach from many starts around ``centre``.

    Coordinates are in standard errors. ``ray`` scales all coefficients up, which is where other
    maxima tend to lie, and no start or step moves along the orthonormal columns of ``held``.
    """
    rng = np.random.default_rng(0)
    multiples = np.resize([-0.9, -0.5, 0.0, 0.0, 0.5, 1.0, 2.0, 4.0], _N_STARTS)[:, None]
    spreads = np.repeat([0.0, 0.5, 1.0, 1.0, 2.0, 2.0, 3.0, 4.0], _N_STARTS // 8)[:, None]
    moves = multiples * ray + spreads * (1 + multiples) * rng.standard_normal((_N_STARTS, len(ray)))
    points = centre + moves - moves @ held @ held.T

    values, steps = np.full(_N_STARTS, -np.inf), points - centre
    points, shares = np.tile(centre, (_N_STARTS, 1)), np.ones(_N_STARTS)
    for _ in range(_N_STEPS):
        trials = points + shares[:, None] * steps
        found = batch(trials, jeffreys)
        better = found.values > values
        inverses = found.inverses[better]
        uphill, across = (inverses @ found.gradients[better, :, None]), inverses @ held
        uphill -= across @ np.linalg.pinv(held.T @ across) @ (held.T @ uphill)
        lengths = np.linalg.norm(uphill[..., 0], axis=1, keepdims=True)
        limits = 3 + np.linalg.norm(trials[better], axis=1, keepdims=True)
        points[better], values[better] = trials[better], found.values[better]
        steps[better] = uphill[..., 0] * np.minimum(1.0, limits / lengths)
        shares = np.where(better, np.minimum(2 * shares, 1.0), shares / 3)

    chosen: list[Array] = [centre]
    for point in points[np.argsort(-values)][: np.isfinite(values).sum()]:
        if min(np.linalg.norm(point - other) for other in chosen) > 0.3:
            chosen.append(point)
    return np.array(chosen[1 : 1 + _N_FINALISTS])


def highest(
    design: Design,
    link: Link,
    jeffreys: bool,
    solution: Solution,
    climb: Callable[[Array], Solution],
) -> Solution:
    """The solution, or a higher maximum. ``climb`` finds the one that is uphill of a point."""
    information = Cholesky.of(solution.point.information)
    if information is None:
        return solution
    theta, root, size = solution.theta, information.inverse_root(), design.size
    batch = Batch(local_design([(design, np.eye(size))], theta, root), link, _N_STARTS)
    best = solution
    for t in finalists(
        batch, jeffreys, np.zeros(size), information.upper @ theta, np.empty((size, 0))
    ):
        other = climb(theta + root @ t)
        # Of two mirror images, the first found stays.
        if other.converged and other.point.value > best.point.value + 1e-8:
            best = other
    return best
