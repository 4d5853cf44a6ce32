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
from ._layout import report_unseen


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
        """The column in a dtype that formulaic reads as it did at fit."""
        values = table.column(name)
        if (missing := is_missing(values)).any():
            raise ValueError(f"Column {name!r} is missing {where(missing)}. Drop those rows.")
        if (known := self._levels(name)) is not None:
            if unseen := known.unseen(values):
                report_unseen(f"Column {name!r}", unseen, "raise")
            codes, is_ordered = known.codes(values), getattr(values, "is_ordered", False)
            if is_ordered or "categories" in self._state(name):
                return pd.Categorical.from_codes(codes, known.levels, is_ordered)
            return pd.Series(known.levels).to_numpy()[codes]
        if isinstance(values, Factor):
            return pd.Series(to_pandas_column(values), dtype=None if values.is_declared else object)
        return Column.learn(name, values).read(values)

    def _state(self, expression: str) -> dict[str, Any]:
        return self.model_spec.encoder_state.get(expression, (None, {}))[1]

    def _levels(self, name: str) -> Column | None:
        """Those of the column, if it or its ``C()`` is a factor."""
        pattern = rf"{re.escape(name)}|C\(`?{re.escape(name)}`?(,.*)?\)"
        for expression in self.model_spec.encoder_state:
            if re.fullmatch(pattern, expression) and "categories" in self._state(expression):
                return Column(name, "factor", tuple(self._state(expression)["categories"]))
        return None
