"""Rows and columns of whatever kind of table the user has."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Array
from .dask.partitions import refuse_dask
from .features import is_polars
from .vectors import as_array


def as_table(X: Any) -> Any:
    """A frame, a CSR matrix or an array: something whose rows can be taken."""
    refuse_dask(X, "X")
    if sparse.issparse(X):
        return X.tocsr()
    return X if isinstance(X, pd.DataFrame | pd.Series) or is_polars(X) else as_array(X)


def take_rows(X: Any, rows: Array) -> Any:
    """Rows by position, in the same kind of table. None stays None."""
    if X is None:
        return None
    X = as_table(X)
    if isinstance(X, np.ndarray) and X.flags.c_contiguous:
        return X.take(rows, axis=0)
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def to_pandas(X: Any) -> pd.DataFrame:
    """The table as a pandas frame. Columns without names are called x0, x1 and so on."""
    refuse_dask(X, "X")
    if isinstance(X, pd.DataFrame):
        return X
    if is_polars(X):
        return pd.DataFrame({column.name: _from_polars(column) for column in X.get_columns()})
    if sparse.issparse(X):
        raise TypeError("X is sparse, and this needs its columns. Pass X.toarray().")
    values = as_array(X)
    if values.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {values.ndim}D array instead. Reshape your data to a row "
            "for each observation, or pass a data frame."
        )
    names = [f"x{j}" for j in range(values.shape[1])]
    return pd.DataFrame(values, columns=names, copy=False).infer_objects()


def _from_polars(column: Any) -> Any:
    if hasattr(column.dtype, "categories") and type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_numpy(), categories=column.dtype.categories.to_list())
    return column.cast(float).to_numpy() if column.dtype.is_decimal() else column.to_numpy()


def row_index(X: Any, length: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(length)
