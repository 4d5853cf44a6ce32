"""Predictions with intervals."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.linalg.bordered import Bordered
from .._core.linalg.matrix import Matrix
from .._input.features import Features, check_finite
from .._input.tables import row_index
from .._report.summary import critical_value
from .contrasts import Options
from .estimates import Estimates
from .labels import event_title


def probability_table(estimates: Estimates, z: Matrix, options: Options) -> pd.DataFrame:
    """For rows of the whole model matrix: Wald intervals for ``eta``, put through the link."""
    link, uncertainty = estimates.link, estimates.uncertainty(options.cov, options.cluster)
    eta = z.times(estimates.for_new_rows(estimates.beta))
    variances = z.row_squares(estimates.for_new_rows(uncertainty.root[: z.shape[1]]))
    if uncertainty.own is not None:
        variances += z.row_lengths_squared(np.sqrt(uncertainty.own))
    errors = np.sqrt(variances)
    margin = critical_value(options.level, min(estimates.df, uncertainty.df)) * errors
    table = {
        "estimate": link.cdf(eta),
        "std_error": np.exp(link.log_pdf(link.clip(eta))) * errors,
        "conf_low": link.cdf(eta - margin),
        "conf_high": link.cdf(eta + margin),
        "linear_predictor": eta,
        "linear_std_error": errors,
    }
    return pd.DataFrame(table, copy=False)


def predict(estimates: Estimates, X_new: Any, options: Options) -> pd.DataFrame:
    preprocessing = estimates.variables.preprocessing
    z = preprocessing.encode(preprocessing.transform(X_new))
    if not z.is_finite():
        check_finite(Features(z.toarray(), preprocessing.names))
    table = probability_table(estimates, Bordered(z, True, slice(None)), options)
    table.index, table.columns.name = row_index(X_new, len(table)), event_title(estimates.event)
    return table
