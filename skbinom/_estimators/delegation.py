"""Handing any form of response to any classifier."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._core.data.response import Response
from .._input.grouping import outcome_rows, trial_rows
from .._input.pipelines import unwrap
from .._input.response import counts
from .._input.tables import take_rows
from .._typing import Array
from .base import BinomialClassifier


def has_sampler(steps: list[Any]) -> bool:
    return any(hasattr(step, "fit_resample") for step in steps)


def takes_counts(model: Any) -> bool:
    """Whether the model is one of skbinom's, or a pipeline without samplers that ends in one."""
    if isinstance(model, Pipeline):
        steps, final = unwrap(model)
        return takes_counts(final) and not has_sampler(steps)
    return isinstance(model, BinomialClassifier)


def fit_model(model: Any, X: Any, response: Response) -> Any:
    """Fit in the cheapest form that the model takes. No weights are left to metadata routing."""
    successes, failures, frequency = response.successes, response.failures, response.frequency
    if response.form == "labels":
        labels = response.classes[(successes > 0).astype(np.intp)]
        if frequency is None:
            return model.fit(X, labels)
        if isinstance(model, BinomialClassifier):
            return model.fit(X, labels, sample_weight=frequency)
        # A pipeline's other steps may need labels, and should see each row as often as it occurs.
        few = frequency.sum() <= max(20 * len(frequency), 100_000)
        if isinstance(model, Pipeline) and few and (frequency == np.floor(frequency)).all():
            rows = trial_rows(response, X)[0]
            return model.fit(take_rows(X, rows), labels[rows])
    if takes_counts(model) or (response.form == "counts" and takes_counts(_searched(model))):
        return model.fit(X, counts(successes, failures=failures))
    if has_fit_parameter(model, "sample_weight"):
        rows, is_event, weights = outcome_rows(failures, successes)
        return model.fit(take_rows(X, rows), response.classes[is_event], sample_weight=weights)
    rows, is_event = trial_rows(response, X)
    return model.fit(take_rows(X, rows), response.classes[is_event])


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
