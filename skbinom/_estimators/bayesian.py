"""Bayesian binomial regression."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from .._core.bayes.hamiltonian import N_CHAINS, hamiltonian
from .._core.bayes.importance import WIDTH, importance_resample
from .._core.bayes.posterior import Laplace, Posterior, Whitened
from .._core.bayes.priors import read_prior
from .._core.data.design import Design
from .._core.data.response import Response
from .._core.fitting import goodness
from .._core.fitting.fit import Fit
from .._core.fitting.problem import prepare
from .._core.linalg.matrix import Matrix, as_matrix
from .._core.model.family import Binomial
from .._core.model.likelihood import Likelihood
from .._core.optimize.newton import Stopping
from .._core.optimize.objective import Need
from .._core.separation.verdict import find_separation
from .._core.threads import numerics
from .._input.dask.partitions import lazy_on_dask
from .._input.grouping import row_patterns
from .._input.parameters import check_choice, check_count, check_flag, check_number
from .._input.tables import row_index
from .._input.training import Training
from .._report.summary import Summary
from .._resampling.draws import generator
from .._typing import Array
from ..links import Link
from .linear import LinearClassifier, linear_attributes

_MAX_PARAMETERS, _MAX_CELLS = 1000, 100_000_000
_CREDIBLE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]
_TITLES = {
    "laplace": "Laplace's approximation",
    "sir": "importance resampling",
    "mcmc": "Hamiltonian Monte Carlo",
}


def _credible_values(draws: Array, level: float) -> Array:
    check_number("level", level, 0, 1, closed=False)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.array([draws.mean(axis=0), draws.std(axis=0, ddof=1), low, high])


def credible_table(draws: Array, index: Any, level: float) -> pd.DataFrame:
    """The mean, standard deviation and equal-tailed interval of each column of draws."""
    return pd.DataFrame(_credible_values(draws, level).T, index, _CREDIBLE_COLUMNS)


class BayesianBinomialClassifier(LinearClassifier):
    """Binomial regression with a prior, for up to 1,000 columns and 100,000,000 cells.

    Parameters
    ----------
    link : str or Link, default="logit"
    prior : optional
        For the coefficients, in the input's units: a `skbinom.priors.Prior`, a frozen SciPy
        distribution, a function that gives the log-density, or a list with one of these for
        each column but the offset. The default is Student's t with 7 degrees of freedom and a
        scale of 2.5 per range of a two-valued column, or per two standard deviations of any
        other (Gelman and others 2008).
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
    fit_intercept, offset, tol, max_iter
        As in `BinomialGLMClassifier`; the last two are for finding the mode.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        Posterior means.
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
        At the mode. `skbinom.analyze` gives DIC, WAIC and LOO.
    converged_ : bool
        Whether the method's diagnostics pass.

    Examples
    --------
    >>> X, y = [[0], [0], [1], [1]], [0, 0, 1, 1]
    >>> model = BayesianBinomialClassifier(random_state=0).fit(X, y)
    >>> model.predict_proba([[1]]).round(1)
    array([[0.2, 0.8]])
    """

    mode_: Array
    draws_: Array
    method_: str
    ess_: Array
    r_hat_: Array
    pareto_k_: float
    loglik_: float
    aic_: float
    df_null_: float
    _problem: str
    _grouped: bool

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        prior: Any = None,
        intercept_prior: Any = None,
        method: str = "auto",
        n_draws: int = 4000,
        random_state: Any = None,
        progress: bool = True,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
    ) -> None:
        self.link = link
        self.prior = prior
        self.intercept_prior = intercept_prior
        self.method = method
        self.n_draws = n_draws
        self.random_state = random_state
        self.progress = progress
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw from the posterior. The arguments are those of `BinomialGLMClassifier.fit`."""
        link = self._checked_link()
        check_choice("method", self.method, ("auto", *_TITLES))
        check_count("n_draws", self.n_draws, 10)
        check_flag("progress", self.progress)
        with numerics():
            training = self._read_training(X, y, sample_weight)
            design = _distinct_rows(training, self.n_draws)
            posterior = Posterior.of(
                design,
                Binomial(link),
                read_prior(self.prior, range(design.basis.intercept, design.size)),
                read_prior(self.intercept_prior, [0]),
            )
            laplace = posterior.laplace(Stopping(self.tol, self.max_iter))
            shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            with tqdm(
                None,
                "Sampling",
                1,
                disable=not self.progress,
                delay=2,
                leave=False,
                bar_format=shape,
            ) as bar:
                points, diagnostics = self._sample(
                    posterior, laplace, lambda done: bar.update(done - bar.n)
                )
            fitted = _attributes(training, posterior, laplace, points, diagnostics)
        if fitted["_problem"]:
            warnings.warn(fitted["_problem"], ConvergenceWarning, stacklevel=2)
        self._replace_fit(fitted)
        return self

    def _sample(
        self, posterior: Posterior, laplace: Laplace, advance: Callable[[float], object]
    ) -> tuple[Array, dict[str, Any]]:
        """Draws in the coordinates of Laplace's approximation, and their diagnostics."""
        rng, size, count = generator(self.random_state), len(laplace.mode), self.n_draws
        if self.method == "laplace":
            # Mirror images put the mean of the draws exactly at the mode.
            half = rng.standard_normal((count // 2, size))
            points = np.vstack([half, -half, np.zeros((count % 2, size))])
            problem = "The mode is not a smooth maximum, or was not reached. Use method='auto'."
            return points, {"method_": "laplace", "_problem": "" if laplace.converged else problem}

        if self.method != "mcmc":
            target = Whitened(posterior, laplace, WIDTH)
            sir = importance_resample(target, count, rng, advance, self.method == "auto")
            if sir and (sir.is_reliable or self.method == "sir"):
                problem = (
                    f"Importance sampling is unreliable here (Pareto k {sir.pareto_k:.2f}, "
                    f"{sir.ess:.0f} effective draws). Use method='auto'."
                )
                usable = sir.pareto_k < 0.7 and sir.efficiency > 0.1
                found = {"method_": "sir", "pareto_k_": sir.pareto_k, "ess_": sir.ess}
                return sir.points, found | {"_problem": "" if usable else problem}

        chains = hamiltonian(Whitened(posterior, laplace, N_CHAINS), count, rng, advance)
        problem = (
            f"The chains have not mixed (R-hat up to {chains.r_hat.max():.3f}, as few as "
            f"{chains.ess.min():.0f} effective draws, {chains.divergent:.1%} divergent). Raise "
            "n_draws, or use priors with lighter tails."
        )
        usable = chains.have_mixed and chains.divergent < 0.05
        found = {"method_": "mcmc", "ess_": chains.ess, "r_hat_": chains.r_hat}
        return chains.points.reshape(-1, size), found | {"_problem": "" if usable else problem}

    def _whole_draws(self) -> Array:
        """The draws with a column for the intercept, whether or not it was fitted."""
        return np.pad(self.draws_, ((0, 0), (int(not self._has_intercept), 0)))

    def _over_draws(self, X: Any, summarize: Callable[[Array], Array], width: int) -> Array:
        """A summary of each row's linear predictors under all the draws, a few rows at a time."""
        check_is_fitted(self)
        draws = self._whole_draws().T

        def columns(z: Matrix) -> tuple[Array, bool]:
            pieces = (z.rows(slice(k, k + 16)) for k in range(0, z.shape[0], 16))
            return np.hstack(
                [summarize(piece.times(draws[1:]) + draws[0]) for piece in pieces]
            ), False

        return self._map_blocks(X, columns, width, row_cost=len(self.draws_))

    @lazy_on_dask((2,))
    def predict_log_proba(self, X: Any) -> Array:
        """Logs of the posterior mean probabilities of ``classes_``."""

        def log_means(eta: Array) -> Array:
            log_p, log_q = self.link_.log_probabilities(eta)
            return np.log(np.maximum([np.exp(log_q).mean(1), np.exp(log_p).mean(1)], 1e-300))

        logs = self._over_draws(X, log_means, 2)
        logs[np.abs(logs[:, 1] - logs[:, 0]) < 1e-13] = np.log(0.5)
        return logs

    @lazy_on_dask((2,))
    def predict_proba(self, X: Any) -> Array:
        """Probabilities of ``classes_``, averaged over the posterior."""
        return np.exp(self.predict_log_proba(X))

    @lazy_on_dask(())
    def decision_function(self, X: Any) -> Array:
        """The log odds of `predict_proba`."""
        return self.predict_log_proba(X) @ [-1.0, 1.0]

    def predict_interval(self, X: Any, level: float = 0.95) -> pd.DataFrame:
        """The mean, standard deviation and credible interval of each row's probability."""
        values = self._over_draws(X, lambda eta: _credible_values(self.link_.cdf(eta).T, level), 4)
        return pd.DataFrame(values, row_index(X, len(values)), _CREDIBLE_COLUMNS)

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """Posterior means, standard deviations and credible intervals, with diagnostics."""
        names = self._parameter_names(feature_names)
        table = credible_table(self.draws_, names, level)
        table = table.assign(
            std_error=vars(self)["std_errors_"], mode=self.mode_, ess=self.ess_, r_hat=self.r_hat_
        )
        event = "a success" if self._grouped else f"y = {self.classes_.tolist()[1]!r}"
        lines = [
            f"{len(self.draws_)} draws by {_TITLES[self.method_]}.",
            f"Equal-tailed {100 * level:g}% credible intervals.",
            *[f"Pareto k: {self.pareto_k_:.2f}"] * (self.method_ == "sir"),
            *filter(None, [self._problem]),
        ]
        return Summary(
            f"Bayesian binomial regression, {self.link_.name} link. Event: {event}", table, lines
        )

    def to_arviz(self, *, feature_names: Any = None) -> Any:
        """The draws as ``beta`` in ArviZ's ``DataTree``. Needs the ``arviz`` extra."""
        from arviz_base import from_dict

        names = self._parameter_names(feature_names)
        draws = self.draws_.reshape(N_CHAINS if self.method_ == "mcmc" else 1, -1, len(names))
        return from_dict(
            {"posterior": {"beta": draws}}, dims={"beta": ["term"]}, coords={"term": names}
        )


def _distinct_rows(training: Training, n_draws: int) -> Design:
    """The design of the distinct rows in sorted order, which no order or weighting can change."""
    response, size, x = training.response, training.design.size, training.features.x
    cells = max(x.shape[0], n_draws) * x.shape[1]
    if not 0 < size <= _MAX_PARAMETERS or cells > _MAX_CELLS:
        raise ValueError(
            f"A Bayesian fit takes 1 to {_MAX_PARAMETERS:,} parameters and up to {_MAX_CELLS:,} "
            f"cells of data or draws; this has {size:,} and {cells:,}. Use fewer, collapse "
            "repeated rows with skbinom.aggregate, or use BinomialGLMClassifierCV."
        )
    rows = np.flatnonzero(response.trials)
    x = as_matrix(x[rows]).toarray()
    codes = row_patterns(x, sort=True)
    successes, failures = (
        np.bincount(codes, c[rows]) for c in (response.successes, response.failures)
    )
    pooled = Response(successes, failures, None, np.arange(2), "counts")
    x = np.ascontiguousarray(x[np.unique(codes, return_index=True)[1]]) + 0.0
    return Design.of(x, pooled, training.design.basis.intercept, training.offset)


def _attributes(
    training: Training,
    posterior: Posterior,
    laplace: Laplace,
    points: Array,
    diagnostics: dict[str, Any],
) -> dict[str, Any]:
    link, basis, response = posterior.family.link, posterior.design.basis, training.response
    width, first = training.features.x.shape[1] + 1, int(not basis.intercept)

    def whole(values: Array, at_offset: float) -> Array:
        """Over the intercept and every column, along the last axis."""
        result = np.zeros((*np.shape(values)[:-1], width))
        result[..., basis.positions] = values
        if training.offset is not None:
            result[..., training.offset + 1] = at_offset
        return result

    draws = whole(basis.to_beta((laplace.mode + points @ laplace.root.T).T).T, 1.0)
    root = whole(basis.to_beta(laplace.root).T, 0.0)
    is_normal = diagnostics["method_"] == "laplace"
    covariance = (root.T @ root if is_normal else np.cov(draws.T))[first:, first:]
    per_parameter = {"ess_": len(draws) if is_normal else np.nan, "r_hat_": np.nan} | diagnostics

    design, mode = training.design.rebased(basis), laplace.mode
    kernel = Likelihood(design, link)(mode, Need.GRADIENT).value
    loglik, means = kernel + response.log_binomial_coefficients(), draws.mean(axis=0)
    problem = prepare(posterior.design)[0]
    rank, at_mode = problem.design.size, Fit(mode, None, design, mode, kernel, 0, True)
    fitted = linear_attributes(training, link, means, means.copy(), np.zeros(width, dtype=bool))
    return (
        fitted
        | {"pareto_k_": np.nan}
        | diagnostics
        | {
            name: whole(np.broadcast_to(per_parameter[name], basis.size), np.nan)[first:]
            for name in ("ess_", "r_hat_")
        }
        | {
            "mode_": whole(basis.to_beta(mode), 1.0)[first:],
            "draws_": draws[:, first:],
            "covariance_": covariance,
            "std_errors_": np.sqrt(covariance.diagonal()),
            "prior_scales_": whole(posterior.scales, np.nan)[first:],
            "log_posterior_": laplace.log_posterior + loglik - kernel,
            "log_evidence_": laplace.log_evidence + loglik - kernel,
            "converged_": not diagnostics["_problem"],
            "n_iter_": laplace.n_iter,
            "separated_": bool(rank and find_separation(problem, link)),
            "loglik_": float(loglik),
            **goodness.deviances(at_mode, training.design, link, training.is_grouped),
            "df_resid_": response.n_observations - rank,
            "df_null_": response.n_observations - basis.intercept,
            "aic_": float(2 * rank - 2 * loglik),
            "bic_": float(np.log(response.n_observations) * rank - 2 * loglik),
            "dispersion_": 1.0,
            "_grouped": training.is_grouped,
        }
    )
