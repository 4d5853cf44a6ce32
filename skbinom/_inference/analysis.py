"""The analysis of a fit by maximum likelihood or Firth's method."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .._core.threads import numerics
from .._estimators import notes
from .._estimators.frequentist import FrequentistClassifier
from .._input.parameters import check_count
from .._report.summary import Summary
from . import comparison, diagnostics, fit_statistics
from .dispatch import Request, analysis_of
from .likelihood_fit import LikelihoodFit
from .training_data import read_request
from .wald_analysis import WaldAnalysis
from .wide_fit import MAX_PARAMETERS, WideAnalysis


class Analysis(WaldAnalysis):
    """Inference and diagnostics for a fit and its training data. Made by `skbinom.analyze`.

    Tables are pandas frames that share the columns ``estimate``, ``std_error``, ``statistic``,
    ``df``, ``p_value``, ``conf_low`` and ``conf_high``. The name of the row axis gives the event,
    and that of the column axis the method. Where the rows have names of their own, as in
    `predict`, the column axis gives the event.

    Several methods take these arguments, whose defaults are those given to `skbinom.analyze`:

    level : float
        The confidence level.
    cov : {None, "model", "HC0", "HC1", "HC3"}
        The covariance: the model's, or a sandwich as in R's ``vcovHC``. None is the model's,
        or ``"HC0"`` with ``cluster``, sampling weights or class weights.
    cluster : array-like or str
        A label for each training row, or the name of a column of ``X``, as in R's ``vcovCL``.
        Tests are then t or F on the clusters less one. ``"HC3"`` is the jackknife, by one Newton
        step for each cluster left out, and is the safest choice with few clusters.
    """

    _estimates: LikelihoodFit

    def __repr__(self) -> str:
        return f"<Analysis: {self._estimates.record.title}>"

    @numerics()
    def anova(self) -> pd.DataFrame:
        """Each term tested as it is added to those before it: R's ``anova``.

        Returns
        -------
        DataFrame
            A likelihood-ratio test for each term, or F for a quasi-binomial fit, and for
            maximum likelihood the deviances.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.anova()[["statistic", "df", "resid_deviance"]].round(1)
        likelihood ratio  statistic  df  resid_deviance
        Event: 1
        Sex                   268.9   1           917.8
        C(Pclass)              90.9   2           826.9
        """
        return comparison.anova(self._estimates)

    @numerics()
    def goodness_of_fit(self, n_groups: int = 10) -> pd.DataFrame:
        """Deviance, Pearson and Hosmer-Lemeshow tests, the dispersion, and four pseudo-R².

        Parameters
        ----------
        n_groups : int, default=10
            Of the Hosmer-Lemeshow test.

        Returns
        -------
        DataFrame
            Every row has its value in ``estimate``. A ``p_value`` is NaN where the chi-squared
            distribution does not hold: with clusters, and where expected counts are too small,
            as they always are in the first two tests for 0/1 data.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
        >>> beetles = datasets.load_beetles()
        >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
        >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
        >>> analysis.goodness_of_fit().loc[["deviance", "pearson"]].round(3)
                        estimate  statistic   df  p_value
        Event: success
        deviance          11.232     11.232  6.0    0.081
        pearson           10.027     10.027  6.0    0.124
        """
        check_count("n_groups", n_groups, 2)
        return fit_statistics.goodness_of_fit(self._estimates, n_groups)

    @numerics()
    def observations(self) -> pd.DataFrame:
        """Residuals and influence: R's ``rstandard``, ``hatvalues`` and ``cooks.distance``.

        Returns
        -------
        DataFrame
            For each training row: ``fitted``, ``resid_pearson``, ``resid_deviance``, their
            standardised forms, ``leverage`` and ``cooks_distance``. A row with a frequency weight
            is described as one of its copies. A sampling weight counts in a row's influence, and
            not in its residuals.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
        >>> beetles = datasets.load_beetles()
        >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
        >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
        >>> analysis.observations()[["fitted", "resid_deviance", "leverage"]][:2].round(3)
        Event: success  fitted  resid_deviance  leverage
        0                0.059           1.284     0.268
        1                0.164           1.060     0.346
        """
        return diagnostics.observations(self._estimates)

    @numerics()
    def vif(self) -> pd.DataFrame:
        """The variance inflation of each term: R's ``car::vif``.

        Returns
        -------
        DataFrame
            ``estimate`` is the generalised VIF, and ``se_inflation`` its ``2 * df``-th root, which
            is comparable between terms.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.vif().round(2)
                   estimate  df  se_inflation
        Event: 1
        Sex            1.09   1          1.04
        C(Pclass)      1.09   2          1.02
        """
        return diagnostics.vif(self._estimates)

    @numerics()
    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, odds ratios or marginal effects, term tests and goodness of fit.

        Parameters
        ----------
        level : float, default=0.95
            Of the intervals.

        Returns
        -------
        Summary
            It prints as text, and renders in notebooks.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
        >>> beetles = datasets.load_beetles()
        >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
        >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
        >>> [heading for heading, _ in analysis.summary().sections]
        ['Odds ratios', 'Tests of terms', 'Goodness of fit']
        """
        fit = self._estimates
        if fit.link.canonical:
            name, table = "Odds ratios", self.odds_ratios(level=level)
        else:
            name, table = "Average risk differences", self.marginal_effects(level=level)
        sections = [(name, table.loc[:, :"contrast"].drop(columns="variable"))]
        sections.append(("Tests of terms", self.drop1()))
        if not fit.record.is_sandwich:
            sections.append(("Goodness of fit", self.goodness_of_fit().drop(columns="statistic")))
        lines = [*notes.statistics(fit.estimator), f"Intervals are {100 * level:g}%."]
        if fit.cluster is not None:
            df = fit.uncertainty().df
            lines.append(f"There are {df + 1} clusters, so t and F have {df} degrees of freedom.")
        lines += notes.notes(fit.estimator, fit.names)
        # The title names the event.
        sections = [(heading, table.rename_axis(index=None)) for heading, table in sections]
        coefficients = self.coefficients(level=level).rename_axis(index=None)
        return Summary(fit.record.title, coefficients, lines, sections)

    @staticmethod
    def _compare(analyses: Sequence[Any], test: str | None, names: list[Any]) -> pd.DataFrame:
        return comparison.compare_fits([analysis._estimates for analysis in analyses], test, names)


@analysis_of.register
def _(estimator: FrequentistClassifier, request: Request) -> WaldAnalysis:
    if estimator.record_.method == "bounded":
        raise ValueError(
            "A coefficient is at its bound, where standard errors and tests would be invalid. "
            "Refit without bounds, or use skbinom.bootstrap."
        )
    if estimator.record_.shrunk:
        raise ValueError(
            "The fit is penalised, so standard errors and tests would be invalid. Refit with "
            "alpha=0, or use skbinom.bootstrap."
        )
    if estimator.record_.method == "limit":
        raise ValueError(
            "The data are separated and some estimates are infinite. Use FirthLogisticRegression "
            "with an unbounded link, or read the finite ones in the model's summary()."
        )
    if not estimator.converged_:
        raise ValueError("The fit did not converge. Raise max_iter and refit before analysing it.")
    training, variables = read_request(estimator, request)
    if training.design.size > MAX_PARAMETERS:
        return WideAnalysis(estimator, training, variables, request)
    return Analysis(LikelihoodFit(estimator, training, variables, request))
