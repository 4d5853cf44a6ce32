"""Bayesian binomial regression."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from .._core.bayes.hamiltonian import N_CHAINS
from .._core.bayes.posterior import Posterior
from .._core.bayes.priors import read_prior
from .._core.bayes.sampling import sample
from .._core.linalg.matrix import Matrix, chunks
from .._core.model.family import Binomial
from .._core.optimize.newton import Stopping
from .._core.threads import numerics
from .._input.dask.partitions import lazy_on_dask
from .._input.parameters import check_choice, check_count, check_flag
from .._input.tables import row_index
from .._report.summary import Summary
from .._resampling.draws import generator
from .._typing import Array
from ..links import Link
from .credible import CREDIBLE_COLUMNS, credible_values, effect_columns
from .linear import LinearClassifier
from .posterior_fit import distinct_rows, posterior_attributes, slope_priors
from .prediction import map_blocks, model_columns, predictor

_TITLES = {
    "laplace": "Laplace's approximation",
    "sir": "importance resampling",
    "mcmc": "Hamiltonian Monte Carlo",
}
_BAR = {"delay": 2, "leave": False, "bar_format": "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"}
# The least mean probability that has a log, and a difference of logs that is only rounding.
_LEAST_PROBABILITY, _TIE = 1e-300, 1e-13


class BayesianBinomialClassifier(LinearClassifier):
    """Binomial regression with a prior, for up to 1,000 columns and 100,000,000 cells.

    Parameters
    ----------
    link : str or Link, default="logit"
    formula : str, optional
        As in `BinomialGLMClassifier`. A factor's first level is its reference.
    prior : optional
        For the coefficients, in the input's units: a `skbinom.priors.Prior`, a frozen SciPy
        distribution, or a function that gives the log-density. Or a list with one of these for
        each column but the offset; or a dict of them by the names in ``coef_names_``, where a
        term's name stands for all its columns. The default, also for what a dict leaves out, is
        Student's t with 7 degrees of freedom and a scale of 2.5 per range of a two-valued
        column, or per two standard deviations of any other (Gelman and others 2008).
    intercept_prior : optional
        The default is that t with a scale of 10, for the intercept at the columns' means.
    method : {"auto", "laplace", "sir", "mcmc"}, default="auto"
        The normal approximation at the mode; importance resampling from a t there; or
        Hamiltonian Monte Carlo. ``"auto"`` tries the second, and goes on to the third unless
        Pareto's k is under 0.5 and over half of the proposals are effective.
    n_draws : int, default=4000
        MCMC rounds it up to a multiple of its 8 chains.
    random_state : int, RandomState or Generator, optional
        A seed gives the same draws in any row order and response form.
    progress : bool, default=True
        Show a progress bar once sampling has lasted two seconds.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        As in `BinomialGLMClassifier`. Sampling weights are scaled to the number of trials, and
        the draws are given the sandwich's spread (Williams and Savitsky 2021).
    fit_intercept, offset, tol, max_iter
        As in `BinomialGLMClassifier`; the last two are for finding the mode.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        Posterior means. Editing them moves every draw that predicts by as much.
    coef_names_ : ndarray
        The model's columns, over which ``coef_`` runs.
    mode_ : ndarray
        The intercept, if fitted, and then each column.
    draws_ : ndarray of shape (n_draws, n_parameters)
        One chain after another.
    covariance_, std_errors_ : ndarray
        The posterior's covariance and standard deviations.
    method_ : str
        The method that made the draws.
    ess_, r_hat_ : ndarray
        The effective sample size, and for MCMC the rank-normalised R-hat.
    pareto_k_ : float
        The tail shape of the importance weights; NaN for other methods.
    prior_scales_ : ndarray
        The scales of the default priors.
    log_posterior_, log_evidence_ : float
        At the mode, and Laplace's estimate of the marginal likelihood.
    loglik_, deviance_, aic_, bic_ : float
        At the mode. `skbinom.analyze` gives DIC, WAIC and LOO. With sampling weights, the
        criteria and the evidence are NaN.
    converged_ : bool
        Whether the method's diagnostics pass.

    Examples
    --------
    >>> X, y = [[0], [0], [1], [1]], [0, 0, 1, 1]
    >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
    >>> model.predict_proba([[1]]).round(1)
    array([[0.2, 0.8]])

    >>> from skbinom import datasets, priors
    >>> passengers = datasets.load_titanic()
    >>> sceptical = {"Sex": priors.Normal(0, 0.1)}
    >>> model = BayesianBinomialClassifier(formula="Sex + Fare", prior=sceptical, method="laplace")
    >>> model.fit(passengers, passengers.Survived).coef_.round(2)
    array([[-0.7 ,  0.01]])
    """

    mode_: Array
    draws_: Array
    std_errors_: Array
    method_: str
    ess_: Array
    r_hat_: Array
    pareto_k_: float
    loglik_: float
    aic_: float
    df_null_: float
    _problem: str

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        formula: str | None = None,
        prior: Any = None,
        intercept_prior: Any = None,
        method: str = "auto",
        n_draws: int = 4000,
        random_state: Any = None,
        progress: bool = True,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        weight_type: str = "auto",
        tol: float = 1e-8,
        max_iter: int = 1000,
    ) -> None:
        self.link = link
        self.formula = formula
        self.prior = prior
        self.intercept_prior = intercept_prior
        self.method = method
        self.n_draws = n_draws
        self.random_state = random_state
        self.progress = progress
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.weight_type = weight_type
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw from the posterior.

        Parameters
        ----------
        X, y, sample_weight
            As in `BinomialGLMClassifier.fit`, but in memory.

        Returns
        -------
        self

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.draws_.shape
        (4000, 2)
        """
        link = self._checked_link()
        check_choice("method", self.method, ("auto", *_TITLES))
        check_count("n_draws", self.n_draws, 10)
        check_flag("progress", self.progress)
        with numerics():
            training = self._read_training(X, y, sample_weight)
            posterior = Posterior.of(
                distinct_rows(training, self.n_draws),
                Binomial(link),
                slope_priors(self.prior, training),
                read_prior(self.intercept_prior, [0]),
            )
            laplace = posterior.laplace(Stopping(self.tol, self.max_iter))
            with tqdm(desc="Sampling", total=1, disable=not self.progress, **_BAR) as bar:
                draws = sample(
                    posterior,
                    laplace,
                    self.method,
                    self.n_draws,
                    generator(self.random_state),
                    lambda done: bar.update(done - bar.n),
                )
            fitted = posterior_attributes(training, posterior, laplace, draws)
        if draws.problem:
            warnings.warn(draws.problem, ConvergenceWarning, stacklevel=2)
        self._replace_fit(fitted)
        return self

    def _over_draws(self, X: Any, summarize: Callable[[Array], Array], width: int) -> Array:
        """A summary of each row's linear predictors under all the draws, a few rows at a time."""
        features, draws = model_columns(self, X), whole_draws(self)
        draws = (draws + (predictor(self) - draws.mean(axis=0))).T

        def columns(z: Matrix) -> tuple[Array, bool]:
            runs = chunks(z.shape[0], len(self.draws_), least=1)
            etas = (z.rows(rows).times(draws[1:]) + draws[0] for rows in runs)
            return np.hstack(list(map(summarize, etas))), False

        return map_blocks(features, columns, width, row_cost=len(self.draws_))

    @lazy_on_dask((2,))
    def predict_log_proba(self, X: Any) -> Array:
        """Logs of the posterior mean probabilities of ``classes_``.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, 2)

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.predict_log_proba([[1]]).round(1)
        array([[-0.9, -0.5]])
        """

        def log_means(eta: Array) -> Array:
            p, q = self.link_.probabilities(eta)
            return np.log(np.maximum([q.mean(axis=1), p.mean(axis=1)], _LEAST_PROBABILITY))

        logs = self._over_draws(X, log_means, 2)
        logs[np.abs(logs[:, 1] - logs[:, 0]) < _TIE] = np.log(0.5)
        return logs

    @lazy_on_dask((2,))
    def predict_proba(self, X: Any) -> Array:
        """Probabilities of ``classes_``, averaged over the posterior.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, 2)

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.predict_proba([[1]]).round(1)
        array([[0.4, 0.6]])
        """
        return np.exp(self.predict_log_proba(X))

    @lazy_on_dask(())
    def decision_function(self, X: Any) -> Array:
        """The log odds of `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.decision_function([[1]]).round(1)
        array([0.4])
        """
        return self.predict_log_proba(X) @ [-1.0, 1.0]

    def predict_interval(self, X: Any, level: float = 0.95) -> pd.DataFrame:
        """The posterior of each row's probability of the event.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        level : float, default=0.95

        Returns
        -------
        DataFrame
            The mean, standard deviation and equal-tailed interval, with the index of ``X``.

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.predict_interval([[1]]).round(1)
           estimate  std_error  conf_low  conf_high
        0       0.6        0.0       0.5        0.7
        """
        values = self._over_draws(X, lambda eta: credible_values(self.link_.cdf(eta).T, level), 4)
        return pd.DataFrame(values, row_index(X, len(values)), CREDIBLE_COLUMNS)

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """Posterior means, standard deviations and credible intervals, with diagnostics.

        Parameters
        ----------
        level : float, default=0.95
        feature_names : sequence of str, optional
            Names for the columns, such as ``pipeline[:-1].get_feature_names_out()``.

        Returns
        -------
        Summary
            In its ``table``, ``p_positive`` is the probability that a coefficient is above zero.

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.summary().table.p_positive.tolist()
        [0.0, 1.0]
        """
        names, record = self._parameter_names(feature_names), self.record_
        columns = effect_columns(self.draws_, level) | {"std_error": self.std_errors_}
        positive = columns.pop("p_positive")
        columns |= {"mode": self.mode_, "ess": self.ess_, "r_hat": self.r_hat_}
        lines = [
            f"{len(self.draws_)} draws by {_TITLES[self.method_]}.",
            f"Equal-tailed {100 * level:g}% credible intervals.",
            *[f"Pareto k: {self.pareto_k_:.2f}"] * (self.method_ == "sir"),
            *record.weight_notes,
            *["The draws were rescaled to the sandwich's spread."] * record.is_sandwich,
            *filter(None, [self._problem]),
        ]
        return Summary(record.title, pd.DataFrame(columns | {"p_positive": positive}, names), lines)

    def to_arviz(self, *, feature_names: Any = None) -> Any:
        """The draws for ArviZ. Needs the ``arviz`` extra.

        Parameters
        ----------
        feature_names : sequence of str, optional
            As in `summary`.

        Returns
        -------
        DataTree
            Its posterior has ``beta``, by chain, draw and term.

        Examples
        --------
        >>> from skbinom import counts
        >>> X, y = [[0], [1]], counts([10, 60], trials=100)
        >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
        >>> model.to_arviz().posterior.beta.shape
        (1, 4000, 2)
        """
        from arviz_base import from_dict

        names = self._parameter_names(feature_names)
        draws = self.draws_.reshape(N_CHAINS if self.method_ == "mcmc" else 1, -1, len(names))
        return from_dict(
            {"posterior": {"beta": draws}}, dims={"beta": ["term"]}, coords={"term": names}
        )


def whole_draws(model: BayesianBinomialClassifier) -> Array:
    """The draws with a column for the intercept, whether or not it was fitted."""
    return np.pad(model.draws_, ((0, 0), (int(not model.record_.intercept), 0)))
