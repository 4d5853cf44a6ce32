"""A design whose parts stay on Dask's workers. A pass is the same function, run there."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask

from ..._typing import Array
from ..threads import numerics
from .basis import Basis
from .design import Block, Design, Part, add

# How many partitions' results one task adds up.
_FAN_IN = 16

type Read = Callable[..., list[Part]]


class Partitions(NamedTuple):
    """Rows on the workers. Each partition is a tuple of lazy values, read anew in every pass."""

    lazy_values: list[tuple]
    read: Read
    n_rows: int
    has_offset: bool
    is_sparse: bool

    def sum(self, function: Callable[[Part], Any]) -> Any:
        """Of a function's results on every part; None if there is no part."""
        task = dask.delayed(partial(_sum_partition, function, self.read))
        results = [task(*partition) for partition in self.lazy_values]
        while len(results) > _FAN_IN:
            groups = range(0, len(results), _FAN_IN)
            results = [dask.delayed(_add_some)(*results[k : k + _FAN_IN]) for k in groups]
        return _add_some(*dask.compute(*results))


class DaskDesign(Design):
    """``totals``, if they are known, save a pass."""

    in_memory = is_small = False

    def __init__(
        self,
        rows: Partitions,
        basis: Basis,
        totals: tuple[float, float] | None = None,
        pilot: Design | None = None,
        guess: Array | None = None,
    ) -> None:
        self.rows, self.basis, self.pilot, self.guess = rows, basis, pilot, guess
        self.n_rows, self.has_offset, self.is_sparse = rows.n_rows, rows.has_offset, rows.is_sparse
        self._known_totals = totals
        if totals is not None:
            self.totals = totals

    def sum_stored(self, function: Callable[[Part], Any]) -> Any:
        return self.rows.sum(function)

    def rebased(self, basis: Basis) -> Design:
        rows = self.rows._replace(has_offset=self.has_offset)
        return DaskDesign(rows, basis, self._known_totals, self.pilot, self.guess)

    def mapped(
        self, function: Callable[[Part, Block], list[Part]], drops_rows: bool = False
    ) -> Any:
        read = partial(_map_partition, function, self.basis, self.rows.read)
        rows = self.rows._replace(read=read, has_offset=self.has_offset)
        if drops_rows:
            rows = rows._replace(n_rows=rows.sum(lambda part: len(part.successes)) or 0)
        return DaskDesign(rows, self.basis) if rows.n_rows else None

    def __getstate__(self) -> dict[str, Any]:
        # A block's function may refer to its design, and must not take the graph to the workers.
        return {"basis": self.basis}


def _add_some(*results: Any) -> Any:
    present = [result for result in results if result is not None]
    return add(present) if present else None


def _sum_partition(function: Callable[[Part], Any], read: Read, *partition: Any) -> Any:
    with numerics(threads=False):
        return _add_some(*map(function, read(*partition)))


def _map_partition(
    function: Callable[[Part, Block], list[Part]], basis: Basis, read: Read, *partition: Any
) -> list[Part]:
    return _sum_partition(lambda part: function(part, part.load(basis)), read, *partition) or []
