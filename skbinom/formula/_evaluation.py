"""The value of an expression on some rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.values import to_factor
from ._arithmetic import has_rows
from ._contrasts import Contrast
from ._conversions import by_pandas, is_by_pandas
from ._functions import FUNCTIONS, METHODS, STEPS, numpy_function
from ._learnt import FACTORS, LEARNERS, SUMMARIES
from ._syntax import CONTRAST, Node, unique

_STEP_METHODS = {
    *("eq", "ne", "lt", "le", "gt", "ge", "round", "between", "isin", "map", "cat.codes"),
    *("isna", "isnull", "notna", "notnull"),
}


@dataclass
class Evaluator:
    frame: Mapping[str, Any]
    """The values of the input columns."""
    learnt: dict[str, Any]
    """What was frozen at fit, by the text of the call. Whatever it lacks is learnt and added."""
    steps: Evaluator | None = None
    """Evaluates the step functions, if they are to be held at other values."""

    def __call__(self, node: Node) -> Any:
        if node.op == "column":
            return self.frame[node.value]
        if node.op == "constant":
            return node.value
        if self.steps is not None and is_step(node):
            return self.steps(node)
        if node.op not in LEARNERS and not is_summary(node):
            function = _function(node)
            return _called(node, function, *map(self, node.args), **self._options(node))
        rows = node.args if node.op == "interaction" else node.args[:1]
        if is_summary(node):
            if node.text not in self.learnt:
                self._learn(node, [self(arg) for arg in rows])
            return self.learnt[node.text]
        values = [self(arg) for arg in rows]
        if node.text not in self.learnt:
            if node.op in FACTORS and node.op != "cut":
                # Learning and applying then share one search for the distinct values.
                values = [_called(node, to_factor, v) if has_rows(v) else v for v in values]
            self._learn(node, values)
        return _called(node, self.learnt[node.text], *values)

    def _options(self, node: Node) -> dict[str, Any]:
        names = {"from": "start"}
        return {names.get(k, k).replace(".", "_"): self(value) for k, value in node.keywords}

    def _learn(self, node: Node, values: list[Any]) -> None:
        args, options = [self(arg) for arg in node.args[len(values) :]], self._options(node)
        is_misused = not any(map(has_rows, values)) or any(
            map(has_rows, [*args, *options.values()])
        )
        if is_misused and not is_summary(node):
            raise ValueError(f"Cannot evaluate {node.text}: it takes a column, and then constants.")
        if node.op == "cut":
            options["from_data"] = any(child.variables for child in node.children[1:])
        self.learnt[node.text] = _called(node, _function(node), *values, *args, **options)


def _function(node: Node) -> Any:
    name = node.value if node.op == "method" else node.op
    if node.op != "method" and CONTRAST.fullmatch(name):
        return lambda *args, **options: Contrast(name, args, options)
    if node.op == "method" and is_by_pandas(name):
        return lambda *args, **options: by_pandas(name, *args, **options)
    for table in (METHODS, SUMMARIES) if node.op == "method" else (FUNCTIONS, LEARNERS, SUMMARIES):
        if name in table:
            return table[name]
    if (function := numpy_function(name)) is None:
        raise ValueError(
            f"Cannot evaluate {node.text}: {name!r} is not among the functions that a formula can "
            "use, which give each row a value that does not depend on the other rows. Compute the "
            "column beforehand, or in a FunctionTransformer."
        )
    return function


def _called(node: Node, function: Any, /, *args: Any, **options: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(*args, **options)
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"Cannot evaluate {node.text}: {error}") from error


def is_summary(node: Node) -> bool:
    return (node.value if node.op == "method" else node.op) in SUMMARIES


def is_step(node: Node) -> bool:
    """Whether the operation is constant between its jumps."""
    if node.op != "method":
        return node.op in STEPS or node.op in FACTORS
    if node.value == "astype":
        return "float" not in str(node.children[-1].value).lower()
    return node.value in _STEP_METHODS or is_by_pandas(node.value)


def smooth_in(node: Node) -> tuple[str, ...]:
    """The columns in which the expression can have a slope."""
    if node.op == "column":
        return (node.value,)
    return () if is_step(node) or is_summary(node) else unique(map(smooth_in, node.children))
