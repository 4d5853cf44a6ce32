"""Values and rules in the words of the user's table."""

from collections.abc import Collection, Sequence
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


def described(conditions: Array, sources: Sequence[Input], with_missing: Collection[str]) -> str:
    """A rule, such as ``Sex == 'male' and (Age > 9 or missing)``.

    Missing numbers are mentioned for the columns ``with_missing`` values in training.
    """
    parts = []
    for column in np.unique(conditions[conditions[:, 0] >= 0, 0]):
        source, own = sources[int(column)], conditions[conditions[:, 0] == column, 1:]
        if source.is_factor:
            parts.append(_of_factor(source, own))
        else:
            parts.append(_of_number(source.name, own.tolist(), source.name in with_missing))
    return " and ".join(parts)


def _of_factor(source: Input, conditions: Array) -> str:
    is_inside = conditions[:, 2] > 0
    if is_inside.any():
        return f"{source.name} == {labels(source, conditions[is_inside, 0])[0]!r}"
    others = labels(source, np.sort(conditions[:, 0]))
    return (
        f"{source.name} != {others[0]!r}" if len(others) == 1 else f"{source.name} not in {others}"
    )


def _of_number(name: str, conditions: list[list[float]], has_missing: bool) -> str:
    """With only the tightest limit on each side."""
    lows: list[tuple[float, bool]] = []
    highs: list[tuple[float, bool]] = []
    meets_missing = has_missing
    for low, high, is_inside in conditions:
        if low == np.inf and is_inside:
            return f"{name} is missing"
        meets_missing &= not is_inside and low < np.inf
        if low == -_LARGEST:
            (highs if is_inside else lows).append((high, bool(is_inside)))
        elif low < np.inf:
            (lows if is_inside else highs).append((low, bool(is_inside)))
    if not lows and not highs:
        return f"{name} is not missing"
    text = name
    if lows:
        value, is_closed = max(lows, key=lambda limit: (limit[0], not limit[1]))
        sign = ("<" if highs else ">") + ("=" if is_closed else "")
        text = f"{written(value)} {sign} {name}" if highs else f"{name} {sign} {written(value)}"
    if highs:
        value, is_closed = min(highs)
        text += f" {'<=' if is_closed else '<'} {written(value)}"
    return f"({text} or missing)" if meets_missing else text


def written(value: Any) -> str:
    """A number with as few digits as give it exactly, or a level."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
