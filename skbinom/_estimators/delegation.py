"""Handing any form of response to any classifier."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._core.data.response import Response
from .._input.grouping import outcome_rows, trial_rows
from .._input.pipelines import parameters, unwrap
from .._input.response import counts, is_whole
from .._input.tables import take_rows
from .._input.weight_guess import is_large
from .._resampling.trials import per_unit_weight
from .._typing import Array
from .base import BinomialClassifier

# Rows are repeated for a pipeline's sake while that leaves the table small, or not much larger.
_FEW_ROWS, _REPEATS_PER_ROW = 100_000, 20


def has_sampler(steps: list[Any]) -> bool:
    return any(hasattr(step, "fit_resample") for step in steps)


def takes_counts(model: Any) -> bool:
    """Whether the model is one of skbinom's, or a pipeline without samplers that ends in one."""
    if isinstance(model, Pipeline):
        steps, final = unwrap(model)
        return takes_counts(final) and not has_sampler(steps)
    return isinstance(model, BinomialClassifier)


def fit_model(model: Any, X: Any, response: Response, sampling: bool = False) -> Any:
    """Fit in the cheapest form that the model takes.

    With ``sampling``, the response's weights are sampling weights, whatever their scale.
    """
    # The caller gave weights to us, not to the model, which need not have requested them.
    with config_context(enable_metadata_routing=False):
        if sampling or response.sampling:
            return _fit_weighted(model, X, response, "sampling")
        return _fit_counted(model, X, response)


def _fit_counted(model: Any, X: Any, response: Response) -> Any:
    frequency = response.frequency
    if response.form == "labels" and frequency is None:
        return model.fit(X, response.classes[(response.stored_successes > 0).view(np.uint8)])
    successes, failures = response.successes, response.failures
    if response.form == "labels" and isinstance(model, Pipeline):
        # A pipeline's other steps may need labels, and should see each row as often as it occurs.
        few = sum(response.totals) <= max(_REPEATS_PER_ROW * len(response), _FEW_ROWS)
        if few and is_whole(response.trials).all():
            rows, is_event = trial_rows(response, X)
            return model.fit(take_rows(X, rows), response.classes[is_event])
    if takes_counts(model) and frequency is not None:
        return _fit_weighted(model, X, response, "frequency")
    if takes_counts(model) or (response.form == "counts" and takes_counts(_searched(model))):
        return model.fit(X, counts(successes, failures=failures))
    if has_fit_parameter(model, "sample_weight") or not is_whole(response.trials).all():
        return _fit_weighted(model, X, response, "frequency")
    rows, is_event = trial_rows(response, X)
    return model.fit(take_rows(X, rows), response.classes[is_event])


def _fit_weighted(model: Any, X: Any, response: Response, weight_type: str) -> Any:
    argument, weights = _weight_argument(model), response.frequency
    if weights is None:
        weights = np.ones(len(response)) if response.form == "counts" else response.trials
    if not takes_counts(model):
        rows, is_event, weights = outcome_rows(response.failures, response.successes)
        X, y = take_rows(X, rows), response.classes[is_event]
    elif response.form == "labels":
        y = response.classes[(response.successes > 0).view(np.uint8)]
    else:
        each = per_unit_weight(response, weights)
        y = counts(each.successes, failures=each.failures)
    # Left to itself, the model would guess the type from the weights of these rows alone.
    chosen = parameters(model, "weight_type")
    guess: str | None = "sampling"
    if is_whole(weights).all():
        guess = None if is_large(weights.sum(), int(np.count_nonzero(weights))) else "frequency"
    if any(weight_type != (guess if value == "auto" else value) for value in chosen.values()):
        model.set_params(**dict.fromkeys(chosen, weight_type))
    return model.fit(X, y, **{argument: weights})


def _weight_argument(model: Any) -> str:
    """The name under which ``fit`` takes weights for the final estimator."""
    if isinstance(model, Pipeline):
        if has_sampler(unwrap(model)[0]):
            raise ValueError(
                "A sampler in a pipeline cannot carry sampling weights. Move it into "
                "skbinom.ResampledClassifier, which can."
            )
        name, final = model.steps[-1]
        return f"{name}__{_weight_argument(final)}"
    if isinstance(model, BinomialClassifier) or has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if hasattr(model, "estimator"):
        return _weight_argument(model.estimator)
    raise ValueError(
        f"{type(model).__name__} takes no sample_weight, so weights can only repeat its rows. "
        "Pass whole numbers as frequencies, or use an estimator that takes weights."
    )


def _searched(model: Any) -> Any:
    """The estimator of a search that scores with skbinom's scorers, which take counts."""
    scoring = getattr(model, "scoring", None)
    scorers = scoring.values() if isinstance(scoring, dict) else [scoring]
    ours = all(type(scorer).__module__.startswith("skbinom.") for scorer in scorers)
    return getattr(model, "estimator", None) if ours else None


def event_proba(model: Any, X: Any) -> Array:
    proba = np.asarray(model.predict_proba(X), dtype=float)
    if proba.shape[1] != 2:
        raise ValueError("A fit saw only one outcome. Use fewer folds, or collect more events.")
    return proba[:, 1]
