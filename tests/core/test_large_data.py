"""Data of many blocks, where fits start from a subsample and take quasi-Newton steps."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from threadpoolctl import threadpool_limits

from skbinom import BinomialGLMClassifier, FirthLogisticRegression, SeparationWarning, datasets

from ..cases import UNBOUNDED, parameters

N = 120_000


def awkward(kind):
    X, y = datasets.make_binomial(N, 6, event_rate=0.3, random_state=0)
    rng = np.random.default_rng(1)
    if kind == "rare events":
        y = rng.random(N) < special.expit(X[:, 0] - 8)
    elif kind == "sorted":
        X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    elif kind == "rare level":
        X[:, 5] = 0
        X[[11, 501, 7003], 5], y[[11, 501, 7003]] = 1, [1, 1, 0]
    elif kind == "unscaled":
        X = X * [1e-6, 1, 1e3, 10, 1, 1e8] + [0, 0, 1e4, 2000, 0, 0]
    elif kind == "outlier":
        X[[11, 501], 0], y[[11, 501]] = 1e7, [0, 1]
    return X, y


def assert_at_the_optimum(model, X, y):
    """The textbook score and information, computed on standardised columns."""
    mean, sd = X.mean(axis=0), X.std(axis=0)
    Z = np.c_[np.ones(len(X)), (X - mean) / sd]
    tails = model.link_.tails(model.predict_linear(X))
    w = tails.rise * tails.fall
    covariance = np.linalg.inv((Z.T * w) @ Z)
    score = y * tails.rise - (1 - y) * tails.fall
    if isinstance(model, FirthLogisticRegression):
        score += w * np.einsum("ij,ij->i", Z @ covariance, Z) * (0.5 - tails.fall)
    errors = np.sqrt(covariance.diagonal())
    assert_allclose(covariance @ (score @ Z) / errors, 0, atol=1e-6)
    assert_allclose(model.std_errors_[1:] * sd, errors[1:], rtol=1e-7)


@pytest.mark.parametrize("kind", ["rare events", "sorted", "rare level", "unscaled", "outlier"])
@pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])
def test_awkward_data_is_fitted_to_full_accuracy(kind, estimator):
    X, y = awkward(kind)
    model = estimator().fit(X, y)
    assert not model.separated_
    assert not model.aliased_.any()
    assert_at_the_optimum(model, X, y)


@pytest.mark.parametrize("link", UNBOUNDED[1:])
def test_other_links_are_fitted_to_full_accuracy(link):
    X, y = awkward("rare level")
    assert_at_the_optimum(BinomialGLMClassifier(link).fit(X, y), X, y)


def test_a_rare_level_without_events_is_found():
    X, y = awkward("rare level")
    y[X[:, 5] == 1] = 0
    with pytest.warns(SeparationWarning, match="by x5:"):
        model = BinomialGLMClassifier(on_separation="limit").fit(X, y)
    rest = BinomialGLMClassifier().fit(X[X[:, 5] == 0, :5], y[X[:, 5] == 0])
    assert_allclose(parameters(model)[:6], parameters(rest), rtol=1e-8)


def test_a_number_must_separate_every_row_not_just_the_sampled_ones():
    X, y = datasets.make_binomial(N, 4, random_state=0)
    y = X[:, 2] > 0.5
    with pytest.warns(SeparationWarning, match="by x2:"):
        BinomialGLMClassifier().fit(X, y)
    y[np.flatnonzero(y)[1]] = False
    assert not BinomialGLMClassifier().fit(X, y).separated_


def test_a_code_is_left_out_of_the_priors_unit_in_any_order_of_the_rows():
    X, y = awkward("rare level")
    y[X[:, 5] == 1] = 0
    X[:, 0] *= np.sign(np.corrcoef(X[:, 0], y)[0, 1])
    X[[20, 70_000], 0], y[[20, 70_000]] = 1e12, 1
    order = np.argsort(X[:, 0])
    with pytest.warns(SeparationWarning):
        given, in_order, without = (
            BinomialGLMClassifier().fit(X[rows], y[rows])
            for rows in (slice(None), order, X[:, 0] < 1e12)
        )
    assert_allclose(parameters(in_order), parameters(given), rtol=1e-7)
    assert_allclose(parameters(given), parameters(without), rtol=1e-4)


def test_complete_separation_is_found():
    X, y = datasets.make_binomial(N, 4, separation="complete", random_state=0)
    with pytest.warns(SeparationWarning):
        model = BinomialGLMClassifier(on_separation="limit").fit(X, y)
    assert model.score(X, y) == 1


def test_a_dependency_must_hold_in_every_row_not_just_the_sampled_ones():
    X, y = awkward("plain")
    X[:, 5] = X[:, 0] + X[:, 1]
    assert BinomialGLMClassifier().fit(X, y).aliased_[5]
    X[[11, 501], 5] += 1
    y[[11, 501]] = 0, 1
    assert not BinomialGLMClassifier().fit(X, y).aliased_.any()


@pytest.mark.parametrize(
    "model", [BinomialGLMClassifier(), BinomialGLMClassifier(alpha=0.01)], ids=repr
)
def test_storage_and_threads_change_nothing(model):
    X, y = awkward("rare level")
    X = X.astype(np.float32).astype(float)
    expected = parameters(model.fit(X, y))
    with threadpool_limits(1):
        assert_array_equal(parameters(model.fit(X, y)), expected)
    mixed = pd.DataFrame(X).astype({5: bool, 2: np.float32})
    stores = [np.asfortranarray(X), X.astype(np.float32), sparse.csc_array(X), pd.DataFrame(X)]
    for stored in [*stores, mixed, pl.DataFrame(X)]:
        assert_allclose(parameters(model.fit(stored, y)), expected, rtol=1e-7)
        assert_allclose(model.predict_linear(stored), X @ expected[1:] + expected[0], atol=1e-6)


def peak(call):
    tracemalloc.start()
    with threadpool_limits(2):
        call()
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return allocated


@pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])
@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame])
def test_a_fit_allocates_under_a_quarter_of_the_data(estimator, store):
    X, y = datasets.make_binomial(400_000, 50, random_state=0)
    stored = store(X)
    assert peak(lambda: estimator().fit(stored, y)) < X.nbytes / 4


def test_so_does_a_fit_to_a_narrow_table_in_single_precision():
    X, y = datasets.make_binomial(1_000_000, 20, random_state=0)
    X = X.astype(np.float32)
    assert peak(lambda: BinomialGLMClassifier().fit(X, y)) < X.nbytes / 4


@pytest.mark.parametrize("model", [BinomialGLMClassifier(), FirthLogisticRegression()], ids=repr)
def test_sparse_input_is_not_densified(model):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((np.ones(N), (np.arange(N), rng.integers(0, 300, N))))
    y = rng.random(N) < 0.3
    assert peak(lambda: model.fit(X, y)) < N * 300 * 8 / 8
    assert model.aliased_.sum() == 1
