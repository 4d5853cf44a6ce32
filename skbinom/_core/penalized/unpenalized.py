"""Columns that have no penalty, and so can separate the data as in a plain fit."""

from dataclasses import replace

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Design
from ..fitting.problem import prepare
from ..optimize.newton import Stopping
from ..separation.verdict import Separation, find_separation
from ..weak_prior.mode import standardised_mode
from ..weak_prior.prior import EveryLevel
from ..weak_prior.scales import SLOPE_SCALE, tame_means_and_units
from .elastic_net import ElasticNet, Shrinkage

# Ordinary fits end well within this many steps. A separated one gains about an e-fold at each,
# and so cannot yet be taken for converged.
_PATIENCE = 20


def finite_net(design: Design, link: Link, shrinkage: Shrinkage) -> ElasticNet:
    """The net, with the weak prior on its unpenalised slopes if they separate the data.

    Whether they do depends on them and their bounds alone, and not on ``alpha``.
    """
    net = ElasticNet.of(design, link, shrinkage)
    if (separation := _separation(net)) is None:
        return net
    net = ElasticNet.of(design, link, shrinkage._replace(references=()))
    exposed = _exposed(net)
    slopes = exposed & (net.design.basis.positions > 0)
    units = tame_means_and_units(design)[1][net.kept]
    is_free, guess = net.kept.copy(), np.zeros(net.design.size)
    is_free[net.kept] = exposed
    free = design.keeping(is_free)
    guess[exposed] = standardised_mode(*prepare(free), link, EveryLevel(free))
    return replace(net, prior=slopes * units / SLOPE_SCALE, separation=separation, guess=guess)


def _exposed(net: ElasticNet) -> Array:
    """The coordinates that have no penalty, and no bound on some side."""
    return (net.unit.lasso == 0) & (np.isinf(net.unit.lower) | np.isinf(net.unit.upper))


def _separation(net: ElasticNet) -> Separation | None:
    exposed = _exposed(net)
    if not exposed[net.design.basis.intercept :].any():
        return None
    free = net.without_penalized()
    alone, exposed = free.penalty(0.0, 0.0), exposed[free.kept]
    found = free.solve(alone, Stopping(max_iter=_PATIENCE))
    if found.converged:
        return None
    separation = _separation_at(free, exposed, found.theta)
    if separation is None or _heads_for_a_bound(free, found.theta):
        return _separation_at(free, exposed, free.solve(alone, Stopping(), found.point).theta)
    return separation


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
