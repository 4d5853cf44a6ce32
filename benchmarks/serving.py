"""Sampling weights, raw tables, contributions and export, beside what a user would call."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from skbinom import BinomialGLMClassifier

from .race import Race

LEVELS = {"region": 12, "job": 5}
NUMBERS = [f"x{j}" for j in range(6)]


def applicants(n):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, len(NUMBERS))), columns=NUMBERS)
    eta = X.to_numpy() @ rng.normal(0, 0.3, len(NUMBERS)) - 1
    for name, count in LEVELS.items():
        codes = rng.integers(0, count, n)
        X[name] = pd.Categorical.from_codes(codes, [f"level {k:02}" for k in range(count)])
        eta += rng.normal(0, 0.3, count)[codes]
    return X, 1 * (rng.random(n) < expit(eta)), rng.lognormal(size=n)


def glum(**options):
    return GeneralizedLinearRegressor(
        family="binomial", alpha=0, drop_first=True, gradient_tol=1e-8, **options
    )


def races(quick):
    for n in (1000, 100_000)[: 1 if quick else None]:
        yield from at_size(*applicants(n))


def at_size(X, y, weights):
    size, numbers, table = f"{len(y):,} rows", X[NUMBERS].to_numpy(), X.assign(y=y)
    with_ones, formula = np.c_[np.ones(len(y)), numbers], "y ~ " + " + ".join(X)

    def sandwich_by_glum():
        """Its errors carry a small-sample factor, and so differ in the third digit."""
        model = glum().fit(numbers, y, sample_weight=weights)
        return model.std_errors(numbers, y, sample_weight=weights, expected_information=True)

    yield Race(
        f"Sampling weights, fit and sandwich, {size}",
        lambda: BinomialGLMClassifier().fit(numbers, y, weights).std_errors_,
        {
            "statsmodels": lambda: (
                GLM(y, with_ones, Binomial(), var_weights=weights).fit(cov_type="HC0").bse
            ),
            "glum": sandwich_by_glum,
        },
        2,
    )
    yield Race(
        f"Raw table, fit and predict, {size}",
        lambda: BinomialGLMClassifier().fit(X, y).predict_proba(X)[:, 1],
        {
            "statsmodels": lambda: smf.logit(formula, table).fit(disp=0).predict(X),
            "glum": lambda: glum().fit(X, y).predict(X),
        },
        2,
    )

    # No peer has this method, so each makes it from its own predictions or model matrix.
    ours, theirs = BinomialGLMClassifier().fit(X, y), glum().fit(X, y)
    names = np.array(theirs.term_names_)
    means = np.c_[numbers, pd.get_dummies(X[list(LEVELS)], drop_first=True)].mean(axis=0)
    by_term = theirs.coef_[:, None] * (names[:, None] == np.array(X.columns))

    def contributions_from_glum():
        z = pd.get_dummies(X, drop_first=True, dtype=float).to_numpy()
        shares = pd.DataFrame(z @ by_term - means @ by_term, X.index, X.columns)
        return shares.assign(baseline=theirs.intercept_ + means @ theirs.coef_)

    yield Race(
        f"Contributions, {size}",
        lambda: ours.contributions(X),
        {"glum's coefficients on pandas' dummies": contributions_from_glum},
        2,
    )
    plain, peer = BinomialGLMClassifier().fit(numbers, y), glum().fit(numbers, y)
    yield Race(
        f"Export and predict, {size}",
        lambda: plain.to_sklearn().predict_proba(numbers)[:, 1],
        {"glum's predict, with no export": lambda: peer.predict(numbers)},
        1,
    )
