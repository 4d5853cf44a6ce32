"""A simulated table with every kind of variable."""

import numpy as np
import pandas as pd
from scipy.special import expit

from skbinom import BinomialGLMClassifier, analyze

NUMBERS = ["estimate", "std_error", "conf_low", "conf_high"]

_rng, _N = np.random.default_rng(0), 1200
X = pd.DataFrame(
    {
        "age": _rng.integers(18, 90, _N),
        "band": _rng.integers(1, 4, _N),
        "flag": _rng.random(_N) < 0.4,
        "arm": _rng.choice(list("abc"), _N),
        "dose": _rng.lognormal(0.5, 0.6, _N),
        "site": _rng.integers(0, 12, _N),
    }
)
y = 1 * (_rng.random(_N) < expit(0.03 * X.age - 0.6 * X.band + X.flag + np.log(X.dose) - 1))


def fitted(formula, **options):
    return BinomialGLMClassifier(formula=formula, **options).fit(X, y)


def analysed(formula, **options):
    return analyze(fitted(formula), X, y, **options)


def risk(model, rows=slice(None), **changes):
    return model.predict_proba(X.assign(**changes)[rows])[:, 1].mean()
