"""Terms smoothed on some rows, from wherever an earlier fit left them."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..linalg.matrix import Matrix
from ..model.family import Family
from .backfit import Backfit
from .data import Data
from .matrix import Interpolation
from .sizes import backfitted
from .smoothing import Prior, degrees_of_freedom, smooth
from .terms import State, Term


class Stage:
    """Terms, smoothed on some rows. The first is the intercept."""

    def __init__(
        self, family: Family, data: Data, states: Sequence[State], smooths: bool = True
    ) -> None:
        self.family, self.data, self.terms = family, data, [state.term for state in states]
        apart = backfitted(self.terms, len(data.successes))
        self.backfit = Backfit([state for state in states if state.term in apart], data.columns)
        joint = [state for state in states if state.term not in apart]
        self.z = Interpolation([state.term for state in joint], data.columns, len(data.successes))
        # A fit needs only the products that an Interpolation has.
        self.block = Block(cast(Matrix, self.z), data.successes, data.failures, data.offset)
        coefficients, logs = (np.concatenate([state[k] for state in joint]) for k in (1, 2))
        prior = Prior(self.z.terms)
        self.fit = smooth(family, self.block, self.backfit, prior, coefficients, logs, smooths)

    def states(self, shrinkage: Callable[[Term], float] | None = None) -> list[State]:
        """In the terms' order. The variances of those in ``z`` are divided by any ``shrinkage``."""
        working, z = self.fit.working, self.z
        found = {state.term: state for state in self.backfit.states}
        for term, at, own in zip(z.terms, z.slices, working.prior.slices, strict=True):
            logs = working.log_variances[own] - (np.log(shrinkage(term)) if shrinkage else 0)
            found[term] = State(term, self.fit.coefficients[at], logs)
        return [found[term] for term in self.terms]

    def edf(self) -> dict[Term, float]:
        """Each term's effective degrees of freedom."""
        each = degrees_of_freedom(self.fit.working.factor, self.fit.working.precision)
        found = {term: each[at] for term, at in zip(self.z.terms, self.z.slices, strict=True)}
        for k, state in enumerate(self.backfit.states):
            found[state.term] = 1 - self.posterior_variances(k) / np.exp(state.log_variances[0])
        return {term: max(float(own.sum()), 0.0) for term, own in found.items()}

    def posterior_variances(self, k: int) -> Array:
        """Of the levels of a backfitted term, given the other terms."""
        precision = np.exp(-self.backfit.states[k].log_variances[0])
        return 1 / (self.backfit.information(k, self.fit.rows) + precision)
