"""A term that is a list of rules: each adds its coefficient where all its conditions hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._typing import Array
from ..linalg.matrix import chunks
from ..threads import thread_map
from .data import comparable
from .matrix import compiled_loops
from .terms import Strand, Term

_PART = 2**14


@dataclass(frozen=True, eq=False)
class Rules(Term):
    """The mean of a few lists, which were fitted to different rows. Each list is a node."""

    conditions: Array
    """As in `rule_loops`, with positions among ``inputs`` for the columns."""
    coefficients: Array
    """A row for each rule, and a column for each list."""
    shares: Array
    """The share of the training rows for which each rule holds."""

    @classmethod
    def of(
        cls, inputs: Sequence[int], conditions: Array, coefficients: Array, columns: Sequence[Any]
    ) -> Rules:
        """With equal rules merged, and only the ``inputs`` that some rule reads."""
        conditions, inverse = np.unique(conditions, axis=0, return_inverse=True)
        merged = np.zeros((len(conditions), coefficients.shape[1]))
        np.add.at(merged, inverse, coefficients)
        is_used = conditions[..., 0] >= 0
        read, conditions[is_used, 0] = np.unique(conditions[is_used, 0], return_inverse=True)
        inputs = tuple(inputs[int(k)] for k in read)
        rules = cls(inputs, (), None, {}, conditions, merged, np.zeros(len(merged)))
        return replace(rules, shares=rules._sums(columns)[1])

    @property
    def n_nodes(self) -> int:
        return self.coefficients.shape[1]

    def count_strands(self, columns: Sequence[Any]) -> int:
        return self.n_nodes

    def strands(self, columns: Sequence[Any]) -> Iterator[Strand]:
        for k, sums in enumerate(self._sums(columns)[0]):
            yield k, sums - self.shares @ self.coefficients[:, k], 0.0

    def _sums(self, columns: Sequence[Any]) -> tuple[Array, Array]:
        """Each list's sum at each row, and the share of the rows for which each rule holds."""
        n_rows = len(columns[self.inputs[0]])

        def of_part(rows: slice) -> tuple[Array, Array]:
            x = np.array([comparable(columns[j][rows]) for j in self.inputs], dtype=float)
            sums, counts = np.zeros((self.n_nodes, x.shape[1])), np.zeros(len(self.conditions))
            compiled_loops().add_rules(x, self.conditions, self.coefficients, sums, counts)
            return sums, counts

        sums, counts = zip(*thread_map(of_part, chunks(n_rows, 1, _PART)), strict=True)
        return np.hstack(sums), np.sum(counts, axis=0) / n_rows
