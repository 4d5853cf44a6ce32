"""Residuals, influence and collinearity."""

import numpy as np
import pandas as pd

from .._core.data.design import Block
from .._core.fitting.goodness import pearson_residuals, row_deviances
from .._input.tables import row_index
from .._typing import Array
from .covariance import fitted_rows
from .labels import event_title, frame
from .likelihood_fit import LikelihoodFit

_COLUMNS = [
    "fitted",
    "resid_pearson",
    "resid_deviance",
    "std_resid_pearson",
    "std_resid_deviance",
    "leverage",
    "cooks_distance",
]


def observations(fit: LikelihoodFit) -> pd.DataFrame:
    if fit.record.class_weights:
        fit.require_counts("Residuals and influence measures")
    response, dispersion = fit.training.response, fit.estimator.dispersion_
    values, weights = np.empty((len(_COLUMNS), fit.design.n_rows)), response.frequency
    if weights is not None and response.occupied is not None:
        weights = weights[response.occupied]

    def fill(block: Block, rows: Array) -> int:
        at, weight = fitted_rows(fit, block), 1.0 if weights is None else weights[rows]
        # A row that occurs several times is described as one of its copies.
        repeats = 1.0 if response.sampling else weight
        outcome = (block.successes / weight, block.failures / weight, *at.logs)
        pearson = pearson_residuals(*outcome)
        deviance = np.copysign(np.sqrt(np.maximum(row_deviances(*outcome), 0)), pearson)
        hat = at.information * block.z.row_squares(fit.inverse_root) / repeats
        left = np.where(hat < 1 - 1e-10, 1 - hat, np.nan)
        spread = np.sqrt(dispersion * left)
        cooks = (pearson / spread) ** 2 * hat * (weight / repeats / len(fit.theta)) / left
        fitted = np.exp(at.logs[0])
        columns = (fitted, pearson, deviance, pearson / spread, deviance / spread, hat, cooks)
        for column, out in zip(columns, values[:, rows[0] : rows[-1] + 1], strict=True):
            out[:] = column
        return 0

    fit.design.sum_with(np.arange(fit.design.n_rows), fill)
    preprocessing = fit.variables.preprocessing
    if response.occupied is not None:
        values, used = np.full((len(_COLUMNS), len(response)), np.nan), values
        values[0] = fit.link.cdf(preprocessing.matrix.times(fit.for_new_rows(fit.beta)))
        values[:, response.occupied] = used
    names = pd.Index(_COLUMNS, name=event_title(fit.event))
    return pd.DataFrame(values.T, row_index(preprocessing.X, len(response)), names, copy=False)


def vif(fit: LikelihoodFit) -> pd.DataFrame:
    """Fox and Monette's (1992) generalised variance inflation, from the covariance."""
    slopes, terms = fit.design.basis.columns, fit.variables.terms
    root = fit.to_beta[slopes + 1] @ fit.inverse_root
    root /= np.linalg.norm(root, axis=1, keepdims=True)

    def log_det(rows: Array) -> float:
        """Of the correlation matrix of some coefficients."""
        return 2 * np.log(np.abs(np.linalg.qr(root[rows].T)[1].diagonal())).sum()

    masks, whole = [np.isin(slopes, columns) for columns in terms.values()], log_det(slopes >= 0)
    df = np.array([mask.sum() for mask in masks])
    inflation = np.exp([log_det(m) + log_det(~m) - whole if m.any() else np.nan for m in masks])
    table = {"estimate": inflation, "df": df, "se_inflation": inflation ** (0.5 / df)}
    return frame(table, list(terms), fit.event)
