"""Cross-validated probabilities."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._core.data.response import Response
from .._estimators.delegation import event_proba, fit_model
from .._input.response import read_training_response
from .._input.tables import as_table, take_rows
from .._resampling.splitting import make_folds
from .._typing import Array


def out_of_fold_proba(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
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
    cv : int, splitter or iterable of (train, test), default=5
        A number means `BinomialKFold` with ``random_state``. Each row must be tested once.
    groups : array-like, optional
        For a splitter that reads them.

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
    X = as_table(X)
    response = read_training_response(y, sample_weight, X.shape[0])
    folds = make_folds(cv, X, y, response, groups, random_state)
    tested = np.concatenate([test for _, test in folds])
    if not np.array_equal(np.sort(tested), np.arange(len(response))):
        raise ValueError("cv does not test every row exactly once. Use a k-fold splitter.")
    jobs = (delayed(_predict_fold)(estimator, X, response, *fold) for fold in folds)
    proba = np.empty(len(response))
    proba[tested] = np.concatenate(Parallel(n_jobs=n_jobs)(jobs))
    return proba


def _predict_fold(estimator: Any, X: Any, response: Response, train: Array, test: Array) -> Array:
    model = fit_model(clone(estimator), take_rows(X, train), response.take(train))
    return event_proba(model, take_rows(X, test))
