"""R-style formulas as a scikit-learn transformer."""

import re
import warnings
from typing import Any, Self

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._input.features import column_names
from .._input.tables import to_pandas
from .._input.vectors import where
from .._typing import Array

__all__ = ["Formula"]


class Formula(TransformerMixin, BaseEstimator):
    """Builds a model matrix from the right-hand side of a formula, with the formulaic library.

    The intercept is left to the estimator. Missing values and levels that ``fit`` did not see
    are errors. A formula is evaluated as Python code, so take none from strangers.

    Parameters
    ----------
    formula : str
        Such as ``"age + I(age**2) + urban + C(pclass)"``. Columns of an array are ``x0``,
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
    >>> Formula("age + C(pclass)").fit(table).terms_
    {'age': ['age'], 'C(pclass)': ['C(pclass)[T.2]', 'C(pclass)[T.3]']}
    """

    def __init__(self, formula: str) -> None:
        self.formula = formula

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels, knots and centres that the formula needs."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> pd.DataFrame:
        """Fit, and return the model matrix as a frame with the index of ``X``."""
        if not isinstance(self.formula, str):
            raise TypeError(f"formula={self.formula!r} is not a string. Pass one like 'a + b'.")
        table = to_pandas(X)
        names = column_names(table)
        table = _named(table)
        available = {"__formulaic_variables_available__": list(table.columns)}
        try:
            parsed = formulaic.Formula(self.formula, _context=available)
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"Cannot read the formula {self.formula!r}: {error}") from error
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise ValueError(
                f"The formula {self.formula!r} has several parts. Give only the right-hand side, "
                "and pass the response as y."
            )
        # Which columns a transform such as center(x) reads is known only once it has run.
        takes_all = re.search(r"(?<![\w)\]])\.(?!\w)", self.formula)
        mentioned = [name for name in table if takes_all or name in self.formula]
        data = _plain(table[mentioned])
        matrix = _evaluate(parsed, data)
        spec = matrix.model_spec
        variables = [name for name in mentioned if name in spec.required_variables]
        columns = list(spec.column_names)
        terms = {str(term): [columns[j] for j in at] for term, at in spec.term_indices.items()}
        terms.pop("1", None)
        if not any(terms.values()):
            raise ValueError(f"The formula {self.formula!r} makes no columns. Add a term.")

        _check_complete(data, variables)
        result = _as_frame(matrix, terms, table.index)
        self.model_spec_, self.terms_, self.variables_ = spec, terms, variables
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names is not None and hasattr(X, "columns"):
            self.feature_names_in_ = np.array(names, dtype=object)
        return result

    def transform(self, X: Any) -> pd.DataFrame:
        """The model matrix. Only the columns that the formula reads need be there."""
        check_is_fitted(self)
        table, spec = _named(to_pandas(X)), self.model_spec_
        if absent := [name for name in self.variables_ if name not in table]:
            raise ValueError(f"The formula needs the column(s) {absent}. Add them to X.")
        data = _plain(table[self.variables_])
        _check_complete(data, self.variables_)
        with warnings.catch_warnings(action="error", category=DataMismatchWarning):
            try:
                return _as_frame(_evaluate(spec, data), self.terms_, table.index)
            except DataMismatchWarning as warning:
                raise _unseen_level(spec, data) from warning

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the model matrix's columns."""
        check_is_fitted(self)
        return np.array([name for names in self.terms_.values() for name in names], dtype=object)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    if column_names(table) is not None:
        return table
    return table.set_axis([f"x{j}" for j in range(table.shape[1])], axis="columns")


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """The table in the dtypes that formulaic reads as users mean them."""

    def plain(column: pd.Series) -> Any:
        if isinstance(column.dtype, pd.CategoricalDtype):
            # A level without rows would be predicted as the reference level.
            return column.array.remove_unused_categories()
        if column.dtype.kind not in "biuf":
            codes, levels = pd.factorize(column)
            levels = pd.Index(levels.tolist())
            if levels.dtype.kind in "biuf" and codes.min(initial=0) == 0:
                return levels.to_numpy()[codes]
            return pd.Series(np.array([*levels, None], dtype=object)[codes], dtype=object)
        if column.hasnans or column.dtype.kind == "f":
            return column.to_numpy(dtype=float, na_value=np.nan)
        # Narrow integers would overflow in a power.
        return column.to_numpy(dtype=bool if column.dtype.kind == "b" else np.int64)

    return pd.DataFrame(
        {name: plain(column) for name, column in table.items()}, index=range(len(table))
    )


def _evaluate(spec: Any, table: pd.DataFrame) -> Any:
    try:
        with np.errstate(all="ignore"):
            return spec.get_model_matrix(table, context={}, na_action="ignore", output="numpy")
    except (FormulaicError, TypeError) as error:
        raise ValueError(f"Cannot evaluate the formula on X. {error} Check its columns.") from error


def _check_complete(data: pd.DataFrame, variables: list[str]) -> None:
    for name in variables:
        if data[name].hasnans:
            raise ValueError(
                f"Column {name!r} is missing {where(data[name].isna())}. Drop those rows, or put "
                "an imputer with set_output(transform='pandas') before the formula."
            )


def _as_frame(matrix: Any, terms: dict[str, list[str]], index: pd.Index) -> pd.DataFrame:
    names = [name for names in terms.values() for name in names]
    values = np.asarray(matrix, dtype=float)[:, -len(names) :]
    if (bad := ~np.isfinite(values)).any():
        column = bad.any(axis=0).argmax()
        raise ValueError(
            f"The formula's column {names[column]!r} is NaN or infinite {where(bad[:, column])}. "
            "Drop those rows, or use a transform that is defined for them."
        )
    result = pd.DataFrame(values, index=index, columns=names, copy=False)
    result.attrs["terms"] = terms
    return result


def _unseen_level(spec: Any, data: pd.DataFrame) -> ValueError:
    """The error for the first factor that has a level which ``fit`` did not see."""
    factors = {
        factor: (sorted(name for name in names if name in data), state["categories"])
        for factor, names in spec.factor_variables.items()
        if "categories" in (state := spec.encoder_state.get(factor.expr, (None, {}))[1])
    }
    remedy = "Drop or recode those rows, or refit with them."
    for factor, (names, levels) in factors.items():
        # The levels are the column's own values, unless the factor is an expression.
        is_bare = len(names) == 1 and re.fullmatch(
            rf"(C\()?`?{re.escape(names[0])}`?(,.*)?\)?", factor.expr
        )
        if is_bare and (unseen := set(data[names[0]].tolist()) - set(levels)):
            return ValueError(
                f"Column {names[0]!r} has the level(s) {sorted(unseen, key=str)[:10]}, which fit "
                f"did not see. {remedy}"
            )
    columns = sorted({name for names, _ in factors.values() for name in names})
    return ValueError(f"A factor made from {columns} has a level that fit did not see. {remedy}")
