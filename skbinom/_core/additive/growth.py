"""What a round of the search offers to a model, and what it takes to be accepted."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from .axes import Distribution, Knots, Profile
from .cells import Cells, Once, roughness, select_cells
from .data import Data, Ranked
from .search import Candidate, Found, rank_pairs, select
from .sizes import MAX_KNOTS, dense_width, is_pairable, pair_axes, screening_axis, size_of
from .stage import Stage
from .terms import FIRST_LOG_VARIANCE, State, Term

# The k-th pair is kept if its p-value is under k times its share of this level, as in Benjamini
# and Hochberg's weighted rule. The p-values are conservative, so that one or two in a
# hundred tables without pairs are given one.
_PAIR_LEVEL = 0.04
# More knots cost only time, so weaker evidence will do. A step's place was chosen for its size.
_LEVELS = {"rough": 0.05, "step": 1e-5, "line": 0.005}
# A term costs time for each row, so it must also gain this share of one trial's loss for each.
_LEAST_SHARE = 6e-4
_MAX_PAIRS = 20
# The pairs that a round tests, and the rough log Bayes factor that one needs to be among them.
SHORTLIST, _LEAST_EVIDENCE = 10, 1.5
# Pairs, cells and rules are sought among this many columns, those with the largest effects.
_PAIRED_COLUMNS, _CROSSED_COLUMNS, _RULED_COLUMNS = 50, 10, 100
# Cells need this log Bayes factor, and this many times that of a smooth pair of their columns.
_CELL_EVIDENCE, _CELLS_OVER_PAIR = 8.0, 1.5
# The most terms of cells in a round, and the fewest cells: a pair can describe fewer.
_CELL_TERMS, _FEWEST_CELLS = 4, 100
# A number may get cells if it has over so many values, and so many distinct rows for each.
_FEW_VALUES, _ROWS_PER_VALUE = 20, 1.5
# A round offers a step to so many curves, and more knots to those that use this share of theirs.
_CURVES, _CROWDED, _REFINEMENT = 4, 0.2, 4
# The search adds no terms to a model that has this many coefficients in its Gram matrix.
_SEARCH_BUDGET = 2000


class Plan(NamedTuple):
    """What the search may add."""

    profiles: dict[int, Profile]
    """Of the columns that it may use."""
    refinable: frozenset[int]
    """The columns whose curves may change their knots, or gain effects of exact values."""
    n_pairs: int | None
    """None keeps the pairs, cells and rules that the data support."""


class Search:
    """The rounds of a search on a ``sample`` of the ``whole`` table."""

    def __init__(self, plan: Plan, sample: Data, whole: Data) -> None:
        self.plan, self.sample, self.whole, self.n_pairs = plan, sample, whole, 0
        self.seeks_joint = plan.n_pairs != 0
        """Whether to try terms of several columns, as until a round finds none."""
        self.ranked = cache(lambda j: Ranked.of(sample.columns[j]))
        factors = (j for j, p in plan.profiles.items() if not isinstance(p, Distribution))
        self.once = [term for j in factors if (term := Once.of(j, whole))]
        self.tied = [j for j in sorted(plan.refinable) if self._is_tied(j)]

    @property
    def is_factorial(self) -> bool:
        """Whether pairs are sought, and the rows are cells of a few factors or coarse numbers."""
        profiles, n_rows = self.plan.profiles.values(), len(self.sample.repeats)
        numbers = (size_of(p) for p in profiles if isinstance(p, Distribution))
        is_coarse = max(numbers, default=0) <= min(_FEW_VALUES, n_rows / 2)
        return self.seeks_joint and len(profiles) > 1 and is_coarse

    def subjects(self) -> list[Term]:
        """Effects for the exact values of the number, if any, that best tells subjects apart."""
        factors = (p for p in self.plan.profiles.values() if not isinstance(p, Distribution))
        # A factor with as many levels does that already.
        levels = max(map(size_of, factors), default=0)
        finer = [j for j in self.tied if len(self.ranked(j).values) > levels]
        best, j = max(((roughness(self.ranked(j), self.sample), j) for j in finer), default=(0, 0))
        return [Cells.of((j,), self.whole)] if best > 1 else []

    def round(self, stage: Stage) -> list[Found]:
        plan, rows, sizes = self.plan, stage.fit.rows, self._effect_sizes(stage)
        room = _SEARCH_BUDGET - dense_width(stage.z.terms)
        least = -_LEAST_SHARE * rows.value / max(stage.data.trials.mean(), 1)
        is_forced, most = plan.n_pairs is not None, plan.n_pairs
        most = _MAX_PAIRS if most is None else most
        paired = [j for j in sizes if is_pairable(plan.profiles[j])][:_PAIRED_COLUMNS]
        seeks_pairs = self.seeks_joint and self.n_pairs < most
        ranking = self._ranking(stage, sorted(paired)) if seeks_pairs else {}

        score, offered = rows.score.copy(), self._cell_sets(stage, list(sizes), ranking, least)
        repeats = self.sample.repeats
        cells = select_cells(offered, self.ranked, score, rows.information, repeats, self.whole)
        found = list(islice(cells, _CELL_TERMS))

        candidates = [Candidate(term, "line") for term in self.once if term not in stage.terms]
        candidates += self._curves(stage, score) if room > 0 else []
        known = {tuple(sorted(t.inputs)) for t in (*stage.terms, *(new.term for new in found))}
        likely = [
            p
            for p, e in ranking.items()
            if p not in known and (e > max(_LEAST_EVIDENCE, least / 2) or is_forced)
        ]
        for a, b in likely[: SHORTLIST if room > 0 or is_forced else 0]:
            axes = pair_axes(plan.profiles[a], plan.profiles[b])
            candidates.append(Candidate(Term.pair((a, b), axes), "pair"))

        def accepts(candidate: Candidate, p_value: float, evidence: float) -> bool:
            if candidate.kind != "pair":
                is_first = all(_slot(new.term) != _slot(candidate.term) for new in found)
                return p_value < _LEVELS[candidate.kind] and evidence > least and is_first
            level = _PAIR_LEVEL * (self.n_pairs + 1) * _share(candidate.term, paired, sizes)
            supported = room > 0 and p_value < level and evidence > least
            return self.n_pairs < most and (is_forced or supported)

        for new in select(candidates, stage.z, stage.fit, stage.data.columns, score, accepts):
            found.append(new)
            self.n_pairs, room = self.n_pairs + (new.kind == "pair"), room - new.term.width
        self.seeks_joint = any(len(new.term.inputs) > 1 for new in found)
        return found

    def ruled_columns(self, stage: Stage) -> list[int]:
        return sorted(list(self._effect_sizes(stage))[:_RULED_COLUMNS])

    def _is_tied(self, j: int) -> bool:
        """Whether a number has more values than knots, most of which recur.

        If they recur only in equal rows, what those share is an overdispersion, unless the number
        is the one column and could be a code.
        """
        if size_of(self.plan.profiles[j]) <= _FEW_VALUES:
            return False
        values, repeats = self.ranked(j).values, self.sample.repeats
        is_code = len(self.sample.columns) == 1 and (values == values.round()).all()
        return len(values) <= min(
            repeats.sum() / 2, len(repeats) / (1 if is_code else _ROWS_PER_VALUE)
        )

    def _effect_sizes(self, stage: Stage) -> dict[int, float]:
        """The standard deviation of each column's own effect, the greatest first."""
        sizes = {}
        for term, coefficients, _ in stage.states():
            if len(term.axes) == 1 and not isinstance(term, Once):
                values, shares = term.at_nodes(coefficients), term.axes[0].shares
                sizes[term.inputs[0]] = max(np.sqrt(shares @ (values - shares @ values) ** 2), 1e-6)
        return {j: sizes[j] for j in sorted(sizes, key=sizes.__getitem__, reverse=True)}

    def _ranking(self, stage: Stage, chosen: list[int]) -> dict[tuple[int, ...], float]:
        axes, rows = {j: screening_axis(self.plan.profiles[j]) for j in chosen}, stage.fit.rows
        if len(axes) < 2:
            return {}
        ranking = rank_pairs(axes, stage.data.columns, rows.score, rows.information)
        return {(a, b): evidence for evidence, a, b in ranking}

    def _cell_sets(
        self, stage: Stage, columns: list[int], ranking: dict[tuple[int, ...], float], least: float
    ) -> dict[tuple[int, ...], float]:
        """Sets of columns whose cells often recur, with the evidence that each needs."""
        known = {term.inputs for term in stage.terms if isinstance(term, Cells)}
        sets: set[tuple[int, ...]] = {(j,) for j in self.tied}
        if self.seeks_joint and self.plan.n_pairs is None:
            n_rows = len(self.sample.repeats)
            sizes = {j: len(self.ranked(j).values) for j in columns}
            crossed = sorted([j for j in columns if 2 * sizes[j] < n_rows][:_CROSSED_COLUMNS])
            wider = ({*pair, j} for pair in known if len(pair) == 2 for j in crossed)
            chance = {j: np.sum((np.bincount(self.ranked(j).ranks) / n_rows) ** 2) for j in columns}
            sets |= {
                tuple(sorted(own))
                for own in (*combinations(crossed, 2), *wider)
                if np.prod([sizes[j] for j in own]) >= _FEWEST_CELLS
                and self.sample.repeats.sum() * np.prod([chance[j] for j in own]) > 1
            }
        numbers = {j for j, p in self.plan.profiles.items() if isinstance(p, Distribution)}
        smooth = {pair: value for pair, value in ranking.items() if numbers.intersection(pair)}
        return {
            own: max(_CELL_EVIDENCE, least, _CELLS_OVER_PAIR * smooth.get(own, 0.0))
            for own in sorted(sets - known)
        }

    def _curves(self, stage: Stage, score: Array) -> Iterator[Candidate]:
        """Curves with a new step, and with more knots, to be tested on what is new."""
        crowded = []
        for term, edf in stage.edf().items():
            if len(term.axes) == 1 and isinstance(axis := term.axes[0], Knots):
                j, count = term.inputs[0], len(axis.knots)
                can_grow = j in self.plan.refinable and count < size_of(self.plan.profiles[j])
                if can_grow and edf > 2:
                    crowded.append((edf / count, j, axis))
        for share, j, axis in sorted(crowded, reverse=True)[:_CURVES]:
            profile, count = self.plan.profiles[j], len(axis.knots)
            assert isinstance(profile, Distribution)
            if step := self._step(j, score, stage.fit.rows.information, share * count):
                yield Candidate(
                    Term.main(j, profile.through(axis.knots, [*axis.steps, step])), "step"
                )
            if share > _CROWDED and _REFINEMENT * count <= MAX_KNOTS:
                finer = Term.main(j, profile.curve(_REFINEMENT * count, axis.steps))
                yield Candidate(finer, "rough", known=count // 2)

    def _step(self, j: int, score: Array, weights: Array, edf: float) -> tuple[float, float] | None:
        """The two values between which the running sum of the scores is clearly largest."""
        values, ranks = self.ranked(j)
        known = np.isfinite(values).sum()
        sums, below = (np.bincount(ranks, v)[:known].cumsum() for v in (score, weights))
        # The curve can follow a step but for the rows within its own resolution.
        near = np.minimum(np.minimum(below, below[-1] - below), below[-1] / (2 * edf)) + 1
        k = (squares := sums**2 / near)[:-1].argmax() if known > 1 else 0
        return (values[k], values[k + 1]) if known > 1 and squares[k] > 1 else None


def _slot(term: Term) -> tuple[type, tuple[int, ...]]:
    """A model has one term for each."""
    return type(term), term.inputs


def _share(pair: Term, columns: Sequence[int], sizes: dict[int, float]) -> float:
    """A pair's share of the level: half goes evenly, and half to pairs of large effects.

    Large effects are the likeliest to interact, and their size says nothing of a pair's p-value
    where they do not.
    """
    every = np.array([sizes[j] for j in columns])
    products = every.sum() ** 2 - every @ every
    own = sizes[pair.inputs[0]] * sizes[pair.inputs[1]]
    return float(1 / (len(every) * (len(every) - 1)) + own / products)


def grown(states: list[State], found: Sequence[Found]) -> list[State]:
    """The model with new terms at zero, and finer curves through the old ones."""
    slots = {_slot(state.term): state for state in states}
    for term, kind, log_variance in found:
        if (old := slots.get(_slot(term))) is None:
            slots[_slot(term)] = State.new(term, log_variance)
            continue
        coarse, fine = old.term.axes[0], term.axes[0]
        assert isinstance(coarse, Knots) and isinstance(fine, Knots) and term.table is not None
        values = old.term.at_nodes(old.coefficients)
        node, fraction = coarse.place(fine.knots)
        values = np.append(values[node] + fraction * np.diff(values)[node], values[-1])
        earlier = dict(zip(old.term.spectra, old.log_variances, strict=True))
        earlier[kind] = max(earlier.get(kind, -np.inf), log_variance)
        logs = np.array([earlier.get(kind, FIRST_LOG_VARIANCE) for kind in term.spectra])
        # Of all coefficients that give these values, the likeliest under the prior.
        root = np.sqrt(np.exp(logs) @ np.array(list(term.spectra.values())))
        coefficients = root * np.linalg.lstsq(term.table * root, values)[0]
        slots[_slot(term)] = State(term, coefficients, logs)
    return list(slots.values())
