"""Decision curves (Vickers and Elkin 2006)."""

from typing import Any

import numpy as np
import pandas as pd

from .._input.vectors import read_vector
from .._report.summary import critical_value
from .._typing import Array
from ._scored import Scored, read_scored


def net_benefit(
    y: Any,
    proba: Any,
    thresholds: Any = None,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    weight_type: str = "auto",
    level: float = 0.95,
) -> pd.DataFrame:
    """What acting where ``proba >= threshold`` gains, in true positives per trial.

    Whoever acts at a risk of ``t`` values a false positive at ``t / (1 - t)`` of a true one, so
    the net benefit is ``(tp - fp * t / (1 - t)) / trials``. A model is of use at the thresholds
    where it beats both acting on all and acting on none. Pass out-of-fold probabilities.

    Parameters
    ----------
    y : array-like or counts
        Labels, proportions with their trials as ``sample_weight``, or `skbinom.counts`.
    proba : array-like of shape (n_rows,)
        The probability of the event.
    thresholds : float or array-like, optional
        Risks in [0, 1); by default 0.01, 0.02 and so on to 0.99.
    sample_weight : array-like of shape (n_rows,), optional
    pos_label : label, optional
        The event; by default, the later label in sorted order.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        Whether weights are repeated rows, or survey weights whose scale changes nothing.
        ``"auto"`` tells them apart as `BinomialGLMClassifier` does.
    level : float, default=0.95

    Returns
    -------
    DataFrame
        A row for each ``threshold``: the ``net_benefit``, those of ``treat_all`` and
        ``treat_none``, and the ``std_error``, ``conf_low`` and ``conf_high`` of the first.

    Examples
    --------
    >>> net_benefit([0, 0, 1, 1], [0.1, 0.3, 0.4, 0.8], [0.2, 0.5]).iloc[:, :3]
    Event: 1  threshold  net_benefit  treat_all
    0               0.2       0.4375      0.375
    1               0.5       0.2500      0.000
    """
    scored = read_scored(y, proba, sample_weight, pos_label, None, weight_type)
    return decision_curve(scored, thresholds, level)


def decision_curve(scored: Scored, thresholds: Any, level: float) -> pd.DataFrame:
    cuts, rows, n = _read_thresholds(thresholds), scored.ordered(), scored.n_trials
    first, odds = np.searchsorted(rows.p, cuts), cuts / (1 - cuts)

    def split(values: Array) -> tuple[Array, Array]:
        """The sums over the rows that are acted on, and over the others."""
        sums = np.concatenate([[0], np.cumsum(values)])
        return sums[-1] - sums[first], sums[first]

    (tp, fn), (fp, tn) = split(rows.successes), split(rows.failures)
    benefit = (tp - odds * fp) / n
    # How far a true positive, a false positive and a trial left alone lie from the mean.
    hit, miss, idle = 1 - benefit, -odds - benefit, -benefit
    if rows.sampling_weights is None:
        squares = tp * hit**2 + fp * miss**2 + (fn + tn) * idle**2
    else:
        s, f = rows.successes, rows.failures
        squares = split(s * s)[0] * hit**2 + split(f * f)[0] * miss**2
        squares += 2 * split(s * f)[0] * hit * miss + split(rows.trials**2)[1] * idle**2
    error = np.sqrt(np.maximum(squares, 0)) / n
    margin = critical_value(level) * error
    table = {
        "threshold": cuts,
        "net_benefit": benefit,
        "treat_all": (tp + fn - odds * (fp + tn)) / n,
        "treat_none": 0 * cuts,
        "std_error": error,
        "conf_low": benefit - margin,
        "conf_high": benefit + margin,
    }
    columns = pd.Index(list(table), name=scored.heading)
    return pd.DataFrame(np.column_stack(list(table.values())), columns=columns, copy=False)


def _read_thresholds(thresholds: Any) -> Array:
    if thresholds is None:
        return np.arange(1, 100) / 100
    cuts = read_vector(np.atleast_1d(thresholds), "thresholds")
    if not (cuts.size and ((cuts >= 0) & (cuts < 1)).all()):
        raise ValueError("thresholds must be risks in [0, 1). Write 0.1 for a risk of 10%.")
    return cuts
