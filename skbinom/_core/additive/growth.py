"""What a round of the search offers to a model, and what it takes to be accepted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from .axes import Knots, Profile
from .search import Candidate, Found, rank_pairs, select
from .sizes import MAX_KNOTS, is_pairable, pair_axes, screening_axis, size_of
from .smoothing import degrees_of_freedom
from .stage import FIRST_LOG_VARIANCE, Stage, State
from .terms import Term, dense_width

# The k-th pair is kept if its p-value is under k times its share of this level, as in Benjamini
# and Hochberg's weighted rule. The p-values are conservative, so that one or two in a
# hundred tables without pairs are given one.
_PAIR_LEVEL = 0.04
# More knots cost only time, so weaker evidence will do.
_KNOT_LEVEL = 0.05
_MAX_PAIRS = 20
# The pairs that a round tests, and the rough log Bayes factor that one needs to be among them.
SHORTLIST, _LEAST_EVIDENCE = 10, 1.5
# Pairs are sought among this many columns, those with the largest effects.
_PAIRED_COLUMNS = 50
# A curve is offered four times its knots once it uses this share of them.
_CROWDED, _REFINEMENT = 0.2, 4
# The new knots are tested for a random walk, and for independent values with this share.
_SPIKY_SHARE = 0.1
# The search adds no terms to a model that has this many coefficients outside its widest factor.
_SEARCH_BUDGET = 3000


class Plan(NamedTuple):
    """What the search may add."""

    profiles: dict[int, Profile]
    """Of the columns that pairs may have."""
    refinable: frozenset[int]
    """The columns whose curves may get more knots."""
    n_pairs: int | None
    """None keeps those that the data support."""


def search(stage: Stage, plan: Plan, n_pairs: int) -> list[Found]:
    """One round, for a model to which the search has added ``n_pairs`` pairs."""
    room = _SEARCH_BUDGET - dense_width(stage.terms)
    score = stage.family.at(stage.block, stage.fit.eta).score
    is_forced, most = plan.n_pairs is not None, _MAX_PAIRS if plan.n_pairs is None else plan.n_pairs
    candidates = list(_finer_curves(stage, plan)) if room > 0 else []
    sizes = _effect_sizes(stage, plan)
    if n_pairs < most and (room > 0 or is_forced):
        candidates += _likely_pairs(stage, plan, sorted(sizes), score)

    def accepts(term: Term, p_value: float) -> bool:
        if len(term.inputs) == 1:
            return p_value < _KNOT_LEVEL and room > 0
        supported = room > 0 and p_value < _PAIR_LEVEL * (n_pairs + 1) * _share(term, sizes)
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
    for _, j, count in sorted(crowded, reverse=True)[:SHORTLIST]:
        profile, wanted = plan.profiles[j], min(_REFINEMENT * count, MAX_KNOTS)
        # A number that is really a code needs a knot at every value.
        if (
            size_of(profile) <= min(_REFINEMENT * wanted, MAX_KNOTS)
            and np.median(profile.trials) > 1
        ):
            wanted = MAX_KNOTS
        finer = Term.main(j, profile.axis(wanted))
        spectrum = finer.spectra["rough"] + _SPIKY_SHARE * finer.spectra["spiky"]
        spectrum[np.flatnonzero(spectrum)[: count // 2]] = 0.0
        yield Candidate(finer, spectrum)


def _effect_sizes(stage: Stage, plan: Plan) -> dict[int, float]:
    """The standard deviation of each column's own effect, for the columns that pairs may have."""
    sizes = {}
    for term, at in zip(stage.terms, stage.z.slices, strict=True):
        if len(term.axes) == 1 and is_pairable(plan.profiles[term.inputs[0]]):
            values, shares = term.at_nodes(stage.fit.coefficients[at]), term.axes[0].shares
            sizes[term.inputs[0]] = max(np.sqrt(shares @ (values - shares @ values) ** 2), 1e-6)
    return {j: sizes[j] for j in sorted(sizes, key=sizes.__getitem__)[-_PAIRED_COLUMNS:]}


def _share(pair: Term, sizes: dict[int, float]) -> float:
    """A pair's share of the level: half goes evenly, and half to pairs of large effects.

    Large effects are the likeliest to interact, and their size says nothing of a pair's p-value
    where they do not.
    """
    every = np.array(list(sizes.values()))
    products = every.sum() ** 2 - every @ every
    own = sizes[pair.inputs[0]] * sizes[pair.inputs[1]]
    return float(1 / (len(every) * (len(every) - 1)) + own / products)


def _likely_pairs(stage: Stage, plan: Plan, chosen: list[int], score: Array) -> list[Candidate]:
    axes = {j: screening_axis(plan.profiles[j]) for j in chosen}
    if len(axes) < 2:
        return []
    known = {tuple(sorted(term.inputs)) for term in stage.terms}
    likely = [
        (a, b)
        for evidence, a, b in rank_pairs(axes, stage.data.columns, score, stage.fit.gram.weights)
        if (a, b) not in known and (evidence > _LEAST_EVIDENCE or plan.n_pairs is not None)
    ]
    terms = (
        Term.pair((a, b), pair_axes(plan.profiles[a], plan.profiles[b]))
        for a, b in likely[:SHORTLIST]
    )
    return [Candidate(term, term.spectra["pair"]) for term in terms]


def grown(states: list[State], found: Sequence[Found]) -> list[State]:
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
        logs = np.array([earlier.get(kind, FIRST_LOG_VARIANCE) for kind in term.spectra])
        # Of all coefficients that give these values, the likeliest under the prior.
        root = np.sqrt(np.exp(logs) @ np.array(list(term.spectra.values())))
        coefficients = root * np.linalg.lstsq(term.table * root, values)[0]
        by_inputs[term.inputs] = State(term, coefficients, logs)
    return list(by_inputs.values())
