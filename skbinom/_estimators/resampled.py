"""Resampling that leaves the probabilities true."""

from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from scipy import special
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._core.data.response import Response
from .._input.dask.partitions import lazy_on_dask
from .._input.parameters import check_flag, check_number
from .._input.pipelines import (
    check_offset_unaltered,
    chosen_weight_type,
    formula_within,
    output_names,
    transformed,
    unwrap,
)
from .._input.tables import as_table, read_table
from .._input.weight_guess import read_weighted_response
from .._report.summary import Summary
from .._resampling.draws import generator, works_on_counts
from .._resampling.samplers import resample, seeded
from .._typing import Array
from .base import BinomialClassifier
from .correction import (
    LARGEST,
    Correction,
    has_linear_log_odds,
    is_ours,
    log_odds,
    offset_position,
    offset_values,
    refit_part,
    takes_invented_rows,
)
from .delegation import fit_model
from .frequentist import FrequentistClassifier
from .glm import BinomialGLMClassifier
from .linear import LinearClassifier
from .resampled_summary import summary_of

# Within this distance of even odds, rounding would decide the side.
_TIE = 1e-13


class ResampledClassifier(MetaEstimatorMixin, BinomialClassifier):
    """A classifier fitted to resampled trials, with its probabilities made true again.

    Resampling changes the share of events, and so every predicted probability. This wrapper
    undoes that, and unlike a bare sampler it respects weights and counts.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, default=BinomialGLMClassifier()
    sampler : imbalanced-learn sampler or None, default=None
        ``RandomOverSampler`` and ``RandomUnderSampler`` work on counts of any size. Others get
        a row for each trial, up to 100,000,000 cells, with factors as indicators. In the rows
        that they invent, a column of strings, booleans or whole numbers keeps to its own values.
        An additive model gets the real rows instead, in the sampler's balance of classes.
        With None, nothing is resampled or recalibrated.
    calibrate : bool, default=True
        Correct the log odds by a shift and a slope. Where the fit could be mostly noise, the
        slope comes from five refits, and flattens a model that has no skill. For skbinom's
        estimators it is at most 1, so that a penalty stays.
    prevalence : float, optional
        The event rate of the population, if the data are a case-control sample of it.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        The sampler sees frequencies as repeated rows. Sampling weights go with their rows, and
        an invented row takes that of its nearest neighbour. ``"auto"`` defers to the estimator's
        ``weight_type`` if one is set, and otherwise guesses as `BinomialGLMClassifier` does.
    random_state : int or RandomState, optional
        Seeds the folds, and a sampler or estimator that has no seed. Without it, the fit is as
        reproducible as those two are.

    Attributes
    ----------
    estimator_ : classifier
        The fit to the resampled data. It reports no standard errors; see `skbinom.bootstrap`.
    shift_, slope_ : float
        The log odds are ``shift_ + slope_ *`` those of ``estimator_``. A logistic regression's
        offset is not scaled.
    coef_, intercept_, coef_names_ : ndarray
        For a logistic regression, what this model predicts with, the correction included.
    threshold_ : float
        The probability above which ``estimator_`` would predict the event. `predict` cuts at
        a half; give this to ``FixedThresholdClassifier`` for the resampled model's decisions.
    weight_type_ : {"frequency", "sampling"} or None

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
        weight_type: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.calibrate = calibrate
        self.prevalence = prevalence
        self.weight_type = weight_type
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Resample, fit and recalibrate.

        Parameters
        ----------
        X, y, sample_weight
            As in `BinomialGLMClassifier.fit`.

        Returns
        -------
        self
        """
        self._check_parameters()
        X = as_table(X)
        n_columns = read_table(X).shape[1]
        weight_type = chosen_weight_type(self.weight_type, self.estimator)
        response = read_weighted_response(
            y, sample_weight, X, weight_type, formula_within(self.estimator)
        )
        if not all(response.totals):
            raise ValueError("y has only one class of outcome. Pass both successes and failures.")
        estimator, sampler, rng = self._seeded()
        table, seen = X, response
        if sampler is not None:
            table, seen = resample(sampler, X, response, rng, takes_invented_rows(estimator))
        model = fit_model(clone(estimator), table, seen)
        check_offset_unaltered(model, table)

        # Trees predict exactly 0 and 1, whose log odds would swamp a calibration slope.
        is_smooth = sampler is None or is_ours(model) or has_linear_log_odds(model)
        edge, shift, slope = 0.0 if is_smooth else 0.5 / sum(response.totals), 0.0, 1.0
        if self.calibrate and sampler is not None:
            refit = partial(refit_part, estimator, sampler, response, seen, rng)
            only_repeats = works_on_counts(sampler) and isinstance(sampler, RandomOverSampler)
            guess = _log_odds_of(response) - _log_odds_of(seen)
            shift, slope = Correction(model, X, response, edge, refit, rng).line(
                guess, only_repeats
            )
            seen = response
        if self.prevalence is not None:
            shift += float(special.logit(self.prevalence)) - _log_odds_of(seen)
        if sampler is not None and isinstance(final := unwrap(model)[1], FrequentistClassifier):
            final._mark_resampled()

        fitted = {"classes_": response.classes, "estimator_": model, "n_features_in_": n_columns}
        fitted |= {"shift_": shift, "slope_": slope, "threshold_": float(special.expit(shift))}
        if hasattr(model, "feature_names_in_"):
            fitted["feature_names_in_"] = model.feature_names_in_
        self._replace_fit(fitted | {"weight_type_": response.weight_type, "_edge": edge})
        return self

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"weight_type_": None}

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

    def _seeded(self) -> tuple[Any, Any, np.random.Generator]:
        """The estimator, the sampler, and the source of our own draws. No seed is used up."""
        estimator, sampler = self._template(), self.sampler
        if self.random_state is not None:
            rng = generator(deepcopy(self.random_state))
            estimator, sampler = (seeded(part, rng, True) for part in (estimator, sampler))
        if works_on_counts(sampler):
            return estimator, sampler, generator(deepcopy(sampler.random_state))
        # Only the folds are left to chance, and any fixed split is as good as another.
        return estimator, sampler, generator(deepcopy(self.random_state) or 0)

    @lazy_on_dask(())
    def decision_function(self, X: Any) -> Array:
        """The corrected log odds of the event.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_is_fitted(self)
        corrected = self.shift_ + self.slope_ * log_odds(self.estimator_, X, self._edge)
        if self.slope_ != 1:
            corrected += (1 - self.slope_) * offset_values(self.estimator_, X)
        return np.where(np.abs(corrected) < _TIE, 0.0, corrected)

    @lazy_on_dask((2,))
    def predict_log_proba(self, X: Any) -> Array:
        """Corrected log probabilities of ``classes_``.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        return special.log_expit(self._by_class(X))

    @lazy_on_dask((2,))
    def predict_proba(self, X: Any) -> Array:
        """Corrected probabilities of ``classes_``; the event's is the second column.

        Parameters
        ----------
        X : table

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        return special.expit(self._by_class(X))

    def _by_class(self, X: Any) -> Array:
        return np.clip(self.decision_function(X), -LARGEST, LARGEST)[:, None] * [-1, 1]

    def _linear_model(self) -> Any:
        """The final estimator, if the correction can be written into its coefficients."""
        check_is_fitted(self)
        final, is_corrected = unwrap(self.estimator_)[1], (self.shift_, self.slope_) != (0, 1)
        if is_corrected and (self._edge or not has_linear_log_odds(final)):
            raise AttributeError(
                "The correction is linear in the log odds, and this estimator is not, so no "
                "coefficients give these predictions. See estimator_, shift_ and slope_."
            )
        return final

    @property
    def coef_(self) -> Array:
        """The coefficients that this model predicts with."""
        coef = self.slope_ * self._linear_model().coef_
        if (position := offset_position(self.estimator_)) is not None:
            coef[0, position] = 1.0
        return _read_only(coef)

    @property
    def intercept_(self) -> Array:
        """The intercept that this model predicts with."""
        return _read_only(self.shift_ + self.slope_ * np.ravel(self._linear_model().intercept_))

    @property
    def coef_names_(self) -> Array:
        """The names of the columns that ``coef_`` runs over."""
        self._linear_model()
        return np.array(output_names(*unwrap(self.estimator_)), dtype=object)

    def _corrected(self) -> Any:
        """A copy of the final estimator that has the correction in its coefficients."""
        check_is_fitted(self)
        final = copy(unwrap(self.estimator_)[1])
        if not (isinstance(final, LinearClassifier) and hasattr(self, "coef_")):
            raise ValueError(
                "This needs one of skbinom's linear estimators with the logit link inside the "
                "wrapper. For another, use estimator_ with shift_ and slope_."
            )
        final.coef_, final.intercept_ = self.coef_.copy(), self.intercept_.copy()
        if (shift := final.record_.alias_shift) is not None:
            final.record_ = replace(final.record_, alias_shift=self.slope_ * shift)
        return final

    def contributions(self, X: Any) -> Any:
        """What each term adds to each row's corrected log odds.

        Parameters
        ----------
        X : table

        Returns
        -------
        DataFrame
            A column for each term, centred on the resampled rows, and last the ``baseline``.

        Examples
        --------
        >>> from skbinom import counts
        >>> model = ResampledClassifier(prevalence=0.01).fit([[0], [1]], counts([1, 3], trials=4))
        >>> model.contributions([[1]]).round(2)
            x0  baseline
        0  1.1      -4.6
        """
        return self._corrected().contributions(transformed(unwrap(self.estimator_)[0], X)[-1])

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn model that gives the corrected predictions.

        Returns
        -------
        LogisticRegression or Pipeline
            As from `BinomialGLMClassifier.to_sklearn`, after any steps inside the wrapper.

        Examples
        --------
        >>> from skbinom import counts
        >>> model = ResampledClassifier(prevalence=0.01).fit([[0], [1]], counts([1, 3], trials=4))
        >>> model.to_sklearn().intercept_.round(2)
        array([-5.69])
        """
        exported, (steps, _) = self._corrected().to_sklearn(), unwrap(self.estimator_)
        steps = [step for step in steps if not hasattr(step, "fit_resample")]
        return make_pipeline(*deepcopy(steps), exported) if steps else exported

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """The coefficients that this model predicts with, and the correction.

        Parameters
        ----------
        level : float, default=0.95
            Of the intervals, which there are only without a sampler or a prevalence.
        feature_names : sequence of str, optional
            Names for the columns.

        Returns
        -------
        Summary
            Where the correction cannot be written into the coefficients, the table has the shift
            and the slope in their place.

        Examples
        --------
        >>> from skbinom import counts
        >>> model = ResampledClassifier(prevalence=0.01).fit([[0], [1]], counts([1, 3], trials=4))
        >>> model.summary().table.estimate.round(2).to_dict()
        {'(Intercept)': -5.69, 'x0': 2.2}
        """
        check_is_fitted(self)
        return summary_of(self, level, feature_names)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags = replace(tags.input_tags, sparse=inner.sparse, allow_nan=inner.allow_nan)
        return tags


def _log_odds_of(response: Response) -> float:
    return float(np.log(response.totals[0] / response.totals[1]))


def _read_only(values: Array) -> Array:
    """An edit to a value that is computed on demand would be lost, so it is an error."""
    values.flags.writeable = False
    return values
