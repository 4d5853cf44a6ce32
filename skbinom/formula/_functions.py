"""The operators and functions of a formula whose value in a row depends on that row alone."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from .._input.values import (
    Factor,
    is_missing,
    to_numbers,
)
from ._arithmetic import (
    as_constant,
    clip,
    divided,
    elementwise,
    logarithm,
    looked_up,
    numeric,
    parallel,
    rounded,
    seq,
    vector,
    without_overflow,
)
from ._conversions import (
    as_dates,
    as_numeric,
    as_text,
    astype,
    category_codes,
    matches,
    paste,
    relabelled,
    truncated,
)
from ._logic import both, coalesce, compare, either, ifelse, is_in, negated, select


def _plus(a: Any, b: Any = 0) -> Any:
    is_text = all(isinstance(v, Factor | str) for v in (a, b))
    return paste(a, b, sep="") if is_text else elementwise(np.add)(a, b)


_subtract = elementwise(np.subtract)
_POWERS = ("abs", "sqrt", "exp", "exp2", "expm1", "log10", "log2", "log1p")
_ANGLES = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "atanh")
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}

# Functions that are constant between their jumps.
STEPS: dict[str, Callable[..., Any]] = {
    **{op: partial(compare, getattr(operator, name)) for op, name in _COMPARISONS.items()},
    **dict.fromkeys(["|", "||", "or", "np.logical_or"], elementwise(either)),
    **dict.fromkeys(["&", "&&", "and", "np.logical_and"], elementwise(both)),
    **dict.fromkeys(["!", "np.logical_not"], elementwise(negated)),
    **dict.fromkeys(["//", "%/%"], elementwise(partial(divided, np.floor_divide))),
    **dict.fromkeys(["%in%", "np.isin"], is_in),
    **dict.fromkeys(["is.na", "np.isnan"], is_missing),
    **{
        prefix + name: elementwise(getattr(np, name))
        for name in ("floor", "ceil", "trunc", "sign", "rint")
        for prefix in ("", "np.")
    },
    "ceiling": elementwise(np.ceil),
    "round": rounded,
    "np.round": lambda x, decimals=0: np.round(numeric(x), decimals),
    "xor": lambda a, b: compare(operator.ne, *(negated(numeric(v)) for v in (a, b))),
    "between": lambda x, left, right: both(
        numeric(compare(operator.ge, x, left)), numeric(compare(operator.le, x, right))
    ),
    "as.integer": lambda x: truncated(as_numeric(x)),
    "as.logical": partial(astype, dtype="bool"),
    "as.character": partial(astype, dtype="str"),
    "findInterval": partial(looked_up, np.digitize),
    "np.digitize": partial(looked_up, np.digitize),
    "paste": paste,
    "paste0": partial(paste, sep=""),
    "grepl": matches,
    "tolower": lambda x: relabelled(x, lambda level: as_text(level).lower()),
    "toupper": lambda x: relabelled(x, lambda level: as_text(level).upper()),
    "substr": lambda x, start, stop: relabelled(x, lambda level: as_text(level)[start - 1 : stop]),
    "nchar": lambda x: to_numbers(relabelled(x, lambda level: len(as_text(level))), "nchar"),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **STEPS,
    **dict.fromkeys(["I", "offset", "droplevels"], lambda x: x),
    "+": _plus,
    "-": lambda a, b=None: _subtract(0, a) if b is None else _subtract(a, b),
    "*": elementwise(partial(without_overflow, np.multiply)),
    "/": elementwise(np.divide),
    **dict.fromkeys(["^", "**", "np.power"], elementwise(partial(without_overflow, np.power))),
    **dict.fromkeys(["%", "%%"], elementwise(partial(divided, np.mod))),
    **{name: elementwise(getattr(np, name)) for name in (*_POWERS, *_ANGLES)},
    "np.square": lambda x: FUNCTIONS["*"](x, x),
    "log": logarithm,
    **dict.fromkeys(["qlogis", "logit"], elementwise(special.logit)),
    "plogis": elementwise(special.expit),
    "qnorm": elementwise(special.ndtri),
    "pnorm": elementwise(special.ndtr),
    "pmin": partial(parallel, np.minimum, np.fmin),
    "pmax": partial(parallel, np.maximum, np.fmax),
    **dict.fromkeys(["ifelse", "np.where"], ifelse),
    "np.select": select,
    "np.clip": lambda x, a_min=None, a_max=None: clip(x, a_min, a_max),
    "np.interp": partial(looked_up, np.interp),
    "np.nan_to_num": lambda x, nan=0.0: coalesce(x, nan),
    "coalesce": lambda *args: reduce(coalesce, args),
    **dict.fromkeys(["as.numeric", "as.double"], as_numeric),
    "as.Date": as_dates,
    "cbind": lambda *args: np.column_stack([numeric(arg) for arg in args]),
    "c": vector,
    "list": lambda *args: args,
    "np.array": vector,
    "dict": lambda *args: dict(zip(args[::2], args[1::2], strict=True)),
    "seq": seq,
    ":": seq,
    "np.arange": lambda *args: as_constant(np.arange(*args)),
    "np.linspace": lambda start, stop, num: seq(start, stop, length_out=num),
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
    "isin": is_in,
    "astype": astype,
    "clip": clip,
    "fillna": coalesce,
    "where": lambda x, cond, other=np.nan: ifelse(cond, x, other),
    "cat.codes": category_codes,
}


def numpy_function(name: str) -> Callable[..., Any] | None:
    """Any of NumPy's functions that work element by element."""
    function = getattr(np, name[3:], None) if name.startswith("np.") else None
    if not isinstance(function, np.ufunc) or function.signature or function.nout > 1:
        return None
    return elementwise(lambda *args: function(*(arg.astype(float) for arg in args)))
