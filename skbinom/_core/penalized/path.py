"""Penalised fits along a falling sequence of penalties, each started from those before."""

import numpy as np

from ..._typing import Array
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping
from ..optimize.objective import Need
from .elastic_net import ElasticNet, Penalty


def alpha_grid(net: ElasticNet, l1_ratio: float, count: int) -> Array:
    """From the least penalty that leaves no slope, down to almost none, in equal ratios.

    Ridge never leaves exactly none, and starts where a lasso share of 1% would.
    """
    design, penalized = net.problem.design, net.units > 0
    trials = sum(design.totals)
    frozen = Penalty(np.where(penalized, 1e200, 0.0), np.zeros(design.size))
    theta = net.solve(frozen, net.null, Stopping()).point.theta
    slopes = Likelihood(design, net.link)(theta, Need.GRADIENT).gradient
    largest = np.abs(slopes[penalized] / net.units[penalized]).max(initial=0.0) / trials
    largest = largest * (1 + 1e-7) if largest > 1e-12 else 1.0
    least = largest * (1e-4 if trials > design.size else 1e-2)
    return np.geomspace(largest / max(l1_ratio, 0.01), least, count)


def fit_path(
    net: ElasticNet, alphas: Array, l1_ratio: float, stopping: Stopping, guide: Array | None = None
) -> tuple[Array, bool]:
    """The coefficients at each penalty, and whether every fit converged.

    ``guide`` is the path of similar data, such as all the rows of which these are a fold.
    """
    basis, steps = net.problem.design.basis, np.diff(np.log(alphas))
    thetas: list[Array] = []
    theta, curvature, converged = net.null, None, True
    for k, alpha in enumerate(alphas):
        trend = np.zeros_like(theta)
        if guide is not None and k:
            trend = basis.to_theta(guide[k] - guide[k - 1])
        elif k > 1:
            trend = (thetas[-1] - thetas[-2]) * min(steps[k - 1] / steps[k - 2], 1.5)
        start = theta + trend if net.link.unbounded else net.null
        # The forecast may not carry a lasso's coefficient across zero.
        start = np.where((start * theta < 0) & (net.units > 0) & (l1_ratio > 0), 0.0, start)
        solution = net.solve(net.penalty(alpha, l1_ratio), start, stopping, curvature)
        theta, curvature = solution.theta, solution.curvature
        converged &= solution.converged
        thetas.append(theta)
    return basis.to_beta(np.transpose(thetas)).T, converged
