"""Operators and functions whose value in a row depends on that row alone.

A value is a constant (a number, a string or a tuple of them) or has an entry for each row (an
array or a `Factor`). As in R, a missing value gives a missing result.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._input.values import (
    MISSING,
    Factor,
    is_missing,
    is_number,
    match,
    read_values,
    to_factor,
    to_numbers,
)
from .._typing import Array


def has_rows(value: Any) -> bool:
    return isinstance(value, np.ndarray | Factor)


def numeric(value: Any) -> Any:
    """The value for arithmetic, in which booleans count as 0 and 1."""
    if isinstance(value, Factor | str):
        raise ValueError("it needs numbers, and got strings or the levels of a factor.")
    array = np.asarray(value)
    return array.astype(np.int64) if array.dtype == bool else array


def elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any) -> Any:
        arrays = [numeric(arg) for arg in args]
        if not any(map(has_rows, args)):
            return as_constant(function(*arrays))
        if any(isinstance(arg, tuple) and len(arg) > 1 for arg in args):
            raise ValueError("a vector would be recycled along the rows, whose order may change.")
        if any(array.ndim == 2 for array in arrays):
            arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
        return function(*arrays)

    return apply


def as_constant(value: Any) -> Any:
    value = np.asarray(value)
    if value.ndim:
        return tuple(value.tolist())
    return value[()] if value.dtype.kind in "mM" else value.item()


def _without_overflow(function: Callable[..., Array], a: Array, b: Array) -> Array:
    """Computed in floats. Whole results of whole numbers stay whole, for the names of levels."""
    result = function(a.astype(float, copy=False), b)
    is_whole = a.dtype.kind == b.dtype.kind == "i" and (abs(result) < 2**53).all()
    return result.astype(np.int64) if is_whole and (result == np.trunc(result)).all() else result


def _divided(function: Callable[..., Array], a: Array, b: Array) -> Array:
    # NumPy's integers give 0 on division by zero, where floats and R give NaN or infinity.
    return function(a, b if b.all() else b.astype(float))


def _truth(result: Array, unknown: Any) -> Array:
    """Booleans, or 0, 1 and NaN if some are unknown."""
    return np.where(unknown, np.nan, result) if np.any(unknown) else result


def _or(a: Array, b: Array) -> Array:
    result = (abs(a) > 0) | (abs(b) > 0)
    return _truth(result, ~result & (np.isnan(a) | np.isnan(b)))


def _not(a: Array) -> Array:
    return _truth(a == 0, np.isnan(a))


def _and(a: Array, b: Array) -> Array:
    return _not(_or(_not(a), _not(b)))


def _compare(op: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if any(isinstance(v, np.ndarray) and v.dtype.kind == "M" for v in (a, b)):
        a, b = _dates(a), _dates(b)
    if not any(isinstance(v, Factor | str) for v in (a, b)):
        return elementwise(lambda a, b: _truth(op(a, b), pd.isna(a) | pd.isna(b)))(a, b)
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
    return _truth(op(a, b), np.isnan(a) | np.isnan(b))


def _is_in(x: Any, values: Any) -> Array:
    if has_rows(values):
        raise ValueError("the set must be a constant, such as c('a', 'b').")
    factor = to_factor(x)
    return factor.spread(match(factor.levels, vector(values)) >= 0, False).astype(bool)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    if not any(isinstance(v, Factor | str) for v in (yes, no)):
        chosen = elementwise(lambda t, a, b: _truth(np.where(t != 0, a, b), np.isnan(t)))
        result = chosen(test, yes, no)
        is_logical = all(np.asarray(v).dtype == bool for v in (yes, no))
        return result.astype(bool) if is_logical and result.dtype.kind == "i" else result
    yes, no = (v.labels() if isinstance(v, Factor) else np.asarray(v, object) for v in (yes, no))
    test = numeric(test)
    return to_factor(np.where(np.isnan(test), None, np.where(test != 0, yes, no)))


def _select(conditions: tuple[Any, ...], choices: tuple[Any, ...], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = _ifelse(condition, choice, default)
    return default


def vector(*parts: Any) -> tuple[Any, ...]:
    """R's ``c``."""
    return tuple(v for part in parts for v in (part if isinstance(part, tuple) else (part,)))


def _seq(start: Any, to: Any, by: Any = None, length_out: Any = None) -> tuple[Any, ...]:
    if length_out is not None:
        return as_constant(np.linspace(start, to, length_out))
    by = (1 if to >= start else -1) if by is None else by
    # The slack keeps the end of seq(0, 1, 0.1), which rounding can lose.
    return as_constant(start + by * np.arange(int((to - start) / by + 1e-10) + 1))


def _text(value: Any) -> str:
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

    texts = (relabelled(v if has_rows(v) else np.array([v], object), _text) for v in parts)
    return reduce(joined, texts)


def _as_numeric(x: Any) -> Any:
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


def _round(x: Any, digits: int = 0) -> Array:
    """As in R, the nearer neighbour wins, so 1.15, which is stored a little short, gives 1.1."""
    x, scale = numeric(x), 10.0**digits
    below, above = np.floor(x * scale) / scale, np.ceil(x * scale) / scale
    nearer = np.where(x - below < above - x, below, above)
    return np.where(x - below == above - x, np.round(x, digits), nearer).astype(x.dtype)


def _codes(x: Any) -> Array:
    if not (isinstance(x, Factor) and x.is_declared):
        raise ValueError("only a categorical has codes. Use as.numeric(factor(x)).")
    return _as_numeric(x) - 1


def _plus(a: Any, b: Any = 0) -> Any:
    is_text = all(isinstance(v, Factor | str) for v in (a, b))
    return paste(a, b, sep="") if is_text else elementwise(np.add)(a, b)


def _truncated(x: Array) -> Array:
    return x.astype(np.int64) if (abs(x) < 2**63).all() else np.trunc(x)


def _astype(x: Any, dtype: str) -> Any:
    if dtype in ("str", "string"):
        return relabelled(x, _text)
    if dtype == "bool":
        return _not(_not(_as_float(x)))
    return _truncated(_as_float(x)) if "int" in dtype.lower() else _as_float(x)


def _dates(x: Any) -> Any:
    if isinstance(x, Factor):
        return x.labels().astype("datetime64[us]")
    return np.datetime64(x) if isinstance(x, str) else x


def _clip(x: Any, lower: Any = None, upper: Any = None) -> Any:
    x = x if lower is None else elementwise(np.maximum)(x, lower)
    return x if upper is None else elementwise(np.minimum)(x, upper)


def _parallel(plain: Any, skipping: Any, *args: Any, na_rm: bool = False) -> Any:
    return reduce(elementwise(skipping if na_rm else plain), args)


def _log(x: Any, base: Any = None) -> Any:
    log = elementwise(np.log)
    return log(x) if base is None else elementwise(np.divide)(log(x), log(base))


def _looked_up(function: Callable[..., Array], x: Any, *args: Any, **options: Any) -> Array:
    """A NumPy function of each row and of some constant vectors."""
    if any(map(has_rows, (*args, *options.values()))):
        raise ValueError("only its first argument may be a column.")
    return _truth(function(numeric(x), *args, **options), np.isnan(x))


def _matches(pattern: str, x: Any, ignore_case: bool = False, fixed: bool = False) -> Array:
    factor = relabelled(x, _text)
    found = pd.Series(factor.levels, dtype=object).str.contains(
        pattern, case=not ignore_case, regex=not fixed
    )
    return factor.spread(found.to_numpy(bool), False)


def _coalesce(x: Any, value: Any) -> Any:
    return _ifelse(is_missing(x), value, x)


_subtract = elementwise(np.subtract)
_POWERS = ("abs", "sqrt", "exp", "exp2", "expm1", "log10", "log2", "log1p")
_ANGLES = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "atanh")
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}

# Functions that are constant between their jumps.
STEPS: dict[str, Callable[..., Any]] = {
    **{op: partial(_compare, getattr(operator, name)) for op, name in _COMPARISONS.items()},
    **dict.fromkeys(["|", "||", "or", "np.logical_or"], elementwise(_or)),
    **dict.fromkeys(["&", "&&", "and", "np.logical_and"], elementwise(_and)),
    **dict.fromkeys(["!", "np.logical_not"], elementwise(_not)),
    **dict.fromkeys(["//", "%/%"], elementwise(partial(_divided, np.floor_divide))),
    **dict.fromkeys(["%in%", "np.isin"], _is_in),
    **dict.fromkeys(["is.na", "np.isnan"], is_missing),
    **{
        prefix + name: elementwise(getattr(np, name))
        for name in ("floor", "ceil", "trunc", "sign", "rint")
        for prefix in ("", "np.")
    },
    "ceiling": elementwise(np.ceil),
    "round": _round,
    "np.round": lambda x, decimals=0: np.round(numeric(x), decimals),
    "xor": lambda a, b: _compare(operator.ne, *(_not(numeric(v)) for v in (a, b))),
    "between": lambda x, left, right: _and(
        numeric(_compare(operator.ge, x, left)), numeric(_compare(operator.le, x, right))
    ),
    "as.integer": lambda x: _truncated(_as_numeric(x)),
    "as.logical": partial(_astype, dtype="bool"),
    "as.character": partial(_astype, dtype="str"),
    "findInterval": partial(_looked_up, np.digitize),
    "np.digitize": partial(_looked_up, np.digitize),
    "paste": paste,
    "paste0": partial(paste, sep=""),
    "grepl": _matches,
    "tolower": lambda x: relabelled(x, lambda level: _text(level).lower()),
    "toupper": lambda x: relabelled(x, lambda level: _text(level).upper()),
    "substr": lambda x, start, stop: relabelled(x, lambda level: _text(level)[start - 1 : stop]),
    "nchar": lambda x: to_numbers(relabelled(x, lambda level: len(_text(level))), "nchar"),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **STEPS,
    **dict.fromkeys(["I", "offset", "droplevels"], lambda x: x),
    "+": _plus,
    "-": lambda a, b=None: _subtract(0, a) if b is None else _subtract(a, b),
    "*": elementwise(partial(_without_overflow, np.multiply)),
    "/": elementwise(np.divide),
    **dict.fromkeys(["^", "**", "np.power"], elementwise(partial(_without_overflow, np.power))),
    **dict.fromkeys(["%", "%%"], elementwise(partial(_divided, np.mod))),
    **{name: elementwise(getattr(np, name)) for name in (*_POWERS, *_ANGLES)},
    "np.square": lambda x: FUNCTIONS["*"](x, x),
    "log": _log,
    **dict.fromkeys(["qlogis", "logit"], elementwise(special.logit)),
    "plogis": elementwise(special.expit),
    "qnorm": elementwise(special.ndtri),
    "pnorm": elementwise(special.ndtr),
    "pmin": partial(_parallel, np.minimum, np.fmin),
    "pmax": partial(_parallel, np.maximum, np.fmax),
    **dict.fromkeys(["ifelse", "np.where"], _ifelse),
    "np.select": _select,
    "np.clip": lambda x, a_min=None, a_max=None: _clip(x, a_min, a_max),
    "np.interp": partial(_looked_up, np.interp),
    "np.nan_to_num": lambda x, nan=0.0: _coalesce(x, nan),
    "coalesce": lambda *args: reduce(_coalesce, args),
    **dict.fromkeys(["as.numeric", "as.double"], _as_numeric),
    "as.Date": _dates,
    "cbind": lambda *args: np.column_stack([numeric(arg) for arg in args]),
    "c": vector,
    "list": lambda *args: args,
    "np.array": vector,
    "dict": lambda *args: dict(zip(args[::2], args[1::2], strict=True)),
    "seq": _seq,
    ":": _seq,
    **{
        name: partial(lambda f, *args: as_constant(f(*args)), function)
        for name, function in {"range": np.arange, "np.arange": np.arange}.items()
    },
    "np.linspace": lambda start, stop, num: _seq(start, stop, length_out=num),
}

# pandas' methods that have a counterpart above.
METHODS: dict[str, Callable[..., Any]] = {
    **{name: STEPS[op] for op, name in _COMPARISONS.items()},
    **{name: FUNCTIONS[name] for name in ("abs", "between")},
    "round": STEPS["np.round"],
    **dict.fromkeys(["isna", "isnull"], is_missing),
    **dict.fromkeys(["notna", "notnull"], lambda x: ~is_missing(x)),
    **dict.fromkeys(["values", "to_numpy"], lambda x: x),
    "pow": FUNCTIONS["^"],
    "isin": _is_in,
    "astype": _astype,
    "clip": _clip,
    "fillna": _coalesce,
    "where": lambda x, cond, other=np.nan: _ifelse(cond, x, other),
    "cat.codes": _codes,
}


def by_pandas(name: str, x: Any, *args: Any, **options: Any) -> Any:
    """``map``, ``replace``, or something of ``str`` or ``dt``, applied to each distinct value."""
    factor = to_factor(x)
    distinct = pd.Series(factor.levels, dtype=object if isinstance(x, Factor) else x.dtype)
    found = operator.attrgetter(name)(distinct)
    result = read_values(found(*args, **options) if callable(found) else found, name)
    rows = result[factor.codes] if len(result) else np.zeros(len(factor))
    if isinstance(rows, Factor):
        return replace(rows, codes=np.where(is_missing(factor), MISSING, rows.codes))
    return _truth(rows, is_missing(factor))


def is_by_pandas(name: str) -> bool:
    return name in ("map", "replace") or (name.startswith(("str.", "dt.")) and name != "str.cat")


def numpy_function(name: str) -> Callable[..., Any] | None:
    """Any of NumPy's functions that work element by element."""
    function = getattr(np, name[3:], None) if name.startswith("np.") else None
    if not isinstance(function, np.ufunc) or function.signature or function.nout > 1:
        return None
    return elementwise(lambda *args: function(*(arg.astype(float) for arg in args)))
