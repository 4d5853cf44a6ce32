"""``X`` as arrays, sparse matrices and data frames, read without a copy where it is large."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.data.basis import Basis
from .._core.data.design import row_blocks
from .._core.linalg.matrix import Columns, as_matrix
from .._typing import Array
from .dask.partitions import refuse_dask
from .vectors import as_array, as_floats

_ENCODE = "Encode it first, for example with scikit-learn's OneHotEncoder or skbinom.Formula."
# A frame with fewer cells is copied whole, which is quicker than visiting its columns.
_SMALL_FRAME = 2**19


class Features(NamedTuple):
    x: Any
    """An array of numbers, a CSR array or `Columns`."""
    names: list[str] | None

    def label(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]


def is_polars(X: Any) -> bool:
    return type(X).__module__.partition(".")[0] == "polars"


def read_features(X: Any) -> Features:
    """The numbers of ``X``. Whether they are finite shows in the first pass over them."""
    refuse_dask(X, "X")
    names = None
    if isinstance(X, pd.DataFrame):
        names, x = column_names(X), _from_pandas(X)
    elif is_polars(X) and hasattr(X, "get_columns"):
        names, x = X.columns, _from_polars(X)
    elif sparse.issparse(X):
        x = _from_sparse(X)
    else:
        x = as_array(X)
        if x.dtype.kind not in "biuf":
            x = _from_objects(x)
    if len(x.shape) != 2:
        raise ValueError(
            f"Expected 2D array, got {len(x.shape)}D array instead. Reshape your data to a row for "
            "each observation: X.reshape(-1, 1) for a single column, or frame[['name']]."
        )
    for count, what in zip(x.shape, ("sample", "feature"), strict=True):
        if not count:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={x.shape}) while a minimum of 1 is required. "
                "For a model with an intercept alone, pass a column of zeros."
            )
    return Features(x, names)


def column_names(frame: pd.DataFrame) -> list[str] | None:
    """The names, if they are strings; as in scikit-learn, other columns go by position."""
    names = frame.columns.tolist()
    strings = sum(isinstance(name, str) for name in names)
    if 0 < strings < len(names):
        raise TypeError(
            "Some column names of X are strings and some are not. Make them all strings with "
            "X.columns = X.columns.astype(str)."
        )
    if strings and len(set(names)) < len(names):
        twice = frame.columns[frame.columns.duplicated()].unique().tolist()
        raise ValueError(f"X has duplicate column names: {twice}. Rename or drop the copies.")
    return names if strings else None


def _from_objects(x: Array) -> Array:
    if x.ndim == 2 and x.dtype.kind in "OSUT":
        for j, column in enumerate(x.T):
            if (text := next((v for v in column if isinstance(v, str | bytes)), None)) is not None:
                raise ValueError(f"Column {j} of X holds strings, such as {str(text)!r}. {_ENCODE}")
    return as_floats(x, "X")


def _from_sparse(X: Any) -> Any:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass the real part of X.")
    x = sparse.csr_array(X, dtype=float)
    if not x.has_canonical_format:
        # SciPy would sort the caller's arrays in place.
        x = x.copy()
        x.sum_duplicates()
    return x


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "biuf" and isinstance(dtype, np.dtype)


def _from_pandas(X: pd.DataFrame) -> Any:
    dtypes = set(X.dtypes.tolist())
    if not X.size:
        return np.empty(X.shape)
    if all(map(_is_number, dtypes)):
        if X.size < _SMALL_FRAME:
            return X.to_numpy(dtype=float)
        if np.shares_memory(X.iloc[:1].to_numpy(), X.iloc[:1, -1].to_numpy()):
            return X.to_numpy()
    if all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return _from_sparse(X.sparse.to_coo())
    return Columns([_pandas_column(name, column) for name, column in X.items()])


def _pandas_column(name: Any, column: pd.Series) -> Array:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # Numbered levels could be meant as a quantity or as a factor, unless there are two.
        if len(dtype.categories) > 2 or dtype.categories.dtype.kind not in "biuf":
            raise ValueError(
                f"Column {name!r} of X is categorical. {_ENCODE} If its levels are quantities, "
                "convert it with .astype(float)."
            )
        return column.astype(float).to_numpy()
    if dtype.kind in "biuf" and not isinstance(dtype, np.dtype):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return _numeric_column(name, column.to_numpy())


def _from_polars(X: Any) -> Any:
    if not X.width:
        return np.empty(X.shape)
    return Columns([_numeric_column(c.name, c.to_numpy()) for c in X.get_columns()])


def _numeric_column(name: Any, values: Array) -> Array:
    if values.dtype.kind == "O" and any(isinstance(v, str | bytes) for v in values):
        raise ValueError(f"Column {name!r} of X holds strings. {_ENCODE}")
    return values if _is_number(values.dtype) else as_floats(values, f"Column {name!r} of X")


def check_finite(features: Features) -> None:
    """Raise an error that points to the first entry that is missing, infinite or too large."""
    for rows in row_blocks(features.x):
        z = as_matrix(features.x[rows])
        with np.errstate(all="ignore"):
            faulty = np.flatnonzero(~(z.squares() < 1e290))
        if not faulty.size:
            continue
        column = faulty[0]
        values = Basis(False, faulty[:1]).matrix(features.x[rows]).toarray()[:, 0]
        row = np.argmax(np.nan_to_num(np.abs(values), nan=np.inf))
        place = f"in column {features.label(column)!r}, at row position {rows.start + row}"
        if np.isnan(values[row]):
            raise ValueError(
                f"Input X contains NaN {place}. Drop such rows, or fill them in with an imputer "
                "such as scikit-learn's SimpleImputer."
            )
        raise ValueError(
            f"Input X contains infinity or a value too large to square {place}. Drop such rows, "
            "or rescale or transform the column."
        )


def offset_column(offset: Any, features: Features, X: Any) -> int | None:
    """The position of the column that ``offset`` names or indexes."""
    if offset is None:
        return None
    width = features.x.shape[1]
    if isinstance(offset, str):
        if features.names is None:
            raise ValueError(
                f"offset={offset!r} is a name, but X has no column names. Pass the column's "
                "position, or a data frame; in a pipeline, call set_output(transform='pandas')."
            )
        if offset not in features.names:
            raise ValueError(
                f"offset={offset!r} is not a column of X. Use one of {features.names[:20]}."
            )
        return features.names.index(offset)
    if not isinstance(offset, Integral) or isinstance(offset, bool):
        raise TypeError(
            f"offset must be the name or position of a column of X, not {type(offset).__name__}. "
            "Add the values to X as a column, so that they are there when predicting too."
        )
    if not -width <= int(offset) < width:
        raise ValueError(f"offset={offset} is not a column of X. Use a position below {width}.")
    position = int(offset) % width
    if isinstance(X, pd.DataFrame) and offset in X.columns and X.columns[position] != offset:
        raise ValueError(
            f"offset={offset} is both a column's name and another column's position. Make the "
            "names strings with X.columns = X.columns.astype(str)."
        )
    return position
