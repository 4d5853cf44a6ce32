"""Maximum likelihood and Firth fits."""

import firthmodels
import glum
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression

from skbinom import BinomialGLMClassifier, FirthLogisticRegression

from . import problems
from .race import Race

# Peers are asked for the tolerance that skbinom has by default. glum's line search stalls
# at that on a million rows, so it gets 1e-7.
TOL = 1e-8


def coefficients(model):
    return np.r_[model.intercept_, np.ravel(model.coef_)]


def fitting(estimator, X, y, **fit_parameters):
    return lambda: coefficients(estimator.fit(X, y, **fit_parameters))


def logistic(solver, tol=TOL):
    return LogisticRegression(C=np.inf, solver=solver, tol=tol, max_iter=1000)


def glum_regressor(**options):
    return glum.GeneralizedLinearRegressor(family="binomial", gradient_tol=1e-7, **options)


def plain(name, X, y, target, memory=False):
    ones = sm.add_constant(X)
    peers = {
        "scikit-learn newton-cholesky": fitting(logistic("newton-cholesky"), X, y),
        "scikit-learn lbfgs": fitting(logistic("lbfgs"), X, y),
        "statsmodels": lambda: sm.Logit(y, ones, check_rank=False).fit(disp=0).params,
        "glum": fitting(glum_regressor(), X, y),
    }
    return Race(
        f"Fit, {name}",
        fitting(BinomialGLMClassifier(), X, y),
        peers,
        target,
        exact=lambda: newton_polished(ones, y, coefficients(BinomialGLMClassifier().fit(X, y))),
        rough={"scikit-learn lbfgs, tol=1e-4": fitting(logistic("lbfgs", 1e-4), X, y)},
        data_bytes=X.nbytes if memory else None,
    )


def newton_polished(ones, y, beta):
    """Two textbook Newton steps, which take a good estimate to the limit of the arithmetic."""
    for _ in range(2):
        p = 1 / (1 + np.exp(-ones @ beta))
        beta = beta + np.linalg.solve((ones.T * (p * (1 - p))) @ ones, (y - p) @ ones)
    return beta


def firth_peer(backend):
    return firthmodels.FirthLogisticRegression(backend=backend, xtol=1e-6, gtol=1e-4, max_iter=100)


def firth(name, X, y, target, memory=False):
    firth_peer("numba").fit(X[:500], y[:500])
    return Race(
        f"Firth fit, {name}",
        fitting(FirthLogisticRegression(), X, y),
        {f"firthmodels {b}": fitting(firth_peer(b), X, y) for b in ("numba", "numpy")},
        target,
        exact=fitting(FirthLogisticRegression(tol=1e-13), X, y),
        data_bytes=X.nbytes if memory else None,
    )


def races(quick):
    sizes = [(891, 8, 2), (10_000, 20, 2), (100_000, 50, 3), (20_000, 300, 3)]
    sizes = sizes[:3] if quick else [*sizes, (1_000_000, 20, 5), (1_000_000, 50, 5)]
    for n, p, target in sizes:
        for kind in (problems.correlated, problems.independent)[: 1 if quick else 2]:
            yield plain(f"{n:,} x {p}, {kind.__name__}", *kind(n, p), target, n == 1_000_000)


def firth_races(quick):
    sizes = [(1000, 10, 2), (10_000, 20, 2), (100_000, 50, 4), (1_000_000, 50, 4)]
    for n, p, target in sizes[: 2 if quick else None]:
        yield firth(f"{n:,} x {p}", *problems.correlated(n, p), target, n == 1_000_000)
