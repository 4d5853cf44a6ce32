"""Small random problems with rare events and sparse cells: ``python -m tests.stress [count]``."""

import sys
import warnings
from collections import Counter
from types import SimpleNamespace

import numpy as np
from joblib import Parallel, delayed
from scipy import optimize, special

from skbinom import (
    BinomialGLMClassifier,
    BoundaryWarning,
    FirthLogisticRegression,
    SeparationWarning,
    analyze,
    counts,
    detect_separation,
)

from .cases import UNBOUNDED


def random_problem(seed, max_columns=6):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(6, 80), rng.integers(1, max_columns + 1)
    kinds = [
        lambda: rng.standard_normal(n),
        lambda: rng.lognormal(size=n),
        lambda: 1.0 * (rng.random(n) < rng.choice([0.04, 0.15, 0.5])),
        lambda: 1.0 * rng.integers(0, 4, n),
    ]
    X = np.column_stack([kinds[k]() for k in rng.integers(0, 4, p)])
    eta = (X - X.mean(axis=0)) @ rng.standard_normal(p) * rng.choice([0.3, 1, 3])
    trials = rng.integers(1, 6, n) if rng.random() < 0.25 else np.ones(n, dtype=int)
    successes = rng.binomial(trials, special.expit(eta + rng.choice([-3, -1.5, 0])))
    return SimpleNamespace(
        X=X,
        y=counts(successes, trials=trials),
        link=UNBOUNDED[rng.choice(5, p=[0.4, 0.15, 0.15, 0.15, 0.15])],
        rng=rng,
    )


def separated_by_linear_program(X, y):
    """Konis's test, written without any of skbinom's machinery."""
    Z = np.c_[np.ones(len(X)), X]
    A = np.r_[Z[y.successes > 0], -Z[y.failures > 0]]
    return -optimize.linprog(-A.sum(axis=0), -A, np.zeros(len(A)), bounds=(-1, 1)).fun > 1e-6


def warns_of_a_boundary(model, X, y):
    """Fit the model. Other warnings are left to the caller's filters."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BoundaryWarning)
        model.fit(X, y)
    return any(warning.category is BoundaryWarning for warning in caught)


def check(seed, max_columns=6, every_model=False):
    """Raise if anything about this problem goes wrong.

    Warnings count, except those of separation and of a boundary that the fit is on.
    """
    problem = random_problem(seed, max_columns)
    X, y, link = problem.X, problem.y, problem.link
    separated = separated_by_linear_program(X, y)
    adjustment = ["mean", "median"][seed % 2]
    models = {
        "default": BinomialGLMClassifier(link),
        "firth": FirthLogisticRegression(link),
        "limit": BinomialGLMClassifier(link, on_separation="limit"),
        adjustment: FirthLogisticRegression(link, adjustment=adjustment),
        "lasso": BinomialGLMClassifier(link, alpha=0.01, l1_ratio=1.0),
        "bounded": BinomialGLMClassifier(["log", "identity"][seed % 2]),
    }
    if not (y.successes.any() and y.failures.any()):
        del models["lasso"]
    # Every problem gets the default and Firth fits, and the others take turns.
    extra = list(models)[2:][seed // 2 % (len(models) - 2)]
    models = {
        name: models[name] for name in (models if every_model else ("default", "firth", extra))
    }
    if separated:
        models["flac"] = BinomialGLMClassifier(link, on_separation="firth")
        if "bounded" in models:
            bounded = models["bounded"].link
            models["bounded limit"] = BinomialGLMClassifier(bounded, on_separation="limit")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", SeparationWarning)
        assert detect_separation(X, y).separated == separated, "verdict"
        for name, model in models.items():
            try:
                assert warns_of_a_boundary(model, X, y) == model.on_boundary_, "boundary warning"
                if not name.startswith("bounded"):
                    assert not model.on_boundary_, "boundary"
                    assert name == "lasso" or model.separated_ == separated, "verdict"
                assert np.isfinite(model.predict_proba(X)).all(), "prediction"
                assert np.isfinite(model.deviance_), "deviance"
                if name == "firth":
                    table = analyze(model, X, y).coefficients().dropna(subset="df")
                    assert np.isfinite(table).all(axis=None), "missing profile bound"
                    assert (table.conf_low < table.estimate).all(), "lower profile bound"
                    assert (table.estimate < table.conf_high).all(), "upper profile bound"
            except Exception as error:
                raise AssertionError(f"{name}, {model.link}: {error!r:.60}") from error


def failure(seed):
    try:
        # The search of a profile grows quickly with the columns, so most problems have few.
        check(seed, 3 if seed % 5 else 6)
    except Exception as error:
        return str(error)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    failures = Parallel(n_jobs=-1)(delayed(failure)(seed) for seed in range(count))
    for message, times in Counter(filter(None, failures)).most_common():
        print(times, message, [s for s, m in enumerate(failures) if m == message][:5])
    print(f"{failures.count(None)} passed, {count - failures.count(None)} failed")
    sys.exit(any(failures))
