"""Plain terms are not shrunk, and so separation and wild values affect them as in a plain fit."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import linalg

from ..._core.additive.terms import Plain, Term
from ..._core.data.response import Response
from ..._core.data.wild import wild_limits
from ..._core.fitting.problem import prepare
from ..._core.linalg.matrix import Matrix
from ..._core.linalg.stored import as_matrix
from ..._core.marginal.fixed import FixedEffects
from ..._core.optimize.newton import Stopping
from ..._core.separation.verdict import Separation
from ..._core.weak_prior.mode import weak_prior_fit, with_its_prior
from ..._core.weak_prior.scales import SLOPE_SCALE, tame_means_and_units
from ..._input.tables import Table
from ..._typing import Array
from ...exceptions import SeparationWarning
from ...formula._every_level import coding_of
from ...links import Link
from ..separation import describe_separation
from ..training import Training, assemble
from .inputs import Inputs

# A column has a code if the rows that hold information have under this share of its variance.
_CODED = 0.01


def after_plain_fit(
    terms: list[Term], inputs: Inputs, table: Table, response: Response, link: Link
) -> list[Term]:
    """The terms, made ready for what a fit of the plain ones alone shows."""
    if (formula := inputs.formula) is None or not inputs.plain_terms:
        return terms
    training = assemble(formula, formula.transform(table, "ignore"), response, None, table)
    problem, aliasing = prepare(training.design)
    found = FixedEffects.plain_fit(problem, link)
    if is_separated := isinstance(found, Separation):
        terms = _kept_finite(terms, inputs, training, found)
        problem, prior = with_its_prior(problem, aliasing, training.every_level())
        found = weak_prior_fit(problem, link, prior, Stopping())
    elif not wild_limits(training.design)[2].any():
        return terms
    beta = np.zeros(formula.width + 1)
    beta[training.design.basis.positions[aliasing.kept]] = found.beta
    z = as_matrix(training.features.x)
    shares = response.trials * np.multiply(*link.slopes(_eta(z, beta, formula.offset)))

    def started(term: Plain) -> Plain:
        """From zero, a climb can stall at a code, or end at a far lower mode of the prior."""
        if term.table is not None:
            return term
        columns = np.array(inputs.plain_terms[term.inputs[0] - len(inputs.inputs)].columns)
        tame = Plain.of(term.inputs[0], z.columns(columns).tocsr(), shares / shares.sum())
        if (term.variances < _CODED * tame.variances).any():
            return replace(tame, steps=term.steps, start=beta[columns + 1])
        return replace(term, start=beta[columns + 1]) if is_separated else term

    return [started(term) if isinstance(term, Plain) else term for term in terms]


def _eta(z: Matrix, beta: Array, offset: int | None) -> Array:
    return beta[0] + z.times(beta[1:] + (np.arange(z.shape[1]) == offset))


def _kept_finite(
    terms: list[Term], inputs: Inputs, training: Training, found: Separation
) -> list[Term]:
    """With the weak prior on the plain terms, and a warning."""
    outcome = "The plain terms were given a weak Cauchy prior, which keeps them finite."
    cause = describe_separation(found, training)
    warnings.warn(f"{cause} {outcome}", SeparationWarning, stacklevel=5)
    units = np.zeros(training.terms.width + 1)
    units[training.design.basis.positions] = tame_means_and_units(training.design)[1]

    def with_prior(term: Plain) -> Plain:
        source = inputs.plain_terms[term.inputs[0] - len(inputs.inputs)]
        if source.kind != "factor":
            return replace(term, steps=units[np.add(source.columns, 1)] / SLOPE_SCALE)
        # Every level has a coefficient, and the intercept takes what they have in common.
        coding = coding_of(source)[0].toarray()
        contrasts = linalg.inv(np.column_stack([np.ones(len(coding)), coding]))[1:]
        return replace(term, table=contrasts, steps=np.full(len(coding), 1 / SLOPE_SCALE))

    return [with_prior(term) if isinstance(term, Plain) else term for term in terms]
