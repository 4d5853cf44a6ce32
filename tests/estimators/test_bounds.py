"""``bounds`` and ``penalty_factor``."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline

from skbinom import (
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    Formula,
    SeparationError,
    SeparationWarning,
    analyze,
    datasets,
)

from ..cases import LINKS, each_reference, parameters, reference_problem


@pytest.fixture
def passengers():
    table = datasets.load_titanic().dropna(subset=["Age", "Embarked"])
    return table[["Sex", "Embarked", "Age", "Fare"]], table.Survived


def glmnet_options(case):
    given = case["options"]
    options = {name: given[name] for name in ("l1_ratio", "standardize")}
    return options | {
        "bounds": (given["lower"], given["upper"]),
        "penalty_factor": given["factors"],
    }


@each_reference("limits", "fit")
def test_limits_and_factors_match_glmnet(case):
    data, expected = reference_problem(case), np.array(case["expected"]["coef"])
    model = BinomialGLMClassifier(alpha=case["options"]["alpha"], **glmnet_options(case))
    assert_allclose(parameters(model.fit(data.X, data.y)), expected, rtol=1e-6)
    assert model.converged_


@each_reference("limits", "cv")
def test_paths_and_their_scores_match_cv_glmnet(case):
    data, expected = reference_problem(case), case["expected"]
    folds = PredefinedSplit(np.arange(len(data.X)) % 3)
    model = BinomialGLMClassifierCV(
        alphas=case["options"]["alphas"], cv=folds, **glmnet_options(case)
    ).fit(data.X, data.y)
    assert_allclose(np.c_[model.intercept_path_, model.coef_path_], expected["path"], atol=1e-6)
    assert_allclose(-model.cv_results_["mean_score"], expected["deviance"], rtol=1e-6)
    assert_allclose(model.cv_results_["std_error"], expected["std_error"], atol=1e-6)


def test_names_reach_terms_and_single_levels(passengers):
    by_name = BinomialGLMClassifier(
        alpha=0.01,
        bounds={"Embarked[S]": (0.1, None), "Embarked": (None, 0.2), "Fare": (0, 0.005)},
        penalty_factor={"Sex": 0.5, "Age": 3},
    ).fit(*passengers)
    as_arrays = BinomialGLMClassifier(
        alpha=0.01,
        bounds=([None] * 4 + [0.1, None, 0], [None, None, 0.2, 0.2, None, None, 0.005]),
        penalty_factor=[0.5, 0.5, 1, 1, 1, 3, 1],
    ).fit(*passengers)
    assert_array_equal(parameters(by_name), parameters(as_arrays))
    assert by_name.coef_[0, [2, 4, 6]].tolist() == [0.2, 0.1, 0.005]


def test_a_term_is_found_behind_a_formula_step(passengers):
    model = BinomialGLMClassifier(bounds={"Embarked": (0, None)})
    make_pipeline(Formula("Embarked + Age"), model).fit(*passengers)
    assert model.coef_[0, :2].tolist() == [0, 0]


def test_a_pair_for_each_coefficient(small):
    pairs = [(0, None), (None, 0), (-0.1, 0.1)]
    expected = BinomialGLMClassifier(bounds=dict(enumerate(pairs))).fit(*small).coef_
    assert_array_equal(BinomialGLMClassifier(bounds=pairs).fit(*small).coef_, expected)


def test_with_every_factor_zero_the_fit_is_the_plain_one(passengers):
    free = BinomialGLMClassifier(alpha=5, penalty_factor=0).fit(*passengers)
    plain = BinomialGLMClassifier().fit(*passengers)
    assert_allclose(np.delete(parameters(free), [1, 3]), parameters(plain), rtol=1e-7)


def test_an_infinite_factor_leaves_a_column_out(small):
    X, y = small
    model = BinomialGLMClassifier(alpha=0.01, penalty_factor={1: np.inf}).fit(X, y)
    expected = BinomialGLMClassifier(alpha=0.01).fit(X[:, [0, 2]], y)
    assert_allclose(parameters(model), np.insert(parameters(expected), 2, 0))


def test_bounds_that_do_not_bind_leave_all_inference(passengers):
    model = BinomialGLMClassifier(bounds={"Fare": (0, None)}).fit(*passengers)
    plain = BinomialGLMClassifier().fit(*passengers)
    assert_allclose(model.std_errors_, plain.std_errors_)
    assert model.aic_ == pytest.approx(plain.aic_)
    assert analyze(model, *passengers).odds_ratios().p_value.notna().all()


@pytest.mark.parametrize("link", LINKS)
def test_a_bound_that_binds_is_an_offset_and_withholds_inference(link, forms):
    X, y, _ = forms["counts"]
    free = BinomialGLMClassifier(link).fit(X, y).coef_[0, 0]
    model = BinomialGLMClassifier(link, bounds={0: (None, 1.3 * free)}).fit(X, y)
    held = BinomialGLMClassifier(link, offset=0).fit(X * [1.3 * free, 1], y)
    assert_allclose(parameters(model), parameters(held) * [1, 1.3 * free, 1], atol=1e-7)
    assert model.loglik_ == pytest.approx(held.loglik_)
    assert np.isnan([*model.std_errors_, model.aic_]).all()
    assert "bound" in str(model.summary())
    with pytest.raises(ValueError, match="bound"):
        analyze(model, X, y).coefficients()


def test_dependent_columns_can_all_serve_to_meet_the_bounds():
    level = np.arange(90) % 3
    X, y = 1.0 * (level[:, None] == [0, 1, 2]), np.arange(90) // 3 % 10 < 2 + 3 * level
    model = BinomialGLMClassifier(bounds=(0, None)).fit(X, y)
    assert (model.coef_ >= 0).all()
    assert_allclose(model.predict_proba(X[:3])[:, 1], [0.2, 0.5, 0.8])


def test_bounds_on_wide_sparse_columns():
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((300, 900), density=0.02, rng=rng).tocsr(), rng.random(300) < 0.3
    model = BinomialGLMClassifier(alpha=1e-3, standardize=False, bounds=(0, 0.5)).fit(X, y)
    b = model.coef_[0]
    slope = X.T @ (y - model.predict_proba(X)[:, 1]) / 300 - 1e-3 * b
    assert_allclose(np.clip(b + slope, 0, 0.5), b, atol=1e-10)
    assert {0, 0.5} <= set(b)


@pytest.fixture
def separated(small):
    X, y = small
    return pd.DataFrame(X, columns=list("abc")).assign(rare=1.0 * (y * np.arange(150) > 135)), y


@pytest.mark.parametrize(("bounds", "value"), [((None, 0), 0), ((None, 3), 3), ((-1, 40), 40)])
def test_a_bound_in_the_way_of_separation_gives_an_estimate(bounds, value, separated):
    model = BinomialGLMClassifier(bounds={"rare": bounds}).fit(*separated)
    assert (model.coef_[0, 3], model.separated_, model.converged_) == (value, False, True)


@pytest.mark.parametrize(
    "model",
    [
        BinomialGLMClassifier(bounds={"rare": (0, None)}),
        BinomialGLMClassifier("probit", bounds={"a": (0, 0.01)}),
        BinomialGLMClassifier(alpha=0.1, l1_ratio=1, penalty_factor={"rare": 0}),
        BinomialGLMClassifierCV(alphas=4, penalty_factor={"rare": 0}),
    ],
    ids=repr,
)
def test_unpenalised_columns_that_separate_are_named_and_stay_finite(model, separated):
    with pytest.warns(SeparationWarning, match="separated by rare"):
        model.fit(*separated)
    assert model.separated_ and model.converged_
    assert 1 < model.coef_[0, 3] < 5


def test_separation_can_be_refused(separated):
    with pytest.raises(SeparationError, match="rare"):
        BinomialGLMClassifier(bounds={"rare": (0, None)}, on_separation="raise").fit(*separated)


def test_the_grid_starts_where_the_first_penalised_slope_enters(passengers):
    options = {"l1_ratio": 1.0, "penalty_factor": {"Sex": 0}, "bounds": {"Fare": (None, 0)}}
    model = BinomialGLMClassifierCV(alphas=5, **options).fit(*passengers)
    assert np.flatnonzero(model.coef_path_[0]).tolist() == [1]
    below = BinomialGLMClassifier(alpha=0.999 * model.alphas_[0], **options).fit(*passengers)
    assert np.count_nonzero(below.coef_) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"Fair": (0, None)}}, "names 'Fair', which is no term.*Fare"),
        ({"bounds": {"Fare": (1, 0)}}, "no value for 'Fare'"),
        ({"bounds": {"Fare": 0}}, "not a pair"),
        ({"bounds": {"Fare": (np.nan, 1)}}, "missing value"),
        ({"bounds": {"Fare": ("low", 1)}}, "not a number"),
        ({"bounds": ([0, 0, 0, 0], None)}, "4 values for 7 coefficient"),
        ({"bounds": {"Age": (0, 1)}, "offset": "Age"}, "offset 'Age'"),
        ({"penalty_factor": {"Age": -1}}, "negative for 'Age'"),
        ({"penalty_factor": [1, 2]}, "2 values for 7 coefficient"),
    ],
)
def test_bad_bounds_and_factors_are_named(options, message, passengers):
    with pytest.raises((ValueError, TypeError), match=message):
        BinomialGLMClassifier(alpha=0.1, **options).fit(*passengers)


def test_two_pairs_for_two_coefficients_must_say_which_they_are(small):
    X, y = small
    with pytest.raises(ValueError, match="could be"):
        BinomialGLMClassifier(bounds=[[0, 1], [2, 3]]).fit(X[:, :2], y)
