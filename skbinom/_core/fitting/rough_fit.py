"""A rough fit to a few partitions, which lets the first read of all of them take a Newton step."""

from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.basis import Basis
from ..data.design import Design, Part
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, newton, newton_step, step_size
from ..optimize.objective import Need, Point
from .problem import prepare
from .start import good_start

# A longer step shows that the rows which led to it were unlike the rest.
_TRUSTED_STEP = 0.5
# Each step reads the few partitions again, and more would cost what the fit can save.
_MAX_STEPS = 3


class RoughFit(NamedTuple):
    link: Link
    basis: Basis
    theta: Array
    scale: Array

    @classmethod
    def of(cls, few: Design, link: Link) -> RoughFit | None:
        """None if the few rows have no clear fit."""
        if not (link.unbounded and all(few.totals)):
            return None
        problem, _ = prepare(few)
        if not problem.design.size:
            return None
        likelihood, start = Likelihood(problem.design, Binomial(link)), good_start(problem, link)
        found = newton(likelihood, start.theta, problem.scale, Stopping(_TRUSTED_STEP, _MAX_STEPS))
        return (
            cls(link, problem.design.basis, found.theta, problem.scale) if found.converged else None
        )

    def derivatives(self, part: Part) -> tuple[Array, Array]:
        """One part's share of the gradient and the curvature."""
        likelihood = Likelihood(Design([part], self.basis), Binomial(self.link))
        point = likelihood(self.theta, Need.CURVATURE)
        return point.gradient, point.curvature

    def after_step(self, gradient: Array, curvature: Array, width: int) -> Array | None:
        """An intercept and ``width`` coefficients after a Newton step; None if that is long."""
        step = newton_step(Point(self.theta, np.nan, gradient), curvature, self.scale)
        if not step_size(step, self.theta, self.scale) < _TRUSTED_STEP:
            return None
        beta = np.zeros(1 + width)
        beta[self.basis.positions] = self.basis.to_beta(self.theta + step)
        return beta
