"""Profile intervals with many levels, and on the edge of a bounded link."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from skbinom import BinomialGLMClassifier, FirthLogisticRegression, SeparationWarning, analyze

from .fits import firth_peer
from .race import Race


def many_levels(n_rows, n_levels):
    """Three numbers and a factor with Zipf's law, whose rarest level has no event."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, n_levels + 1)
    codes, x = rng.choice(n_levels, n_rows, p=shares / shares.sum()), rng.normal(size=(n_rows, 3))
    eta = x @ [0.5, -0.3, 0.1] + rng.normal(0, 0.7, n_levels)[codes] - 2.5
    y = (rng.random(n_rows) < expit(eta)) & (codes < n_levels - 1)
    return pd.DataFrame(x, columns=list("abc")).assign(level=pd.Categorical(codes)), 1 * y


def one_hot(table):
    return pd.get_dummies(table, drop_first=True).to_numpy(dtype=float)


def on_the_edge(n_rows, n_columns):
    """Risks that are zero where the first column is."""
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(n_rows) % 5 / 4, rng.random((n_rows, n_columns - 1))]
    return X, 1 * (rng.random(n_rows) < 0.6 * X[:, 0])


def fit_and_profile(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SeparationWarning)
        table = analyze(model.fit(X, y), X, y).coefficients("profile")
    return table[["conf_low", "conf_high"]].to_numpy()


def firth_on_levels(n_rows, n_levels):
    table, y = many_levels(n_rows, n_levels)
    X = one_hot(table)

    def peer():
        # firthmodels puts the intercept last.
        return np.roll(firth_peer("numpy").fit(X, y).conf_int(method="pl", tol=1e-6), 1, axis=0)

    return Race(
        f"Firth fit and profiles, {n_rows:,} rows and {n_levels} levels",
        lambda: fit_and_profile(FirthLogisticRegression(), table, y),
        {"firthmodels numpy": peer},
        4,
        once=True,
    )


def races(quick):
    yield firth_on_levels(2000, 40) if quick else firth_on_levels(5000, 120)


def without_peers():
    """Jobs that no peer does, by name: ``python -m benchmarks.profiles`` times them."""
    table, y = many_levels(20_000, 120)
    return {
        "FLAC, 20,000 rows and 120 levels as codes": (BinomialGLMClassifier(), table, y),
        "FLAC, 20,000 rows and 120 levels one-hot": (BinomialGLMClassifier(), one_hot(table), y),
        "Identity link on its edge, 300 x 4": (
            BinomialGLMClassifier("identity"),
            *on_the_edge(300, 4),
        ),
        "Identity link on its edge, 3,000 x 10": (
            BinomialGLMClassifier("identity"),
            *on_the_edge(3000, 10),
        ),
    }


if __name__ == "__main__":
    from functools import partial
    from timeit import repeat

    for name, job in without_peers().items():
        seconds = min(repeat(partial(fit_and_profile, *job), number=1, repeat=3))
        print(f"{name:<44}{seconds:>7.2f} s for the fit and all its profiles")
