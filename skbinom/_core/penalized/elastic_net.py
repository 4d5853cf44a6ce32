"""Ridge, lasso and elastic net, by proximal Newton steps (Lee, Sun and Saunders 2014).

Each step maximises the local quadratic less the penalty exactly, by an active-set method, so
zeros are exact and the convergence is that of Newton's method.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import linalg as sparse_linalg

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..data.moments import Moments, moments
from ..data.pilot import pilot_sample
from ..fitting.barrier import barrier_path, feasible, slack
from ..fitting.fit import Fit
from ..fitting.problem import Problem
from ..fitting.start import overall_eta
from ..linalg.cholesky import Cholesky
from ..model.likelihood import Likelihood, observed_weights
from ..optimize.newton import Solution, Stopping, maximize
from ..optimize.objective import Need, Point

# With more parameters than this, the curvature is never formed as a whole.
_WIDE = 1000


class Penalty(NamedTuple):
    """``sum(lasso * |theta|) + sum(ridge * theta**2) / 2``, on the scale of the log-likelihood."""

    lasso: Array
    ridge: Array

    def __call__(self, theta: Array) -> float:
        return self.lasso @ np.abs(theta) + self.ridge @ (theta * theta) / 2


class _WideCurvature(NamedTuple):
    """``Z' W Z`` as a design whose successes are the weights."""

    weighted: Design

    def __matmul__(self, v: Array) -> Array:
        return self.weighted.sum(lambda b: b.z.project(b.successes * b.z.times(v)))

    def diagonal(self) -> Array:
        return self.weighted.sum(lambda block: block.z.squares(block.successes))


def _solve(curvature: Any, extra: Array, free: Array, b: Array) -> Array:
    """Solve with the free rows and columns of ``curvature + diag(extra)``."""
    if isinstance(curvature, _WideCurvature):
        if free.sum() > _WIDE // 4:
            return _conjugate_gradients(curvature, extra, free, b)
        basis = curvature.weighted.basis
        padded = free.copy()
        padded[: basis.intercept] = True
        narrow = curvature.weighted.rebased(basis.keeping(padded))
        matrix = narrow.sum(lambda block: block.z.gram(block.successes))
        matrix = matrix[free[padded]][:, free[padded]]
    else:
        matrix = curvature[free][:, free]
    matrix.flat[:: len(b) + 1] += extra[free]
    # A link that is not log-concave can leave the matrix indefinite.
    damping = 1e-6 * np.abs(matrix.diagonal()) + 1e-300
    while (factor := Cholesky.of(matrix)) is None and np.isfinite(damping).all():
        matrix.flat[:: len(b) + 1] += damping
        damping *= 10
    return np.zeros_like(b) if factor is None else factor.solve(b)


def _conjugate_gradients(curvature: _WideCurvature, extra: Array, free: Array, b: Array) -> Array:
    def product(v: Array) -> Array:
        whole = np.zeros(len(free))
        whole[free] = v
        return (curvature @ whole)[free] + extra[free] * v

    shape, diagonal = (len(b), len(b)), (curvature.diagonal() + extra)[free]
    operator = sparse_linalg.LinearOperator(shape, product, dtype=float)
    jacobi = sparse_linalg.LinearOperator(shape, lambda v: v / diagonal, dtype=float)
    return sparse_linalg.cg(operator, b, rtol=1e-3, maxiter=500, M=jacobi)[0]


def proximal_step(point: Point, curvature: Any, reach: Array, penalty: Penalty) -> Array:
    """The step to the top of the local quadratic less the penalty."""
    # Damping the step, which leaves the optimum alone, lets the lasso take dependent columns.
    damping = 1e-10 * np.abs(curvature.diagonal())
    extra, slope = penalty.ridge + damping, point.gradient - penalty.ridge * point.theta
    if penalty.lasso.any():
        step = _active_set_step(point.theta, slope, curvature, extra, penalty.lasso)
    else:
        step = _solve(curvature, extra, np.ones(len(slope), dtype=bool), slope)
    # Such columns can leave a line of equally good fits, along which rounding error in the
    # gradient would drive steps for ever. They are short, and do not move the linear predictor.
    idle = np.abs(step * reach).max(initial=0.0) < 1e-3 and np.array_equal(
        np.sign(point.theta), np.sign(point.theta + step)
    )
    return 0 * step if idle and step @ (curvature @ step) < damping @ step**2 else step


def _active_set_step(
    theta: Array, slope: Array, curvature: Any, extra: Array, lasso: Array
) -> Array:
    """With the signs held, the lasso's problem is a linear system.

    Coordinates that its solution would carry across zero stop there, and those whose slope
    exceeds their penalty are freed.
    """
    x, solved = theta, False
    for _ in range(20 if isinstance(curvature, _WideCurvature) else 20 + 2 * len(x)):
        active = (x != 0) | (lasso == 0)
        excess = np.where(active, 0.0, np.abs(slope) / lasso - 1)
        entering = excess > 1e-9
        if solved and not entering.any():
            break
        if entering.sum() > (room := max(active.sum(), 20)):
            entering &= excess >= np.partition(excess, -room)[-room]
        signs = np.where(active, np.sign(x), np.sign(slope))
        pull = slope - lasso * signs
        while True:
            free, move = active | entering, np.zeros(len(x))
            if free.any():
                move[free] = _solve(curvature, extra, free, pull[free])
            if not (backwards := entering & (move * signs <= 0)).any():
                break
            entering &= ~backwards

        room_left = np.where((lasso > 0) & (move * signs < 0), -x / move, np.inf)
        first = min(room_left.min(), 1.0)
        if first == 1.0 and free.all():
            return x + move - theta
        for share in (1.0, 0.5, 0.25, 0.1, 0.03, 0.0):
            share = max(share, first)
            change = np.where(room_left <= share, -x, share * move)
            bent = curvature @ change + extra * change
            if share == first or change @ (pull - bent / 2) > 0:
                break
        x, slope = x + change, slope - bent
        solved = first == 1.0
    return x - theta


@dataclass(frozen=True)
class ElasticNet:
    """A design made ready for penalised fits, which share it along a path of penalties."""

    problem: Problem
    link: Link
    kept: Array
    """The coordinates of the original design that take part."""
    units: Array
    """What each coefficient is multiplied by before it is penalised; 0 for the intercept."""

    @classmethod
    def of(cls, design: Design, link: Link, standardize: bool) -> ElasticNet:
        spread, intercept = moments(design), design.basis.intercept
        if intercept and not all(design.totals):
            raise ValueError(
                "y has only one outcome, and the penalty leaves the intercept free to be "
                "infinite. Use FirthLogisticRegression."
            )
        # A constant column adds nothing to an intercept, and has no standard deviation.
        kept = spread.deviations > 0 if intercept else design.lengths > 0
        kept[:intercept] = True
        design = design.keeping(kept)
        spread = Moments(spread.means[kept], spread.deviations[kept])
        far = np.abs(spread.means) > 30 * spread.deviations
        if intercept and far[1:].any():
            design = design.rebased(replace(design.basis, centre=(spread.means * far)[1:]))
        units = spread.units(intercept, standardize)
        pilot = None if design.size > _WIDE else pilot_sample(design)
        return cls(Problem(design, pilot), link, kept, units)

    def penalty(self, alpha: float, l1_ratio: float) -> Penalty:
        strength = alpha * sum(self.problem.design.totals)
        return Penalty(strength * l1_ratio * self.units, strength * (1 - l1_ratio) * self.units**2)

    @cached_property
    def null(self) -> Array:
        """A start with no slopes, where that is feasible."""
        design = self.problem.design
        theta = np.zeros(design.size)
        if design.basis.intercept:
            offset = design.sum(lambda b: b.trials @ b.eta(theta)) if design.has_offset else 0.0
            theta[0] = overall_eta(design, self.link) - offset / sum(design.totals)
        return theta if self.link.unbounded else feasible(design, self.link, theta)

    def climb(
        self,
        design: Design,
        penalty: Penalty,
        theta: Array,
        stopping: Stopping,
        curvature: Array | None = None,
    ) -> Solution:
        """Maximise over the rows of ``design``. Values are penalised; derivatives are not."""
        link, wide = self.link, design.size > _WIDE
        likelihood = Likelihood(design, link)

        def objective(theta: Array, need: Need) -> Point:
            def weights(block: Block) -> tuple[Array, Array]:
                eta = block.eta(theta)
                w = np.abs(observed_weights(block, link, eta, link.tails(eta)))
                return w, w

            point = likelihood(theta, Need.GRADIENT if wide else need)
            if wide:
                point = point._replace(curvature=_WideCurvature(design.with_counts(weights)))
            return point._replace(value=point.value - penalty(theta))

        return maximize(
            objective,
            theta,
            self.problem.reach,
            stopping,
            curvature=None if wide else curvature,
            thrift=self.problem.thrift,
            direction=partial(proximal_step, penalty=penalty),
        )

    def solve(
        self, penalty: Penalty, theta: Array, stopping: Stopping, curvature: Any = None
    ) -> Solution:
        """Maximise over all rows from a feasible ``theta``; a bounded link gets a barrier."""
        design, link = self.problem.design, self.link
        if link.unbounded:
            return self.climb(design, penalty, theta, stopping, curvature)
        n_iter = 0
        for stage in barrier_path(design, link):
            solution = self.climb(stage, penalty, theta, stopping.after(n_iter))
            theta, n_iter = solution.point.theta, n_iter + solution.n_iter
        inside = slack(design, link, solution.theta) > 0
        return solution._replace(theta=solution.theta if inside else theta, n_iter=n_iter)

    def fit(self, penalty: Penalty, stopping: Stopping, warm: Array | None = None) -> Fit:
        """The penalised fit. ``warm`` are coefficients to start from, if they beat the null."""
        design, link = self.problem.design, self.link
        likelihood = Likelihood(design, link)
        theta, curvature = self.null, None
        if warm is not None:
            warm = design.basis.to_theta(warm)
            values = [likelihood(t, Need.GRADIENT).value - penalty(t) for t in (warm, theta)]
            theta = warm if values[0] >= values[1] else theta
        if theta is self.null and self.problem.pilot and link.unbounded:
            rough = self.climb(self.problem.pilot, penalty, theta, Stopping(0.1, 12))
            theta = rough.theta
            curvature = rough.point.curvature if self.problem.pilot.lengths.all() else None

        solution = self.solve(penalty, theta, stopping, curvature)
        point = likelihood(solution.theta, Need.GRADIENT)
        fit = Fit.at(design, solution._replace(point=point, n_iter=max(solution.n_iter, 1)), None)
        fit.on_boundary = not link.unbounded and slack(design, link, fit.theta) < 1e-8
        return fit
