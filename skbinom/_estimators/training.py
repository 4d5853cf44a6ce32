"""``X``, ``y`` and the weights of a fit, checked together and turned into a design."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.data.design import Design, Part
from .._core.data.response import Response
from .._input.features import Features, check_finite, offset_column, read_features
from .._input.parameters import check_number
from .._input.response import read_training_response
from .._typing import Array


@dataclass(frozen=True)
class Training:
    features: Features
    response: Response
    """As given, without class weights."""
    design: Design
    """With class weights."""
    offset: int | None
    class_weights: tuple[float, float] | None
    """Of failures and of successes; None if both are 1."""

    @property
    def is_grouped(self) -> bool:
        return self.response.form != "labels"

    def take(self, rows: Array, class_weight: Any) -> "Training":
        """The training data of some of the rows."""
        features, response = (
            self.features._replace(x=self.features.x[rows]),
            self.response.take(rows),
        )
        if not all(response.totals):
            raise ValueError("A training fold has only one class. Use fewer folds, or more events.")
        return _assemble(features, response, self.design.basis.intercept, self.offset, class_weight)

    def labels(self, positions: Any) -> list[str]:
        """The names of parameters, where the intercept is at 0 and column ``j`` at ``j + 1``."""
        return [self.features.label(j - 1) if j else INTERCEPT for j in positions]


INTERCEPT = "(Intercept)"


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    fit_intercept: bool = True,
    offset: Any = None,
    class_weight: Any = None,
    weight_type: str = "frequency",
) -> Training:
    features = read_features(X)
    response = read_training_response(y, sample_weight, features.x.shape[0], weight_type)
    column = offset_column(offset, features, X)
    training = _assemble(features, response, bool(fit_intercept), column, class_weight)
    if not training.design.lengths.sum() < 1e145 or response.occupied is not None:
        check_finite(features)
    if column is not None:
        if not np.isfinite(sums := training.design.sum_stored(offset_sums)).all():
            check_finite(features)
        check_offset(sums, features.label(column))
    return training


def _assemble(
    features: Features, response: Response, intercept: bool, offset: int | None, class_weight: Any
) -> Training:
    weights = class_weights(class_weight, response)
    design = Design.of(features.x, response, intercept, offset, weights)
    return Training(features, response, design, offset, weights)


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


def class_weights(class_weight: Any, response: Response) -> tuple[float, float] | None:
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
