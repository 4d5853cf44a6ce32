"""The way from the user's table to the model matrix, treated as a black box."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.linalg.matrix import Bordered, Dense, Matrix, as_matrix
from .._estimators.linear import LinearClassifier
from .._input.features import is_polars
from .._input.tables import take_rows, to_pandas
from .._typing import Array
from .pipeline import output_names

# A sparse table is made dense before one of its columns is changed: 0.8 GB at this size.
_MAX_CELLS = 100_000_000


@dataclass
class Preprocessing:
    """The training table, and the fitted steps that lead from it to a model's columns."""

    steps: list[Any]
    X: Any
    encode: Callable[[Any], Matrix]
    """The estimator's own last step: its columns, from what the other steps make."""
    names: list[str]
    """Of the model's columns."""
    offset: int | None = None
    terms: Mapping[str, Sequence[int]] | None = None
    """The columns of each term, if the estimator made them itself."""
    sources: Mapping[Any, Sequence[int]] | None = None
    """The columns that each of the estimator's inputs feeds, if it knows."""
    is_plain: bool = False
    """Whether the model's columns are the table's own."""

    @classmethod
    def of(cls, steps: list[Any], estimator: LinearClassifier, X: Any) -> Preprocessing:
        def encode(table: Any) -> Matrix:
            return as_matrix(estimator._read_new(table).x)

        names = output_names(steps, estimator)
        return cls(steps, X, encode, names, estimator._offset, is_plain=not steps)

    def transform(self, X: Any) -> Any:
        """What reaches the estimator."""
        for step in self.steps:
            X = step.transform(X)
        return X

    @cached_property
    def transformed(self) -> Any:
        return self.transform(self.X)

    @cached_property
    def matrix(self) -> Matrix:
        """A column of ones and the model's columns, for the training table."""
        return Bordered(self.encode(self.transformed), True, slice(None))

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        return self.matrix.extremes()

    @cached_property
    def spreads(self) -> Array:
        """The range of each column of `matrix`, or 1 if it has none."""
        low, high = self.extremes
        return np.where(high > low, high - low, 1.0)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The training table, whatever its kind."""
        X = self.X
        if sparse.issparse(X):
            if (cells := X.shape[0] * X.shape[1]) > _MAX_CELLS:
                raise ValueError(
                    f"Following input variables needs a dense table of {cells:,} cells, and the "
                    f"limit is {_MAX_CELLS:,}. Use coefficients(), or pass terms= for tests."
                )
            X = X.toarray()
        return to_pandas(X).reset_index(drop=True)

    @cached_property
    def input_names(self) -> list[Any]:
        if isinstance(self.X, pd.DataFrame):
            return self.X.columns.tolist()
        return self.names if self.is_plain else self.inputs.columns.tolist()

    def column(self, name: Any) -> Array:
        """One input, with NaN or None where it is missing."""
        if not self.is_plain:
            return self.inputs[name].to_numpy(na_value=np.nan)
        unit = np.zeros(self.matrix.shape[1])
        unit[1 + self.input_names.index(name)] = 1.0
        return self.matrix.times(unit)

    def changed(self, rows: Array, changes: Mapping[Any, Array], columns: Array) -> Matrix:
        """Some columns of `matrix`, for training rows in which some inputs have new values."""
        if self.is_plain:
            return Dense(np.array([changes[self.input_names[j - 1]] for j in columns], float).T)
        table = self.inputs.take(rows).reset_index(drop=True)
        for name, values in changes.items():
            column, dtype = pd.Series(values).infer_objects(), table[name].dtype
            is_fractional = column.dtype.kind == "f" and dtype.name != "category"
            table[name] = column if is_fractional else column.astype(dtype)
        encoded = self.encode(self.transform(self._like_training(table, rows, changes)))
        return Bordered(encoded, False, columns - 1)

    def _like_training(self, table: pd.DataFrame, rows: Array, changed: Any) -> Any:
        if isinstance(self.X, pd.DataFrame):
            return table
        if sparse.issparse(self.X):
            return sparse.csr_array(table.to_numpy(dtype=float))
        if not is_polars(self.X):
            return table.to_numpy()
        frame = take_rows(self.X, rows)
        for name in changed:
            dtype = float if table[name].dtype.kind == "f" else frame[name].dtype
            values = table[name].astype(object).where(table[name].notna(), None).tolist()
            frame = frame.with_columns(type(frame[name])(name, values, dtype=dtype))
        return frame


def dense(matrix: Matrix) -> Array:
    """A few columns as an array, without writing out the wider matrix that they are part of."""
    return matrix.z if isinstance(matrix, Dense) else matrix.times(np.eye(matrix.shape[1]))
