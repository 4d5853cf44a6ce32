"""The input variables of a model: which columns each one moves, and how it can be changed."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.data.quantiles import weighted_quantiles
from .._input.features import Features
from .._typing import Array
from ..formula import Formula
from ..formula._recognition import Terms, grouped, one_hot_terms, read_terms
from .pipeline import Route, nested

# A numeric column that the pipeline accepts only at its own values is a factor, up to this many.
_MAX_LEVELS = 200
# So is one that it cuts into steps, if it has no more values than this.
_FEW_VALUES = 10


@dataclass(frozen=True)
class Variable:
    name: Any
    inputs: list[Any]
    """Its input columns: one, or the dummies of a factor that was encoded beforehand."""
    columns: Array
    """A mask of the model columns that it moves."""
    levels: list[Any] | None = None
    """For a factor, with the reference level first."""
    smooth: bool = False
    """Whether the model columns are differentiable in it."""

    def setting(self, values: Any) -> dict[Any, Any]:
        """The changes to the input table that give the variable these values."""
        if self.inputs == [self.name]:
            return {self.name: values}
        return {dummy: 1 * (np.asarray(values, dtype=object) == dummy) for dummy in self.inputs}


@dataclass
class Variables:
    """Found by changing one input column at a time and watching the model matrix."""

    route: Route
    features: Features
    trials: Array
    given_terms: Any

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.trials)

    @cached_property
    def moves(self) -> dict[Any, Array]:
        """For each input column that matters, a mask of the model columns that it moves."""
        inputs = self.route.inputs
        if not self.route.steps:
            return dict(zip(inputs, np.eye(inputs.shape[1], dtype=bool), strict=True))
        moves = self._probe(dict.fromkeys(inputs, self.rows))
        missing = inputs[list(moves)].isna().iloc[self.rows]
        if not missing.any(axis=None):
            return moves
        # An imputer can fill one variable in from the others, which is no effect of theirs.
        complete = {name: self.rows[~missing.drop(columns=[name]).any(axis=1)] for name in moves}
        return self._probe(
            {name: rows if rows.size else self.rows for name, rows in complete.items()}
        )

    def _probe(self, rows_of: dict[Any, Array]) -> dict[Any, Array]:
        moves, whole = {}, self.route.matrix(self.rows)
        for name, rows in rows_of.items():
            column = self.route.inputs[name]
            codes, values = pd.factorize(column, use_na_sentinel=False)
            # Every row gets another of the column's own values.
            others = np.asarray(values)[(codes[rows] + len(values) // 2) % len(values)]
            before, after = (
                whole[np.searchsorted(self.rows, rows)],
                self.route.matrix(rows, {name: others}),
            )
            moved = ~(np.abs(after - before) <= 1e-12 * np.abs(whole).max(axis=0)).all(axis=0)
            if moved.any():
                moves[name] = moved[1:]
        return moves

    @cached_property
    def terms(self) -> Terms:
        names, offset = self.route.names, self.route.estimator._offset
        if self.given_terms is not None:
            terms = read_terms(self.given_terms, names)
        elif not self.route.steps:
            terms = one_hot_terms(self.features, names)
        else:
            terms = grouped([self._term_of(j) for j in range(len(names))])
        terms = {term: [j for j in columns if j != offset] for term, columns in terms.items()}
        return {term: columns for term, columns in terms.items() if columns}

    @cached_property
    def _formula_terms(self) -> dict[str, str]:
        formulas = [s for step in self.route.steps for s in nested(step) if isinstance(s, Formula)]
        return {name: term for f in formulas for term, names in f.terms_.items() for name in names}

    def _term_of(self, column: int) -> str:
        name = self.route.names[column]
        # A ColumnTransformer puts its own name first.
        for start in range(name.count("__") + 1):
            if term := self._formula_terms.get(name.split("__", start)[-1]):
                return term
        sources = [str(source) for source, moved in self.moves.items() if moved[column]]
        return ":".join(sources) if 0 < len(sources) <= 3 else name

    @cached_property
    def all(self) -> dict[Any, Variable]:
        """Every variable that has a coefficient, in the order of the input table."""
        found, factor_of = {}, self._encoded_factors()
        fitted = np.arange(len(self.route.names)) != self.route.estimator._offset
        for name, moved in self.moves.items():
            if name in factor_of:
                found[factor_of[name].name] = factor_of[name]
            elif (moved & fitted).any() and (variable := self._describe(name, moved)):
                found[name] = variable
        return found

    def _encoded_factors(self) -> dict[Any, Variable]:
        """In a bare matrix, the terms whose columns are dummies, by each of those columns."""
        factors: dict[Any, Variable] = {}
        for term, columns in {} if self.route.steps else self.terms.items():
            if len(columns) == 1:
                continue
            dummies = self.route.inputs.iloc[self.rows, columns]
            marks = dummies.to_numpy(dtype=float)
            if np.isin(marks, (0, 1)).all() and marks.sum(axis=1).max() == 1:
                levels = ["reference"] * (not marks.any(axis=1).all()) + list(dummies)
                mask = np.isin(np.arange(len(self.route.names)), columns)
                factors |= dict.fromkeys(dummies, Variable(term, list(dummies), mask, levels))
        return factors

    def _describe(self, name: Any, moved: Array) -> Variable | None:
        """None for an input that never varies."""
        if not self.route.steps:
            x = self.route.matrix(self.rows)[:, 1 + moved.argmax()]
            is_flag = ((x == 0) | (x == 1)).all()
            variable = Variable(name, [name], moved, [0, 1] if is_flag else None, not is_flag)
            return variable if x.min() < x.max() else None
        column = self.route.inputs[name].iloc[self.rows].dropna()
        if column.nunique() < 2:
            return None
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.remove_unused_categories().cat.categories.tolist()
            return Variable(name, [name], moved, levels)
        distinct = column.drop_duplicates().infer_objects().sort_values()
        if distinct.dtype.kind not in "iuf" or set(distinct) == {0, 1}:
            return Variable(name, [name], moved, distinct.tolist())

        # Nudge the inner values by h and 2 h. A smooth route moves twice as far the second
        # time, a binned one not at all, and an encoder fails or jumps.
        inner = distinct.iloc[: -1 : len(distinct) // _MAX_LEVELS + 1]
        rows, x = inner.index.to_numpy(), inner.to_numpy(dtype=float)
        h = 1e-3 * np.diff(distinct.to_numpy(dtype=float))[:: len(distinct) // _MAX_LEVELS + 1]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                base = self.route.matrix(rows)
                once, twice = (self.route.matrix(rows, {name: x + k * h}) - base for k in (1, 2))
        except (ValueError, KeyError):
            return Variable(name, [name], moved, distinct.tolist())
        jumps = ~(np.abs(twice - 2 * once) <= 0.2 * np.abs(twice).max(axis=0)).all(axis=1)
        smooth = bool(once.any() and not jumps.any())
        if not smooth and len(distinct) <= (_MAX_LEVELS if jumps.all() else _FEW_VALUES):
            return Variable(name, [name], moved, distinct.tolist())
        return Variable(name, [name], moved, smooth=smooth)

    def get(self, name: Any, argument: str) -> Variable:
        if name not in self.all:
            raise ValueError(
                f"{argument} names {name!r}, which is not an input variable of the model. Use one "
                f"of {list(self.all)[:20]}."
            )
        return self.all[name]

    def present(self, *variables: Variable) -> Array:
        """The rows with trials in which none of these variables is missing."""
        if not self.route.steps:
            return self.rows
        columns = [name for variable in variables for name in variable.inputs]
        return self.rows[self.route.inputs[columns].notna().all(axis=1).to_numpy()[self.rows]]

    def values(self, variable: Variable, rows: Array) -> Array:
        """The variable in some rows: numbers, or the levels of a factor."""
        table = self.route.inputs[variable.inputs].iloc[rows]
        if variable.levels is None:
            return table.to_numpy(dtype=float)[:, 0]
        if variable.inputs == [variable.name]:
            return table.to_numpy(dtype=object)[:, 0]
        marks = table.to_numpy(dtype=float)
        dummies = np.array(variable.inputs, dtype=object)
        return np.where(marks.any(axis=1), dummies[marks.argmax(axis=1)], "reference")

    def typical(self, variable: Variable, shares: Any = (0.25, 0.5, 0.75)) -> list[Any]:
        """The levels of a factor, or quantiles of a number over the trials."""
        if variable.levels is not None:
            return variable.levels
        rows = self.present(variable)
        quantiles = weighted_quantiles(self.values(variable, rows), self.trials[rows], shares)
        return np.unique(quantiles).tolist()

    def usual(self, variable: Variable) -> Any:
        """The commonest level of a factor, or the median of a number, over the trials."""
        if variable.levels is None:
            return self.typical(variable, [0.5])[0]
        rows = self.present(variable)
        values = self.values(variable, rows)
        return max(variable.levels, key=lambda level: self.trials[rows] @ (values == level))

    def read_at(self, at: Any) -> dict[Any, list[Any]]:
        """The user's values for some variables, as a list for each."""
        if not isinstance(at, dict | None):
            raise TypeError("at must be a dict of variables and values, as in {'age': [20, 40]}.")
        stated = {}
        for name, values in (at or {}).items():
            variable, values = (
                self.get(name, "at"),
                list(np.atleast_1d(np.array(values, dtype=object))),
            )
            if variable.levels is None:
                values = pd.to_numeric(values, errors="coerce").astype(float).tolist()
                if not (values and np.isfinite(values).all()):
                    raise ValueError(f"at[{name!r}] is not a list of numbers. Give it one or more.")
            elif not values or any(value not in variable.levels for value in values):
                raise ValueError(f"at[{name!r}] has an unknown level. Use {variable.levels[:20]}.")
            else:
                values = [variable.levels[variable.levels.index(value)] for value in values]
            stated[name] = values
        return stated

    def matrix_at(self, grid: pd.DataFrame) -> Array:
        """Model rows for a table of variables' values; the others are as in one complete row."""
        complete = self.present(*self.all.values())
        rows = np.repeat(complete[0] if complete.size else self.rows[0], len(grid))
        changes: dict[Any, Any] = {}
        for name, values in grid.items():
            changes |= self.all[name].setting(values.to_numpy())
        return self.route.matrix(rows, changes)
