"""Rubin's rules, for analyses of multiply imputed data."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.threads import numerics
from . import contrasts, effects, odds
from .arguments import read_at
from .contrasts import Options, Results, infer
from .effects import Rows
from .estimates import Estimates
from .labels import event_of, shared_event
from .paper_table import measure_rows, paper_table, read_measure
from .pooled_tests import observed_df, pooled_test
from .wald_analysis import WaldAnalysis


def pool(analyses: Iterable[Any]) -> PooledAnalysis:
    """Combine analyses of one model on several imputed data sets: R's ``mice::pool``.

    Parameters
    ----------
    analyses : sequence
        Two or more results of `analyze`, one for each imputation. Each keeps its own ``cov``
        and ``cluster``.

    Returns
    -------
    PooledAnalysis

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, analyze
    >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
    >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
    >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
    >>> pooled.coefficients()[["estimate", "std_error", "missing_information"]].round(2)
    Rubin, 3 imputations  estimate  std_error  missing_information
    Event: 1
    (Intercept)              -2.28       2.46                 0.35
    age                       0.05       0.05                 0.34
    """
    listed = list(analyses) if isinstance(analyses, Iterable) else []
    if len(listed) < 2 or not all(isinstance(analysis, WaldAnalysis) for analysis in listed):
        raise TypeError(
            "pool takes a list of two or more analyses that have standard errors: analyze(model, "
            "X, y) for each imputed X. Bayesian fits are combined by mixing their draws."
        )
    fits = [analysis._estimates for analysis in listed]
    responses = [fit.variables.response for fit in fits]
    kinds = [
        (type(f), f.names, f.link.name, event_of(r), len(r))
        for f, r in zip(fits, responses, strict=True)
    ]
    if any(kind != kinds[0] for kind in kinds):
        raise ValueError(
            "The analyses differ in their model, coefficients, event or number of rows. Fit the "
            "same model to each imputation of the same table."
        )
    return PooledAnalysis(fits)


def _with_shared_bands(fits: list[Estimates]) -> list[Estimates]:
    """A band is named for the values in it, which are here those of all the imputations."""
    values: dict[Any, list[Any]] = {}
    for variable in (v for fit in fits for v in fit.variables.all.values()):
        if any(len(band.values) > 1 for band in variable.bands):
            own = [value for band in variable.bands for value in band.values]
            if np.array(own).dtype.kind in "if":
                values.setdefault(variable.name, []).extend(own)
    if not values:
        return fits
    shared, fits = {name: np.unique(x) for name, x in values.items()}, [copy(fit) for fit in fits]
    for fit in fits:
        fit.variables = replace(fit.variables, other_values=shared)
    return fits


def rubin(results: list[Results], df_complete: float, level: float) -> Results:
    """The mean estimate, whose variance adds the spread between imputations to that within."""
    m = len(results)
    estimates, errors = (
        np.array([r.columns[k] for r in results]) for k in ("estimate", "std_error")
    )
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = np.mean(errors**2, axis=0) + between
    share = between / total
    # Barnard and Rubin (1999): never more degrees of freedom than the complete data would have.
    complete = np.minimum(df_complete, results[0].df)
    observed = observed_df(complete, share)
    df = 1 / (share**2 / (m - 1) + 1 / observed)
    first = results[0]
    method = first.method.replace("Wald", f"Rubin, {m} imputations")
    pooled = Results.wald(first.labels, estimates.mean(axis=0), np.sqrt(total), level, df, method)
    extra = {"df": df, "missing_information": share + (1 - share) * 2 / (df + 3)}
    return pooled._replace(columns=pooled.columns | extra)


class PooledAnalysis:
    """Inference over multiple imputations. Made by `skbinom.pool`.

    The methods are those of `Analysis`. Ratios are pooled as logs. Each table also has Barnard and
    Rubin's ``df``, and ``missing_information``, the fraction of it that the missing values cost.
    """

    def __init__(self, fits: list[Estimates]) -> None:
        self._fits, self._event = fits, shared_event(fits)

    @cached_property
    def _banded(self) -> list[Estimates]:
        """The fits, for questions about their variables."""
        return _with_shared_bands(self._fits)

    def __repr__(self) -> str:
        return f"<PooledAnalysis of {len(self._fits)} imputations. Event: {self._event}>"

    def _combined(self, results: list[Results], level: float) -> Results:
        rows = [[str(label) for label in result.labels] for result in results]
        if other := next((names for names in rows if names != rows[0]), None):
            raise ValueError(
                f"The imputations differ in rows such as {sorted({*other} ^ {*rows[0]})[:4]}. "
                "Give each factor the same levels in all of them, and cut numbers at fixed values."
            )
        return rubin(results, self._fits[0].df_resid, level)

    def _pooled(self, question: Callable[[Estimates], Rows], level: float) -> Results:
        return self._combined([infer(fit, question(fit), Options()) for fit in self._banded], level)

    def _with_quartiles(self, at: Any, names: Any = None) -> dict[Any, Any]:
        """Quartiles differ between imputations, so those of the first serve all."""
        variables = self._banded[0].variables
        numbers = (v for v in variables.all.values() if not v.bands and names in (None, v.name))
        return {v.name: variables.typical(v) for v in numbers} | read_at(variables, at)

    @numerics()
    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """The pooled coefficients.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        DataFrame
            A row for each model column, intercept first.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze
        >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
        >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
        >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
        >>> pooled.coefficients().estimate.round(2).tolist()
        [-2.28, 0.05]
        """
        results = [contrasts.coefficients(fit, Options()) for fit in self._fits]
        return self._combined(results, level).by_name(self._event)

    @numerics()
    def odds_ratios(
        self,
        per: dict[Any, float] | None = None,
        at: dict[Any, Any] | None = None,
        *,
        variables: Any = None,
        pairwise: bool = False,
        adjust: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The pooled odds ratios.

        Parameters
        ----------
        per, at, variables, pairwise, adjust, level
            As in `Analysis.odds_ratios`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze
        >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
        >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
        >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
        >>> pooled.odds_ratios(per={"age": 10}).estimate.round(2).tolist()
        [1.68]
        """
        at = self._with_quartiles(at)
        results = self._pooled(
            lambda f: odds.log_odds_ratios(f, per, at, pairwise, variables), level
        )
        return results.exponentiated().adjusted(adjust, pairwise).by_variable(self._event)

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
    ) -> pd.DataFrame:
        """The pooled effects on the probability.

        Parameters
        ----------
        per, scale, variables, by, at, pairwise, adjust, discrete, level
            As in `Analysis.marginal_effects`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze
        >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
        >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
        >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
        >>> pooled.marginal_effects(per={"age": 10}).estimate.round(2).tolist()
        [0.11]
        """
        chosen = {"variables": variables, "by": by, "at": at, "pairwise": pairwise}
        results = self._pooled(
            lambda fit: effects.marginal_effects(fit, per, scale, discrete, **chosen), level
        )
        results = results.exponentiated(scale == "ratio").adjusted(adjust, pairwise)
        return results.by_variable(self._event)

    @numerics()
    def risks(
        self,
        variable: Any = None,
        by: Any = None,
        at: dict[Any, Any] | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The pooled standardised risks.

        Parameters
        ----------
        variable, by, at, level
            As in `Analysis.risks`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze
        >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
        >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
        >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
        >>> pooled.risks("age", at={"age": [30, 60]}).estimate.round(2).tolist()
        [0.33, 0.7]
        """
        at = at if variable is None else self._with_quartiles(at, variable)
        results = self._pooled(lambda fit: effects.risks(fit, variable, by, at), level)
        return results.as_risks(level).by_variable(self._event)

    @numerics()
    def test(self, constraints: str | list[str]) -> pd.DataFrame:
        """A joint test of linear constraints on the pooled coefficients: R's ``mice::D1``.

        Parameters
        ----------
        constraints : str or list of str
            As in `Analysis.test`.

        Returns
        -------
        DataFrame
            One row: an F ``statistic`` on ``df`` and ``df_resid``, and its ``p_value``.
            ``df_resid`` is limited by Barnard and Rubin's rule, where mice uses Reiter's.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze
        >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
        >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
        >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
        >>> pooled.test("age = 0").p_value.round(3).tolist()
        [0.379]
        """
        return pooled_test(self._fits, constraints)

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
    ) -> pd.DataFrame:
        """The pooled table for a paper.

        Parameters
        ----------
        measure, variables, per, by, at, digits, level
            As in `Analysis.table`.

        Returns
        -------
        DataFrame
            Its counts are averages over the imputations.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze
        >>> y, known = [0, 0, 1, 0, 1, 0, 1, 1], [20, 30, 30, 40, 50, 60, 70]
        >>> tables = [pd.DataFrame({"age": [*known, guess]}) for guess in (35, 50, 65)]
        >>> pooled = pool(analyze(BinomialGLMClassifier().fit(X, y), X, y) for X in tables)
        >>> pooled.table(per={"age": 10}, digits=1)
        Event: 1        rows  events odds ratio (95% CI)      p
        variable level
        age      +10       8       4    1.7 (0.4 to 7.1)  0.379
        """
        chosen = read_measure(self._fits[0], measure, by)
        at = self._with_quartiles(at) if chosen == "odds_ratio" else at
        results = self._pooled(lambda fit: measure_rows(fit, chosen, variables, per, by, at), level)
        results = results.exponentiated(chosen != "risk_difference")
        return paper_table(results, self._banded, chosen, level, digits)
