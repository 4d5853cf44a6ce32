"""Cross-validated probabilities."""

from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._estimators.delegation import event_proba
from .._inference.covariance import read_clusters
from .._input.pipelines import check_offset_unaltered
from .._input.tables import take_rows
from .._resampling.splitting import make_folds
from .._typing import Array
from ._refits import Data


def out_of_fold_proba(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    weight_type: str = "auto",
    cv: Any = 5,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Array:
    """Each row's probability of the event, from a fit that did not see the row.

    Use it in place of scikit-learn's ``cross_val_predict``, which re-encodes counts and
    proportions as if they were labels. It takes any classifier or pipeline, and any form of ``y``.

    Parameters
    ----------
    estimator : classifier or pipeline
    X, y, sample_weight
        As in `BinomialGLMClassifier.fit`. The weights reach the final estimator whether or not
        metadata routing is on.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        As in `skbinom.bootstrap`.
    cv : int, splitter or iterable of (train, test), default=5
        A number means `BinomialKFold` with ``random_state``. Each row must be tested once.
    groups : array-like or str, optional
        Labels, or the name of a column of ``X``, for a splitter that reads them.
    n_jobs : int, optional
        As in joblib.
    random_state : int or RandomState, default=0

    Returns
    -------
    ndarray of shape (n_rows,)

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> y = counts(beetles.killed, trials=beetles.number)
    >>> out_of_fold_proba(BinomialGLMClassifier(), beetles[["dose"]], y, cv=8)[:3].round(2)
    array([0.04, 0.14, 0.39])
    """
    data = Data.read(estimator, X, y, sample_weight, weight_type)
    groups = (
        read_clusters(groups, data.X, len(data.response)) if isinstance(groups, str) else groups
    )
    folds = make_folds(cv, data.X, y, data.response, groups, random_state)
    tested = np.concatenate([test for _, test in folds])
    if not np.array_equal(np.sort(tested), np.arange(len(data.response))):
        raise ValueError("cv does not test every row exactly once. Use a k-fold splitter.")
    jobs = (delayed(_predict_fold)(estimator, data, *fold) for fold in folds)
    proba = np.empty(len(tested))
    proba[tested] = np.concatenate(Parallel(n_jobs=n_jobs)(jobs))
    return proba


def _predict_fold(estimator: Any, data: Data, train: Array, test: Array) -> Array:
    model = data.fit(estimator, take_rows(data.X, train), data.response.take(train))
    check_offset_unaltered(model, X := take_rows(data.X, test))
    return event_proba(model, X)
