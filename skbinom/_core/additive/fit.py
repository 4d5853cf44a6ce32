"""The fit of an additive model: smooth the terms, add what they lack, and smooth again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from ..._typing import Array
from ..linalg.arrow import plus_diagonal
from ..linalg.curvature import factorize
from ..marginal.mode import PATIENCE, penalised_mode
from ..model.family import Family
from .growth import SHORTLIST, Plan, grown, search
from .model import AdditiveModel, Effect
from .sizes import MAX_COEFFICIENTS
from .smoothing import Gram, degrees_of_freedom
from .stage import Data, Stage, State
from .terms import Intercept, Term, dense_width

# A pair can show only once others are in the model, but few show after this many rounds.
_ROUNDS = 4
# A large table is searched on a sample with this many rows, and this many of the rarer outcome.
# A pair that such a sample cannot show is worth under 0.1% of the deviance.
_SAMPLE_ROWS, _SAMPLE_EVENTS = 100_000, 10_000
# A weak prior's precisions are renewed up to so often, until they change by less than this share.
_RENEWALS, _SAME_PRECISION = 100, 1e-4


def fit_additive(
    family: Family, data: Data, terms: Sequence[Term], plan: Plan
) -> tuple[AdditiveModel, Array]:
    """Fit the terms, and any that the plan lets the search add. Every row must have trials.

    Returns the model, and the linear predictor of the rows.
    """
    if (width := dense_width(terms)) > MAX_COEFFICIENTS:
        raise ValueError(
            f"This model would have {width:,} coefficients outside its widest factor, and the "
            f"limit is {MAX_COEFFICIENTS:,}. Use fewer columns, or BinomialGLMClassifierCV."
        )
    trials = data.successes + data.failures
    start = family.link.quantile((data.successes.sum() + 0.5) / (trials.sum() + 1))
    start -= 0.0 if data.offset is None else np.average(data.offset, weights=trials)
    states = [State(Intercept(), np.array([start]), np.zeros(0)), *map(State.new, terms)]

    sample = _sample(data)
    stage = Stage(family, sample, states)
    n_iter, n_given = stage.fit.n_iter, len(states)
    for _ in range(_ROUNDS if plan.n_pairs is None else _ROUNDS + plan.n_pairs // SHORTLIST):
        if not (found := search(stage, plan, len(stage.terms) - n_given)):
            break
        stage = Stage(family, sample, grown(stage.states(), found))
        n_iter += stage.fit.n_iter
    if sample is not data:
        states = stage.states()
        del stage, sample
        stage = Stage(family, data, states)
        n_iter += stage.fit.n_iter
    return _finished(stage, n_iter)


def _sample(data: Data) -> Data:
    n_rows = len(data.successes)
    rarer = max(min(int(np.count_nonzero(v)) for v in (data.successes, data.failures)), 1)
    size = max(_SAMPLE_ROWS, _SAMPLE_EVENTS * n_rows // rarer)
    if 2 * size > n_rows:
        return data
    return data.take(np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False)))


def _finished(stage: Stage, n_iter: int) -> tuple[AdditiveModel, Array]:
    """Settle the coefficients at the chosen variances, and measure each term."""
    fit, z, block = stage.fit, stage.z, stage.block
    gram, factor, precision = fit.gram, fit.working.factor, fit.working.precision

    def factor_at(w: Array) -> Any:
        nonlocal gram, factor
        # One row with a code can rule the Gram matrix, however little its weight has moved.
        current = gram.at(w) if next(calls) < PATIENCE else Gram(z, w)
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
    edf, shares = degrees_of_freedom(factor, precision), block.trials / block.trials.sum()
    effects = {}
    for group in z.groups:
        sums, own = group.node_sums(shares), coefficients[group.positions]
        for k, term in enumerate(group.terms):
            at, values = z.slices[stage.terms.index(term)], group.times(own, k)
            values -= shares @ values
            at_nodes, importance = term.at_nodes(coefficients[at]), shares @ np.abs(values)
            measures = max(float(edf[at].sum()), 0.0), float(importance)
            effects[term] = Effect(term, at, at_nodes, sums[group.nodes[k]].copy(), *measures)
    model = AdditiveModel(
        float(coefficients[0]),
        [effects[term] for term in stage.terms[1:]],
        fit.working.covariance(factor),
        n_iter,
        fit.converged and mode is not None,
    )
    return model, block.eta(coefficients)
