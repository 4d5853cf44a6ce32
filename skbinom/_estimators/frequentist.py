"""What a likelihood fit stores, and its summary."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.data.aliasing import Aliasing, least_norm
from .._core.data.moments import mean_squares
from .._core.fitting import goodness
from .._core.fitting.fit import Fit
from .._core.fitting.sandwich import class_weighted_covariance
from .._core.optimize.newton import Stopping
from .._input.training import Training
from .._report.summary import Summary, wald_table
from .._typing import Array
from ..links import Link
from .linear import LinearClassifier, linear_attributes

_TITLES = {
    "ml": "Binomial regression",
    "limit": "Binomial regression at the likelihood's limit",
    "penalized": "Penalised binomial regression",
    "jeffreys": "Firth regression (Jeffreys' penalty)",
    "mean": "Mean bias-reduced regression",
    "median": "Median bias-reduced regression",
}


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
    is_likelihood = not (shrunk or quasi or dispersion != 1 or training.class_weights)
    misfit = -2 * loglik if is_likelihood else np.nan

    limits = np.zeros(size)
    if method == "limit" and fit.separation is not None:
        sign, either = fit.separation.signs()
        limits[positions[aliasing.kept]] = np.where(either, np.nan, sign)
    first = 0 if design.basis.intercept else 1
    covariance = None
    if not shrunk:
        covariance = _covariance(training, link, fit, limits != 0)[first:, first:] * dispersion
    return linear_attributes(training, link, beta, predictor, aliased) | {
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
        "_limits": limits[first:],
        "_method": method,
        "_correction": correction if all(design.totals) else None,
        "_shrunk": shrunk,
        "_quasi": quasi,
        "_class_weights": training.class_weights,
        "_resampled": False,
        "_grouped": training.is_grouped,
    }


def _covariance(training: Training, link: Link, fit: Fit, lost: Array) -> Array:
    """Over the intercept and every column, with NaN where there is none."""
    covariance = fit.covariance
    if training.class_weights:
        covariance = class_weighted_covariance(fit, link, training.class_weights)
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
    _limits: Array
    """For each parameter: 0 if finite, the sign of its infinity, or NaN if undetermined."""
    _method: str
    _correction: str | None
    _shrunk: bool
    _quasi: bool
    _class_weights: tuple[float, float] | None
    _grouped: bool
    _resampled: bool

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
        self.aic_, self.bic_, self._resampled = np.nan, np.nan, True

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
        names = self._parameter_names(feature_names)
        with np.errstate(invalid="ignore"):
            estimate = np.where(self._limits == 0, self._parameters(), self._limits * np.inf)
        table = wald_table(estimate, self.std_errors_, names, level, self._wald_df())
        lines = [*self._statistics(), *self._wald_note(level), *self._notes(names)]
        return Summary(self._title(), table, lines)

    def _wald_df(self) -> float:
        return self.df_resid_ if self._quasi else np.inf

    def _title(self) -> str:
        method = "Quasi-binomial regression" if self._quasi else _TITLES["ml"]
        method = method if self._method == "ml" else _TITLES[self._method]
        correction = f" with {self._correction.upper()}" if self._correction else ""
        event = "a success" if self._grouped else f"y = {self.classes_.tolist()[1]!r}"
        return f"{method}{correction}, {self.link_.name} link. Event: {event}"

    def _statistics(self) -> list[str]:
        if self._class_weights or self._resampled:
            return []
        lines = [
            f"Null deviance: {self.null_deviance_:.3f} on {self.df_null_:.10g} degrees of freedom",
            f"Residual deviance: {self.deviance_:.3f} on {self.df_resid_:.10g} degrees of freedom",
        ]
        if not np.isnan(self.aic_):
            lines.append(f"AIC: {self.aic_:.3f}  BIC: {self.bic_:.3f}")
        if self._quasi or self.dispersion_ != 1:
            source = "Pearson's estimate" if self._quasi else "as given"
            lines.append(f"Dispersion: {self.dispersion_:.5g} ({source}); there is no AIC or BIC.")
        return lines

    def _wald_note(self, level: float) -> list[str]:
        if np.isnan(self.std_errors_).all():
            return []
        note = f"Wald {'t' if self._quasi else 'z'} tests and {100 * level:g}% intervals."
        if self._method == "jeffreys" and not self._class_weights:
            note += " In small samples, prefer the profile intervals of skbinom.analyze."
        return [note]

    def _notes(self, names: list[str]) -> list[str]:
        columns, notes = np.array(names[self._has_intercept :], dtype=object), []
        if self.aliased_.any():
            notes.append(
                f"Aliased with earlier columns, so set to 0: {', '.join(columns[self.aliased_])}"
            )
        if self._offset is not None:
            notes.append(f"Offset, with its coefficient fixed at 1: {columns[self._offset]}")
        if self.separated_:
            shown = "its limit" if self._method == "limit" else "a bias-reduced fit"
            notes.append(
                "The data are separated, so no maximum likelihood estimate exists; "
                f"this is {shown}."
            )
        if self.on_boundary_:
            notes.append(
                "A fitted probability is 0 or 1. Standard errors do not hold on that edge."
            )
        if self._shrunk:
            notes.append(
                "The penalty biases the estimates towards 0, so there are no standard errors, "
                "tests, AIC or BIC."
            )
        if self._class_weights:
            notes.append(
                "Class weights add no information, so any standard errors are sandwich estimates, "
                "and deviances, AIC and BIC are withheld."
            )
        if self._resampled:
            notes.append("Resampled rows are not data: get standard errors from skbinom.bootstrap.")
        if not self.converged_:
            notes.append("The fit did not converge.")
        return notes
