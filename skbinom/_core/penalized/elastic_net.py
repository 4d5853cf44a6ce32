"""Ridge, lasso and elastic net, with glmnet's limits and penalty factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design
from ..data.moments import Moments, moments
from ..fitting.barrier import InfeasibleError, feasible, follow_barrier, slack
from ..fitting.fit import Fit
from ..fitting.start import overall_eta
from ..model.family import Binomial
from ..optimize.newton import Solution, Stopping, step_size
from ..optimize.objective import Point
from ..separation.verdict import Separation
from ..weak_prior.scales import precisions
from .expansion import Expansion, expansion_of
from .penalty import Penalty
from .proximal_newton import Goal, Optimum, climb

# A column whose mean is more standard deviations than this from zero is centred, since its
# curvature would otherwise lose over three digits.
_FAR = 30
# A subsample's optimum is about this far from the whole design's, so it is found no better.
_ON_PILOT = Stopping(tol=0.1, max_iter=12)
# The slack at which a bounded link's fit counts as on the boundary.
_EDGE = 1e-8
# A lasso's coefficient that moves the linear predictor by less than this is rounding error: the
# twin of a column in the model is exactly on the threshold.
_NEGLIGIBLE = 1e-9
# Two fits are each within the tolerance of their own optimum, and so can differ by this multiple.
_RIDGE_SETTLED = 10


class Shrinkage(NamedTuple):
    """How each coordinate of a design is penalised and bounded, apart from the strength."""

    standardize: bool
    factors: Array
    """What multiplies each penalty. Infinity leaves a column out."""
    lower: Array
    upper: Array
    blocks: Sequence[Array] = ()
    """The coordinates of each term whose columns are levels, and so share one unit."""
    references: Sequence[int] = ()
    """A level of each factor that has no penalty to share the intercept out among its levels."""

    def units(self, spread: Moments, intercept: bool) -> Array:
        """What each coefficient is multiplied by before it is penalised; 0 for the intercept."""
        units = spread.units(intercept, self.standardize)
        for block in self.blocks if self.standardize else ():
            # The root mean square of a row's entry: exactly 1 for the levels of a factor.
            units[block] = np.sum(spread.means[block] ** 2 + spread.deviations[block] ** 2) ** 0.5
        return units


@dataclass(frozen=True)
class ElasticNet:
    """A design made ready for penalised fits, which share it along a path of penalties."""

    design: Design
    link: Link
    kept: Array
    """The coordinates of the original design that take part."""
    unit: Penalty
    """The lasso and the ridge penalty, each at an ``alpha`` of 1, and the bounds."""
    prior: Array | None = None
    """What multiplies each coordinate to give it the weak prior; 0 where it has none."""
    separation: Separation | None = None
    """Of the unpenalised columns, which is the reason for a prior."""
    guess: Array | None = None
    """Each coordinate times its ``prior``, at the mode of those columns alone."""

    @classmethod
    def of(cls, design: Design, link: Link, shrinkage: Shrinkage) -> ElasticNet:
        """Without the columns that are constant, excluded or references."""
        spread, intercept = moments(design), design.basis.intercept
        if intercept and not all(design.totals):
            raise ValueError(
                "y has only one outcome, and the penalty leaves the intercept free to be "
                "infinite. Use FirthLogisticRegression."
            )
        # A constant column adds nothing to an intercept, and has no standard deviation.
        useful = spread.deviations > 0 if intercept else design.lengths > 0
        useful &= np.isfinite(shrinkage.factors)
        useful[list(shrinkage.references)] = False
        useful[:intercept] = True
        least = np.clip(0.0, shrinkage.lower, shrinkage.upper)
        kept = useful | (least != 0)
        lower, upper = (np.where(useful, end, least) for end in (shrinkage.lower, shrinkage.upper))
        units = shrinkage.units(spread, intercept)
        lasso = np.where(useful, shrinkage.factors, 0.0) * units * sum(design.totals)
        unit = Penalty(lasso[kept], (lasso * units)[kept], lower[kept], upper[kept])

        design, far = design.keeping(kept), np.abs(spread.means) > _FAR * spread.deviations
        if intercept and far[kept][1:].any():
            design = design.rebased(replace(design.basis, centre=(spread.means * far)[kept][1:]))
        return cls(design, link, kept, unit)

    def penalty(self, alpha: float, l1_ratio: float) -> Penalty:
        lasso, ridge, lower, upper, _ = self.unit
        ridge = alpha * (1 - l1_ratio) * ridge
        is_smooth = self._is_unbounded and not alpha * l1_ratio
        return Penalty(alpha * l1_ratio * lasso, ridge, lower, upper, is_smooth)

    @cached_property
    def _is_unbounded(self) -> bool:
        return bool(np.isinf(self.unit.lower).all() and np.isinf(self.unit.upper).all())

    def without_penalized(self) -> ElasticNet:
        """What a growing penalty leaves: the unpenalised columns, and any that bounds hold off 0.

        Its ``kept`` is a mask of this net's coordinates.
        """
        free, least = self.unit.lasso == 0, np.clip(0.0, self.unit.lower, self.unit.upper)
        kept = free | (least != 0)
        lower, upper = (np.where(free, end, least) for end in (self.unit.lower, self.unit.upper))
        unit = Penalty(self.unit.lasso[kept], self.unit.ridge[kept], lower[kept], upper[kept])
        prior, guess = (v if v is None else v[kept] for v in (self.prior, self.guess))
        return ElasticNet(self.design.keeping(kept), self.link, kept, unit, prior, None, guess)

    @cached_property
    def null(self) -> Array:
        """A feasible start, with every slope as near to zero as its bounds allow."""
        design, link, intercept = self.design, self.link, self.design.basis.intercept
        theta = np.clip(0.0, self.unit.lower, self.unit.upper)
        if intercept:
            moved = design.has_offset or theta.any()
            offset = design.sum(lambda block: block.trials @ block.eta(theta)) if moved else 0.0
            theta[0] = overall_eta(design, link) - offset / sum(design.totals)
        if link.unbounded:
            return theta
        if theta[intercept:].any() and intercept:
            # Bounds have forced slopes on the model, for which the intercept may have to make up.
            low, high = np.clip(link.domain, -1e3, 1e3)
            eta = design.gather(lambda block: np.percentile(block.eta(theta), [0, 100]))
            room = low - eta.min(), high - eta.max()
            margin = min(room[1] - room[0], 1.0) / 4
            theta[0] += np.clip(0.0, room[0] + margin, room[1] - margin)
        theta = feasible(design, link, theta)
        if ((theta < self.unit.lower) | (theta > self.unit.upper)).any():
            raise InfeasibleError(
                "No start was found within the bounds that keeps every probability between 0 and "
                f"1 under the {link.name} link. Let the bounds include 0, or use the logit link."
            )
        return theta

    @cached_property
    def _expansions(self) -> dict[bool, Expansion]:
        return {}

    def expansion(self, penalty: Penalty) -> Expansion:
        """That of the design which suits a kind of penalty. It is made once."""
        if (smooth := penalty.is_smooth) not in self._expansions:
            self._expansions[smooth] = expansion_of(self.design, Binomial(self.link), smooth)
        return self._expansions[smooth]

    def solve(
        self,
        penalty: Penalty,
        stopping: Stopping,
        start: Point | None = None,
        goal: type[Goal] = Optimum,
        on_step: Callable[[], object] | None = None,
    ) -> Solution:
        """Maximise from a point of the `expansion`. A bounded link starts from the null.

        The weak prior acts as the ridge that pulls as hard, which is renewed until it settles.
        """
        if (prior := self.prior) is None:
            return self._solve(penalty, stopping, start, goal, on_step)
        theta, n_iter = self.null if start is None else start.theta, 0
        weights = precisions(self.guess if start is None else prior * theta)
        while True:
            ridged = penalty._replace(ridge=penalty.ridge + prior**2 * weights)
            found = self._solve(ridged, stopping.after(n_iter), start, goal, on_step)
            moved = step_size(found.theta - theta, theta, self.expansion(penalty).scale)
            theta, start, n_iter = found.theta, found.point, n_iter + max(found.n_iter, 1)
            if moved <= _RIDGE_SETTLED * stopping.tol or not found.converged:
                return found._replace(n_iter=n_iter)
            weights = precisions(prior * theta)

    def _solve(
        self,
        penalty: Penalty,
        stopping: Stopping,
        start: Point | None,
        goal: type[Goal],
        on_step: Callable[[], object] | None,
    ) -> Solution:
        if self.link.unbounded:
            aim = goal(self.expansion(penalty), penalty, stopping.tol)
            return climb(aim, start or self._cold_start(penalty), stopping.max_iter, on_step)

        def climb_stage(stage: Design, theta: Array, stopping: Stopping) -> Solution:
            expansion = expansion_of(stage, Binomial(self.link), penalty.is_smooth)
            expansion.scale = self.expansion(penalty).scale
            aim = Optimum(expansion, penalty, stopping.tol)
            ends.append(climb(aim, expansion.at(theta), stopping.max_iter, on_step))
            return ends[-1]

        ends: list[Solution] = []
        found = follow_barrier(self.design, self.link, self.null, stopping, climb_stage)
        # The last step adds digits and makes zeros exact, unless it leaves the link's domain.
        is_inside = slack(self.design, self.link, ends[-1].theta) > 0
        return found._replace(theta=ends[-1].theta) if is_inside else found

    def _cold_start(self, penalty: Penalty) -> Point:
        """The null, or the optimum of a subsample if there is one and it fits better."""
        whole = self.expansion(penalty)
        if whole.pilot is None:
            return whole.at(self.null)
        sample = type(whole)(whole.pilot, whole.family)
        sample.scale, sample.curvature_cost = whole.scale, 0.0
        null = sample.at(self.null)
        rough = climb(Optimum(sample, penalty, _ON_PILOT.tol), null, _ON_PILOT.max_iter)
        # The sample knows nothing of the curvature in a column that it missed.
        reusable = whole.curvature_cost and whole.pilot.lengths.all()
        point = whole.at(rough.theta, rough.point._replace(theta=rough.theta) if reusable else None)
        better = point.value - null.value > penalty.change(null.theta, point.theta)
        return point if better else whole.at(self.null)

    def warm_start(self, penalty: Penalty, beta: Array | None) -> Point | None:
        """The point of some coefficients, if they fit better than the null."""
        if beta is None or not self.link.unbounded:
            return None
        theta = np.clip(self.design.basis.to_theta(beta), penalty.lower, penalty.upper)
        point = self.expansion(penalty).at(theta)
        better = point.value - self._loglik(self.null) >= penalty.change(self.null, theta)
        return point if better else None

    def with_exact_zeros(self, penalty: Penalty, theta: Array) -> Array:
        """One or more rows of coordinates, less what the lasso kept only by rounding."""
        if penalty.is_smooth or not self.link.unbounded:
            return theta
        may_vanish = (penalty.lasso > 0) & (penalty.lower <= 0) & (penalty.upper >= 0)
        is_tiny = np.abs(theta) * self.expansion(penalty).scale < _NEGLIGIBLE
        return np.where(may_vanish & is_tiny, 0.0, theta)

    def _loglik(self, theta: Array) -> float:
        family = Binomial(self.link)
        return self.design.sum(lambda block: family.at(block, block.eta(theta)).value)

    def fit(
        self,
        penalty: Penalty,
        stopping: Stopping,
        warm: Array | None = None,
        on_step: Callable[[], object] | None = None,
    ) -> Fit:
        """The penalised fit. ``warm`` are coefficients to start from."""
        design, link = self.design, self.link
        theta, point, n_iter, converged = self.solve(
            penalty, stopping, self.warm_start(penalty, warm), on_step=on_step
        )
        theta = self.with_exact_zeros(penalty, theta)
        # The last step is so short that the likelihood is linear along it.
        loglik = point.value + point.gradient @ (theta - point.theta)
        return Fit(
            design.basis.to_beta(theta),
            None,
            design,
            theta,
            loglik if link.unbounded else self._loglik(theta),
            max(n_iter, 1),
            converged,
            self.separation,
            on_boundary=not link.unbounded and slack(design, link, theta) < _EDGE,
        )
