"""Data for the benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn.preprocessing import OneHotEncoder

from skbinom import Formula, datasets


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


def unscaled(n, p):
    """Correlated columns whose units span six orders of magnitude, and whose means are not 0."""
    X, y = correlated(n, p, seed=1)
    return (X + 3) * np.geomspace(1e-2, 1e4, p), y


def rare_events(n, p):
    """About one event in a thousand rows."""
    X = correlated(n, p, seed=2)[0]
    return X, outcomes(X, np.random.default_rng(2), intercept=-7.6)


def sorted_by_outcome(n, p):
    X, y = correlated(n, p, seed=3)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def rare_level(n, p):
    """The last column marks six rows."""
    X, y = correlated(n, p, seed=4)
    rows = np.random.default_rng(4).choice(n, 6, replace=False)
    X[:, -1], y[rows] = np.isin(np.arange(n), rows), [0, 1] * 3
    return X, y


def one_hot(n, factors, levels):
    """Sparse dummies of factors with uneven levels, less the first level of each."""
    rng = np.random.default_rng(5)
    shares = 1 / np.arange(1, levels + 2)
    codes = rng.choice(levels + 1, (n, factors), p=shares / shares.sum())
    X = OneHotEncoder(drop="first").fit_transform(codes)
    eta = X @ rng.normal(0, 0.4, X.shape[1]) - 1
    return X, (rng.random(n) < special.expit(eta)).astype(int)


def titanic():
    """The numeric design of the Titanic: 891 x 8, in the columns' own units."""
    table = datasets.load_titanic().fillna({"Age": 29.7, "Embarked": "S"})
    formula = Formula("Sex + C(Pclass) + Age + SibSp + Parch + Fare + I(Embarked == 'C')")
    return np.ascontiguousarray(formula.fit_transform(table)), table.Survived.to_numpy()


def fixture(name):
    """A real design from the tests' reference fits."""
    table = pd.read_csv(
        Path(__file__).parents[1] / "tests/fixtures/reference/designs" / f"{name}.csv"
    )
    return table.loc[:, :"successes"].iloc[:, :-1].to_numpy(float), table.successes.to_numpy()


def write_parquet(path, seed, n, names):
    """One file of a data set whose files share their coefficients."""
    X = correlated(n, len(names), seed)[0]
    slopes = np.random.default_rng(0).normal(0, 0.15, len(names))
    y = np.random.default_rng([seed, 1]).random(n) < special.expit(X @ slopes - 1)
    table = pd.DataFrame(X, columns=names).assign(y=1.0 * y)
    table.to_parquet(path, compression=None, use_dictionary=False)
