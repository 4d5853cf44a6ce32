"""Error rates at each cut of the probabilities, and the choice of a cut."""

from typing import Any

import numpy as np
import pandas as pd

from .._input.parameters import check_number
from ._scored import Scored, read_scored, require_both_outcomes

_COLUMNS = pd.Index(["threshold", "tpr", "fpr", "precision", "tp", "fp", "fn", "tn"])


class Threshold(float):
    """A threshold: a float that also carries the ``tpr`` and ``fpr`` it gave."""

    tpr: float
    fpr: float

    @property
    def threshold(self) -> float:
        return float(self)


def threshold_table(
    y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None
) -> pd.DataFrame:
    """Rates and numbers of trials when the event is predicted where ``proba >= threshold``.

    Thresholds lie midway between neighbouring probabilities, as in R's pROC, so that rounding
    cannot move a row across one. The first predicts the event always, and the last never.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.

    Returns
    -------
    DataFrame
        ``threshold``, ``tpr``, ``fpr``, ``precision``, ``tp``, ``fp``, ``fn`` and ``tn``.

    Examples
    --------
    >>> threshold_table([0, 1, 1], [0.2, 0.2, 0.6])[["threshold", "tpr", "fpr"]]
    Event: 1  threshold  tpr  fpr
    0               0.0  1.0  1.0
    1               0.4  0.5  0.0
    2               1.0  0.0  0.0
    """
    return rates_at_cuts(read_scored(y, proba, sample_weight, pos_label))


def rates_at_cuts(scored: Scored) -> pd.DataFrame:
    require_both_outcomes(scored)
    successes, failures, p = scored.pooled()
    table = np.zeros((len(_COLUMNS), len(p) + 1))
    threshold, tpr, fpr, precision, tp, fp, fn, tn = table
    # Between neighbouring floats, the middle is one of the two.
    middles = (p[:-1] + p[1:]) / 2
    threshold[1:-1] = np.where(middles > p[:-1], middles, p[1:])
    threshold[-1] = max(1.0, np.nextafter(p[-1], 2))
    tp[-2::-1], fp[-2::-1] = np.cumsum(successes[::-1]), np.cumsum(failures[::-1])
    tpr[:], fpr[:], fn[:], tn[:] = tp / tp[0], fp / fp[0], tp[0] - tp, fp[0] - fp
    precision[:-1], precision[-1] = tp[:-1] / (tp + fp)[:-1], np.nan
    return pd.DataFrame(table.T, columns=_COLUMNS.copy(scored.heading, deep=True), copy=False)


def choose_threshold(
    y: Any,
    proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    max_fpr: float | None = None,
    min_tpr: float | None = None,
    fp_cost: float | None = None,
    fn_cost: float | None = None,
) -> Threshold:
    """The best cut in `threshold_table`, ready for scikit-learn's ``FixedThresholdClassifier``.

    With no option it maximises Youden's J, ``tpr - fpr``. Choose it on out-of-fold probabilities.

    Parameters
    ----------
    y, proba, sample_weight, pos_label
        As in `calibration`.
    max_fpr : float, optional
        Take the highest true positive rate whose false positive rate is at most this.
    min_tpr : float, optional
        Take the lowest false positive rate whose true positive rate is at least this.
    fp_cost, fn_cost : float, optional
        Take the least total cost, within any limits above. A cost not given is 1.

    Returns
    -------
    Threshold

    Examples
    --------
    >>> cut = choose_threshold([0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.5, 0.9], max_fpr=0)
    >>> cut, cut.tpr
    (0.7, 0.5)
    """
    table = threshold_table(y, proba, sample_weight=sample_weight, pos_label=pos_label)
    for name, value in {"max_fpr": max_fpr, "min_tpr": min_tpr}.items():
        check_number(name, 0 if value is None else value, 0, 1)
    costs = [1.0 if cost is None else cost for cost in (fp_cost, fn_cost)]
    for name, cost in zip(("fp_cost", "fn_cost"), costs, strict=True):
        check_number(name, cost)
    slack = 1e-12
    table = table[table.fpr <= (1 if max_fpr is None else max_fpr) + slack]
    table = table[table.tpr >= (min_tpr or 0) - slack]
    if table.empty:
        raise ValueError(
            f"No threshold has both max_fpr={max_fpr} and min_tpr={min_tpr}. Relax one."
        )

    if fp_cost is not None or fn_cost is not None:
        loss = costs[0] * table.fp + costs[1] * table.fn
    elif (max_fpr is None) == (min_tpr is None):
        loss = table.fpr - table.tpr
    else:
        loss = table.fpr if max_fpr is None else -table.tpr
    best = table[loss <= loss.min() + slack * max(abs(loss.min()), 1)]
    row = best.loc[(best.tpr - best.fpr).idxmax()]
    chosen = Threshold(row.threshold)
    chosen.tpr, chosen.fpr = float(row.tpr), float(row.fpr)
    return chosen
