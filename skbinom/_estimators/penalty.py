"""Penalties and bounds as users give them, and the single fit that they call for."""

import warnings
from typing import Any

import numpy as np

from .._core.data.aliasing import Aliasing
from .._core.fitting.fit import Fit
from .._core.fitting.maximum_likelihood import maximum_likelihood
from .._core.fitting.problem import prepare
from .._core.optimize.newton import Stopping
from .._core.penalized.elastic_net import ElasticNet, Shrinkage
from .._core.penalized.unpenalized import finite_net
from .._core.progress import progress
from .._typing import Array
from ..exceptions import SeparationError, SeparationWarning
from ..links import Link
from .coefficient_options import read_bounds, read_factors
from .separation import describe_separation
from .training import TrainingOutline


def read_shrinkage(model: Any, training: TrainingOutline) -> Shrinkage:
    """A model's ``standardize``, ``penalty_factor`` and ``bounds``, over its design's columns."""
    terms, basis = training.terms, training.design.basis
    lower, upper = read_bounds(model.bounds, terms)
    factors = read_factors(model.penalty_factor, terms)
    is_level, blocks, references = terms.is_level, [], []
    for term in terms.terms if is_level.any() else ():
        if not (columns := np.array(term.columns, dtype=int)[is_level[term.columns]]).size:
            continue
        blocks.append(np.searchsorted(basis.positions, columns + 1))
        is_free = not factors[columns].any() and np.isinf([lower[columns], upper[columns]]).all()
        if is_free and basis.intercept and term.kind == "factor" and term.reference is None:
            references.append(int(blocks[-1][0]))
    return Shrinkage(
        model.standardize,
        np.append(0.0, factors)[basis.positions],
        np.append(-np.inf, lower)[basis.positions],
        np.append(np.inf, upper)[basis.positions],
        blocks,
        references,
    )


def fit_penalized(
    model: Any, training: TrainingOutline, link: Link, stopping: Stopping, warm: Array | None
) -> tuple[Fit, Aliasing, str]:
    """The fit of a `BinomialGLMClassifier` that has a penalty or bounds, and its method.

    ``warm`` is an intercept and a coefficient for every column. With no penalty, the method is
    ``"ml"`` if the maximum likelihood estimate is within the bounds, and ``"bounded"`` if not.
    """
    design, shrinkage = training.design, read_shrinkage(model, training)
    warm = None if warm is None else warm[design.basis.positions]
    may_separate = True
    if not model.alpha:
        shrinkage = shrinkage._replace(factors=np.zeros(design.size))
        problem, aliasing = prepare(design)
        plain = maximum_likelihood(problem, link, stopping)
        if isinstance(plain, Fit):
            warm, may_separate = np.zeros(design.size), False
            warm[aliasing.kept] = plain.beta
            if ((shrinkage.lower <= warm) & (warm <= shrinkage.upper)).all():
                return plain, aliasing, "ml"

    net = (finite_net if may_separate else ElasticNet.of)(design, link, shrinkage)
    report_separation(net, training, refuse=model.on_separation == "raise", stacklevel=4)
    fit = fit_with_progress(net, model.alpha, model.l1_ratio, stopping, warm)
    method = "penalized" if model.alpha or net.separation else "bounded"
    return fit, Aliasing(net.kept, np.empty(0)), method


def fit_with_progress(
    net: ElasticNet, alpha: float, l1_ratio: float, stopping: Stopping, warm: Array | None
) -> Fit:
    """`ElasticNet.fit`, from coefficients for all of the original design's columns."""
    penalty, warm = net.penalty(alpha, l1_ratio), None if warm is None else warm[net.kept]
    if net.design.is_small:
        return net.fit(penalty, stopping, warm)
    with progress("Fitting") as bar:
        return net.fit(penalty, stopping, warm, bar.update)


def report_separation(
    net: ElasticNet, training: TrainingOutline, refuse: bool, stacklevel: int
) -> None:
    """Warn or raise if the unpenalised columns separate the data."""
    if net.separation is None:
        return
    cause = f"{describe_separation(net.separation, training)} No penalty or bound holds them back."
    remedy = "Penalise them (alpha > 0 and penalty_factor > 0), bound them, or merge sparse levels."
    if refuse:
        raise SeparationError(f"{cause} {remedy}")
    outcome = "The unpenalised slopes were given a weak Cauchy prior."
    warnings.warn(f"{cause} {outcome} {remedy}", SeparationWarning, stacklevel=stacklevel)
