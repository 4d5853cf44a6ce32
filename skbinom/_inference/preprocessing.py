"""The way from the user's table to the model matrix, treated as a black box."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from .._core.linalg.bordered import Bordered
from .._core.linalg.matrix import Dense, Matrix
from .._core.linalg.stored import as_matrix
from .._estimators.linear import LinearClassifier
from .._estimators.prediction import model_columns
from .._input.pipelines import output_names
from .._input.tables import Table, is_frame, read_table, take_rows, to_pandas
from .._input.values import Factor, Values
from .._typing import Array
from ..formula._evaluation import Evaluator
from ..formula._terms import Terms

# A sparse table is made dense before one of its columns is changed: 0.8 GB at this size.
_MAX_CELLS = 100_000_000
# Each treats every column on its own, so a formula's terms are still terms after it.
_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)


class JointCut(NamedTuple):
    inputs: list[Any]
    levels: list[Any]
    """The reference first."""
    values: Values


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
    direct: Terms | None = None
    """Terms that lead all the way from the table, but for scalers. They can build a few columns."""
    stored: Any = None
    """The model's columns for the training table, if they have been made already."""

    @classmethod
    def of(cls, steps: list[Any], estimator: LinearClassifier, X: Any) -> Preprocessing:
        encode = partial(_encoded, estimator)
        terms, offset = estimator.record_.terms, estimator.record_.offset
        if not terms.is_plain:
            return cls.of_terms(steps, X, encode, terms)
        made = getattr(steps[0], "model_terms_", None) if steps else None
        if made is not None and all(type(step) in _SCALERS for step in steps[1:]):
            return replace(cls.of_terms([], X, encode, made), steps=steps, offset=offset)
        return cls(steps, X, encode, output_names(steps, estimator), offset, is_plain=not steps)

    @classmethod
    def of_terms(
        cls, steps: list[Any], X: Any, encode: Callable[[Any], Matrix], terms: Terms
    ) -> Preprocessing:
        """For an estimator that makes its columns with these terms."""
        # Without a formula, the dummies that an earlier step made are not known to be one term.
        is_known = terms.formula is not None or not steps
        groups = {term.name: term.columns for term in terms.terms} if is_known else None
        direct = None if steps else terms
        return cls(steps, X, encode, terms.names, terms.offset, groups, direct=direct)

    @cached_property
    def _frame(self) -> dict[str, Values]:
        return self.direct.read(self.table) if self.direct else {}

    @cached_property
    def _labels(self) -> dict[Any, str]:
        """What terms call each input."""
        return dict(zip(self.input_names, self.table.labels, strict=True))

    @cached_property
    def known_sources(self) -> Mapping[Any, Sequence[int]] | None:
        """The columns that each input feeds, if they need not be found by probing."""
        if self.is_plain:
            return {name: [j] for j, name in enumerate(self.input_names)}
        if self.direct is None:
            return None if self.steps else self.sources
        fed: dict[str, list[int]] = {}
        for term in self.direct.terms:
            parts = ([p.name] if p.name in self.joint_cuts else p.variables for p in term.parts)
            for label in set().union(*parts):
                fed.setdefault(label, []).extend(term.columns)
        labels = self._labels | {name: name for name in self.joint_cuts}
        return {name: fed[label] for name, label in labels.items() if fed.get(label)}

    @cached_property
    def joint_cuts(self) -> dict[str, JointCut]:
        """Levels that a formula makes of several inputs, such as ``I(weight / height^2 > 30)``.

        No one value of an input gives such a level, so each is a variable in its own right.
        """
        cuts = {}
        for name, part in self.direct.predictors.items() if self.direct else ():
            if self.direct and len(part.variables) > 1 and part.kind in ("flag", "factor"):
                made = Evaluator(self._frame, self.direct.layout.learnt)(part.node)
                inputs = [own for own, label in self._labels.items() if label in part.variables]
                levels = sorted(part.levels, key=lambda level: level != part.reference)
                cuts[name] = JointCut(inputs, levels, made)
        return cuts

    def transform(self, X: Any) -> Any:
        """What reaches the estimator."""
        for step in self.steps:
            X = step.transform(X)
        return X

    @cached_property
    def transformed(self) -> Any:
        return self.transform(self.X) if self.steps else self.table

    @cached_property
    def table(self) -> Table:
        """The training table, in which each column is read once."""
        return read_table(self.X)

    @cached_property
    def matrix(self) -> Matrix:
        """A column of ones and the model's columns, for the training table."""
        if self.direct and not self.steps[1:] and (self.steps or self.stored is None):
            # A Formula writes out the dummies that its terms keep as codes.
            z = self.direct.matrix(self._frame)
        else:
            z = self.encode(self.transformed) if self.stored is None else as_matrix(self.stored)
        return Bordered(z, True, slice(None))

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
        return self.table.labels

    def read(self, name: Any) -> Values:
        """One input, as numbers or codes."""
        if name in self.joint_cuts:
            return self.joint_cuts[name].values
        return self.table.column(self.input_names.index(name))

    def column(self, name: Any) -> Array:
        """One input, with NaN or None where it is missing."""
        if not self.is_plain:
            values = self.read(name)
            return values.labels() if isinstance(values, Factor) else values
        unit = np.zeros(self.matrix.shape[1])
        unit[1 + self.input_names.index(name)] = 1.0
        return self.matrix.times(unit)

    def changed(self, rows: Array, changes: Mapping[Any, Array], columns: Array) -> Matrix:
        """Some columns of `matrix`, for training rows in which some inputs have new values."""
        if self.is_plain:
            return Dense(np.array([changes[self.input_names[j - 1]] for j in columns], float).T)
        if self.direct is not None:
            frame = {label: values[rows] for label, values in self._frame.items()}
            by_label = {self._labels.get(name, name): values for name, values in changes.items()}
            reached, z = self.direct.changed(frame, by_label, unseen="warn")
            z = self._scaled(z, reached) if self.steps[1:] else z
            if len(reached) == len(columns):
                return z
            return Bordered(z, False, np.searchsorted(reached, columns - 1))
        table = self.inputs.take(rows).reset_index(drop=True)
        for name, values in changes.items():
            column, dtype = pd.Series(values).infer_objects(), table[name].dtype
            is_fractional = column.dtype.kind == "f" and dtype.name != "category"
            table[name] = column if is_fractional else column.astype(dtype)
        encoded = self.encode(self.transform(self._like_training(table, rows, changes)))
        return Bordered(encoded, False, columns - 1)

    def _scaled(self, z: Matrix, positions: Array) -> Matrix:
        """Some of a formula's columns, after the scalers that follow it."""
        whole = np.zeros((z.shape[0], len(self.names)))
        whole[:, positions] = dense(z)
        table = pd.DataFrame(whole, columns=self.names, copy=False)
        for scaler in self.steps[1:]:
            table = scaler.transform(table)
        return Dense(np.asarray(table)[:, positions])

    def _like_training(self, table: pd.DataFrame, rows: Array, changed: Any) -> Any:
        if isinstance(self.X, pd.DataFrame):
            return table
        if sparse.issparse(self.X):
            return sparse.csr_array(table.to_numpy(dtype=float))
        if not is_frame(self.X):
            return table.to_numpy()
        frame = nw.from_native(take_rows(self.X, rows), eager_only=True)
        for name in changed:
            dtype = nw.Float64() if table[name].dtype.kind == "f" else frame.schema[name]
            values = table[name].astype(object).where(table[name].notna(), None).tolist()
            frame = frame.with_columns(
                nw.new_series(name, values, dtype, backend=frame.implementation)
            )
        return frame.to_native()


def _encoded(estimator: LinearClassifier, table: Any) -> Matrix:
    return as_matrix(model_columns(estimator, table).x)


def dense(matrix: Matrix) -> Array:
    """A few columns as an array, without writing out the wider matrix that they are part of."""
    return matrix.z if isinstance(matrix, Dense) else matrix.times(np.eye(matrix.shape[1]))
