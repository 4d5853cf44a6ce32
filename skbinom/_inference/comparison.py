"""Nested models: several fits side by side, or one fit's terms in turn."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from .._core.data.design import Design
from .._typing import Array
from .contrasts import require_model, wald_title
from .hypotheses import chi_squared_table, read_test, wald_statistic
from .labels import frame, shared_event
from .likelihood_fit import LikelihoodFit
from .variables import Variables


def check_same_data(data: Sequence[Variables]) -> None:
    """The responses must agree row by row, and so must any row labels."""
    first = data[0].response
    for other in (variables.response for variables in data[1:]):
        if not (
            len(other) == len(first)
            and other.n_observations == first.n_observations
            and np.allclose(other.successes, first.successes, rtol=1e-12, atol=0)
            and np.allclose(other.failures, first.failures, rtol=1e-12, atol=0)
        ):
            raise ValueError(
                "The models were fitted to different data, so their likelihoods cannot be "
                "compared. Fit each to the same rows, in the same order and response form; rows "
                "dropped for missing values are the usual cause."
            )
    tables = [variables.preprocessing.X for variables in data]
    indexes = [X.index for X in tables if isinstance(X, pd.DataFrame)]
    labelled = [index for index in indexes if not index.equals(pd.RangeIndex(len(index)))]
    if not all(index.equals(labelled[0]) for index in labelled):
        raise ValueError(
            "The models were fitted to different data: the row labels of X differ. Fit each to "
            "the same rows, in the same order."
        )


def _columns(design: Design) -> tuple[Array, Array]:
    zero = np.zeros(design.size)
    return design.gather(lambda b: b.z.toarray()), design.gather(lambda b: b.eta(zero))


def nesting(small: LikelihoodFit, large: LikelihoodFit) -> tuple[Array, Array] | None:
    """The constraints on the larger model that leave the smaller; None if it is not nested."""
    same_link = small.link == large.link or (
        type(small.link) is type(large.link) and vars(small.link) == vars(large.link)
    )
    if not same_link or small.record.class_weights != large.record.class_weights:
        return None
    (z, offset), (inner, inner_offset) = _columns(large.design), _columns(small.design)
    scale = np.linalg.norm(z, axis=0)
    wanted = np.column_stack([inner / np.linalg.norm(inner, axis=0), inner_offset - offset])
    loadings = np.linalg.lstsq(z / scale, wanted)[0]
    misfit = np.linalg.norm(wanted - z / scale @ loadings, axis=0)
    if (misfit > 1e-6 * np.linalg.norm(wanted, axis=0) + 1e-12).any():
        return None
    contrasts = linalg.svd(loadings[:, :-1])[0][:, inner.shape[1] :].T
    return contrasts * scale, contrasts @ loadings[:, -1]


def _nested_test(
    small: LikelihoodFit, large: LikelihoodFit, test: Any, contrasts: Array, values: Array
) -> Array:
    """Made in the larger model, with the covariance that either was analysed with."""
    asker = large if large.is_robust() else small
    cov, cluster = (asker.cov, asker.cluster) if asker.is_robust() else (None, None)
    name = read_test(large, test, cov, cluster)
    if name == "wald":
        uncertainty = large.theta_uncertainty(cov, cluster)
        chi2 = [wald_statistic(contrasts @ large.theta - values, contrasts @ uncertainty.root)]
        name, df_resid = wald_title(uncertainty), min(large.df, uncertainty.df)
    else:
        chi2 = large.theta_tests(name, [(contrasts, values)])
        df_resid = large.df if name == "f" else np.inf
    return chi_squared_table(large.event, name, chi2, [len(contrasts)], df_resid, [0]).to_numpy()[0]


def compare_fits(fits: Sequence[LikelihoodFit], test: Any, names: Any) -> pd.DataFrame:
    tests = np.full((len(fits), 3), np.nan)
    for row, pair in enumerate(pairwise(fits), start=1):
        small, large = sorted(pair, key=lambda fit: fit.design.size)
        if constraints := nesting(small, large):
            tests[row] = _nested_test(small, large, test, *constraints)
        elif test is not None:
            raise ValueError(
                f"Models {names[row - 1]!r} and {names[row]!r} are not nested, so no test applies. "
                "Leave out test= to compare them by AIC and BIC."
            )
    return comparison_table(fits, [fit.design.size for fit in fits], tests, names)


def comparison_table(
    fits: Sequence[Any], n_parameters: list[int], tests: Array, names: Any
) -> pd.DataFrame:
    """A row for each fit, with its criteria and its statistic, df and p-value from ``tests``."""
    table = {
        "n_parameters": n_parameters,
        "df_resid": [fit.df_resid for fit in fits],
        "deviance": [np.nan if fit.record.is_sandwich else fit.estimator.deviance_ for fit in fits],
        "aic": [fit.estimator.aic_ for fit in fits],
        "bic": [fit.estimator.bic_ for fit in fits],
    }
    table |= zip(["statistic", "df", "p_value"], tests.T, strict=True)
    return frame(table, names, shared_event(fits))


def anova(fit: LikelihoodFit) -> pd.DataFrame:
    require_model(fit, "Sequential tests", None, None, "drop1() or test()")
    terms = fit.variables.terms
    groups = list(terms.values())
    later = ([j for group in groups[k:] for j in group] for k in range(len(groups) + 1))
    lacking = [fit.dropping(columns) @ fit.to_beta for columns in later]
    heights = np.array([fit.maximum_with(contrasts).value for contrasts in lacking])
    gains, df = np.maximum(2 * np.diff(heights), 0.0), -np.diff([len(c) for c in lacking])
    chi2 = gains / fit.estimator.dispersion_
    table = chi_squared_table(fit.event, read_test(fit, None), chi2, df, fit.df, list(terms))
    if fit.record.method == "ml":
        table["deviance"] = gains
        table["resid_deviance"] = fit.estimator.deviance_ + 2 * (heights[-1] - heights[1:])
        table["df_resid"] = [fit.df_resid + len(c) for c in lacking[1:]]
    return table
