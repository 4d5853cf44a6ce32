"""The input variables of a model: which columns each one feeds, and what values it takes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.data.quantiles import weighted_quantiles
from .._core.data.response import Response
from .._input.features import read_features
from .._input.values import is_missing, to_factor
from .._typing import Array
from ..formula._recognition import grouped, one_hot_terms, read_terms
from .dependence import columns_fed, formula_terms, input_terms
from .labels import show
from .preprocessing import Preprocessing, dense
from .shapes import Band, Curve, Probe, Step, bands_of, curve_of

# A number that the model cuts into bands is a factor if it has no more values than this.
_FEW_VALUES = 10
QUARTILES = (0.25, 0.5, 0.75)
_FLAG = (Band("0", [0]), Band("1", [1]))


class Variable(NamedTuple):
    name: Any
    inputs: list[Any]
    """Its input columns: one, or the dummies of a factor that was encoded beforehand."""
    columns: Array
    """The columns of the model matrix that it feeds, where the ones are column 0."""
    levels: list[Any] | None = None
    """The values of a factor."""
    bands: Sequence[Band] = ()
    """What is compared, reference first. A variable that has a slope has none."""
    is_linear: bool = False
    steps: Sequence[Step] = ()
    is_rough: bool = False

    @property
    def is_flag(self) -> bool:
        return self.levels == [0, 1]

    def setting(self, values: Array) -> dict[Any, Array]:
        """The changes to the input table that give the variable these values."""
        if self.inputs == [self.name]:
            return {self.name: values}
        return {dummy: 1 * (np.asarray(values, dtype=object) == dummy) for dummy in self.inputs}


@dataclass
class Variables:
    preprocessing: Preprocessing
    response: Response
    given_terms: Any = None
    other_values: Mapping[Any, Array] = field(default_factory=dict)
    """Values that numbers have in other imputations, which their bands must cover too."""

    @cached_property
    def trials(self) -> Array:
        return self.response.trials

    @cached_property
    def rows(self) -> Array:
        """Those that have trials."""
        return np.flatnonzero(self.trials)

    @cached_property
    def fed(self) -> dict[Any, Array]:
        return columns_fed(self.preprocessing, self.rows)

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """The model's columns by term, counted without the ones."""
        preprocessing, names = self.preprocessing, self.preprocessing.names
        terms: Mapping[str, Sequence[int]]
        if self.given_terms is not None:
            terms = read_terms(self.given_terms, names)
        elif preprocessing.terms is not None:
            terms = preprocessing.terms
        elif preprocessing.is_plain and (self._flags[1:] & self._flags[:-1]).any():
            terms = one_hot_terms(read_features(preprocessing.table), names)
        elif preprocessing.is_plain:
            terms = grouped(names)
        else:
            found = formula_terms(preprocessing)
            guesses = names if all(found) else input_terms(names, self.fed)
            terms = grouped([term or guess for term, guess in zip(found, guesses, strict=True)])
        fitted = {term: [j for j in at if j != preprocessing.offset] for term, at in terms.items()}
        return {term: columns for term, columns in fitted.items() if columns}

    @cached_property
    def _flags(self) -> Array:
        """Which columns hold only 0 and 1: between those, only they equal their squares."""
        z, (low, high) = self.preprocessing.matrix, self.preprocessing.extremes
        if (flags := ((low == 0) & (high <= 1))[1:]).any():
            flags &= (z.project(np.ones(z.shape[0])) == z.squares())[1:]
        return flags

    @cached_property
    def all(self) -> dict[Any, Variable]:
        """Every variable that varies and has a coefficient, in the order of the input table."""
        return {variable.name: variable for variable in map(self.find, self.fed) if variable}

    def find(self, name: Any) -> Variable | None:
        """The variable of a name or an input. Each is examined when it is first asked for."""
        if name not in self._found:
            offset, columns = self.preprocessing.offset, self.fed.get(name)
            if columns is None or (offset is not None and (columns == offset + 1).all()):
                return None
            if cut := self.preprocessing.joint_cuts.get(name):
                bands = [Band(show(level), [level]) for level in cut.levels]
                return Variable(name, [name], columns, cut.levels, bands)
            describe = self._describe_column if self.preprocessing.is_plain else self._describe
            self._found[name] = describe(name, columns)
        return self._found[name]

    @cached_property
    def _found(self) -> dict[Any, Variable | None]:
        """At first, the terms of a plain table whose columns are dummies, under each name."""
        factors: dict[Any, Variable | None] = {}
        z, inputs = self.preprocessing.matrix, self.preprocessing.input_names
        for term, at in self.terms.items() if self.preprocessing.is_plain else ():
            if len(at) == 1 or not self._flags[at].all():
                continue
            marks = z.times(1.0 * np.isin(np.arange(-1, len(inputs)), at))[self.rows]
            if marks.max() == 1:
                dummies = [inputs[j] for j in at]
                levels = ["reference"] * (not marks.all()) + dummies
                bands = [Band(str(level), [level]) for level in levels]
                factor = Variable(term, dummies, np.array(at) + 1, levels, bands)
                factors |= dict.fromkeys([term, *dummies], factor)
        return factors

    def _describe_column(self, name: Any, columns: Array) -> Variable | None:
        (low, high), j = self.preprocessing.extremes, columns[0]
        if low[j] == high[j]:
            return None
        if self._flags[j - 1]:
            return Variable(name, [name], columns, [0, 1], _FLAG, is_linear=True)
        return Variable(name, [name], columns, is_linear=True)

    def _describe(self, name: Any, columns: Array) -> Variable | None:
        distinct, is_numeric = _distinct(self.preprocessing.inputs[name].iloc[self.rows])
        if len(distinct) < 2:
            return None
        partners = self.partners([name], columns)
        shared = np.concatenate([[0], *(self.fed[partner] for partner in partners)])
        contexts = self.contexts(partners, self.rows)[0]
        probe = Probe(self.preprocessing, name, columns, np.setdiff1d(columns, shared), contexts)
        is_flag = len(distinct) == 2 and distinct.tolist() == [0, 1]
        is_number = is_numeric and not is_flag
        curve, bare = Curve(is_flat=True), Variable(name, [name], columns)
        if is_number:
            curve = curve_of(probe, self.values(bare, self.present(bare)))
        if not curve.is_flat:
            return bare._replace(
                is_linear=curve.is_linear, steps=curve.steps, is_rough=curve.is_rough
            )
        if name in self.other_values:
            distinct = np.union1d(distinct, self.other_values[name])
        if len(bands := bands_of(probe, distinct, is_numeric)) < 2:
            return None
        is_factor = not is_number or len(distinct) <= max(len(bands), _FEW_VALUES)
        levels = distinct.tolist() if is_factor else None
        return Variable(name, [name], columns, levels, bands, is_linear=is_flag)

    @cached_property
    def _feeders(self) -> Array:
        """Whether each input, in a row, feeds each column."""
        feeders = np.zeros((len(self.fed), len(self.preprocessing.names) + 1), dtype=bool)
        for row, columns in zip(feeders, self.fed.values(), strict=True):
            row[columns] = True
        return feeders

    def partners(self, inputs: Sequence[Any], columns: Array) -> list[Any]:
        """The other inputs that feed any of these columns."""
        if self.preprocessing.is_plain:
            return []
        feeding = zip(self.fed, self._feeders[:, columns].sum(axis=1), strict=True)
        return [name for name, feeds in feeding if feeds and name not in inputs]

    def held(self, variable: Variable) -> set[Any]:
        """The partners that stay at their middle values, unless a question names them."""
        return set()

    def contexts(self, inputs: Sequence[Any], rows: Array) -> tuple[Array, Array | None]:
        """A row for each combination of some inputs, and which one each row has, if they differ."""
        if not inputs:
            return rows[:1], None
        combined = np.zeros(len(rows), dtype=np.int64)
        for name in inputs:
            codes = to_factor(self.preprocessing.read(name)[rows]).codes.astype(np.int64)
            # An imputer may fill each missing value in differently.
            codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
            combined = pd.factorize(combined * (codes.max() + 1) + codes)[0]
        examples = np.empty(combined.max() + 1, dtype=np.intp)
        examples[combined] = rows
        return examples, combined

    def get(self, name: Any, argument: str = "variables") -> Variable:
        variable = self.find(name) if isinstance(name, Hashable) else None
        if variable is None or variable.name != name:
            raise ValueError(
                f"{argument} names {name!r}, which is not an input variable of the model. Use one "
                f"of {list(self.all)[:20]}."
            )
        return variable

    @cached_property
    def _missing(self) -> dict[Any, Array]:
        if self.preprocessing.is_plain:
            return {}
        masks = {name: is_missing(self.preprocessing.read(name)) for name in self.fed}
        return {name: mask for name, mask in masks.items() if mask.any()}

    def present(self, *variables: Variable, rows: Array | None = None) -> Array:
        """The rows, by default all with trials, in which none of these variables is missing."""
        rows = self.rows if rows is None else rows
        for variable in variables:
            if variable.name in self._missing:
                rows = rows[~self._missing[variable.name][rows]]
        return rows

    def values(self, variable: Variable, rows: Array) -> Array:
        """The variable in some rows: numbers, or the levels of a factor."""
        if variable.inputs == [variable.name]:
            kind = float if variable.levels is None else object
            return self.preprocessing.column(variable.name)[rows].astype(kind)
        numbers = np.zeros(self.preprocessing.matrix.shape[1])
        numbers[variable.columns] = np.arange(len(variable.columns)) + 1
        codes = self.preprocessing.matrix.times(numbers)[rows].astype(int)
        return np.array(["reference", *variable.inputs], dtype=object)[codes]

    def typical(self, variable: Variable, shares: Any = None) -> list[Any]:
        """The levels of a factor, or quantiles of a number over the trials.

        By default the quartiles, or for a number that is cut, a value in each band.
        """
        if variable.levels is not None:
            return variable.levels
        if shares is None and 0 < len(variable.bands) <= _FEW_VALUES:
            return sorted(band.values[len(band.values) // 2] for band in variable.bands)
        shares = QUARTILES if shares is None else shares
        rows = self.present(variable)
        quantiles = weighted_quantiles(self.values(variable, rows), self.trials[rows], shares)
        return np.unique(quantiles).tolist()

    def limits(self, variable: Variable) -> tuple[float, float]:
        """The least and the greatest value of a number."""
        values = self.values(variable, self.present(variable))
        return values.min(), values.max()

    def usual(self, variable: Variable) -> Any:
        """The commonest level of a factor, or the median of a number, over the trials."""
        if variable.levels is None:
            return self.typical(variable, [0.5])[0]
        rows = self.present(variable)
        codes = pd.Index(variable.levels, dtype=object).get_indexer(self.values(variable, rows))
        return variable.levels[np.bincount(codes, self.trials[rows]).argmax()]

    def columns_of(self, names: Iterable[Any]) -> Array:
        """The columns that any of these variables feeds."""
        columns = [self.get(name).columns for name in names]
        return columns[0] if len(columns) == 1 else np.unique(np.concatenate(columns))

    def changes(self, values: Mapping[Any, Array]) -> dict[Any, Array]:
        """The changes to the input table that give variables these values."""
        return {k: v for name, x in values.items() for k, v in self.get(name).setting(x).items()}

    @cached_property
    def _complete_row(self) -> Array:
        gaps = sum(self._missing.values(), np.zeros(len(self.trials)))
        complete = self.rows[gaps[self.rows] == 0]
        return complete[:1] if complete.size else self.rows[:1]

    def columns_at(self, values: Mapping[Any, Any], columns: Array) -> Array:
        """Some columns for each setting of variables; the others are as in one complete row."""
        arrays = np.broadcast_arrays(*map(as_values, values.values()))
        changes = self.changes(dict(zip(values, arrays, strict=True)))
        rows = np.repeat(self._complete_row, len(arrays[0]))
        return dense(self.preprocessing.changed(rows, changes, columns))

    def matrix_at(self, values: Mapping[Any, Any]) -> Array:
        """The same for the whole model matrix."""
        changed = self.columns_at(values, columns := self.columns_of(values))
        z = self.preprocessing.matrix.rows(self._complete_row).toarray().repeat(len(changed), 0)
        z[:, columns] = changed
        return z


def as_values(values: Any) -> Array:
    """One or more values as a vector, in which levels of mixed types stay as they are."""
    if isinstance(values, np.ndarray):
        return values
    listed = values if isinstance(values, list) else [values]
    is_numeric = {type(value) for value in listed} in ({int}, {float}, {np.float64}, {bool})
    return np.array(listed, dtype=None if is_numeric else object)


def _distinct(column: pd.Series) -> tuple[Array, bool]:
    """An input's values in their order, and whether they are numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().cat.categories.to_numpy(dtype=object), False
    values = column.drop_duplicates().dropna().infer_objects().sort_values()
    if pd.api.types.infer_dtype(values) == "decimal":
        values = values.astype(float)
    is_numeric = values.dtype.kind in "iuf"
    return values.to_numpy(dtype=None if is_numeric else object), is_numeric
