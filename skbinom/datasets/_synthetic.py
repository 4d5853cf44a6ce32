"""Simulated binomial data."""

from typing import Any

import numpy as np
from scipy import optimize
from sklearn.utils import check_random_state

from .._input.parameters import check_choice, check_count, check_number
from .._input.response import counts
from ..links import Link, get_link


def make_binomial(
    n_samples: int = 200,
    n_features: int = 5,
    *,
    event_rate: float = 0.5,
    signal: float = 1.0,
    trials: int | None = None,
    separation: str | None = None,
    link: str | Link = "logit",
    return_coef: bool = False,
    random_state: Any = None,
) -> tuple[Any, ...]:
    """Draw standard normal columns, and a response from a binomial regression on them.

    Parameters
    ----------
    n_samples : int, default=200
    n_features : int, default=5
    event_rate : float, default=0.5
        The mean probability of the event.
    signal : float, default=1.0
        The standard deviation of the linear predictor.
    trials : int, optional
        Trials in each row. If given, ``y`` is `skbinom.counts`; otherwise it is 0 and 1.
    separation : {None, "complete", "quasi-complete"}, default=None
        ``"complete"`` gives the events to the rows with the highest linear predictor.
        ``"quasi-complete"`` makes the last column mark a twentieth of the rows, with no events.
    link : str or Link, default="logit"
    return_coef : bool, default=False
        Also return the true coefficients, intercept first.
    random_state : int or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of 0 and 1, or the table that `skbinom.counts` makes
    coef : ndarray of shape (1 + n_features,)
        Only with ``return_coef``. A separating column's is minus infinity.

    Examples
    --------
    >>> X, y = make_binomial(5000, 3, event_rate=0.02, random_state=0)
    >>> X.shape, round(float(y.mean()), 2)
    ((5000, 3), 0.02)
    """
    check_count("n_samples", n_samples, 2)
    check_count("n_features", n_features)
    check_count("trials", 1 if trials is None else trials)
    check_number("event_rate", event_rate, 0, 1, closed=False)
    check_number("signal", signal, closed=separation != "complete")
    check_choice("separation", separation, (None, "complete", "quasi-complete"))
    curve, random = get_link(link), check_random_state(random_state)

    X = random.standard_normal((n_samples, n_features))
    slopes = random.standard_normal(n_features)
    slopes *= signal / np.linalg.norm(slopes)
    marked = np.zeros(n_samples, dtype=bool)
    if separation == "quasi-complete":
        marked[random.choice(n_samples, -(-n_samples // 20), replace=False)] = True
        X[:, -1], slopes[-1] = marked, 0.0
    eta = X @ slopes
    level, margin = float(curve.quantile(event_rate)), np.abs(eta).max() + 1e-3
    intercept = optimize.brentq(
        lambda b: curve.cdf(eta + b).mean() - event_rate, level - margin, level + margin
    )
    p = np.where(marked, 0.0, curve.cdf(eta + intercept))
    if separation == "complete":
        p = 1.0 * (eta > np.quantile(eta, 1 - event_rate))
    successes = random.binomial(trials or 1, p)
    y = successes if trials is None else counts(successes, trials=trials)
    if marked.any():
        slopes[-1] = -np.inf
    return (X, y, np.r_[intercept, slopes]) if return_coef else (X, y)
