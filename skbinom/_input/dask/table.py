"""A Dask ``X``: its columns, and the parts of a design that each partition makes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core.data.design import Part, parts_of
from ..._core.data.response import Response
from ..features import Features, read_features
from ..response import check_length
from .response import Coding


def header(X: Any) -> Any:
    """A table in memory with one row of zeros under the same columns, which must hold numbers."""
    if X.ndim != 2:
        raise ValueError("Expected a 2D Dask array or a Dask frame. Reshape your data.")
    if not hasattr(X, "columns"):
        return np.zeros((1, X.shape[1]))
    if factors := [name for name, dtype in X.dtypes.items() if _holds_levels(dtype)]:
        raise TypeError(
            f"The Dask frame has string or categorical columns, {factors[:10]}, and a fit on Dask "
            "takes only numbers. Encode them with dask.dataframe.get_dummies(X.categorize(), "
            "drop_first=True), or pass X.compute()."
        )
    return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)


def _holds_levels(dtype: Any) -> bool:
    # Objects may be numbers, and are left for each partition to judge.
    is_text = pd.api.types.is_string_dtype(dtype) and not pd.api.types.is_object_dtype(dtype)
    return is_text or isinstance(dtype, pd.CategoricalDtype)


class PartitionReader(NamedTuple):
    """Reads each partition of ``(X, y, sample_weight)`` as a part of the whole."""

    coding: Coding
    offset: int | None
    class_weights: tuple[float, float] | None

    def read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Features, Response, list[Part]]:
        features, response = read_features(X), self.coding.read(y, sample_weight)
        check_length(response, features.x.shape[0], "a partition of X")
        return features, response, parts_of(features.x, response, self.offset, self.class_weights)

    def parts(self, X: Any, y: Any, sample_weight: Any) -> list[Part]:
        return self.read(X, y, sample_weight)[2] if X.shape[0] else []
