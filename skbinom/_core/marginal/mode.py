"""The mode of a likelihood under independent normal priors, and Laplace's integral about it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..model.family import Family, Rows
from ..optimize.newton import step_size

# Callers carry the last step to first order, so that what it leaves is about its square.
_TOLERANCE = 1e-4
# Newton's method does not overshoot while no row's eta moves by more than this.
_SAFE_STEP = 0.3
# Adding a longer step than this to eta would leave it too few digits to stay in line with theta.
_LONG_STEP = 1e4
# An effect far out in a tail advances by about one unit of eta a step.
_MAX_STEPS = 200
# Ordinary modes are found in fewer steps than this.
PATIENCE = 20


class Mode(NamedTuple):
    """A point that is one very short Newton step from the mode."""

    theta: Array
    rows: Rows
    value: float
    """Of the penalised likelihood, after the step."""
    factor: Any
    """Of the observed curvature."""
    step: Array
    eta_step: Array
    """What the step does to each row's ``eta``."""


def penalised_mode(
    family: Family,
    block: Block,
    theta: Array,
    factor_at: Callable[[Array], Any],
    precision: Array | float = 1.0,
) -> Mode | None:
    """Penalised iteratively reweighted least squares from ``theta``; None if it finds no mode.

    ``factor_at(w)`` factors ``Z' diag(w) Z + diag(precision)``, or gives None if it cannot.
    """

    def value(rows: Rows, theta: Array) -> float:
        return rows.value - np.dot(precision * theta, theta) / 2

    rows = family.at(block, block.eta(theta))
    for n_steps in range(_MAX_STEPS):
        observed = factor_at(rows.weights)
        factor = observed or factor_at(rows.information)
        if factor is None:
            return None
        gradient = block.z.project(rows.score) - precision * theta
        step = factor.solve(gradient)
        eta_step = block.z.times(step)
        size = max(eta_step.max(), -eta_step.min())
        # A row that a code has put far out has fewer digits to give.
        left = size if n_steps < PATIENCE else step_size(eta_step, rows.eta, np.ones(1))
        if not np.isfinite(size) or (left < _TOLERANCE and not observed):
            return None
        if left < _TOLERANCE:
            peak = value(rows, theta) + np.dot(gradient, step) / 2
            return Mode(theta, rows, peak, factor, step, eta_step)
        while True:
            eta = rows.eta + eta_step if size < _LONG_STEP else block.eta(theta + step)
            trial = family.at(block, eta)
            if size <= _SAFE_STEP or value(trial, theta + step) >= value(rows, theta):
                break
            step, eta_step, size = step / 2, eta_step / 2, size / 2
        theta, rows = theta + step, trial
    return None


def laplace(value: float, factor: Any, precision: Array | float = 1.0) -> float:
    """The log marginal likelihood, from the penalised likelihood and its curvature at the mode.

    A precision of zero stands for a flat prior, whose constant is left out.
    """
    return value + np.log(precision + (precision == 0)).sum() / 2 - factor.half_log_det()
