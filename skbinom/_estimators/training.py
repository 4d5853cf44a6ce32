"""``X``, ``y`` and the weights of a fit, checked together and turned into a design."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .._core.data.design import Block, Design, Part
from .._core.data.response import Response, ResponseTotals
from .._core.weak_prior.prior import EveryLevel
from .._input.features import Features, check_finite
from .._input.parameters import check_number
from .._input.tables import Table, read_table
from .._input.weight_guess import read_weighted_response
from .._typing import Array
from ..formula._every_level import coding_of
from ..formula._terms import Terms

INTERCEPT = "(Intercept)"
# Past this length, the square of a column's length may overflow.
_LONGEST_COLUMN = 1e145


@dataclass(frozen=True)
class TrainingOutline:
    """The data of a fit, whether or not its rows are in memory."""

    terms: Terms
    response: ResponseTotals
    """As given, without class weights."""
    design: Design
    """With class weights."""
    class_weights: tuple[float, float] | None
    """Of failures and of successes; None if both are 1."""
    means: Array
    """Of each of the model's columns, over the trials and without class weights."""

    @property
    def offset(self) -> int | None:
        return self.terms.offset

    @property
    def is_grouped(self) -> bool:
        return self.response.form != "labels"

    def labels(self, positions: Any) -> list[str]:
        """The names of parameters, where the intercept is at 0 and column ``j`` at ``j + 1``."""
        return [self.terms.name(j - 1) if j else INTERCEPT for j in positions.tolist()]

    def every_level(self) -> EveryLevel:
        """The design in which no factor has a reference or contrasts."""
        return self.uncoded[1]

    @cached_property
    def uncoded(self) -> tuple[Terms, EveryLevel]:
        """`every_level`, after its terms."""
        return self.terms, EveryLevel(self.design)


@dataclass(frozen=True)
class Training(TrainingOutline):
    """The data of a fit in memory."""

    response: Response
    features: Features
    """The model's columns."""
    table: Table | None = None
    """What they were made of."""

    @cached_property
    def uncoded(self) -> tuple[Terms, EveryLevel]:
        terms = self.terms
        if terms.is_plain or (whole := terms.with_every_level()).width == terms.width:
            return terms, EveryLevel(self.design)
        x = whole.transform(self.table, "ignore").x
        design = Design.of(x, self.response, terms.intercept, whole.offset, self.class_weights)
        parts = [coding_of(term) for term in terms.terms if term.products and term.kind != "offset"]
        if terms.intercept:
            parts.insert(0, (np.ones((1, 1)), np.empty((1, 0))))
        codings, omitted = zip(*parts, strict=True)
        coding = sparse.csr_array(sparse.block_diag(codings))
        return whole, EveryLevel(design, coding, linalg.block_diag(*omitted))

    def take(self, rows: Array, class_weight: Any) -> Training:
        """The training data of some of the rows, with the terms and means of them all."""
        features = self.features._replace(x=self.features.x[rows])
        response, terms = self.response.take(rows), self.terms
        if not all(response.totals):
            raise ValueError("A training fold has only one class. Use fewer folds, or more events.")
        weights = class_weights(class_weight, response)
        design = Design.of(features.x, response, terms.intercept, terms.offset, weights)
        return Training(terms, response, design, weights, self.means, features)


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    formula: str | None = None,
    fit_intercept: bool = True,
    offset: Any = None,
    class_weight: Any = None,
    weight_type: str = "frequency",
    every_level: bool = False,
    allow: Collection[str] = (),
) -> Training:
    """Learn the terms from a raw table. The last two options are those of `Terms.learn`."""
    table = read_table(X)
    response = read_weighted_response(y, sample_weight, table.source, weight_type, formula)
    terms, features = Terms.learn(
        table,
        formula,
        trials=None if response.is_plain else response.trials,
        every_level=every_level,
        intercept=bool(fit_intercept),
        offset=offset,
        allow=allow,
    )
    return assemble(terms, features, response, class_weights(class_weight, response), table)


def assemble(
    terms: Terms,
    features: Features,
    response: Response,
    weights: tuple[float, float] | None,
    table: Table,
) -> Training:
    """The training data, after one pass that checks and measures the model's columns."""
    design = Design.of(features.x, response, terms.intercept, terms.offset, weights)

    def sums(block: Block) -> tuple[Array, Array]:
        return block.z.squares(), column_sums(block, weights)

    squares, totals = design.sum(sums)
    design.lengths = np.sqrt(squares)
    if response.is_plain and weights is None:
        # With one trial to a row these are the moments too, which spares a penalised fit a pass.
        design.moment_sums = np.array([totals[: len(squares)], squares])
    if not design.lengths.sum() < _LONGEST_COLUMN or response.occupied is not None:
        check_finite(features)
    if terms.offset is not None:
        if not np.isfinite(powers := design.sum_stored(offset_sums)).all():
            check_finite(features)
        check_offset(powers, features.label(terms.offset))
    return Training(
        terms, response, design, weights, column_means(totals, terms, response), features, table
    )


def column_sums(block: Block, weights: tuple[float, float] | None) -> Array:
    """Each column's sum over the trials with the class ``weights`` undone, then any offset's."""
    if weights is None:
        trials = block.successes + block.failures
    else:
        trials = block.failures / weights[0] + block.successes / weights[1]
    sums = block.z.project(trials)
    return sums if block.offset is None else np.append(sums, trials @ block.offset)


def column_means(sums: Array, terms: Terms, response: ResponseTotals) -> Array:
    """The means of the model's columns, from the total of `column_sums`."""
    means = sums[terms.intercept :] / sum(response.totals)
    return means if terms.offset is None else np.insert(means[:-1], terms.offset, means[-1])


def offset_sums(part: Part) -> Array:
    """The count, sum and sum of squares of the offset: over rows, and over trials."""
    powers = np.asarray(part.offset) ** np.arange(3)[:, None]
    return np.array([powers.sum(axis=1), powers @ (part.successes + part.failures)])


def check_offset(sums: Array, name: str) -> None:
    means, mean_squares = (sums[:, 1:] / sums[:, :1]).T
    if ((np.abs(means) < 1e-9) & (np.abs(np.sqrt(mean_squares) - 1) < 1e-9)).any():
        raise ValueError(
            f"The offset column {name!r} has mean 0 and standard deviation 1, so it seems to have "
            "been scaled, which changes the model. Route it past the scaler with a "
            "ColumnTransformer's 'passthrough'."
        )


def class_weights(class_weight: Any, response: ResponseTotals) -> tuple[float, float] | None:
    if class_weight is None:
        return None
    successes, failures = response.totals
    if isinstance(class_weight, str) and class_weight == "balanced":
        if not (successes and failures):
            raise ValueError("class_weight='balanced' needs both outcomes in y. Leave it out.")
        weights = [(successes + failures) / (2 * total) for total in (failures, successes)]
    elif isinstance(class_weight, dict):
        classes = response.classes.tolist()
        if unknown := [label for label in class_weight if label not in classes]:
            raise ValueError(f"class_weight names {unknown}, not in y. Use the labels {classes}.")
        weights = [class_weight.get(label, 1.0) for label in classes]
        for label, weight in zip(classes, weights, strict=True):
            check_number(f"class_weight[{label!r}]", weight, closed=False)
    else:
        raise ValueError(
            f"class_weight={class_weight!r} is unknown. Use None, 'balanced', or a dict from "
            "labels to weights."
        )
    return None if weights == [1, 1] else (float(weights[0]), float(weights[1]))
