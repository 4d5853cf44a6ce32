"""Folds that share out the events, for any form of response."""

import heapq
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, check_cv

from .._core.data.response import Response
from .._input.parameters import check_count, check_flag
from .._input.response import check_length, is_counts, read_response
from .._input.tables import as_table
from .._typing import Array
from .draws import generator


class BinomialKFold(BaseCrossValidator):
    """K-fold splits of the rows that balance events across folds, for counts as for labels.

    scikit-learn's default for counts is ``KFold`` without shuffling, which on a table sorted by
    dose holds out all the events together.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=True
    random_state : int or RandomState, optional

    Examples
    --------
    >>> from skbinom import counts
    >>> y = counts([0, 0, 1, 1, 9, 9], trials=10)
    >>> folds = BinomialKFold(2, random_state=0).split(np.zeros((6, 1)), y)
    >>> [int(y.successes[test].sum()) for _, test in folds]
    [10, 10]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = True, random_state: Any = None
    ) -> None:
        check_count("n_splits", n_splits, 2)
        check_flag("shuffle", shuffle)
        self.n_splits, self.shuffle, self.random_state = n_splits, shuffle, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds.

        Parameters
        ----------
        X, y, groups : ignored

        Returns
        -------
        int
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """The training and test rows of each fold.

        Parameters
        ----------
        X : table
        y : labels, proportions or counts
            Proportions are balanced as single trials.
        groups : ignored

        Returns
        -------
        iterator of (ndarray, ndarray)
        """
        if groups is not None:
            warnings.warn(
                "BinomialKFold ignores groups, so a group can be on both sides of a split. Use "
                "scikit-learn's GroupKFold.",
                stacklevel=2,
            )
        weights = None
        if y is not None and not is_counts(y):
            weights = np.asarray(y == y).ravel() if np.asarray(y).dtype.kind == "f" else None
        response = read_response(y, weights, classes=np.empty(0))
        check_length(response, as_table(X).shape[0], "X")
        return self._split_response(response)

    def _split_response(self, response: Response) -> Iterator[tuple[Array, Array]]:
        successes, trials, count = response.successes, response.trials, self.n_splits
        if count > (usable := np.count_nonzero(trials)):
            raise ValueError(
                f"n_splits={count} exceeds the {usable} sample(s) with trials. Use fewer folds."
            )
        # Large rows go first, so that small ones can even things out. The noise shuffles them.
        noise = generator(self.random_state).uniform(1, 1.5, len(trials)) if self.shuffle else 1.0
        order = np.lexsort((-trials * noise, -successes * noise))
        folds = np.empty(len(order), dtype=np.intp)
        if response.form == "labels" and response.frequency is None:
            folds[order] = np.arange(len(order)) % count
        else:
            with_events = np.count_nonzero(successes)
            totals: Array = np.zeros(count)
            for rows, sizes in ((order[:with_events], successes), (order[with_events:], trials)):
                folds[rows] = _lightest_first(sizes[rows], totals)
                totals = np.bincount(folds[rows], trials[rows], count)
        return ((np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count))


def _lightest_first(sizes: Array, totals: Array) -> list[int]:
    """Give each item in turn to the fold that has least so far."""
    heap, chosen = sorted(zip(totals.tolist(), range(len(totals)), strict=True)), []
    for size in sizes.tolist():
        total, fold = heap[0]
        heapq.heapreplace(heap, (total + size, fold))
        chosen.append(fold)
    return chosen


def make_folds(
    cv: Any, X: Any, y: Any, response: Response, groups: Any, random_state: Any
) -> list[tuple[Array, Array]]:
    """The folds of a splitter or an iterable; for a number, those of `BinomialKFold`."""
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups needs a splitter that reads them. Pass cv=GroupKFold().")
        splitter = BinomialKFold(5 if cv is None else int(cv), random_state=random_state)
        return list(splitter._split_response(response))
    rows = np.arange(len(response))
    return [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y, groups)]
