"""Predictors: the expressions that a formula's terms multiply, such as ``ns(age, 3)``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._input.columns import Column
from .._input.values import Factor, Values, is_missing, is_number, match
from .._input.vectors import where
from .._typing import Array
from ._arithmetic import has_rows
from ._contrasts import Coding, Contrast
from ._evaluation import smooth_in
from ._learnt import Levels
from ._syntax import Node


@dataclass(frozen=True, eq=False)
class Predictor:
    """An expression, and what was settled about its values at fit."""

    node: Node
    kind: Literal["number", "basis", "flag", "factor"]
    column: Column
    coding: Coding
    """Its columns beside an intercept."""
    variables: tuple[str, ...]
    """The input columns that it reads."""
    smooth_in: tuple[str, ...]
    """The numeric inputs in which it has a slope."""
    is_step: bool
    """Whether it is a step function of numbers, as ``cut(age, 3)`` and ``I(age >= 65)`` are."""

    @classmethod
    def learn(
        cls,
        node: Node,
        values: Any,
        inputs: Mapping[str, Column],
        learnt: Any,
        trials: Array | None,
        every_level: bool,
    ) -> Predictor:
        """``learnt`` is what its outermost call froze, if anything."""
        if not has_rows(values):
            raise ValueError(
                f"The term {node.text!r} does not vary with the rows. Drop it; arithmetic goes "
                "inside I(), as in I(2 * x)."
            )
        column = (
            inputs[node.value] if node.op == "column" else Column.learn(node.name, values, trials)
        )
        _check_usable(node, column, values)
        kind: Any = column.kind
        coding = Coding(("",), reference=0 if kind == "flag" else None)
        if kind == "factor":
            column, coding = _coded(node, column, learnt, every_level)
        elif values.ndim == 2:
            kind, coding = "basis", Coding(tuple(f"[{j + 1}]" for j in range(values.shape[1])))
        variables = node.variables
        numbers = [name for name in variables if inputs[name].kind == "number"]
        smooth = smooth_in(node) if kind in ("number", "basis") else ()
        smooth = tuple(name for name in numbers if name in smooth)
        return cls(node, kind, column, coding, variables, smooth, bool(numbers) and not smooth)

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def levels(self) -> tuple[Any, ...]:
        return self.column.levels

    @property
    def shares(self) -> Array:
        """Each level's share of the trials."""
        return self.column.shares

    @property
    def reference(self) -> Any:
        """The level that has no column, or None."""
        return None if self.coding.reference is None else self.levels[self.coding.reference]

    @property
    def spans_intercept(self) -> bool:
        """Whether its columns leave one level to a term below it."""
        return len(self.coding.labels) < len(self.levels)

    def check_complete(self, values: Values, frame: Mapping[str, Values]) -> None:
        if isinstance(values, Factor):
            bad: Any = is_missing(values)
        elif values.dtype.kind == "f":
            bad = ~np.isfinite(values) if values.ndim == 1 else ~np.isfinite(values).all(axis=1)
        else:
            return
        if not bad.any():
            return
        for name in self.variables:
            if (missing := bad & is_missing(frame[name])).any():
                raise ValueError(
                    f"Column {name!r} is missing (NaN) {where(missing)}. Drop those rows, or fill "
                    "them in, as an imputer with set_output(transform='pandas') does. For "
                    "intervals and tests, impute several times and use skbinom.pool."
                )
        if isinstance(values, Factor):
            raise ValueError(
                f"The term {self.name!r} has no level {where(bad)}. Drop those rows, or widen its "
                "breaks or levels."
            )
        raise ValueError(
            f"The model's column {self.name!r} is NaN or infinite {where(bad)}. Drop those rows, "
            "or use a transform that is defined for them."
        )


def _check_usable(node: Node, column: Column, values: Any) -> None:
    if column.kind == "date":
        raise ValueError(
            f"Column {node.name!r} of X holds values of type {values.dtype}. Turn dates and "
            "durations into numbers or levels, such as days since a start, or months."
        )
    if node.op == "column" and column.kind == "factor" and column.declared is None:
        levels = column.levels
        if levels and is_number(levels[0]) and not is_number(levels[-1]):
            raise ValueError(
                f"Column {node.name!r} of X holds strings, such as {levels[-1]!r}, among numbers. "
                "Convert it to numbers; or, if they are all levels, to strings or a categorical."
            )


def _coded(node: Node, column: Column, learnt: Any, every_level: bool) -> tuple[Column, Coding]:
    chosen = learnt if isinstance(learnt, Levels) else Levels(column)
    if chosen.keeps_empty:
        shares = np.zeros(len(levels := chosen.column.levels))
        shares[match(column.levels, levels)] = column.shares
        column = replace(column, levels=levels, shares=shares)
    if not column.levels or (every_level and chosen.contrast is None):
        return column, Coding.indicators(column.levels)
    try:
        return column, (chosen.contrast or Contrast()).coding(column.levels)
    except (ValueError, TypeError) as error:
        raise ValueError(f"Cannot code {node.text}: {error}") from error
