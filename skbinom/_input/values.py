"""The values of one column, whichever library holds them: numbers, booleans, dates or levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .._typing import Array
from .vectors import as_floats

MISSING = -1


@dataclass(frozen=True)
class Factor:
    """Rows as positions among some levels, or `MISSING`."""

    codes: Array
    levels: tuple[Any, ...]
    is_declared: bool = False
    """Whether someone chose the levels and their sequence, as in a categorical."""
    is_ordered: bool = False
    """Whether later levels count as greater."""
    n_unseen: int = 0
    """How many of the last levels were not there at fit."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Factor:
        return replace(self, codes=self.codes[rows])

    def spread(self, by_level: Any, missing: Any) -> Array:
        """A value for each row, from one for each level."""
        return np.append(by_level, missing)[self.codes]

    def labels(self) -> Array:
        """The level of each row, or None."""
        return np.fromiter([*self.levels, None], dtype=object)[self.codes]


type Values = Array | Factor


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def is_missing(values: Values) -> Array:
    return values.codes == MISSING if isinstance(values, Factor) else pd.isna(values)


def to_factor(values: Any) -> Factor:
    """The distinct values as levels, in order of appearance."""
    if isinstance(values, Factor):
        return values
    codes, levels = pd.factorize(values)
    return Factor(
        codes, tuple((pd.Index(levels) if levels.dtype.kind in "mM" else levels).tolist())
    )


def match(levels: Sequence[Any], known: Sequence[Any]) -> Array:
    """The position of each level among the known ones, or -1.

    A level is the same whatever its type: 1, 1.0, True and "1" all match, and so do 0.1 and its
    rounding to single precision. Two strings match only if they are equal.
    """
    position = {level: j for j, level in enumerate(known)}
    found = np.array([position.get(level, -1) for level in levels], dtype=np.intp)
    if found.min(initial=0) < 0:
        numbers = {_as_number(k): j for k, j in position.items() if not isinstance(k, str)}
        any_type = {_as_number(k): j for k, j in position.items()} | numbers
        for i in np.flatnonzero(found < 0).tolist():
            if (number := _as_number(levels[i])) is not None:
                found[i] = (numbers if isinstance(levels[i], str) else any_type).get(number, -1)
    return found


def _as_number(level: Any) -> float | None:
    """The number that a level stands for; a fraction is rounded to single precision."""
    if isinstance(level, str):
        level = {"true": 1, "false": 0}.get(level.lower(), level)
        if isinstance(level, str) and level.isdecimal():
            return int(level)
    try:
        number = float(level)
    except TypeError, ValueError:
        return None
    if number.is_integer():
        return level if isinstance(level, int) else number
    return float(np.float32(number))


def read_values(column: Any, name: Any) -> Values:
    """A vector, or a pandas or narwhals series. Missing numbers and booleans become NaN."""
    if isinstance(column, nw.Series):
        return _from_narwhals(column, name)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(column.array.codes, tuple(dtype.categories.tolist()), True, dtype.ordered)
    if isinstance(dtype, np.dtype):
        values = np.asarray(column)
        return values if dtype.kind in "biufmM" else _from_objects(values, name)
    if dtype.kind in "biuf":
        if column.hasnans:
            return column.to_numpy(dtype=float, na_value=np.nan)
        return column.to_numpy(dtype=getattr(dtype, "numpy_dtype", None))
    if dtype.kind == "M":
        return pd.DatetimeIndex(column).tz_localize(None).to_numpy()
    if isinstance(dtype, pd.StringDtype):
        return to_factor(column.array)
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow

        return read_values(pyarrow.array(column).to_pandas(), name)
    return _from_objects(column.to_numpy(dtype=object), name)


def _from_objects(values: Array, name: Any) -> Values:
    if values.dtype.kind == "c":
        return as_floats(values, f"Column {name!r} of X")
    held = pd.api.types.infer_dtype(values, skipna=True)
    if held in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    if held in ("boolean", "integer") and not pd.isna(values).any():
        return values.astype(bool if held == "boolean" else np.int64)
    if held in ("string", "bytes", "interval", "period", "time") or (
        held.startswith("mixed") and any(isinstance(v, str | bytes) for v in values)
    ):
        return to_factor(values)
    return as_floats(values, f"Column {name!r} of X")


def _from_narwhals(column: nw.Series, name: Any) -> Values:
    dtype = column.dtype
    if dtype.is_float() or dtype.is_integer():
        return column.to_numpy()
    if column.implementation.is_pyarrow():
        return read_values(column.to_native().to_pandas(), name)
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        column, is_enum = column.cast(nw.String), isinstance(dtype, nw.Enum)
        levels = dtype.categories if isinstance(dtype, nw.Enum) else column.unique().drop_nulls()
        levels = tuple(levels)
        codes = column.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
        return Factor(codes.cast(nw.Int32).fill_null(MISSING).to_numpy(), levels, is_enum, is_enum)
    if dtype.is_decimal():
        column = column.cast(nw.Float64)
    elif isinstance(dtype, nw.Datetime):
        column = column.dt.replace_time_zone(None)
    elif dtype.is_nested():
        raise TypeError(f"Column {name!r} of X holds {dtype}. Make a column of each part.")
    return read_values(column.to_numpy(), name)


def to_numbers(values: Values, name: Any) -> Array:
    """Values that must be numbers, in a numeric dtype. Levels that are numbers count as such."""
    if not isinstance(values, Factor):
        return values if values.dtype.kind in "biuf" else as_floats(values, f"Column {name!r} of X")
    numbers = [float(level) if is_number(level) else np.inf for level in values.levels]
    is_text = values.spread([not is_number(level) for level in values.levels], False).astype(bool)
    if is_text.any():
        raise ValueError(
            f"Column {name!r} of X holds strings, such as "
            f"{values.levels[values.codes[is_text.argmax()]]!r}, where numbers are needed. Convert "
            "it to numbers, or encode it with scikit-learn's OneHotEncoder or skbinom.Formula."
        )
    return values.spread(numbers, np.nan)
