"""A design whose parts stay on Dask's workers. A pass is the same function, run there."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import dask

from ..threads import numerics
from .basis import Basis
from .design import Block, Design, Part, add

# How many partitions' results one task adds up.
_FAN_IN = 16

Read: TypeAlias = Callable[..., list[Part]]


class DaskDesign(Design):
    """A partition is a tuple of lazy values, which `read` makes into parts anew in every pass."""

    in_memory = is_small = False

    def __init__(self, partitions: list[tuple], read: Read, pilot: Design, n_rows: int) -> None:
        self.partitions, self.read, self.n_rows, self.basis = partitions, read, n_rows, pilot.basis
        self.has_offset, self.is_sparse = pilot.has_offset, pilot.is_sparse
        self.pilot: Design | None = pilot
        """A sample of the rows, taken when they were first read."""

    def sum_stored(self, function: Callable[[Part], Any]) -> Any:
        task = dask.delayed(partial(_sum_partition, function, self.read))
        results = [task(*partition) for partition in self.partitions]
        while len(results) > _FAN_IN:
            groups = range(0, len(results), _FAN_IN)
            results = [dask.delayed(_add_some)(*results[k : k + _FAN_IN]) for k in groups]
        return _add_some(*dask.compute(*results))

    def rebased(self, basis: Basis) -> Design:
        return self._derived(("n_rows", "totals", "pilot", "guess"), basis=basis)

    def mapped(
        self, function: Callable[[Part, Block], list[Part]], drops_rows: bool = False
    ) -> Any:
        read = partial(_map_partition, function, self.basis, self.read)
        design = self._derived(("n_rows",), read=read, pilot=None)
        if drops_rows:
            design.n_rows = design.sum_stored(lambda part: len(part.successes)) or 0
        return design if design.n_rows else None

    def _derived(self, still_true: tuple[str, ...], **changes: Any) -> DaskDesign:
        always = {"partitions", "read", "basis", "has_offset", "is_sparse"}
        kept = vars(self).keys() & always.union(still_true)
        design = DaskDesign.__new__(DaskDesign)
        design.__dict__.update({name: vars(self)[name] for name in kept} | changes)
        return design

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
