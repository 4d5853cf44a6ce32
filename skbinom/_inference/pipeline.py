"""What the steps of a fitted pipeline say about themselves."""

from collections.abc import Iterator
from typing import Any


def output_names(steps: list[Any], estimator: Any) -> list[str]:
    """The names of the columns that reach the estimator, as far as the steps give them."""
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    names = getattr(steps[0], "feature_names_in_", None) if steps else None
    try:
        for step in steps:
            if not hasattr(step, "fit_resample"):
                names = step.get_feature_names_out(names)
    except (AttributeError, ValueError):
        names = None
    if names is None:
        return [f"x{j}" for j in range(estimator.n_features_in_)]
    return [str(name) for name in names]


def nested(step: Any) -> Iterator[Any]:
    """A fitted transformer and all those inside it."""
    yield step
    for attribute in ("steps", "transformers_", "transformer_list"):
        for entry in vars(step).get(attribute, ()) if hasattr(step, "__dict__") else ():
            yield from nested(entry[1])
