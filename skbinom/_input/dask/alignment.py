"""Whether several Dask collections hold the same rows in the same order.

A merge, a sort or a ``set_index`` shuffles the rows. On a cluster, a shuffle orders its output
by input partition and so repeats itself. Without one it goes through the disk, and each run
leaves the rows of a partition in another order. A merge also numbers the rows anew, so the index
cannot show the difference. Only the task graph can, by whether the arguments share one run.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# Dask names a persisted partition after its last operations, and abbreviates many as "fused".
# All that is left of a shuffle is then a name that does not begin with a source's.
_MAY_HAVE_BEEN_SHUFFLED = re.compile(r"(?!read|from).*(shuffle|merge|join|fused|repartition)")
_REMEDY = (
    "Take X, y and any weights as columns of one Dask frame. To keep them in memory, or to make "
    "arrays of them after a merge or a sort, first call table = table.persist()."
)


class _Ancestry(NamedTuple):
    """Where the rows of a partition come from, back to the last task that may reorder them."""

    partitions: set[tuple]
    shuffles: set[tuple]
    """The outputs of shuffles, which run again whenever they are read."""
    persisted: set[tuple]
    """The persisted partitions that may have come from a shuffle."""

    @classmethod
    def of(cls, piece: Any) -> _Ancestry:
        from dask.core import get_dependencies

        graph, seen, waiting = dict(piece.dask), set(), [piece.key]
        shuffles, persisted = set(), set()
        while waiting:
            if (key := waiting.pop()) in seen:
                continue
            seen.add(key)
            name, value = str(key[0] if isinstance(key, tuple) else key), graph[key]
            is_array = isinstance(value, np.ndarray)
            if isinstance(value, pd.DataFrame | pd.Series) or (is_array and "-values-" in name):
                if _MAY_HAVE_BEEN_SHUFFLED.match(name):
                    persisted.add(key)
            elif name.startswith("diskshuffle"):
                shuffles.add(key)
            elif not is_array:
                waiting += get_dependencies(graph, key)
        return cls({key for key in seen if isinstance(key, tuple)}, shuffles, persisted)

    def agrees_with(self, other: _Ancestry) -> bool:
        """Whether the order of the rows is repeatable in both, or was settled once for both."""
        ours, theirs = self.shuffles | self.persisted, other.shuffles | other.persisted
        related = not self.partitions.isdisjoint(other.partitions)
        return not (ours or theirs) or (related and (ours <= theirs or theirs <= ours))


def check_same_run(pieces: Sequence[Any], beside_memory: bool, indexed: bool) -> bool:
    """Refuse collections whose rows may be out of step, given the first partition of each.

    ``beside_memory`` says that there is also an argument in memory, and ``indexed`` that every
    collection has known divisions. Returns whether it is left to the index to identify the rows.
    """
    if len(pieces) + beside_memory < 2:
        return False
    first, *others = map(_Ancestry.of, pieces)
    doubtful = not all(map(first.agrees_with, others))
    if (doubtful and not indexed) or (first.shuffles and beside_memory):
        raise _computed_apart()
    return doubtful


def uniquely_indexed(piece: Any) -> Any:
    """A partition whose index has to identify its rows."""
    if not piece.index.is_unique:
        raise _computed_apart()
    return piece


def check_same_index(pieces: Sequence[Any]) -> None:
    """Refuse partitions of frames whose indexes show that they hold different rows."""
    indexes = [piece.index for piece in pieces if isinstance(piece, pd.DataFrame | pd.Series)]
    for index in indexes[1:]:
        if len(index) != len(indexes[0]) or index.equals(indexes[0]):
            continue
        # An index that merely counts the rows says nothing, unless the other reorders it.
        counts_rows = any(each.equals(pd.RangeIndex(len(index))) for each in (index, indexes[0]))
        if not counts_rows or index.isin(indexes[0]).all():
            raise ValueError(
                "The Dask arguments hold different rows, or hold their rows in different orders: "
                f"their indexes differ within a partition. {_REMEDY}"
            )


def _computed_apart() -> ValueError:
    return ValueError(
        "The arguments may hold their rows in different orders. They were computed apart, and "
        f"Dask orders the rows anew each time that it runs a merge or a sort. {_REMEDY}"
    )
