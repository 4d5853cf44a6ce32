"""From the last stage of a fit to the model: the exact mode, its covariance, and the effects."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from scipy import linalg

from ..._typing import Array
from ..data.design import Block
from ..linalg.arrow import plus_diagonal
from ..linalg.curvature import Curvature, factorize
from ..marginal.mode import PATIENCE, penalised_mode
from .model import AdditiveModel, Effect
from .smoothing import Gram, degrees_of_freedom
from .stage import Stage
from .terms import Term

# A weak prior's precisions are renewed up to so often, until they change by less than this share.
_RENEWALS, _SAME_PRECISION = 100, 1e-4


def finished(
    stage: Stage, rules: Effect | None, n_iter: int, dispersion: float
) -> tuple[AdditiveModel, Array]:
    """The model and its linear predictor. Any ``rules`` are in the stage's offset."""
    z, backfit, block = stage.z, stage.backfit, stage.block
    if backfit.states:
        block = block._replace(offset=stage.data.shifted(backfit.eta()).offset)
    coefficients, factor, precision, is_found = _mode(stage, block)
    edf, shares = degrees_of_freedom(factor, precision), block.trials / block.trials.sum()
    root, own = stage.fit.working.covariance(factor)

    effects: dict[Term, Effect] = {}
    for group in z.groups:
        sums = group.node_sums(shares)
        for k, term in enumerate(group.terms):
            at = z.slices[z.terms.index(term)]
            values, total = term.at_nodes(coefficients[at]), max(float(edf[at].sum()), 0.0)
            effect = Effect(term, at, values, sums[group.nodes[k]].copy(), total, 0.0)
            effects[term] = effect.measured(group.times(coefficients[group.positions], k), shares)
    if rules is not None:
        # The lists lack a fold each, so the jackknife gives their mean's variance.
        size = rules.term.width
        rules = replace(rules, coefficients=slice(len(own), len(own) + size))
        root = linalg.block_diag(root, (np.eye(size) - 1 / size) * np.sqrt(1 - 1 / size))
        own = np.pad(own, (0, size))
    totals = stage.edf()
    for k, ((term, values, _), node) in enumerate(zip(backfit.states, backfit.nodes, strict=True)):
        at, sums = slice(len(own), len(own) + term.width), np.bincount(node, shares, term.width)
        effect = Effect(term, at, term.at_nodes(values), sums, totals[term], 0.0)
        effects[term] = effect.measured(values[node], shares)
        own = np.append(own, stage.posterior_variances(k))

    listed = [effects[term] for term in stage.terms[1:]] + ([] if rules is None else [rules])
    converged = stage.fit.converged and is_found
    model = AdditiveModel(
        float(coefficients[0]), listed, (root, own), n_iter, converged, dispersion
    )
    return model, block.eta(coefficients)


def _mode(stage: Stage, block: Block) -> tuple[Array, Curvature, Array, bool]:
    """At the chosen variances: the coefficients, their curvature and prior precision, and whether
    they are at the mode."""
    fit = stage.fit
    gram, factor, precision = fit.gram, fit.working.factor, fit.working.precision

    def factor_at(w: Array) -> Any:
        nonlocal gram, factor
        # One row with a code can rule the Gram matrix, however little its weight has moved.
        current = gram.at(w) if next(calls) < PATIENCE else Gram(stage.z, w)
        if current is not gram:
            if (fresh := factorize(plus_diagonal(current.matrix, precision))) is None:
                return None
            gram, factor = current, fresh
        return factor

    prior, log_variances = fit.working.prior, fit.working.log_variances
    coefficients = fit.coefficients
    for _ in range(_RENEWALS):
        calls = count()
        mode = penalised_mode(stage.family, block, coefficients, factor_at, precision)
        if mode is None:
            break
        coefficients, before = mode.theta + mode.step, prior.precision(log_variances)
        change = (prior := prior.at(coefficients)).precision(log_variances) - before
        if (np.abs(change) <= _SAME_PRECISION * before).all():
            break
        precision = precision + change
        factor = factorize(plus_diagonal(gram.matrix, precision)) or factor
    return coefficients, factor, precision, mode is not None
