"""Columns that have no penalty, and so can separate the data as in a plain fit."""

from dataclasses import replace

import numpy as np

from ..._typing import Array
from ..data.moments import moments
from ..fitting.problem import prepare
from ..optimize.newton import Stopping
from ..separation.verdict import Separation, find_separation
from .elastic_net import ElasticNet

# Ordinary fits end well within this many steps. A separated one gains about an e-fold at each,
# and so cannot yet be taken for converged.
_PATIENCE = 20
# The prior's standard deviation for a switch of a binary column, or for two standard deviations
# of any other (the scale of Gelman, Jakulin, Pittau and Su 2008).
PRIOR_SCALE = 2.5


def kept_finite(net: ElasticNet) -> ElasticNet:
    """The same net, with a weak prior on its unpenalised slopes if they separate the data.

    Whether they do depends on them and their bounds alone, and not on ``alpha``.
    """
    unit = net.unit
    exposed = (unit.lasso == 0) & (np.isinf(unit.lower) | np.isinf(unit.upper))
    slopes = exposed & (np.arange(len(exposed)) >= net.design.basis.intercept)
    if not slopes.any():
        return net
    free = net.without_penalized()
    alone, exposed = free.penalty(0.0, 0.0), exposed[free.kept]
    found = free.solve(alone, Stopping(max_iter=_PATIENCE))
    if found.converged:
        return net
    separation = _separation_at(free, exposed, found.theta)
    if separation is None or _heads_for_a_bound(free, found.theta):
        separation = _separation_at(free, exposed, free.solve(alone, Stopping(), found.point).theta)
    if separation is None:
        return net
    return replace(net, prior=slopes * (_steps(net) / PRIOR_SCALE) ** 2, separation=separation)


def _separation_at(net: ElasticNet, exposed: Array, theta: Array) -> Separation | None:
    """That of the columns which no bound holds at ``theta``."""
    moving = exposed & (net.unit.lower < theta) & (theta < net.unit.upper)
    if not moving.any():
        return None
    return find_separation(prepare(net.design.keeping(moving))[0], net.link)


def _heads_for_a_bound(net: ElasticNet, theta: Array) -> bool:
    """Whether a coefficient that seems to run off may yet be stopped."""
    ahead = np.where(theta > net.null, net.unit.upper, net.unit.lower)
    return bool((np.isfinite(ahead) & (theta != net.null) & (theta != ahead)).any())


def _steps(net: ElasticNet) -> Array:
    """The range of each binary column, and two standard deviations of any other."""
    design = net.design.rebased(replace(net.design.basis, centre=None))
    (means, deviations), (low, high) = moments(design), design.extremes
    # Only a column with two values has as large a variance as its mean and range allow.
    binary = np.isclose(deviations**2, (means - low) * (high - means), atol=0)
    return np.where(binary, high - low, 2 * deviations)
