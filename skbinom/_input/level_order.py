"""A categorical response whose own order names another event than the sorted order does."""

import warnings
from typing import Any

import narwhals as nw
import pandas as pd


def warn_of_level_order(y: Any, classes: list[Any]) -> None:
    """R's event is a factor's second level; scikit-learn's is the later in sorted order."""
    if [level for level in _declared_levels(y) if level in classes] == classes[::-1]:
        other, event = classes
        warnings.warn(
            f"The categories of y have {other!r} after {event!r}, but the event is {event!r}: as "
            "in all of scikit-learn, it is the later label in sorted order. To model "
            f"{other!r}, pass y == {other!r}.",
            stacklevel=7,
        )


def _declared_levels(y: Any) -> list[Any]:
    """The levels of a pandas categorical, a polars Enum or an ordered Arrow dictionary."""
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return y.dtype.categories.tolist()
    if getattr(getattr(y, "type", None), "ordered", False):
        return _declared_levels(y.to_pandas())
    if nw.dependencies.is_polars_series(y):
        dtype = nw.from_native(y, series_only=True).dtype
        return list(dtype.categories) if isinstance(dtype, nw.Enum) else []
    return []
