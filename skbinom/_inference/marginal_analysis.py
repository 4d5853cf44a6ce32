"""The analyses of mixed and of beta-binomial models."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .._core.linalg.bordered import Bordered
from .._core.linalg.matrix import Dense
from .._core.marginal.limits import Function, correlation, variance
from .._core.marginal.overdispersed import BetaBinomialLikelihood, rho
from .._core.threads import numerics
from .._estimators.beta_binomial import BetaBinomialClassifier
from .._estimators.mixed import BinomialMixedClassifier
from .._input.features import Features, check_finite
from .._input.tables import read_table, row_index
from .._report.summary import Summary
from .._typing import Array
from .boundary import compare_marginal, mixture_tail
from .dispatch import Request, analysis_of
from .labels import event_title, frame
from .marginal_fit import MarginalFit
from .mixed_fit import MixedFit
from .wald_analysis import WaldAnalysis

_INTERVAL = ["estimate", "std_error", "conf_low", "conf_high"]


class MarginalAnalysis(WaldAnalysis):
    """What the two analyses share."""

    _estimates: MarginalFit
    _compare = staticmethod(compare_marginal)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._estimates.record.title}>"

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            "anova, goodness_of_fit, observations and vif take the trials to be independent. Use "
            "drop1() and skbinom.compare for tests, and skbinom.metrics for the fit."
        )

    anova = goodness_of_fit = observations = vif = _refuse

    def _dispersion(self, level: float) -> tuple[str, pd.DataFrame]:
        raise NotImplementedError

    def _interval(self, function: Function, level: float, low: float, high: float) -> list[float]:
        """The estimate, standard error and profile limits of a function with the given range."""
        fit = self._estimates
        value, gradient = function(fit.parameters)
        if np.isnan(value):
            return [np.nan, np.nan, low, high]
        error = float(np.linalg.norm(gradient @ fit.parameter_root))
        return [
            value,
            error if low < value < high else np.nan,
            *fit.limits(function, level, (low, high)),
        ]

    @numerics()
    def summary(self, level: float = 0.95) -> Summary:
        """The model's own summary, with its effects, its term tests and profile intervals.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        Summary
        """
        fit = self._estimates
        own = fit.estimator.summary(level=level, feature_names=fit.names[fit.has_intercept :])
        if fit.link.canonical:
            name = ", ".join(filter(None, ["Odds ratios", fit.odds_note]))
            effects = self.odds_ratios(level=level)
        else:
            name, effects = "Average risk differences", self.marginal_effects(level=level)
        tables = [(name, effects.drop(columns="variable")), ("Tests of terms", self.drop1())]
        if fit.has_likelihood and len(fit.extra):
            tables.insert(0, self._dispersion(level))
        # The title names the event.
        sections = [(heading, table.rename_axis(index=None)) for heading, table in tables]
        return replace(own, sections=[*own.sections, *sections])


class MixedAnalysis(MarginalAnalysis):
    """Inference for a mixed model and its training data. Made by `skbinom.analyze`.

    It has the tables of `Analysis`. Coefficients, odds ratios and doses are conditional: they
    compare two rows of one group. `marginal_effects` and `risks` are population-averaged: each
    probability is averaged over the random effects. Wald tests have Satterthwaite's degrees of
    freedom.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbinom import BinomialMixedClassifier, analyze, counts
    >>> trial = pd.DataFrame({"site": list("aabbccddee"), "treated": [0, 1] * 5})
    >>> y = counts([2, 6, 9, 15, 4, 5, 14, 18, 7, 12], trials=20)
    >>> model = BinomialMixedClassifier("treated + (1 | site)").fit(trial, y)
    >>> analyze(model, trial, y).variance_components().round(2)
    profile                 estimate  std_error  conf_low  conf_high
    Event: success
    sd((Intercept) | site)      1.04       0.38      0.54       2.41
    """

    _estimates: MixedFit

    def _dispersion(self, level: float) -> tuple[str, pd.DataFrame]:
        return "Profile intervals of the random effects", self.variance_components(level)

    @numerics()
    def variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """Standard deviations and correlations with profile intervals: lme4's ``confint``.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            A row for each standard deviation and correlation, term by term.
        """
        fit, rows = self._estimates, {}
        fit.require_likelihood("Profile intervals")
        terms = iter(fit.effects.terms)
        for design in fit.designs:
            for part, term in zip(design.parts, terms, strict=False):
                names, group = design.effects[part], design.grouping.name
                for j, name in enumerate(names):
                    square = self._interval(
                        partial(variance, fit.effects, term, j), level, 0, np.inf
                    )
                    sd = np.sqrt(square[0])
                    error = square[1] / (2 * sd) if sd else np.nan
                    rows[f"sd({name} | {group})"] = [sd, error, *np.sqrt(square[2:])]
                for j, k in combinations(range(len(names)), 2):
                    function = partial(correlation, fit.effects, term, j, k)
                    label = f"cor({names[j]}, {names[k]} | {group})"
                    rows[label] = self._interval(function, level, -1, 1)
        values = np.reshape(list(rows.values()), (-1, 4)).T
        return frame(dict(zip(_INTERVAL, values, strict=True)), list(rows), fit.event, "profile")

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """`BinomialMixedClassifier.random_effects` of the model."""
        return self._estimates.estimator.random_effects(level)

    @numerics()
    def predict(
        self, X_new: Any, level: float = 0.95, *, cov: str | None = None, cluster: Any = None
    ) -> pd.DataFrame:
        """The probabilities of ``predict_proba``, with Wald intervals.

        Parameters
        ----------
        X_new : table
        level : float, default=0.95
        cov, cluster
            Refused: the random terms are the model of the clusters.

        Returns
        -------
        DataFrame
            For a known group, the interval is for that group's own probability, and counts the
            uncertainty of its effect. For a new one, it is for the average over groups.
        """
        fit = self._estimates
        fit.uncertainty(cov, cluster)
        preprocessing = fit.variables.preprocessing
        x = preprocessing.encode(transformed := preprocessing.transform(X_new))
        if not x.is_finite():
            check_finite(Features(x.toarray(), preprocessing.names))
        table = fit.predictions(Bordered(x, True, slice(None)), read_table(transformed), level)
        table.index, table.columns.name = row_index(X_new, len(table)), event_title(fit.event)
        return table

    def _probabilities(self, z: Array, level: float) -> pd.DataFrame:
        fit = self._estimates
        return fit.probability_table(Dense(z), fit.random_columns_among(z), level)


class BetaBinomialFit(MarginalFit):
    def _likelihood(self) -> BetaBinomialLikelihood:
        return BetaBinomialLikelihood(self.link, self.fixed.block, self.fixed.directions)

    def degrees_of_freedom(self, contrasts: Array) -> Any:
        return self.record.wald_df


class BetaBinomialAnalysis(MarginalAnalysis):
    """Inference for a beta-binomial model and its training data. Made by `skbinom.analyze`.

    It has the tables of `Analysis`, and `correlation`.

    Examples
    --------
    >>> from skbinom import BetaBinomialClassifier, analyze, counts
    >>> dose = [[0], [0], [0], [0], [1], [1], [1], [1]]
    >>> y = counts([0, 5, 1, 2, 10, 4, 9, 6], trials=10)
    >>> analyze(BetaBinomialClassifier().fit(dose, y), dose, y).correlation().round(3)
    profile         estimate  std_error  statistic  df  p_value  conf_low  conf_high
    Event: success
    rho                0.184      0.122      6.058   1    0.007     0.023       0.51
    """

    def _dispersion(self, level: float) -> tuple[str, pd.DataFrame]:
        return "Correlation within rows", self.correlation(level)

    @numerics()
    def correlation(self, level: float = 0.95) -> pd.DataFrame:
        """``rho`` with its profile interval, and the test against the binomial model.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            One row. As ``rho`` cannot be negative, the likelihood ratio's p-value is half that
            of a chi-squared on one degree of freedom.
        """
        fit = self._estimates
        fit.require_likelihood("Profile intervals")
        if fit.estimator.rho_ == 1:
            raise ValueError(
                "Every row is all successes or all failures, so the correlation is 1 and has no "
                "profile. Fit BinomialGLMClassifier to one label for each row."
            )
        estimate, error, low, high = self._interval(rho, level, 0, 1)
        last = np.eye(len(fit.parameters))[-1:]
        statistic = fit.region.statistic(last, np.zeros(1)) if estimate else 0.0
        row = {"estimate": estimate, "std_error": error, "statistic": statistic, "df": 1}
        row |= {"p_value": mixture_tail(statistic, 1, 1), "conf_low": low, "conf_high": high}
        return frame(
            {name: np.array([v]) for name, v in row.items()}, ["rho"], fit.event, "profile"
        )


@analysis_of.register
def _(estimator: BinomialMixedClassifier, request: Request) -> MixedAnalysis:
    if estimator.integration_ == "limit":
        raise ValueError(
            "A variance has no finite estimate, and nor have the coefficients. Drop the random "
            "term, or fit one row for each group with BinomialGLMClassifier."
        )
    return MixedAnalysis(MixedFit(estimator, request))


@analysis_of.register
def _(estimator: BetaBinomialClassifier, request: Request) -> BetaBinomialAnalysis:
    return BetaBinomialAnalysis(BetaBinomialFit(estimator, request))
