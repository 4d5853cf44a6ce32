"""The remaining public features, each beside what a user would otherwise call."""

import firthmodels
import numpy as np
import pandas as pd
import statsmodels.api as sm
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from scipy import special
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score, roc_curve
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils import resample

from skbinom import (
    BinomialGLMClassifier,
    ResampledClassifier,
    aggregate,
    analyze,
    bootstrap,
    detect_separation,
    metrics,
)
from skbinom.model_selection import StepwiseSelector, out_of_fold_proba

from . import problems
from .fits import logistic
from .race import Race


def logit(X, y, **options):
    return sm.Logit(y, sm.add_constant(X), check_rank=False).fit(disp=0, **options)


def backward_by_aic(X, y):
    kept, best = list(range(X.shape[1])), logit(X, y).aic
    while True:
        aic, column = min((logit(X[:, [k for k in kept if k != j]], y).aic, j) for j in kept)
        if aic >= best:
            return np.isin(np.arange(X.shape[1]), kept)
        kept.remove(column)
        best = aic


def races(quick):
    for n in (1000, 50_000)[: 1 if quick else None]:
        yield from at_size(*problems.correlated(n, 10))


def at_size(X, y):
    ours, theirs, folds = BinomialGLMClassifier(), logistic("newton-cholesky"), KFold(5)
    cluster, p = np.arange(len(y)) % 100, ours.fit(X, y).predict_proba(X)[:, 1]
    coarse = pd.DataFrame(X[:, :4].round())

    def analysis():
        return analyze(ours.fit(X, y), X, y)

    def clustered():
        fit = logit(X, y, cov_type="cluster", cov_kwds={"groups": cluster})
        return np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])

    def refits():
        """The optimism of skbinom's measures, but for the calibration intercept."""
        for seed in range(20):
            drawn = resample(X, y, random_state=seed)
            theirs.fit(*drawn)
            for rows, labels in (drawn, (X, y)):
                proba = theirs.predict_proba(rows)[:, 1]
                roc_auc_score(labels, proba)
                brier_score_loss(labels, proba)
                log_loss(labels, proba)
                logistic("newton-cholesky").fit(special.logit(proba)[:, None], labels)

    jobs = {
        "Fit and cluster-robust errors": (
            lambda: analysis().coefficients(cluster=cluster, cov="HC1"),
            "statsmodels",
            clustered,
        ),
        "Fit and drop1": (
            lambda: analysis().drop1().statistic,
            "statsmodels, in a loop",
            lambda: (
                2
                * (
                    logit(X, y).llf
                    - np.array([logit(np.delete(X, j, 1), y).llf for j in range(10)])
                )
            ),
        ),
        "Fit and marginal effects": (
            lambda: analysis().marginal_effects().iloc[:, :6],
            "statsmodels",
            lambda: logit(X, y).get_margeff().summary_frame(),
        ),
        "Stepwise by AIC": (
            lambda: StepwiseSelector(ours).fit(X, y).support_,
            "statsmodels, in a loop",
            lambda: backward_by_aic(X, y),
        ),
        "detect_separation": (
            lambda: 1 + detect_separation(X, y).separated,
            "firthmodels",
            lambda: 1 + firthmodels.detect_separation(X, y).separation,
        ),
        "out_of_fold_proba": (
            lambda: out_of_fold_proba(ours, X, y, cv=folds),
            "scikit-learn",
            lambda: cross_val_predict(theirs, X, y, cv=folds, method="predict_proba")[:, 1],
        ),
        "threshold_table": (
            lambda: metrics.threshold_table(y, p).to_numpy()[::-1, 1],
            "scikit-learn",
            lambda: roc_curve(y, p, drop_intermediate=False)[1],
        ),
        "aggregate": (
            lambda: len(aggregate(coarse, y)[1]),
            "pandas",
            lambda: len(
                coarse.assign(y=y).groupby(list(coarse), sort=False).y.agg(["sum", "size"])
            ),
        ),
        "bootstrap, 20 refits": (
            lambda: (
                bootstrap(ours, X, y, n_resamples=20, random_state=0, progress=False).n_failed
                or None
            ),
            "scikit-learn, in a loop",
            refits,
        ),
    }
    for sampler in (RandomOverSampler(random_state=0), SMOTE(random_state=0)):
        jobs[f"Fit after {type(sampler).__name__}"] = (
            lambda sampler=sampler: ResampledClassifier(ours, sampler).fit(X, y).estimator_.coef_,
            "imbalanced-learn",
            lambda sampler=sampler: make_pipeline(sampler, theirs).fit(X, y)[-1].coef_,
        )
    for name, (call, peer, peer_call) in jobs.items():
        yield Race(f"{name}, {len(y):,} rows", call, {peer: peer_call}, 2)
