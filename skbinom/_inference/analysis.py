"""The methods of an analysis of a likelihood fit."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.linalg.matrix import Dense
from .._core.threads import numerics
from .._input.parameters import check_choice, check_count, check_flag
from .._report.summary import Summary, wald_table
from .._typing import Array
from ..links import Link
from . import diagnostics, effects, fit_statistics, hypotheses, prediction
from .bound import Bound
from .contrasts import contrast_table, exponentiated
from .covariance import covariance


def require_odds(link: Link) -> None:
    if not link.canonical:
        raise ValueError(
            f"Odds ratios need the logit link; under the {link.name} link they differ from row "
            "to row. Use marginal_effects()."
        )


class Analysis:
    """Inference and diagnostics for a fit and its training data. Made by `skbinom.analyze`.

    Tables are pandas frames that share the columns ``estimate``, ``std_error``, ``statistic``,
    ``df``, ``p_value``, ``conf_low`` and ``conf_high``. The name of the column axis says which
    method made them.

    Several methods take these arguments:

    level : float
        The confidence level.
    cov : {None, "model", "HC0", "HC1", "HC3"}
        The covariance: the model's, or a sandwich as in R's ``vcovHC``. None is the model's,
        or ``"HC0"`` with ``cluster`` or class weights.
    cluster : array-like or str
        A label for each training row, or the name of a column of ``X``. As in R's ``vcovCL``.
    """

    def __init__(self, bound: Bound) -> None:
        self._bound = bound
        self._variables = bound.variables
        self._training = bound.training

    def __repr__(self) -> str:
        return f"<Analysis: {self._bound.estimator._title()}>"

    @property
    @numerics()
    def terms(self) -> dict[str, list[str]]:
        """The model columns of each term."""
        names = self._bound.route.names
        return {term: [names[j] for j in at] for term, at in self._variables.terms.items()}

    @numerics()
    def coefficients(
        self,
        method: str | None = None,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """A row for each model column, intercept first, on the scale of the link.

        Parameters
        ----------
        method : {None, "wald", "profile"}
            ``"profile"`` solves the likelihood-ratio equation exactly, and its ``statistic``
            and ``p_value`` are the likelihood-ratio test's. None is ``"profile"`` for a fit
            with Jeffreys' penalty, and ``"wald"`` otherwise.
        """
        bound, first = self._bound, int(not self._bound.estimator._has_intercept)
        estimate, contrasts = bound.beta[first:], bound.to_beta[first:]
        return contrast_table(bound, estimate, contrasts, bound.names, method, level, cov, cluster)

    @numerics()
    def odds_ratios(
        self,
        per: dict[Any, float] | None = None,
        at: dict[Any, Any] | None = None,
        *,
        method: str | None = None,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """A row for each input variable or level, in the input's own units.

        Each level is compared with the first. An effect that aliasing leaves undetermined is NaN.

        Parameters
        ----------
        per : dict, optional
            The increase of a numeric variable, such as ``{"age": 10}``. The default is 1.
        at : dict, optional
            With powers, splines or interactions the ratio depends on where it is taken. These
            are the values to take it at; the default is each quartile or level.
        method : {None, "wald", "profile"}
            As in `coefficients`.
        """
        bound = self._bound
        require_odds(bound.link)
        labels, rows = effects.odds_contrasts(self._variables, per, at)
        estimable = bound.is_estimable(rows)
        estimate = np.where(estimable, rows @ bound.beta, np.nan)
        contrasts = rows @ bound.to_beta * estimable[:, None]
        table = contrast_table(bound, estimate, contrasts, None, method, level, cov, cluster)
        return effects.labelled(exponentiated(table), labels)

    @numerics()
    def marginal_effects(
        self,
        per: dict[Any, float] | None = None,
        scale: str = "difference",
        *,
        discrete: bool = True,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """Effects on the probability, averaged over the trials, with delta-method intervals.

        Each level is compared with the first, and a numeric variable gets its average slope.

        Parameters
        ----------
        per : dict, optional
            Raise a numeric variable by this much in every row, rather than take its slope.
        scale : {"difference", "ratio"}
            The difference or the ratio of the average risks.
        discrete : bool, default=True
            Whether a 0/1 variable goes from 0 to 1; otherwise it gets its slope too.
        """
        check_choice("scale", scale, ("difference", "ratio"))
        check_flag("discrete", discrete)
        bound, matrix = self._bound, covariance(self._bound, cov, cluster)[0]
        labels, rows = [], []
        for shift in effects.shifts(self._variables, per, discrete):
            effect, gradient = shift.effect(bound.link, bound.beta, scale == "ratio")
            contrast = gradient @ bound.to_beta
            estimable = all(bound.is_estimable(z).all() for z in (shift.before, shift.after))
            rows.append(
                [effect, np.sqrt(contrast @ matrix @ contrast)] if estimable else [np.nan] * 2
            )
            labels.append(shift.label)
        estimate, errors = np.reshape(rows, (-1, 2)).T
        table = wald_table(estimate, errors, None, level, bound.estimator._wald_df())
        return effects.labelled(exponentiated(table) if scale == "ratio" else table, labels)

    @numerics()
    def drop1(
        self, test: str | None = None, *, cov: str | None = None, cluster: Any = None
    ) -> pd.DataFrame:
        """Each term tested against the full model: R's ``drop1``.

        As in R, a term that is part of an interaction gets no row. For a Firth fit, the smaller
        models keep the full model's penalty.

        Parameters
        ----------
        test : {None, "lr", "score", "wald", "F"}
            None is the likelihood ratio; F, with Pearson's dispersion, for a quasi-binomial
            fit; and Wald where there is no likelihood. R's ``"LRT"`` and ``"Rao"`` work too.
        """
        return hypotheses.drop1(self._bound, self._variables.terms, test, cov, cluster)

    @numerics()
    def anova(self) -> pd.DataFrame:
        """Each term tested as it is added to those before it: R's ``anova``.

        The test is the likelihood ratio, or F for a quasi-binomial fit.
        """
        return hypotheses.anova(self._bound, self._variables.terms)

    @numerics()
    def goodness_of_fit(self, n_groups: int = 10) -> pd.DataFrame:
        """Deviance, Pearson and Hosmer-Lemeshow tests, the dispersion, and four pseudo-R².

        Every row has its value in ``estimate``. A ``p_value`` is NaN where expected counts are
        too small for a chi-squared distribution, as the first two always are for 0/1 data.
        """
        check_count("n_groups", n_groups, 2)
        return fit_statistics.goodness_of_fit(self._bound, n_groups)

    @numerics()
    def observations(self) -> pd.DataFrame:
        """A row for each training row: ``fitted``, residuals, ``leverage`` and ``cooks_distance``.

        Matches R's ``residuals``, ``rstandard``, ``hatvalues`` and ``cooks.distance``. A row with
        a frequency weight is described as one of its copies.
        """
        return diagnostics.observations(self._bound)

    @numerics()
    def predict(
        self, X_new: Any, level: float = 0.95, *, cov: str | None = None, cluster: Any = None
    ) -> pd.DataFrame:
        """Probabilities for new rows, with Wald intervals formed on the scale of the link."""
        return prediction.predict(
            self._bound, X_new, covariance(self._bound, cov, cluster)[0], level
        )

    def _probabilities(self, z: Array, level: float) -> pd.DataFrame:
        """`predict` for rows of the whole model matrix."""
        return prediction.probability_table(
            self._bound, Dense(z), covariance(self._bound)[0], level
        )

    @numerics()
    def effective_dose(
        self,
        p: Any = 0.5,
        variable: Any = None,
        at: dict[Any, Any] | None = None,
        *,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """The input value at which the probability is ``p``, such as LD50: R's ``MASS::dose.p``.

        Parameters
        ----------
        p : float or sequence of float
        variable : optional
            The dose, if the model has several continuous variables.
        at : dict, optional
            Values of the other variables; the default is the median, or each level.
        """
        matrix = covariance(self._bound, cov, cluster)[0]
        return prediction.effective_dose(self._bound, p, variable, at, matrix, level)

    @numerics()
    def vif(self) -> pd.DataFrame:
        """The variance inflation of each term: R's ``car::vif``.

        ``estimate`` is the generalised VIF, and ``se_inflation`` its ``2 * df``-th root, which
        is comparable between terms.
        """
        return diagnostics.vif(self._bound, self._variables.terms)

    @numerics()
    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, odds ratios or marginal effects, term tests and goodness of fit."""
        bound, estimator = self._bound, self._bound.estimator
        if bound.link.canonical:
            name, table = "Odds ratios", self.odds_ratios(level=level)
        else:
            name, table = "Average risk differences", self.marginal_effects(level=level)
        sections = [(name, table.drop(columns="variable")), ("Tests of terms", self.drop1())]
        if not estimator._class_weights:
            sections.append(("Goodness of fit", self.goodness_of_fit().drop(columns="statistic")))
        lines = [
            *estimator._statistics(),
            f"Intervals are {100 * level:g}%.",
            *estimator._notes(bound.names),
        ]
        return Summary(estimator._title(), self.coefficients(level=level), lines, sections)
