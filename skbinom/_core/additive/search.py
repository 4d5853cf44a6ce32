"""The search for what a model lacks: pairs of columns, and curves that need more knots.

Every pair is ranked from one cross-table of the scores, as FAST does (Lou, Caruana, Gehrke and
Hooker, 2013). The best are then tested in the working model, given all that is already in it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from ..._typing import Array
from .axes import Axis
from .matrix import Group, Interpolation
from .smoothing import Smoothed
from .terms import Term, log_bayes_factors, spans

# The log variances between which a candidate's marginal likelihood is maximised.
_LOG_VARIANCES = (-14.0, 3.5)
# The variances that the ranking tries, in units of the sampling variance of one coefficient.
_SIGNALS = (3.0, 30.0, 300.0)


class Candidate(NamedTuple):
    term: Term
    kind: str
    """The part of its prior that is tested."""
    known: int = 0
    """How many of that part's first coefficients the model has already."""

    @property
    def spectrum(self) -> Array:
        variances = self.term.spectra[self.kind].copy()
        variances[np.flatnonzero(variances)[: self.known]] = 0.0
        return variances


class Found(NamedTuple):
    term: Term
    kind: str
    log_variance: float


def rank_pairs(
    axes: dict[int, Axis], columns: Sequence[Any], score: Array, weights: Array
) -> list[tuple[float, int, int]]:
    """A rough log Bayes factor for each pair of columns, the greatest first.

    It takes the products of the columns' functions for independent of each other and of the model.
    """
    margins = [axis.margin() for axis in axes.values()]
    terms = [
        Term((j,), (axis,), functions, {})
        for (j, axis), (functions, _) in zip(axes.items(), margins, strict=True)
    ]
    z = Group(terms, spans([term.width for term in terms]), columns, len(score))
    total, sums = weights.sum(), z.node_sums(weights)
    spreads = np.concatenate(
        [
            sums[nodes] @ functions**2 / total - (sums[nodes] @ functions / total) ** 2
            for (functions, _), nodes in zip(margins, z.nodes, strict=True)
        ]
    )
    variances = np.concatenate([v for _, v in margins])
    prior, information = np.outer(variances, variances) / total, np.outer(spreads, spreads) * total
    squares, starts = z.cross(z, score) ** 2, [at.start for at in z.slices]
    evidence = np.max(
        [
            np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)
            for cells in (log_bayes_factors(squares, information, s * prior) for s in _SIGNALS)
        ],
        axis=0,
    )
    names, pairs = list(axes), zip(*np.triu_indices(len(axes), 1), strict=True)
    return sorted(((evidence[a, b], names[a], names[b]) for a, b in pairs), reverse=True)


def select(
    candidates: Sequence[Candidate],
    z: Interpolation,
    fit: Smoothed,
    columns: Sequence[Any],
    score: Array,
    accepts: Callable[[Candidate, float, float], bool],
) -> Iterator[Found]:
    """Forward selection: the best candidate, then the best given that one, and so on.

    ``accepts`` judges a candidate by its p-value and its log marginal likelihood ratio. Twice the
    latter is taken for an even mixture of zero and chi-squared, which is conservative.
    """
    if not candidates:
        return
    terms = [candidate.term for candidate in candidates]
    slices = spans([term.width for term in terms])
    new, working = Group(terms, slices, columns, len(score)), fit.working
    cross = z.cross(new, fit.gram.weights)
    explained = working.factor.solve(cross)
    information = new.cross(new, fit.gram.weights) - cross.T @ explained
    residual = z.project(score) - working.precision * fit.coefficients
    gradient = new.project(score) - explained.T @ residual

    def test(k: int) -> tuple[float, float]:
        root, at = np.sqrt(candidates[k].spectrum), slices[k]
        values, vectors = np.linalg.eigh(root[:, None] * information[at, at] * root)
        squares = (vectors.T @ (root * gradient[at])) ** 2
        return best_variance(squares, values.clip(0))

    # Evidence seldom grows as others enter, so only the leader is tested again.
    tests = {k: test(k) for k in range(len(terms))}
    current = set(tests)
    while tests:
        if (k := max(tests, key=tests.__getitem__)) not in current:
            tests[k] = test(k)
            current.add(k)
            continue
        evidence, variance = tests.pop(k)
        if accepts(candidates[k], special.ndtr(-np.sqrt(2 * max(evidence, 0.0))), evidence):
            yield Found(terms[k], candidates[k].kind, np.log(variance))
            root, at = np.sqrt(variance * candidates[k].spectrum), slices[k]
            scaled = root[:, None] * information[at]
            gain = np.linalg.solve(scaled[:, at] * root + np.eye(len(root)), scaled)
            gradient -= gain.T @ (root * gradient[at])
            information -= scaled.T @ gain
            current.clear()


def best_variance(squares: Array, information: Array) -> tuple[float, float]:
    """For independent coefficients with one variance: the greatest log Bayes factor, and where."""

    def loss(log_variance: float) -> float:
        return -log_bayes_factors(squares, information, np.exp(log_variance)).sum()

    if squares.sum() <= information.sum():
        return 0.0, np.exp(_LOG_VARIANCES[0])
    best = optimize.minimize_scalar(loss, bounds=_LOG_VARIANCES, options={"xatol": 0.2})
    return -best.fun, np.exp(best.x)
