"""A `Formula` that was saved in format 1, which held formulaic's description of its columns.

That description can hold any Python code, so formulaic goes on evaluating it.
"""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning

from .._input.columns import Column
from .._input.tables import Table, to_pandas_column
from .._input.values import Factor, is_missing
from .._input.vectors import where
from .._typing import Array


@dataclass(frozen=True)
class SavedSpec:
    model_spec: Any
    variables: list[str]

    def matrix(self, table: Table) -> Array:
        if absent := [name for name in self.variables if name not in table.positions]:
            raise ValueError(f"The model needs the column(s) {absent}. Add them to X.")
        data = pd.DataFrame({name: self._column(table, name) for name in self.variables})
        with warnings.catch_warnings(action="error", category=DataMismatchWarning):
            try:
                with np.errstate(all="ignore"):
                    matrix = self.model_spec.get_model_matrix(data, context={}, output="numpy")
            except DataMismatchWarning as warning:
                raise ValueError(
                    f"A factor made from {self.variables} has a level that fit did not see. Drop "
                    "or recode those rows, or refit with them."
                ) from warning
        z = np.asarray(matrix, dtype=float)[:, int("Intercept" in self.model_spec.column_names) :]
        if (bad := ~np.isfinite(z).all(axis=1)).any():
            raise ValueError(f"The formula is NaN or infinite {where(bad)}. Drop those rows.")
        return z

    def _column(self, table: Table, name: str) -> Any:
        values = table.column(name)
        if (missing := is_missing(values)).any():
            raise ValueError(f"Column {name!r} is missing {where(missing)}. Drop those rows.")
        states = self.model_spec.encoder_state
        own = (s for expr, (_, s) in states.items() if re.fullmatch(_bare(name), expr))
        if levels := next((tuple(s["categories"]) for s in own if "categories" in s), None):
            column = Column(name, "factor", levels)
            if unseen := column.unseen(values):
                raise ValueError(
                    f"Column {name!r} has the level(s) {unseen[:10]}, which fit did not see. Drop "
                    "or recode those rows, or refit with them."
                )
            if name in states:
                return pd.Categorical.from_codes(column.codes(values), levels, _is_ordered(values))
            return pd.Index(levels)[column.codes(values)]
        if isinstance(values, Factor):
            return pd.Series(to_pandas_column(values), dtype=None if values.is_declared else object)
        return values.astype(
            {"i": np.int64, "u": np.int64, "f": float}.get(values.dtype.kind, values.dtype)
        )


def _bare(name: str) -> str:
    """The factors whose levels are the column's own values."""
    return rf"(C\(`?{re.escape(name)}`?(,.*)?\))|{re.escape(name)}"


def _is_ordered(values: Any) -> bool:
    return isinstance(values, Factor) and values.is_ordered
