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
    return LogisticRegression(C=np.inf, solver=solver, tol=tol, max_iter=200)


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
    yield plain("Titanic, 891 x 8", *problems.titanic(), 2)
    if not quick:
        yield plain("contraception, 1,934 x 4", *problems.fixture("contraception"), 2)
        yield plain("credit default, 10,000 x 3", *problems.fixture("default"), 2)
    sizes = [(10_000, 20, 2), (100_000, 50, 3), (20_000, 300, 3), (10**6, 20, 5), (10**6, 50, 5)]
    for n, p, target in sizes[: 2 if quick else None]:
        for kind in (problems.correlated, problems.independent)[: 1 if quick else 2]:
            yield plain(f"{n:,} x {p}, {kind.__name__}", *kind(n, p), target, n == 10**6)


def awkward_races(quick):
    kinds = [
        problems.unscaled,
        problems.rare_events,
        problems.sorted_by_outcome,
        problems.rare_level,
    ]
    n, p, target = (20_000, 20, 2) if quick else (100_000, 50, 3)
    for kind in kinds[: 2 if quick else None]:
        yield plain(f"{n:,} x {p}, {kind.__name__.replace('_', ' ')}", *kind(n, p), target)
    if not quick:
        X, y = problems.one_hot(100_000, 5, 10)
        yield plain("100,000 x 50, dense one-hot", X.toarray(), y, 3)


def link_races(quick):
    X, y = problems.correlated(*((10_000, 20) if quick else (100_000, 50)))
    ones = sm.add_constant(X)
    for link, theirs in (
        ("probit", sm.families.links.Probit()),
        ("cloglog", sm.families.links.CLogLog()),
    ):
        family = sm.families.Binomial(theirs)
        peers = {"statsmodels GLM": lambda family=family: sm.GLM(y, ones, family).fit().params}
        if link == "probit":
            peers["statsmodels Probit"] = lambda: (
                sm.Probit(y, ones, check_rank=False).fit(disp=0).params
            )
        else:
            peers["glum"] = fitting(glum_regressor(link="cloglog"), X, y)
        name = f"Fit, {link}, {X.shape[0]:,} x {X.shape[1]}"
        yield Race(name, fitting(BinomialGLMClassifier(link), X, y), peers, 3)


def firth_races(quick):
    sizes = [(1000, 10, 2), (10_000, 20, 2), (100_000, 50, 4), (1_000_000, 50, 4)]
    for n, p, target in sizes[: 2 if quick else None]:
        yield firth(f"{n:,} x {p}", *problems.correlated(n, p), target, n == 1_000_000)


def penalized_races(quick):
    X, y = problems.correlated(*((10_000, 20) if quick else (100_000, 50)))
    for name, ratio in (("ridge", 0), ("lasso", 1)):
        options = {"C": 1 / (0.002 * len(y)), "l1_ratio": ratio, "tol": TOL, "max_iter": 1000}
        peers = {"glum": fitting(glum_regressor(alpha=0.002, l1_ratio=ratio), X, y)}
        for solver in () if ratio else ("lbfgs", "newton-cholesky"):
            peers[f"scikit-learn {solver}"] = fitting(
                LogisticRegression(solver=solver, **options), X, y
            )
        ours = BinomialGLMClassifier(alpha=0.002, l1_ratio=ratio, standardize=False)
        yield Race(f"Fit, {name}, {X.shape[0]:,} x {X.shape[1]}", fitting(ours, X, y), peers, 2)
