"""Facts of the mathematics, on seeded random problems, across estimators and links."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    counts,
    detect_separation,
    expand,
)
from skbinom._core.fitting import firth

from .. import stress

pytestmark = pytest.mark.filterwarnings("ignore::skbinom.SeparationWarning")

MODELS = {
    "default": BinomialGLMClassifier,
    "elastic net": lambda link: BinomialGLMClassifier(link, alpha=0.02, l1_ratio=0.5),
    "firth": FirthLogisticRegression,
    "mean flic": lambda link: FirthLogisticRegression(link, adjustment="mean", correction="flic"),
}
MIRRORS = {"cloglog": "loglog", "loglog": "cloglog"}
models = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
problems = given(problem=st.integers(0, 10**6).map(stress.random_problem))


def predictions(make, problem, X=None, y=None, weight=None, at=None, link=None):
    assume(problem.y.successes.any() and problem.y.failures.any())
    X = problem.X if X is None else X
    model = make(link or problem.link).fit(X, problem.y if y is None else y, weight)
    return model.predict_proba(X if at is None else at)


def assert_same(first, second):
    assert_allclose(first, second, atol=1e-7)


@models
@problems
def test_response_forms_agree(make, problem):
    X, y, trials = problem.X, problem.y, problem.y.sum(axis=1)
    expected = predictions(make, problem)
    assert_same(predictions(make, problem, y=y.successes / trials, weight=trials), expected)
    assert_same(predictions(make, problem, *expand(X, y), at=X), expected)


@models
@problems
def test_weights_repeat_rows(make, problem):
    repeats = problem.rng.integers(1, 4, len(problem.X))
    rows = np.arange(len(repeats)).repeat(repeats)
    repeated = predictions(make, problem, problem.X[rows], problem.y.iloc[rows], at=problem.X)
    assert_same(predictions(make, problem, weight=repeats), repeated)


@models
@problems
def test_row_order_column_order_and_units_change_nothing(make, problem):
    (n, p), rng = problem.X.shape, problem.rng
    rows, scale = rng.permutation(n), 10.0 ** rng.integers(-6, 7, p)
    X = (problem.X[:, rng.permutation(p)] + rng.integers(-100, 100, p)) * scale
    moved = predictions(make, problem, X[rows], problem.y.iloc[rows], at=X)
    assert_same(moved, predictions(make, problem))


@pytest.mark.parametrize("seed", [124, 1414, 1442])
def test_the_search_among_maxima_does_not_depend_on_the_columns_coding(seed):
    problem, make = stress.random_problem(seed), BinomialGLMClassifier
    for order in problem.rng.permuted(np.tile(np.arange(problem.X.shape[1]), (5, 1)), axis=1):
        X = 3 - 10 * problem.X[:, order]
        moved = make("cauchit").fit(X, problem.y).predict_proba(X)
        assert_same(moved, make("cauchit").fit(problem.X, problem.y).predict_proba(problem.X))


@pytest.mark.parametrize("seed", [187, 202, 974, 2926])
def test_firths_fit_is_searched_under_links_that_hold_more_information(seed, monkeypatch):
    problem = stress.random_problem(seed)
    model = FirthLogisticRegression(problem.link).fit(problem.X, problem.y)
    Z = np.c_[np.ones(len(problem.X)), problem.X]
    s, f = problem.y.successes.to_numpy(), problem.y.failures.to_numpy()

    def loss(beta):
        log_p, log_q, u, v = model.link_.tails(Z @ beta)
        value = s @ log_p + f @ log_q + np.linalg.slogdet((Z.T * (s + f) * u * v) @ Z)[1] / 2
        return -value if np.isfinite(value) else 1e9

    starts = np.linspace(0, 2, 9)[:, None] * np.append(model.intercept_, model.coef_)
    with np.errstate(all="ignore"):
        tops = np.array([-optimize.minimize(loss, start).fun for start in starts])
    assert tops.max() == pytest.approx(model.penalized_loglik_, abs=1e-6)
    monkeypatch.setattr(firth, "_SCANT", 1.0)
    assert model.fit(problem.X, problem.y).penalized_loglik_ < tops.max() - 1


@models
@problems
def test_swapping_the_labels_mirrors_the_link(make, problem):
    swapped = counts(problem.y.failures, failures=problem.y.successes)
    mirrored = predictions(make, problem, y=swapped, link=MIRRORS.get(problem.link))
    assert_same(mirrored[:, ::-1], predictions(make, problem))


@models
@problems
def test_storage_changes_nothing(make, problem):
    expected = predictions(make, problem)
    for store in (sparse.csr_array, pd.DataFrame):
        assert_same(predictions(make, problem, store(problem.X)), expected)


@problems
def test_the_score_equations_hold(problem):
    Z, y = (
        np.c_[np.ones(len(problem.X)), problem.X],
        problem.y[["successes", "failures"]].to_numpy(),
    )
    model = BinomialGLMClassifier(problem.link, on_separation="limit").fit(problem.X, problem.y)
    tails = model.link_.tails(model.predict_linear(problem.X))
    assert_allclose((y[:, 0] * tails.rise - y[:, 1] * tails.fall) @ Z, 0, atol=1e-7)

    p = FirthLogisticRegression().fit(problem.X, problem.y).predict_proba(problem.X)[:, 1]
    scaled = Z * np.sqrt(y.sum(axis=1) * p * (1 - p))[:, None]
    hat = np.diag(scaled @ np.linalg.pinv(scaled, rcond=1e-11))
    assert_allclose((y[:, 0] - y.sum(axis=1) * p + hat * (0.5 - p)) @ Z, 0, atol=1e-7)


@settings(max_examples=150)
@problems
def test_the_separation_verdict_is_a_linear_programs(problem):
    expected = stress.separated_by_linear_program(problem.X, problem.y)
    assert detect_separation(problem.X, problem.y).separated == expected


# Each of these once failed: a start at which the information underflowed (57, 1151), scoring
# steps that stalled at rounding error (449), slowed without a root (1281) or circled one (82),
# and an estimate that rows of almost no weight decide (959).
@pytest.mark.parametrize("seed", [57, 1151, 449, 1281, 82, 959, *range(20)])
def test_nothing_goes_wrong(seed):
    stress.check(seed, every_model=True)


def test_an_estimate_between_two_far_tails_is_reached():
    stress.check(18974, max_columns=3)
