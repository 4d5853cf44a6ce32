"""A fitted additive model: values at nodes, with their posterior covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from .rules import Rules
from .terms import Term


@dataclass(frozen=True, eq=False)
class Effect:
    """A term with its estimate."""

    term: Term
    coefficients: slice
    """Its place in the model's covariance."""
    values: Array
    """At the nodes."""
    shares: Array
    """The average training row's weight on each node."""
    edf: float
    importance: float
    """The mean absolute contribution over the training trials."""

    @classmethod
    def of_rules(cls, term: Rules) -> Effect:
        """The mean of the lists, each of whose rules counts as a degree of freedom."""
        count, edf = term.n_nodes, np.count_nonzero(term.coefficients) / term.n_nodes
        return cls(term, slice(0), np.full(count, 1 / count), np.zeros(count), float(edf), 0.0)

    def measured(self, contributions: Array, trials: Array) -> Effect:
        """With the importance that these contributions to the training rows give it."""
        importance = np.average(np.abs(contributions - self.mean), weights=trials)
        return replace(self, importance=float(importance))

    @property
    def mean(self) -> float:
        return float(self.shares @ self.values)

    def contribution(self, columns: Sequence[Any]) -> Array:
        """The term at some rows, less its mean."""
        values = np.append(self.values, 0.0)
        strands = self.term.strands(columns)
        total: Any = sum(
            low * values[node] + high * values[node + 1] for node, low, high in strands
        )
        return total - self.mean

    def weights(self, columns: Sequence[Any], n_rows: int) -> sparse.csr_array:
        """Each row's weights on the nodes."""
        last = self.term.n_nodes - 1
        entries = [
            (np.broadcast_to(np.minimum(node + k, last), n_rows), np.broadcast_to(weight, n_rows))
            for node, *pair in self.term.strands(columns)
            for k, weight in enumerate(pair)
        ]
        nodes, weights = (np.column_stack(v).ravel() for v in zip(*entries, strict=True))
        ends = np.arange(n_rows + 1) * len(entries)
        matrix = sparse.csr_array((weights, nodes, ends), (n_rows, last + 1))
        matrix.sum_duplicates()
        return matrix


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    constant: float
    """The intercept that goes with the effects' values as they are."""
    effects: list[Effect]
    covariance: tuple[Array, Array]
    """Of the constant and the coefficients, in the form of `root`. Backfitted terms come last,
    and have no rows in the first array."""
    n_iter: int
    converged: bool
    dispersion: float = 1.0
    """What the counts were divided by."""

    @property
    def baseline(self) -> float:
        """The intercept that goes with centred effects."""
        return self.constant + sum(effect.mean for effect in self.effects)

    def root(self, effects: Sequence[Effect], constant: bool = False) -> tuple[Array, Array]:
        """For the values of some effects, perhaps after the constant: ``root`` and ``own`` such
        that their covariance is ``root @ root.T + diag(own)``."""
        axes, own = self.covariance
        roots = [axes[:1]] * constant + [
            e.term.at_nodes(axes[e.coefficients])
            if e.coefficients.start < len(axes)
            else np.zeros((e.term.n_nodes, axes.shape[1]))
            for e in effects
        ]
        owns = [own[:1]] * constant + [
            own[e.coefficients] if e.term.levels else np.zeros(e.term.n_nodes) for e in effects
        ]
        return np.vstack(roots), np.concatenate(owns)

    def std_errors(self, effect: Effect) -> Array:
        """Of a centred effect at its nodes."""
        (root, own), shares = self.root([effect]), effect.shares
        root -= shares @ root
        return np.sqrt(np.vecdot(root, root) + own * (1 - 2 * shares) + own @ shares**2)
