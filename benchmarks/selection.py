"""Cross-validated paths, and the scorers."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import glum
import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit

from skbinom import BinomialGLMClassifier, BinomialGLMClassifierCV, metrics

from . import problems
from .fits import fitting
from .race import Race, Timed


def cv_glmnet(l1_ratio, **arrays):
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.astype(float).tofile(Path(folder) / name)
        command = ["Rscript", Path(__file__).with_name("glmnet.R"), folder, str(l1_ratio)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *coefficients = map(float, printed.split())
    return Timed(seconds, coefficients)


def paths(X, y, l1_ratio):
    """Five folds and twenty penalties. The peers keep their default, looser, tolerances."""
    alphas, folds = np.geomspace(0.1, 1e-4, 20), np.arange(len(y)) % 5
    cv = PredefinedSplit(folds)
    ours = fitting(
        BinomialGLMClassifierCV(alphas=alphas, l1_ratio=l1_ratio, cv=cv, standardize=False), X, y
    )
    peers = {
        f"scikit-learn {solver}": fitting(
            LogisticRegressionCV(
                Cs=1 / (alphas * len(y) * 0.8),
                l1_ratios=[l1_ratio],
                cv=cv,
                solver=solver,
                scoring="neg_log_loss",
                use_legacy_attributes=False,
            ),
            X,
            y,
        )
        for solver in (["saga"] if l1_ratio else ["lbfgs", "newton-cholesky"])
    }
    peers["glum"] = fitting(
        glum.GeneralizedLinearRegressorCV(
            family="binomial", alphas=alphas, l1_ratio=l1_ratio, cv=cv
        ),
        X,
        y,
    )
    name = f"{'Lasso' if l1_ratio else 'Ridge'} CV, {X.shape[0]:,} x {X.shape[1]}"
    yield Race(name, ours, peers, 3)
    if shutil.which("Rscript"):
        peer = {"cv.glmnet": lambda: cv_glmnet(l1_ratio, X=X, y=y, alphas=alphas, folds=folds + 1)}
        yield Race(f"{name}, against R", ours, peer, 1)


def path_races(quick):
    for n, p in [(891, 8), (20_000, 50)][: 1 if quick else None]:
        for l1_ratio in (0, 1):
            yield from paths(*problems.correlated(n, p), l1_ratio)


def scorer_races(quick):
    """Each side scores its own fitted estimator, prediction included."""
    counterparts = {
        "deviance": "neg_log_loss",
        "auroc": "roc_auc",
        "hosmer_lemeshow": "neg_brier_score",
    }
    for n in [200, 1_000_000][: 1 if quick else None]:
        X, y = problems.correlated(n, 8)
        ours, theirs = BinomialGLMClassifier().fit(X, y), LogisticRegression(C=np.inf).fit(X, y)
        for name, counterpart in counterparts.items():
            scorer, peer = metrics.SCORERS[name], get_scorer(counterpart)
            yield Race(
                f"{name} scorer, {n:,} rows",
                lambda scorer=scorer, data=(ours, X, y): scorer(*data),
                {f"scikit-learn {counterpart}": lambda peer=peer, data=(theirs, X, y): peer(*data)},
                3,
                exact=lambda: None,
            )
