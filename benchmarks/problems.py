"""Data for the benchmarks."""

import numpy as np
from scipy import special


def outcomes(X, rng, intercept=-1.0):
    """0/1 outcomes from a logistic model whose linear predictor has a spread of 1.2."""
    eta = X @ (rng.standard_normal(X.shape[1]) / X[:5000].std(axis=0).clip(1e-3))
    eta = 1.2 * (eta - eta.mean()) / eta.std() + intercept
    return (rng.random(len(eta)) < special.expit(eta)).astype(int)


def independent(n, p, seed=0):
    """Independent standard normal columns: the best case for L-BFGS."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, outcomes(X, rng)


def correlated(n, p, seed=0):
    """Standardised columns, each correlated 0.7 with the one before."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = 0.7 * X[j - 1] + np.sqrt(1 - 0.7**2) * X[j]
    X = np.ascontiguousarray(X.T)
    return X, outcomes(X, rng)
