"""``X`` as arrays, sparse matrices and data frames, read without a copy where it is large."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.data.basis import Basis
from .._core.data.design import row_blocks
from .._core.linalg.stored import Columns, as_matrix
from .tables import Table, read_table
from .values import Factor, is_number, to_numbers


class Features(NamedTuple):
    x: Any
    """An array of numbers, a CSR array, `Columns` or `Stacked`."""
    names: list[str] | None

    def label(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]


def read_features(X: Any) -> Features:
    """The numbers of ``X``. Whether they are finite shows in the first pass over them."""
    table = read_table(X)
    if (x := table.numbers()) is not None:
        return Features(x, table.names)
    for j, name in enumerate(table.labels):
        values = table.column(j)
        # Numbered levels could be meant as a quantity or as a factor, unless there are two.
        levels = values.levels if isinstance(values, Factor) and values.is_declared else ()
        if len(levels) > 2 or not all(map(is_number, levels)):
            raise ValueError(
                f"Column {name!r} of X is categorical. Encode it first, for example with "
                "scikit-learn's OneHotEncoder or skbinom.Formula. If its levels are quantities, "
                "convert it with .astype(float)."
            )
    return Features(as_numbers(table), table.names)


def as_numbers(table: Table) -> Columns:
    """Columns that must be numbers, though they may be held as numbered levels."""
    return Columns([to_numbers(table.column(j), name) for j, name in enumerate(table.labels)])


def check_finite(features: Features) -> None:
    """Raise an error that points to the first entry that is missing, infinite or too large."""
    for rows in row_blocks(features.x):
        z = as_matrix(features.x[rows])
        with np.errstate(all="ignore"):
            faulty = np.flatnonzero(~(z.squares() < 1e290))
        if not faulty.size:
            continue
        column = faulty[0]
        values = Basis(False, faulty[:1]).matrix(features.x[rows]).toarray()[:, 0]
        row = np.argmax(np.nan_to_num(np.abs(values), nan=np.inf))
        place = f"in column {features.label(column)!r}, at row position {rows.start + row}"
        if np.isnan(values[row]):
            raise ValueError(
                f"Input X contains NaN {place}. Drop such rows, or fill them in with an imputer "
                "such as scikit-learn's SimpleImputer."
            )
        raise ValueError(
            f"Input X contains infinity or a value too large to square {place}. Drop such rows, "
            "or rescale or transform the column."
        )


def offset_column(offset: Any, table: Table) -> int | None:
    """The position of the column that ``offset`` names or indexes."""
    if offset is None:
        return None
    width, X = table.shape[1], table.source
    if isinstance(offset, str):
        if table.names is None:
            raise ValueError(
                f"offset={offset!r} is a name, but X has no column names. Pass the column's "
                "position, or a data frame; in a pipeline, call set_output(transform='pandas')."
            )
        if offset not in table.names:
            raise ValueError(
                f"offset={offset!r} is not a column of X. Use one of {table.names[:20]}."
            )
        return table.names.index(offset)
    if not isinstance(offset, Integral) or isinstance(offset, bool):
        raise TypeError(
            f"offset must be the name or position of a column of X, not {type(offset).__name__}. "
            "Add the values to X as a column, so that they are there when predicting too."
        )
    if not -width <= int(offset) < width:
        raise ValueError(f"offset={offset} is not a column of X. Use a position below {width}.")
    position = int(offset) % width
    if isinstance(X, pd.DataFrame) and offset in X.columns and X.columns[position] != offset:
        raise ValueError(
            f"offset={offset} is both a column's name and another column's position. Make the "
            "names strings with X.columns = X.columns.astype(str)."
        )
    return position
