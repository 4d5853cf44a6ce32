"""Mixed models, standard errors included, beside GPBoost, the glmm package and lme4's glmer.

``python -m benchmarks.mixed`` shows how time and memory grow, up to 50,000 x 2,000 crossed levels.
"""

import shutil
import subprocess
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from skbinom import BinomialMixedClassifier

from .race import Race, Timed, peak_allocation

SLOPES = {"x1": 0.5, "x2": -0.3, "x3": 0.2, "x4": 0.0}
FIXED = " + ".join(SLOPES)


def clustered(n_rows, levels, has_slope=False, is_nested=False):
    """A table with a factor of each size, crossed at random or nested, and its formula."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((n_rows, len(SLOPES))), columns=list(SLOPES))
    eta, terms = table.to_numpy() @ list(SLOPES.values()) - 0.5, []
    for name, count, sd in zip("gh", levels, (0.8, 0.5), strict=False):
        table[name] = codes = (np.arange(n_rows) if is_nested else rng.permutation(n_rows)) % count
        intercepts, own = rng.standard_normal((2, count))
        eta += sd * intercepts[codes]
        if has_slope:
            eta += (0.2 * intercepts + 0.4 * own)[codes] * table.x1.to_numpy()
        terms.append(f"(1 + x1 | {name})" if has_slope else f"(1 | {name})")
    table["y"] = (rng.random(n_rows) < special.expit(eta)).astype(int)
    return table, " + ".join([FIXED, *terms])


def ours(table, formula, integration="laplace"):
    model = BinomialMixedClassifier(formula, integration=integration).fit(table, table.y)
    return np.r_[model.intercept_, model.coef_[0], model.std_errors_]


def with_gpboost(table, method):
    import gpboost

    groups = table.filter(items=["g", "h"]).to_numpy()
    X, y = np.column_stack([np.ones(len(table)), table[list(SLOPES)]]), table.y.to_numpy()

    def fit():
        model = gpboost.GPModel("bernoulli_logit", groups, matrix_inversion_method=method)
        model.fit(y, X)
        return model.get_coef(std_err=True, format_pandas=False)

    return fit


def with_glmm(table, formula):
    import glmm

    data = table.astype(dict.fromkeys({"g", "h"} & set(table), "category"))

    def fit():
        result = glmm.fit(data, f"y ~ {formula}", "binomial", anova_test="Wald")
        return np.r_[result.beta, result.se]

    return fit


def with_glmer(table, formula, n_points):
    """It times itself, and takes minutes, so it runs once however often it is asked."""

    @cache
    def fit():
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder) / "table.csv", index=False)
            script = Path(__file__).with_name("glmer.R")
            command = ["Rscript", script, path, f"y ~ {formula}", str(n_points)]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        seconds, *result = map(float, printed.split())
        return Timed(seconds, result)

    return fit


def _name(n_rows, levels, has_slope):
    name = f"{n_rows:,} rows, {' x '.join(f'{count:,}' for count in levels)} levels"
    return name + ", correlated slopes" * has_slope


def _problems(sizes):
    return ((_name(*size), *clustered(*size)) for size in sizes)


SMALL = [(2000, [60], False), (8000, [316, 24], False), (2000, [60], True)]
LARGE = [(100_000, [5000], False), (100_000, [5000], True)]
LARGEST = [(100_000, [3000, 1000], False), (1_000_000, [50_000], False)]


def races(quick):
    """By Laplace's approximation, which is all that GPBoost has. It has no correlated slopes."""
    for name, table, formula in _problems(SMALL if quick else SMALL + LARGE + LARGEST):
        is_crossed, peers = "h" in table, {}
        if "slopes" not in name:
            peers["GPBoost"] = with_gpboost(table, "cholesky")
        if is_crossed:
            peers["GPBoost, iterative"] = with_gpboost(table, "iterative")
        if not (is_crossed and len(table) > 10_000):
            peers["glmm"] = with_glmm(table, formula)
        yield Race(f"Mixed, {name}", partial(ours, table, formula), peers, 2)


def glmer_races(quick):
    """Laplace's approximation against glmer's, and the exact default against its 25 points."""
    if not shutil.which("Rscript"):
        return
    for name, table, formula in _problems(SMALL if quick else SMALL + LARGE):
        peers = {"glmer": with_glmer(table, formula, 1)}
        yield Race(f"Mixed, {name}, in R", partial(ours, table, formula), peers, 50)
        if "slopes" not in name and "h" not in table:
            peers = {"glmer, nAGQ=25": with_glmer(table, formula, 25)}
            yield Race(f"Mixed, exact, {name}", partial(ours, table, formula, "auto"), peers, 20)


def growth():
    """Seconds and peak megabytes as the rows and the groups grow tenfold."""
    tenfold = [(10_000, [500]), (100_000, [5000]), (1_000_000, [50_000])]
    deep = [(2000 * k, 60 * k) for k in (1, 10, 100)]
    runs = [(n, [groups], True, False, "auto") for n, groups in deep]
    runs += [(n, [groups, groups // 6], False, True, "auto") for n, groups in deep]
    runs += [(*size, False, False, "auto") for size in tenfold]
    runs += [(*size, slope, False, "laplace") for slope in (False, True) for size in tenfold]
    runs += [
        (100_000, [5000, 200], False, False, "laplace"),
        (1_000_000, [50_000, 2000], False, False, "laplace"),
    ]
    ours(*clustered(2000, [60, 5]))
    ours(*clustered(500, [20], True), "auto")
    for n_rows, levels, has_slope, is_nested, integration in runs:
        fit = partial(ours, *clustered(n_rows, levels, has_slope, is_nested), integration)
        name, start = _name(n_rows, levels, has_slope) + ", nested" * is_nested, time.perf_counter()
        fit()
        seconds = time.perf_counter() - start
        megabytes = peak_allocation(fit) / 1e6
        print(f"{name:<52}{integration:<9}{seconds:8.3f} s{megabytes:8.1f} MB", flush=True)


if __name__ == "__main__":
    growth()
