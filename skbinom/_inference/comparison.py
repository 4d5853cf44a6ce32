"""Several fits to the same data, side by side."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from .._core.data.design import Design
from .._input.training import Training
from .._typing import Array
from .bound import Bound
from .covariance import covariance
from .hypotheses import chi_squared, read_test, tests_table
from .pipeline import Route


def check_same_data(trainings: Sequence[Training], routes: Sequence[Route]) -> None:
    """The responses must agree row by row, and so must any row labels."""
    first = trainings[0].response
    for training in trainings[1:]:
        other = training.response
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
    indexes = [route.X.index for route in routes if isinstance(route.X, pd.DataFrame)]
    labelled = [index for index in indexes if not index.equals(pd.RangeIndex(len(index)))]
    if not all(index.equals(labelled[0]) for index in labelled):
        raise ValueError(
            "The models were fitted to different data: the row labels of X differ. Fit each to "
            "the same rows, in the same order."
        )


def _columns(design: Design) -> tuple[Array, Array]:
    zero = np.zeros(design.size)
    return design.gather(lambda b: b.z.toarray()), design.gather(lambda b: b.eta(zero))


def nesting(small: Bound, large: Bound) -> tuple[Array, Array] | None:
    """The constraints on the larger model that leave the smaller; None if it is not nested."""
    same_link = small.link == large.link or (
        type(small.link) is type(large.link) and vars(small.link) == vars(large.link)
    )
    if not same_link or small.estimator._class_weights != large.estimator._class_weights:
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


def compare_fits(bounds: Sequence[Bound], test: Any, names: Any) -> pd.DataFrame:
    tests = np.full((len(bounds), 3), np.nan)
    for row, pair in enumerate(pairwise(bounds), start=1):
        small, large = sorted(pair, key=lambda bound: bound.design.size)
        if constraints := nesting(small, large):
            name = read_test(large, test)
            matrix = covariance(large)[0] if name == "wald" else None
            chi2 = chi_squared(large, name, *constraints, matrix=matrix)
            tests[row] = tests_table(large, name, [chi2], [len(constraints[0])], None).iloc[0]
        elif test is not None:
            raise ValueError(
                f"Models {names[row - 1]!r} and {names[row]!r} are not nested, so no test applies. "
                "Leave out test= to compare them by AIC and BIC."
            )
    fits = [bound.estimator for bound in bounds]
    table = {
        "n_parameters": [bound.design.size for bound in bounds],
        "df_resid": [fit.df_resid_ for fit in fits],
        "deviance": [np.nan if fit._class_weights else fit.deviance_ for fit in fits],
        "aic": [fit.aic_ for fit in fits],
        "bic": [fit.bic_ for fit in fits],
    }
    return pd.DataFrame(
        table | dict(zip(["statistic", "df", "p_value"], tests.T, strict=True)), names
    )
