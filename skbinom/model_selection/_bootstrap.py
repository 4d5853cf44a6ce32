"""The bootstrap of a whole pipeline."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._core.data.response import Response
from .._estimators.delegation import event_proba
from .._inference.covariance import read_clusters
from .._input.parameters import check_count, check_flag, check_number
from .._input.pipelines import check_offset_unaltered, unwrap_resampled
from .._resampling.draws import generator
from .._resampling.samplers import seeded
from .._typing import Array
from ..exceptions import SeparationWarning, UnseenLevelWarning
from ..metrics._calibration import log_odds_of, tempered
from ..metrics._discrimination import area
from ..metrics._losses import squared_error, trial_deviance
from ..metrics._recalibration import best_line, best_shift
from ..metrics._scored import event_name, pair
from ._coefficients import aligned, coefficient_tables, coefficients, selects
from ._refits import Data
from ._resamples import Resampler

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
        that a resample cannot estimate, for lack of a level or its reference, is NaN.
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
        """Each coefficient's bootstrap standard error and percentile interval.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            ``estimate``, ``std_error``, ``conf_low``, ``conf_high`` and ``n_draws``.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, datasets
        >>> X, y = datasets.make_binomial(200, 2, random_state=0)
        >>> result = bootstrap(BinomialGLMClassifier(), X, y, n_resamples=10, random_state=0)
        >>> result.coefficients().n_draws.tolist()
        [10, 10, 10]
        """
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
    weight_type: str = "auto",
    n_resamples: int = 1000,
    balanced: bool = False,
    cluster: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progress: bool = True,
) -> BootstrapResult:
    """Refit a whole pipeline, samplers and selectors included, on resamples of the data.

    Single trials are resampled, so counts and their expanded rows are treated alike. Rows are
    resampled whole if they have sampling weights, or if the model allows for overdispersion.

    Parameters
    ----------
    model : classifier or pipeline
        It is cloned, and each refit gets its own seeds.
    X, y, sample_weight
        As in `BinomialGLMClassifier.fit`.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        ``"auto"`` defers to the model's ``weight_type`` if one is set, and otherwise takes whole
        numbers for frequencies.
    n_resamples : int, default=1000
    balanced : bool, default=False
        Draw as many trials of each outcome as the rarer one has. This shows how stable the
        slopes are; the intercept and the performance then describe no real population.
    cluster : array-like or str, optional
        Labels, or the name of a column of ``X``. Whole clusters are then resampled. For a mixed
        model the default is its outermost group; a group that is drawn twice counts as two, and
        the performance is that on new groups.
    n_jobs : int, optional
        As in joblib. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    progress : bool, default=True
        Show a progress bar once the run has lasted a second.

    Returns
    -------
    BootstrapResult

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
    data = Data.read(model, X, y, sample_weight, weight_type)
    X, response = data.X, data.response
    if not all(response.totals):
        raise ValueError("y has only one outcome, so every resample would too. Collect more data.")
    clusters = None if cluster is None else read_clusters(cluster, X, len(response))
    first, *others = generator(random_state).spawn(n_resamples + 1)
    template = seeded(model, first, only_unset=True)
    original = data.fit(template, X, response)
    check_offset_unaltered(original, X)
    resampler = Resampler.of(data, unwrap_resampled(original)[1], clusters, balanced)
    if resampler.groups:
        original = data.fit(template, resampler.with_coded_groups(), response)

    plan = _Plan(model, resampler, original, coefficients(original))
    jobs = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(plan.refit)(rng) for rng in others
    )
    results = list(tqdm(jobs, "Bootstrap", n_resamples, disable=not progress, delay=1, leave=False))
    refits = {k: result for k, result in enumerate(results) if isinstance(result, _Refit)}
    failures = {k: result for k, result in enumerate(results) if isinstance(result, str)}
    _report(failures, n_resamples)

    heading = f"Event: {event_name(response)}"
    rows = {k: refit.coefficients for k, refit in refits.items()}
    estimate, draws = coefficient_tables(plan.coefficients, rows, selects(original))
    performance = None
    if not balanced:
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
            apparent = _measure(response, event_proba(original, resampler.unseen_groups))
        performance = _performance(apparent, refits).rename_axis(heading)
    n_separated = sum(refit.separated for refit in refits.values())
    estimate, draws = estimate.rename_axis(heading), draws.rename_axis(columns=heading)
    return BootstrapResult(estimate, draws, performance, failures, n_separated)


class _Refit(NamedTuple):
    coefficients: dict[str, float]
    optimism: Array | None
    separated: bool


@dataclass(frozen=True)
class _Plan:
    model: Any
    resampler: Resampler
    original: Any
    """The fit to all the data."""
    coefficients: dict[str, float]

    def refit(self, rng: np.random.Generator) -> _Refit | str:
        """One resample's results, or the reason why it has none."""
        data, optimism = self.resampler.data, None
        rows, X, response = self.resampler.draw(rng)
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                if not all(response.totals):
                    raise ValueError("The resample has only one outcome.")
                model = data.fit(seeded(self.model, rng), X, response)
                named = aligned(model, self.original, self.coefficients, X)
                if not self.resampler.balanced:
                    proba = event_proba(model, self.resampler.unseen_groups)
                    optimism = _measure(response, proba[rows]) - _measure(data.response, proba)
        except (ValueError, ArithmeticError, RuntimeError) as error:
            return f"{type(error).__name__}: {error}"
        kinds = {warning.category for warning in caught}
        if ConvergenceWarning in kinds:
            return "ConvergenceWarning: The fit did not converge."
        return _Refit(named, optimism, SeparationWarning in kinds)


def _report(failures: dict[int, str], n_resamples: int) -> None:
    if not failures:
        return
    reason = Counter(failures.values()).most_common(1)[0][0]
    message = f"{len(failures)} of {n_resamples} refits failed, most often with: {reason}"
    if len(failures) == n_resamples:
        raise ValueError(message)
    warnings.warn(f"{message} The results leave them out.", FitFailedWarning, stacklevel=3)


def _measure(response: Response, proba: Array) -> Array:
    scored = pair(response, proba)
    log_odds = log_odds_of(scored)
    losses = [loss(scored) / scored.n_trials for loss in (squared_error, trial_deviance)]
    shift, line = best_shift(scored, log_odds), best_line(scored, tempered(scored, log_odds))
    return np.array([area(scored), *losses, shift.intercept, line.slope])


def _performance(apparent: Array, refits: dict[int, _Refit]) -> pd.DataFrame:
    optimism = pd.DataFrame([refit.optimism for refit in refits.values()], columns=_MEASURES)
    table = pd.DataFrame({"apparent": apparent}, _MEASURES)
    table["optimism"] = optimism.where(np.isfinite(optimism)).mean()
    table["corrected"] = table.apparent - table.optimism
    return table
