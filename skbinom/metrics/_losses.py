"""Sums of a loss over the rows. They also take Dask collections."""

from typing import Any

import numpy as np

from .._core.fitting.goodness import pearson_residuals, row_deviances
from ._scored import Scored
from ._totals import total


def deviance(y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The total deviance against the saturated model of the rows as given: R's ``deviance``.

    A probability of exactly 0 or 1 is moved inside by 2.2e-16, so the result is finite.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.

    Returns
    -------
    float

    Examples
    --------
    >>> from skbinom import counts
    >>> round(deviance(counts([1, 3], trials=4), [0.25, 0.5]), 4)
    1.0465
    """
    return total(_grouped_deviance, y, proba, sample_weight, pos_label)


def pearson_chi2(y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The sum of squared Pearson residuals of the rows as given.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.

    Returns
    -------
    float

    Examples
    --------
    >>> from skbinom import counts
    >>> pearson_chi2(counts([2, 3], trials=4), [0.5, 0.5])
    1.0
    """
    return total(_pearson, y, proba, sample_weight, pos_label)


def mean_deviance(y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The deviance per single trial, which is twice the log loss, in every response form.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.

    Returns
    -------
    float

    Examples
    --------
    >>> round(mean_deviance(["no", "yes"], [0.5, 0.5]), 4)
    1.3863
    """
    return total(trial_deviance, y, proba, sample_weight, pos_label, mean=True)


def brier(y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The mean squared difference between outcome and probability, per trial.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.

    Returns
    -------
    float

    Examples
    --------
    >>> brier([0, 1], [0.5, 1.0])
    0.125
    """
    return total(squared_error, y, proba, sample_weight, pos_label, mean=True)


def _grouped_deviance(scored: Scored) -> float:
    with np.errstate(all="ignore"):
        return float(
            row_deviances(scored.successes, scored.failures, *map(np.log, scored.inside())).sum()
        )


def _pearson(scored: Scored) -> float:
    return float(
        np.square(
            pearson_residuals(scored.successes, scored.failures, *map(np.log, scored.inside()))
        ).sum()
    )


def trial_deviance(scored: Scored) -> float:
    p, q = scored.inside()
    return float(0.0 - 2 * (scored.successes @ np.log(p) + scored.failures @ np.log(q)))


def squared_error(scored: Scored) -> float:
    return float(scored.successes @ np.square(1 - scored.p) + scored.failures @ np.square(scored.p))
