"""Small made-up tables with the troubles of real ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.special import expit
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    SeparationWarning,
    SmallSetsWarning,
    detect_separation,
)

from .test_large_data import peak

pytestmark = pytest.mark.filterwarnings("ignore::skbinom.SeparationWarning")


def assert_solves_firths_equations(model, X, y):
    """In standard errors, on an orthonormal basis of the kept columns."""
    X = X.toarray() if sparse.issparse(X) else np.asarray(X)
    eta, kept = model.decision_function(X), X[:, ~model.aliased_]
    p, Q = expit(eta), linalg.qr(np.c_[np.ones(len(y)), kept], mode="economic")[0]
    U, s, Vt = linalg.svd(Q * np.sqrt(p * expit(-eta))[:, None], full_matrices=False)
    score = y - p + np.square(U).sum(axis=1) * (0.5 - p)
    assert model.converged_
    assert_allclose(Vt @ (score @ Q) / s, 0, atol=1e-5)


def skewed(seed, n=150):
    """Counts, amounts and flags, whose splines have nearly empty and dependent columns."""
    rng = np.random.default_rng(seed)
    columns = rng.poisson(1, n), rng.lognormal(0, 2, n), rng.random(n) < 0.3, rng.integers(0, 9, n)
    X = np.column_stack([*columns, rng.normal(1990, 8, n).round()])
    return X, 1 * (rng.random(n) < expit(X[:, 0] - 1.5))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("step", [SplineTransformer(), PolynomialFeatures(3)], ids=repr)
def test_splines_and_products_fit_and_the_firth_fallback_is_flac(step, seed):
    X, y = skewed(seed)
    X = step.fit_transform(X)
    assert_solves_firths_equations(FirthLogisticRegression().fit(X, y), X, y)
    model = BinomialGLMClassifier().fit(X, y)
    assert model.converged_
    if model.separated_:
        model.set_params(on_separation="firth").fit(X, y)
        assert model.converged_
        assert_array_equal(model.coef_, FirthLogisticRegression(correction="flac").fit(X, y).coef_)


def test_a_dependency_that_builds_up_over_many_columns_is_found():
    rng = np.random.default_rng(0)
    # No column is near the span of those before it, yet the least singular value is 1e-18.
    Z = rng.normal(size=(2000, 60))
    X, y = Z @ (2 * np.eye(60) - np.tri(60).T), rng.random(2000) < expit(Z[:, 0])
    model = BinomialGLMClassifier().fit(X, y)
    assert model.aliased_.sum() == 1
    assert np.abs(model.coef_).max() < 1e7
    assert_allclose((y - model.predict_proba(X)[:, 1]) @ X, 0, atol=1e-4)


@pytest.mark.parametrize("widened", [False, True])
def test_single_precision_columns_are_judged_by_their_own_precision(widened):
    rng = np.random.default_rng(0)
    shares, years = rng.dirichlet([2, 3, 4], 500), rng.integers(2000, 2004, 500)
    X, y = np.c_[shares, years, years**2], rng.random(500) < expit(3 * shares[:, 0] - 1)
    narrow = X.astype(np.float32)
    model = BinomialGLMClassifier().fit(narrow.astype(float) if widened else narrow, y)
    # Years and their squares are exact in single precision, and stay.
    assert_array_equal(model.aliased_, [False, False, True, False, False])
    expected = BinomialGLMClassifier().fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(X.round(5)), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_baseline_level_of_one_row_stays_finite(seed):
    rng = np.random.default_rng(seed)
    level, x = np.r_[0, rng.integers(1, 5, 1499)], rng.normal(size=1500)
    X, y = np.c_[x, np.eye(5)[level, 1:]], rng.random(1500) < expit(2 * x - 4)
    y[0] = True
    assert_solves_firths_equations(FirthLogisticRegression().fit(X, y), X, y)
    assert np.abs(BinomialGLMClassifier().fit(X, y).coef_).max() < 15


def test_the_warning_names_only_the_columns_that_matter():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 40))).add_prefix("noise")
    table["site"], y = rng.choice(list("abcd"), 400), rng.random(400) < 0.4
    X = pd.get_dummies(table)
    # The last level is the one that aliasing drops.
    with pytest.warns(SeparationWarning, match="separated by site_d:"):
        BinomialGLMClassifier().fit(X, y & ~X.site_d)
    with pytest.warns(SeparationWarning, match="separated by a combination of noise3, noise7:"):
        BinomialGLMClassifier().fit(X, X.noise3 > X.noise7)
    with pytest.warns(SeparationWarning, match=r"separated by site\b"):
        BinomialGLMClassifier().fit(table, y & ~X.site_a)


def test_separation_within_separation_is_found_layer_by_layer():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (600, 5)).astype(float)
    first, second = X[:, 0] - X[:, 1], X[:, 2] + X[:, 3]
    y = np.where(first != 0, first > 0, np.where(second != 0, second > 0, rng.random(600) < 0.5))
    found = detect_separation(X, y)
    assert found.kind == "quasi-complete"
    assert_array_equal(found.direction, [0, 1, -1, 1, 1, 0])


def many_levels(n_rows, n_levels):
    rng = np.random.default_rng(0)
    level = np.r_[np.arange(n_levels), rng.zipf(1.3, n_rows - n_levels) % n_levels]
    x = rng.normal(size=(n_rows, 2))
    y = rng.random(n_rows) < expit(x[:, 0] - 1 + rng.normal(0, 0.5, n_levels)[level])
    return x, level, y


def one_hot(x, level):
    dummies = sparse.csr_array((np.ones(len(level)), (np.arange(len(level)), level)))
    return sparse.hstack([x[:, :1], dummies, x[:, 1:]], format="csr")


@pytest.mark.parametrize(
    "model",
    [BinomialGLMClassifier(on_separation=choice) for choice in ("prior", "firth", "limit")],
    ids=["prior", "flac", "limit"],
)
def test_an_eliminated_factor_gives_the_dense_fit(model):
    x, level, y = many_levels(3000, 210)
    X = one_hot(x, level)
    # The last column is constant within levels, and so aliased only with them.
    X = sparse.hstack([X, level[:, None] % 7], format="csr")
    dense = model.fit(X.toarray(), y).summary().table
    assert_array_equal(np.flatnonzero(model.fit(X, y).aliased_), [210, 212])
    assert_allclose(model.summary().table, dense, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("on_separation", ["prior", "firth"])
@pytest.mark.parametrize("coded", [False, True])
def test_thousands_of_levels_take_memory_in_proportion(coded, on_separation):
    x, level, y = many_levels(30_000, 6000)
    X = pd.DataFrame({"x": x[:, 0], "level": pd.Categorical(level)}) if coded else one_hot(x, level)
    model = BinomialGLMClassifier(on_separation=on_separation)
    assert peak(lambda: model.fit(X, y)) < 6000**2
    assert model.converged_ and model.separated_
    assert model.coef_[0, 0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("step", [SplineTransformer(), PolynomialFeatures(3)], ids=repr)
def test_collinear_columns_beside_a_wide_factor(step):
    X, y = skewed(0, 1500)
    X = one_hot(step.fit_transform(X), np.arange(1500) % 220)
    assert_solves_firths_equations(FirthLogisticRegression().fit(X, y), X, y)
    with pytest.warns(SmallSetsWarning, match="6.8 to a set"):
        assert BinomialGLMClassifier().fit(X, y).converged_
    assert BinomialGLMClassifier(on_separation="firth").fit(X, y).converged_


def with_a_wild_value(n_rows, value):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, 8))
    y = rng.random(n_rows) < expit(X[:, 0])
    X[np.flatnonzero(~y)[5], 0] = value
    return X, y


@pytest.mark.parametrize("value", [1e12, -1e12, 99999])
@pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])
def test_a_missing_value_code_does_not_stall_a_large_fit(estimator, value):
    model = estimator().fit(*with_a_wild_value(40_000, value))
    assert model.converged_ and not model.separated_
    assert model.n_iter_ < 150


def test_the_cauchit_link_gives_up_on_an_outlier():
    X, y = with_a_wild_value(10_000, 9999)
    tame = X[:, 0] < 9999
    model = BinomialGLMClassifier("cauchit")
    assert_allclose(model.fit(X, y).coef_, model.fit(X[tame], y[tame]).coef_, atol=0.01)


@pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])
def test_more_columns_than_rows_are_refused_when_they_are_many(estimator):
    X = sparse.random_array((600, 1001), density=0.01, rng=np.random.default_rng(0))
    with pytest.raises(ValueError, match=r"1,001 columns for 600 rows.*alpha > 0"):
        estimator().fit(X, np.arange(600) % 2)


def test_an_estimate_beyond_floating_point_counts_as_separation():
    rng = np.random.default_rng(0)
    x, marked = rng.normal(size=300), np.arange(300) < 5
    y = (rng.random(300) < expit(x)) | marked
    # Only one row, whose mark is 1e-9 of the others', keeps the marks' coefficient finite.
    mark = 1.0 * marked
    mark[np.flatnonzero(~y)[0]] = 1e-9
    alone = BinomialGLMClassifier().fit(np.c_[x, mark], y)
    assert alone.converged_ and not alone.separated_
    assert alone.coef_[0, 1] > 20
    # At 1e-14, and seen only as the difference of two columns, it is lost in their rounding.
    mixed = np.c_[x, x + np.where(marked, 1.0, 1e-5 * mark)]
    for on_separation in ("prior", "firth", "limit"):
        model = BinomialGLMClassifier(on_separation=on_separation).fit(mixed, y)
        assert model.separated_ and model.converged_
