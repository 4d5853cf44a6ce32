"""Draws time against rows and columns: ``python -m benchmarks.scaling figure.png``."""

import sys
import warnings

import matplotlib.pyplot as plt
from threadpoolctl import ThreadpoolController

from skbinom import BinomialGLMClassifier, FirthLogisticRegression

from . import problems
from .fits import firth_peer, fitting, logistic
from .race import Entry

MODELS = {
    "BinomialGLMClassifier": (BinomialGLMClassifier(), "C0o-"),
    "scikit-learn, newton-cholesky": (logistic("newton-cholesky"), "C0o:"),
    "FirthLogisticRegression": (FirthLogisticRegression(), "C1s-"),
    "firthmodels, Numba": (firth_peer("numba"), "C1s:"),
}
PANELS = {
    "Rows, with 20 columns": {n: (n, 20) for n in (10**3, 10**4, 10**5, 10**6)},
    "Columns, with 30,000 rows": {p: (30_000, p) for p in (5, 20, 80, 320)},
}


def seconds(model, X, y):
    entry = Entry("", fitting(model, X, y))
    for _ in range(2):
        entry.run(ThreadpoolController(), 0.2)
    return entry.best


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    figure, axes = plt.subplots(1, 2, figsize=(8.4, 3.8), sharey=True, layout="constrained")
    for ax, (label, shapes) in zip(axes, PANELS.items(), strict=True):
        data = [problems.correlated(*shape) for shape in shapes.values()]
        for name, (model, style) in MODELS.items():
            ax.loglog(list(shapes), [seconds(model, *each) for each in data], style, label=name)
        ax.set_xlabel(label)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Seconds to fit")
    axes[0].legend(frameon=False, fontsize="small")
    figure.savefig(sys.argv[1], dpi=110)
