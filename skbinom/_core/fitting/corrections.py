"""FLIC and FLAC (Puhr and others 2017), which undo Firth's pull of predictions towards a half."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design, Part
from ..linalg.arrow import Symmetric, extended
from ..linalg.curvature import Curvature, factorize
from ..model.family import Binomial, Family
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, newton
from ..optimize.objective import Need, Point, along, with_ridge
from ..optimize.quasi_newton import QuasiNewton
from .fit import Fit
from .problem import Problem


def flic(problem: Problem, link: Link, theta: Array, stopping: Stopping) -> Fit:
    """Keep the slopes, and refit the intercept by maximum likelihood."""
    likelihood = Likelihood(problem.design, Binomial(link))
    intercept = np.eye(len(theta), 1)
    shift = newton(along(likelihood, intercept, theta), np.zeros(1), np.ones(1), stopping)
    theta = theta + intercept @ shift.theta
    point = likelihood(theta, Need.INFORMATION)
    solution = shift._replace(theta=theta, point=point)
    return Fit.at(problem.design, solution, factorize(point.information))


@dataclass(frozen=True)
class Augmented:
    """The likelihood of the data, and of each row again with half its leverage on each outcome.

    The copies have an indicator, whose coefficient is the last coordinate.
    """

    design: Design
    """The data, whose ``frequency`` is replaced by half of each row's leverage."""
    family: Family

    @classmethod
    def at(cls, design: Design, link: Link, theta: Array, information: Curvature) -> Augmented:
        """With the leverages at Firth's estimate."""
        likelihood = Likelihood(design, Binomial(link))

        def with_leverages(part: Part, block: Block) -> Part:
            h = likelihood.weights(theta, block) * information.variances(block.z)
            return part._replace(frequency=h / 2)

        return cls(design.with_responses(with_leverages), likelihood.family)

    def __call__(self, theta: Array, need: Need) -> Point:
        def terms(block: Block) -> tuple[float, Array, Symmetric]:
            eta, z, half = block.eta(theta[:-1]), block.z, np.asarray(block.frequency)
            data = self.family.at(block, eta)
            copies = self.family.at(Block(z, half, half, None), eta + theta[-1])
            gradient = np.append(z.project(data.score + copies.score), copies.score.sum())
            matrix = None
            if need is not Need.GRADIENT:
                is_observed = need is Need.CURVATURE
                w, v = (r.weights if is_observed else r.information for r in (data, copies))
                matrix = extended(z.curvature(w + v), z.project(v), v.sum())
            return data.value + copies.value, gradient, matrix

        value, gradient, matrix = self.design.sum(terms)
        return Point.of(theta, value, gradient, matrix, need, self.family.canonical)

    def as_designs(self) -> list[tuple[Design, Array]]:
        """The data and the copies, each with the matrix that takes all coordinates to its own."""
        design, size, basis = self.design, self.design.size, self.design.basis
        copies = design.with_counts(lambda block: (block.frequency, block.frequency))
        if basis.intercept:
            shifted = np.c_[np.eye(size), np.eye(size, 1)]
        else:
            whitening = None if basis.whitening is None else linalg.block_diag(1.0, basis.whitening)
            copies = copies.rebased(replace(basis, intercept=True, whitening=whitening))
            shifted = np.roll(np.eye(size + 1), 1, axis=0)
        return [(design, np.eye(size, size + 1)), (copies, shifted)]


def flac(
    problem: Problem,
    link: Link,
    theta: Array,
    information: Curvature,
    ridge: Array | None,
    stopping: Stopping,
) -> Fit:
    """Maximum likelihood on the data and Firth's pseudo-observations, with their own intercept."""
    design, cost = problem.design, problem.curvature_cost
    augmented = Augmented.at(design, link, theta, information)
    solution = newton(
        augmented if ridge is None else with_ridge(augmented, linalg.block_diag(ridge, 0.0)),
        np.append(theta, 0.0),
        np.append(problem.scale, 1.0),
        stopping,
        QuasiNewton(cost, stopping.tol, last=Need.INFORMATION) if cost else None,
    )
    point = solution.point
    if point.information is None:
        point = augmented(solution.theta, Need.INFORMATION)
    joint, theta = factorize(point.information), solution.theta[:-1]
    point = Likelihood(design, augmented.family)(theta, Need.GRADIENT)
    fit = Fit.at(design, solution._replace(theta=theta, point=point), None)
    if joint is not None:
        fit.covariance = design.basis.to_covariance(joint.covariance(design.size))
    return fit
