"""A deterministic search for the highest of several maxima.

A likelihood has only one if both tails of its link are log-concave, which the cauchit's are
not. With Jeffreys' penalty it can have several under separation. More data smooths them away,
so only small problems are searched, from many starts that take their Newton steps together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design, join
from ..linalg.cholesky import Cholesky
from ..linalg.matrix import Dense
from ..model.jeffreys import information_slopes, penalty_weights
from ..model.likelihood import expected_weights, loglik, observed_weights, score
from ..optimize.newton import Solution
from .batch import local_design

_MAX_CELLS, _MAX_SIZE = 5000, 20


def is_rugged(design: Design, link: Link, separated_jeffreys: bool) -> bool:
    """Whether the objective may have several maxima, and is small enough to search."""
    if not design.in_memory or design.size > _MAX_SIZE or design.n_rows * design.size > _MAX_CELLS:
        return False
    if separated_jeffreys or link.canonical or not link.unbounded:
        return separated_jeffreys
    eta = link.quantile(np.array([1e-4, 0.01, 0.1, 0.5, 0.9, 0.99, 1 - 1e-4]))
    return bool(np.min(link.bends(eta, link.tails(eta))) < -1e-7)


class Summits(NamedTuple):
    points: Array
    values: Array
    gradients: Array
    settled: Array
    """Whether each point's next step would be negligible."""


class Terrain:
    """The objective of a small `local_design`, whose distances are in standard errors."""

    def __init__(self, design: Design, link: Link, jeffreys: bool, ray: Array) -> None:
        """``ray`` scales all the coefficients up, which is where other maxima tend to lie."""
        self.link, self.jeffreys, self.ray = link, jeffreys, ray
        self.z, successes, failures, offset = join(design.parts)[0][:4]
        self.block = Block(Dense(self.z), successes, failures, offset)
        # Branches multiply when the rows carry less information than one for each parameter.
        weights = expected_weights(self.block, link.tails(np.asarray(offset)))
        self.n_starts = 60 if weights.sum() < design.size else 12

    def _evaluate(self, points: Array) -> tuple[Array, Array, Array]:
        """Values, gradients and exact curvatures."""
        block, link, z = self.block, self.link, self.z
        eta = points @ z.T + block.offset
        tails = link.tails(eta)
        values, slope = loglik(block, tails), score(block, tails)
        bend, coupling = observed_weights(block, link, eta, tails), 0.0
        if self.jeffreys:
            w = np.nan_to_num(expected_weights(block, tails))
            # QR keeps the digits of an information that is nearly singular.
            q, r = np.linalg.qr(np.sqrt(w)[..., None] * z)
            values += np.log(np.abs(np.einsum("kjj->kj", r))).sum(axis=1)
            hat = np.einsum("kij,kij->ki", q, q)
            extra_slope, extra_bend, r_weights = penalty_weights(link, eta, tails, hat, exact=True)
            slope, bend = slope + extra_slope, bend + extra_bend
            slopes = information_slopes(q, z * r_weights[..., None])
            coupling = slopes @ slopes.transpose(0, 2, 1) / 2
        return values, slope @ z, (z.T * bend[:, None]) @ z + coupling

    def ascend(self, starts: Array, free: Array, n_steps: int, tol: float) -> Summits:
        """Newton steps from each start, within the subspace that its projector ``free`` keeps."""
        size = starts.shape[1]
        group = max(2**21 // (self.z.size * size), 1)
        if len(starts) > group:
            cuts = range(0, len(starts), group)
            found = (
                self.ascend(starts[k : k + group], free[k : k + group], n_steps, tol) for k in cuts
            )
            return Summits(*map(np.concatenate, zip(*found, strict=True)))

        points, steps, gradients = starts.copy(), np.zeros_like(starts), np.zeros_like(starts)
        values, settled = np.full(len(starts), -np.inf), np.zeros(len(starts), dtype=bool)
        todo = np.arange(len(starts))
        for _ in range(n_steps):
            trials = points[todo] + steps[todo]
            heights, slopes, curvatures = self._evaluate(trials)
            good = (heights >= values[todo] - 1e-10) & np.isfinite(heights + curvatures.sum((1, 2)))
            steps[todo[~good]] /= 3
            moved, keep = todo[good], free[todo[good]]
            points[moved], values[moved], gradients[moved] = (
                trials[good],
                heights[good],
                slopes[good],
            )
            # Taking each curvature's size, whatever its sign, turns saddles into slopes.
            bends, axes = np.linalg.eigh(keep @ curvatures[good] @ keep + np.eye(size) - keep)
            along = (slopes[good, None] @ keep @ axes)[:, 0] / np.maximum(np.abs(bends), 1e-8)
            lengths = np.linalg.norm(along, axis=1)
            limits = 2 + np.linalg.norm(trials[good], axis=1) / 2
            along *= np.minimum(1.0, limits / lengths)[:, None]
            steps[moved], settled[moved] = (axes @ along[..., None])[..., 0], lengths < tol
            todo = todo[~settled[todo] & (values[todo] > -np.inf)]
            if not todo.size:
                break
        return Summits(points, values, gradients, settled)

    def search(self, centres: Array, free: Array, count: int) -> Summits:
        """For each centre, the highest point reached from ``count`` starts around it."""
        rng, size = np.random.default_rng(0), centres.shape[1]
        multiples = np.resize([0.0, 1.0, -0.9, 0.0], count)[:, None]
        # Branches part further from each other the further they are from the top.
        extent = 1 + 0.4 * np.linalg.norm(centres, axis=1)[:, None, None]
        spreads = np.linspace(0.3, 2.0, count)[:, None] * (1 + np.maximum(multiples, 0)) * extent
        noise = spreads * rng.standard_normal((len(centres), count, size))
        starts = centres[:, None] + (multiples * (self.ray + centres[:, None]) + noise) @ free
        found = self.ascend(starts.reshape(-1, size), free.repeat(count, axis=0), 20, 0.05)
        best = found.values.reshape(-1, count).argmax(axis=1) + count * np.arange(len(centres))
        return Summits(*(field[best] for field in found))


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
    theta, root, free = solution.theta, information.inverse_root(), np.eye(design.size)
    local = local_design([(design, free)], theta, root)
    terrain = Terrain(local, link, jeffreys, information.upper @ theta)
    centres = np.array([0, 1, 3])[:, None] * terrain.ray
    found = terrain.search(centres, np.array([free] * 3), 16)
    best = found.points[found.values.argmax()]
    if np.linalg.norm(best) < 0.1:
        return solution
    other = climb(theta + root @ best)
    # Of two mirror images, the first stays.
    return (
        other if other.converged and other.point.value > solution.point.value + 1e-8 else solution
    )
