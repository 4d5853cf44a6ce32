"""Linear constraints on coefficients, read from text such as ``"a = b, c = 0"``."""

import ast
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._typing import Array

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def read_constraints(
    text: Any, positions: Mapping[str, Sequence[int]], size: int
) -> tuple[Array, Array]:
    """The ``contrasts`` and ``values`` of ``contrasts @ beta = values``.

    ``positions`` says where in ``beta`` each name is. A term's name stands for each of its columns.
    """
    parts = [text] if isinstance(text, str) else text
    if not (isinstance(parts, Sequence) and parts and all(isinstance(p, str) for p in parts)):
        raise TypeError("Write the constraints as text, as in test('a = b, c = 0').")
    names = list(positions)
    rows = []
    for equation in re.split("[,;]", _coded(",".join(parts), names)):
        try:
            sides = [
                ast.parse(side.strip(), mode="eval").body for side in re.split("==?", equation)
            ]
            forms = [_linear(side, list(positions.values()), size) for side in sides]
            rows += [left - right for left, right in pairwise(forms)] or forms
        except (SyntaxError, ValueError) as error:
            raise ValueError(
                f"Cannot read {text!r} as linear constraints. Use sums and multiples of "
                "coefficients, as in 'a = 2 * b, c + d = 1', and set a whole term to a number."
            ) from error
    table = np.concatenate(rows)
    return table[:, :-1], -table[:, -1]


def _coded(text: str, names: list[str]) -> str:
    """The text with each name as ``v0``, ``v1``, ... Names can hold commas, signs and spaces."""
    known = sorted((name for name in names if name in text), key=len, reverse=True)
    bare = "|".join(re.escape(name) for name in known if not re.fullmatch(_NUMBER, name))
    token = rf"`([^`]*)`|({bare or '(?!)'})(?![\w.\[])|({_NUMBER}|[-+*/()=,;\s])|([^-+*/=,;\s]+)"

    def code(match: re.Match[str]) -> str:
        quoted, name, symbol, unknown = match.groups()
        if symbol:
            return symbol
        if (name := quoted or name or unknown) not in names:
            raise ValueError(f"{name!r} is not a coefficient or a term. Use one of {names[:20]}.")
        return f" v{names.index(name)} "

    return re.sub(token, code, text)


def _linear(node: ast.expr, positions: list[Sequence[int]], size: int) -> Array:
    """Rows of the multiples of each coefficient and, last, of a constant."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.eye(1, size + 1, size) * number
        case ast.Name(id=name):
            return np.concatenate([np.eye(1, size + 1, j) for j in positions[int(name[1:])]])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _linear(operand, positions, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=first, op=operator, right=second):
            left, right = _linear(first, positions, size), _linear(second, positions, size)
            is_number = [not form[:, :-1].any() for form in (left, right)]
            match operator:
                case ast.Add():
                    return left + right
                case ast.Sub():
                    return left - right
                case ast.Mult() if any(is_number):
                    return left[0, -1] * right if is_number[0] else left * right[0, -1]
                case ast.Div() if is_number[1] and right[0, -1]:
                    return left / right[0, -1]
    raise ValueError("not linear")
