"""What is learnt from a table at fit, and turns any later rows into the model's columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.linalg.matrix import Dense, Matrix
from .._input.columns import Column
from .._input.features import Features, as_numbers, offset_column
from .._input.tables import Table, read_table
from .._input.values import Factor, Values, read_values
from .._typing import Array
from ._algebra import Outline, RandomTerm, Smooth, outline
from ._evaluation import Evaluator
from ._every_level import with_every_level
from ._layout import Layout, OnUnseen, Term, assemble
from ._predictors import Predictor
from ._syntax import Node, unique

__all__ = ["Term", "Terms"]

# How `Formula` names its offset, perhaps after a ColumnTransformer's prefix.
OFFSET_NAME = re.compile(r"(\w+__)?offset\(.*\)")


@dataclass(eq=False)
class Terms:
    """The model's columns as functions of the input columns. It holds no rows."""

    formula: str | None
    input_names: list[str] | None
    n_inputs: int
    intercept: bool
    """False if the estimator or the formula leaves the intercept out."""
    offset: int | None
    """The position of the offset among the model's columns."""
    is_plain: bool = False
    """Whether the model's columns are the input columns."""
    random: tuple[RandomTerm, ...] = ()
    smooths: tuple[Smooth, ...] = ()
    arguments: dict[str, Node] = field(default_factory=dict)

    @classmethod
    def numeric(
        cls, names: list[str] | None, width: int, offset: int | None = None, intercept: bool = True
    ) -> Terms:
        """The terms of a table of numbers without a formula."""
        return cls(None, names, width, intercept, offset, is_plain=True)

    @classmethod
    def learn(
        cls,
        X: Any,
        formula: str | None = None,
        *,
        trials: Array | None = None,
        every_level: bool = False,
        intercept: bool = True,
        offset: Any = None,
        allow: Collection[str] = (),
    ) -> tuple[Terms, Features]:
        """The terms, and the model's columns for ``X``.

        Only rows with ``trials`` give levels, knots and centres. With ``every_level``, factors
        have no reference. ``allow`` lists which of "random" and "smooth" the model can fit.
        """
        table = read_table(X)
        if formula is None:
            position = offset_position(offset, table)
            if (x := table.numbers()) is not None:
                terms = cls.numeric(table.names, table.shape[1], position, intercept)
                return terms, Features(x, table.names)
            asked = Outline.of_columns(table.labels, position)
        else:
            asked = _read_formula(formula, table, offset, allow)
        asked.intercept &= bool(intercept)
        nodes = [node for product in asked.products for node in product]
        nodes += [node for node in asked.arguments.values() if node.op != "column"]
        read = sorted(unique(node.variables for node in nodes), key=table.positions.__getitem__)
        raw = {name: table.column(name) for name in read}
        layout, encoded = Layout.learn(asked, raw, trials, every_level)

        position = next((t.columns[0] for t in layout.terms if t.kind == "offset"), None)
        specials = tuple(asked.random), tuple(asked.smooths), asked.arguments
        terms = cls(
            formula, table.names, table.shape[1], asked.intercept, position, False, *specials
        )
        terms.layout = layout
        return terms, terms._features(encoded, table.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        derived = ("names", "layout") if self.is_plain else ("names",)
        return {key: value for key, value in vars(self).items() if key not in derived}

    @cached_property
    def layout(self) -> Layout:
        """Plain terms make theirs only on demand, since there may be very many."""
        asked = Outline.of_columns(self._labels, self.offset)
        return Layout.learn(asked, dict.fromkeys(self._labels, np.zeros(1)), None, False)[0]

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.layout.terms

    @property
    def predictors(self) -> dict[str, Predictor]:
        return self.layout.predictors

    @property
    def variables(self) -> dict[str, Column]:
        """The input columns that the terms read."""
        return self.layout.variables

    @property
    def _labels(self) -> list[str]:
        return self.input_names or [f"x{j}" for j in range(self.n_inputs)]

    @cached_property
    def names(self) -> list[str]:
        """Of the model's columns."""
        if self.is_plain:
            return self._labels
        return [name for term in self.terms for p in term.products for name in p.names()]

    def name(self, column: int) -> str:
        """One of the `names`, without making those of a wide array."""
        return f"x{column}" if self.is_plain and not self.input_names else self.names[column]

    def names_by_term(self) -> dict[str, list[str]]:
        return {t.name: self.names[t.columns.start : t.columns.stop] for t in self.terms}

    @property
    def width(self) -> int:
        return self.n_inputs if self.is_plain else len(self.names)

    @property
    def is_level(self) -> Array:
        """Which columns are indicators of levels, which a penalty treats alike."""
        if self.is_plain:
            return np.zeros(self.width, dtype=bool)
        products = [product for term in self.terms for product in term.products]
        return np.repeat([p.is_level for p in products], [p.width for p in products]).astype(bool)

    def transform(self, X: Any, unseen: OnUnseen = "warn") -> Features:
        """The model's columns. A level that fit did not see gets the average of the others."""
        table = read_table(X)
        if self.is_plain:
            self._check_width(table)
            x = table.numbers()
            return Features(as_numbers(table) if x is None else x, self.input_names)
        evaluate = Evaluator(self._frame(table, self.variables), self.layout.learnt)
        encoded = self.layout.encode(evaluate, self.predictors.values(), unseen)
        return self._features(encoded, table.shape[0])

    def with_every_level(self) -> Terms:
        """Terms that span the same columns, with one for every level of every factor."""
        terms = with_every_level(self.terms)
        offset = next((term.columns[0] for term in terms if term.kind == "offset"), None)
        other = replace(self, offset=offset)
        other.layout = replace(self.layout, terms=terms)
        return other

    def _features(self, encoded: dict[str, Array], n_rows: int) -> Features:
        z = assemble(self.terms, encoded, n_rows)
        return Features(z.z if isinstance(z, Dense) else z, self.names)

    def _check_width(self, table: Table) -> None:
        if table.shape[1] != self.n_inputs:
            raise ValueError(
                f"X has {table.shape[1]} features, but {self.n_inputs} were seen at fit. Pass the "
                "same columns, in the same order."
            )

    def _raw(self, table: Table, names: Iterable[str]) -> dict[str, Values]:
        """Columns are found by name, where the table had names at fit and has them now."""
        if table.names is None or (self.input_names is None and self.formula is None):
            self._check_width(table)
            positions = {label: j for j, label in enumerate(self._labels)}
            return {name: table.column(positions[name]) for name in names}
        if absent := [name for name in names if name not in table.positions]:
            raise ValueError(f"The model needs the column(s) {absent}. Add them to X.")
        return {name: table.column(name) for name in names}

    def _frame(self, table: Table, names: Iterable[str]) -> dict[str, Values]:
        return {name: self.variables[name].read(v) for name, v in self._raw(table, names).items()}

    def evaluate(self, X: Any, name: str) -> Values:
        """A group of a random term or an argument of a smooth. Values may be missing."""
        table, node = read_table(X), self.arguments[name]
        if node.op == "column":
            return self._raw(table, [node.value])[node.value]
        return Evaluator(self._frame(table, node.variables), self.layout.learnt)(node)

    def read(self, X: Any) -> dict[str, Values]:
        """A copy of the input columns, for `matrix` and `changed`."""
        table = read_table(X)
        rows = np.arange(table.shape[0])
        return {name: values[rows] for name, values in self._frame(table, self.variables).items()}

    def matrix(
        self, frame: Mapping[str, Values], changes: Mapping[str, Any] | None = None
    ) -> Matrix:
        """All the model's columns for rows from `read`.

        ``changes`` gives one value, or one for each row, to input columns or to predictors that
        are flags or factors, such as ``I(age >= 65)``.
        """
        return self._columns(self.terms, frame, changes or {}, False, "ignore")

    def changed(
        self,
        frame: Mapping[str, Values],
        changes: Mapping[str, Any],
        hold_steps: bool = False,
        unseen: OnUnseen = "ignore",
    ) -> tuple[Array, Matrix]:
        """The positions of the model's columns that the changes reach, and those columns.

        With ``hold_steps``, step functions keep their values, so that a difference is a slope.
        """
        terms = [t for t in self.terms if not changes.keys().isdisjoint(t.variables + t.predictors)]
        positions = np.array([j for term in terms for j in term.columns], dtype=np.intp)
        return positions, self._columns(terms, frame, changes, hold_steps, unseen)

    def _columns(
        self,
        terms: Collection[Term],
        frame: Mapping[str, Values],
        changes: Mapping[str, Any],
        hold_steps: bool,
        unseen: OnUnseen,
    ) -> Matrix:
        n_rows, inputs, encoded = len(next(iter(frame.values()), ())), dict(frame), {}
        for name, given in changes.items():
            if name in frame:
                inputs[name] = _for_each_row(
                    self.variables[name].read(_values(given, name)), n_rows
                )
                continue
            column = self.predictors[name].column
            read = column.codes if column.kind == "factor" else column.read
            encoded[name] = _for_each_row(read(_values(given, name)), n_rows)
        learnt = self.layout.learnt
        evaluate = Evaluator(inputs, learnt, Evaluator(frame, learnt) if hold_steps else None)
        rest = [p for p in unique(term.parts for term in terms) if p.name not in encoded]
        return assemble(terms, encoded | self.layout.encode(evaluate, rest, unseen), n_rows)


def _values(given: Any, name: str) -> Values:
    if isinstance(given, Factor):
        return given
    is_vector = getattr(given, "ndim", 0) == 1
    return read_values(given if is_vector else np.array(given, dtype=object, ndmin=1), name)


def _for_each_row(values: Any, n_rows: int) -> Any:
    return values if len(values) == n_rows else values[np.zeros(n_rows, dtype=np.intp)]


def offset_position(offset: Any, table: Table) -> int | None:
    """The column that ``offset`` gives, or that a `Formula` made from an ``offset()`` term."""
    position = offset_column(offset, table)
    names = table.names or ()
    found = {j for j, name in enumerate(names) if "offset(" in name and OFFSET_NAME.fullmatch(name)}
    if position is not None:
        found.add(position)
    if len(found) > 1:
        several = [names[j] for j in sorted(found)]
        raise ValueError(f"X has several offsets: {several}. Add them up in one column.")
    return found.pop() if found else None


def _read_formula(formula: str, table: Table, offset: Any, allow: Collection[str]) -> Outline:
    if not isinstance(offset, str) and (position := offset_column(offset, table)) is not None:
        offset = table.labels[position]
    asked = outline(formula, table.positions, offset)
    if asked.random and "random" not in allow:
        raise ValueError(
            f"The term ({asked.random[0].name}) is a random effect. Give the formula to "
            "BinomialMixedClassifier."
        )
    if asked.smooths and "smooth" not in allow:
        raise ValueError(
            f"The term {asked.smooths[0].name} is a penalised smooth. Give the formula to "
            "BinomialAdditiveClassifier, or use ns(x, 4) for a spline of fixed size."
        )
    return asked
