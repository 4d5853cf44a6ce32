"""Cross-validated paths, and the scorers."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import glum
import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit

from skbinom import BinomialGLMClassifier, BinomialGLMClassifierCV, metrics

from . import problems
from .fits import fitting
from .race import Race, Timed

ALPHAS = np.geomspace(0.1, 1e-4, 20)


def glmnet(X, y, alphas, l1_ratio=1, folds=None, standardize=False, thresh=1e-7):
    """R's glmnet, or with folds cv.glmnet, timed inside R."""
    arrays = {"y": y, "alphas": alphas} | ({} if folds is None else {"folds": folds + 1})
    if sparse.issparse(X):
        columns = X.tocsc()
        arrays |= {name: getattr(columns, name) for name in ("data", "indices", "indptr")}
    else:
        arrays["X"] = X
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.asarray(array, dtype=float).tofile(Path(folder) / name)
        options = map(str, (l1_ratio, standardize, thresh))
        command = ["Rscript", Path(__file__).with_name("glmnet.R"), folder, *options]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *coefficients = map(float, printed.split())
    return Timed(seconds, np.array(coefficients))


def paths(X, y, l1_ratio, alphas=ALPHAS, label=None, target=3):
    """Five folds and twenty penalties. The peers keep their default, looser, tolerances."""
    folds, is_sparse = np.arange(len(y)) % 5, sparse.issparse(X)
    cv = PredefinedSplit(folds)
    # On text, saga is far behind liblinear and takes minutes.
    solvers = ["liblinear", "saga"][: 2 - is_sparse] if l1_ratio else ["lbfgs", "newton-cholesky"]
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
        for solver in solvers
    }
    if not is_sparse:
        options = {"alphas": alphas, "l1_ratio": l1_ratio, "cv": cv}
        peers["glum"] = fitting(
            glum.GeneralizedLinearRegressorCV(family="binomial", **options), X, y
        )
    name = f"{'Lasso' if l1_ratio else 'Ridge'} CV, {label or f'{X.shape[0]:,} x {X.shape[1]}'}"
    yield Race(name, ours, peers, target)
    if shutil.which("Rscript"):
        peer = {"cv.glmnet": lambda: glmnet(X, y, alphas, l1_ratio, folds)}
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
