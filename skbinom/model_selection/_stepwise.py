"""Backward elimination of whole terms."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.linalg.stored import Columns
from .._estimators.firth import FirthLogisticRegression
from .._estimators.glm import BinomialGLMClassifier
from .._inference.entry import analyze
from .._input.features import Features, check_finite
from .._input.parameters import check_choice, check_number
from .._input.tables import Table, check_columns, read_table, row_index, take_columns
from .._input.values import Factor
from .._typing import Array
from ..formula._recognition import Groups, droppable, guess_terms, read_terms
from ..formula._terms import Terms, offset_position


class StepwiseSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Backward elimination as a feature selector: R's ``step(direction="backward")``.

    Inside a pipeline it is repeated in every fold, so cross-validation stays honest. The
    p-values and intervals of a model chosen this way do not allow for the choice.

    Parameters
    ----------
    estimator : BinomialGLMClassifier or FirthLogisticRegression
        Without a ridge or lasso penalty. An offset column is always kept. If it has a
        ``formula``, the choice is among that formula's terms, and the columns below are the
        model's, as `Formula` would make them.
    criterion : {"aic", "bic", "p_value"}, default="aic"
        Drop the term that lowers AIC or BIC most, or the one with the largest p-value. For
        Firth fits the change in AIC and BIC uses the penalised likelihood-ratio statistic.
    threshold : float, default=0.05
        For ``"p_value"``: terms with larger p-values go.
    test : {None, "lr", "score", "wald", "F"}, default=None
        For ``"p_value"``; as in `Analysis.drop1`.
    terms : dict, optional
        The columns that go together. By default, the terms of a preceding `Formula`, or the
        dummies of each one-hot encoded factor, scaled or not. A column of strings or categories
        is one term. After a step that drops column names, a spline's columns and a factor's slopes
        are recognised by their values. To keep main effects while their interaction stays, the
        names are needed: use ``set_output(transform="pandas")``.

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
    >>> X = titanic[["Pclass", "Sex", "PassengerId"]]
    >>> StepwiseSelector(BinomialGLMClassifier()).fit(X, titanic.Survived).selected_
    ['Pclass', 'Sex']
    """

    _model_terms: Terms | None = None
    """Those of the estimator's formula, if it has one."""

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
        """Drop terms until none should go.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        y : labels, proportions or `counts`
        sample_weight : array, optional

        Returns
        -------
        self

        Examples
        --------
        >>> from skbinom import datasets
        >>> titanic = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex * factor(Pclass) + PassengerId")
        >>> StepwiseSelector(model).fit(titanic, titanic.Survived).dropped_
        ['PassengerId']
        """
        self._check_parameters()
        inputs = table = read_table(X)
        base, model_terms = clone(self.estimator), None
        if base.formula is not None:
            options = {"intercept": base.fit_intercept, "offset": base.offset}
            model_terms, features = Terms.learn(inputs, base.formula, **options)
            table = read_table(_as_frame(features, model_terms, X))
            offset = model_terms.offset
            base.set_params(formula=None, fit_intercept=model_terms.intercept, offset=offset)
        offset = offset_position(base.offset, table)
        terms = {
            term: [j for j in at if j != offset]
            for term, at in self._groups(table).items()
            if at != [offset]
        }

        dropped: list[str] = []
        path: list[float] = []
        while True:
            support = np.arange(table.shape[1]) == offset
            support[[j for at in terms.values() for j in at]] = True
            position = np.cumsum(support) - 1
            model = clone(base).set_params(offset=None if offset is None else int(position[offset]))
            rest = _kept(table, support)
            model.fit(rest, y, sample_weight=sample_weight)
            if self.criterion != "p_value":
                path.append(self._criterion(model))
            local = {term: _model_columns(model, position[at]) for term, at in terms.items()}
            if not terms or not (worst := self._worst(model, rest, y, sample_weight, local)):
                break
            if self.criterion == "p_value":
                path.append(worst[1])
            dropped.append(worst[0])
            del terms[worst[0]]

        self.support_, self.estimator_, self.path_ = support, model, np.array(path)
        self.selected_, self.dropped_, self._model_terms = list(terms), dropped, model_terms
        self.n_features_in_ = inputs.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if inputs.names is not None:
            self.feature_names_in_ = np.array(inputs.names, dtype=object)
        return self

    def _groups(self, table: Table) -> Groups:
        names = table.labels
        if self.terms is not None:
            return read_terms(self.terms, names)
        # A `Formula` leaves its terms on its output.
        if left := getattr(table.source, "attrs", {}).get("terms"):
            present = {term: [n for n in at if n in table.positions] for term, at in left.items()}
            return read_terms(present, names)
        if (x := table.numbers()) is None:
            blank = np.full(table.shape[0], np.nan)
            columns = map(table.column, range(len(names)))
            x = Columns([blank if isinstance(values, Factor) else values for values in columns])
        return guess_terms(Features(x, table.names), names)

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
                "A fit with a penalty, sampling weights, class weights or a dispersion has no "
                f"{self.criterion.upper()}. Use criterion='p_value' and alpha=0."
            )
        return value

    def _worst(
        self, model: Any, x: Any, y: Any, sample_weight: Any, terms: Groups
    ) -> tuple[str, float] | None:
        """The term to drop and its p-value, or None if all should stay."""
        if constant := [term for term, columns in terms.items() if not columns]:
            return constant[-1], 1.0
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
        """The columns that stay.

        Parameters
        ----------
        X : data frame, array or sparse matrix

        Returns
        -------
        The same kind of table, or a pandas frame if the estimator has a formula. If no column
        stays, a column of zeros.

        Examples
        --------
        >>> from skbinom import datasets
        >>> titanic = datasets.load_titanic()
        >>> X = titanic[["Sex", "PassengerId"]]
        >>> StepwiseSelector(BinomialGLMClassifier()).fit(X, titanic.Survived).transform(X[:2])
              Sex
        0    male
        1  female
        """
        check_is_fitted(self)
        table = read_table(X)
        if (terms := self._model_terms) is None:
            check_columns(self, table)
        else:
            table = read_table(_as_frame(terms.transform(table), terms, X))
        if table.names is None and (x := table.numbers()) is not None:
            check_finite(Features(x, None))
        return _kept(table, self.support_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array of str, optional
            The names of the columns of ``X``, if it had none.

        Returns
        -------
        ndarray of str

        Examples
        --------
        >>> from skbinom import datasets
        >>> titanic = datasets.load_titanic()
        >>> selector = StepwiseSelector(BinomialGLMClassifier(formula="Sex + PassengerId"))
        >>> selector.fit(titanic, titanic.Survived).get_feature_names_out().tolist()
        ['Sex[T.male]']
        """
        if self._model_terms is None:
            names = super().get_feature_names_out(input_features)
        else:
            names = np.array(self._model_terms.names, dtype=object)[self.support_]
        return names if names.size else np.array(["zero"], dtype=object)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


def _as_frame(features: Features, terms: Terms, X: Any) -> pd.DataFrame:
    frame = pd.DataFrame(np.asarray(features.x), row_index(X, features.x.shape[0]), terms.names)
    frame.attrs["terms"] = terms.names_by_term()
    return frame


def _kept(table: Table, support: Array) -> Any:
    return take_columns(table, support) if support.any() else np.zeros((table.shape[0], 1))


def _model_columns(model: Any, inputs: Array) -> list[int]:
    """The model's columns that come from some of its input columns."""
    terms = model.record_.terms
    return (
        inputs.tolist() if terms.is_plain else [j for k in inputs for j in terms.terms[k].columns]
    )
