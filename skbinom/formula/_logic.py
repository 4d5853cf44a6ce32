"""Comparisons, and logic with three values: true, false and missing."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._input.values import (
    Factor,
    is_missing,
    is_number,
    match,
    to_factor,
)
from .._typing import Array
from ._arithmetic import elementwise, has_rows, numeric, vector, with_unknown
from ._conversions import as_dates


def either(a: Array, b: Array) -> Array:
    result = (abs(a) > 0) | (abs(b) > 0)
    return with_unknown(result, ~result & (np.isnan(a) | np.isnan(b)))


def negated(a: Array) -> Array:
    return with_unknown(a == 0, np.isnan(a))


def both(a: Array, b: Array) -> Array:
    return negated(either(negated(a), negated(b)))


def compare(op: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if any(isinstance(v, np.ndarray) and v.dtype.kind == "M" for v in (a, b)):
        a, b = as_dates(a), as_dates(b)
    if not any(isinstance(v, Factor | str) for v in (a, b)):
        return elementwise(lambda a, b: with_unknown(op(a, b), pd.isna(a) | pd.isna(b)))(a, b)
    if isinstance(a, tuple) or isinstance(b, tuple):
        raise ValueError("a vector would be recycled along the rows. Use %in% for a set.")
    left, right = (to_factor(v if has_rows(v) else np.array([v], object)) for v in (a, b))
    scale = left if left.is_ordered or (has_rows(a) and not right.is_ordered) else right
    if op in (operator.eq, operator.ne):
        ranks = [np.arange(len(left.levels)), match(right.levels, left.levels)]
    elif scale.is_ordered:
        known = scale.levels[: len(scale.levels) - scale.n_unseen]
        ranks = [match(f.levels, known) for f in (left, right)]
        if any(not has_rows(v) and r[0] < 0 for v, r in zip((a, b), ranks, strict=True)):
            raise ValueError(f"the levels are {list(known)}. Compare with one of them.")
        ranks = [np.where(r < 0, np.nan, r) for r in ranks]
    elif scale.is_declared and not all(map(is_number, scale.levels)):
        raise ValueError("the levels have no order. Make the column an ordered categorical.")
    else:
        order = sorted({*left.levels, *right.levels})
        ranks = [match(f.levels, order) for f in (left, right)]
    a, b = left.spread(ranks[0], np.nan), right.spread(ranks[1], np.nan)
    return with_unknown(op(a, b), np.isnan(a) | np.isnan(b))


def is_in(x: Any, values: Any) -> Array:
    if has_rows(values):
        raise ValueError("the set must be a constant, such as c('a', 'b').")
    factor = to_factor(x)
    return factor.spread(match(factor.levels, vector(values)) >= 0, False).astype(bool)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    if not any(isinstance(v, Factor | str) for v in (yes, no)):
        chosen = elementwise(lambda t, a, b: with_unknown(np.where(t != 0, a, b), np.isnan(t)))
        result = chosen(test, yes, no)
        is_logical = all(np.asarray(v).dtype == bool for v in (yes, no))
        return result.astype(bool) if is_logical and result.dtype.kind == "i" else result
    yes, no = (v.labels() if isinstance(v, Factor) else np.asarray(v, object) for v in (yes, no))
    test = numeric(test)
    return to_factor(np.where(np.isnan(test), None, np.where(test != 0, yes, no)))


def select(conditions: tuple[Any, ...], choices: tuple[Any, ...], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = ifelse(condition, choice, default)
    return default


def coalesce(x: Any, value: Any) -> Any:
    return ifelse(is_missing(x), value, x)
