"""The fit of an additive model: smooth the terms, add what they lack, and smooth again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..linalg.arrow import plus_diagonal
from ..linalg.curvature import factorize
from ..marginal.mode import penalised_mode
from ..model.family import Family
from .axes import Knots, Profile
from .matrix import Interpolation
from .model import AdditiveModel, Effect
from .search import Candidate, Found, rank_pairs, select
from .sizes import MAX_COEFFICIENTS, MAX_KNOTS, pair_axes, screening_axis, size_of
from .smoothing import Prior, Smoothed, degrees_of_freedom, smooth
from .terms import Intercept, Term

# The k-th pair is kept if its p-value is under k times this, divided by the number of pairs.
_PAIR_LEVEL = 0.02
# More knots cost only time, so weaker evidence will do.
_KNOT_LEVEL = 0.005
_ROUNDS = 4
_MAX_PAIRS = 20
# The pairs that a round tests, and the rough log Bayes factor that one needs to be among them.
_SHORTLIST, _LEAST_EVIDENCE = 10, 1.5
# Pairs are sought among this many columns, those with the largest effects.
_PAIRED_COLUMNS = 50
# A curve is offered four times its knots once it uses this share of them.
_CROWDED, _REFINEMENT = 0.25, 4
SP=0;REP=1e9
# The search adds no terms to a model that has this many coefficients outside its widest factor.
_SEARCH_BUDGET = 3000
# A large table is searched on a sample with this many rows, and this many of the rarer outcome.
# A pair that such a sample cannot show is worth under 0.1% of the deviance.
_SAMPLE_ROWS, _SAMPLE_EVENTS = 100_000, 10_000
_FIRST_LOG_VARIANCE = -3.5


class Data(NamedTuple):
    columns: Sequence[Any]
    """Floats for a number, codes for a factor, and a CSR array for a `Plain` term."""
    successes: Array
    failures: Array
    offset: Array | None

    def take(self, rows: Array) -> Data:
        offset = None if self.offset is None else self.offset[rows]
        columns = [column[rows] for column in self.columns]
        return Data(columns, self.successes[rows], self.failures[rows], offset)


class Plan(NamedTuple):
    """What the search may add."""

    profiles: dict[int, Profile]
    """Of the columns that pairs may have."""
    refinable: frozenset[int]
    """The columns whose curves may get more knots."""
    n_pairs: int | None
    """None keeps those that the data support."""


class State(NamedTuple):
    """A term, and where its fit stands."""

    term: Term
    coefficients: Array
    log_variances: Array

    @classmethod
    def new(cls, term: Term, log_variance: float = _FIRST_LOG_VARIANCE) -> State:
        return cls(term, np.zeros(term.width), np.full(len(term.spectra), log_variance))


class Stage:
    """Terms, smoothed on some rows. The first is the intercept."""

    def __init__(self, family: Family, data: Data, states: Sequence[State]) -> None:
        self.family, self.data, self.terms = family, data, [state.term for state in states]
        self.z: Any = Interpolation(self.terms, data.columns, len(data.successes))
        self.block = Block(self.z, data.successes, data.failures, data.offset)
        coefficients, log_variances = (np.concatenate([s[k] for s in states]) for k in (1, 2))
        prior = Prior(self.terms)
        self.fit: Smoothed = smooth(family, self.block, prior, coefficients, log_variances)

    def states(self) -> list[State]:
        working = self.fit.working
        return [
            State(term, self.fit.coefficients[at], working.log_variances[own])
            for term, at, own in zip(self.terms, self.z.slices, working.prior.slices, strict=True)
        ]


def fit_additive(
    family: Family, data: Data, terms: Sequence[Term], plan: Plan
) -> tuple[AdditiveModel, Array]:
    """Fit the terms, and any that the plan lets the search add. Every row must have trials.

    Returns the model, and the linear predictor of the rows.
    """
    if (width := _dense_width(terms)) > MAX_COEFFICIENTS:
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
    for _ in range(_ROUNDS if plan.n_pairs is None else _ROUNDS + plan.n_pairs // _SHORTLIST):
        if not (found := _search(stage, plan, len(stage.terms) - n_given)):
            break
        stage = Stage(family, sample, _grown(stage.states(), found))
        n_iter += stage.fit.n_iter
    if sample is not data:
        states = stage.states()
        del stage, sample
        stage = Stage(family, data, states)
        n_iter += stage.fit.n_iter
    return _finished(stage, n_iter)


def _dense_width(terms: Sequence[Term]) -> int:
    return sum(term.width for term in terms) - max((term.levels for term in terms), default=0)


def _sample(data: Data) -> Data:
    n_rows = len(data.successes)
    rarer = max(min(np.count_nonzero(data.successes), np.count_nonzero(data.failures)), 1)
    size = max(_SAMPLE_ROWS, _SAMPLE_EVENTS * n_rows // rarer)
    if 2 * size > n_rows:
        return data
    return data.take(np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False)))


def _search(stage: Stage, plan: Plan, n_pairs: int) -> list[Found]:
    """One round, for a model to which the search has added ``n_pairs`` pairs."""
    room = _SEARCH_BUDGET - _dense_width(stage.terms)
    score = stage.family.at(stage.block, stage.fit.eta).score
    is_forced, most = plan.n_pairs is not None, _MAX_PAIRS if plan.n_pairs is None else plan.n_pairs
    candidates = list(_finer_curves(stage, plan)) if room > 0 else []
    if n_pairs < most and (room > 0 or is_forced):
        candidates += _likely_pairs(stage, plan, score)
    n_possible = min(len(plan.profiles), _PAIRED_COLUMNS)
    n_possible = n_possible * (n_possible - 1) // 2

    def accepts(term: Term, p_value: float) -> bool:
        if len(term.inputs) == 1:
            return p_value < _KNOT_LEVEL and room > 0
        supported = p_value * n_possible < _PAIR_LEVEL * (n_pairs + 1) and room > 0
        return n_pairs < most and (is_forced or supported)

    found = []
    if candidates:
        for new in select(candidates, stage.z, stage.fit, stage.data.columns, score, accepts):
            found.append(new)
            n_pairs, room = n_pairs + len(new.term.inputs) - 1, room - new.term.width
    return found


def _finer_curves(stage: Stage, plan: Plan) -> Iterator[Candidate]:
    """Curves with more knots, to be tested on the waves that are new."""
    working = stage.fit.working
    edf = degrees_of_freedom(working.factor, working.precision)
    crowded = []
    for term, at in zip(stage.terms, stage.z.slices, strict=True):
        if len(term.inputs) == 1 and term.inputs[0] in plan.refinable:
            count, profile = term.n_nodes - 1, plan.profiles[term.inputs[0]]
            # Ties can merge a few of the knots that were asked for.
            can_grow = count < min(size_of(profile), MAX_KNOTS // 2)
            if can_grow and edf[at].sum() > max(_CROWDED * count, 2):
                crowded.append((edf[at].sum() / count, term.inputs[0], count))
    for _, j, count in sorted(crowded, reverse=True)[:_SHORTLIST]:
        profile, wanted = plan.profiles[j], min(_REFINEMENT * count, MAX_KNOTS)
        # A number that is really a code needs a knot at every value.
        if size_of(profile) <= min(_REFINEMENT * wanted, MAX_KNOTS) and _repeats(profile):
            wanted = MAX_KNOTS
        finer = Term.main(j, profile.axis(wanted))
        spectrum = finer.spectra["rough"] + finer.spectra["spiky"] * SP
        spectrum[np.flatnonzero(spectrum)[: count // 2]] = 0.0
        yield Candidate(finer, spectrum)


def _repeats(profile):
    return np.median(profile.trials)>=REP


def _likely_pairs(stage: Stage, plan: Plan, score: Array) -> list[Candidate]:
    sizes = {
        term.inputs[0]: term.axes[0].shares @ term.at_nodes(stage.fit.coefficients[at]) ** 2
        for term, at in zip(stage.terms, stage.z.slices, strict=True)
        if len(term.axes) == 1
    }
    chosen = sorted(sorted(sizes, key=sizes.__getitem__)[-_PAIRED_COLUMNS:])
    axes = {j: screening_axis(plan.profiles[j]) for j in chosen}
    axes = {j: axis for j, axis in axes.items() if np.count_nonzero(axis.shares) > 1}
    if len(axes) < 2:
        return []
    known = {tuple(sorted(term.inputs)) for term in stage.terms}
    likely = [
        (a, b)
        for evidence, a, b in rank_pairs(axes, stage.data.columns, score, stage.fit.weights)
        if (a, b) not in known and (evidence > _LEAST_EVIDENCE or plan.n_pairs is not None)
    ]
    terms = (
        Term.pair((a, b), pair_axes(plan.profiles[a], plan.profiles[b]))
        for a, b in likely[:_SHORTLIST]
    )
    return [Candidate(term, term.spectra["pair"]) for term in terms]


def _grown(states: list[State], found: Sequence[Found]) -> list[State]:
    """The model with new pairs at zero, and finer curves through the old ones."""
    by_inputs = {state.term.inputs: state for state in states}
    for term, log_variance in found:
        if (old := by_inputs.get(term.inputs)) is None:
            by_inputs[term.inputs] = State.new(term, log_variance)
            continue
        coarse, fine = old.term.axes[0], term.axes[0]
        assert isinstance(coarse, Knots) and isinstance(fine, Knots) and term.table is not None
        values = old.term.at_nodes(old.coefficients)
        values = np.append(np.interp(fine.knots, coarse.knots, values[:-1]), values[-1])
        earlier = dict(zip(old.term.spectra, old.log_variances, strict=True))
        earlier["rough"] = max(earlier.get("rough", -np.inf), log_variance)
        logs = np.array([earlier.get(kind, _FIRST_LOG_VARIANCE) for kind in term.spectra])
        # Of all coefficients that give these values, the likeliest under the prior.
        root = np.sqrt(np.exp(logs) @ np.array(list(term.spectra.values())))
        coefficients = root * np.linalg.lstsq(term.table * root, values)[0]
        by_inputs[term.inputs] = State(term, coefficients, logs)
    return list(by_inputs.values())


def _finished(stage: Stage, n_iter: int) -> tuple[AdditiveModel, Array]:
    """Settle the coefficients at the chosen variances, and measure each term."""
    fit, z, block = stage.fit, stage.z, stage.block
    weights, factor, precision = fit.weights, fit.working.factor, fit.working.precision

    def factor_at(w: Array) -> Any:
        nonlocal weights, factor
        # A Gram matrix serves while nearly all of the information has changed little.
        if np.abs(w - weights).sum() > 0.02 * w.sum() or (w > 1.5 * weights + 1e-6).any():
            if (fresh := factorize(plus_diagonal(z.curvature(w), precision))) is None:
                return None
            weights, factor = w, fresh
        return factor

    mode = penalised_mode(stage.family, block, fit.coefficients, factor_at, precision)
    coefficients = fit.coefficients if mode is None else mode.theta + mode.step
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
