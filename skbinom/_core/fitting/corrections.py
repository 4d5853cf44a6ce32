"""FLIC and FLAC (Puhr and others 2017), which undo Firth's pull of predictions towards a half."""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import linalg

from ..._typing import Array
from ...links import Link
from ..data.design import Block, Design
from ..linalg.cholesky import Cholesky
from ..model.jeffreys import leverages
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping, maximize
from ..optimize.objective import Need, Objective, along, plus, with_ridge
from .fit import Fit
from .problem import Problem


def flic(problem: Problem, link: Link, theta: Array, stopping: Stopping) -> Fit:
    """Keep the slopes, and refit the intercept by maximum likelihood."""
    likelihood = Likelihood(problem.design, link)
    intercept = np.eye(len(theta), 1)
    shift = maximize(along(likelihood, intercept, theta), np.zeros(1), np.ones(1), stopping)
    theta = theta + intercept @ shift.theta
    point = likelihood(theta, Need.INFORMATION)
    solution = shift._replace(theta=theta, point=point)
    return Fit.at(problem.design, solution, Cholesky.of(point.information))


def augmented_data(
    design: Design, link: Link, theta: Array, information: Cholesky
) -> list[tuple[Design, Array]]:
    """The data, and each row again with half its leverage as successes and half as failures.

    The copies have an indicator, whose coefficient comes last. Each design comes with the
    matrix that takes all the coordinates to its own.
    """
    likelihood, root = Likelihood(design, link), information.inverse_root()

    def halves(block: Block) -> tuple[Array, Array]:
        half = leverages(block, likelihood, theta, root) / 2
        return half, half

    pseudo, size, basis = design.with_counts(halves), design.size, design.basis
    if basis.intercept:
        shifted = np.c_[np.eye(size), np.eye(size, 1)]
    else:
        whitening = None if basis.whitening is None else linalg.block_diag(1.0, basis.whitening)
        pseudo = pseudo.rebased(replace(basis, intercept=True, whitening=whitening))
        shifted = np.roll(np.eye(size + 1), 1, axis=0)
    return [(design, np.eye(size, size + 1)), (pseudo, shifted)]


def joint_likelihood(data: list[tuple[Design, Array]], link: Link) -> Objective:
    return reduce(plus, (along(Likelihood(rows, link), mapping) for rows, mapping in data))


def flac(
    problem: Problem,
    link: Link,
    theta: Array,
    information: Cholesky,
    ridge: Array | None,
    stopping: Stopping,
) -> Fit:
    """Maximum likelihood on the data and Firth's pseudo-observations, with their own intercept."""
    design = problem.design
    augmented = joint_likelihood(augmented_data(design, link, theta, information), link)
    solution = maximize(
        augmented if ridge is None else with_ridge(augmented, linalg.block_diag(ridge, 0.0)),
        np.r_[theta, 0.0],
        np.r_[problem.reach, 1.0],
        stopping,
        thrift=problem.thrift,
    )
    joint = Cholesky.of(augmented(solution.theta, Need.INFORMATION).information)
    theta = solution.theta[:-1]
    point = Likelihood(design, link)(theta, Need.GRADIENT)
    fit = Fit.at(design, solution._replace(theta=theta, point=point), None)
    if joint is not None:
        fit.covariance = design.basis.to_covariance(joint.inverse()[:-1, :-1])
    return fit
