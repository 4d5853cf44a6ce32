"""Backward elimination of whole terms."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimators.firth import FirthLogisticRegression
from .._estimators.glm import BinomialGLMClassifier
from .._inference.entry import analyze
from .._input.features import offset_column, read_features
from .._input.parameters import check_choice, check_number
from .._typing import Array
from ..formula._recognition import Terms, droppable, one_hot_terms, read_terms


class StepwiseSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Backward elimination as a feature selector: R's ``step(direction="backward")``.

    Inside a pipeline it is repeated in every fold, so cross-validation stays honest. The
    p-values and intervals of a model chosen this way do not allow for the choice.

    Parameters
    ----------
    estimator : BinomialGLMClassifier or FirthLogisticRegression
        Without a ridge or lasso penalty. An offset column is always kept.
    criterion : {"aic", "bic", "p_value"}, default="aic"
        Drop the term that lowers AIC or BIC most, or the one with the largest p-value. For
        Firth fits the change in AIC and BIC uses the penalised likelihood-ratio statistic.
    threshold : float, default=0.05
        For ``"p_value"``: terms with larger p-values go.
    test : {None, "lr", "score", "wald", "F"}, default=None
        For ``"p_value"``; as in `Analysis.drop1`.
    terms : dict, optional
        The columns that go together. By default, the terms of a preceding `Formula`, or the
        dummies of each one-hot encoded factor.

    Attributes
    ----------
    support_ : ndarray of bool
        The columns that stay.
    selected_, dropped_ : list of str
        The terms that stay, and those that went, in order.
    path_ : ndarray
        The criterion at the start and after each removal, or each removed term's p-value.
    estimator_ : estimator
        The fit to the columns that stay; to a column of zeros if none does.

    Examples
    --------
    >>> from skbinom import datasets
    >>> titanic = datasets.load_titanic()
    >>> X = titanic[["Pclass", "SibSp", "PassengerId"]]
    >>> StepwiseSelector(BinomialGLMClassifier()).fit(X, titanic.Survived).selected_
    ['Pclass']
    """

    def __init__(
        self,
        estimator: Any,
        criterion: str = "aic",
        *,
        threshold: float = 0.05,
        test: str | None = None,
        terms: Any = None,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.threshold = threshold
        self.test = test
        self.terms = terms

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Drop terms until none should go. ``y`` may have any of the three forms."""
        self._check_parameters()
        features = read_features(X)
        names = [features.label(j) for j in range(features.x.shape[1])]
        given = self.terms if self.terms is not None else _formula_terms(X, names)
        terms = one_hot_terms(features, names) if given is None else read_terms(given, names)
        offset = offset_column(self.estimator.offset, features, X)
        terms = {
            term: [j for j in at if j != offset] for term, at in terms.items() if at != [offset]
        }
        x = features.x if sparse.issparse(features.x) else np.asarray(features.x)

        fixed = [] if offset is None else [offset]
        dropped: list[str] = []
        path: list[float] = []
        while True:
            support = np.isin(
                np.arange(len(names)), [*fixed, *(j for at in terms.values() for j in at)]
            )
            position = np.cumsum(support) - 1
            model = clone(self.estimator).set_params(
                offset=None if offset is None else int(position[offset])
            )
            rest = x[:, support] if support.any() else np.zeros((x.shape[0], 1))
            if features.names is not None and support.any() and not sparse.issparse(rest):
                rest = pd.DataFrame(rest, columns=np.array(names)[support])
            model.fit(rest, y, sample_weight=sample_weight)
            if self.criterion != "p_value":
                path.append(self._criterion(model))
            local: Terms = {term: position[at].tolist() for term, at in terms.items()}
            if not terms or not (worst := self._worst(model, rest, y, sample_weight, local)):
                break
            if self.criterion == "p_value":
                path.append(worst[1])
            dropped.append(worst[0])
            del terms[worst[0]]

        self.support_, self.estimator_, self.path_ = support, model, np.array(path)
        self.selected_, self.dropped_, self.n_features_in_ = list(terms), dropped, len(names)
        self.__dict__.pop("feature_names_in_", None)
        if features.names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, BinomialGLMClassifier | FirthLogisticRegression):
            raise TypeError(
                f"StepwiseSelector cannot use {type(self.estimator).__name__}. Pass a "
                "BinomialGLMClassifier or a FirthLogisticRegression."
            )
        check_choice("criterion", self.criterion, ("aic", "bic", "p_value"))
        check_number("threshold", self.threshold, 0, 1)

    def _criterion(self, model: Any) -> float:
        value = getattr(model, f"{self.criterion}_")
        if np.isnan(value):
            raise ValueError(
                f"A fit with a penalty, class weights or a dispersion has no "
                f"{self.criterion.upper()}. Use criterion='p_value' and alpha=0."
            )
        return value

    def _worst(
        self, model: Any, x: Any, y: Any, sample_weight: Any, terms: Terms
    ) -> tuple[str, float] | None:
        """The term to drop and its p-value, or None if all should stay."""
        by_p = self.criterion == "p_value"
        analysis = analyze(model, x, y, sample_weight=sample_weight, terms=terms)
        tests = analysis.drop1(self.test if by_p else "lr").loc[droppable(list(terms))]
        # A term that others can stand in for adds nothing, and goes first.
        if (idle := tests.index[tests.df == 0]).size:
            return idle[-1], 1.0
        price = 2 if self.criterion == "aic" else np.log(model.df_null_ + model.fit_intercept)
        gain = tests.p_value - self.threshold if by_p else price * tests.df - tests.statistic
        return (gain.idxmax(), tests.p_value[gain.idxmax()]) if gain.max() > 0 else None

    def transform(self, X: Any) -> Any:
        """The columns that stay, as a frame if ``X`` is one. If none does, a column of zeros."""
        check_is_fitted(self)
        if not self.support_.any():
            return np.zeros((read_features(X).x.shape[0], 1))
        selected = super().transform(X)
        if isinstance(X, pd.DataFrame) and isinstance(selected, np.ndarray):
            return X.iloc[:, self.support_]
        return selected

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` returns."""
        names = super().get_feature_names_out(input_features)
        return names if names.size else np.array(["zero"], dtype=object)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


def _formula_terms(X: Any, names: list[str]) -> dict[str, list[str]] | None:
    """The terms that a `Formula` left on its output, as far as their columns are still there."""
    terms = getattr(X, "attrs", {}).get("terms")
    return terms and {term: [name for name in at if name in names] for term, at in terms.items()}
