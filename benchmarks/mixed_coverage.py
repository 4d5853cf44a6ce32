"""Coverage and calibration of mixed and beta-binomial models. All is seeded.

``python -m benchmarks.mixed_coverage [data sets for each design] [processes]``
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from skbinom import (
    BetaBinomialClassifier,
    BinomialGLMClassifier,
    BinomialMixedClassifier,
    SeparationError,
    analyze,
    counts,
)

# The intercept, then an effect that varies within groups and one that varies only between them.
TRUTH = np.array([-0.5, 0.5, 0.7])
NAMES = ["intercept", "within", "between"]
# Groups, rows in each, and the standard deviations of the intercept and of the slope.
DESIGNS = {
    "30 groups of 20": (30, 20, 1.0, 0.0),
    "100 groups of 5": (100, 5, 1.5, 0.0),
    "30 groups of 40, slopes": (30, 40, 0.8, 0.5),
}
# With slopes: the groups and the rows in each. Profiles are slow, so only so many sets get them.
SLOPE_DESIGNS = [(n_groups, size) for n_groups in (10, 30, 100, 1000) for size in (4, 40)]
N_PROFILED = 10
RHO = 0.15


def draw(rng, n_groups, size, sd, slope_sd):
    g = np.arange(n_groups * size) // size
    table = pd.DataFrame({"g": g, "within": rng.standard_normal(len(g)), "between": g % 2})
    intercepts, slopes = rng.standard_normal((2, n_groups))[:, g]
    x = table.within.to_numpy()
    eta = TRUTH[0] + (TRUTH[1] + slope_sd * slopes) * x + TRUTH[2] * (g % 2) + sd * intercepts
    return table.assign(p=special.expit(eta), y=rng.random(len(g)) < special.expit(eta))


def covers(table, truth):
    return ((table.conf_low <= truth) & (truth <= table.conf_high)).to_numpy()


def mixed(design, seed):
    table, (_, _, sd, slope_sd) = draw(np.random.default_rng(seed), *design), design
    model = BinomialMixedClassifier(f"within + between + ({'within' if slope_sd else 1} | g)")
    analysis = analyze(model.fit(table, table.y), table, table.y)
    row = dict(zip(NAMES, covers(analysis.coefficients(), TRUTH), strict=True))
    row["sd, profile"] = covers(analysis.variance_components()[:1], sd)[0]
    # One training row's own probability, and the average over groups at within = between = 0.
    new = pd.concat([table[:1], table[:1].assign(g=-1, within=0.0)])
    x, weights = special.roots_hermitenorm(60)
    truth = [table.p[0], np.average(special.expit(TRUTH[0] + sd * x), weights=weights)]
    row["known group"], row["new group"] = covers(analysis.predict(new), truth)
    return row


def slopes(n_groups, size, seed):
    """Whether each Wald interval covers, and its width over the profile's."""
    table = draw(np.random.default_rng([seed, n_groups, size]), n_groups, size, 1.0, 0.5)
    model = BinomialMixedClassifier("within + between + (within | g)")
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            analysis = analyze(model.fit(table, table.y), table, table.y)
        except SeparationError:
            return {"refused": 1}
        row = dict(zip(NAMES, covers(wald := analysis.coefficients(), TRUTH), strict=True))
        row |= {"refused": 0, "warned": len(caught) > 0}
        if seed < N_PROFILED and len(table) <= 4000 and not caught:
            profile = analysis.coefficients("profile")
            widths = (wald.conf_high - wald.conf_low) / (profile.conf_high - profile.conf_low)
            row["widest"] = widths.max()
    return row


def beta_binomial(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = draw(rng, n_rows, 1, 0.0, 0.0)
    X, p, precision = table[NAMES[1:]], table.p.to_numpy(), 1 / RHO - 1
    y = counts(rng.binomial(20, rng.beta(p * precision, (1 - p) * precision)), trials=20)
    analysis = analyze(BetaBinomialClassifier().fit(X, y), X, y)
    row = dict(zip(NAMES, covers(analysis.coefficients(), TRUTH), strict=True))
    return row | {"rho, profile": covers(analysis.correlation(), RHO)[0]}


def calibration(seed):
    """The slope and intercept of new groups' true probabilities on the predicted log odds.

    There are many groups, since noise in any model's coefficients flattens that slope.
    """
    rng = np.random.default_rng(seed)
    table, new = draw(rng, 1000, 10, 2.0, 0.0), draw(rng, 3000, 1, 2.0, 0.0)
    model = BinomialMixedClassifier("within + between + (1 | g)").fit(table, table.y)
    new, row = new.assign(g=-1), {}
    ways = {"averaged": model.decision_function(new), "at zero": model.predict_linear(new)}
    for name, log_odds in ways.items():
        line = BinomialGLMClassifier().fit(log_odds[:, None], new.p, np.ones(len(new)))
        row |= {f"{name}: slope": line.coef_[0, 0], f"{name}: intercept": line.intercept_[0]}
    return row


if __name__ == "__main__":
    repeats, n_jobs = (int(v) for v in [*sys.argv[1:], *[2000, -1][len(sys.argv) - 1 :]])
    warnings.simplefilter("error")

    def mean(simulate, *arguments, count=repeats):
        jobs = (delayed(simulate)(*arguments, seed) for seed in range(count))
        table = pd.DataFrame(Parallel(n_jobs)(jobs)).astype(float)
        return table.mean().round(3).to_dict() | table.filter(["widest"]).max().round(2).to_dict()

    print(f"Coverage of 95% intervals, in {repeats} data sets each")
    for n_groups, size in SLOPE_DESIGNS:
        print(f"{n_groups} groups of {size}, slopes: {mean(slopes, n_groups, size)}", flush=True)
    for name, design in DESIGNS.items():
        print(f"{name}: {mean(mixed, design)}", flush=True)
    for n_rows in (30, 100):
        print(f"beta-binomial, {n_rows} rows: {mean(beta_binomial, n_rows)}", flush=True)
    print(f"Calibration in {repeats // 25} data sets: {mean(calibration, count=repeats // 25)}")
