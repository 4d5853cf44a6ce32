"""Tests of whole terms, and of linear constraints on the coefficients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from .._typing import Array
from ..formula._recognition import droppable
from .constraints import read_constraints
from .contrasts import degrees_of_freedom, require_model, upper_tail, wald_title
from .estimates import Estimates, row_lengths
from .labels import frame

Hypothesis = tuple[Array, Array]
"""The ``contrasts`` and ``values`` of ``contrasts @ beta = values``."""

_TITLES = {"lr": "likelihood ratio", "score": "score", "wald": "Wald", "f": "F"}
_R_NAMES = {"lrt": "lr", "chisq": "lr", "likelihood ratio": "lr", "rao": "score"}


def read_test(estimates: Estimates, test: Any, cov: str | None = None, cluster: Any = None) -> str:
    """The test asked for, or the usual one for this kind of fit."""
    is_quasi = estimates.df < np.inf
    if test is None:
        if estimates.is_robust(cov, cluster) or not estimates.has_likelihood:
            return "wald"
        return "f" if is_quasi else "lr"
    name = str(test).lower().replace("_", " ").replace("-", " ")
    name = _R_NAMES.get(name, name)
    if name not in _TITLES:
        raise ValueError(f"test={test!r} is unknown. Use 'lr', 'score', 'wald' or 'F'.")
    if name == "f" and estimates.uncertainty(cov, cluster).df < np.inf:
        # With clusters, Wald's test is the F test.
        return "wald"
    if name != "wald":
        what = "Likelihood-ratio, score and F tests"
        require_model(estimates, what, cov, cluster, "test='wald'")
    if name == "f" and not is_quasi:
        raise ValueError(
            "An F test allows for an estimated dispersion. Fit with dispersion='pearson', or use "
            "test='lr'."
        )
    return name


def wald_statistic(gaps: Array, root: Array) -> float:
    """Of estimates that miss their null values by ``gaps``; NaN if their covariance is singular."""
    if not len(gaps):
        return 0.0
    errors = row_lengths(root)
    if not (errors > 0).all():
        return np.nan
    axes, lengths, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
    if len(lengths) < len(gaps) or lengths[-1] < 1e-7 * lengths[0]:
        return np.nan
    return float(np.square(gaps / errors @ axes / lengths).sum())


def chi_squared_table(
    event: str, title: str, chi2: Any, df: Any, df_resid: Any, index: Any
) -> pd.DataFrame:
    """Chi-squared tests, or F tests where ``df_resid`` is finite."""
    chi2, df = np.asarray(chi2, dtype=float), np.asarray(df, dtype=int)
    table = {
        "statistic": np.where(np.isinf(df_resid), chi2, chi2 / df),
        "df": df,
        "p_value": upper_tail(chi2, df, df_resid),
    }
    if np.isfinite(df_resid).any():
        title = title.replace("Wald", "Wald F")
    return frame(table, index, event, _TITLES.get(title, title))


def run_tests(
    estimates: Estimates,
    hypotheses: Sequence[Hypothesis],
    index: Any,
    test: str,
    cov: str | None = None,
    cluster: Any = None,
) -> pd.DataFrame:
    counts = [len(contrasts) for contrasts, _ in hypotheses]
    if test != "wald":
        chi2 = estimates.likelihood_tests(test, hypotheses)
        df_resid = estimates.df if test == "f" else np.inf
        return chi_squared_table(estimates.event, test, chi2, counts, df_resid, index)
    uncertainty, beta = estimates.uncertainty(cov, cluster), estimates.beta
    chi2 = [wald_statistic(c @ beta - values, uncertainty.root_for(c)) for c, values in hypotheses]
    least = [
        np.min(degrees_of_freedom(estimates, uncertainty, c), initial=np.inf) for c, _ in hypotheses
    ]
    return chi_squared_table(estimates.event, wald_title(uncertainty), chi2, counts, least, index)


def drop1(estimates: Estimates, test: Any, cov: str | None, cluster: Any) -> pd.DataFrame:
    terms = estimates.variables.terms
    contrasts = {term: estimates.dropping(terms[term]) for term in droppable(list(terms))}
    hypotheses = [(c, np.zeros(len(c))) for c in contrasts.values()]
    name = read_test(estimates, test, cov, cluster)
    return run_tests(estimates, hypotheses, list(contrasts), name, cov, cluster)


def read_hypothesis(estimates: Estimates, text: Any) -> Hypothesis:
    """The constraints that a text states, without any that the others imply."""
    first = int(not estimates.has_intercept)
    positions = {name: [j] for j, name in enumerate(estimates.names, start=first)}
    # Terms can take long to find, and are seldom named.
    try:
        contrasts, values = read_constraints(text, positions, len(estimates.beta))
    except ValueError:
        terms = {term: [j + 1 for j in at] for term, at in estimates.variables.terms.items()}
        contrasts, values = read_constraints(text, terms | positions, len(estimates.beta))
    gaps = contrasts @ estimates.beta - values
    free = contrasts * estimates.is_estimated
    _, triangle, order = linalg.qr(free.T, mode="economic", pivoting=True, check_finite=False)
    kept = np.sort(order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-12 * free.any())])
    if not kept.size:
        raise ValueError(
            f"{text!r} constrains nothing that was estimated. The coefficient of an aliased column "
            "or an offset is fixed; see coefficients()."
        )
    if len(kept) < len(gaps):
        implied = np.linalg.lstsq(free[kept].T, free.T)[0].T @ gaps[kept]
        if not np.allclose(implied, gaps, rtol=1e-8, atol=1e-12):
            raise ValueError(f"The constraints {text!r} contradict each other. Drop one of them.")
    return contrasts[kept], values[kept]


def joint_test(
    estimates: Estimates, text: Any, test: Any, cov: str | None, cluster: Any
) -> pd.DataFrame:
    hypothesis = read_hypothesis(estimates, text)
    if test is None and not estimates.prefers_likelihood:
        test = "wald"
    name = read_test(estimates, test, cov, cluster)
    title = text if isinstance(text, str) else ", ".join(text)
    return run_tests(estimates, [hypothesis], [title], name, cov, cluster)
