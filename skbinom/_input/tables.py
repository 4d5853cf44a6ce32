"""Rows and columns of whatever kind of table the user has."""

from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from .._core.linalg.stored import Columns
from .._typing import Array
from .dask.partitions import refuse_dask
from .values import Factor, Values, read_values
from .vectors import as_array

# A frame with fewer cells is copied whole, which is quicker than visiting its columns.
_SMALL_FRAME = 2**19


class Table:
    """A pandas, polars or Arrow frame, an array or a sparse matrix, read only where asked."""

    def __init__(self, source: Any, names: list[str] | None) -> None:
        self.source, self.names = source, names
        self.shape: tuple[int, int] = source.shape
        _check_shape(self.shape)
        self._columns: dict[int, Values] = {}

    @cached_property
    def labels(self) -> list[str]:
        """The names of the columns, or x0, x1 and so on."""
        return self.names or [f"x{j}" for j in range(self.shape[1])]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {label: j for j, label in enumerate(self.labels)}

    def column(self, key: str | int) -> Values:
        """The values of a column, by label or position. They may be the caller's own memory."""
        j = self.positions[key] if isinstance(key, str) else key
        if j not in self._columns:
            self._columns[j] = read_values(self._stored(j), self.names[j] if self.names else j)
        return self._columns[j]

    def forget(self) -> None:
        """Free the columns that have been read."""
        self._columns.clear()

    def _stored(self, j: int) -> Any:
        X = self.source
        if isinstance(X, pd.DataFrame):
            return X[self.names[j]] if self.names else X.iloc[:, j]
        if isinstance(X, nw.DataFrame):
            return X.get_column(self.labels[j])
        return X[:, [j]].toarray()[:, 0] if sparse.issparse(X) else X[:, j]

    def numbers(self) -> Any:
        """An array, a CSR array or `Columns`, if every column holds numbers; otherwise None."""
        X = self.source
        if (isinstance(X, np.ndarray) and X.dtype.kind in "biuf") or sparse.issparse(X):
            return X
        if isinstance(X, pd.DataFrame) and (whole := _whole_frame(X, self.shape)) is not None:
            return whole
        columns = []
        for j in range(self.shape[1]):
            values = self.column(j)
            if isinstance(values, Factor) or values.dtype.kind in "mM":
                return None
            columns.append(values)
        return Columns(columns)


def read_table(X: Any) -> Table:
    if isinstance(X, Table):
        return X
    source = X if isinstance(X, pd.DataFrame) else as_table(X)
    if isinstance(source, np.ndarray):
        if source.dtype.kind in "SUT":
            _refuse_numbers_as_text(source)
        return Table(source, None)
    if isinstance(source, pd.DataFrame):
        return Table(source, column_names(source))
    if sparse.issparse(source):
        return Table(_canonical(source), None)
    if is_frame(source):
        frame = nw.from_native(source, eager_only=True)
        return Table(frame, frame.columns)
    return Table(source, None)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array, got {len(shape)}D array instead. Reshape your data to a row for "
            "each observation: X.reshape(-1, 1) for a single column, or frame[['name']]."
        )
    if not all(shape):
        raise ValueError(
            f"Found array with 0 {'feature' if shape[0] else 'sample'}(s) (shape={shape}) while a "
            "minimum of 1 is required. For a model with an intercept alone, pass a column of zeros."
        )


def _refuse_numbers_as_text(x: Array) -> None:
    """NumPy makes strings of numbers that share an array with strings, and they are no levels."""
    for j, column in enumerate(x.T if x.ndim == 2 else ()):
        if pd.notna(pd.to_numeric(column.astype(str).astype(object), errors="coerce")).all():
            raise ValueError(
                f"Column {j} of X holds strings that spell numbers. Pass a data frame, or an array "
                "of dtype object, so that each column keeps its own type."
            )


def check_columns(estimator: Any, table: Table) -> None:
    """Raise or warn as scikit-learn does, unless the table has the columns that ``fit`` saw."""
    known = vars(estimator).get("feature_names_in_")
    names = None if known is None else known.tolist()
    if table.names != names or table.shape[1] != estimator.n_features_in_:
        header = pd.DataFrame(np.zeros((1, table.shape[1])), columns=table.names)
        validate_data(estimator, header, reset=False, skip_check_array=True)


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


def _whole_frame(X: pd.DataFrame, shape: tuple[int, int]) -> Any:
    """The frame as one matrix, where that is free or quicker than going column by column."""
    dtypes = set(X.dtypes.tolist())
    if all(isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes):
        if shape[0] * shape[1] < _SMALL_FRAME:
            return X.to_numpy(dtype=float)
        if np.shares_memory(X.iloc[:1].to_numpy(), X.iloc[:1, -1].to_numpy()):
            return X.to_numpy()
    if all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return _canonical(X.sparse.to_coo())
    return None


def _canonical(X: Any) -> Any:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass the real part of X.")
    x = sparse.csr_array(X, dtype=float)
    if not x.has_canonical_format:
        # SciPy would sort the caller's arrays in place.
        x = x.copy()
        x.sum_duplicates()
    return x


def is_polars(X: Any) -> bool:
    return nw.dependencies.is_polars_dataframe(X) or nw.dependencies.is_polars_series(X)


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a data frame of pandas, polars, Arrow or the like."""
    return not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X)


def as_table(X: Any) -> Any:
    """A frame, a CSR matrix or an array: something whose rows can be taken."""
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        return X
    refuse_dask(X, "X")
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, pd.DataFrame | pd.Series) or is_frame(X) or is_polars(X):
        return X
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError("X is a LazyFrame. Pass X.collect().")
    if hasattr(X, "to_struct_array"):
        import pyarrow

        return pyarrow.table(X)
    array = as_array(X)
    # NumPy would turn the numbers in a list of mixed rows into strings.
    return np.array(X, dtype=object) if array.dtype.kind == "U" and array is not X else array


def take_rows(X: Any, rows: Array) -> Any:
    """Rows by position, in the same kind of table. None stays None."""
    if X is None:
        return None
    X = as_table(X)
    if isinstance(X, np.ndarray) and X.flags.c_contiguous:
        return X.take(rows, axis=0)
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return nw.from_native(X, eager_only=True)[rows, :].to_native() if is_frame(X) else X[rows]


def take_columns(table: Table, mask: Array) -> Any:
    """Some of the columns, in the same kind of table."""
    X, columns = table.source, np.flatnonzero(mask)
    if isinstance(X, nw.DataFrame):
        return X[:, columns.tolist()].to_native()
    return X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]


def to_pandas(X: Any) -> pd.DataFrame:
    """The table as a pandas frame. Columns without names are called x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        return X
    if sparse.issparse(X):
        raise TypeError("X is sparse, and this needs its columns. Pass X.toarray().")
    table = read_table(X)
    if isinstance(table.source, np.ndarray):
        return pd.DataFrame(table.source, columns=table.labels, copy=False).infer_objects()
    return pd.DataFrame({name: to_pandas_column(table.column(name)) for name in table.labels})


def to_pandas_column(values: Values) -> Any:
    if not isinstance(values, Factor):
        return values
    if not values.is_declared:
        return values.labels()
    return pd.Categorical.from_codes(values.codes, list(values.levels), values.is_ordered)


def row_index(X: Any, length: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(length)
