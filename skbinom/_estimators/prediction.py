"""From a new table to a fitted model's columns, and through them a block of rows at a time."""

import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._core.data.design import row_blocks
from .._core.linalg.matrix import Matrix, chunks
from .._core.linalg.stored import as_matrix
from .._core.threads import numerics, thread_map
from .._input.features import Features, check_finite
from .._input.tables import check_columns, read_table, row_index
from .._typing import Array
from ..formula._layout import OnUnseen

if TYPE_CHECKING:
    from .linear import LinearClassifier

BASELINE = "baseline"
# Up to this many rows take less time than it takes to borrow BLAS's threads.
_FEW_ROWS = 1000
# 4 GB as doubles. Sparse columns are the case in point, for their contributions are dense.
_MAX_CONTRIBUTIONS = 500_000_000


def model_columns(model: LinearClassifier, X: Any, unseen: OnUnseen = "warn") -> Features:
    """The columns that ``coef_`` multiplies, for the rows of a table like the training one."""
    if not model.__sklearn_is_fitted__():
        check_is_fitted(model)
    table, terms = read_table(X), model.record_.terms
    if terms.formula is None:
        check_columns(model, table)
    return terms.transform(table, unseen)


def predictor(model: LinearClassifier) -> Array:
    """The intercept and coefficients that predict, also for rows that break an aliasing."""
    beta = np.concatenate([model.intercept_, model.coef_], axis=None, dtype=float)
    shift = model.record_.alias_shift
    return beta if shift is None else beta + shift


def map_blocks(
    features: Features,
    function: Callable[[Matrix], tuple[Iterable[Array], bool]],
    width: int,
    row_cost: int = 1,
) -> Array:
    """The ``width`` columns that a function gives for the rows, taken a block at a time.

    The function also says whether it saw that the block is finite.
    """
    x, n_rows = features.x, features.x.shape[0]
    result = np.empty((n_rows, width), order="F")

    def fill(rows: slice | None = None) -> bool:
        z = as_matrix(x if rows is None else x[rows])
        columns, finite = function(z)
        for j, column in enumerate(columns):
            result[rows or ..., j] = column
        return finite or z.is_finite()

    if n_rows * row_cost <= _FEW_ROWS:
        with np.errstate(all="ignore"):
            finite = fill()
    else:
        blocks = row_blocks(x) if row_cost == 1 else chunks(n_rows, row_cost)
        with numerics():
            finite = all(list(thread_map(fill, blocks))) if len(blocks) > 1 else fill()
    if not finite:
        check_finite(features)
    return result


def term_contributions(model: LinearClassifier, X: Any) -> pd.DataFrame:
    """Each term's share of the linear predictor, less its mean in training, and the baseline."""
    features, beta = model_columns(model, X), predictor(model)
    terms, means, slopes = model.record_.terms.terms, model.record_.means, beta[1:]
    if features.x.shape[0] * len(terms) > _MAX_CONTRIBUTIONS:
        raise ValueError(
            f"{features.x.shape[0]:,} rows by {len(terms):,} terms would pass the limit of "
            f"{_MAX_CONTRIBUTIONS:,} contributions. Pass fewer rows at a time."
        )
    if means is None:
        warnings.warn(
            "This model was saved without the means of its columns, so the contributions are "
            "measured from zero. Refit it to centre them on the training data.",
            stacklevel=3,
        )
        means = np.zeros(len(slopes))
    spans = [np.asarray(term.columns, dtype=int) for term in terms]
    singles = np.array([span[0] for span in spans if len(span) == 1], dtype=int)
    at_means = means * slopes

    def columns(z: Matrix) -> tuple[Iterable[Array], bool]:
        # Terms of one column are done together, which reads the rows once.
        numbers = (z if len(singles) == len(slopes) else z.columns(singles)).toarray()
        single = iter((numbers * slopes[singles] - at_means[singles]).T)
        shares = [
            next(single) if len(at) == 1 else z.columns(at).times(slopes[at]) - at_means[at].sum()
            for at in spans
        ]
        return [*shares, beta[0] + at_means.sum()], False

    values, names = map_blocks(features, columns, len(terms) + 1), [term.name for term in terms]
    names.append(f"({BASELINE})" if BASELINE in names else BASELINE)
    return pd.DataFrame(values, row_index(X, len(values)), names, copy=False)
