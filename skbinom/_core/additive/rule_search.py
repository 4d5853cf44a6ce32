"""The search for many small effects of several columns at once, as rules.

Random trees on the scores offer their nodes as rules, and a sparse penalty decides which stay, as
in Friedman and Popescu (2008). The penalty falls step by step, and the other terms move with the
rules. That is done on a few folds at once. Their held-out rows say where to stop and whether to
keep any rules, and the result is the mean of their lists.
"""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..linalg.arrow import plus_diagonal
from ..linalg.curvature import Curvature, factorize
from ..threads import thread_map
from .data import Ranked
from .matrix import compiled_loops
from .rules import Rules
from .stage import Stage
from .terms import Term

_MAX_RULES, _MAX_CONDITIONS = 2000, 6
_N_FOLDS = 5
# Folds are fitted until they have seen this many rows together, but at least two.
_ROWS_OF_FOLDS = 45_000
# A table with fewer of the rarer outcome cannot show what rules are worth.
_FEWEST_EVENTS = 50
# The penalty, as the z statistic that a new rule needs, and the rounds and trees at each.
_THRESHOLDS, _ROUNDS, _TREES = 3.2 * 0.87 ** np.arange(24), 2, 4
# A tree has so many splits, each the best of so many cuts in this share of the columns.
_SPLITS, _CUTS, _COLUMN_SHARE = 31, 3, 0.6
# A rule's information is taken to be greater by one even trial's, its penalty eases by this share
# for each unit of its coefficient, and it has a normal prior of this precision as well.
_PRIOR_WEIGHT, _EASING, _RIDGE = 0.25, 0.35, 0.8
# Beside rules, which share their work, the other terms are shrunk this much harder. Pairs give way
# most, or they would blur a rule so well that what is left of it could not be found.
_SHRINKAGE, _PAIR_SHRINKAGE = 2.0, 10.0
# The steps in which a fold's fit forgets the rows that it holds out.
_FORGETTING = 4
# No row's eta moves further in a step.
_LONGEST_STEP = 4.0
# The search ends after so many penalties without a gain, once it has so many rules.
_PATIENCE, _ENOUGH_RULES = 2, 300
# Rules are kept if they save this share of the held-out loss. Chance gives a small table that much,
# so they must also save the second share, within these limits of log-likelihood.
_SHARE, _SMALL_SHARE, _GAINS = 0.003, 0.025, (4.0, 8.0)


class Table(NamedTuple):
    """The columns that rules may read, as `rule_loops.grow_tree` takes them."""

    ranks: Array
    tops: Array


class Fold:
    """A model with rules, fitted without the rows that are ``held`` out."""

    def __init__(self, stage: Stage, held: Array, room: int, rng: np.random.Generator) -> None:
        self.family, self.held, self.rng = stage.family, held, rng
        block, working = stage.block, stage.fit.working
        self.block = block._replace(
            successes=block.successes * ~held, failures=block.failures * ~held
        )
        self.coefficients, self.backfit = stage.fit.coefficients, copy(stage.backfit)
        self.rows = self.family.at(self.block, stage.fit.rows.eta)
        for _ in range(_FORGETTING):
            self.step(working.factor, working.precision)
        self.count = 0
        self.rules, self.sizes = np.empty((room, _MAX_CONDITIONS, 4), np.float32), np.empty(room)
        self.bits = np.empty((room, -(-len(held) // compiled_loops().WORD)), np.uint32)

    def step(self, factor: Curvature, precision: Array) -> None:
        """Move the other terms. The whole table's curvature gives the direction."""
        z, rows = self.block.z, self.backfit.sweep(self.family, self.block, self.rows)[0]
        gradient = z.project(rows.score) - precision * self.coefficients
        eta_step = z.times(step := factor.solve(gradient))
        length = gradient @ step / (rows.information @ eta_step**2 + precision @ step**2)
        length = np.nan_to_num(min(length, _LONGEST_STEP / np.abs(eta_step).max()))
        self.coefficients = self.coefficients + length * step
        self.rows = self.family.at(self.block, rows.eta + length * eta_step)

    def add_rules(self, table: Table, threshold: float) -> None:
        """Offer the nodes of a few trees, and then revise all the rules."""
        loops, n_rows = compiled_loops(), len(self.held)
        padded = np.zeros((3, self.bits.shape[1] * loops.WORD), np.float32)
        padded[:2, :n_rows] = self.rows.score, self.rows.information
        score, weights, moves = padded
        penalty = threshold, _PRIOR_WEIGHT, _EASING, _RIDGE

        def revise(start: int, stop: int) -> None:
            own = (values[start:stop] for values in (self.rules, self.bits, self.sizes))
            self.count = start + loops.descend(*own, score, weights, moves, penalty)

        for _ in range(_TREES):
            if (new := slice(self.count, self.count + 2 * _SPLITS + 1)).stop > len(self.sizes):
                break
            self.rules[new], self.bits[new], self.sizes[new] = -1, 0, 0
            draws = self.rng.random((_SPLITS, len(table.tops), _CUTS))
            draws[self.rng.random(draws.shape[:2]) > _COLUMN_SHARE] = -1
            working = score[:n_rows], weights[:n_rows], _PRIOR_WEIGHT
            grown = loops.grow_tree(*table, *working, draws, self.rules[new], self.bits[new])
            revise(new.start, new.start + grown)
        revise(0, self.count)
        self.rows = self.family.at(self.block, self.rows.eta + moves[:n_rows])


def shrinkage(term: Term) -> float:
    """What divides a term's prior variance in a model with rules."""
    return _PAIR_SHRINKAGE if len(term.axes) == 2 else _SHRINKAGE


def find_rules(
    stage: Stage, inputs: Sequence[int], ranked: Callable[[int], Ranked], advance: Callable[[], Any]
) -> Rules | None:
    """Rules on these columns that add to the stage's terms; None if they add too little."""
    data, rng = stage.data, np.random.default_rng(0)
    if len(inputs) < 2 or min(map(np.count_nonzero, data[1:3])) < _FEWEST_EVENTS:
        return None
    values = [ranked(j).values for j in inputs]
    tops = [np.isfinite(v).sum() - 1 if v.dtype.kind == "f" else -1 for v in values]
    table = Table(
        np.array([ranked(j).ranks for j in inputs], np.float32), np.array(tops, np.float32)
    )
    precision = np.repeat([shrinkage(t) for t in stage.z.terms], [t.width for t in stage.z.terms])
    precision *= stage.fit.working.precision
    factor = factorize(plus_diagonal(stage.fit.gram.matrix, precision))
    assert factor is not None

    n_rows = len(data.successes)
    count = int(np.clip(_ROWS_OF_FOLDS / n_rows, 2, _N_FOLDS))
    dealt = np.empty(n_rows, np.intp)
    dealt[np.lexsort([rng.random(n_rows), data.successes / data.trials])] = np.arange(n_rows)
    folds = [
        Fold(stage, dealt % _N_FOLDS == k, _MAX_RULES // count, own)
        for k, own in enumerate(rng.spawn(count))
    ]
    without = _held_out_loss(stage, folds)
    best, idle, lists = np.inf, 0, []
    for threshold in _THRESHOLDS:

        def continued(fold: Fold, threshold: float = threshold) -> None:
            fold.step(factor, precision)
            for _ in range(_ROUNDS):
                fold.add_rules(table, threshold)

        list(thread_map(continued, folds, work=table.ranks.size * _TREES * _CUTS * _MAX_CONDITIONS))
        advance()
        idle += 1
        if (loss := _held_out_loss(stage, folds)) < best:
            best, idle = loss, 0
            lists = [(f.rules[: f.count].copy(), f.sizes[: f.count].copy()) for f in folds]
        if idle >= _PATIENCE and sum(fold.count for fold in folds) > _ENOUGH_RULES:
            break
    is_better = without - best > max(np.clip(_SMALL_SHARE * without, *_GAINS), _SHARE * without)
    if not (is_better and any(len(sizes) for _, sizes in lists)):
        return None
    return _as_term(lists, inputs, table, values, data.columns)


def _held_out_loss(stage: Stage, folds: Sequence[Fold]) -> float:
    """Minus the log-likelihood of the held-out rows, under the mean of the folds' fits.

    That is their loss under their own fold's fit, less what averaging gains (Krogh and Vedelsby,
    1995). Under the logit that gain does not depend on the outcomes, which other folds have seen.
    """
    etas = np.array([fold.rows.eta for fold in folds])
    values = np.array([stage.family.at(stage.block, eta).values for eta in etas])
    gain = stage.family.at(stage.block, etas.mean(axis=0)).values - values.mean(axis=0)
    return -float(np.sum(values + gain, where=np.array([fold.held for fold in folds])))


def _as_term(
    lists: Sequence[tuple[Array, Array]],
    inputs: Sequence[int],
    table: Table,
    values: Sequence[Array],
    columns: Sequence[Any],
) -> Rules:
    """With values for ranks. An interval that reaches a number's last value goes on past it."""
    conditions = np.concatenate([rules for rules, _ in lists]).astype(float)
    largest = np.finfo(float).max
    for k, (top, own) in enumerate(zip(table.tops, values, strict=True)):
        ranks = conditions[is_own := conditions[..., 0] == k, 1:3].astype(np.intp)
        is_open = (ranks == [0, top]) & (ranks[:, :1] <= top)
        conditions[is_own, 1:3] = np.where(is_open, [-largest, largest], own[ranks])
    coefficients = np.zeros((len(conditions), len(lists)))
    ends = np.cumsum([0, *(len(sizes) for _, sizes in lists)])
    for k, (start, stop) in enumerate(pairwise(ends)):
        coefficients[start:stop, k] = lists[k][1]
    return Rules.of(inputs, conditions, coefficients, columns)
