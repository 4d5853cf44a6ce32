"""Dask collections as lists of partitions. Dask is imported only once one has been passed."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from typing import Any

import numpy as np
import pandas as pd

from .alignment import check_same_index, check_same_run, uniquely_indexed


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def refuse_dask(value: Any, name: str) -> None:
    if is_dask(value):
        raise TypeError(
            f"{name} is a Dask collection, which this call would have to gather. Only fits of "
            "BinomialGLMClassifier and FirthLogisticRegression with a Dask X, predictions, score, "
            f"and the deviance, Pearson and Brier metrics run on Dask. Pass {name}.compute()."
        )


def _row_counts(collection: Any) -> tuple[float, ...]:
    """Of each partition; NaN where unknown."""
    return (
        collection.chunks[0]
        if hasattr(collection, "chunks")
        else (np.nan,) * collection.npartitions
    )


def partitions(leader: Any, *others: Any) -> list[tuple[Any, ...]]:
    """For each partition of the leader's rows: it, and the same rows of the others, all lazy.

    Graphs are left unoptimised: columns of one source then share one read, and Dask does not
    merge the partitions of some arguments and not of others.
    """
    import dask

    if hasattr(leader, "chunks") and leader.ndim == 2:
        leader = leader.rechunk({1: -1})
    sizes = _row_counts(leader)
    known = not np.isnan(sizes).any()

    def pieces(value: Any) -> list[Any]:
        if value is None or np.ndim(value) == 0:
            return [value] * len(sizes)
        if not is_dask(value):
            if not known or len(value) != sum(sizes):
                raise ValueError(
                    "Found inconsistent numbers of samples, or partitions of unknown length, "
                    "beside an argument in memory. Pass Dask collections with the same partitions."
                )
            ends, rows = np.cumsum(sizes), getattr(value, "iloc", value)
            cut = [rows[end - size : end] for size, end in zip(sizes, ends, strict=True)]
            # Arguments in memory are matched by position, never by index.
            return [piece.reset_index(drop=True) for piece in cut] if rows is not value else cut
        if known and _row_counts(value) != sizes and sum(_row_counts(value)) == sum(sizes):
            value = value.rechunk({0: sizes})
        if len(_row_counts(value)) != len(sizes):
            raise ValueError(
                f"Found inconsistent partitions: {len(sizes)} and {len(_row_counts(value))}. Take "
                "all arguments from one Dask frame, or give them the same chunks of rows."
            )
        lazy = value.to_delayed(optimize_graph=False)
        return list(lazy.reshape(len(sizes), -1)[:, 0]) if isinstance(lazy, np.ndarray) else lazy

    arguments = (leader, *others)
    columns = list(map(pieces, arguments))
    lazy = [k for k, value in enumerate(arguments) if is_dask(value)]
    if check_same_run(
        [columns[k][0] for k in lazy],
        beside_memory=any(not is_dask(value) and np.ndim(value) for value in others),
        indexed=all(getattr(arguments[k], "known_divisions", False) for k in lazy),
    ):
        columns[0] = list(map(dask.delayed(uniquely_indexed), columns[0]))
    return list(zip(*columns, strict=True))


def compute_each(function: Callable[..., Any], rows: list[tuple[Any, ...]]) -> list[Any]:
    """A function's results on the partitions that have rows."""
    import dask

    task = dask.delayed(partial(_unless_empty, function))
    return [r for r in dask.compute(*(task(*row) for row in rows)) if r is not None]


def _unless_empty(function: Callable[..., Any], *pieces: Any) -> Any:
    check_same_index(pieces)
    return function(*pieces) if any(np.ndim(p) and p.shape[0] for p in pieces) else None


def lazy_table(
    function: Callable[..., pd.DataFrame], names: list[str], leader: Any, **others: Any
) -> Any:
    """A Dask frame of floats, from a function of each partition."""
    import dask
    import dask.dataframe as dd

    def table(first: Any, *rest: Any) -> pd.DataFrame:
        check_same_index((first, *rest))
        return function(first, **dict(zip(others, rest, strict=True))).astype(float)

    pieces = [dask.delayed(table)(*row) for row in partitions(leader, *others.values())]
    return dd.from_delayed(pieces, meta=pd.DataFrame(columns=names, dtype=float))


def lazy_on_dask(row_shape: tuple[int, ...], labels: bool = False) -> Callable[[Any], Any]:
    """Makes a prediction method return a lazy Dask array for a Dask ``X``."""

    def decorate(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        @wraps(method)
        def predict(self: Any, X: Any) -> Any:
            if not is_dask(X):
                return method(self, X)
            import dask
            import dask.array as da
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self)
            dtype = self.classes_.dtype if labels else np.dtype(float)
            # A copy, so that refitting the model does not change what was asked for.
            task = dask.delayed(
                partial(
                    _predict_partition,
                    copy(self),
                    method.__name__,
                    np.empty((0, *row_shape), dtype),
                )
            )
            pieces = zip(partitions(X), _row_counts(X), strict=True)
            return da.concatenate(
                [da.from_delayed(task(x), (size, *row_shape), dtype) for (x,), size in pieces]
            )

        return predict

    return decorate


def _predict_partition(model: Any, method: str, empty: Any, x: Any) -> Any:
    return getattr(model, method)(x) if x.shape[0] else empty
