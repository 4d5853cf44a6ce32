"""The methods of an analysis of a Bayesian fit."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.model.likelihood import Likelihood
from .._core.optimize.objective import Need
from .._core.threads import numerics
from .._estimators.bayesian import BayesianBinomialClassifier, credible_table
from .._estimators.training import Training
from .._input.parameters import check_count
from .._input.tables import row_index
from .._report.summary import Summary
from .._resampling.draws import generator
from .._typing import Array
from . import effects, odds
from .criteria import Pointwise, criteria_table, pointwise
from .dispatch import Request, analysis_of
from .draws import Draws
from .labels import event_of, labelled
from .predictive_checks import predictive_checks, replicates
from .training_data import check_likelihood, read_request
from .variables import Variables


def _ratio_table(log_ratios: Array, level: float) -> pd.DataFrame:
    """A ratio's posterior is skewed, so its estimate is the median."""
    ratios = np.exp(log_ratios)
    return credible_table(ratios, None, level).assign(estimate=np.median(ratios, axis=0))


class BayesianAnalysis:
    """Posterior summaries and model checks. Made by `skbinom.analyze`.

    ``estimate`` is a posterior mean, or for a ratio the median; ``std_error`` is the posterior
    standard deviation; ``conf_low`` and ``conf_high`` are an equal-tailed credible interval.
    """

    def __init__(
        self, estimator: BayesianBinomialClassifier, training: Training, variables: Variables
    ) -> None:
        self._variables, self._training = variables, training
        self._estimator, self._link = estimator, estimator.link_
        self._event = event_of(training.response)
        self._draws = estimator._whole_draws()
        mode = np.r_[[0.0] * (not estimator._has_intercept), estimator.mode_]
        mode = mode[training.design.basis.positions]
        kernel = Likelihood(training.design, estimator.link_)(mode, Need.GRADIENT).value
        check_likelihood(estimator, training, mode, kernel)

    def __repr__(self) -> str:
        return f"<BayesianAnalysis: {self._estimator.summary().title}>"

    def _some_draws(self, count: int) -> Array:
        check_count("n_draws", count, 2)
        count = min(count, len(self._draws))
        return self._draws[np.linspace(0, len(self._draws) - 1, count).astype(int)]

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each model column, intercept first, with the sampler's diagnostics."""
        return self._estimator.summary(
            level=level, feature_names=self._variables.preprocessing.names
        ).table

    @numerics()
    def odds_ratios(
        self,
        per: dict[Any, float] | None = None,
        at: dict[Any, Any] | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A row for each input variable or level, as in `Analysis.odds_ratios`."""
        labels, logs = odds.log_odds_ratios(
            Draws(self._variables, self._link, self._draws), per, at
        )
        return labelled(_ratio_table(logs.T, level), labels, self._event)

    @numerics()
    def marginal_effects(
        self,
        per: dict[Any, float] | None = None,
        scale: str = "difference",
        *,
        discrete: bool = True,
        level: float = 0.95,
        n_draws: int = 1000,
    ) -> pd.DataFrame:
        """Average effects on the probability, as in `Analysis.marginal_effects`."""
        model = Draws(self._variables, self._link, self._some_draws(n_draws))
        labels, values = effects.marginal_effects(model, per, scale, discrete)
        ratio = scale == "ratio"
        table = _ratio_table(values.T, level) if ratio else credible_table(values.T, None, level)
        return labelled(table, labels, self._event)

    def predict(self, X_new: Any, level: float = 0.95) -> pd.DataFrame:
        """Probabilities for new rows, with credible intervals."""
        table = self._estimator.predict_interval(
            self._variables.preprocessing.transform(X_new), level
        )
        return table.set_axis(row_index(X_new, len(table)))

    def _probabilities(self, z: Array, level: float) -> pd.DataFrame:
        """`predict` for rows of the whole model matrix."""
        return credible_table(self._estimator.link_.cdf(self._draws @ z.T), None, level)

    @cached_property
    def _pointwise(self) -> Pointwise:
        rows = pointwise(self._training, self._estimator.link_, self._draws)
        if doubtful := np.count_nonzero(rows.pareto_k > 0.7):
            warnings.warn(
                f"{doubtful} row(s) have a Pareto k over 0.7, so LOO and WAIC are unreliable. "
                "Cross-validate with skbinom.model_selection.out_of_fold_proba instead.",
                stacklevel=5,
            )
        return rows

    @numerics()
    def information_criteria(self) -> pd.DataFrame:
        """The log predictive density, AIC, DIC, WAIC and LOO, with their standard errors.

        The rows are ``lppd``; ``mean_loglik`` and ``max_loglik`` over the posterior; ``aic`` at
        the mode; ``dic``, ``waic`` and ``looic``, each with its effective number of parameters
        (``p_dic``, ``p_waic``, ``p_loo``); ``elpd_loo``; and ``max_pareto_k``. As in R's loo, a
        grouped row is left out whole.
        """
        return criteria_table(self._pointwise, self._estimator.loglik_, self._estimator.aic_)

    @numerics()
    def posterior_predictive(self, n_draws: int = 1000, random_state: Any = None) -> Array:
        """Simulated successes, with a row for each draw and a column for each training row."""
        draws = self._some_draws(n_draws)
        if len(draws) * len(self._training.response) > 100_000_000:
            raise ValueError("That would pass the limit of 100,000,000 values. Lower n_draws.")
        return replicates(self._training, self._estimator.link_, draws, generator(random_state))

    @numerics()
    def predictive_checks(
        self, statistics: Any = None, *, n_draws: int = 1000, random_state: Any = None
    ) -> pd.DataFrame:
        """The data's ``statistic`` beside the mean and 95% range of its simulated values.

        A ``p_value``, the chance that a replicate's is larger, near 0 or 1 shows misfit.

        Parameters
        ----------
        statistics : dict of str to callable, optional
            Functions ``f(successes, trials, proba)`` of the rows. The default has the number of
            events and of rows without any, the deviance and Pearson's statistic.
        """
        draws, rng = self._some_draws(n_draws), generator(random_state)
        return predictive_checks(self._training, self._estimator.link_, draws, rng, statistics)

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, odds ratios or marginal effects, and information criteria."""
        report = self._estimator.summary(
            level=level, feature_names=self._variables.preprocessing.names
        )
        if self._estimator.link_.canonical:
            name, table = "Odds ratios", self.odds_ratios(level=level)
        else:
            name, table = "Average risk differences", self.marginal_effects(level=level)
        sections = [
            (name, table.drop(columns="variable")),
            ("Criteria", self.information_criteria()),
        ]
        return Summary(report.title, report.table, report.lines, sections)

    @staticmethod
    def _compare(analyses: Sequence[Any], test: str | None, names: list[Any]) -> pd.DataFrame:
        if not all(isinstance(analysis, BayesianAnalysis) for analysis in analyses):
            raise TypeError(
                "compare takes analyses that are all Bayesian or none. Refit the others."
            )
        if test is not None:
            raise ValueError("Bayesian fits are ranked, not tested. Leave out test=.")
        return rank_fits(analyses, names)


@analysis_of.register
def _(estimator: BayesianBinomialClassifier, request: Request) -> BayesianAnalysis:
    if request.cov is not None or request.cluster is not None:
        raise ValueError(
            "A posterior has no sandwich form. Leave out cov= and cluster=, or model the clusters "
            "with BinomialMixedClassifier."
        )
    return BayesianAnalysis(estimator, *read_request(estimator, request))


def rank_fits(analyses: Sequence[BayesianAnalysis], names: list[Any]) -> pd.DataFrame:
    """The fits by LOO, best first, each with its shortfall from the best."""
    kept = ["looic", "p_loo", "waic", "p_waic", "dic", "max_pareto_k"]
    table = pd.DataFrame(
        [analysis.information_criteria().estimate[kept] for analysis in analyses], names
    )
    best = analyses[int(table.looic.argmin())]._pointwise
    table[["elpd_diff", "std_error"]] = [best.total(a._pointwise.loo - best.loo) for a in analyses]
    table.insert(0, "rank", table.looic.rank(method="min").astype(int))
    return table.sort_values("rank", kind="stable")
