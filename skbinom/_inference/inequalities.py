"""Linear inequalities on coefficients, read from text such as ``"a > b, 0 < c < 1"``."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._typing import Array
from .constraints import read_constraints

_SIGNS = {">": 1, "<": -1}


def read_inequalities(
    text: Any, positions: Mapping[str, Sequence[int]], size: int
) -> tuple[Array, Array]:
    """The ``contrasts`` and ``values`` of ``contrasts @ beta > values``.

    The arguments are those of `read_constraints`.
    """
    # Names can hold commas and comparisons of their own, so they are matched first.
    names = "|".join(map(re.escape, sorted(positions, key=len, reverse=True)))
    sides, signs, start = [], [], 0
    for match in re.finditer(rf"`[^`]*`|{names}|([<>]=?|[,;]|$)", str(text)):
        if match[1] is not None:
            sides.append(match.string[start : match.start()])
            signs.append(_SIGNS.get(match[1][:1], 0))
            start = match.end()
    # Each side is compared with the one after it or the one before it.
    if not all(sign or signs[k - 1] for k, sign in enumerate(signs)):
        raise ValueError(
            f"{text!r} is not made of inequalities. Write them as in 'a > 0, b < c'; an equation "
            "has a posterior probability of zero."
        )
    rows = [
        sign * np.column_stack(read_constraints(f"{sides[k]} = {sides[k + 1]}", positions, size))
        for k, sign in enumerate(signs)
        if sign
    ]
    table = np.concatenate(rows)
    return table[:, :-1], table[:, -1]
