"""The additive model's speed, on raw tables. The models differ, so no errors are shown."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from skbinom import BinomialAdditiveClassifier

from . import additive_peers as models
from .additive_tables import SIX, flights, load
from .race import Race, Timed


def mixed_table(n_rows, seed=0):
    """22 numbers and 8 factors, with curves, a step, missing values, two pairs and some noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(22, n_rows))
    x[1:8] += 0.5 * x[0]
    sizes = [2, 3, 5, 8, 12, 20, 50, 200]
    codes = [rng.integers(size, size=n_rows) for size in sizes]
    eta = np.sin(2 * x[0]) + 0.3 * x[1] ** 2 + 0.6 * (x[2] > 0.5) + 0.15 * x[3:14].sum(axis=0) - 1
    eta += sum(rng.normal(0, 0.3, size)[own] for size, own in zip(sizes, codes, strict=True))
    eta += 0.4 * x[8] * x[9] + 0.5 * x[10] * codes[0]
    x[4:7] = np.exp(x[4:7])
    x[11:13] = np.round(2 * x[11:13])
    x[13:15][rng.random((2, n_rows)) < 0.1] = np.nan
    numbers = {f"x{j}": column for j, column in enumerate(x)}
    factors = {f"g{j}": pd.Categorical(column) for j, column in enumerate(codes)}
    return pd.DataFrame(numbers | factors), rng.random(n_rows) < expit(eta)


def fitting(model, X, y):
    def fit():
        model.fit(X, y)

    return fit


def fit_lightgbm(X, y):
    models.stopped_lightgbm(models.for_lightgbm(X), y)


def races(quick):
    for table in SIX[-1:] if quick else SIX:
        X, y = load(*table)
        name = f"{table[1]}, {len(X):,} x {X.shape[1]}"
        ours, peer = fitting(BinomialAdditiveClassifier(), X, y), fitting(models.make_ebm(), X, y)
        # The first fit of a process loads the compiled loops.
        ours()
        yield Race(f"Additive with pairs, {name}", ours, {"EBM, four bags": peer}, 10, once=True)
        if shutil.which("Rscript"):
            ours = fitting(BinomialAdditiveClassifier(interactions=0), X, y)
            peers = {"bam": lambda X=X, y=y: Timed(models.timed_bam(X, y, X[:2]).seconds, None)}
            yield Race(f"Additive without pairs, {name}", ours, peers, 2, once=True)

    # Each large race has a twin with a tenth of the rows, to show how the time grows.
    late = flights()
    for every in (100,) if quick else (10, 1):
        X, y = (values[::every] for values in late)
        yield Race(
            f"Additive with pairs, flights, {len(X):,} x {X.shape[1]}",
            fitting(BinomialAdditiveClassifier(), X, y),
            {"LightGBM, one fit stopped early": partial(fit_lightgbm, X, y)},
            2,
            data_bytes=X.memory_usage(deep=True).sum(),
            once=True,
        )
    for n_rows in (20_000,) if quick else (100_000, 1_000_000):
        X, y = mixed_table(n_rows)
        yield Race(
            f"Additive with pairs, {len(X):,} x {X.shape[1]}",
            fitting(BinomialAdditiveClassifier(), X, y),
            {"histogram boosting": fitting(HistGradientBoostingClassifier(random_state=0), X, y)},
            0.5,
            data_bytes=X.memory_usage().sum(),
            once=True,
        )
