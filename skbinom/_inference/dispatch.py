"""Where each kind of estimator registers its analysis."""

from functools import singledispatch
from typing import Any, NamedTuple


class Request(NamedTuple):
    """The arguments of `analyze`, as copies that nobody else holds."""

    steps: list[Any]
    X: Any
    y: Any
    sample_weight: Any = None
    terms: Any = None
    cov: str | None = None
    cluster: Any = None


@singledispatch
def analysis_of(estimator: Any, request: Request) -> Any:
    """The analysis of a pipeline's last step, which checks that it has the training data."""
    raise TypeError(
        f"analyze cannot see inside {type(estimator).__name__}. Pass one of skbinom's "
        "classifiers, or a pipeline or refitted search that ends in one."
    )


def not_the_training_data(detail: str) -> ValueError:
    return ValueError(
        f"This is not the data that the model was fitted to: {detail}. Pass the same X, y and "
        "sample_weight as to fit. A step that is random or treats training rows specially, such "
        "as TargetEncoder, cannot be analysed; use skbinom.bootstrap."
    )
