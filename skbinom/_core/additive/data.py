"""The rows that an additive model is fitted to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array


class Data(NamedTuple):
    """Distinct rows, each of which has trials."""

    columns: Sequence[Any]
    """Floats for a number, codes for a factor, and a CSR array for a `Plain` term."""
    successes: Array
    failures: Array
    offset: Array | None
    repeats: Array
    """How often each row was observed. Copies and sampling weights do not count."""

    @property
    def trials(self) -> Array:
        return self.successes + self.failures

    def take(self, rows: Array) -> Data:
        offset = None if self.offset is None else self.offset[rows]
        columns = [column[rows] for column in self.columns]
        return Data(columns, self.successes[rows], self.failures[rows], offset, self.repeats[rows])

    def scaled(self, of_failures: float, of_successes: float) -> Data:
        if of_failures == of_successes == 1:
            return self
        # Rounding makes weights that cancel give exactly 1, and so the same knots.
        failures = (of_failures * self.failures).astype(np.float32).astype(float)
        successes = (of_successes * self.successes).astype(np.float32).astype(float)
        return self._replace(successes=successes, failures=failures)

    def shifted(self, eta: Array) -> Data:
        return self._replace(offset=eta if self.offset is None else self.offset + eta)


class Ranked(NamedTuple):
    """A column as positions among its distinct values."""

    values: Array
    ranks: Array

    @classmethod
    def of(cls, column: Array) -> Ranked:
        values, ranks = np.unique(comparable(column), return_inverse=True)
        return cls(values, ranks.astype(np.int32))


def comparable(column: Array) -> Array:
    """With infinity for a missing number, which then equals itself and is in no finite interval."""
    return np.nan_to_num(column, nan=np.inf)
