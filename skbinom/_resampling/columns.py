"""Showing a table to a sampler that invents rows, and giving those rows the table's types."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._input.grouping import first_rows
from .._input.tables import to_pandas
from .._typing import Array

# Past this many levels in all, indicator columns are nearly all zeros, and are held sparse.
_DENSE_LEVELS = 200


class Encoding:
    """The columns of a dense table, as numbers and as factors.

    SMOTE and its kin draw lines between rows. A column of whole numbers, booleans or strings may
    be read as levels, so each new entry goes back to the nearest value that the column has.
    """

    def __init__(self, X: Any) -> None:
        self.X, self.frame = X, to_pandas(X)
        self.numbers: dict[int, Array] = {}
        self.codes: dict[int, Array] = {}
        for j, (_, column) in enumerate(self.frame.items()):
            if column.dtype.kind in "biuf":
                self.numbers[j] = column.to_numpy(dtype=float, na_value=np.nan)
            else:
                self.codes[j] = pd.factorize(column, use_na_sentinel=False)[0]

    def matrix(self) -> Any:
        """Each number as it is and each factor as indicators, in the order of the columns."""
        n, widths = len(self.frame), self._widths()
        blocks: list[Any] = [
            self.numbers[j][:, None]
            if j in self.numbers
            else sparse.csr_array((np.ones(n), (np.arange(n), self.codes[j])))
            for j in range(len(widths))
        ]
        if sum(widths) - len(self.numbers) > _DENSE_LEVELS:
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([b.toarray() if sparse.issparse(b) else b for b in blocks])

    def from_matrix(self, matrix: Any) -> Any:
        """Rows of `matrix`, or between them, as a table like ``X``."""
        columns, stops = [], np.cumsum(self._widths())
        matrix = sparse.csc_array(matrix) if sparse.issparse(matrix) else matrix
        for j, (start, stop) in enumerate(zip([0, *stops], stops, strict=False)):
            block = matrix[:, start:stop]
            if j in self.codes:
                columns.append(first_rows(self.codes[j])[np.ravel(block.argmax(axis=1))])
            else:
                columns.append(
                    self._number(j, (block.toarray() if sparse.issparse(block) else block)[:, 0])
                )
        return rebuilt(self.X, columns)

    def mixed(self) -> pd.DataFrame:
        """For samplers that know of factors: numbers as floats, which they would not truncate."""
        frame = self.frame.reset_index(drop=True)
        for j, values in self.numbers.items():
            frame.isetitem(j, values)
        for j, codes in self.codes.items():
            is_declared = isinstance(frame.dtypes.iloc[j], pd.CategoricalDtype)
            frame.isetitem(j, pd.Categorical(codes) if is_declared else self._as_text(j))
        return frame

    def _as_text(self, j: int) -> Array:
        """Codes as text, so that a sampler which takes them for numbers fails with the remedy."""
        remedy = f"list the column {self.frame.columns[j]} in categorical_features"
        texts = [f"{remedy} #{k:09}" for k in range(self.codes[j].max() + 1)]
        return np.array(texts, dtype=object)[self.codes[j]]

    def from_mixed(self, frame: pd.DataFrame) -> Any:
        """What a sampler made of `mixed`, as a table like ``X``."""
        columns = []
        for j, (_, column) in enumerate(frame.items()):
            if j in self.numbers:
                columns.append(self._number(j, column.to_numpy(dtype=float)))
            else:
                codes = np.array([int(str(value).rpartition("#")[2]) for value in column])
                columns.append(first_rows(self.codes[j])[codes])
        return rebuilt(self.X, columns)

    def _widths(self) -> list[int]:
        columns = range(self.frame.shape[1])
        return [self.codes[j].max() + 1 if j in self.codes else 1 for j in columns]

    def _number(self, j: int, values: Array) -> Array:
        known = self.numbers[j]
        if (known != np.floor(known)).any():
            return values.astype(float, copy=False)
        distinct, rows = np.unique(known, return_index=True)
        return rows[np.searchsorted((distinct[:-1] + distinct[1:]) / 2, values)]


def rebuilt(X: Any, columns: list[Array]) -> Any:
    """A table like ``X``. Floats are a column's values; integers say which of its rows to copy."""
    if isinstance(X, np.ndarray):
        table = np.empty((len(columns[0]), len(columns)), X.dtype)
        for j, new in enumerate(columns):
            table[:, j] = new if new.dtype.kind == "f" else X[new, j]
        return table
    frame = nw.from_native(X, eager_only=True)
    backend, series = nw.get_native_namespace(frame), {}
    for name, new in zip(frame.columns, columns, strict=True):
        if new.dtype.kind == "f":
            series[name] = new
        else:
            series[name] = nw.maybe_reset_index(frame.get_column(name)[new]).to_native()
    return nw.from_dict(series, backend=backend).to_native()
