"""One column of numbers: weights, counts or probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from .._typing import Array


def where(mask: Array) -> str:
    """How many rows are at fault, and the first of them."""
    rows = np.flatnonzero(mask)
    return f"in {rows.size} row(s), first at position {rows[0]}"


def as_array(values: Any) -> Array:
    """A plain array. Masked entries become NaN, where NumPy would use the values under them."""
    if not (isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)):
        return np.asarray(values)
    return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)


def as_floats(values: Any, name: str) -> Array:
    """Numbers in double precision, with NaN for any kind of missing value."""
    array = as_array(values)
    if array.dtype.kind == "O" and not any(isinstance(v, str | bytes) for v in array.flat):
        try:
            return np.where(pd.isna(array), np.nan, array).astype(float)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must hold numbers only: {error}.") from error
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported. Pass the real part of {name}.")
    if array.dtype.kind not in "biuf":
        held = "strings" if array.dtype.kind in "OSUT" else f"values of type {array.dtype}"
        raise ValueError(f"{name} holds {held}. Convert them to numbers first.")
    return array.astype(float, copy=False)


def read_vector(values: Any, name: str, length: int | None = None) -> Array:
    """A vector of the given length. A single number is repeated."""
    array = as_floats(values, name)
    if array.ndim == 0 and length is not None:
        return np.full(length, array)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}. Pass one number for each row.")
    if length is not None and len(array) != length:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(array)} entries for "
            f"{length} rows. Pass one number for each row."
        )
    return array


def read_amounts(values: Any, name: str, length: int | None = None) -> Array:
    """A vector of finite numbers, none negative."""
    array = read_vector(values, name, length)
    if array.size and not (array.min() >= 0 and array.max() < np.inf):
        if (bad := ~np.isfinite(array)).any():
            raise ValueError(
                f"{name} contains NaN or infinity {where(bad)}. Drop those rows or fill them in."
            )
        raise ValueError(
            f"{name} is negative {where(array < 0)}. Negative values have no meaning as counts; "
            "use 0 to leave a row out."
        )
    return array
