"""From training data to a posterior, and from its draws to what a Bayesian fit stores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.bayes.posterior import Laplace, Posterior
from .._core.bayes.priors import Factors, read_named_priors, read_prior
from .._core.bayes.sampling import Sample
from .._core.bayes.sampling_weights import rescaled, sandwich_scaling
from .._core.data.design import Design
from .._core.data.response import Response
from .._core.fitting import goodness
from .._core.fitting.fit import Fit
from .._core.fitting.problem import prepare
from .._core.linalg.stored import as_matrix
from .._core.model.likelihood import Likelihood
from .._core.optimize.objective import Need
from .._core.separation.verdict import find_separation
from .._input.grouping import row_patterns
from .._typing import Array
from .linear import linear_attributes
from .training import Training

_MAX_PARAMETERS, _MAX_CELLS = 1000, 100_000_000


def distinct_rows(training: Training, n_draws: int) -> Design:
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
    return Design.of(x, pooled, training.terms.intercept, training.offset)


def slope_priors(prior: Any, training: Training) -> Factors:
    """The estimator's ``prior``, at the positions of the design's coefficients."""
    terms, basis = training.terms, training.design.basis
    places = {column: k + basis.intercept for k, column in enumerate(basis.columns.tolist())}
    if not isinstance(prior, Mapping):
        return read_prior(prior, list(places.values()))
    positions = {terms.names[column]: [place] for column, place in places.items()}
    for term in terms.terms:
        if at := [places[column] for column in term.columns if column in places]:
            positions[term.name] = at
    return read_named_priors(prior, positions)


def posterior_attributes(
    training: Training, posterior: Posterior, laplace: Laplace, sample: Sample
) -> dict[str, Any]:
    """Everything that a `BayesianBinomialClassifier` stores."""
    basis, points, root = posterior.design.basis, sample.points, laplace.root
    width, first = training.terms.width + 1, int(not basis.intercept)
    if training.response.sampling:
        scaling = sandwich_scaling(posterior, laplace, training.design.rebased(basis))
        points, root = rescaled(posterior, laplace, points, scaling), root @ scaling

    def whole(values: Array, at_offset: float) -> Array:
        """Over the intercept and every column, along the last axis."""
        result = np.zeros((*np.shape(values)[:-1], width))
        result[..., basis.positions] = values
        if training.offset is not None:
            result[..., training.offset + 1] = at_offset
        return result

    draws = whole(basis.to_beta(laplace.thetas(points).T).T, 1.0)
    root, means = whole(basis.to_beta(root).T, 0.0), draws.mean(axis=0)
    covariance = (root.T @ root if sample.method == "laplace" else np.cov(draws.T))[first:, first:]
    link, no_aliasing = posterior.family.link, np.zeros(width, dtype=bool)
    return {
        **linear_attributes(training, link, means, means.copy(), no_aliasing, method="bayes"),
        **_statistics_at_mode(training, posterior, laplace),
        "method_": sample.method,
        "ess_": whole(np.broadcast_to(sample.ess, basis.size), np.nan)[first:],
        "r_hat_": whole(np.broadcast_to(sample.r_hat, basis.size), np.nan)[first:],
        "pareto_k_": sample.pareto_k,
        "converged_": not sample.problem,
        "_problem": sample.problem,
        "mode_": whole(basis.to_beta(laplace.mode), 1.0)[first:],
        "draws_": draws[:, first:],
        "covariance_": covariance,
        "std_errors_": np.sqrt(covariance.diagonal()),
        "prior_scales_": whole(posterior.scales, np.nan)[first:],
        "n_iter_": laplace.n_iter,
    }


def _statistics_at_mode(
    training: Training, posterior: Posterior, laplace: Laplace
) -> dict[str, Any]:
    response, link, mode = training.response, posterior.family.link, laplace.mode
    design = training.design.rebased(posterior.design.basis)
    kernel = Likelihood(design, posterior.family)(mode, Need.GRADIENT).value
    loglik = kernel + (constant := response.log_binomial_coefficients())
    problem = prepare(posterior.design)[0]
    rank, at_mode = problem.design.size, Fit(mode, None, design, mode, kernel, 0, True)
    # Sampling weights make no likelihood by which models could be compared.
    void = np.nan if response.sampling else 0.0
    return {
        "log_posterior_": laplace.log_posterior + constant,
        "log_evidence_": laplace.log_evidence + constant + void,
        "separated_": bool(rank and find_separation(problem, link)),
        "loglik_": float(loglik),
        **goodness.deviances(at_mode, training.design, link, training.is_grouped),
        "df_resid_": response.n_observations - rank,
        "df_null_": response.n_observations - design.basis.intercept,
        "aic_": float(2 * rank - 2 * loglik + void),
        "bic_": float(np.log(response.n_observations) * rank - 2 * loglik + void),
        "dispersion_": 1.0,
    }
