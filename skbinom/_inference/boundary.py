"""Likelihood-ratio tests between models that differ in variances, which cannot be negative."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._core.marginal.laplace import ExpectedLaplace, Laplace
from .comparison import comparison_table, nesting
from .likelihood_fit import LikelihoodFit
from .marginal_fit import MarginalFit
from .mixed_fit import MixedFit

# A statistic below this is the rounding of two equal likelihoods.
_NOTHING = 1e-7


def mixture_tail(statistic: float, df: int, n_variances: int) -> float:
    """The p-value where ``n_variances`` of the ``df`` constraints set a variance to zero.

    Each such variance is estimated at zero half the time (Self and Liang 1987; Stram and Lee
    1994). That is exact for one, and taking several to be independent errs towards a larger p.
    """
    if statistic < _NOTHING:
        return 1.0
    positive = np.arange(n_variances + 1)
    dfs = df - n_variances + positive
    tails = np.where(dfs > 0, special.chdtrc(np.maximum(dfs, 1), statistic), 0.0)
    return float(special.comb(n_variances, positive) @ tails / 2**n_variances)


def _n_parameters(fit: Any) -> int:
    return fit.design.size + len(getattr(fit, "extra", ()))


def _n_variances(fit: Any) -> int:
    return fit.effects.width if isinstance(fit, MixedFit) else len(getattr(fit, "extra", ()))


def _is_nested(small: Any, large: Any) -> bool:
    if not (_is_maximum(small) and _is_maximum(large) and nesting(small, large)):
        return False
    if not _n_variances(small):
        return True
    if isinstance(small, MixedFit) and isinstance(large, MixedFit):
        return all(any(part.is_within(other) for other in large.parts) for part in small.parts)
    return type(small) is type(large)


def _is_maximum(fit: Any) -> bool:
    """Whether it is a maximum of the likelihood that its AIC counts."""
    is_plain = fit.record.method == "ml" or isinstance(fit, MarginalFit)
    return is_plain and fit.has_likelihood and not np.isnan(fit.estimator.aic_)


def _test(small: Any, large: Any) -> tuple[float, int, float]:
    # Laplace's error can exceed the gain that is tested, so both sides must make it.
    logliks = [fit.estimator.loglik_ for fit in (small, large)]
    if _has_effects(small):
        used = {small.estimator.integration_, large.estimator.integration_}
        for kind in [kind for kind in (ExpectedLaplace, Laplace) if kind.method in used][:1]:
            logliks = [small.loglik_by(kind), large.loglik_by(kind)]
    statistic, df = (
        max(2 * (logliks[1] - logliks[0]), 0.0),
        _n_parameters(large) - _n_parameters(small),
    )
    n_variances = _n_variances(large) - _n_variances(small)
    return statistic, df, mixture_tail(statistic, df, n_variances) if df else np.nan


def _has_effects(fit: Any) -> bool:
    return isinstance(fit, MixedFit) and bool(fit.parts)


def compare_marginal(analyses: Sequence[Any], test: Any, names: list[Any]) -> pd.DataFrame:
    fits: list[Any] = [getattr(analysis, "_estimates", None) for analysis in analyses]
    if not all(isinstance(fit, LikelihoodFit | MarginalFit) for fit in fits):
        raise TypeError(
            "A mixed or beta-binomial model can be compared only with other likelihood fits. "
            "Compare the rest by cross-validation."
        )
    if test not in (None, "lr", "LRT"):
        raise ValueError(
            f"These models are compared by the likelihood ratio, not by test={test!r}. Leave it "
            "out, or use the larger model's test() for its coefficients."
        )
    tests = np.full((len(fits), 3), np.nan)
    for row, pair in enumerate(pairwise(fits), start=1):
        small, large = sorted(pair, key=_n_parameters)
        if _is_nested(small, large):
            tests[row] = _test(small, large)
        elif test is not None:
            raise ValueError(
                f"Models {names[row - 1]!r} and {names[row]!r} are not nested maximum likelihood "
                "fits, so no test applies. Leave out test= to compare them by AIC and BIC."
            )
    return comparison_table(fits, [_n_parameters(fit) for fit in fits], tests, names)
