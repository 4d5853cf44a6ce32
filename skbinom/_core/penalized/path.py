"""Penalised fits along a sequence of penalties, each started from the one before."""

from collections.abc import Callable

import numpy as np

from ..._typing import Array
from ..model.family import Binomial
from ..model.likelihood import Likelihood
from ..optimize.newton import Stopping
from ..optimize.objective import Need
from .elastic_net import ElasticNet
from .proximal_newton import Forecast

# Ridge never leaves exactly no slope, and starts where this share of lasso would.
LEAST_L1_RATIO = 0.01
# How far below the lasso's first penalty a grid ends, as in glmnet: with more trials than
# columns, and with fewer.
_DEPTH, _WIDE_DEPTH = 1e-4, 1e-2
# The first penalty is raised by this share, so that rounding lets no slope in.
_MARGIN = 1e-7
# A smaller first penalty than this is rounding error: no column has any effect.
_NO_EFFECT = 1e-12
# A fit starts on the line through the two before it, at most this many of their steps further.
_FURTHEST_GUESS = 1.5
# Where collinear columns cancel, such a guess can be wild. It is dropped if its log-likelihood,
# which is negative and ought to rise, is beyond this multiple of the last.
_WORST_GUESS = 1.01


def alpha_grid(net: ElasticNet, l1_ratio: float, count: int) -> Array:
    """From the least penalty that leaves no penalised slope to almost none, in equal ratios."""
    unit, trials = net.unit, sum(net.design.totals)
    free, theta = net.without_penalized(), np.zeros(net.design.size)
    theta[free.kept] = free.solve(free.penalty(0.0, 0.0), Stopping()).theta
    gradient = Likelihood(net.design, Binomial(net.link))(theta, Need.GRADIENT).gradient
    largest = unit.pressure(gradient)[unit.lasso > 0].max(initial=0.0)
    largest = largest * (1 + _MARGIN) if largest > _NO_EFFECT else 1.0
    least = largest * (_DEPTH if trials > net.design.size else _WIDE_DEPTH)
    return np.geomspace(largest / max(l1_ratio, LEAST_L1_RATIO), least, count)


def fit_path(
    net: ElasticNet,
    alphas: Array,
    l1_ratio: float,
    stopping: Stopping,
    guide: Array | None = None,
    on_fit: Callable[[], object] | None = None,
) -> tuple[Array, bool]:
    """The coefficients at each penalty, and whether every fit converged.

    ``guide`` is the path of similar data, such as all the rows of which these are a fold, or one
    row of coefficients to start from. Each fit starts on the line through the two before it,
    bent as the guide bends.
    """
    basis, gaps = net.design.basis, np.diff(np.log(alphas))
    strides = np.zeros(len(alphas))
    strides[2:] = np.minimum(gaps[1:] / gaps[:-1], _FURTHEST_GUESS)
    # What the guide does at each penalty that a straight line would not foresee.
    turns = np.zeros((len(alphas), basis.size))
    if guide is not None and len(guide) > 1:
        turns[1:] = np.diff(basis.to_theta(guide.T)).T
        turns[1:] -= strides[1:, None] * turns[:-1]
    thetas, converged, point, loglik = np.zeros_like(turns), True, None, -np.inf
    for k, alpha in enumerate(alphas.tolist()):
        penalty, last = net.penalty(alpha, l1_ratio), thetas[k - 1]
        if not k:
            point = net.warm_start(penalty, None if guide is None else guide[0])
        elif net.link.unbounded:
            guess = last + strides[k] * (last - thetas[k - 2]) + turns[k]
            ahead = net.expansion(penalty).at(penalty.confined(guess, last), point)
            is_sound = ahead.value >= _WORST_GUESS * loglik
            point = ahead if is_sound else net.expansion(penalty).at(last, point)
        thetas[k], point, _, is_done = net.solve(penalty, stopping, point, Forecast)
        converged, loglik = converged and is_done, point.value
        if on_fit:
            on_fit()
    return basis.to_beta(net.with_exact_zeros(penalty, thetas).T).T, converged
