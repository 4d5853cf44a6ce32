"""The questions that need coefficients which can be tested."""

from typing import Any

import pandas as pd

from .._core.threads import numerics
from . import contrasts, doses, hypotheses
from .contrasts import Options, infer
from .effect_analysis import EffectAnalysis
from .paper_table import measure_rows, paper_table, read_measure


class WaldAnalysis(EffectAnalysis):
    """Effects, and also coefficients, tests, effective doses and a table for print."""

    @numerics()
    def coefficients(
        self,
        method: str | None = None,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """The coefficients on the scale of the link, with tests and intervals.

        Parameters
        ----------
        method : {None, "wald", "profile"}
            ``"profile"`` solves the likelihood-ratio equation exactly, and its ``statistic``
            and ``p_value`` are the likelihood-ratio test's. None is ``"profile"`` for a fit
            with Jeffreys' penalty, and ``"wald"`` otherwise.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            A row for each model column, intercept first.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
        >>> beetles = datasets.load_beetles()
        >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
        >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
        >>> analysis.coefficients("profile")[["estimate", "conf_low", "conf_high"]].round(2)
        profile         estimate  conf_low  conf_high
        Event: success
        (Intercept)       -60.72    -71.44     -51.08
        dose               34.27     28.85      40.30
        """
        options = Options(level, cov, cluster, method)
        return contrasts.coefficients(self._estimates, options).by_name(self._estimates.event)

    @numerics()
    def drop1(
        self, test: str | None = None, *, cov: str | None = None, cluster: Any = None
    ) -> pd.DataFrame:
        """Each term tested against the full model: R's ``drop1``.

        For a Firth fit, the smaller models keep the full model's penalty.

        Parameters
        ----------
        test : {None, "lr", "score", "wald", "F"}
            None is the likelihood ratio; F, with Pearson's dispersion, for a quasi-binomial
            fit; and Wald with a sandwich or where there is no likelihood. R's ``"LRT"`` and
            ``"Rao"`` work too.
        cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            ``statistic``, ``df`` and ``p_value``. As in R, a term that is part of an interaction
            gets no row.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.drop1().round(2)
        likelihood ratio  statistic  df  p_value
        Event: 1
        Sex                  256.22   1      0.0
        C(Pclass)             90.92   2      0.0
        """
        return hypotheses.drop1(self._estimates, test, cov, cluster)

    @numerics()
    def test(
        self,
        constraints: str | list[str],
        test: str | None = None,
        *,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """A joint test of linear constraints on the coefficients: R's ``car::linearHypothesis``.

        Parameters
        ----------
        constraints : str or list of str
            Equations between sums and multiples of coefficients, such as ``"a = b, 2 * c = 1"``.
            Names are those in `coefficients`, in backticks if they look like numbers. A term's
            name stands for each of its columns, so ``"stage = 0"`` tests a whole factor.
        test : {None, "wald", "lr", "score", "F"}
            None is Wald's test, or the likelihood ratio for a fit with Jeffreys' penalty.
        cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            One row of ``statistic``, ``df`` and ``p_value``.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.test("C(Pclass)[T.3] = 2 * C(Pclass)[T.2]").round(3)
        Wald                                 statistic  df  p_value
        Event: 1
        C(Pclass)[T.3] = 2 * C(Pclass)[T.2]      0.308   1    0.579
        """
        return hypotheses.joint_test(self._estimates, constraints, test, cov, cluster)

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
        method: str | None = None,
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """The table for a paper, which pandas can write as LaTeX, HTML, Excel or CSV.

        Parameters
        ----------
        measure : {None, "odds_ratio", "risk_difference", "risk_ratio"}
            None is odds ratios, or risk differences with ``by`` or a link other than the logit.
        variables, per, by, at
            As in `odds_ratios` and `marginal_effects`.
        digits : int, optional
            Decimal places. The default is two for ratios and three for differences, or more
            where an interval is too narrow for that.
        method : {None, "wald", "profile"}
            As in `coefficients`, for odds ratios.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            For each variable and level, the reference included: its rows (or trials) and events,
            and as text the estimate with its interval and the p-value.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, datasets
        >>> X = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
        >>> analysis = analyze(model, X, X.Survived)
        >>> analysis.table()
        Event: 1         rows  events     odds ratio (95% CI)       p
        variable level
        Pclass   1        216     136               reference
                 2        184      87     0.43 (0.27 to 0.70)  <0.001
                 3        491     119     0.15 (0.10 to 0.23)  <0.001
        Sex      female   314     233               reference
                 male     577     109  0.071 (0.050 to 0.102)  <0.001
        """
        estimates = self._estimates
        measure = read_measure(estimates, measure, by)
        if measure != "odds_ratio" and method not in (None, "wald"):
            raise ValueError("Differences and ratios of risks have no profile. Leave out method=.")
        options = Options(level, cov, cluster, method if measure == "odds_ratio" else "wald")
        results = infer(
            estimates, measure_rows(estimates, measure, variables, per, by, at), options
        )
        results = results.exponentiated(measure != "risk_difference")
        return paper_table(results, [estimates], measure, level, digits)

    @numerics()
    def effective_dose(
        self,
        p: Any = 0.5,
        variable: Any = None,
        at: dict[Any, Any] | None = None,
        *,
        method: str = "delta",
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
        method : {"delta", "fieller"}
            ``"delta"`` gives limits that are symmetric on the model's own scale, such as the log
            of the dose. Fieller's also allow for the slope's error, and are unbounded where it
            is not significant.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            In the units of ``X``, with a row for each ``p`` and setting of the other variables.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
        >>> beetles = datasets.load_beetles()
        >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
        >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
        >>> analysis.effective_dose([0.5, 0.9], method="fieller").round(3)
        Event: success  estimate  std_error  conf_low  conf_high
        p
        0.5                1.772      0.004     1.764      1.779
        0.9                1.836      0.006     1.825      1.850
        """
        options = Options(level, cov, cluster, method)
        return doses.effective_dose(self._estimates, p, variable, at, options)

    @numerics()
    def relative_potency(
        self,
        dose: Any,
        by: Any,
        p: float = 0.5,
        at: dict[Any, Any] | None = None,
        *,
        pairwise: bool = False,
        method: str = "delta",
        level: float = 0.95,
        cov: str | None = None,
        cluster: Any = None,
    ) -> pd.DataFrame:
        """The dose of the reference compound over the equally effective dose of each other.

        A potency of 2 means that half the dose has the same effect.

        Parameters
        ----------
        dose
            An input variable in its own units. Take any log inside the model.
        by
            The factor whose levels are the compounds.
        p : float, default=0.5
            The probability at which doses are compared. With parallel lines in the log of the
            dose, it makes no difference.
        at : dict, optional
            As in `effective_dose`.
        pairwise : bool, default=False
            Whether to compare every pair of compounds.
        method : {"delta", "fieller"}
            ``"delta"`` works on the log of the ratio. Fieller's limits need parallel lines.
        level, cov, cluster
            See the class's description.

        Returns
        -------
        DataFrame
            The ratios, and tests that they are 1.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, analyze, counts
        >>> X = pd.DataFrame({"dose": [1, 2, 4, 8] * 2, "drug": ["a"] * 4 + ["b"] * 4})
        >>> y = counts([1, 4, 9, 15, 5, 9, 16, 19], trials=20)
        >>> model = BinomialGLMClassifier(formula="log(dose) + drug").fit(X, y)
        >>> potency = analyze(model, X, y).relative_potency("dose", "drug", method="fieller")
        >>> potency[["estimate", "conf_low", "conf_high"]].round(2)
        Fieller         estimate  conf_low  conf_high
        Event: success
        drug[b]             2.24      1.48       3.62
        """
        estimates, options = self._estimates, Options(level, cov, cluster, method)
        results = doses.relative_potency(estimates, dose, by, p, at, pairwise, options)
        return results.by_variable(estimates.event)
