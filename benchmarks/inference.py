"""Profile intervals and influence measures."""

import numpy as np
import statsmodels.api as sm

from skbinom import BinomialGLMClassifier, FirthLogisticRegression, analyze

from . import problems
from .fits import firth_peer
from .race import Race


def profiles(X, y):
    def ours():
        table = analyze(FirthLogisticRegression().fit(X, y), X, y).coefficients()
        return table.to_numpy()[:, -2:]

    def peer(backend, with_tests):
        model = firth_peer(backend).fit(X, y)
        if with_tests:
            model.lrt()
        # firthmodels puts the intercept last.
        return np.roll(model.conf_int(method="pl", tol=1e-6), 1, axis=0)

    peer("numba", True)
    # skbinom's table has the likelihood-ratio tests too; the peer that counts is spared them.
    return Race(
        f"Firth fit and profiles, {X.shape[0]:,} x {X.shape[1]}",
        ours,
        {f"firthmodels {b}": lambda b=b: peer(b, False) for b in ("numba", "numpy")},
        4,
        rough={"firthmodels numba, with tests": lambda: peer("numba", True)},
    )


def influence(X, y):
    model = BinomialGLMClassifier().fit(X, y)
    fitted = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()

    def peer():
        measures = fitted.get_influence(observed=False)
        residuals = fitted.resid_deviance, measures.resid_studentized
        return (measures.hat_matrix_diag, measures.cooks_distance[0], *residuals)[1]

    return Race(
        f"analyze and observations(), {X.shape[0]:,} x {X.shape[1]}",
        lambda: analyze(model, X, y).observations().cooks_distance,
        {"statsmodels": peer},
        4,
    )


def races(quick):
    for n, p in [(1000, 10), (3000, 15), (10_000, 20), (1000, 50)][: 1 if quick else None]:
        yield profiles(*problems.correlated(n, p))
    yield influence(*problems.correlated(100_000, 20))
