"""The solver of ridge, lasso and elastic net, against the conditions that define its optimum."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from skbinom import BinomialGLMClassifier, BinomialGLMClassifierCV, BoundaryWarning, datasets
from skbinom._core.optimize.objective import Point
from skbinom._core.penalized import hessians
from skbinom._core.penalized.expansion import bfgs

from .test_large_data import peak


def violation(model, X, y):
    """The worst breach of the optimality conditions, as a share of alpha."""
    X = X.toarray() if sparse.issparse(X) else X
    sd, tails = X.std(axis=0), model.link_.tails(model.predict_linear(X))
    score, varies = np.where(y, tails.rise, -tails.fall), sd > 0
    b, lasso = (model.coef_[0] * sd)[varies], model.alpha * model.l1_ratio
    slope = (score @ (X - X.mean(axis=0)))[varies] / sd[varies] / len(y) - (model.alpha - lasso) * b
    gaps = np.where(b != 0, np.abs(slope - lasso * np.sign(b)), np.abs(slope) - lasso)
    return max(gaps.max(), abs(score.mean())) / model.alpha


def texts(n=500):
    rng = np.random.default_rng(1)
    cells = np.repeat(np.arange(n), 15), rng.zipf(1.2, 15 * n) % 2000
    X = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(15 * n), cells)))
    return X, rng.random(n) < special.expit(X @ rng.normal(0, 3, X.shape[1]))


def rare_events():
    rng = np.random.default_rng(3)
    return sparse.csr_array(1.0 * (rng.random((800, 1500)) < 0.004)), np.arange(800) % 70 == 0


def splines():
    X, y = datasets.make_binomial(250, 12, signal=2, random_state=0)
    return SplineTransformer().fit_transform(np.exp(X).round(1)), y


def products():
    X, y = datasets.make_binomial(400, 5, signal=2, random_state=0)
    return PolynomialFeatures(3, include_bias=False).fit_transform(
        X + np.array([2000, 50, 5, 0, 0])
    ), y


def sparse_products():
    (X, y), words = products(), texts(400)[0]
    return sparse.hstack([X, words], format="csr"), y


def wide():
    return datasets.make_binomial(60, 2500, signal=3, random_state=0)


@pytest.mark.parametrize("problem", [texts, rare_events, splines, products, sparse_products, wide])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(3e-3, 1), (1e-4, 1), (0.05, 0.005), (1e-3, 0)])
def test_hard_designs_reach_the_optimum(problem, alpha, l1_ratio):
    X, y = problem()
    model = BinomialGLMClassifier(alpha=alpha, l1_ratio=l1_ratio).fit(X, y)
    assert model.converged_ and model.n_iter_ < 40
    assert violation(model, X, y) < 1e-5


@pytest.mark.parametrize("link", ["probit", "cloglog", "cauchit"])
def test_other_links_on_text(link):
    X, y = texts()
    assert violation(BinomialGLMClassifier(link, alpha=0.01, l1_ratio=1).fit(X, y), X, y) < 1e-5


@pytest.mark.parametrize("max_iter", range(1, 14, 2))
def test_converged_means_that_the_conditions_hold(max_iter, recwarn):
    X, y = rare_events()
    model = BinomialGLMClassifier(alpha=3e-3, l1_ratio=1, max_iter=max_iter).fit(X, y)
    assert model.converged_ != any(w.category is ConvergenceWarning for w in recwarn)
    assert not model.converged_ or violation(model, X, y) < 1e-5


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sparse_and_dense_columns_give_one_answer(fit_intercept):
    X, y = texts()
    model = BinomialGLMClassifier(alpha=0.03, l1_ratio=0.7, fit_intercept=fit_intercept)
    expected = model.fit(X.toarray(), y).coef_
    assert_allclose(model.fit(X, y).coef_, expected, atol=1e-6)


def test_a_path_on_text_is_close_to_separate_fits():
    X, y = texts()
    model = BinomialGLMClassifierCV(l1_ratio=0.9, cv=3).fit(X, y)
    for k in (5, 20):
        single = BinomialGLMClassifier(alpha=model.alphas_[k], l1_ratio=0.9).fit(X, y)
        eta = X @ model.coef_path_[k] + model.intercept_path_[k]
        # Sweeps leave a path's linear predictor good to about three digits.
        assert np.std(eta - single.predict_linear(X)) < 1e-3


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_wild_value_that_the_subsample_misses(l1_ratio):
    X, y = datasets.make_binomial(60_000, 12, random_state=0)
    model = BinomialGLMClassifier(alpha=1e-3, l1_ratio=l1_ratio, standardize=False)
    slopes, row = model.fit(X, y).coef_[0], np.flatnonzero(y == 0)[3]
    X[row, 0] = -1e9 * np.sign(slopes[0])
    assert_allclose(model.fit(X, y).coef_[0], slopes, atol=1e-3)
    X[row, 0] *= -1
    assert abs(model.fit(X, y).coef_[0, 0]) < 1e-6


def factors(n, levels):
    rng = np.random.default_rng(0)
    codes = {"wide": rng.zipf(1.1, n) % levels, "narrow": rng.integers(0, 4, n)}
    X = pd.DataFrame({name: pd.Categorical(c) for name, c in codes.items()})
    X["x"] = rng.normal(size=n) * 10
    eta = rng.normal(size=levels)[codes["wide"]] + 0.3 * codes["narrow"] + X.x / 10
    return X, rng.random(n) < special.expit(eta - 1)


@pytest.mark.parametrize("levels", [6, 300])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_every_level_has_a_coefficient_and_only_numbers_are_standardised(levels, l1_ratio):
    X, y = factors(2000, levels)
    model = BinomialGLMClassifier(alpha=1e-3, l1_ratio=l1_ratio).fit(X, y)
    one_hot = pd.get_dummies(X[["wide", "narrow"]], dtype=float).assign(x=X.x / X.x.std(ddof=0))
    expected = BinomialGLMClassifier(alpha=1e-3, l1_ratio=l1_ratio, standardize=False)
    assert_allclose(model.coef_[0, :-1], expected.fit(one_hot, y).coef_[0, :-1], atol=1e-7)


def test_slopes_by_level_do_not_depend_on_the_numbers_units():
    X, y = factors(500, 6)
    model = BinomialGLMClassifier(alpha=0.02, formula="narrow + narrow:x")
    expected, scaled = model.fit(X, y).predict_linear(X), X.assign(x=1000 * X.x)
    assert_allclose(model.fit(scaled, y).predict_linear(scaled), expected, atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_ten_times_the_levels_take_less_than_twice_the_memory(l1_ratio):
    model = BinomialGLMClassifier(alpha=1e-4, l1_ratio=l1_ratio)
    few, many = factors(40_000, 400), factors(40_000, 4000)
    model.fit(*many)
    assert peak(lambda: model.fit(*many)) < 2 * peak(lambda: model.fit(*few))


def test_the_lasso_takes_one_of_two_equal_columns(small):
    X, y = small
    model = BinomialGLMClassifier(alpha=0.01, l1_ratio=1).fit(X.repeat(2, axis=1), y)
    assert not model.coef_[0, 1::2].any()


def test_the_updated_curvature_explains_the_change_in_the_gradient():
    before = Point(np.zeros(3), 0.0, np.array([1.0, 2.0, -1.0]), np.diag([1.0, 2.0, 3.0]))
    after = Point(np.array([0.5, 0.5, -0.2]), 0.0, np.array([0.1, 0.3, 0.0]))
    updated = bfgs(before, after)
    assert_allclose(updated @ after.theta, before.gradient - after.gradient)
    assert np.linalg.eigvalsh(updated).min() > 0


def test_ridge_needs_no_compiler(monkeypatch, small):
    monkeypatch.delattr(hessians, "_loops")
    assert BinomialGLMClassifierCV().fit(*small).converged_


@pytest.mark.parametrize("link", ["log", "identity"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_fit_on_a_links_boundary_converges(link, l1_ratio):
    X, y = np.arange(12.0)[:, None], np.array([0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1, 1])
    model = BinomialGLMClassifier(link, alpha=1e-7, l1_ratio=l1_ratio).fit(X, y)
    assert model.converged_ and model.on_boundary_
    with pytest.warns(BoundaryWarning):
        plain = BinomialGLMClassifier(link).fit(X, y)
    assert_allclose(model.coef_, plain.coef_, rtol=1e-5)


def test_a_path_through_collinear_columns_that_separate_converges():
    X, _ = datasets.make_binomial(120, 5, random_state=0)
    y = X[:, 0] + X[:, 1] ** 2 > 1
    X = PolynomialFeatures(include_bias=False).fit_transform(X + np.array([2000, 300, 50, 5, 0]))
    assert BinomialGLMClassifierCV(l1_ratio=1, cv=3).fit(X, y).score(X, y) > 0.95
