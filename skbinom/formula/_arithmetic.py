"""Arithmetic on the values of a formula.

A value is a constant (a number, a string or a tuple of them) or has an entry for each row (an
array or a `Factor`). As in R, a missing value gives a missing result.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .._input.values import (
    Factor,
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


def vector(*parts: Any) -> tuple[Any, ...]:
    """R's ``c``."""
    return tuple(v for part in parts for v in (part if isinstance(part, tuple) else (part,)))


def with_unknown(result: Any, unknown: Any) -> Array:
    """Booleans, or 0, 1 and NaN if some are unknown."""
    return np.where(unknown, np.nan, result) if np.any(unknown) else result


def without_overflow(function: Callable[..., Array], a: Array, b: Array) -> Array:
    """Computed in floats. Whole results of whole numbers stay whole, for the names of levels."""
    result = function(a.astype(float, copy=False), b)
    is_whole = a.dtype.kind == b.dtype.kind == "i" and (abs(result) < 2**53).all()
    return result.astype(np.int64) if is_whole and (result == np.trunc(result)).all() else result


def divided(function: Callable[..., Array], a: Array, b: Array) -> Array:
    # NumPy's integers give 0 on division by zero, where floats and R give NaN or infinity.
    return function(a, b if b.all() else b.astype(float))


def rounded(x: Any, digits: int = 0) -> Array:
    """As in R, the nearer neighbour wins, so 1.15, which is stored a little short, gives 1.1."""
    x, scale = numeric(x), 10.0**digits
    below, above = np.floor(x * scale) / scale, np.ceil(x * scale) / scale
    nearer = np.where(x - below < above - x, below, above)
    return np.where(x - below == above - x, np.round(x, digits), nearer).astype(x.dtype)


def logarithm(x: Any, base: Any = None) -> Any:
    log = elementwise(np.log)
    return log(x) if base is None else elementwise(np.divide)(log(x), log(base))


def parallel(plain: Any, skipping: Any, *args: Any, na_rm: bool = False) -> Any:
    return reduce(elementwise(skipping if na_rm else plain), args)


def clip(x: Any, lower: Any = None, upper: Any = None) -> Any:
    x = x if lower is None else elementwise(np.maximum)(x, lower)
    return x if upper is None else elementwise(np.minimum)(x, upper)


def looked_up(function: Callable[..., Array], x: Any, *args: Any, **options: Any) -> Array:
    """A NumPy function of each row and of some constant vectors."""
    if any(map(has_rows, (*args, *options.values()))):
        raise ValueError("only its first argument may be a column.")
    return with_unknown(function(numeric(x), *args, **options), np.isnan(x))


def seq(start: Any, to: Any, by: Any = None, length_out: Any = None) -> tuple[Any, ...]:
    if length_out is not None:
        return as_constant(np.linspace(start, to, length_out))
    by = (1 if to >= start else -1) if by is None else by
    # The slack keeps the end of seq(0, 1, 0.1), which rounding can lose.
    return as_constant(start + by * np.arange(int((to - start) / by + 1e-10) + 1))
