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
from .._core.linalg.covariance import Covariance
from .._core.optimize.newton import Stopping
from .._input.dask.partitions import is_dask
from .._report.summary import Summary, wald_table
from .._typing import Array
from ..links import Link
from .linear import LinearClassifier, linear_attributes
from .notes import notes, statistics, wald_note
from .training import TrainingOutline


def fitted_attributes(
    training: TrainingOutline,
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

    ``shrunk`` marks a penalty, or a bound that is reached, which voids errors and criteria.
    """
    design, response = training.design, training.response
    beta, predictor, aliased = _over_every_column(training, fit, aliasing)
    rank = np.count_nonzero(fit.beta) if shrunk else len(fit.beta)
    df_resid = response.n_observations - rank
    quasi = isinstance(dispersion, str)
    if isinstance(dispersion, str):
        dispersion = goodness.pearson_chi2(fit, link) / df_resid if df_resid > 0 else np.nan
    loglik = float(fit.loglik) + response.log_binomial_coefficients()
    is_sandwich = response.sampling or training.class_weights is not None
    is_likelihood = not (shrunk or quasi or dispersion != 1 or is_sandwich)
    misfit = -2 * loglik if is_likelihood else np.nan

    limits = np.zeros(len(beta))
    if method == "limit" and fit.separation is not None:
        sign, either = fit.separation.signs()
        limits[design.basis.positions[aliasing.kept]] = np.where(either, np.nan, sign)
    first = 0 if design.basis.intercept else 1
    covariance = None if shrunk else _covariance(training, link, fit, limits)
    if covariance is not None and dispersion != 1 and not is_sandwich:
        covariance = covariance.scaled(dispersion)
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
        covariance=covariance,
        limits=limits[first:] if method == "limit" else None,
    )
    return fitted | {
        "std_errors_": np.full(len(beta) - first, np.nan)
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


def _over_every_column(
    training: TrainingOutline, fit: Fit, aliasing: Aliasing
) -> tuple[Array, Array, Array]:
    """The coefficients, those for rows that break an aliasing, and which are aliased."""
    positions, size = training.design.basis.positions, training.terms.width + 1
    beta, aliased = np.zeros(size), np.zeros(size, dtype=bool)
    beta[positions[aliasing.kept]] = fit.beta
    aliased[positions] = ~aliasing.kept
    predictor = beta.copy()
    if aliasing.null.size:
        weights = mean_squares(training.design) * (positions > 0)
        predictor[positions] = least_norm(beta[positions], aliasing.null, weights)
    return beta, predictor, aliased


def _covariance(
    training: TrainingOutline, link: Link, fit: Fit, limits: Array
) -> Covariance | None:
    """Over the intercept, if fitted, and every column, with NaN for those that have none."""
    covariance = fit.covariance
    if training.response.sampling or training.class_weights:
        by_trial = None if training.response.sampling else training.class_weights
        is_bias_reduced = fit.separation is not None and not np.count_nonzero(limits)
        covariance = sandwich_covariance(fit, link, by_trial, is_bias_reduced)
    if covariance is None or fit.design is None:
        return None
    first, positions = not training.terms.intercept, fit.design.basis.positions
    if np.count_nonzero(limits):
        finite = limits[positions] == 0
        covariance, positions = covariance.take(finite), positions[finite]
    if len(positions) == len(limits) - first:
        return covariance
    return covariance.placed(positions - first, len(limits) - first)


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

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        state = super()._from_format_1(state)
        fields = ["correction", "shrunk", "quasi", "class_weights", "resampled", "limits"]
        how = {name: state.pop(f"_{name}") for name in fields}
        how["wald_df"] = state["df_resid_"] if how["quasi"] else np.inf
        covariance = state.pop("_covariance")
        how["covariance"] = None if covariance is None else Covariance(covariance)
        how["stopping"] = Stopping(state["tol"], state["max_iter"])
        return state | {"record_": replace(state["record_"], **how)}

    @property
    def covariance_(self) -> Array:
        """Of the intercept, if fitted, and the coefficients. It is formed when asked for."""
        if self.record_.covariance is None:
            # A view of one number, since a penalised fit can have too many columns for a matrix.
            return np.broadcast_to(np.nan, self.std_errors_.shape * 2)
        return self.record_.covariance.toarray()

    def _read_anywhere(
        self, X: Any, y: Any, sample_weight: Any, link: Link | None, every_level: bool
    ) -> TrainingOutline:
        """Data in memory or on Dask. Pass the ``link`` if the plain likelihood is climbed."""
        if not is_dask(X):
            return self._read_training(X, y, sample_weight, every_level=every_level)
        from .distributed import start_on_dask

        return start_on_dask(X, y, sample_weight, link=link, **self._reading_options())

    def _mark_resampled(self) -> None:
        """Withdraw what takes resampled rows for real observations."""
        self.std_errors_ = np.full_like(self.std_errors_, np.nan)
        self.aic_, self.bic_ = np.nan, np.nan
        self.record_ = replace(self.record_, resampled=True, covariance=None)

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """The coefficient table, deviances, AIC and BIC: R's ``summary(fit)``.

        Parameters
        ----------
        level : float, default=0.95
            Of the Wald intervals.
        feature_names : sequence of str, optional
            Names in place of ``coef_names_``, such as ``pipeline[:-1].get_feature_names_out()``.

        Returns
        -------
        Summary
            It prints as text, renders in notebooks, and has the frame as ``.table``.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, counts
        >>> summary = BinomialGLMClassifier().fit([[0], [1]], counts([1, 6], trials=10)).summary()
        >>> summary.table[["estimate", "std_error"]].round(3)
                     estimate  std_error
        (Intercept)    -2.197      1.054
        x0              2.603      1.236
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
