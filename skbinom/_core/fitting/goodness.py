"""Deviances and Pearson's statistic."""

import math

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.basis import Basis
from ..data.design import Block, Design
from ..optimize.newton import Stopping
from .barrier import InfeasibleError
from .fit import Fit
from .maximum_likelihood import limit, maximum_likelihood
from .problem import Problem


def row_deviances(successes: Array, failures: Array, log_p: Array, log_q: Array) -> Array:
    """Twice each row's log-likelihood ratio against its own observed proportion."""
    trials = successes + failures

    def half(count: Array, log_probability: Array) -> Array:
        # count * log(count / expected) - count + expected: the added terms cancel between
        # successes and failures, and leave no first-order rounding error in large groups.
        gap = log_probability - np.log(count / trials)
        return np.where(count > 0, count * (np.expm1(gap) - gap), trials * np.exp(log_probability))

    return 2 * (half(successes, log_p) + half(failures, log_q))


def pearson_residuals(successes: Array, failures: Array, log_p: Array, log_q: Array) -> Array:
    """Observed minus expected successes, in binomial standard deviations."""
    root_odds = np.exp((log_p - log_q) / 2)
    above = np.where(successes > 0, successes / root_odds, 0.0)
    below = np.where(failures > 0, failures * root_odds, 0.0)
    return (above - below) / np.sqrt(successes + failures)


def deviances(fit: Fit, design: Design, link: Link, grouped: bool) -> dict[str, float]:
    """The residual and null deviances, as estimators store them."""
    residual = _deviance(fit, link, grouped)
    gain = float(fit.loglik) - null_loglik(design, link)
    return {"deviance_": residual, "null_deviance_": max(residual + 2 * gain, 0.0)}


def _deviance(fit: Fit, link: Link, grouped: bool) -> float:
    """R's residual deviance. Rows of one outcome each have a saturated log-likelihood of zero."""
    if fit.design is None or not grouped:
        return 0.0 - 2 * float(fit.loglik)

    def total(block: Block) -> float:
        logs = link.log_probabilities(block.eta(fit.theta))
        return float(row_deviances(block.successes, block.failures, *logs).sum())

    return fit.design.sum(total)


def pearson_chi2(fit: Fit, link: Link) -> float:
    def total(block: Block) -> float:
        logs = link.log_probabilities(block.eta(fit.theta))
        return float(np.square(pearson_residuals(block.successes, block.failures, *logs)).sum())

    return 0.0 if fit.design is None else fit.design.sum(total)


def null_loglik(design: Design, link: Link) -> float:
    """The maximum with the offset and any intercept alone; -inf if that model is impossible."""
    if design.basis.intercept and not design.has_offset:
        trials = sum(design.totals)
        return sum(total * math.log(total / trials) for total in design.totals if total)
    problem = Problem(design.rebased(Basis(design.basis.intercept, np.arange(0))), None)
    try:
        fit = maximum_likelihood(problem, link, Stopping())
    except InfeasibleError:
        return -np.inf
    if not isinstance(fit, Fit):
        fit = limit(problem, link, fit, Stopping())
    return float(fit.loglik)
