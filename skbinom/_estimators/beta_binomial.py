"""Beta-binomial regression, for counts that vary more than a binomial allows."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._core.marginal.fixed import FixedEffects
from .._core.marginal.overdispersed import maximize_beta_binomial, rho, trials_by_row
from .._core.optimize.newton import Stopping
from .._core.threads import numerics
from .._report.summary import Summary, wald_table
from ..links import Link
from .marginal import MarginalClassifier
from .notes import wald_note


class BetaBinomialClassifier(MarginalClassifier):
    """Regression for overdispersed counts: glmmTMB's ``betabinomial``, and aod's ``betabin``.

    The trials of one row are correlated, so that a row of ``n`` trials has the variance
    ``n p (1 - p) (1 + (n - 1) rho)``. Unlike a quasi-binomial fit, this one has a likelihood.

    Parameters
    ----------
    link : str or Link, default="logit"
        Any link but the bounded ``"log"`` and ``"identity"``.
    formula : str, optional
        The terms, in R's notation. By default each column of ``X`` is one.
    fit_intercept : bool, default=True
    offset : str or int, optional
        The name or position of a column of ``X`` whose coefficient is fixed at 1.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` means beside counts. A row of frequency 2 is two rows, and not one
        row of twice the trials. Sampling weights give sandwich standard errors.
    tol : float, default=5e-5
        The last Newton step moves the linear predictor by at most this much, and leaves an
        error of about its square.
    max_iter : int, default=200

    Attributes
    ----------
    rho_ : float
        The correlation between two trials of one row. It is exactly 0 if the counts vary no more
        than a binomial's, and 1 if every row is all successes or all failures.
    rho_std_error_ : float
        NaN where ``rho_`` is 0 or 1.
    classes_, coef_, coef_names_, intercept_, aliased_, link_
        As in `BinomialGLMClassifier`.
    covariance_, std_errors_ : ndarray
        From the observed information on all the parameters.
    loglik_, aic_, bic_, deviance_, df_resid_ : float
        Comparable with those of `BinomialGLMClassifier`.
    separated_ : bool
        Whether some coefficients have no finite estimate, and were given a weak prior.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from skbinom import counts
    >>> dose = [[0], [0], [0], [0], [1], [1], [1], [1]]
    >>> y = counts([0, 5, 1, 2, 10, 4, 9, 6], trials=10)
    >>> model = BetaBinomialClassifier().fit(dose, y)
    >>> model.coef_.round(2), round(model.rho_, 3)
    (array([[2.38]]), 0.184)
    """

    rho_: float
    rho_std_error_: float

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        formula: str | None = None,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        weight_type: str = "auto",
        tol: float = 5e-5,
        max_iter: int = 200,
    ) -> None:
        self.link = link
        self.formula = formula
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.weight_type = weight_type
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : the result of `skbinom.counts`, or proportions of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            For proportions, the trials; for counts, see ``weight_type``.

        Returns
        -------
        self
        """
        link, stopping = self._checked_link(), Stopping(self.tol, self.max_iter)
        with numerics():
            training = self._read_training(X, y, sample_weight)
            fixed, problem = FixedEffects.of(
                training.design, training.features.x, training.response
            )
            if not trials_by_row(fixed.block).max() > 1 + 1e-9:
                raise ValueError(
                    "Every row is a single trial, and one trial cannot vary more than a binomial "
                    "allows, so there is no correlation to estimate. Pass each cluster as one row, "
                    "with y=skbinom.counts(successes, trials=...), or use BinomialMixedClassifier."
                )
            plain = fixed.plain_fit(problem, link)
            maximize = partial(maximize_beta_binomial, link, stopping)
            found = fixed.maximum(plain, maximize, training.every_level, stopping)
            if training.response.sampling:
                meat = found.likelihood.score_products(found.parameters)
                found = found._replace(covariance=found.covariance @ meat @ found.covariance)
            fitted = self._attributes(training, link, fixed, plain, found, "beta-binomial")
        value, gradient = rho(found.parameters)
        error = np.sqrt(gradient @ found.covariance @ gradient)
        if 0 < value < 1 and not training.response.sampling:
            # The variance was estimated from the rows, as a quasi-binomial fit's is.
            df = max(float(fitted["df_resid_"]), 1.0)
            fitted["record_"] = replace(fitted["record_"], wald_df=df)
        self._replace_fit(fitted | {"rho_": value, "rho_std_error_": float(error or np.nan)})
        return self

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """The coefficient table, the correlation, AIC and BIC.

        Parameters
        ----------
        level : float, default=0.95
            Of the Wald intervals. Where ``rho_`` is inside (0, 1), they use t on ``df_resid_``.
        feature_names : sequence of str, optional
            Names for the columns, such as ``pipeline[:-1].get_feature_names_out()``.

        Returns
        -------
        Summary
            It prints as text, renders in notebooks, and has the frame as ``.table``.

        Examples
        --------
        >>> from skbinom import counts
        >>> y = counts([0, 5, 1, 2, 10, 4, 9, 6], trials=10)
        >>> BetaBinomialClassifier().fit([[0]] * 4 + [[1]] * 4, y).summary().lines[0]
        'Correlation within rows: 0.1844 (standard error 0.122)'
        """
        names = self._parameter_names(feature_names)
        table = wald_table(self._parameters(), self.std_errors_, names, level, self.record_.wald_df)
        detail = {
            0.0: "the counts vary no more than a binomial's",
            1.0: "every row is all successes or all failures, and counts as one trial",
        }.get(self.rho_, f"standard error {self.rho_std_error_:.3g}")
        lines = [f"Correlation within rows: {self.rho_:.4g} ({detail})", *wald_note(self, level)]
        return Summary(self.record_.title, table, lines + self._closing_lines(names))
