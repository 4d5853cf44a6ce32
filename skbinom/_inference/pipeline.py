"""The route from the user's table to the model matrix, treated as a black box."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.linalg.matrix import Bordered, as_matrix
from .._estimators.linear import LinearClassifier
from .._input.features import is_polars, read_features
from .._input.tables import as_table, take_rows, to_pandas
from .._typing import Array

# Effects push changed copies of the table through the pipeline as dense matrices.
_MAX_CELLS = 100_000_000


def output_names(steps: list[Any], estimator: Any) -> list[str]:
    """The names of the columns that reach the estimator, as far as the steps give them."""
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    names = getattr(steps[0], "feature_names_in_", None) if steps else None
    try:
        for step in steps:
            if not hasattr(step, "fit_resample"):
                names = step.get_feature_names_out(names)
    except (AttributeError, ValueError):
        names = None
    if names is None:
        return [f"x{j}" for j in range(estimator.n_features_in_)]
    return [str(name) for name in names]


def nested(step: Any) -> Iterator[Any]:
    """A fitted transformer and all those inside it."""
    yield step
    for attribute in ("steps", "transformers_", "transformer_list"):
        for entry in vars(step).get(attribute, ()) if hasattr(step, "__dict__") else ():
            yield from nested(entry[1])


@dataclass
class Route:
    """The training table, and the fitted steps that lead from it to a linear classifier."""

    steps: list[Any]
    estimator: LinearClassifier
    X: Any

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    @cached_property
    def names(self) -> list[str]:
        """Of the model's columns."""
        return output_names(self.steps, self.estimator)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The training table, whatever its kind."""
        self._check_size()
        return to_pandas(self.X.toarray() if sparse.issparse(self.X) else self.X).reset_index(
            drop=True
        )

    def _check_size(self) -> None:
        X = as_table(self.X)
        cells = X.shape[0] * max(int(np.prod(X.shape[1:])), self.estimator.n_features_in_)
        if cells > _MAX_CELLS:
            raise ValueError(
                f"Following input variables needs dense tables of {cells:,} cells, and the limit "
                f"is {_MAX_CELLS:,}. Use coefficients(), or pass terms= for tests."
            )

    def matrix(self, rows: Array, changes: dict[Any, Any] | None = None) -> Array:
        """A column of ones and the model's columns, for training rows with some inputs changed."""
        if not self.steps or not changes:
            is_all = not changes and np.array_equal(rows, np.arange(len(self._whole)))
            z = self._whole if is_all else self._whole[rows]
            for name, values in (changes or {}).items():
                z[:, 1 + self.inputs.columns.get_loc(name)] = values
            return z
        table = self.inputs.iloc[rows].reset_index(drop=True)
        for name, values in changes.items():
            column = pd.Series(np.broadcast_to(values, len(rows)))
            same_kind = column.dtype.kind != "f" or table[name].dtype.name in ("category", "object")
            table[name] = column.astype(table[name].dtype) if same_kind else column
        return self._with_ones(self._like_training(table, rows, changes))

    @cached_property
    def _whole(self) -> Array:
        self._check_size()
        return self._with_ones(self.X)

    def _with_ones(self, X: Any) -> Array:
        return Bordered(as_matrix(read_features(self.transform(X)).x), True, slice(None)).toarray()

    def _like_training(self, table: pd.DataFrame, rows: Array, changed: dict[Any, Any]) -> Any:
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
