"""Resampling that leaves the probabilities true."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._core.data.response import Response
from .._input.dask.partitions import lazy_on_dask
from .._input.features import is_polars, read_features
from .._input.grouping import first_rows, outcome_rows, row_patterns, trial_rows, whole_counts
from .._input.parameters import check_flag, check_number
from .._input.response import counts, read_response, read_training_response
from .._input.tables import as_table, take_rows, to_pandas
from .._resampling.draws import generator, resample_counts, without_replacement, works_on_counts
from .._typing import Array
from ..metrics._calibration import recalibration
from .base import BinomialClassifier
from .delegation import event_proba, fit_model, unwrap
from .firth import FirthLogisticRegression
from .frequentist import FrequentistClassifier
from .glm import BinomialGLMClassifier

_CALIBRATION_FOLDS = 5


class ResampledClassifier(MetaEstimatorMixin, BinomialClassifier):
    """A classifier fitted to resampled trials, with its probabilities made true again.

    Resampling changes the share of events, and so every predicted probability. This wrapper
    undoes that, and unlike a bare sampler it respects weights and counts.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, default=BinomialGLMClassifier()
    sampler : imbalanced-learn sampler or None, default=None
        ``RandomOverSampler`` and ``RandomUnderSampler`` work on counts of any size. Others get
        a row for each trial, up to 100,000,000 cells. With None, nothing is resampled or
        recalibrated.
    calibrate : bool, default=True
        Correct skbinom's estimators by one shift of the log odds, fitted to the original rows.
        Correct any other by an intercept and a slope, fitted to out-of-fold predictions.
    prevalence : float, optional
        The event rate of the population, if the data are a case-control sample of it.

    Attributes
    ----------
    estimator_ : classifier
        The fit to the resampled data. It reports no standard errors; see `skbinom.bootstrap`.
    shift_, slope_ : float
        The log odds are ``shift_ + slope_ *`` those of ``estimator_``.
    threshold_ : float
        The probability above which ``estimator_`` would predict the event. `predict` cuts at
        a half; give this to ``FixedThresholdClassifier`` for the resampled model's decisions.

    Examples
    --------
    >>> from imblearn.over_sampling import SMOTE
    >>> from skbinom import datasets
    >>> X, y = datasets.make_binomial(2000, event_rate=0.05, random_state=0)
    >>> model = ResampledClassifier(BinomialGLMClassifier(), SMOTE(random_state=0)).fit(X, y)
    >>> bool(np.isclose(model.predict_proba(X)[:, 1].mean(), y.mean()))
    True
    """

    estimator_: Any
    shift_: float
    slope_: float
    _edge: float

    def __init__(
        self,
        estimator: Any = None,
        sampler: Any = None,
        *,
        calibrate: bool = True,
        prevalence: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.calibrate = calibrate
        self.prevalence = prevalence

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Resample, fit and recalibrate. The arguments are those of `BinomialGLMClassifier.fit`."""
        self._check_parameters()
        X = as_table(X)
        if len(X.shape) != 2 or not all(X.shape):
            read_features(X)
        response = read_training_response(y, sample_weight, X.shape[0])
        if not all(response.totals):
            raise ValueError("y has only one class of outcome. Pass both successes and failures.")
        rng = generator(getattr(self.sampler, "random_state", None))
        model, seen = self._fit_resampled(X, response, rng)

        ours = isinstance(unwrap(model)[1], BinomialClassifier)
        # Trees predict exactly 0 and 1, whose log odds would swamp a calibration slope.
        edge = 0.0 if ours or self.sampler is None else 0.5 / sum(response.totals)
        shift, slope = 0.0, 1.0
        if self.calibrate and self.sampler is not None:
            seen = response
            if ours:
                log_odds = _log_odds(model, X, edge)
                shift = recalibration(response.successes, response.failures, log_odds, False)[0]
            else:
                shift, slope = self._out_of_fold_line(X, response, edge, rng)
        if self.prevalence is not None:
            shift += float(special.logit(self.prevalence) - np.log(seen.totals[0] / seen.totals[1]))
        if self.sampler is not None and isinstance(
            final := unwrap(model)[1], FrequentistClassifier
        ):
            final._mark_resampled()

        fitted = {"classes_": response.classes, "estimator_": model, "n_features_in_": X.shape[1]}
        fitted |= {"shift_": shift, "slope_": slope, "threshold_": float(special.expit(shift))}
        if hasattr(model, "feature_names_in_"):
            fitted["feature_names_in_"] = model.feature_names_in_
        self._replace_fit(fitted | {"_edge": edge})
        return self

    def _check_parameters(self) -> None:
        check_flag("calibrate", self.calibrate)
        if self.prevalence is not None:
            check_number("prevalence", self.prevalence, 0, 1, closed=False)
        if not hasattr(self._template(), "predict_proba"):
            raise TypeError(
                f"{self.estimator!r} has no predict_proba. Use a probabilistic classifier."
            )
        if self.sampler is not None and not hasattr(self.sampler, "fit_resample"):
            raise TypeError(
                f"sampler={self.sampler!r} cannot resample. Use imbalanced-learn's, or None."
            )

    def _template(self) -> Any:
        return BinomialGLMClassifier() if self.estimator is None else self.estimator

    def _fit_resampled(
        self, X: Any, response: Response, rng: np.random.Generator
    ) -> tuple[Any, Response]:
        """The fitted estimator, and the response that it saw."""
        if works_on_counts(self.sampler):
            X, table = _distinct_rows(X, response)
            table = resample_counts(self.sampler, table, response.classes, rng)
            X, response = _as_weighted_labels(X, table, response.classes)
        elif self.sampler is not None:
            rows, is_event = trial_rows(response, X)
            X, labels = clone(self.sampler).fit_resample(
                _continuous(take_rows(X, rows)), response.classes[is_event]
            )
            response = read_training_response(labels, None, X.shape[0])
        return fit_model(clone(self._template()), X, response), response

    def _out_of_fold_line(
        self, X: Any, response: Response, edge: float, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The intercept and slope that calibrate fits which did not see the trials they predict."""
        X, table = _distinct_rows(X, response)
        n_folds = min(_CALIBRATION_FOLDS, int(table.sum(axis=0).min()))
        if n_folds < 2:
            raise ValueError("Calibration needs two trials of each class. Set calibrate=False.")
        left, scores, outcomes = table.copy(), [], []
        for remaining in range(n_folds, 0, -1):
            held = np.column_stack(
                [without_replacement(c, c.sum() // remaining, rng) for c in left.T]
            )
            left -= held
            model = self._fit_resampled(
                *_as_weighted_labels(X, table - held, response.classes), rng
            )[0]
            rows = np.flatnonzero(held.any(axis=1))
            scores.append(_log_odds(model, take_rows(X, rows), edge))
            outcomes.append(held[rows])
        log_odds, (failures, successes) = (
            np.concatenate(scores),
            np.concatenate(outcomes).T.astype(float),
        )
        line = FirthLogisticRegression().fit(
            log_odds[:, None], counts(successes, failures=failures)
        )
        # A model without skill is flattened rather than turned upside down.
        slope = max(float(line.coef_[0, 0]), 1e-6)
        return recalibration(successes, failures, slope * log_odds, False)[0], slope

    @lazy_on_dask(())
    def decision_function(self, X: Any) -> Array:
        """The corrected log odds of the event."""
        check_is_fitted(self)
        log_odds = self.shift_ + self.slope_ * _log_odds(self.estimator_, X, self._edge)
        return np.where(np.abs(log_odds) < 1e-13, 0.0, log_odds)

    @lazy_on_dask((2,))
    def predict_log_proba(self, X: Any) -> Array:
        """Corrected log probabilities of ``classes_``."""
        return special.log_expit(self.decision_function(X)[:, None] * [-1, 1])

    @lazy_on_dask((2,))
    def predict_proba(self, X: Any) -> Array:
        """Corrected probabilities of ``classes_``; the event's is the second column."""
        return special.expit(self.decision_function(X)[:, None] * [-1, 1])

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags = replace(tags.input_tags, sparse=inner.sparse, allow_nan=inner.allow_nan)
        return tags


def _log_odds(model: Any, X: Any, edge: float) -> Array:
    if isinstance(unwrap(model)[1], BinomialClassifier) and hasattr(model, "predict_log_proba"):
        return np.clip(model.predict_log_proba(X) @ [-1.0, 1.0], -700, 700)
    p = event_proba(model, X)
    # Rescaling, unlike clipping, keeps the order of the predictions.
    return np.clip(special.logit(edge + (1 - 2 * edge) * p), -700, 700)


def _distinct_rows(X: Any, response: Response) -> tuple[Any, Array]:
    """The distinct rows with their failures and successes.

    They are sorted, so that a seed gives the same draw in any row order and response form.
    """
    codes = row_patterns(X, sort=True)
    table = np.zeros((2, codes.max() + 1), dtype=np.int64)
    for sums, column in zip(table, whole_counts(response).T[::-1], strict=True):
        np.add.at(sums, codes, column)
    return take_rows(X, first_rows(codes)), table.T


def _as_weighted_labels(X: Any, table: Array, classes: Array) -> tuple[Any, Response]:
    rows, is_event, weights = outcome_rows(*table.T)
    response = read_response(classes[is_event], None if weights.max() == 1 else weights)
    return take_rows(X, rows), response


def _continuous(X: Any) -> Any:
    """The table with whole numbers as floats, since SMOTE rounds new rows to the input's type."""
    if isinstance(X, pd.DataFrame) or is_polars(X):
        X = to_pandas(X).reset_index(drop=True)
        return X.astype({name: float for name, dtype in X.dtypes.items() if dtype.kind in "biuf"})
    return X.astype(float) if X.dtype.kind in "biu" else X
