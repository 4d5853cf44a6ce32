"""Intervals and false pairs, by simulation: ``python -m benchmarks.additive_coverage``."""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from skbinom import BinomialAdditiveClassifier, analyze

CURVES = {
    "wave": lambda x: np.sin(2 * x),
    "bowl": lambda x: 0.3 * x**2,
    "line": lambda x: 0.5 * x,
    "step": lambda x: 1.0 * (x > 0.3),
    "nothing": lambda x: 0 * x,
    "gap": lambda x: np.sin(2 * x),
    "skewed": lambda x: 0.5 * np.log(x),
    "step in a tail": lambda x: 2.0 * (x > 6),
}
TREATMENT = 0.6


def trial(n_rows, seed):
    """The share of rows in which each band holds the truth, in a table that has no pairs."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, len(CURVES))), columns=list(CURVES))
    X["bowl"] = 0.6 * X.wave + 0.8 * X.bowl
    X["gap"] = 0.5 * X.gap + 4 * (rng.random(n_rows) < 0.5)
    X[["skewed", "step in a tail"]] = np.exp(X[["skewed", "step in a tail"]])
    truth = pd.DataFrame({name: curve(X[name]) for name, curve in CURVES.items()})
    X["levels"] = pd.Categorical(codes := rng.integers(20, size=n_rows))
    truth["levels"] = rng.normal(0, 0.5, 20)[codes]
    X["treated"] = rng.random(n_rows) < 0.5
    untreated = truth.sum(axis=1).to_numpy() - 1.3
    p = expit(untreated + TREATMENT * X.treated.to_numpy())
    model = BinomialAdditiveClassifier().fit(X, y := rng.random(n_rows) < p)

    covered = {}
    for name, values in (truth - truth.mean()).items():
        band = model.term_table(name)
        low, high = (
            np.interp(X[name], band.index, limit) if name in CURVES else limit.loc[codes].to_numpy()
            for limit in (band.conf_low, band.conf_high)
        )
        covered[name] = np.mean((low <= values) & (values <= high))
    # The same where rows are few, over evenly spaced values.
    for name, (low, high) in {
        "gap": (1.5, 2.5),
        "step in a tail": (6, X["step in a tail"].max()),
    }.items():
        band, x = model.term_table(name), np.linspace(low, high, 50)[1:]
        values = CURVES[name](x) - truth[name].mean()
        low, high = (np.interp(x, band.index, limit) for limit in (band.conf_low, band.conf_high))
        covered[f"inside the {name.split()[-1]}"] = np.mean((low <= values) & (values <= high))
    analysis = analyze(model, X, y)
    difference = np.mean(expit(untreated + TREATMENT) - expit(untreated))
    for name, table, value in [
        ("probabilities", analysis.predict(X), p),
        ("risk difference", analysis.marginal_effects(variables="treated"), difference),
    ]:
        covered[name] = np.mean((table.conf_low <= value) & (value <= table.conf_high))
    return covered | {
        "given a false pair": bool(model.interactions_),
        "given rules": "rules" in model.edf_,
    }


def joint_trial(n_rows, seed):
    """The same for probabilities, in a table whose truth is a rule of three columns."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 6)))
    p = expit(0.5 * X[0] + 3 * (X[[1, 2, 3]] > -0.3).all(axis=1) - 1).to_numpy()
    y = rng.random(n_rows) < p
    table = analyze(BinomialAdditiveClassifier().fit(X, y), X, y).predict(X)
    return {"probabilities under a rule": np.mean((table.conf_low <= p) & (p <= table.conf_high))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    seeds = range(parser.parse_args().repeats)
    shares = {
        f"{n:,} rows": pd.DataFrame(trial(n, seed) | joint_trial(n, seed) for seed in seeds).mean()
        for n in (500, 5000)
    }
    print("Percentages, for 95% intervals\n")
    print((100 * pd.DataFrame(shares)).round(1))


if __name__ == "__main__":
    main()
