"""How often 95% intervals cover the truth: ``python -m benchmarks.coverage``. All is seeded."""

import warnings

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from joblib import Parallel, delayed
from scipy import special
from sklearn.tree import DecisionTreeClassifier

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    ResampledClassifier,
    SeparationWarning,
    analyze,
    bootstrap,
    metrics,
)

SLOPES = np.array([1.0, -0.5, 0.0])


def draw(n, intercept, seed, slopes=SLOPES):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, len(slopes)))
    return X, (rng.random(n) < special.expit(intercept + X @ slopes)).astype(int)


def covers(table):
    """For each slope: whether the interval covers it, then the estimate of the first."""
    rows = table.iloc[1:]
    return [*(rows.conf_low.le(SLOPES) & rows.conf_high.ge(SLOPES)), rows.estimate.iloc[0]]


def small_sample(seed):
    X, y = draw(30, -1.0, seed)
    if y.sum() < 2:
        return {}
    with warnings.catch_warnings(category=SeparationWarning, action="ignore"):
        plain = analyze(BinomialGLMClassifier().fit(X, y), X, y)
    firth = analyze(FirthLogisticRegression().fit(X, y), X, y)
    fits = {"maximum likelihood": plain, "Firth": firth}
    return {
        f"{name}, {method}": covers(analysis.coefficients(method))
        for name, analysis in fits.items()
        for method in ("wald", "profile")
    }


def after_smote(seed):
    X, y = draw(1000, -3.5, seed)
    sampler, model = SMOTE(random_state=seed), BinomialGLMClassifier()
    resampled = bootstrap(
        ResampledClassifier(model, sampler),
        X,
        y,
        n_resamples=200,
        random_state=seed,
        progress=False,
    )
    return {
        "no sampler, Wald": covers(model.fit(X, y).summary().table),
        "SMOTE, Wald": covers(model.fit(*sampler.fit_resample(X, y)).summary().table),
        "SMOTE, bootstrap": covers(resampled.coefficients()),
    }


def decisions(seed):
    """Sensitivity and specificity on new data, of resampling and of moving the threshold."""
    (X, y), (X_new, y_new) = draw(2000, -3.5, seed), draw(50_000, -3.5, seed + 10**6)
    samplers = {
        "none": None,
        "SMOTE": SMOTE(random_state=seed),
        "up": RandomOverSampler(random_state=seed),
        "down": RandomUnderSampler(random_state=seed),
    }
    learners = {
        "logistic": BinomialGLMClassifier(),
        "full-grown tree": DecisionTreeClassifier(random_state=seed),
    }
    rows = {}
    for learner, estimator in learners.items():
        for name, sampler in samplers.items():
            model = ResampledClassifier(estimator, sampler).fit(X, y)
            p = model.predict_proba(X_new)[:, 1]
            flagged = p > (y.mean() if sampler is None else model.threshold_)
            rates = [flagged[y_new == 1].mean(), 1 - flagged[y_new == 0].mean()]
            rows[f"{learner}, {name}"] = [*rates, metrics.auroc(y_new, p)]
    return rows


def report(title, simulate, repeats, columns):
    results = [r for r in Parallel(n_jobs=-1)(delayed(simulate)(s) for s in range(repeats)) if r]
    means = {name: np.mean([result[name] for result in results], axis=0) for name in results[0]}
    print(f"\n{title}, {len(results)} data sets")
    print(pd.DataFrame(means, columns).T.round(3).to_string(), flush=True)


if __name__ == "__main__":
    coverage = [*(f"covers {slope:g}" for slope in SLOPES), "mean estimate of 1"]
    report("30 rows with about 10 events", small_sample, 2000, coverage)
    report("1,000 rows with about 50 events", after_smote, 200, coverage)
    report(
        "2,000 rows with about 100 events", decisions, 50, ["sensitivity", "specificity", "auroc"]
    )
