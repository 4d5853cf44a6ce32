"""R-style formulas as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._input.tables import read_table, row_index
from .._typing import Array
from ._terms import OFFSET_NAME, Terms

__all__ = ["Formula"]

# Raised whenever the fitted attributes change, with a migration in __setstate__.
FORMAT_VERSION = 2
# 4 GB as doubles.
MAX_CELLS = 500_000_000


class Formula(TransformerMixin, BaseEstimator):
    """Builds a model matrix from the right-hand side of a formula: R's ``model.matrix``.

    The intercept is left to the estimator. Missing values and levels that ``fit`` did not see
    are errors. skbinom's estimators take the same formulas as ``formula=``, and then keep
    factors as codes.

    Parameters
    ----------
    formula : str
        Such as ``"age + I(age^2) + urban * factor(pclass)"``. Columns of an array are ``x0``,
        ``x1`` and so on. With ``"0 + ..."``, also give the estimator ``fit_intercept=False``.

    Attributes
    ----------
    terms_ : dict of str to list of str
        The output columns of each term.
    variables_ : list of str
        The input columns that the formula reads.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 30, 40], "pclass": [1, 2, 3]})
    >>> Formula("age + factor(pclass)").fit(table).terms_
    {'age': ['age'], 'factor(pclass)': ['factor(pclass)[T.2]', 'factor(pclass)[T.3]']}
    """

    model_terms_: Terms | None

    def __init__(self, formula: str) -> None:
        self.formula = formula

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels, knots and centres that the formula needs.

        Parameters
        ----------
        X : data frame or array
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> Formula("center(x0)").fit([[1], [3]]).variables_
        ['x0']
        """
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> pd.DataFrame:
        """`fit` and `transform`, reading the table once.

        Parameters
        ----------
        X : data frame or array
        y, **fit_params : ignored

        Returns
        -------
        pandas.DataFrame
            The model matrix, with the index of ``X``.

        Examples
        --------
        >>> Formula("center(x0)").fit_transform([[1], [3]])
           center(x0)
        0        -1.0
        1         1.0
        """
        return self._as_frame(self._learn(X), X)

    def _learn(self, X: Any) -> Any:
        if not isinstance(self.formula, str):
            raise TypeError(f"formula={self.formula!r} is not a string. Pass one like 'a + b'.")
        terms, features = Terms.learn(X, self.formula)
        if not terms.width:
            raise ValueError(f"The formula {self.formula!r} makes no columns. Add a term.")
        self.model_terms_, self.variables_ = terms, list(terms.variables)
        self.terms_, self.n_features_in_ = terms.names_by_term(), terms.n_inputs
        for stale in ("feature_names_in_", "_saved_spec"):
            self.__dict__.pop(stale, None)
        if terms.input_names is not None:
            self.feature_names_in_ = np.array(terms.input_names, dtype=object)
        return features.x

    def transform(self, X: Any) -> pd.DataFrame:
        """The model matrix of any rows.

        Parameters
        ----------
        X : data frame or array
            A frame needs only the columns that the formula reads.

        Returns
        -------
        pandas.DataFrame
            With the index of ``X``.

        Examples
        --------
        >>> Formula("center(x0)").fit([[1], [3]]).transform([[10]])
           center(x0)
        0         8.0
        """
        check_is_fitted(self)
        if self.model_terms_ is None:
            return self._as_frame(self._saved_spec.matrix(read_table(X)), X)
        return self._as_frame(self.model_terms_.transform(X, unseen="raise").x, X)

    def _as_frame(self, x: Any, X: Any) -> pd.DataFrame:
        if x.shape[0] * x.shape[1] > MAX_CELLS:
            raise ValueError(
                f"The model matrix would have {x.shape[0]:,} rows and {x.shape[1]:,} columns, and "
                f"the limit is {MAX_CELLS:,} cells. Give the formula to the estimator as "
                "formula=, which keeps factors as codes."
            )
        has_offset = self.model_terms_ is not None and self.model_terms_.offset is not None
        frame = (_FrameWithOffset if has_offset else pd.DataFrame)(
            np.asarray(x),
            row_index(X, x.shape[0]),
            self.get_feature_names_out().tolist(),
            copy=False,
        )
        frame.attrs["terms"] = self.terms_
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the model matrix's columns.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str

        Examples
        --------
        >>> Formula("poly(x0, 2)").fit([[1], [2], [4]]).get_feature_names_out().tolist()
        ['poly(x0, 2)[1]', 'poly(x0, 2)[2]']
        """
        check_is_fitted(self)
        return np.array([name for names in self.terms_.values() for name in names], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version", 1)) > FORMAT_VERSION:
            raise ValueError(f"This Formula was saved in format {version}. Upgrade skbinom.")
        if "model_spec_" in state:
            from ._format_1 import SavedSpec

            state["_saved_spec"] = SavedSpec(state.pop("model_spec_"), state["variables_"])
            state["model_terms_"] = None
        super().__setstate__(state)

    _saved_spec: Any


class _FrameWithOffset(pd.DataFrame):
    """An estimator knows the offset by its name, so no step may turn it into a bare array."""

    @property
    def _constructor(self) -> type:
        return _FrameWithOffset

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if offsets := [name for name in self.columns if OFFSET_NAME.fullmatch(str(name))]:
            raise ValueError(
                f"The step after Formula would treat {offsets[0]!r} as an ordinary column. Give "
                "the formula to a skbinom estimator as formula=, or put the estimator straight "
                "after Formula. For the bare numbers, call .to_numpy()."
            )
        return super().__array__(dtype, copy)
