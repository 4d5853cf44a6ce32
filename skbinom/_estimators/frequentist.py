"""What a likelihood fit stores, and its summary."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.data.aliasing import Aliasing, least_norm
from .._core.data.moments import mean_squares
from .._core.fitting import goodness
from .._core.fitting.fit import Fit
from .._core.fitting.sandwich import sandwich_covariance
from .._core.optimize.newton import Stopping
from .._report.summary import Summary, wald_table
from .._typing import Array
from ..links import Link
from .linear import LinearClassifier, linear_attributes
from .notes import notes, statistics, wald_note
from .training import Training


def fitted_attributes(
    training: Training,
    link: Link,
    fit: Fit,
    aliasing: Aliasing,
    *,
    method: str,
    correction: str | None = None,
    shrunk: bool = False,
    dispersion: float | str = 1.0,
    stopping: Stopping = Stopping(),  # noqa: B008 (it is immutable)
) -> dict[str, Any]:
    """Everything that a `FrequentistClassifier` stores. All values are plain data.

    ``shrunk`` marks a ridge or lasso penalty, which voids standard errors and criteria.
    """
    design, response = training.design, training.response
    positions, size = design.basis.positions, training.features.x.shape[1] + 1
    beta, aliased = np.zeros(size), np.zeros(size, dtype=bool)
    beta[positions[aliasing.kept]] = fit.beta
    aliased[positions] = ~aliasing.kept
    predictor = beta.copy()
    if aliasing.null.size:
        weights = mean_squares(design) * (positions > 0)
        predictor[positions] = least_norm(beta[positions], aliasing.null, weights)

    rank = np.count_nonzero(fit.beta) if shrunk else len(fit.beta)
    df_resid = response.n_observations - rank
    quasi = isinstance(dispersion, str)
    if isinstance(dispersion, str):
        dispersion = goodness.pearson_chi2(fit, link) / df_resid if df_resid > 0 else np.nan
    loglik = float(fit.loglik) + response.log_binomial_coefficients()
    is_sandwich = _is_sampled(training) or training.class_weights is not None
    is_likelihood = not (shrunk or quasi or dispersion != 1 or is_sandwich)
    misfit = -2 * loglik if is_likelihood else np.nan

    limits = np.zeros(size)
    if method == "limit" and fit.separation is not None:
        sign, either = fit.separation.signs()
        limits[positions[aliasing.kept]] = np.where(either, np.nan, sign)
    first = 0 if design.basis.intercept else 1
    covariance = None
    if not shrunk:
        covariance = _covariance(training, link, fit, limits != 0)[first:, first:]
        covariance = covariance if is_sandwich else covariance * dispersion
    fitted = linear_attributes(
        training,
        link,
        beta,
        predictor,
        aliased,
        method=method,
        correction=correction if all(design.totals) else None,
        shrunk=shrunk,
        quasi=quasi,
        wald_df=df_resid if quasi else np.inf,
        stopping=stopping,
        limits=limits[first:] if method == "limit" else None,
    )
    return fitted | {
        "_covariance": covariance,
        "std_errors_": np.full(size - first, np.nan)
        if covariance is None
        else np.sqrt(covariance.diagonal()),
        "separated_": fit.separation is not None,
        "on_boundary_": fit.on_boundary,
        "converged_": bool(fit.converged),
        "n_iter_": fit.n_iter,
        "loglik_": loglik,
        **goodness.deviances(fit, design, link, training.is_grouped),
        "df_resid_": df_resid,
        "df_null_": response.n_observations - design.basis.intercept,
        "aic_": misfit + 2 * rank,
        "bic_": misfit + math.log(response.n_observations) * rank,
        "dispersion_": float(dispersion),
    }


def _is_sampled(training: Training) -> bool:
    return getattr(training.response, "sampling", False)


def _covariance(training: Training, link: Link, fit: Fit, lost: Array) -> Array:
    """Over the intercept and every column, with NaN where there is none."""
    covariance = fit.covariance
    if _is_sampled(training):
        covariance = sandwich_covariance(fit, link, None)
    elif training.class_weights:
        covariance = sandwich_covariance(fit, link, training.class_weights)
    if covariance is not None and len(covariance) == len(lost) and not lost.any():
        return covariance
    whole = np.full((len(lost), len(lost)), np.nan)
    if covariance is not None and fit.design is not None:
        positions = fit.design.basis.positions
        whole[positions[:, None], positions] = covariance
        whole[lost] = whole[:, lost] = np.nan
    return whole


def warn_unless_converged(fit: Fit, max_iter: int, advice: str = "") -> None:
    if fit.converged:
        return
    remedy = (
        "Raise max_iter."
        if fit.n_iter >= max_iter
        else "No step improved it; look for extreme values or nearly dependent columns."
    )
    warnings.warn(
        f"The fit did not converge in {fit.n_iter} step(s), so its coefficients and standard "
        f"errors are unreliable. {remedy}{advice}",
        ConvergenceWarning,
        stacklevel=3,
    )


class FrequentistClassifier(LinearClassifier):
    """A linear classifier with standard errors, deviances and a summary."""

    _covariance: Array | None
    std_errors_: Array
    separated_: bool
    on_boundary_: bool
    converged_: bool
    n_iter_: int
    loglik_: float
    deviance_: float
    null_deviance_: float
    df_resid_: float
    df_null_: float
    aic_: float
    bic_: float
    dispersion_: float

    _method = property(lambda self: self.record_.method)
    _correction = property(lambda self: self.record_.correction)
    _shrunk = property(lambda self: self.record_.shrunk)
    _quasi = property(lambda self: self.record_.quasi)
    _class_weights = property(lambda self: self.record_.class_weights)
    _resampled = property(lambda self: self.record_.resampled)
    _statistics = statistics
    _notes = notes

    def _wald_df(self) -> float:
        return self.record_.wald_df

    def _title(self) -> str:
        return self.record_.title

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        state = super()._from_format_1(state)
        fields = ["correction", "shrunk", "quasi", "class_weights", "resampled", "limits"]
        how = {name: state.pop(f"_{name}") for name in fields}
        how["wald_df"] = state["df_resid_"] if how["quasi"] else np.inf
        how["stopping"] = Stopping(state["tol"], state["max_iter"])
        return state | {"record_": replace(state["record_"], **how)}

    @property
    def covariance_(self) -> Array:
        """Of the intercept, if fitted, and the coefficients."""
        if self._covariance is None:
            # A view of one number, since a penalised fit can have too many columns for a matrix.
            return np.broadcast_to(np.nan, self.std_errors_.shape * 2)
        return self._covariance

    def _stopping(self, training: Training) -> Stopping:
        # Class weights make the objective no likelihood, and a far maximum of it can predict worse
        # than the near one, as it does in scikit-learn's check of class weights.
        return Stopping(self.tol, self.max_iter, search=training.class_weights is None)

    def _mark_resampled(self) -> None:
        """Withdraw what takes resampled rows for real observations."""
        self._covariance = None
        self.std_errors_ = np.full_like(self.std_errors_, np.nan)
        self.aic_, self.bic_ = np.nan, np.nan
        self.record_ = replace(self.record_, resampled=True)

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """The coefficient table, deviances, AIC and BIC: R's ``summary(fit)``.

        Parameters
        ----------
        level : float, default=0.95
            Of the Wald intervals.
        feature_names : sequence of str, optional
            Names for the columns, such as ``pipeline[:-1].get_feature_names_out()``.

        Returns
        -------
        Summary
            It prints as text, renders in notebooks, and has the frame as ``.table``.
        """
        names, record, estimate = (
            self._parameter_names(feature_names),
            self.record_,
            self._parameters(),
        )
        if record.limits is not None:
            with np.errstate(invalid="ignore"):
                estimate = np.where(record.limits == 0, estimate, record.limits * np.inf)
        table = wald_table(estimate, self.std_errors_, names, level, record.wald_df)
        lines = [*statistics(self), *wald_note(self, level), *notes(self, names)]
        return Summary(record.title, table, lines)
