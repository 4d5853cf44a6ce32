"""Between single trials and counts of them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.data.response import Response
from .._typing import Array
from .response import check_length, counts, read_response
from .tables import as_table, take_rows, to_pandas

# 0.8 GB as doubles.
MAX_EXPANDED_CELLS = 100_000_000
# Rows enough to tell a measurement from a column of few values.
_GLANCE = 32


def aggregate(X: Any, y: Any, *, sample_weight: Any = None) -> tuple[Any, pd.DataFrame]:
    """Collapse rows that are equal in every column into `counts`.

    Coefficients and standard errors stay the same. Deviance, degrees of freedom and AIC change,
    as they do in R.

    Parameters
    ----------
    X : data frame, array or sparse matrix
        Its columns may hold strings, categories and missing values.
    y : labels, proportions or `counts`
    sample_weight : array, optional
        Frequencies; or the trials, with proportions.

    Returns
    -------
    X : the distinct rows in order of first appearance, in the same kind of table
    y : their successes and failures; a success is the later label in sorted order

    Examples
    --------
    >>> X, y = aggregate([[0], [1], [0], [0]], ["no", "yes", "yes", "no"])
    >>> X.tolist(), y.to_numpy().tolist()
    ([[0], [1]], [[1, 2], [1, 0]])
    """
    X, response = as_table(X), read_response(y, sample_weight)
    check_length(response, X.shape[0], "X")
    codes = row_patterns(X)
    successes, failures = (np.bincount(codes, v) for v in (response.successes, response.failures))
    return _renumbered(take_rows(X, first_rows(codes))), counts(successes, failures=failures)


def expand(X: Any, y: Any, *, sample_weight: Any = None) -> tuple[Any, Array]:
    """One row for each trial, for tools that take only labels. It undoes `aggregate`.

    Parameters
    ----------
    X : data frame, array or sparse matrix
    y : labels, proportions or `counts`
    sample_weight : array, optional
        Whole numbers: frequencies, or the trials, with proportions.

    Returns
    -------
    X : each row repeated, in the same kind of table
    y : 1 for a success and 0 for a failure, or the labels if ``y`` held labels

    Examples
    --------
    >>> X, y = expand([[0], [1]], counts([1, 1], trials=[3, 1]))
    >>> X.ravel(), y
    (array([0, 0, 0, 1]), array([1, 0, 0, 1]))
    """
    X, response = as_table(X), read_response(y, sample_weight)
    check_length(response, X.shape[0], "X")
    rows, is_event = trial_rows(response, X)
    labels = take_rows(np.ravel(y), rows) if response.form == "labels" else is_event
    return _renumbered(take_rows(X, rows)), labels


def whole_counts(response: Response) -> Array:
    """Successes and failures as two columns of integers."""
    table = np.column_stack([response.successes, response.failures])
    if (table != np.floor(table)).any():
        raise ValueError(
            "This treats each trial on its own, so counts and weights must be whole numbers. "
            "Round them, or leave fractional weights out."
        )
    return table.astype(np.int64)


def outcome_rows(failures: Array, successes: Array) -> tuple[Array, Array, Array]:
    """For each outcome that a row has: the row, 1 if it is a success, and how many there are."""
    table = np.column_stack([failures, successes])
    rows, is_event = np.nonzero(table)
    return rows, is_event, table[rows, is_event]


def trial_rows(response: Response, X: Any) -> tuple[Array, Array]:
    """For each trial, its row of ``X``, and 1 if it is a success."""
    width = X.nnz / X.shape[0] if sparse.issparse(X) else int(np.prod(X.shape[1:]))
    trials = sum(response.totals)
    if trials > len(response) and trials * (width + 2) > MAX_EXPANDED_CELLS:
        raise ValueError(
            f"A row for each of {trials:,.0f} trials would pass the limit of "
            f"{MAX_EXPANDED_CELLS:,} cells. Keep the data as counts, which skbinom's estimators, "
            "scorers and random up- and downsampling take as they are."
        )
    rows, is_failure = np.divmod(
        np.arange(2 * len(response)).repeat(whole_counts(response).ravel()), 2
    )
    return rows, 1 - is_failure


def row_patterns(X: Any, sort: bool = False) -> Array:
    """A number for each row, equal for equal rows, in sorted order or that of first appearance."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        rows = zip(
            np.split(X.indices, X.indptr[1:-1]), np.split(X.data, X.indptr[1:-1]), strict=True
        )
        keys = np.array([indices.tobytes() + values.tobytes() for indices, values in rows], object)
        return pd.factorize(keys, sort=sort)[0]
    codes, n_codes = np.zeros(X.shape[0], dtype=np.int64), 1
    for _, column in to_pandas(X).items():
        try:
            values, distinct = _numbered(column, sort)
        except TypeError as error:
            raise TypeError(
                "Each entry of the X argument must be a string or a number, and column "
                f"{column.name!r} has others ({error}). Encode or drop it."
            ) from error
        if n_codes == 1 and len(distinct) == len(codes):
            return values
        codes, n_codes = codes * len(distinct) + values, n_codes * len(distinct)
        if n_codes > len(codes):
            codes, patterns = pd.factorize(codes, sort=sort)
            if (n_codes := len(patterns)) == len(codes):
                return codes
    return pd.factorize(codes, sort=sort)[0]


def _numbered(column: pd.Series, sort: bool) -> tuple[Array, Any]:
    """A number for each value, and the distinct values."""
    if sort and column.dtype == float and column.iloc[:_GLANCE].is_unique:
        # Hashing pays only where it leaves few values to sort.
        distinct, values = np.unique(column.to_numpy(), return_inverse=True)
        return values, distinct
    return pd.factorize(column, sort=sort, use_na_sentinel=False)


def first_rows(codes: Array) -> Array:
    """The first row of each of the `row_patterns`."""
    first = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def _renumbered(X: Any) -> Any:
    return X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X
