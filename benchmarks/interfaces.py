"""The same work through each interface that users call."""

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbinom import BinomialGLMClassifier, counts, metrics

from . import problems
from .fits import TOL, coefficients, fitting, glum_regressor, logistic
from .race import Race


def stored(name, X, y, target, data_bytes=None, **fit_parameters):
    peers = {
        f"scikit-learn {s}": fitting(logistic(s), X, y, **fit_parameters)
        for s in ("newton-cholesky", "lbfgs")
    }
    peers["glum"] = fitting(glum_regressor(), X, y, **fit_parameters)
    ours = fitting(BinomialGLMClassifier(), X, y, **fit_parameters)
    return Race(f"Fit, {name}", ours, peers, target, data_bytes=data_bytes)


def storage_races(quick):
    for n, p, target in [(891, 8, 2), (500_000, 30, 3)][: 1 if quick else None]:
        X, y = problems.correlated(n, p)
        size, names = f"{n:,} x {p}", [f"x{j}" for j in range(p)]
        stores = {
            "Fortran order": np.asfortranarray,
            "float32": lambda X: X.astype(np.float32),
            "pandas": lambda X, names=names: pd.DataFrame(X, columns=names),
            "polars": pl.DataFrame,
        }
        for name, store in stores.items():
            data_bytes = X.nbytes // (2 if name == "float32" else 1) if n > 10**5 else None
            yield stored(f"{size}, {name}", store(X), y, target, data_bytes)
        trials = np.random.default_rng(0).integers(1, 20, n)
        yield stored(f"{size}, weights", X, y, target, sample_weight=trials)
        yield grouped(size, X, trials, target)
        yield piped(size, X, y, target)
    n, levels = (20_000, 10) if quick else (500_000, 50)
    yield stored(f"sparse one-hot, {n:,} x {10 * levels}", *problems.one_hot(n, 10, levels), 2)


def grouped(size, X, trials, target):
    successes = np.random.default_rng(1).binomial(trials, 1 / (1 + np.exp(1 - X[:, 0])))
    y, ones = counts(successes, trials=trials), sm.add_constant(X)
    peers = {
        "statsmodels": lambda: sm.GLM(y.to_numpy(), ones, sm.families.Binomial()).fit().params,
        "glum": fitting(glum_regressor(), X, successes / trials, sample_weight=trials),
    }
    return Race(f"Fit, {size}, counts", fitting(BinomialGLMClassifier(), X, y), peers, target)


def piped(size, X, y, target):
    def after_scaler(model):
        return lambda: coefficients(make_pipeline(StandardScaler(), model).fit(X, y)[-1])

    peers = {f"scikit-learn {s}": after_scaler(logistic(s)) for s in ("newton-cholesky", "lbfgs")}
    return Race(f"Fit, {size}, after a scaler", after_scaler(BinomialGLMClassifier()), peers, 2)


def prediction_races(quick):
    X, y = problems.correlated(100_000 if quick else 1_000_000, 20)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(20)])
    for kind, table in (("array", X), ("pandas", frame)):
        ours, theirs = (
            model.fit(table[:20_000], y[:20_000])
            for model in (BinomialGLMClassifier(), logistic("lbfgs"))
        )
        for rows, target in ((table[:1], 2), (table, 1.2)):
            yield Race(
                f"predict_proba, {len(rows):,} x 20, {kind}",
                lambda model=ours, rows=rows: model.predict_proba(rows),
                {"scikit-learn": lambda model=theirs, rows=rows: model.predict_proba(rows)},
                target,
            )


def search_races(quick):
    """Ten ridge penalties and five folds on the Titanic, each side with its own three scorers."""
    (X, y), alphas = problems.titanic(), np.geomspace(1e-4, 0.1, 10)
    theirs = {"deviance": "neg_log_loss", "auroc": "roc_auc", "brier": "neg_brier_score"}

    def search(model, grid, scoring, n_jobs):
        searcher = GridSearchCV(model, grid, scoring=scoring, refit="deviance", n_jobs=n_jobs)
        return lambda: searcher.fit(X, y).cv_results_["mean_test_auroc"]

    for n_jobs in (1, 2)[: 1 if quick else None]:
        grid = {"C": 1 / (alphas * 0.8 * len(y))}
        peers = {
            f"scikit-learn {s}": search(
                LogisticRegression(solver=s, tol=TOL, max_iter=1000), grid, theirs, n_jobs
            )
            for s in ("newton-cholesky", "lbfgs")
        }
        ours = search(
            BinomialGLMClassifier(standardize=False), {"alpha": alphas}, metrics.SCORERS, n_jobs
        )
        yield Race(f"GridSearchCV, Titanic, {n_jobs} job(s)", ours, peers, 2)
