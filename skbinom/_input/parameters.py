"""Checks of parameters, with messages that say what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(
            f"{name}={value!r} is unknown. Use one of {', '.join(map(repr, choices))}."
        )


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name}={value!r} is not a boolean. Use True or False.")


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, closed: bool = True
) -> None:
    """A finite number between ``low`` and ``high``, which are allowed if ``closed``."""
    if not isinstance(value, float | int | Real) or isinstance(value, bool):
        raise TypeError(f"{name}={value!r} is not a number. Pass a float.")
    number = float(value)
    if not (math.isfinite(number) and (low <= number <= high if closed else low < number < high)):
        ends = f"[{low}, {high}{']' if high < math.inf else ')'}" if closed else f"({low}, {high})"
        raise ValueError(f"{name}={value!r} is out of range. Use a number in {ends}.")


def check_count(name: str, value: Any, low: int = 1) -> None:
    if not isinstance(value, int | Integral) or isinstance(value, bool):
        raise TypeError(f"{name}={value!r} is not an integer. Pass an int.")
    if int(value) < low:
        raise ValueError(f"{name}={value!r} is too small. Use {low} or more.")
