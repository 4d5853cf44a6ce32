"""Tests and intervals for functions of the coefficients."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from .._input.parameters import check_choice
from .._report.summary import WALD_COLUMNS, critical_value, wald_values
from .._typing import Array
from .effects import Rows
from .estimates import Estimates, Uncertainty
from .labels import Label, frame, labelled
from .multiplicity import ADJUSTMENTS, adjusted

_WALD = WALD_COLUMNS.tolist()


class Options(NamedTuple):
    """How intervals are to be made."""

    level: float = 0.95
    cov: str | None = None
    cluster: Any = None
    method: str | None = "wald"


class Results(NamedTuple):
    """A table before it is a frame."""

    labels: list[Label]
    columns: dict[str, Array]
    method: str
    df: Any
    """Of each row's t distribution, or of all."""

    @classmethod
    def wald(
        cls, labels: list[Label], estimate: Array, errors: Array, level: float, df: Any, method: str
    ) -> Results:
        values = wald_values(estimate, errors, level, df).T
        return cls(labels, dict(zip(_WALD, values, strict=True)), method, df)

    def exponentiated(self, is_log: bool = True) -> Results:
        """Ratios from their logs, with the delta method's standard error and the same test."""
        if not is_log:
            return self
        ratios = {key: np.exp(self.columns[key]) for key in ("estimate", "conf_low", "conf_high")}
        ratios["std_error"] = self.columns["std_error"] * ratios["estimate"]
        return self._replace(columns=self.columns | ratios)

    def as_risks(self, level: float) -> Results:
        """With limits formed on the log odds, which keeps them in (0, 1), and with no test."""
        columns = {k: v for k, v in self.columns.items() if k not in ("statistic", "p_value")}
        risk = columns["estimate"]
        margin = critical_value(level, self.df) * columns["std_error"] / (risk * (1 - risk))
        for key, sign in (("conf_low", -1), ("conf_high", 1)):
            limit = special.expit(special.logit(risk) + sign * margin)
            # The identity and log links can leave the range, and then have no log odds.
            columns[key] = np.where((risk > 0) & (risk < 1), limit, columns[key])
        return self._replace(columns=columns)

    def adjusted(self, adjust: str | None, pairwise: bool) -> Results:
        if adjust is None:
            return self
        p = adjusted(self.columns["p_value"], self.labels, adjust, pairwise, self.df)
        method = f"{self.method}, {ADJUSTMENTS[adjust]} p"
        return self._replace(columns=self.columns | {"p_value": p}, method=method)

    def by_variable(self, event: str) -> pd.DataFrame:
        return labelled(self.columns, self.labels, event, self.method)

    def by_name(self, event: str) -> pd.DataFrame:
        return frame(self.columns, [str(label) for label in self.labels], event, self.method)


def degrees_of_freedom(estimates: Estimates, uncertainty: Uncertainty, gradients: Array) -> Any:
    own = estimates.degrees_of_freedom(gradients[:, : len(estimates.beta)])
    return np.minimum(own, uncertainty.df)


def wald_title(uncertainty: Uncertainty) -> str:
    return "Wald" if uncertainty.name == "model" else f"Wald, {uncertainty.name}"


def upper_tail(chi2: Any, df: Any, df_resid: Any) -> Array:
    """The p-value of a chi-squared statistic; of an F one, if ``df_resid`` is finite."""
    df = np.where(np.asarray(df) > 0, df, np.nan)
    return np.where(
        np.isinf(df_resid), special.chdtrc(df, chi2), special.fdtrc(df, df_resid, chi2 / df)
    )


def infer(estimates: Estimates, rows: Rows, options: Options) -> Results:
    """For each quantity; NaN for one that aliasing leaves undetermined."""
    labels, quantities = rows
    gradients = quantities[:, 1:]
    known = estimates.is_estimable(gradients[:, : len(estimates.beta)])
    estimate = np.where(known, quantities[:, 0], np.nan)
    return contrast_results(estimates, labels, estimate, gradients * known[:, None], options)


def coefficients(estimates: Estimates, options: Options) -> Results:
    first, labels = int(not estimates.has_intercept), [Label(n, "", "") for n in estimates.names]
    identity = np.eye if estimates.own is None else partial(sparse.eye_array, format="csr")
    contrasts = identity(len(estimates.beta))[first:]
    return contrast_results(estimates, labels, estimates.beta[first:], contrasts, options)


def contrast_results(
    estimates: Estimates, labels: list[Label], estimate: Array, gradients: Array, options: Options
) -> Results:
    """For estimates with these gradients; a profile takes them for contrasts."""
    level, cov, cluster, method = options
    check_choice("method", method, (None, "wald", "profile"))
    if method is None:
        is_poor = estimates.prefers_likelihood and not estimates.is_robust(cov, cluster)
        method = "profile" if is_poor else "wald"
    if method == "profile":
        require_model(estimates, "Profile intervals", cov, cluster, "method='wald'")
    uncertainty = estimates.uncertainty(cov, cluster)
    errors = uncertainty.errors(gradients)
    # What is fixed, as an aliased column's coefficient is, has no uncertainty to report.
    errors[errors == 0] = np.nan
    df = degrees_of_freedom(estimates, uncertainty, gradients)
    wald = Results.wald(labels, estimate, errors, level, df, wald_title(uncertainty))
    return wald if method == "wald" else _profiled(estimates, wald, gradients, level)


def require_model(
    estimates: Estimates, what: str, cov: str | None, cluster: Any, remedy: str
) -> None:
    estimates.require_likelihood(what)
    if estimates.is_robust(cov, cluster):
        raise ValueError(
            f"{what} trust the model, so they have no robust or clustered form. Use {remedy}."
        )


def _profiled(estimates: Estimates, wald: Results, contrasts: Array, level: float) -> Results:
    """A contrast that has no profile keeps its Wald test, as a chi-squared."""
    contrasts, columns = contrasts[:, : len(estimates.beta)], list(wald.columns.values())
    live = estimates.is_free(contrasts)
    values = np.array([columns[2] ** 2, *columns[3:]])
    if live.any():
        statistic, low, high = estimates.profile(contrasts[live], level)
        found = np.array([statistic, upper_tail(statistic, 1, estimates.df), low, high])
        values[:, live] = np.where(np.isnan(statistic), values[:, live], found)
    ordered = [*columns[:2], values[0], np.where(live, 1.0, np.nan), *values[1:]]
    names = [*_WALD[:3], "df", *_WALD[3:]]
    return Results(wald.labels, dict(zip(names, ordered, strict=True)), "profile", estimates.df)
