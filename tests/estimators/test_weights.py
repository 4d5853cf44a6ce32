"""Frequency weights and sampling weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    SeparationWarning,
    counts,
    datasets,
)

from ..cases import each_reference, parameters, table

MODELS = [
    BinomialGLMClassifier(),
    BinomialGLMClassifier(alpha=0.02, l1_ratio=0.5),
    BinomialGLMClassifier("probit", class_weight="balanced"),
    BinomialGLMClassifier(dispersion="pearson"),
    FirthLogisticRegression(),
    FirthLogisticRegression(correction="flac", alpha=0.01),
    FirthLogisticRegression("cloglog", adjustment="median"),
]


@pytest.fixture
def weights():
    return np.random.default_rng(0).lognormal(size=150)


@each_reference("survey")
def test_sampling_weights_match_svyglm(case):
    rows = table(case["data"])
    if case["data"] == "troutegg":
        X, y = rows[["location", "period"]], counts(rows.survive, trials=rows.total)
    else:
        X, y = rows[["age"]].assign(urban=rows.urban == "Y"), rows.use
    n = len(rows)
    model = BinomialGLMClassifier(case["link"]).fit(X, y, 0.3 + np.arange(1, n + 1) * 7 % 11 / 2.5)
    assert_allclose(parameters(model), case["coef"], rtol=1e-6)
    # svyglm's only difference is its small-sample factor.
    assert_allclose(model.covariance_ * n / (n - 1), case["covariance"], rtol=1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("scale", [1e-12, 1 / 150, 1e6])
def test_the_scale_of_sampling_weights_changes_nothing(model, scale, small, weights):
    one, other = (clone(model).fit(*small, w) for w in (weights, scale * weights))
    for name in ["coef_", "intercept_", "std_errors_", "loglik_", "df_resid_", "dispersion_"]:
        assert_allclose(getattr(one, name), getattr(other, name), rtol=1e-8)
    assert np.isnan([one.aic_, one.bic_]).all()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_sampling_weight_of_zero_drops_its_row(model, small, weights):
    X, y = small
    weights[:30] = 0
    with_zeros, without = (
        clone(model).fit(X, y, weights),
        clone(model).fit(X[30:], y[30:], weights[30:]),
    )
    assert_allclose(parameters(with_zeros), parameters(without), rtol=1e-8)
    assert_allclose(with_zeros.std_errors_, without.std_errors_, rtol=1e-7)


def test_weights_that_sum_to_one_leave_the_fallback_as_it_is(small):
    X, y = small
    X = np.c_[X, (np.arange(150) < 10) & (y == 0)]
    with pytest.warns(SeparationWarning):
        plain, weighted = (
            BinomialGLMClassifier().fit(X, y, w) for w in (None, np.full(150, 1 / 150))
        )
    assert_allclose(weighted.coef_, plain.coef_, rtol=1e-8)


def test_the_type_can_be_chosen_and_the_summary_says_which(small):
    whole, said = 1.0 + np.arange(150) % 3, {}
    for name, weight_type, w in [
        ("whole", "auto", whole),
        ("rounded", "auto", whole * 0.1 * 10),
        ("halves", "auto", whole / 2),
        ("whole sampling", "sampling", whole),
        ("halves frequency", "frequency", whole / 2),
    ]:
        said[name] = BinomialGLMClassifier(weight_type=weight_type).fit(*small, w).summary()
    for name in ["whole", "rounded", "halves frequency"]:
        assert "Frequency weights" in str(said[name])
        assert "AIC:" in str(said[name])
    assert "Sampling weights" in str(said["halves"])
    assert "AIC:" not in str(said["halves"])
    assert str(said["halves"]) == str(said["whole sampling"])
    assert_allclose(
        said["halves frequency"].table.std_error, said["whole"].table.std_error * 2**0.5
    )
    with pytest.raises(ValueError, match="weight_type='survey' is unknown"):
        BinomialGLMClassifier(weight_type="survey").fit(*small)


def test_no_sampling_weights_are_equal_ones(small):
    model = BinomialGLMClassifier(weight_type="sampling")
    assert_allclose(clone(model).fit(*small).covariance_, model.fit(*small, 7).covariance_)


def test_weights_of_proportions_are_trials_unless_declared(forms):
    X, y, trials = forms["proportions"]
    whole, halves = (BinomialGLMClassifier().fit(X, y, w) for w in (trials, trials / 2))
    assert_allclose(halves.covariance_, 2 * whole.covariance_, rtol=1e-7)

    model = BinomialGLMClassifier(weight_type="sampling").fit(X, y, trials)
    Z, p = np.c_[np.ones(30), X], model.predict_proba(X)[:, 1]
    scores = Z * (trials * (y - p))[:, None] @ np.linalg.inv(Z.T * (trials * p * (1 - p)) @ Z)
    assert_allclose(model.covariance_, scores.T @ scores, rtol=1e-7)


def test_sampling_intervals_cover_where_frequency_intervals_do_not():
    rng, covered = np.random.default_rng(0), {"auto": 0, "frequency": 0}
    for _ in range(150):
        x, w = rng.normal(size=(400, 1)), rng.lognormal(size=400)
        y = rng.random(400) < 1 / (1 + np.exp(-x[:, 0]))
        for kind in covered:
            model = BinomialGLMClassifier(weight_type=kind).fit(x, y, w)
            covered[kind] += abs(model.coef_[0, 0] - 1) < 1.96 * model.std_errors_[1]
    # Three binomial standard deviations under 95% of 150.
    assert covered["auto"] >= 134 > covered["frequency"]


@pytest.mark.parametrize("options", [{"weight_type": "sampling"}, {"class_weight": {0: 1.01}}])
@pytest.mark.parametrize("correction", [None, "flac"])
def test_separation_does_not_shrink_the_sandwich(options, correction):
    X, y = datasets.make_binomial(2000, 2, event_rate=0.3, random_state=0)
    X = np.c_[X, (np.arange(2000) < 12) & (y == 0)]
    model = FirthLogisticRegression(correction=correction, **options).fit(X, y)
    Z, variances = np.c_[np.ones(2000), X], model.predict_proba(X).prod(axis=1)
    model_based = np.linalg.inv(Z.T * variances @ Z).diagonal() ** 0.5
    # The bare sandwich gives the last column a quarter of this error.
    assert_allclose(model.std_errors_, model_based, rtol=0.1)
