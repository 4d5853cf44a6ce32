"""Looking inside pipelines, searches and wrappers."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._typing import Array
from .tables import read_table, to_pandas


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The steps before the final estimator, samplers among them, and that estimator."""
    steps: list[Any] = []
    while True:
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif type(model).__name__ in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
            model = getattr(model, "estimator_", model.estimator)
        else:
            return steps, model


def unwrap_resampled(model: Any) -> tuple[list[Any], Any]:
    """`unwrap` that goes on into the estimator of a fitted `ResampledClassifier`."""
    steps, final = unwrap(model)
    if hasattr(final, "sampler") and hasattr(final, "shift_"):
        inner_steps, final = unwrap_resampled(final.estimator_)
        steps += inner_steps
    return steps, final


def parameters(model: Any, ending: str = "") -> dict[str, Any]:
    """The parameters, of a model and of all inside it, whose names have this ending."""
    every = vars(model) if hasattr(model, "get_params") else {}
    # Reading a signature costs a third as much as a small fit, and only nesting calls for it.
    if any(
        hasattr(value, "get_params") or isinstance(value, list | tuple) for value in every.values()
    ):
        every = model.get_params()
    return {name: value for name, value in every.items() if name.endswith(ending)}


def chosen_weight_type(weight_type: str, model: Any) -> str:
    """The caller's ``weight_type``, or for ``"auto"`` the one that is set on the model."""
    choices = [weight_type, *parameters(model, "weight_type").values()]
    return next((choice for choice in choices if choice != "auto"), "auto")


def formula_within(model: Any) -> str | None:
    """The formula of a model, or of a step or an estimator inside it."""
    return next((f for f in parameters(model, "formula").values() if isinstance(f, str)), None)


def transformed(steps: list[Any], X: Any) -> list[Any]:
    """``X``, and what each fitted step in turn makes of it. Samplers act only during a fit."""
    tables = [X]
    for step in steps:
        tables.append(tables[-1] if hasattr(step, "fit_resample") else step.transform(tables[-1]))
    return tables


def output_names(steps: list[Any], estimator: Any) -> list[str]:
    """The names of the model's columns, as far as the estimator and its steps give them."""
    terms = getattr(getattr(estimator, "record_", None), "terms", None)
    if hasattr(estimator, "coef_names_") and not (terms is None or terms.is_plain):
        return list(estimator.coef_names_)
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    names = getattr(steps[0], "feature_names_in_", None) if steps else None
    try:
        for step in steps:
            if not hasattr(step, "fit_resample"):
                names = step.get_feature_names_out(names)
    except AttributeError, ValueError:
        names = None
    if names is None:
        return [f"x{j}" for j in range(estimator.n_features_in_)]
    return [str(name) for name in names]


def check_offset_unaltered(model: Any, X: Any) -> None:
    """Refuse a fitted pipeline in which a step has changed the offset.

    An offset has a coefficient of 1, so the fit cannot undo a change in its scale as it does for
    any other column. It must be a column of ``X``, or one that a formula or a function of the
    user's made for the purpose.
    """
    steps, final = unwrap_resampled(model)
    record = getattr(final, "record_", None)
    if not steps or record is None:
        return
    # An additive model without a formula keeps its offset apart from its terms.
    column = record.offset if record.terms is None else record.terms.offset
    given: Any = getattr(final, "offset", None)
    if column is None and given is None:
        return
    tables = transformed(steps, X)
    if column is None:
        table = read_table(tables[-1])
        column = table.positions[given] if isinstance(given, str) else given % table.shape[1]
    _follow_steps(steps, tables, _read_by(record.terms, column, tables[-1]))


def _read_by(terms: Any, column: int, table: Any) -> list[int]:
    """The columns of the table from which a formula's terms make one of theirs."""
    if terms is None or terms.is_plain:
        return [column]
    names = [str(name) for name in to_pandas(table).columns]
    term = next(term for term in terms.terms if column in term.columns)
    return [names.index(name) for name in term.variables]


def _follow_steps(steps: list[Any], tables: list[Any], columns: list[int]) -> list[int]:
    for step, before, after in reversed(list(zip(steps, tables, tables[1:], strict=False))):
        columns = [source for column in columns for source in _sources(step, before, after, column)]
    return columns


def _sources(step: Any, before: Any, after: Any, column: int) -> list[int]:
    """Where a column of the step's output came from, as far as that is known."""
    values = _column(after, column)
    if (same := _find(values, before)) is not None:
        return [same]
    if isinstance(step, Pipeline):
        steps = [inner for _, inner in step.steps if inner not in (None, "passthrough")]
        return _follow_steps(steps, transformed(steps, before), [column])
    if isinstance(step, ColumnTransformer | FeatureUnion):
        for part, table in _parts(step, before):
            output = part.transform(table)
            if (place := _find(values, output)) is not None:
                found = (
                    _find(_column(table, j), before) for j in _sources(part, table, output, place)
                )
                return [source for source in found if source is not None]
    elif type(step).__name__ == "Formula":
        terms = getattr(step, "model_terms_", None)
        return [] if terms is None else _read_by(terms, column, before)
    elif _is_made_on_purpose(step, before, after, column):
        return [0] if before.shape[1:] in ((), (1,)) else []
    raise ValueError(
        f"{type(step).__name__} has altered the offset, whose coefficient is fixed at 1, and that "
        "changes the model. Route the offset past this step with a ColumnTransformer's "
        "'passthrough'."
    )


def _parts(step: Any, X: Any) -> list[tuple[Any, Any]]:
    """The fitted transformers that a step sets side by side, each with its input."""
    if isinstance(step, FeatureUnion):
        return [(part, X) for _, part in step.transformer_list if not isinstance(part, str)]
    frame, parts = X if sparse.issparse(X) else to_pandas(X), []
    for name, part, columns in step.transformers_:
        if step.output_indices_[name].start == step.output_indices_[name].stop:
            continue
        first = columns.start if isinstance(columns, slice) else np.ravel(columns)[0]
        if not hasattr(X, "columns"):
            parts.append((part, (X if sparse.issparse(X) else np.asarray(X))[:, columns]))
        else:
            parts.append((part, (frame.loc if isinstance(first, str) else frame.iloc)[:, columns]))
    return parts


def _is_made_on_purpose(step: Any, before: Any, after: Any, column: int) -> bool:
    """Whether the user's own code made the column under a new name, or changed it alone."""
    is_function = isinstance(step, FunctionTransformer)
    if not is_function and type(step).__module__.startswith("sklearn."):
        return False
    if hasattr(before, "columns") and hasattr(after, "columns"):
        old, new = (to_pandas(table).columns for table in (before, after))
        if new[column] not in old:
            return True
    others = (j for j in range(after.shape[1]) if j != column)
    return is_function and all(_find(_column(after, j), before) is not None for j in others)


def _column(X: Any, position: int) -> Array:
    """A column as floats, with NaN for whatever is no number."""
    if sparse.issparse(X):
        return X.tocsc()[:, [position]].toarray()[:, 0]
    column = X if isinstance(X, pd.Series) else to_pandas(X).iloc[:, position]
    return pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def _find(values: Array, X: Any) -> int | None:
    """The first column with these values, up to single precision and to gaps that were filled."""
    table = X.tocsc() if sparse.issparse(X) else X if isinstance(X, pd.Series) else to_pandas(X)
    for position in range(table.shape[1] if table.ndim == 2 else 1):
        column = _column(table, position)
        known = ~np.isnan(column)
        if known.any() and np.allclose(values[known], column[known], rtol=1e-6, atol=0):
            return position
    return None
