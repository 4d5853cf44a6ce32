"""The likelihood-ratio statistic along one coefficient."""

import numpy as np
import pandas as pd

from .._core.profile.trace import Trace
from .._report.summary import critical_value
from .contrasts import Options, contrast_results
from .labels import Label, event_title
from .likelihood_fit import LikelihoodFit


def profile_curve(
    fit: LikelihoodFit, name: str, level: float
) -> tuple[pd.DataFrame, pd.Series, float]:
    """One coefficient's statistics on a grid, its row of the profile table, and the cutoff."""
    units = np.eye(len(fit.beta))[int(not fit.has_intercept) :]
    wanted = np.flatnonzero(fit.is_free(units) & fit.has_profile(units))
    names = [fit.names[k] for k in wanted]
    if name not in names:
        raise ValueError(f"{name!r} is not a coefficient with a profile. Use one of {names[:20]}.")
    unit = units[[wanted[names.index(name)]]]
    labels, options = [Label(name, "", "")], Options(level, method="profile")
    results = contrast_results(fit, labels, unit @ fit.beta, unit, options)
    row, contrast = results.by_name(fit.event).iloc[0], unit @ fit.to_beta
    estimate, slope = row.estimate, fit.peak.localize(contrast)[1][0]
    error, sides = np.linalg.norm(slope), []
    for sign, end in ((-1, row.conf_low), (1, row.conf_high)):
        trace = Trace(fit.peak, sign * slope / error)
        gaps = np.linspace(0, 1.5, 25) * abs(end - estimate)
        falls = np.array([trace.fall(gap / error) for gap in gaps])
        if fit.peak.rugged:
            heights = [fit.peak.constrained(contrast, estimate + sign * g).value for g in gaps]
            falls = np.minimum(falls, fit.peak.top.value - np.array(heights))
        sides.append(pd.DataFrame({"value": estimate + sign * gaps, "profile": 2 * falls}))
    curve = pd.concat([sides[0][:0:-1], sides[1]], ignore_index=True)
    curve["profile"] /= fit.estimator.dispersion_
    curve["wald"] = ((curve.value - estimate) / row.std_error) ** 2
    curve.columns.name = event_title(fit.event)
    return curve, row, critical_value(level, fit.df) ** 2
