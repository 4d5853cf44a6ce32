"""Prediction from a linear predictor and a link."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._input.dask.partitions import lazy_on_dask
from .._typing import Array
from ..links import Link
from .base import BinomialClassifier
from .export import logistic_regression
from .record import FitRecord

# Within this distance of a probability of one half, rounding decides the side. Such rows are
# given exactly a half, so that predict, decision_function and predict_proba always agree.
_TIE = 1e-13
# scikit-learn requires predict_log_proba to be within a factor of nine of log(predict_proba),
# which stops at exp(-708).
_LOG_FLOOR = -6000.0


class LinkClassifier(BinomialClassifier):
    """A classifier whose probability is a link's function of a linear predictor."""

    link_: Link
    record_: FitRecord

    @property
    def weight_type_(self) -> str | None:
        """``"frequency"`` or ``"sampling"``; None for no weights, or for the trials."""
        return self.record_.weight_type

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        # A copy of the record has the fields that have since been added, at their defaults.
        return super()._from_format_2(state) | {"record_": replace(state["record_"])}

    def _map_rows(self, X: Any, function: Callable[[Array], Any], width: int) -> Array:
        """The ``width`` columns that a function gives for the rows' linear predictors."""
        raise NotImplementedError

    def _margin(self, eta: Array) -> Array:
        margin = eta - self.record_.median_eta
        margin[np.abs(margin) < _TIE] = 0.0
        return margin

    def _by_class(self, eta: Array, event: Array, other: Array, half: float) -> list[Array]:
        """Columns in the order of ``classes_``, with ``half`` in both where they tie."""
        tied = np.abs(eta - self.record_.median_eta) < _TIE
        return [np.where(tied, half, v) for v in (other, event)] if tied.any() else [other, event]

    @lazy_on_dask(())
    def predict_linear(self, X: Any) -> Array:
        """The linear predictor, offset included: R's ``predict(type="link")``.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> model = BinomialGLMClassifier("log").fit([[0], [1]], counts([1, 6], trials=10))
        >>> np.exp(model.predict_linear([[0], [1]])).round(3)
        array([0.1, 0.6])
        """
        return self._map_rows(X, lambda eta: [eta], 1)[:, 0]

    @lazy_on_dask(())
    def decision_function(self, X: Any) -> Array:
        """The linear predictor less its value at a probability of a half.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            Positive where the event is predicted. For the logit link it is the log odds.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> model = BinomialGLMClassifier().fit([[0], [1]], counts([1, 6], trials=10))
        >>> model.decision_function([[0], [1]]).round(3)
        array([-2.197,  0.405])
        """
        return self._map_rows(X, lambda eta: [self._margin(eta)], 1)[:, 0]

    @lazy_on_dask((2,))
    def predict_log_proba(self, X: Any) -> Array:
        """Log probabilities of ``classes_``, accurate in both tails down to -6000.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, 2)

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> model = BinomialGLMClassifier().fit([[0], [1]], counts([1, 6], trials=10))
        >>> model.predict_log_proba([[-300]])[:, 1].round()
        array([-783.])
        """

        def columns(eta: Array) -> list[Array]:
            logs = self._by_class(eta, *self.link_.log_probabilities(eta), np.log(0.5))
            return [np.maximum(v, _LOG_FLOOR) for v in logs] if self.link_.unbounded else logs

        return self._map_rows(X, columns, 2)

    @lazy_on_dask((2,))
    def predict_proba(self, X: Any) -> Array:
        """Probabilities of ``classes_``: R's ``predict(type="response")``.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The event's is the second column.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> model = BinomialGLMClassifier().fit([[0], [1]], counts([1, 6], trials=10))
        >>> model.predict_proba([[1]]).round(3)
        array([[0.4, 0.6]])
        """
        return self._map_rows(
            X, lambda eta: self._by_class(eta, *self.link_.probabilities(eta), 0.5), 2
        )

    def to_sklearn(self) -> Any:
        """The same predictions from scikit-learn's own classes, for ONNX, SHAP and SQL.

        It needs the logit link, and terms that are each one column of ``X``.

        Returns
        -------
        LogisticRegression or Pipeline
            A fitted ``LogisticRegression``. If the model has factors or a formula, that follows
            a ``ColumnTransformer`` which picks the columns and one-hot encodes the factors.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> model = BinomialGLMClassifier().fit([[0], [1]], counts([1, 6], trials=10))
        >>> model.to_sklearn().predict_proba([[1]]).round(3)
        array([[0.4, 0.6]])
        """
        return logistic_regression(self)
