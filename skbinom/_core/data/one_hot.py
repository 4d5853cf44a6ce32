"""The widest factor among the columns of a sparse table, found so that it can be eliminated."""

from functools import partial

import numpy as np

from ..._typing import Array
from ..linalg.coded import Coded
from ..linalg.matrix import Dense, Matrix
from ..linalg.sparse import Sparse
from ..linalg.stacked import WIDE_FACTOR, Stacked
from .design import Design, Part

# With this share of nonzeros, dense arithmetic on the other columns is the quicker.
_DENSE_SHARE = 0.2


def with_wide_factor(design: Design) -> Design:
    """The design with its longest run of columns that share no row as codes, if that is long."""
    if not (design.is_sparse and design.in_memory and design.size > WIDE_FACTOR):
        return design
    if isinstance(design.parts[0].x, Stacked):
        return design
    clashes = np.min(design.sum_stored(lambda part: [_first_clashes(part)]), axis=0)
    ends = np.minimum.accumulate(clashes[::-1])[::-1]
    start = int(np.argmax(ends - np.arange(len(ends))))
    levels = np.arange(start, ends[start])
    if len(levels) < WIDE_FACTOR:
        return design
    others = np.delete(np.arange(len(ends)), levels)
    is_dense = design.entries_per_row - 1 >= _DENSE_SHARE * len(others)
    code = partial(_coded, levels=levels, others=others, is_dense=is_dense)
    return Design(design.sum_stored(code), design.basis)


def _first_clashes(part: Part) -> Array:
    """For each column, the first later one that is its neighbour in some row."""
    x = part.x.sorted_indices()
    width, same_row = x.shape[1], np.diff(x.tocoo().row) == 0
    clashes = np.full(width, width, dtype=x.indices.dtype)
    np.minimum.at(clashes, x.indices[:-1][same_row], x.indices[1:][same_row])
    return clashes


def _coded(part: Part, levels: Array, others: Array, is_dense: bool) -> list[Part]:
    marks, n_rows = part.x[:, levels[0] : levels[-1] + 1].tocoo(), part.x.shape[0]
    codes, values = np.full(n_rows, len(levels)), np.zeros(n_rows)
    codes[marks.row], values[marks.row] = marks.col, marks.data
    rest: Matrix = Sparse(part.x[:, others])
    blocks = [Dense(rest.toarray()) if is_dense else rest, Coded(codes, len(levels), values)]
    return [part._replace(x=Stacked.of(blocks, [others, levels]))]
