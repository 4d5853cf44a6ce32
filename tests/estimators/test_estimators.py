"""What the estimators' parameters and fitted attributes mean."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import OneHotEncoder

from skbinom import (
    BinomialGLMClassifier,
    BoundaryWarning,
    FirthLogisticRegression,
    SeparationError,
    SeparationWarning,
    counts,
    datasets,
    detect_separation,
)

from ..cases import LINKS, UNBOUNDED, parameters
from ..stress import random_problem

MODELS = [
    *(BinomialGLMClassifier(link) for link in LINKS),
    *(FirthLogisticRegression(link) for link in UNBOUNDED),
    BinomialGLMClassifier(alpha=0.03, l1_ratio=0.6),
    BinomialGLMClassifier("log", alpha=0.03),
    BinomialGLMClassifier(class_weight="balanced"),
    FirthLogisticRegression("probit", adjustment="mean", correction="flic"),
    FirthLogisticRegression("cloglog", adjustment="median"),
    FirthLogisticRegression(correction="flac", fit_intercept=False),
    FirthLogisticRegression(alpha=0.05, correction="flac"),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_response_forms_agree(model, forms):
    fits = {name: clone(model).fit(*data) for name, data in forms.items()}
    for name, fit in fits.items():
        assert_allclose(parameters(fit), parameters(fits["rows"]), rtol=1e-8)
        assert_allclose(fit.std_errors_, fits["rows"].std_errors_, rtol=1e-8)
        assert fit.score(*forms[name]) == pytest.approx(fits["rows"].score(*forms["rows"]))
    for statistic in ["loglik_", "deviance_", "null_deviance_", "df_resid_", "aic_", "bic_"]:
        for one, other in [("weighted", "rows"), ("proportions", "counts")]:
            assert_allclose(getattr(fits[one], statistic), getattr(fits[other], statistic), 1e-9)


def test_frequency_weights_on_counts_repeat_rows(forms):
    X, y, _ = forms["counts"]
    repeats = np.arange(30) % 3
    model = BinomialGLMClassifier(dispersion="pearson")
    weighted = clone(model).fit(X, y, repeats)
    repeated = clone(model).fit(X.repeat(repeats, axis=0), y.loc[y.index.repeat(repeats)])
    assert str(weighted.summary()).startswith(f"{repeated.summary()}\nFrequency weights")
    assert weighted.loglik_ == pytest.approx(repeated.loglik_)


@pytest.mark.parametrize("link", LINKS)
def test_prediction_methods_agree_even_far_outside_the_data(link, forms):
    model = BinomialGLMClassifier(link).fit(*forms["rows"])
    X = np.random.default_rng(0).standard_normal((500, 2)) * np.geomspace(0.1, 1e4, 500)[:, None]
    # One row at the probability of a half, give or take rounding.
    X[0] = (model.link_.quantile(0.5) - model.intercept_[0]) / model.coef_[0, 0], 0
    proba, decision = model.predict_proba(X), model.decision_function(X)
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.predict(X) == 1, proba[:, 1] > 0.5)
    assert_array_equal(decision > 0, proba[:, 1] > 0.5)
    assert_allclose(np.exp(model.predict_log_proba(X)), proba, atol=1e-300)
    assert_allclose(model.predict_linear(X), X @ model.coef_[0] + model.intercept_)


def test_offset_by_name_or_position(small):
    X, y = pd.DataFrame(small[0], columns=list("abc")), small[1]
    named = BinomialGLMClassifier(offset="b").fit(X, y)
    assert named.coef_[0, 1] == 1
    assert np.isnan(named.std_errors_[2])
    assert_array_equal(named.coef_, BinomialGLMClassifier(offset=-2).fit(X, y).coef_)
    residual = y - named.predict_proba(X)[:, 1]
    assert_allclose([residual.sum(), *residual @ X[["a", "c"]]], 0, atol=1e-9)


@pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_a_model_with_nothing_to_fit(estimator, alpha):
    offset = np.array([[-1.0], [0.5], [2.0]])
    model = estimator(offset=0, fit_intercept=False, alpha=alpha).fit(offset, [0, 1, 0])
    assert_allclose(model.predict_proba(offset)[:, 1], special.expit(offset[:, 0]))
    assert model.deviance_ == pytest.approx(model.null_deviance_)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalized_fit_meets_its_optimality_conditions(link, l1_ratio, forms):
    X, y, _ = forms["rows"]
    X = np.c_[X, np.random.default_rng(0).uniform(-1, 1, (len(X), 3))] * [1, 50, 1e-3, 1, 1] + 7
    model = BinomialGLMClassifier(link, alpha=0.05, l1_ratio=l1_ratio).fit(X, y)
    tails = model.link_.tails(model.predict_linear(X))
    score = y * tails.rise - (1 - y) * tails.fall
    b = model.coef_[0] * X.std(axis=0)
    slope = score @ (X - X.mean(axis=0)) / X.std(axis=0) / len(y) - 0.05 * (1 - l1_ratio) * b
    assert not model.on_boundary_
    assert score.mean() == pytest.approx(0, abs=1e-8)
    assert_allclose(slope[b != 0], 0.05 * l1_ratio * np.sign(b[b != 0]), atol=1e-8)
    assert (np.abs(slope[b == 0]) <= 0.05 * l1_ratio).all()
    assert l1_ratio < 1 or link == "identity" or (b == 0).any()
    assert np.isnan(model.std_errors_).all()
    assert "no standard errors" in str(model.summary())


@pytest.mark.parametrize("shape", [(40, 200), (300, 1500)])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
def test_penalties_with_more_columns_than_rows(shape, l1_ratio):
    X, y = datasets.make_binomial(*shape, signal=3, random_state=0)
    model = BinomialGLMClassifier(alpha=0.01, l1_ratio=l1_ratio, standardize=False).fit(X, y)
    b = model.coef_[0]
    slope = (y - model.predict_proba(X)[:, 1]) @ X / len(y) - 0.01 * (1 - l1_ratio) * b
    assert_allclose(slope[b != 0], 0.01 * l1_ratio * np.sign(b[b != 0]), atol=1e-9)
    assert (np.abs(slope[b == 0]) <= 0.01 * l1_ratio + 1e-9).all()


def test_firth_with_ridge_solves_its_score_equation(small):
    X, y = small
    model = FirthLogisticRegression(alpha=0.02).fit(X, y)
    Z, p = np.c_[np.ones(len(y)), X], model.predict_proba(X)[:, 1]
    w = p * (1 - p)
    hat = w * np.einsum("ij,ji->i", Z, np.linalg.solve((Z.T * w) @ Z, Z.T))
    pull = 0.02 * len(y) * np.r_[0, model.coef_[0] * X.var(axis=0)]
    assert_allclose((y - p + hat * (0.5 - p)) @ Z, pull, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [BinomialGLMClassifier(), FirthLogisticRegression(), FirthLogisticRegression(alpha=0.01)],
    ids=repr,
)
def test_an_unseen_level_gets_the_average_effect_whatever_the_column_order(model, titanic):
    table, y = titanic
    X = OneHotEncoder(sparse_output=False).fit_transform(table[["Pclass", "Sex"]])
    levels = np.c_[np.eye(4, 3), np.ones(4), np.zeros(4)]
    etas = []
    for order in ([0, 1, 2, 3, 4], [4, 2, 0, 3, 1]):
        fit = clone(model).fit(X[:, order], y)
        assert fit.aliased_.sum() == 2
        assert_allclose(
            fit.predict_linear(X[:, order]), X[:, order] @ fit.coef_[0] + fit.intercept_
        )
        etas.append(fit.predict_linear(levels[:, order]))
    assert_allclose(etas[0], etas[1], rtol=1e-8)
    assert etas[0][3] == pytest.approx(etas[0][:3] @ X[:, :3].mean(axis=0))


def test_class_weight_gives_sandwich_errors_that_ignore_its_scale(small):
    X, y = small
    model = BinomialGLMClassifier(class_weight={0: 1, 1: 3}).fit(X, y)
    weight = np.where(y, 3, 1)
    assert_allclose(model.coef_, BinomialGLMClassifier().fit(X, y, weight).coef_)
    Z, p = np.c_[np.ones(len(y)), X], model.predict_proba(X)[:, 1]
    bread = np.linalg.inv((Z.T * (weight * p * (1 - p))) @ Z)
    assert_allclose(model.covariance_, bread @ (Z.T * (weight * (y - p)) ** 2) @ Z @ bread)
    scaled = BinomialGLMClassifier(class_weight={0: 100, 1: 300}).fit(X, y)
    assert_allclose(scaled.std_errors_, model.std_errors_)
    assert np.isnan([model.aic_, model.bic_]).all()
    assert "deviance:" not in str(model.summary())


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_warm_start_saves_steps_and_survives_other_data(alpha, small):
    X, y = small
    model = BinomialGLMClassifier(alpha=alpha, warm_start=True).fit(X, y)
    cold_steps, cold = model.n_iter_, model.coef_
    assert model.fit(X, y).n_iter_ < cold_steps
    assert_allclose(model.fit(X * 1e6, y).coef_ * 1e6, cold, rtol=1e-7)
    assert model.fit(X[:, :2], y).coef_.shape == (1, 2)


@pytest.mark.parametrize("model", MODELS[:12:2] + MODELS[12:14], ids=repr)
def test_too_few_steps_is_a_warning(model, forms):
    model = clone(model).set_params(max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(*forms["rows"])
    assert not model.converged_
    assert "did not converge" in str(model.summary())


def test_equations_without_a_root_point_to_jeffreys():
    problem = random_problem(8859, max_columns=3)
    with pytest.warns(ConvergenceWarning, match="adjustment='jeffreys'"):
        FirthLogisticRegression(adjustment="median").fit(problem.X, problem.y)


def test_the_fallback_keeps_a_rare_level_near_the_base_rate():
    X, y = np.array([[0], [1]]), counts([40, 0], trials=[5000, 3])
    with pytest.warns(SeparationWarning, match="separated by x0"):
        default = BinomialGLMClassifier().fit(X, y)
    assert 0.006 < default.predict_proba([[1]])[0, 1] < 0.008
    assert FirthLogisticRegression().fit(X, y).predict_proba([[1]])[0, 1] == pytest.approx(0.125)


def test_the_warning_singles_out_the_column_that_leaks(small):
    X = pd.DataFrame(small[0], columns=list("abc")).assign(leak=small[1])
    with pytest.warns(SeparationWarning, match="separated by leak:"):
        BinomialGLMClassifier().fit(X, small[1])


@pytest.mark.parametrize("link", UNBOUNDED)
def test_the_limit_predicts_the_limiting_probabilities(link):
    X, y = np.eye(3)[:, 1:], counts([2, 0, 4], trials=[5, 3, 4])
    with pytest.warns(SeparationWarning):
        model = BinomialGLMClassifier(link, on_separation="limit").fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], [0.4, 0, 1], atol=1e-7)


def test_the_log_link_diverges_only_downwards():
    X = np.eye(3)[:, 1:]
    with pytest.warns(BoundaryWarning):
        edge = BinomialGLMClassifier("log").fit(X, counts([2, 1, 4], trials=[5, 3, 4]))
    assert edge.on_boundary_
    assert not edge.separated_
    y = counts([2, 0, 4], trials=[5, 3, 4])
    with pytest.warns(BoundaryWarning), pytest.warns(SeparationWarning, match="limit"):
        limit = BinomialGLMClassifier("log", on_separation="limit").fit(X, y)
    assert_allclose(limit.predict_proba(X)[:, 1], [0.4, 0, 1], atol=1e-7)
    with pytest.warns((SeparationWarning, BoundaryWarning)) as caught:
        default = BinomialGLMClassifier("log").fit(X, y)
    assert [warning.category for warning in caught] == [SeparationWarning, BoundaryWarning]
    # A bounded link has no profile under the prior, so none may be promised.
    assert "profile" not in str(caught[1].message)
    # The prior holds the level without successes off 0, but not the other off 1.
    reference, empty, full = default.predict_proba(X)[:, 1]
    assert 0.01 < empty < reference < 0.4
    assert full == pytest.approx(1, abs=1e-7)


def test_a_bounded_link_finds_a_feasible_start_or_says_there_is_none():
    X = np.c_[[1.0, 2, 3, 4], [0.9, 0.0, -0.9, -1.8]]
    y = counts([9, 7, 5, 6], trials=10)
    model = BinomialGLMClassifier("identity", offset=1).fit(X, y)
    assert_allclose(
        model.coef_[0, 0] - 0.9, BinomialGLMClassifier("identity").fit(X[:, :1], y).coef_[0]
    )
    with pytest.raises(ValueError, match="No coefficients keep"):
        BinomialGLMClassifier("identity", fit_intercept=False).fit([[-1], [1]], [0, 1])


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-8])
def test_a_narrow_gap_is_told_from_a_narrow_overlap(gap):
    x = np.r_[np.linspace(0, 4, 9), 5, 5 + gap, np.linspace(6, 10, 9)][:, None]
    assert detect_separation(x, x[:, 0] > 5).kind == "complete"
    assert not detect_separation(x, np.r_[[0] * 9, 1, 0, [1] * 9])


def test_counts_without_successes_are_left_uncorrected():
    X, y = [[0], [1], [2]], counts([0, 0, 0], trials=5)
    with pytest.warns(SeparationWarning):
        flac = BinomialGLMClassifier(on_separation="firth").fit(X, y)
    assert_allclose(parameters(flac), parameters(FirthLogisticRegression().fit(X, y)), atol=1e-9)


def test_counts_without_successes_are_held_by_the_intercepts_prior():
    with pytest.warns(SeparationWarning):
        model = BinomialGLMClassifier().fit([[0], [1], [2]], counts([0, 0, 0], trials=5))
    intercept, slope = parameters(model)
    # The score of 15 failures balances the pull of a Cauchy prior with scale 10.
    assert 15 * special.expit(intercept) == pytest.approx(-2 * intercept / (10**2 + intercept**2))
    assert slope == pytest.approx(0, abs=1e-9)


def test_summary_names_the_event_and_keeps_names_as_text(small):
    X = pd.DataFrame(small[0], columns=["<b>a</b>", "größe", "c"]).assign(copy=lambda t: t.c)
    summary = BinomialGLMClassifier().fit(X, np.where(small[1], "<yes>", "<no>")).summary()
    assert list(summary.table.index) == ["(Intercept)", *X.columns]
    for text in ["y = '<yes>'", "set to 0: copy", "AIC", "BIC", "Null deviance"]:
        assert text in str(summary)
    html = summary._repr_html_()
    assert "&lt;b&gt;a" in html
    assert "<b>" not in html
    assert "<yes>" not in html


@pytest.mark.parametrize("n_rows", [400, 40_000])
@pytest.mark.parametrize("alpha", [0.02, 1e-4])
def test_the_lasso_takes_full_one_hot_columns(n_rows, alpha):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, [2, 3, 4, 6], (n_rows, 4))
    X, y = (
        OneHotEncoder().fit_transform(codes),
        rng.random(n_rows) < special.expit(codes @ [1, -0.5, 0.3, 0.1]),
    )
    model = BinomialGLMClassifier(alpha=alpha, l1_ratio=1, standardize=False).fit(X, y)
    slope, b = X.T @ (y - model.predict_proba(X)[:, 1]) / n_rows, model.coef_[0]
    assert_allclose(slope[b != 0], alpha * np.sign(b[b != 0]), atol=1e-8)
    assert (np.abs(slope) <= alpha + 1e-8).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.02, 1), (1e-4, 1), (1e-13, 0)])
def test_a_line_of_equally_good_fits_does_not_keep_a_penalised_fit_going(alpha, l1_ratio, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, [2, 3, 4, 6], (40_000, 4))
    y = rng.random(len(codes)) < special.expit(codes @ [1, -0.5, 0.3, 0.1])
    model = BinomialGLMClassifier(alpha=alpha, l1_ratio=l1_ratio, standardize=False)
    assert model.fit(OneHotEncoder().fit_transform(codes).toarray(), y).n_iter_ < 20


def test_predictions_follow_edited_coefficients(small):
    X, y = np.c_[small[0], small[0][:, 0]], small[1]
    model = BinomialGLMClassifier().fit(X, y)
    model.coef_, model.intercept_ = model.coef_.round(1), 2.0
    model.coef_[0, 1] = -3
    assert_allclose(model.decision_function(X), X @ model.coef_[0] + 2, atol=1e-12)


@pytest.mark.parametrize(
    "ordered",
    [
        lambda y, levels: pd.Series(pd.Categorical(y, levels)),
        lambda y, levels: pl.Series(y, dtype=pl.Enum(levels)),
        lambda y, levels: pa.array(pd.Categorical(y, levels, ordered=True)),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_categories_of_y_against_the_sorted_order_are_pointed_out(ordered, small):
    X, y = small[0], np.where(small[1], "case", "control")
    agreeing = BinomialGLMClassifier().fit(X, ordered(y, ["case", "unused", "control"]))
    with pytest.warns(UserWarning, match="the event is 'control'.*pass y == 'case'"):
        model = BinomialGLMClassifier().fit(X, ordered(y, ["control", "case"]))
    assert_array_equal(model.coef_, agreeing.coef_)


def test_a_failing_log_link_points_to_standardisation_and_not_to_firth():
    X, separated = np.eye(3)[:, 1:], counts([2, 0, 3], trials=[5, 3, 4])
    with pytest.warns(BoundaryWarning) as at_edge:
        edge = BinomialGLMClassifier("log").fit(X, counts([2, 1, 4], trials=[5, 3, 4]))
    with pytest.warns(SeparationWarning) as caught:
        limit = BinomialGLMClassifier("log", on_separation="limit").fit(X, separated)
        default = BinomialGLMClassifier("log").fit(X, separated)
    with pytest.raises(SeparationError) as error:
        BinomialGLMClassifier("log", on_separation="raise").fit(X, separated)
    summaries = [model.summary() for model in (edge, limit, default)]
    warned = [warning.message for warning in (at_edge[0], caught[0], caught[1])]
    for message in map(str, [*summaries, error.value, *warned]):
        assert "risk ratios by standardisation" in message
        assert "Firth" not in message
