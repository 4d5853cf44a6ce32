"""Values and rules in the words of the user's table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._typing import Array
from .inputs import Input

MISSING = "(missing)"
_LARGEST = np.finfo(float).max


def labels(source: Input, values: Array) -> list[Any]:
    """For a factor's codes, or for numbers among which infinity stands for a missing one."""
    if source.is_factor:
        levels = [*source.levels, MISSING]
        return [levels[int(code)] for code in values]
    return [MISSING if value == np.inf else value for value in values.tolist()]


def described(conditions: Array, sources: Sequence[Input]) -> str:
    """A rule, such as ``Sex == 'male' and not Age <= 9``. A missing number fails a comparison."""
    parts = []
    for column, low, high, is_inside in conditions[conditions[:, 0] >= 0].tolist():
        source = sources[int(column)]
        label = labels(source, np.array([high if low == -_LARGEST else low]))[0]
        if label is MISSING:
            parts.append(f"{source.name} is {'' if is_inside else 'not '}missing")
        elif source.is_factor:
            parts.append(f"{source.name} {'==' if is_inside else '!='} {label!r}")
        else:
            sign = "<=" if low == -_LARGEST else ">="
            parts.append(f"{'' if is_inside else 'not '}{source.name} {sign} {label:.15g}")
    return " and ".join(parts)
