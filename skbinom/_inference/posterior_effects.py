"""Effects of the input variables, each computed under every posterior draw."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.threads import numerics
from .._estimators.credible import credible_columns, effect_columns
from .._input.parameters import check_count
from .._typing import Array
from ..links import Link
from . import effects, odds
from .contrasts import Results
from .draws import Draws
from .labels import event_of, labelled
from .paper_table import measure_rows, paper_table, read_measure
from .variables import Variables


class PosteriorEffects:
    """``draws`` has a row for each draw of the intercept and every column's coefficient."""

    def __init__(self, variables: Variables, link: Link, draws: Array) -> None:
        self._variables, self._link, self._draws = variables, link, draws
        self._event = event_of(variables.response)

    def _some_draws(self, count: int) -> Array:
        check_count("n_draws", count, 2)
        count = min(count, len(self._draws))
        return self._draws[np.linspace(0, len(self._draws) - 1, count).astype(int)]

    def _model(self, n_draws: int | None = None) -> Draws:
        draws = self._draws if n_draws is None else self._some_draws(n_draws)
        return Draws(self._variables, self._link, draws)

    @numerics()
    def odds_ratios(
        self,
        per: dict[Any, float] | None = None,
        at: dict[Any, Any] | None = None,
        *,
        variables: Any = None,
        pairwise: bool = False,
        adjust: None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Odds ratios by input variable, in the input's own units.

        Parameters
        ----------
        per, at, variables, pairwise
            As in `Analysis.odds_ratios`.
        adjust : None
            A posterior has no p-values to adjust, so anything else is an error.
        level : float, default=0.95

        Returns
        -------
        DataFrame
            The ratios' posteriors. ``p_positive`` is the probability of a ratio above 1.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.odds_ratios(variables="Pclass", pairwise=True).estimate.round(1).tolist()
        [0.4, 0.2, 0.3]
        """
        _refuse_adjustment(adjust)
        labels, logs = odds.log_odds_ratios(self._model(), per, at, pairwise, variables)
        return labelled(effect_columns(logs.T, level, are_logs=True), labels, self._event)

    @numerics()
    def marginal_effects(
        self,
        per: dict[Any, float] | None = None,
        scale: str = "difference",
        *,
        variables: Any = None,
        by: Any = None,
        at: dict[Any, Any] | None = None,
        pairwise: bool = False,
        adjust: None = None,
        discrete: bool = True,
        level: float = 0.95,
        n_draws: int = 1000,
    ) -> pd.DataFrame:
        """Effects on the probability, averaged over the trials.

        Parameters
        ----------
        per, scale, variables, by, at, pairwise, discrete
            As in `Analysis.marginal_effects`.
        adjust, level
            As in `odds_ratios`.
        n_draws : int, default=1000
            How many of the draws to use. Each takes a pass over the rows.

        Returns
        -------
        DataFrame
            The effects' posteriors. ``p_positive`` is the probability that the risk rises.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.marginal_effects(variables="Sex", by="Pclass").estimate.round(1).tolist()
        [-0.5, -0.6, -0.5]
        """
        _refuse_adjustment(adjust)
        labels, values = effects.marginal_effects(
            self._model(n_draws),
            per,
            scale,
            discrete,
            variables=variables,
            by=by,
            at=at,
            pairwise=pairwise,
        )
        return labelled(effect_columns(values.T, level, scale == "ratio"), labels, self._event)

    @numerics()
    def risks(
        self,
        variable: Any = None,
        by: Any = None,
        at: dict[Any, Any] | None = None,
        *,
        level: float = 0.95,
        n_draws: int = 1000,
    ) -> pd.DataFrame:
        """The average risk if every row had each level or value: standardisation.

        Parameters
        ----------
        variable, by, at
            As in `Analysis.risks`.
        level, n_draws
            As in `marginal_effects`.

        Returns
        -------
        DataFrame
            The risks' posteriors, with the level or value in ``contrast``.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.risks("Sex").estimate.round(1).tolist()
        [0.7, 0.2]
        """
        labels, values = effects.risks(self._model(n_draws), variable, by, at)
        return labelled(credible_columns(values.T, level), labels, self._event)

    @numerics()
    def table(
        self,
        measure: str | None = None,
        *,
        variables: Any = None,
        per: dict[Any, float] | None = None,
        by: Any = None,
        at: dict[Any, Any] | None = None,
        digits: int | None = None,
        level: float = 0.95,
        n_draws: int = 1000,
    ) -> pd.DataFrame:
        """The table for a paper, which pandas can write as LaTeX, HTML, Excel or CSV.

        Parameters
        ----------
        measure, variables, per, by, at, digits
            As in `Analysis.table`.
        level, n_draws
            As in `marginal_effects`. Odds ratios use all the draws.

        Returns
        -------
        DataFrame
            For each variable and level: its rows (or trials) and events, and as text the estimate
            with its credible interval, and the probability that it raises the risk.

        Examples
        --------
        >>> from skbinom import BayesianBinomialClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BayesianBinomialClassifier(formula="Sex + C(Pclass)", random_state=0)
        >>> analysis = analyze(model.fit(X, X.Survived), X, X.Survived)
        >>> analysis.table(variables="Sex", digits=1)
        Event: 1         rows  events odds ratio (95% CrI)  P(> 1)
        variable level
        Sex      female   314     233            reference
                 male     577     109     0.1 (0.0 to 0.1)  <0.001
        """
        measure = read_measure(self._model(), measure, by)
        model = self._model(None if measure == "odds_ratio" else n_draws)
        labels, values = measure_rows(model, measure, variables, per, by, at)
        columns = effect_columns(values.T, level, is_ratio := measure != "risk_difference")
        results = Results(labels, columns | {"p_value": columns["p_positive"]}, "", np.inf)
        source: Any = _Source(self._variables, self._event)
        table = paper_table(results, [source], measure, level, digits)
        table["p"] = table["p"].replace("1.000", ">0.999")
        heading = table.columns[-2]
        names = {heading: heading.replace("CI)", "CrI)"), "p": f"P(> {int(is_ratio)})"}
        return table.rename(columns=names)

    def _probabilities(self, z: Array, level: float) -> pd.DataFrame:
        """The posterior of the probability, for rows of the whole model matrix."""
        return pd.DataFrame(credible_columns(self._link.cdf(self._draws @ z.T), level))


class _Source(NamedTuple):
    """What `paper_table` needs of a fit."""

    variables: Variables
    event: str
    odds_note: str = ""


def _refuse_adjustment(adjust: Any) -> None:
    if adjust is not None:
        raise ValueError(
            "A posterior has no p-values to adjust. Leave out adjust=; to guard against many "
            "comparisons, give the effects a prior that shrinks them."
        )
