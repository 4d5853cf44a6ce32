"""Plain terms are not shrunk, and so can separate the data as in a plain fit."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import linalg

from ..._core.additive.terms import Plain, Term
from ..._core.data.response import Response
from ..._core.fitting.problem import prepare
from ..._core.marginal.fixed import FixedEffects
from ..._core.separation.verdict import Separation
from ..._core.weak_prior.scales import SLOPE_SCALE, tame_means_and_units
from ..._input.tables import Table
from ...exceptions import SeparationWarning
from ...formula._every_level import coding_of
from ...links import Link
from ..separation import describe_separation
from ..training import assemble
from .inputs import Inputs


def kept_finite(
    terms: list[Term], inputs: Inputs, table: Table, response: Response, link: Link
) -> list[Term]:
    """The terms; with the weak prior on the plain ones, and a warning, if those separate."""
    if (formula := inputs.formula) is None or not inputs.plain_terms:
        return terms
    training = assemble(formula, formula.transform(table, "ignore"), response, None, table)
    found = FixedEffects.plain_fit(prepare(training.design)[0], link)
    if not isinstance(found, Separation):
        return terms
    outcome = "The plain terms were given a weak Cauchy prior, which keeps them finite."
    cause = describe_separation(found, training)
    warnings.warn(f"{cause} {outcome}", SeparationWarning, stacklevel=4)
    units = np.zeros(formula.width + 1)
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
