"""Terms with too many levels for the Gram matrix, each fitted in turn to what the rest leave.

A term's levels share no row, so its own curvature is diagonal. Its covariance with other terms is
taken for zero, as in a mean-field approximation, which leaves the mode exact.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..model.family import Family, Rows
from .terms import State, log_bayes_factors

# The moves that a pass tries for a log variance, and that variance's normal prior.
_MOVES = np.array([0, -0.2, 0.2, -0.6, 0.6, -1.8, 1.8])
_MEAN, _SD = -3.0, 2.0
# Newton's method for one level does not overshoot by much within this step.
_LONGEST_STEP = 1.5


class Backfit:
    """The states of some terms, and each row's node in each."""

    def __init__(self, states: Sequence[State], columns: Sequence[Any]) -> None:
        self.states = list(states)
        self.nodes = [next(state.term.strands(columns))[0].astype(np.int32) for state in states]

    def eta(self) -> Any:
        return sum(s.coefficients[node] for s, node in zip(self.states, self.nodes, strict=True))

    def information(self, k: int, rows: Rows) -> Array:
        return np.bincount(self.nodes[k], rows.information, self.states[k].term.width)

    def sweep(
        self, family: Family, block: Block, rows: Rows, smooths: bool = False
    ) -> tuple[Rows, float]:
        """A Newton step for each term, after one for its variance if it ``smooths``.

        Returns the new rows, and about what the objective gained.
        """
        gain, states = 0.0, []
        for k, (term, old, log_variances) in enumerate(self.states):
            information = self.information(k, rows)
            totals = np.bincount(self.nodes[k], rows.score, term.width) + information * old
            if smooths:
                logs = log_variances[0] + _MOVES
                values = log_bayes_factors(totals**2, information, np.exp(logs)[:, None]).sum(1)
                values -= ((logs - _MEAN) / _SD) ** 2 / 2
                log_variances = np.full_like(log_variances, logs[values.argmax()])
            curvature = information + np.exp(-log_variances[0])
            step = np.clip(totals / curvature - old, -_LONGEST_STEP, _LONGEST_STEP)
            rows = family.at(block, rows.eta + step[self.nodes[k]])
            gain += curvature @ step**2 / 2
            states.append(State(term, old + step, log_variances))
        self.states = states
        return rows, gain
