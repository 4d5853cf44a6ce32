"""The bootstrap of a whole pipeline."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._core.data.response import Response
from .._estimators.delegation import event_proba, fit_model, unwrap
from .._estimators.resampled import ResampledClassifier
from .._inference.covariance import read_clusters
from .._inference.pipeline import output_names
from .._input.parameters import check_count, check_flag, check_number
from .._input.response import read_training_response
from .._input.tables import as_table, take_rows
from .._input.training import INTERCEPT
from .._resampling.draws import generator, with_replacement
from .._typing import Array
from ..exceptions import SeparationWarning
from ..metrics._calibration import intercept_and_slope
from ..metrics._discrimination import area
from ..metrics._losses import squared_error, trial_deviance
from ..metrics._scored import pair

_MEASURES = ["auroc", "brier", "mean_deviance", "calibration_intercept", "calibration_slope"]


@dataclass(frozen=True)
class BootstrapResult:
    """The result of `bootstrap`.

    Attributes
    ----------
    estimate : Series
        The coefficients of the fit to all the data, intercept first; empty if it has none.
    draws : DataFrame
        The coefficients of each refit that worked. One that a selector dropped is 0, and one
        that a resample cannot estimate is NaN.
    performance : DataFrame or None
        The ``apparent`` value, ``optimism`` and ``corrected`` value (Harrell and others 1996) of
        AUROC, the Brier score, deviance and calibration. None for balanced resamples.
    failures : dict of int to str
        Why each failed resample failed.
    n_separated : int
        How many resamples were separated, and so fitted as ``on_separation`` says.
    """

    estimate: pd.Series
    draws: pd.DataFrame
    performance: pd.DataFrame | None
    failures: dict[int, str]
    n_separated: int

    @property
    def n_failed(self) -> int:
        return len(self.failures)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient's bootstrap standard error and percentile interval."""
        check_number("level", level, 0, 1, closed=False)
        table = {
            "estimate": self.estimate,
            "std_error": self.draws.std(),
            "conf_low": self.draws.quantile((1 - level) / 2),
            "conf_high": self.draws.quantile((1 + level) / 2),
            "n_draws": self.draws.count(),
        }
        return pd.DataFrame(table, index=self.estimate.index)

    def __repr__(self) -> str:
        counts = f"{len(self.draws)} refits, {self.n_failed} failed, {self.n_separated} separated"
        tables = [self.coefficients(), self.performance]
        shown = [
            t.to_string(float_format="{:.4g}".format) for t in tables if t is not None and len(t)
        ]
        return "\n\n".join([f"Bootstrap: {counts}", *shown])


def bootstrap(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    n_resamples: int = 1000,
    balanced: bool = False,
    cluster: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progress: bool = True,
) -> BootstrapResult:
    """Refit a whole pipeline, samplers and selectors included, on resamples of the data.

    Single trials are resampled, so counts and their expanded rows are treated alike. Rows with
    fractional weights are resampled whole, with their weights.

    Parameters
    ----------
    model : classifier or pipeline
        It is cloned, and each refit gets its own seeds.
    n_resamples : int, default=1000
    balanced : bool, default=False
        Draw as many trials of each outcome as the rarer one has. This shows how stable the
        slopes are; the intercept and the performance then describe no real population.
    cluster : array-like or str, optional
        Labels, or the name of a column of ``X``. Whole clusters are then resampled. For
        overdispersed counts, pass ``range(len(y))``.
    n_jobs : int, optional
        As in joblib. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    progress : bool, default=True
        Show a progress bar once the run has lasted a second.

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, datasets
    >>> X, y = datasets.make_binomial(200, 2, random_state=0)
    >>> result = bootstrap(BinomialGLMClassifier(), X, y, n_resamples=50, random_state=0)
    >>> result.draws.shape, bool(result.performance.optimism["auroc"] < 0.05)
    ((50, 3), True)
    """
    check_count("n_resamples", n_resamples, 2)
    check_flag("balanced", balanced)
    if balanced and cluster is not None:
        raise ValueError("Whole clusters cannot be drawn in equal class sizes. Drop balanced=True.")
    X = as_table(X)
    response = read_training_response(y, sample_weight, X.shape[0])
    if not all(response.totals):
        raise ValueError("y has only one outcome, so every resample would too. Collect more data.")
    clusters = None if cluster is None else read_clusters(cluster, X, len(response))
    first, *others = generator(random_state).spawn(n_resamples + 1)
    original = fit_model(_seeded(model, first, only_unset=True), X, response)

    plan = _Plan(model, X, response, clusters, balanced, _coefficients(original))
    jobs = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(plan.refit)(rng) for rng in others
    )
    results = list(tqdm(jobs, "Bootstrap", n_resamples, disable=not progress, delay=1, leave=False))
    refits = {k: result for k, result in enumerate(results) if isinstance(result, _Refit)}
    failures = {k: result for k, result in enumerate(results) if isinstance(result, str)}
    if failures:
        reason = Counter(failures.values()).most_common(1)[0][0]
        message = f"{len(failures)} of {n_resamples} refits failed, most often with: {reason}"
        if not refits:
            raise ValueError(message)
        warnings.warn(f"{message} The results leave them out.", FitFailedWarning, stacklevel=2)

    estimate, draws = _coefficient_tables(plan.original, refits, _selects(original))
    performance = None
    if not balanced:
        performance = _performance(_measure(response, event_proba(original, X)), refits)
    n_separated = sum(refit.separated for refit in refits.values())
    return BootstrapResult(estimate, draws, performance, failures, n_separated)


class _Refit(NamedTuple):
    coefficients: dict[str, float]
    optimism: Array | None
    separated: bool


def _coefficient_tables(
    original: dict[str, float], refits: dict[int, _Refit], selects: bool
) -> tuple[pd.Series, pd.DataFrame]:
    """The estimate and the draws. A column that a selector dropped has a coefficient of 0."""
    estimate = pd.Series(original, dtype=float)
    rows = [refit.coefficients for refit in refits.values()]
    if selects:
        names = estimate.index.union(pd.DataFrame(rows).columns, sort=False)
        estimate = estimate.reindex(names, fill_value=0.0)
        rows = [dict.fromkeys(names, 0.0) | row for row in rows]
    draws = pd.DataFrame(rows, list(refits), dtype=float)
    return estimate.fillna(0.0), draws.reindex(columns=estimate.index)


def _performance(apparent: Array, refits: dict[int, _Refit]) -> pd.DataFrame:
    optimism = pd.DataFrame([refit.optimism for refit in refits.values()], columns=_MEASURES)
    table = pd.DataFrame({"apparent": apparent}, _MEASURES)
    table["optimism"] = optimism.where(np.isfinite(optimism)).mean()
    table["corrected"] = table.apparent - table.optimism
    return table


def _selects(model: Any) -> bool:
    return any(hasattr(step, "get_support") for step in unwrap(model)[0])


@dataclass(frozen=True)
class _Plan:
    model: Any
    X: Any
    response: Response
    clusters: Array | None
    balanced: bool
    original: dict[str, float]

    def refit(self, rng: np.random.Generator) -> _Refit | str:
        """One resample's results, or the reason why it has none."""
        rows, response = self._resample(rng)
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                if not all(response.totals):
                    raise ValueError("The resample has only one outcome.")
                model = fit_model(_seeded(self.model, rng), take_rows(self.X, rows), response)
                optimism = None
                if not self.balanced:
                    proba = event_proba(model, self.X)
                    optimism = _measure(response, proba[rows]) - _measure(self.response, proba)
        except (ValueError, ArithmeticError, RuntimeError) as error:
            return f"{type(error).__name__}: {error}"
        kinds = {warning.category for warning in caught}
        if ConvergenceWarning in kinds:
            return "ConvergenceWarning: The fit did not converge."
        coefficients = _coefficients(model)
        # If the level that stood as reference is missing, the others change their meaning.
        references = [name for name, value in self.original.items() if np.isnan(value)]
        absent = np.nan if _selects(model) else 0.0
        if any(not np.isnan(coefficients.get(name, absent)) for name in references):
            coefficients = dict.fromkeys(coefficients, np.nan)
        return _Refit(coefficients, optimism, SeparationWarning in kinds)

    def _resample(self, rng: np.random.Generator) -> tuple[Array, Response]:
        """The rows of ``X`` in a resample, and their response."""
        response = self.response
        table = np.column_stack([response.failures, response.successes])
        single = response.form == "labels" and response.frequency is None
        if self.clusters is not None:
            count = self.clusters.max() + 1
            repeats = np.bincount(rng.integers(count, size=count), minlength=count)[self.clusters]
        else:
            whole = (table == np.floor(table)).all()
            if not whole and self.balanced:
                raise ValueError("balanced=True draws single trials. Use whole weights and counts.")
            cells = np.asarray(table if whole else table.any(axis=1), dtype=np.int64)
            if self.balanced:
                size = int(min(response.totals))
                drawn = np.column_stack([with_replacement(column, size, rng) for column in cells.T])
            else:
                drawn = with_replacement(cells, cells.sum(), rng)
            if whole and not single:
                rows = np.flatnonzero(drawn.any(axis=1))
                failures, successes = drawn[rows].T.astype(float)
                frequency = successes + failures if response.form == "labels" else None
                return rows, Response(
                    successes, failures, frequency, response.classes, response.form
                )
            repeats = drawn.reshape(len(table), -1).sum(axis=1)
        rows = np.arange(len(table)).repeat(repeats)
        return rows, response.take(rows)


def _seeded(model: Any, rng: np.random.Generator, only_unset: bool = False) -> Any:
    model = clone(model)
    seeds = {
        name: int(rng.integers(2**31))
        for name, value in model.get_params().items()
        if name.endswith("random_state") and (value is None or not only_unset)
    }
    return model.set_params(**seeds)


def _measure(response: Response, proba: Array) -> Array:
    scored = pair(response, proba)
    line = [value for value, _ in intercept_and_slope(scored)]
    losses = [loss(scored) / scored.n_trials for loss in (squared_error, trial_deviance)]
    return np.array([area(scored), *losses, *line])


def _coefficients(model: Any) -> dict[str, float]:
    """By name, with NaN for aliased columns. A correction for resampling is included."""
    steps, final = unwrap(model)
    shift, slope = 0.0, 1.0
    if isinstance(final, ResampledClassifier):
        inner_steps, inner = unwrap(final.estimator_)
        # The correction is linear in the log odds, so only a logit model can absorb it.
        if not hasattr(inner, "link_") or inner.link_.canonical:
            shift, slope = final.shift_, final.slope_
        steps, final = steps + inner_steps, inner
    if not hasattr(final, "coef_"):
        return {}
    slopes = np.where(getattr(final, "aliased_", False), np.nan, slope * np.ravel(final.coef_))
    intercept = {INTERCEPT: shift + slope * float(np.ravel(final.intercept_)[0])}
    return intercept | dict(zip(output_names(steps, final), slopes.tolist(), strict=True))
