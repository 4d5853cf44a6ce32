"""Residuals, influence and collinearity."""

import numpy as np
import pandas as pd

from .._core.data.design import Block
from .._core.fitting.goodness import pearson_residuals, row_deviances
from .._core.model.likelihood import expected_weights
from .._input.tables import row_index
from .._typing import Array
from ..formula._recognition import Terms
from .bound import Bound

_COLUMNS = [
    "fitted",
    "resid_pearson",
    "resid_deviance",
    "std_resid_pearson",
    "std_resid_deviance",
    "leverage",
    "cooks_distance",
]


def observations(bound: Bound) -> pd.DataFrame:
    bound.require_counts("Residuals and influence measures")
    response, dispersion = bound.training.response, bound.estimator.dispersion_
    values = np.empty((len(_COLUMNS), bound.design.n_rows))

    def fill(block: Block, rows: Array) -> int:
        # A row that occurs several times is described as one of its copies.
        repeats = (
            response.repeats if response.frequency is None else np.take(response.repeats, rows)
        )
        tails = bound.link.tails(block.eta(bound.theta))
        outcome = (block.successes / repeats, block.failures / repeats, tails.log_p, tails.log_q)
        pearson = pearson_residuals(*outcome)
        deviance = np.copysign(np.sqrt(np.maximum(row_deviances(*outcome), 0)), pearson)
        hat = expected_weights(block, tails) * block.z.row_squares(bound.root) / repeats
        left = np.where(hat < 1 - 1e-10, 1 - hat, np.nan)
        spread = np.sqrt(dispersion * left)
        cooks = (pearson / spread) ** 2 * hat / (left * len(bound.theta))
        columns = (
            np.exp(tails.log_p),
            pearson,
            deviance,
            pearson / spread,
            deviance / spread,
            hat,
            cooks,
        )
        for column, out in zip(columns, values[:, rows[0] : rows[-1] + 1], strict=True):
            out[:] = column
        return 0

    bound.design.sum_with(np.arange(bound.design.n_rows), fill)
    if response.occupied is not None:
        values, used = np.full((len(_COLUMNS), len(response)), np.nan), values
        values[0] = bound.estimator.predict_proba(bound.route.transform(bound.route.X))[:, 1]
        values[:, response.occupied] = used
    return pd.DataFrame(values.T, row_index(bound.route.X, len(response)), _COLUMNS, copy=False)


def vif(bound: Bound, terms: Terms) -> pd.DataFrame:
    """Fox and Monette's (1992) generalised variance inflation, from the covariance."""
    slopes = bound.design.basis.columns
    root = bound.to_beta[slopes + 1] @ bound.root
    root /= np.linalg.norm(root, axis=1, keepdims=True)

    def log_det(rows: Array) -> float:
        """Of the correlation matrix of some coefficients."""
        return 2 * np.log(np.abs(np.linalg.qr(root[rows].T)[1].diagonal())).sum()

    masks, whole = [np.isin(slopes, columns) for columns in terms.values()], log_det(slopes >= 0)
    df = np.array([mask.sum() for mask in masks])
    inflation = np.exp([log_det(m) + log_det(~m) - whole if m.any() else np.nan for m in masks])
    table = {"estimate": inflation, "df": df, "se_inflation": inflation ** (0.5 / df)}
    return pd.DataFrame(table, index=list(terms))
