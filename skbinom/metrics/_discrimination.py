"""The area under the ROC curve."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from ._scored import Scored, read_scored


def auroc(y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The chance that an event has a higher probability than a non-event; a tie counts a half.

    Matches R's ``pROC::auc``. With only one outcome it is NaN, with a warning.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.

    Returns
    -------
    float

    Examples
    --------
    >>> auroc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    return area(read_scored(y, proba, sample_weight, pos_label))


def area(scored: Scored) -> float:
    successes, failures, _ = scored.pooled()
    failures_up_to = np.cumsum(failures)
    pairs = successes.sum() * failures_up_to[-1]
    if not pairs:
        warnings.warn(
            "y has only one outcome, so AUROC is undefined and NaN is returned. In "
            "cross-validation, use larger or stratified folds.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
        return np.nan
    # Rounding in fractional weights can carry a perfect ranking past 1.
    return min(float((successes @ failures_up_to - successes @ failures / 2) / pairs), 1.0)
