"""Whether whole-number weights can be frequencies, or must be a survey's rounded weights.

In a table of frequencies, a pattern of ``X`` that stands for many trials holds both outcomes. In
a survey each row is one person, and has one outcome however great its weight.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.data.response import Response
from .._typing import Array
from .grouping import row_patterns
from .response import read_training_response
from .tables import to_pandas

# Smaller weights than this on average are copies of rows, as a bootstrap's or a sampler's are.
_LEAST_MEAN = 10
# A pattern is heavy if, at the overall rate, it would have so many of the outcome that it has less.
_HEAVY = 3
# It takes so many heavy patterns with one outcome, and so many for each that has only up to
# _NEAR_MISS of the other. A steep or rare effect gives near misses too, and weights do not.
_FEWEST_PURE, _PURE_PER_NEAR_MISS, _NEAR_MISS = 10, 5, 2
# They must be this share of the heavy patterns, since some cells can be empty by their nature. The
# second share is enough if patterns and outcomes repeat by the third, as they do not in a table.
_MOST, _SOME, _REPEATS = 0.7, 0.1, 1.2
# Chance leaves this share of a large survey's rows without a twin even if its outcomes are even.
_LONE = 0.02


def read_weighted_response(
    y: Any, sample_weight: Any, X: Any, weight_type: str, formula: str | None = None
) -> Response:
    """The response of a fit to ``X``, whose patterns may show what its weights are."""
    response = read_training_response(y, sample_weight, X.shape[0], weight_type)
    if weight_type != "auto" or not are_in_doubt(response):
        return response
    return judged(response, _patterns(X, response, formula))


def are_in_doubt(response: Response) -> bool:
    """Whether the weights are whole numbers, and large enough to be a survey's."""
    weights = response.frequency
    if weights is None or response.sampling:
        return False
    return is_large(weights.sum(), int(np.count_nonzero(weights)))


def is_large(total: float, n_rows: int) -> bool:
    return total >= _LEAST_MEAN * n_rows


def judged(response: Response, patterns: Array) -> Response:
    """The same response, or with sampling weights if the rows' patterns call for them."""
    if can_be_frequencies(tallies(response, patterns)):
        return response
    return replace(response.as_sampled(), overruled=True)


def tallies(response: Response, patterns: Array) -> Array:
    """For each pattern: its successes and failures, the rows that list each, and near misses."""
    counts = np.array([response.successes, response.failures])
    is_near = ((counts > 0) & (counts <= _NEAR_MISS)).any(axis=0)
    return np.column_stack([np.bincount(patterns, v) for v in (*counts, *(counts > 0), is_near)])


def can_be_frequencies(tallied: Array) -> bool:
    counts, listed, near = tallied[:, :2], tallied[:, 2:4], tallied[:, 4]
    return not (_has_pure_patterns(counts, listed) or _has_lone_rows(counts, listed, near))


def _has_pure_patterns(counts: Array, listed: Array) -> bool:
    shares, fewer = counts.sum(axis=0) / counts.sum(), counts.min(axis=1)
    is_heavy = counts.sum(axis=1) * shares[counts.argmin(axis=1)] >= _HEAVY
    pure = int(np.count_nonzero(is_heavy & (fewer == 0)))
    near_misses = int(np.count_nonzero(is_heavy & (fewer > 0) & (fewer <= _NEAR_MISS)))
    if pure < max(_FEWEST_PURE, _PURE_PER_NEAR_MISS * near_misses):
        return False
    repeats = listed.sum() >= _REPEATS * np.count_nonzero(counts)
    return pure >= (_SOME if repeats else _MOST) * int(np.count_nonzero(is_heavy))


def _has_lone_rows(counts: Array, listed: Array, near: Array) -> bool:
    """Whether heavy rows are left over when each is paired with one of the other outcome.

    A table that has lost some of its margins still lists both outcomes equally often.
    """
    is_mixed = listed.all(axis=1)
    counts, listed = counts[is_mixed], listed[is_mixed]
    expected = counts.prod(axis=1) / counts.sum(axis=1) / listed.max(axis=1, initial=1)
    lone = np.abs(listed[:, 0] - listed[:, 1]) @ (expected >= _HEAVY)
    return lone >= max(_FEWEST_PURE, _PURE_PER_NEAR_MISS * near.sum(), _LONE * listed.sum())


def _patterns(X: Any, response: Response, formula: str | None) -> Array:
    """Of the columns that can be the margins of a table.

    ``X`` may also hold the outcome, the weights, or a label or a figure for each row, and any of
    those would keep a pattern's two outcomes apart.
    """
    if sparse.issparse(X):
        return row_patterns(X)
    frame, kept = to_pandas(X), []
    weights = np.asarray(response.frequency)
    reads_all = formula is None or re.search(r"(?<![\w.])\.(?![\w.])", formula)
    for j, (name, column) in enumerate(frame.items()):
        is_read = reads_all or str(name) in str(formula)
        codes = row_patterns(frame.iloc[:, [j]])
        n_values, is_number = codes.max() + 1, pd.api.types.is_numeric_dtype(column)
        if is_number:
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if np.allclose(values * weights.sum(), weights * values.sum()):
                continue
        if 2 * n_values <= len(codes):
            is_margin = bool(tallies(response, codes)[:, :2].all(axis=1).any())
        else:
            is_label = not is_number or np.ptp(values) == len(codes) - 1
            is_margin = is_read and not (is_label and n_values == len(codes))
        if is_margin:
            kept.append(j)
    return row_patterns(frame.iloc[:, kept])
