"""Tests of whole terms, and of one model against another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from .._core.optimize.objective import Point
from .._core.profile.bounds import profile
from .._typing import Array
from ..formula._recognition import Terms, droppable
from .bound import Bound
from .contrasts import upper_tail
from .covariance import covariance

_TITLES = {"lr": "likelihood ratio", "score": "score", "wald": "Wald", "f": "F"}
_R_NAMES = {"lrt": "lr", "chisq": "lr", "likelihood ratio": "lr", "rao": "score"}


def read_test(bound: Bound, test: Any) -> str:
    """The test asked for, or the usual one for this kind of fit."""
    if test is None:
        return "wald" if not bound.has_likelihood else "f" if bound.estimator._quasi else "lr"
    name = str(test).lower().replace("_", " ").replace("-", " ")
    name = _R_NAMES.get(name, name)
    if name not in _TITLES:
        raise ValueError(f"test={test!r} is unknown. Use 'lr', 'score', 'wald' or 'F'.")
    if name != "wald":
        bound.require_likelihood("Likelihood-ratio, score and F tests")
    if name == "f" and not bound.estimator._quasi:
        raise ValueError(
            "An F test allows for an estimated dispersion. Fit with dispersion='pearson', or use "
            "test='lr'."
        )
    return name


def without(bound: Bound, columns: Sequence[int]) -> Array:
    """Contrasts of ``theta`` that are zero in the model that lacks these columns.

    An aliased column that stays can stand in for some of those that go.
    """
    kept, null = bound.aliasing
    gone = np.isin(bound.positions - 1, columns)
    lengths = bound.training.design.lengths
    stand_ins = (null * lengths[:, None])[:, ~gone[~kept]]
    stand_ins = stand_ins[gone & kept] / np.abs(stand_ins).max(axis=0, initial=1e-300)
    contrasts = bound.to_beta[bound.positions[gone & kept]] * lengths[gone & kept, None]
    if not (stand_ins.size and np.abs(stand_ins).max() > 1e-8):
        return contrasts
    return linalg.null_space(stand_ins.T, rcond=1e-8 / np.abs(stand_ins).max()).T @ contrasts


def maximum_with(bound: Bound, contrasts: Array, values: Array | float = 0.0) -> Point:
    """The full model's objective, with any penalty of its own, maximised under constraints."""
    return bound.peak.constrained(contrasts, values) if len(contrasts) else bound.peak.top


def chi_squared(
    bound: Bound, test: str, contrasts: Array, values: Array | float = 0.0, matrix: Any = None
) -> float:
    """The statistic for ``contrasts @ theta = values``; a Wald test needs the covariance."""
    if not len(contrasts):
        return 0.0
    if test == "wald":
        gap, variance = contrasts @ bound.theta - values, contrasts @ matrix @ contrasts.T
        errors = np.sqrt(variance.diagonal())
        correlation = variance / errors / errors[:, None]
        if not np.isfinite(correlation).all() or np.linalg.cond(correlation) > 1e14:
            return np.nan
        return float(gap / errors @ np.linalg.solve(correlation, gap / errors))
    point = maximum_with(bound, contrasts, values)
    if test == "score":
        statistic = point.gradient @ np.linalg.lstsq(point.information, point.gradient)[0]
    else:
        statistic = max(2 * (bound.peak.top.value - point.value), 0.0)
    return statistic / bound.estimator.dispersion_


def tests_table(bound: Bound, test: str, chi2: Any, df: Any, index: Any) -> pd.DataFrame:
    chi2, df = np.asarray(chi2, dtype=float), np.asarray(df)
    df_resid = bound.estimator._wald_df() if test in ("f", "wald") else np.inf
    table = {
        "statistic": chi2 / df if test == "f" else chi2,
        "df": df,
        "p_value": upper_tail(chi2, df, df_resid),
    }
    return pd.DataFrame(table, index=index).rename_axis(columns=_TITLES[test])


def drop1(bound: Bound, terms: Terms, test: Any, cov: str | None, cluster: Any) -> pd.DataFrame:
    robust = cluster is not None or cov not in (None, "model")
    test = read_test(bound, "wald" if robust and test is None else test)
    if robust and test != "wald":
        raise ValueError("Only a Wald test has a robust form. Use test='wald'.")
    matrix = covariance(bound, cov, cluster)[0] if test == "wald" else None
    contrasts = {term: without(bound, terms[term]) for term in droppable(list(terms))}
    # Likelihood ratios of single columns are quicker solved together.
    singles = {term: c[0] for term, c in contrasts.items() if len(c) == 1 and test in ("lr", "f")}
    known = {}
    if singles:
        found = profile(bound.peak, np.array(list(singles.values())), np.zeros(len(singles)), None)
        known = dict(zip(singles, found.statistic / bound.estimator.dispersion_, strict=True))
    chi2 = [
        known[term] if term in known else chi_squared(bound, test, c, matrix=matrix)
        for term, c in contrasts.items()
    ]
    return tests_table(bound, test, chi2, [len(c) for c in contrasts.values()], list(contrasts))


def anova(bound: Bound, terms: Terms) -> pd.DataFrame:
    bound.require_likelihood("Sequential tests")
    groups = list(terms.values())
    lacking = [without(bound, [j for g in groups[k:] for j in g]) for k in range(len(groups) + 1)]
    heights = np.array([maximum_with(bound, contrasts).value for contrasts in lacking])
    gains, df = np.maximum(2 * np.diff(heights), 0.0), -np.diff([len(c) for c in lacking])
    estimator = bound.estimator
    table = tests_table(
        bound, read_test(bound, None), gains / estimator.dispersion_, df, list(terms)
    )
    if estimator._method == "ml":
        table["deviance"] = gains
        table["resid_deviance"] = estimator.deviance_ + 2 * (heights[-1] - heights[1:])
        table["df_resid"] = [estimator.df_resid_ + len(c) for c in lacking[1:]]
    return table
