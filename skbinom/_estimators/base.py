"""What all of skbinom's classifiers share: tags, labels, accuracy and the saved format."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from .._input.dask.partitions import lazy_on_dask
from .._typing import Array
from ..metrics._scored import Scored
from ..metrics._totals import total

# Raised whenever the fitted attributes change, with a migration such as _from_format_1.
FORMAT_VERSION = 3


class BinomialClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier that takes labels, proportions or counts."""

    classes_: Array

    def decision_function(self, X: Any) -> Array:
        raise NotImplementedError

    @lazy_on_dask((), labels=True)
    def predict(self, X: Any) -> Array:
        """The event, ``classes_[1]``, where its probability is over a half.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from ``classes_``.

        Examples
        --------
        >>> from skbinom import FirthLogisticRegression
        >>> model = FirthLogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
        >>> model.predict([[1], [2]]).tolist()
        ['no', 'yes']
        """
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(np.intp)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of trials that `predict` gets right, for any form of response.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``.

        Returns
        -------
        float

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> X, y = [[0], [1]], counts([1, 6], trials=10)
        >>> BinomialGLMClassifier().fit(X, y).score(X, y)
        0.75
        """
        return total(
            _right_trials,
            y,
            self.decision_function(X) > 0,
            sample_weight,
            None,
            self.classes_,
            mean=True,
        )

    def _replace_fit(self, fitted: dict[str, Any]) -> None:
        """Swap in a whole fit at once, so that a fit that fails leaves the earlier one."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fitted)

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {version}, and this skbinom reads formats up to "
                f"{FORMAT_VERSION}. Upgrade skbinom to load it."
            )
        if version < FORMAT_VERSION:
            # Parameters that the format did not know take their defaults.
            parameters = inspect.signature(type(self)).parameters.values()
            state = {p.name: p.default for p in parameters if p.default is not p.empty} | state
        if version == 1 and "classes_" in state:
            state = self._from_format_1(state)
        if version <= 2 and "classes_" in state:
            state = self._from_format_2(state)
        super().__setstate__(state)

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        """A fitted model's state in format 2. A subclass adds its own steps to its parent's."""
        return state

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        """Likewise, in format 3."""
        return state


def _right_trials(scored: Scored) -> float:
    return float(scored.successes @ scored.p + scored.failures @ (1 - scored.p))
