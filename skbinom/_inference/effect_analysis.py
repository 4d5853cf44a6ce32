"""The questions that any model with coefficients and a covariance can answer."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .._core.linalg.matrix import Dense
from .._core.threads import numerics
from .._typing import Array
from . import effects, odds, prediction
from .contrasts import Options, infer
from .estimates import Estimates

_QUESTIONS = (
    *("coefficients", "drop1", "test", "table", "effective_dose", "relative_potency"),
    *("anova", "goodness_of_fit", "observations", "vif", "summary"),
)


class EffectAnalysis:
    """Effects of the input variables, standardised risks, and predictions."""

    _refusal = "It is not valid for this kind of model; skbinom.bootstrap works for any."
    """Why a question that a plain fit can answer is missing."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, self._variables, self._link = (
            estimates,
            estimates.variables,
            estimates.link,
        )

    def __getattr__(self, name: str) -> Any:
        reason = f" {self._refusal}" if name in _QUESTIONS else ""
        raise AttributeError(f"{type(self).__name__} has no {name!r}.{reason}")

    @property
    @numerics()
    def terms(self) -> dict[str, list[str]]:
        """The model columns of each term."""
        names = self._variables.preprocessing.names
        return {term: [names[j] for j in at] for term, at in self._variables.terms.items()}

    @numerics()
    def odds_ratios(
        self,
        per: dict[Any, float] | None = None,
        at: dict[Any, Any] | None = None,
        *,
        variables: Any = None,
        pairwise: bool = False,
        adjust: str | None = None,
        method: str | None = None,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """Odds ratios by input variable, in the input's own units.

        Each level is compared with the reference level. A number that the model cuts into bands
        is compared band by band, and a step in a curve has a row of its own.

        Parameters
        ----------
        per : dict, optional
            The increase of a numeric variable, such as ``{"age": 10}``. The default is 1.
        at : dict, optional
            With powers, splines or interactions the ratio depends on where it is taken. These
            are the values to take it at; the default is each quartile or level.
        variables : name or list of names, optional
            The default is all.
        pairwise : bool, default=False
            Whether to compare every pair of levels: emmeans' ``pairs``.
        adjust : {None, "holm", "bonferroni", "fdr", "tukey"}
            How to adjust the p-values: for the pairs of each variable in each place, or without
            ``pairwise`` for the whole table. The intervals stay as they are.
        method : {None, "wald", "profile"}
            As in `coefficients`.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            The ratios, with each row's ``variable`` and ``contrast``, and a column for each
            variable that is set to a value. An effect that aliasing leaves undetermined is NaN.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> ratios = analysis.odds_ratios(variables="Pclass", pairwise=True)
        >>> ratios[["estimate", "conf_low", "conf_high"]].round(2)
        Wald            estimate  conf_low  conf_high
        Event: 1
        Pclass[2 vs 1]      0.43      0.27       0.70
        Pclass[3 vs 1]      0.15      0.10       0.23
        Pclass[3 vs 2]      0.34      0.22       0.53
        """
        estimates = self._estimates
        rows = odds.log_odds_ratios(estimates, per, at, pairwise, variables)
        results = infer(estimates, rows, Options(level, cov, cluster, method))
        if estimates.odds_note:
            results = results._replace(method=f"{results.method}, {estimates.odds_note}")
        return results.exponentiated().adjusted(adjust, pairwise).by_variable(estimates.event)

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
        adjust: str | None = None,
        discrete: bool = True,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """Effects on the probability, averaged over the trials: R's ``avg_comparisons``.

        Levels, bands and steps are compared as in `odds_ratios`, and a number gets its average
        slope. Rows in which a variable is missing are left out of that variable's average.

        Parameters
        ----------
        per : dict, optional
            Raise a numeric variable by this much in every row, rather than take its slope.
        scale : {"difference", "ratio"}
            The difference or the ratio of the average risks.
        variables : name or list of names, optional
            The default is all.
        by : name, list of names or array-like, optional
            Average within the subgroups that these columns of ``X``, or these labels, make.
        at : dict, optional
            Set variables to each of these values in every row, such as ``{"age": [40, 60]}``.
        pairwise, adjust
            As in `odds_ratios`.
        discrete : bool, default=True
            Whether a 0/1 variable goes from 0 to 1; otherwise it gets its slope too.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            The effects with delta-method intervals, each row's ``variable`` and ``contrast``,
            and a column for each variable in ``by`` and ``at``.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> effects = analysis.marginal_effects(variables="Sex", by="Pclass")
        >>> effects[["estimate", "conf_low", "conf_high"]].round(3)
        Wald                   estimate  conf_low  conf_high
        Event: 1
        Sex[male] in Pclass=1    -0.494    -0.560     -0.428
        Sex[male] in Pclass=2    -0.577    -0.636     -0.517
        Sex[male] in Pclass=3    -0.501    -0.570     -0.433
        """
        estimates = self._estimates
        rows = effects.marginal_effects(
            estimates, per, scale, discrete, variables=variables, by=by, at=at, pairwise=pairwise
        )
        results = infer(estimates, rows, Options(level, cov, cluster))
        results = results.exponentiated(scale == "ratio").adjusted(adjust, pairwise)
        return results.by_variable(estimates.event)

    @numerics()
    def risks(
        self,
        variable: Any = None,
        by: Any = None,
        at: dict[Any, Any] | None = None,
        *,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """The average risk if every row had each level or value: R's ``avg_predictions``.

        This is standardisation. The differences and ratios of these risks are `marginal_effects`.

        Parameters
        ----------
        variable : optional
            It takes each of its levels, or its values in ``at``, or its quartiles. With None, the
            rows stay as they are.
        by, at
            As in `marginal_effects`.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            The risks, with the level or value in ``contrast``. Intervals are formed on the log
            odds, so they stay between 0 and 1.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.risks("Pclass")[["estimate", "conf_low", "conf_high"]].round(3)
        Wald       estimate  conf_low  conf_high
        Event: 1
        Pclass[1]     0.589     0.528      0.647
        Pclass[2]     0.438     0.379      0.498
        Pclass[3]     0.272     0.239      0.308
        """
        estimates = self._estimates
        rows = effects.risks(estimates, variable, by, at)
        results = infer(estimates, rows, Options(level, cov, cluster))
        return results.as_risks(level).by_variable(estimates.event)

    @numerics()
    def predict(
        self, X_new: Any, level: float = 0.95, *, cov: str | None = None, cluster: Any = None
    ) -> pd.DataFrame:
        """Probabilities for new rows, with Wald intervals formed on the scale of the link.

        Parameters
        ----------
        X_new : table
            With the columns of ``X``.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            With the index of ``X_new``. It also has ``linear_predictor`` and ``linear_std_error``.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.predict(X[:2])[["estimate", "conf_low", "conf_high"]].round(3)
        Event: 1  estimate  conf_low  conf_high
        0            0.095     0.072      0.126
        1            0.909     0.866      0.939
        """
        return prediction.predict(self._estimates, X_new, Options(level, cov, cluster))

    def _probabilities(self, z: Array, level: float) -> pd.DataFrame:
        """`predict` for rows of the whole model matrix."""
        return prediction.probability_table(self._estimates, Dense(z), Options(level))

    @staticmethod
    def _compare(analyses: Sequence[Any], test: str | None, names: list[Any]) -> pd.DataFrame:
        """The table of `skbinom.compare`."""
        raise TypeError("These analyses cannot be compared. Cross-validate the models instead.")
