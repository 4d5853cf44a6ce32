"""The fit of an additive model: smooth the terms, add what they lack, and smooth again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._typing import Array
from ..model.family import Family
from ..progress import progress
from .cells import Cells
from .copies import dispersion
from .data import Data
from .finish import finished
from .growth import SHORTLIST, Plan, Search, grown
from .model import AdditiveModel, Effect
from .rule_search import find_rules, shrinkage
from .sizes import MAX_COEFFICIENTS, dense_width
from .stage import Stage
from .terms import Intercept, State, Term

# A pair can show only once others are in the model, but few show after this many rounds.
_ROUNDS = 4
# A large table is searched on a sample with this many rows, and this many of the rarer outcome.
# A pair that such a sample cannot show is worth under 0.1% of the deviance.
_SAMPLE_ROWS, _SAMPLE_EVENTS = 60_000, 10_000
# The terms are smoothed again, up to so often, while the dispersion changes by over this factor.
_RESCALINGS, _SAME_DISPERSION = 8, 1.15
# Curves that have this many degrees of freedom for each row can hide an overdispersion.
_SATURATED = 0.25


class Smoother:
    """Makes stages, in which counts that vary more than binomial ones are worth fewer trials."""

    def __init__(self, family: Family, advance: Callable[[], Any]) -> None:
        self.family, self.advance, self.dispersion, self.n_iter = family, advance, 1.0, 0

    def __call__(self, data: Data, states: Sequence[State], smooths: bool = True) -> Stage:
        stage = self._stage(data, states, smooths)
        for _ in range(_RESCALINGS if smooths and data.repeats.max() > 1 else 0):
            found = dispersion(stage.fit.rows, sum(stage.edf().values()), self.dispersion)
            if abs(np.log(found / self.dispersion)) < np.log(_SAME_DISPERSION):
                break
            self.dispersion, states = found, stage.states()
            del stage
            stage = self._stage(data, states)
        return stage

    def _stage(self, data: Data, states: Sequence[State], smooths: bool = True) -> Stage:
        share = 1 / self.dispersion
        stage = Stage(self.family, data.scaled(share, share), states, smooths)
        self.n_iter += stage.fit.n_iter
        self.advance()
        return stage

    def first(self, data: Data, states: Sequence[State], is_factorial: bool) -> Stage:
        """The stage of the main effects, about which the dispersion is first measured.

        In a table of factors it waits for the first pairs, since new rows share its cells. If
        curves pass through the counts, it comes down from the dispersion about a constant.
        """
        if is_factorial:
            return self._stage(data, states)
        stage = self(data, states)
        curves = (edf for term, edf in stage.edf().items() if "rough" in term.spectra)
        if data.repeats.max() == 1 or sum(curves) < _SATURATED * len(data.repeats):
            return stage
        constant = Stage(self.family, data, states[:1])
        self.dispersion = dispersion(constant.fit.rows, 1)
        return self(data, states)


def fit_additive(
    family: Family, data: Data, terms: Sequence[Term], plan: Plan
) -> tuple[AdditiveModel, Array]:
    """Fit the terms, and any that the plan lets the search add.

    Returns the model, and the linear predictor of the rows.
    """
    if (width := dense_width(terms)) > MAX_COEFFICIENTS:
        raise ValueError(
            f"This model would have {width:,} coefficients outside its factors, and the "
            f"limit is {MAX_COEFFICIENTS:,}. Use fewer columns, or BinomialGLMClassifierCV."
        )
    start = family.link.quantile((data.successes.sum() + 0.5) / (data.trials.sum() + 1))
    start -= 0.0 if data.offset is None else np.average(data.offset, weights=data.trials)
    states = [State(Intercept(), np.array([start]), np.zeros(0)), *map(State.new, terms)]
    sample, rules = _sample(data), None
    with progress("Fitting") as bar:
        smoothed, search = Smoother(family, bar.update), Search(plan, sample, data)
        stage = smoothed.first(
            sample, [*states, *map(State.new, search.subjects())], search.is_factorial
        )
        for _ in range(_ROUNDS + (plan.n_pairs or 0) // SHORTLIST):
            states = grown(_without_idle_cells(stage), found := search.round(stage))
            if not found and len(states) == len(stage.terms):
                break
            del stage
            stage = smoothed(sample, states)
        if plan.n_pairs is None:
            term = find_rules(stage, search.ruled_columns(stage), search.ranked, bar.update)
            rules = None if term is None else Effect.of_rules(term)
        if rules or sample is not data:
            states, is_sampled = stage.states(shrinkage if rules else None), sample is not data
            del stage, sample, search
            if rules:
                data = data.shifted(of_rules := rules.contribution(data.columns))
                rules = rules.measured(of_rules, data.trials)
            # Rules make their own rows look quieter than they are, and would mislead the smoothing.
            stage = smoothed(data, states, smooths=is_sampled)
        return finished(stage, rules, smoothed.n_iter, smoothed.dispersion)


def _sample(data: Data) -> Data:
    n_rows = len(data.successes)
    rarer = max(min(int(np.count_nonzero(v)) for v in (data.successes, data.failures)), 1)
    size = max(_SAMPLE_ROWS, _SAMPLE_EVENTS * n_rows // rarer)
    if 2 * size > n_rows:
        return data
    return data.take(np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False)))


def _without_idle_cells(stage: Stage) -> list[State]:
    """Chance alone gives cells about the root of their number in degrees of freedom."""
    edf = stage.edf()
    return [
        state
        for state in stage.states()
        if not isinstance(state.term, Cells) or edf[state.term] > np.sqrt(state.term.width)
    ]
