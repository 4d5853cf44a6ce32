"""The shift and slope that make a resampled fit's log odds true for the original data."""

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags

from .._core.data.response import Response
from .._input.pipelines import parameters, transformed, unwrap
from .._input.tables import take_rows
from .._resampling.draws import with_replacement
from .._resampling.samplers import resample, with_scaled_sizes
from .._resampling.trials import Trials, sampling_weights, unweighted
from .._typing import Array
from ..metrics._recalibration import best_line, best_shift, logistic_fit
from .additive.classifier import BinomialAdditiveClassifier
from .base import BinomialClassifier
from .delegation import event_proba, fit_model

_N_FOLDS = 5
# Noise alone lowers the deviance by about 1 for each coefficient (van Houwelingen and le Cessie
# 1990). A fit that gains this many times more needs under a tenth of shrinkage, and no folds.
_CLEAR_GAIN = 10
# A normal prior on the log odds ratio per standard deviation of the held-out predictions. It keeps
# the slope finite where they separate the outcomes.
_PRIOR_SD = 2.5
# Each pair of trials counts twice in cross-validation, once in each one's prediction. That doubles
# the chi-squared that noise gives a slope.
_NOISE = 2
# A model without skill is flattened to this slope, which keeps the order of its predictions.
_FLAT = 1e-6
# Log odds beyond this overflow, and those of a probability of 0 or 1 are infinite.
LARGEST = 700


def is_ours(model: Any) -> bool:
    return isinstance(unwrap(model)[1], BinomialClassifier)


def takes_invented_rows(estimator: Any) -> bool:
    """An additive model would learn the lines along which SMOTE lays its rows."""
    parts = (estimator, *parameters(estimator).values())
    return not any(isinstance(part, BinomialAdditiveClassifier) for part in parts)


def has_linear_log_odds(model: Any) -> bool:
    """Whether the final estimator's ``coef_`` and ``intercept_`` are on the scale of log odds."""
    final = unwrap(model)[1]
    if isinstance(final, BinomialClassifier):
        return hasattr(final, "record_") and final.record_.link.canonical
    return isinstance(final, LogisticRegression | LinearDiscriminantAnalysis)


def log_odds(model: Any, X: Any, edge: float) -> Array:
    """Of the event. Probabilities are first drawn in by ``edge`` from 0 and 1."""
    if not edge and has_linear_log_odds(model) and hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X))
    if is_ours(model) and hasattr(model, "predict_log_proba"):
        return np.clip(model.predict_log_proba(X) @ [-1.0, 1.0], -LARGEST, LARGEST)
    # Rescaling, unlike clipping, keeps the order of the predictions.
    return np.clip(special.logit(edge + (1 - 2 * edge) * event_proba(model, X)), -LARGEST, LARGEST)


def offset_position(model: Any) -> int | None:
    """Of the coefficient that is fixed at 1 on the log odds, which no slope may scale."""
    record = getattr(unwrap(model)[1], "record_", None)
    return record.offset if record is not None and record.link.canonical else None


def offset_values(model: Any, X: Any) -> Array | float:
    steps, final = unwrap(model)
    if not (is_ours(final) and has_linear_log_odds(final)):
        return 0.0
    name = final.inputs_.offset_name if final.record_.method == "additive" else None
    if (position := final.record_.offset) is None and name is None:
        return 0.0
    without, X = copy(final), transformed(steps, X)[-1]
    if name is not None:
        return final.contributions(X)[name].to_numpy()
    without.coef_ = np.where(np.arange(final.coef_.size) == position, 0.0, final.coef_)
    return final.decision_function(X) - without.decision_function(X)


def refit_part(
    estimator: Any,
    sampler: Any,
    whole: Response,
    resampled: Response,
    rng: np.random.Generator,
    part: Trials,
) -> Any:
    """Resample and fit a part of the trials, as the ``whole`` was ``resampled`` and fitted."""
    shares = part.table.sum(axis=0) / unweighted(whole).totals[::-1]
    try:
        scaled = with_scaled_sizes(sampler, part.classes, shares)
        rows = resample(scaled, *part.each(), rng, takes_invented_rows(estimator))
    except ValueError, RuntimeError:
        # The fold is too small for the sampler's neighbours. Random draws of as many trials
        # overfit at least as much.
        sizes = np.ceil(shares * resampled.totals[::-1]).astype(int)
        drawn = [
            with_replacement(c, size, rng) for c, size in zip(part.table.T, sizes, strict=True)
        ]
        rows = part.having(np.column_stack(drawn)).labelled()
    return fit_model(clone(estimator), *rows)


@dataclass(frozen=True)
class Correction:
    """Finds the shift and slope for a ``model`` that was fitted to a resample of ``X``."""

    model: Any
    X: Any
    response: Response
    edge: float
    refit: Callable[[Trials], Any]
    """Resamples some of the trials and fits them, as was done for ``model``."""
    rng: np.random.Generator

    def line(self, guess: float, keeps_slope: bool) -> tuple[float, float]:
        """The shift, of which ``guess`` is one, and the slope.

        ``keeps_slope`` says that the sampler only repeated rows, which biases no coefficient.
        """
        if not (is_ours(self.model) or has_linear_log_odds(self.model)):
            return self._line_of_any_model()
        score, offset = self._parts(self.model, self.X)
        if np.ptp(score) < _FLAT:
            return guess + best_shift(self.response, score + offset + guess).intercept, 1.0
        slope = np.inf
        if is_ours(self.model):
            # A slope above 1 would undo the model's penalty or prior.
            found = 1 if keeps_slope else best_line(self.response, score + guess, offset).slope
            slope = float(np.clip(np.nan_to_num(found, nan=1), _FLAT, 1))
            fit = best_shift(self.response, slope * (score + guess) + offset)
            if self._is_clearly_not_noise(fit.loglik, offset):
                return slope * guess + fit.intercept, slope
        # Near separation the size of the coefficients jumps from fold to fold, so the folds are
        # only asked what one standard deviation of the predictions is worth.
        centre, spread = _moments(score, self.response.trials)
        worth = _held_out_slope(*self._out_of_fold(standardise=True))
        slope = max(min(slope, worth / spread), _FLAT * min(1, 1 / spread))
        shift = best_shift(self.response, slope * (score - centre) + offset).intercept
        return shift - slope * centre, slope

    def _line_of_any_model(self) -> tuple[float, float]:
        """Trees and the like reproduce their training rows, so only held-out ones can judge."""
        held, score, offset = self._out_of_fold(standardise=False)
        if not all(held.totals):
            raise ValueError("Calibration needs two trials of each class. Set calibrate=False.")
        centre, spread = _moments(score, held.trials)
        slope = max(_held_out_slope(held, (score - centre) / spread, offset) / spread, _FLAT)
        return best_shift(held, slope * score).intercept, slope

    def _parts(self, model: Any, X: Any) -> tuple[Array, Any]:
        """What the fit estimated of the log odds, and the offset."""
        offset = offset_values(model, X)
        return log_odds(model, X, self.edge) - offset, offset

    def _is_clearly_not_noise(self, loglik: float, offset: Any) -> bool:
        steps, final = unwrap(self.model)
        if not _counts_its_parameters(steps, final):
            return False
        response = self.response
        totals = np.array(response.totals)
        null = totals @ np.log(totals / totals.sum())
        if np.ndim(offset):
            null = best_shift(response, offset).loglik
        design_effect = 1.0
        if (weights := sampling_weights(response)) is not None:
            design_effect = np.average(weights, weights=response.trials)
        return bool(2 * (loglik - null) >= _CLEAR_GAIN * final.coef_.size * design_effect)

    def _out_of_fold(self, standardise: bool) -> tuple[Response, Array, Array]:
        """The held-out trials, with the two parts of the log odds from fits that lacked them."""
        trials = Trials.of(self.X, self.response)
        n_folds = min(_N_FOLDS, int(min(unweighted(self.response).totals)))
        parts: list[Any] = [np.empty((4, 0))]
        errors = []
        for train, test in trials.folds(n_folds, self.rng) if n_folds > 1 else ():
            (X, held), rows = test.each(), np.flatnonzero(test.table.any(axis=1))
            try:
                # The fit that counts has given its warnings already.
                with warnings.catch_warnings(action="ignore"):
                    score, offset = self._parts(
                        self.refit(train), X if standardise else take_rows(X, rows)
                    )
            except ValueError as error:
                # An encoder that meets a level for the first time, say.
                errors.append(error)
                continue
            if standardise:
                centre, spread = _moments(score, train.table.sum(axis=1))
                score, offset = (score[rows] - centre) / spread, (offset + 0 * score)[rows]
            parts.append([held.successes[rows], held.failures[rows], score, offset + 0 * score])
        if len(errors) == n_folds:
            raise ValueError(
                f"Calibration refits the model on {n_folds} folds, and each failed: {errors[0]} "
                "Mend that, or set calibrate=False."
            ) from errors[0]
        successes, failures, score, offset = np.hstack(parts)
        return Response(successes, failures, None, trials.classes, "counts"), score, offset


def _counts_its_parameters(steps: list[Any], final: Any) -> bool:
    """Whether ``coef_`` holds all that was learnt from the outcomes."""
    record = getattr(final, "record_", None)
    if record is None or record.method in ("mixed", "additive"):
        return False
    inside = [part for step in steps for part in (step, *parameters(step).values())]
    parts = [part for part in inside if isinstance(part, BaseEstimator)]
    return not any(hasattr(p, "get_support") or get_tags(p).target_tags.required for p in parts)


def _moments(score: Array, trials: Array) -> tuple[float, float]:
    """The mean and standard deviation over trials; for a constant the latter is 1."""
    centre = float(np.average(score, weights=trials))
    spread = float(np.sqrt(np.average((score - centre) ** 2, weights=trials)))
    return centre, spread if spread > _FLAT else 1.0


def _held_out_slope(held: Response, score: Array, offset: Array) -> float:
    """The slope on standardised predictions, less what noise alone would give."""
    if not all(held.totals):
        return 0.0
    offset = offset + best_shift(held, offset).intercept
    columns, precision = np.stack([np.ones(len(score)), score]), np.array([0, _PRIOR_SD**-2])
    (_, slope), loglik = logistic_fit(held, columns, offset, precision)
    chi2 = 2 * (loglik - best_shift(held, offset).loglik)
    # James and Stein's shrinkage, as for the fit's own coefficients.
    return float(max(slope, 0) * max(1 - _NOISE / chi2, 0)) if chi2 > 0 else 0.0
