"""The summary of a `ResampledClassifier`."""

from typing import Any

import numpy as np

from .._input.pipelines import output_names, unwrap
from .._report.summary import Summary, wald_table
from .correction import is_ours
from .training import INTERCEPT


def summary_of(model: Any, level: float, feature_names: Any) -> Summary:
    steps, final = unwrap(model.estimator_)
    names, is_linear = feature_names, hasattr(final, "coef_")
    if names is None and is_linear:
        names = output_names(steps, final)
    inner = None
    if is_ours(final):
        inner = final.summary(level=level, feature_names=names) if is_linear else final.summary()
        if model.sampler is None and model.prevalence is None:
            return inner

    rows, estimates, sections = ["shift", "slope"], np.array([model.shift_, model.slope_]), []
    if hasattr(model, "coef_"):
        rows, estimates = [INTERCEPT, *names], np.r_[model.intercept_, model.coef_[0]]
    elif inner is not None and is_linear:
        sections = [(f"Before the correction: {inner.title}", inner.table[["estimate"]])]
    table = wald_table(estimates, np.full(len(rows), np.nan), rows, level, np.inf)
    after = "" if model.sampler is None else f" after {type(model.sampler).__name__}"
    title = f"{type(final).__name__}{after}. Event: y = {model.classes_.tolist()[1]!r}"
    lines = [
        f"The log odds are {model.shift_:.5g} + {model.slope_:.5g} times those of the fit to the "
        f"{'resampled rows' if after else 'sample'}.",
        "Get standard errors from skbinom.bootstrap.",
    ]
    return Summary(title, table, lines, sections)
