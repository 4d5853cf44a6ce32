"""Which term makes which model columns, and those columns for some rows."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._core.linalg.matrix import Dense, Matrix
from .._core.linalg.stacked import Stacked
from .._input.columns import Column
from .._input.values import Values
from .._typing import Array
from ..exceptions import UnseenLevelWarning
from ._algebra import Outline
from ._evaluation import Evaluator
from ._predictors import Predictor
from ._products import Product, unaliased
from ._syntax import unique

OnUnseen = Literal["warn", "raise", "ignore"]
_NAMED_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Term:
    """Model columns that are tested, dropped and reported together."""

    name: str
    kind: Literal["number", "basis", "flag", "factor", "interaction", "offset"]
    columns: range
    parts: tuple[Predictor, ...]
    products: tuple[Product, ...]

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts)

    @property
    def variables(self) -> tuple[str, ...]:
        """The input columns that it reads."""
        return unique(part.variables for part in self.parts)

    @property
    def levels(self) -> tuple[Any, ...]:
        return self.parts[0].levels if len(self.parts) == 1 else ()

    @property
    def reference(self) -> Any:
        """The level that has no column, or None."""
        return self.parts[0].reference if len(self.columns) < len(self.levels) else None

    @property
    def is_step(self) -> bool:
        """Whether it reads numbers, and is constant in them between its jumps."""
        return any(p.is_step for p in self.parts) and not any(p.smooth_in for p in self.parts)


@dataclass(frozen=True, eq=False)
class Layout:
    variables: dict[str, Column]
    predictors: dict[str, Predictor]
    terms: tuple[Term, ...]
    learnt: dict[str, Any]
    """The knots, centres and levels that calls froze, by the text of the call."""

    @classmethod
    def learn(
        cls, outline: Outline, raw: Mapping[str, Values], trials: Array | None, every_level: bool
    ) -> tuple[Layout, dict[str, Array]]:
        """Learn from the rows that have trials. Also gives `encode` of all the rows."""
        variables = {name: Column.learn(name, values, trials) for name, values in raw.items()}
        frame = {name: variables[name].read(values) for name, values in raw.items()}
        evaluate = on_all_rows = Evaluator(frame, {})
        if trials is not None and not trials.all():
            rows = np.flatnonzero(trials)
            evaluate = Evaluator({name: v[rows] for name, v in frame.items()}, evaluate.learnt)
            trials = trials[rows]
        for node in outline.arguments.values():
            if node.op != "column":
                evaluate(node)

        predictors, encoded = {}, {}
        for name, node in {n.name: n for nodes in outline.products for n in nodes}.items():
            values = evaluate(node)
            frozen = evaluate.learnt.get(node.text)
            predictor = Predictor.learn(node, values, variables, frozen, trials, every_level)
            values = values if evaluate is on_all_rows else on_all_rows(node)
            predictor.check_complete(values, frame)
            if predictor.kind == "factor":
                values = predictor.column.codes(values)
                # Only a row without trials can have an unseen level, and any code will do.
                values[values == len(predictor.levels)] = 0
            predictors[name], encoded[name] = predictor, values
        return cls(variables, predictors, _terms(outline, predictors), evaluate.learnt), encoded

    def encode(
        self, evaluate: Evaluator, predictors: Iterable[Predictor], unseen: OnUnseen
    ) -> dict[str, Array]:
        """Each predictor's numbers, or its codes."""
        encoded = {}
        for predictor in predictors:
            values = evaluate(predictor.node)
            predictor.check_complete(values, evaluate.frame)
            if predictor.kind == "factor":
                codes = predictor.column.codes(values)
                if unseen != "ignore" and codes.max(initial=0) == len(predictor.levels):
                    report_unseen(_source(predictor), predictor.column.unseen(values), unseen)
                values = codes
            encoded[predictor.name] = values
        return encoded


def _terms(outline: Outline, predictors: dict[str, Predictor]) -> tuple[Term, ...]:
    spanned: set[frozenset[str]] = {frozenset()} if outline.intercept else set()
    terms, start = [], 0
    for nodes in outline.products:
        parts = tuple(predictors[node.name] for node in nodes)
        kind: Any = parts[0].kind if len(parts) == 1 else "interaction"
        products = unaliased(parts, spanned)
        if nodes == (outline.offset,):
            if kind not in ("number", "flag"):
                raise ValueError(f"The offset {parts[0].name!r} must be one column of numbers.")
            kind, products = "offset", [Product(parts, (parts[0].coding,))]
        columns = range(start, start := start + sum(product.width for product in products))
        terms.append(Term(":".join(p.name for p in parts), kind, columns, parts, tuple(products)))
    return tuple(terms)


def _source(predictor: Predictor) -> str:
    node = predictor.node
    is_bare = node.op == "column" or (node.op in ("C", "factor") and node.args[0].op == "column")
    return f"Column {predictor.variables[0]!r}" if is_bare else f"The term {predictor.name!r}"


def report_unseen(source: str, levels: list[Any], unseen: OnUnseen = "warn") -> None:
    """``source`` begins the sentence, as in ``"Column 'site'"``."""
    more = f" and {len(levels) - _NAMED_LEVELS} more" if len(levels) > _NAMED_LEVELS else ""
    message = f"{source} has the level(s) {levels[:_NAMED_LEVELS]}{more}, which fit did not see."
    if unseen == "raise":
        raise ValueError(f"{message} Drop or recode those rows, or refit with them.")
    if unseen == "warn":
        message = f"{message} They get the average effect of the known levels."
        warnings.warn(message, UnseenLevelWarning, stacklevel=2)


def assemble(terms: Iterable[Term], encoded: Mapping[str, Array], n_rows: int) -> Matrix:
    """The terms' columns, side by side."""
    blocks: list[Matrix] = []
    positions: list[Array] = []
    dense: list[Array] = []
    dense_positions: list[Array] = []
    width = 0
    for product in (product for term in terms for product in term.products if product.width):
        for block, at in product.blocks(encoded):
            if isinstance(block, Dense):
                dense.append(block.z.T)
                dense_positions.append(width + at)
            else:
                blocks.append(block)
                positions.append(width + at)
        width += product.width
    numbers = Dense(np.concatenate([np.empty((0, n_rows)), *dense]).T)
    if not blocks:
        return numbers
    return Stacked.of(
        [numbers, *blocks], [np.concatenate([np.arange(0), *dense_positions]), *positions]
    )
