"""The user's table as it is stored, and its rows as a `Matrix`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Array
from .matrix import Dense, Matrix
from .sparse import Sparse


class Columns:
    """A table held column by column, as data frames are; rows are assembled when needed."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns
        self.shape = (len(columns[0]), len(columns))

    def __getitem__(self, rows: Any) -> Columns:
        return Columns([column[rows] for column in self.columns])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.columns, dtype=dtype or float).T


def as_matrix(x: Any) -> Matrix:
    """Rows of the user's table, in double precision."""
    if isinstance(x, Matrix):
        return x
    if sparse.issparse(x):
        return Sparse(x)
    return Dense(np.asarray(x, dtype=float))
