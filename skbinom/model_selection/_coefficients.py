"""The coefficients of refits, lined up with those of the fit to all the data."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.linalg.bordered import Bordered
from .._core.linalg.stored import as_matrix
from .._estimators.training import INTERCEPT
from .._input.pipelines import output_names, transformed, unwrap, unwrap_resampled
from .._typing import Array

# Linear predictors that differ by less are the same but for rounding.
_SAME = 1e-9


def selects(model: Any) -> bool:
    return any(hasattr(step, "get_support") for step in unwrap_resampled(model)[0])


def coefficients(model: Any) -> dict[str, float]:
    """By name, with NaN for aliased columns. A correction for resampling is included."""
    steps, final = unwrap_resampled(model)
    if not hasattr(final, "coef_"):
        return {}
    outer = unwrap(model)[1]
    source = outer if hasattr(outer, "coef_") else final
    slopes = np.where(getattr(final, "aliased_", False), np.nan, np.ravel(source.coef_))
    intercept = {INTERCEPT: float(np.ravel(source.intercept_)[0])}
    # A selector that keeps nothing passes on a column of zeros, which is no variable.
    if any(hasattr(step, "get_support") and not step.get_support().any() for step in steps):
        return intercept
    return intercept | dict(zip(output_names(steps, final), slopes.tolist(), strict=True))


def aligned(refit: Any, original: Any, named: dict[str, float], X: Any) -> dict[str, float]:
    """The coefficients of a refit to ``X``, meaning what the original's, ``named``, mean.

    Those that it cannot give that meaning are NaN.
    """
    found, (steps, terms), reference = coefficients(refit), _terms(refit), _terms(original)[1]
    # If the column that was aliased is not now, another is, and the rest are measured from that.
    absent = 0.0 if terms is None and not selects(refit) else np.nan
    for name in (name for name, value in named.items() if np.isnan(value)):
        if not np.isnan(found.get(name, absent)):
            return dict.fromkeys(found, np.nan)
    if not found or terms is None or list(found)[1:] != terms.names:
        return found
    if reference is None or reference.predictors.keys() != terms.predictors.keys():
        # A selector chose other columns, and names are all that the two fits share.
        lost = [] if reference is None else _measured_from_a_lost_level(reference, terms)
        return found | {[INTERCEPT, *reference.names][j]: np.nan for j in lost}
    names = [INTERCEPT, *reference.names]
    values = np.array([found.get(name, np.nan) for name in names])
    lost = _measured_from_a_lost_level(reference, terms)
    if free := _numeric_columns(reference):
        table = transformed(steps, X)[-1]
        eta = _matrix(terms, table).times(np.nan_to_num(list(found.values())))
        values = _in_basis(_matrix(reference, table), eta, values, free)
    values[lost] = np.nan
    return dict(zip(names, values.tolist(), strict=True))


def _terms(model: Any) -> tuple[list[Any], Any]:
    """The terms that make the model's columns, if there are any, and the steps before them."""
    steps, final = unwrap_resampled(model)
    terms = getattr(getattr(final, "record_", None), "terms", None)
    if terms is not None and not terms.is_plain:
        return steps, terms
    return steps[:-1], getattr(steps[-1], "model_terms_", None) if steps else None


def _matrix(terms: Any, table: Any) -> Bordered:
    return Bordered(as_matrix(terms.transform(table, "ignore").x), True, slice(None))


def _measured_from_a_lost_level(original: Any, refit: Any) -> list[int]:
    """Positions, the intercept's at 0, whose meaning rests on a reference that the refit lacks."""
    moved = {
        name
        for name, predictor in original.predictors.items()
        if predictor.reference != refit.predictors.get(name, predictor).reference
    }
    # A main effect is the effect at the reference of whatever it interacts with.
    hit = [set(term.predictors) for term in original.terms if moved & set(term.predictors)]
    lost = [t for t in original.terms if any(set(t.predictors) <= names for names in hit)]
    return [0] * bool(hit) + [1 + j for term in lost for j in term.columns]


def _numeric_columns(terms: Any) -> list[int]:
    """Positions that a change of centres or knots can move; none if the terms learn none."""
    if not terms.layout.learnt:
        return []
    crossed = {name for t in terms.terms if t.kind == "interaction" for name in t.predictors}
    fixed = [
        t.kind == "offset" or (t.kind == "factor" and not t.is_step and t.name not in crossed)
        for t in terms.terms
    ]
    free = [term for term, is_fixed in zip(terms.terms, fixed, strict=True) if not is_fixed]
    return [0] * terms.intercept + [1 + j for term in free for j in term.columns]


def _in_basis(z: Bordered, eta: Array, values: Array, free: list[int]) -> Array:
    """The least change to the ``free`` values that brings ``z @ values`` nearest to ``eta``.

    A refit learns its own centres, polynomials and knots. For the first two, this is exact.
    """
    gap = eta - z.times(np.nan_to_num(values))
    if np.abs(gap).max() < _SAME:
        return values
    columns = z.columns(np.array(free))
    gram = columns.gram(np.ones(len(eta)))
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    change = np.linalg.lstsq(gram / np.outer(scale, scale), columns.project(gap) / scale)[0]
    values[free] += change / scale
    return values


def coefficient_tables(
    original: dict[str, float], refits: dict[int, dict[str, float]], selects: bool
) -> tuple[pd.Series, pd.DataFrame]:
    """The estimate and the draws. A column that a selector dropped has a coefficient of 0."""
    estimate, rows = pd.Series(original, dtype=float), list(refits.values())
    if selects:
        names = estimate.index.union(pd.DataFrame(rows).columns, sort=False)
        estimate = estimate.reindex(names, fill_value=0.0)
        rows = [dict.fromkeys(names, 0.0) | row for row in rows]
    draws = pd.DataFrame(rows, list(refits), dtype=float)
    return estimate.fillna(0.0), draws.reindex(columns=estimate.index)
