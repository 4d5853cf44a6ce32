"""Compiled passes over strands, in which a row puts one weight on a node and one on the next.

Importing this module loads Numba.
"""

import numpy as np

from ..._typing import Array
from ..compiling import compiled
from .rule_loops import WORD, add_rules, descend, grow_tree  # noqa: F401

Strands = tuple[Array, Array, Array]
"""Each strand's nodes, rows of weights, and which two of those rows each strand has."""

# The strands of this many rows stay in cache while every pair of them is visited.
_RUN = 1024
# An unsigned index spares Numba a test for negative ones.
_NEXT = np.uint32(1)


@compiled()
def add_values(strands: Strands, start: int, values: Array, out: Array) -> None:
    """Add to ``out`` what the rows from ``start`` take of the nodes' values."""
    stop = start + len(out)
    for s in range(len(strands[0])):
        node, low, high = _run(strands, s, start, stop)
        for i in range(len(out)):
            out[i] += low[i] * values[node[i]] + high[i] * values[node[i] + _NEXT]


@compiled()
def add_sums(strands: Strands, start: int, u: Array, out: Array) -> None:
    """Share each row's ``u`` out among its nodes."""
    for s in range(len(strands[0])):
        node, low, high = _run(strands, s, start, start + len(u))
        for i in range(len(u)):
            out[node[i]] += low[i] * u[i]
            out[node[i] + _NEXT] += high[i] * u[i]


@compiled(fastmath={"contract"})
def add_products(
    left: Strands, right: Strands, halved: bool, start: int, w: Array, out: Array
) -> None:
    """Add ``left' diag(w) right``. If ``halved``, they are the same, and ``out + out.T`` is it."""
    for first in range(0, len(w), _RUN):
        weights = w[first : first + _RUN]
        begin, end = start + first, start + first + len(weights)
        left_spills, right_spills = _spills(left, begin, end), _spills(right, begin, end)
        for a in range(len(left[0])):
            row, lower, upper = _run(left, a, begin, end)
            for b in range(a if halved else 0, len(right[0])):
                column, low, high = _run(right, b, begin, end)
                share = 0.5 if halved and a == b else 1.0
                # The compiler moves these tests out of the loop.
                next_row, next_column = left_spills[a], right_spills[b]
                for i in range(len(weights)):
                    r, c, weight = row[i], column[i], share * weights[i]
                    u, v, x, y = weight * lower[i], weight * upper[i], low[i], high[i]
                    out[r, c] += u * x
                    if next_column:
                        out[r, c + _NEXT] += u * y
                    if next_row:
                        out[r + _NEXT, c] += v * x
                    if next_row and next_column:
                        out[r + _NEXT, c + _NEXT] += v * y


@compiled()
def _spills(strands: Strands, start: int, stop: int) -> list[np.bool_]:
    """Whether each strand reaches a next node, as those of factors and of whole numbers do not."""
    return [_run(strands, s, start, stop)[2].any() for s in range(len(strands[0]))]


@compiled(inline="always")
def _run(strands: Strands, s: int, start: int, stop: int) -> Strands:
    nodes, weights, owned = strands
    return nodes[s, start:stop], weights[owned[s, 0], start:stop], weights[owned[s, 1], start:stop]
