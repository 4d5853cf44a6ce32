"""Between numbers, text, levels and dates."""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .._input.values import (
    MISSING,
    Factor,
    is_missing,
    read_values,
    to_factor,
)
from .._typing import Array
from ._arithmetic import has_rows, numeric, with_unknown


def as_text(value: Any) -> str:
    """A level as R prints it, so that 2 and 2.0 give the same text."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def relabelled(x: Any, label: Callable[[Any], Any]) -> Factor:
    """A factor with a function applied to its levels. Levels with the same label merge."""
    factor = to_factor(x)
    new = to_factor(np.fromiter(map(label, factor.levels), dtype=object))
    return Factor(factor.spread(new.codes, MISSING).astype(np.intp), new.levels)


def paste(*parts: Any, sep: str = " ") -> Factor:
    def joined(a: Factor, b: Factor) -> Factor:
        width = len(b.levels)
        pairs = np.where(is_missing(a) | is_missing(b), np.nan, a.codes * width + b.codes)
        return relabelled(
            pairs, lambda k: a.levels[int(k) // width] + sep + b.levels[int(k) % width]
        )

    texts = (relabelled(v if has_rows(v) else np.array([v], object), as_text) for v in parts)
    return reduce(joined, texts)


def matches(pattern: str, x: Any, ignore_case: bool = False, fixed: bool = False) -> Array:
    factor = relabelled(x, as_text)
    found = pd.Series(factor.levels, dtype=object).str.contains(
        pattern, case=not ignore_case, regex=not fixed
    )
    return factor.spread(found.to_numpy(bool), False)


def as_numeric(x: Any) -> Any:
    """As in R, a factor gives the positions of its levels, and text is read as numbers."""
    if isinstance(x, Factor) and x.is_declared:
        known = np.arange(len(x.levels)) < len(x.levels) - x.n_unseen
        return x.spread(np.where(known, np.arange(len(known)) + 1, np.nan), np.nan)
    if isinstance(x, Factor):
        return _as_float(x)
    x = numeric(x)
    x = x - np.datetime64("1970") if x.dtype.kind == "M" else x
    return x / np.timedelta64(1, "D") if x.dtype.kind == "m" else x.astype(float)


def _as_float(x: Any) -> Array:
    if not isinstance(x, Factor):
        return numeric(x).astype(float)
    return x.spread(pd.to_numeric(np.array(x.levels, object), errors="coerce"), np.nan)


def truncated(x: Array) -> Array:
    return x.astype(np.int64) if (abs(x) < 2**63).all() else np.trunc(x)


def category_codes(x: Any) -> Array:
    if not (isinstance(x, Factor) and x.is_declared):
        raise ValueError("only a categorical has codes. Use as.numeric(factor(x)).")
    return as_numeric(x) - 1


def astype(x: Any, dtype: str) -> Any:
    if dtype in ("str", "string"):
        return relabelled(x, as_text)
    if dtype == "bool":
        return with_unknown((numbers := _as_float(x)) != 0, np.isnan(numbers))
    return truncated(_as_float(x)) if "int" in dtype.lower() else _as_float(x)


def as_dates(x: Any) -> Any:
    if isinstance(x, Factor):
        return x.labels().astype("datetime64[us]")
    return np.datetime64(x) if isinstance(x, str) else x


def by_pandas(name: str, x: Any, *args: Any, **options: Any) -> Any:
    """``map``, ``replace``, or something of ``str`` or ``dt``, applied to each distinct value."""
    factor = to_factor(x)
    distinct = pd.Series(factor.levels, dtype=object if isinstance(x, Factor) else x.dtype)
    found = operator.attrgetter(name)(distinct)
    result = read_values(found(*args, **options) if callable(found) else found, name)
    rows = result[factor.codes] if len(result) else np.zeros(len(factor))
    if isinstance(rows, Factor):
        return replace(rows, codes=np.where(is_missing(factor), MISSING, rows.codes))
    return with_unknown(rows, is_missing(factor))


def is_by_pandas(name: str) -> bool:
    return name != "str.cat" and bool(re.fullmatch(r"map|replace|(str|dt)\.[a-z]\w*", name))
