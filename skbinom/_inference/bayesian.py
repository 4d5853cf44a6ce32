"""The analysis of a Bayesian fit: its posterior, criteria and checks."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.bayes.importance import USABLE_K
from .._core.model.family import Binomial
from .._core.model.likelihood import Likelihood
from .._core.optimize.objective import Need
from .._core.threads import numerics
from .._estimators.bayesian import BayesianBinomialClassifier, whole_draws
from .._estimators.prediction import predictor
from .._estimators.training import INTERCEPT, Training
from .._input.tables import row_index
from .._report.summary import Summary
from .._resampling.draws import generator
from .._typing import Array
from .criteria import Pointwise, criteria_table, pointwise, rank_by_loo
from .dispatch import Request, analysis_of
from .inequalities import read_inequalities
from .labels import event_title
from .posterior_effects import PosteriorEffects
from .predictive_checks import predictive_checks, replicates
from .training_data import check_likelihood, read_request
from .variables import Variables

# What to do instead of the methods of `Analysis` that rest on a maximum of the likelihood.
_INSTEAD = dict.fromkeys(("test", "drop1", "anova"), "probability(), or skbinom.compare") | {
    "goodness_of_fit": "predictive_checks()",
    "observations": "predictive_checks() and predict()",
    "vif": "plots.PairsDisplay",
    "effective_dose": "the model's draws_",
    "relative_potency": "the model's draws_",
}


class BayesianAnalysis(PosteriorEffects):
    """Posterior summaries and model checks. Made by `skbinom.analyze`.

    ``estimate`` is a posterior mean, or for a ratio the median; ``std_error`` is the posterior
    standard deviation; ``conf_low`` and ``conf_high`` are an equal-tailed credible interval; and
    ``p_positive`` is the posterior probability that an effect raises the chance of the event.
    """

    def __init__(
        self, estimator: BayesianBinomialClassifier, training: Training, variables: Variables
    ) -> None:
        record, draws = estimator.record_, whole_draws(estimator)
        if not np.allclose(predictor(estimator), draws.mean(axis=0)):
            raise ValueError("The coefficients were edited, so they are no posterior's. Refit.")
        super().__init__(variables, record.link, draws)
        self._estimator, self._training = estimator, training
        mode = np.append([0.0] * (not record.intercept), estimator.mode_)
        mode = mode[training.design.basis.positions]
        kernel = Likelihood(training.design, Binomial(record.link))(mode, Need.GRADIENT).value
        check_likelihood(estimator, training, mode, kernel)

    def __repr__(self) -> str:
        return f"<BayesianAnalysis: {self._estimator.record_.title}>"

    def __getattr__(self, name: str) -> Any:
        advice = f" It rests on a maximum of the likelihood; use {_INSTEAD.get(name)}."
        raise AttributeError(f"A Bayesian analysis has no {name!r}.{advice * (name in _INSTEAD)}")

    def _report(self, level: float) -> Summary:
        names = self._variables.preprocessing.names
        return self._estimator.summary(level=level, feature_names=names)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.rename_axis(event_title(self._event))

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """The posterior of each coefficient, with the sampler's diagnostics.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            A row for each model column, intercept first.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.coefficients().estimate.round(1).tolist()
        [2.3, -2.6, -0.8, -1.9]
        """
        return self._named(self._report(level).table)

    def probability(self, statement: str) -> float:
        """The posterior probability of inequalities between coefficients, all at once.

        Parameters
        ----------
        statement : str
            Such as ``"age > 0"`` or ``"a < b, 2 * c > 1"``, with names as in `Analysis.test`.

        Returns
        -------
        float
            The share of the draws of which it is true.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> round(analysis.probability("C(Pclass)[T.3] < C(Pclass)[T.2] < 0"), 2)
        1.0
        """
        names = [INTERCEPT, *self._variables.preprocessing.names]
        positions = {term: [j + 1 for j in at] for term, at in self._variables.terms.items()}
        positions |= {name: [j] for j, name in enumerate(names)}
        contrasts, values = read_inequalities(statement, positions, len(names))
        return float((self._draws @ contrasts.T > values).all(axis=1).mean())

    def predict(self, X_new: Any, level: float = 0.95) -> pd.DataFrame:
        """Probabilities for new rows, with credible intervals.

        Parameters
        ----------
        X_new : table
            With the columns of ``X``.
        level : float, default=0.95

        Returns
        -------
        DataFrame
            With the index of ``X_new``.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.predict(X[:2]).estimate.round(1).tolist()
        [0.1, 0.9]
        """
        columns = self._variables.preprocessing.transform(X_new)
        table = self._estimator.predict_interval(columns, level)
        table.index, table.columns.name = row_index(X_new, len(table)), event_title(self._event)
        return table

    def _require_counts(self, what: str) -> None:
        if self._estimator.record_.is_sandwich:
            raise ValueError(
                f"{what} need a likelihood, and with sampling weights there is none. "
                "Cross-validate instead, or refit with weight_type='frequency' if they are counts."
            )

    @cached_property
    def _pointwise(self) -> Pointwise:
        rows = pointwise(self._training, self._link, self._draws)
        if doubtful := np.count_nonzero(rows.pareto_k > USABLE_K):
            warnings.warn(
                f"{doubtful} row(s) have a Pareto k over {USABLE_K}, so LOO and WAIC are "
                "unreliable. Cross-validate with skbinom.model_selection.out_of_fold_proba.",
                stacklevel=5,
            )
        return rows

    @numerics()
    def information_criteria(self) -> pd.DataFrame:
        """The log predictive density, AIC, DIC, WAIC and LOO, with their standard errors.

        As in R's loo, a grouped row is left out whole.

        Returns
        -------
        DataFrame
            The rows are ``lppd``; ``mean_loglik`` and ``max_loglik`` over the posterior; ``aic``
            at the mode; ``dic``, ``waic`` and ``looic``, each with its effective number of
            parameters (``p_dic``, ``p_waic``, ``p_loo``); ``elpd_loo``; and ``max_pareto_k``.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> round(analysis.information_criteria().estimate["looic"])
        835
        """
        self._require_counts("Information criteria")
        model = self._estimator
        return self._named(criteria_table(self._pointwise, model.loglik_, model.aic_))

    @numerics()
    def posterior_predictive(self, n_draws: int = 1000, random_state: Any = None) -> Array:
        """Simulated successes for the training rows.

        Parameters
        ----------
        n_draws : int, default=1000
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        ndarray of shape (n_draws, n_rows)

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.posterior_predictive(50, random_state=0).shape
        (50, 891)
        """
        self._require_counts("Simulated outcomes")
        draws, rng = self._some_draws(n_draws), generator(random_state)
        return replicates(self._training, self._link, draws, rng)

    @numerics()
    def predictive_checks(
        self, statistics: Any = None, *, n_draws: int = 1000, random_state: Any = None
    ) -> pd.DataFrame:
        """Statistics of the data, beside those of data that the posterior simulates.

        Parameters
        ----------
        statistics : dict of str to callable, optional
            Functions ``f(successes, trials, proba)`` of the rows. The default has the number of
            events and of rows without any, the deviance and Pearson's statistic.
        n_draws, random_state
            As in `posterior_predictive`.

        Returns
        -------
        DataFrame
            The data's ``statistic``, and the mean and 95% range of its simulated values. A
            ``p_value``, the chance that a replicate's is larger, near 0 or 1 shows misfit.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> float(analysis.predictive_checks(n_draws=50, random_state=0).statistic["events"])
        342.0
        """
        self._require_counts("Predictive checks")
        draws, rng = self._some_draws(n_draws), generator(random_state)
        return self._named(predictive_checks(self._training, self._link, draws, rng, statistics))

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, odds ratios or marginal effects, and information criteria.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        Summary

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.summary().title
        'Bayesian binomial regression, logit link. Event: y = 1'
        """
        report = self._report(level)
        if self._link.canonical:
            name, table = "Odds ratios", self.odds_ratios(level=level)
        else:
            name, table = "Average risk differences", self.marginal_effects(level=level)
        sections = [(name, table.drop(columns="variable").rename_axis(None))]
        if not self._estimator.record_.is_sandwich:
            sections.append(("Criteria", self.information_criteria().rename_axis(None)))
        return Summary(report.title, report.table, report.lines, sections)

    @staticmethod
    def _compare(analyses: Sequence[Any], test: str | None, names: list[Any]) -> pd.DataFrame:
        if not all(isinstance(analysis, BayesianAnalysis) for analysis in analyses):
            raise TypeError(
                "compare takes analyses that are all Bayesian or none. Refit the others."
            )
        if test is not None:
            raise ValueError("Bayesian fits are ranked, not tested. Leave out test=.")
        criteria = [analysis.information_criteria() for analysis in analyses]
        table = rank_by_loo(criteria, [analysis._pointwise for analysis in analyses], names)
        return analyses[0]._named(table)


@analysis_of.register
def _(estimator: BayesianBinomialClassifier, request: Request) -> BayesianAnalysis:
    if request.cov is not None or request.cluster is not None:
        raise ValueError(
            "A posterior has no sandwich form. Leave out cov= and cluster=, or model the clusters "
            "with BinomialMixedClassifier."
        )
    return BayesianAnalysis(estimator, *read_request(estimator, request))
