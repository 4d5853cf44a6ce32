"""Bayesian fits of raw tables: priors by name, weights, and effects by variable."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

from skbinom import BayesianBinomialClassifier, BinomialGLMClassifier, analyze, compare, datasets
from skbinom.priors import Normal, StudentT

PASSENGERS = datasets.load_titanic()
X, y = PASSENGERS[["Sex", "Fare"]].assign(Class=PASSENGERS.Pclass.astype(str)), PASSENGERS.Survived


def bayes(**options):
    defaults = {"method": "laplace", "n_draws": 2000, "random_state": 0}
    return BayesianBinomialClassifier(**defaults | options)


@pytest.fixture(scope="module")
def model():
    return bayes().fit(X, y)


@pytest.fixture(scope="module")
def analysis(model):
    return analyze(model, X, y)


def test_factors_and_formulas_equal_their_dummies(model):
    dummies = pd.get_dummies(X, drop_first=True)[["Sex_male", "Fare", "Class_2", "Class_3"]]
    assert_allclose(model.draws_, bayes().fit(dummies, y).draws_, atol=1e-9)
    by_formula = bayes(formula="Sex + Fare + C(Pclass)").fit(PASSENGERS, y)
    assert_allclose(by_formula.predict_proba(PASSENGERS[:9]), model.predict_proba(X[:9]))


def test_priors_by_name_leave_the_others_at_their_defaults(model):
    male, fare = (StudentT(7, 0, scale) for scale in model.prior_scales_[1:3])
    listed = bayes(prior=[male, fare, Normal(0, 0.1), Normal(0, 0.2)]).fit(X, y)
    for prior in (
        {"Class": Normal(0, [0.1, 0.2])},
        {"Class[T.3]": stats.norm(0, 0.2), "Class[T.2]": Normal(0, 0.1)},
    ):
        assert_allclose(bayes(prior=prior).fit(X, y).mode_, listed.mode_, rtol=1e-6)
    assert abs(listed.mode_[-1]) < 0.7 * abs(model.mode_[-1])


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"fare": Normal()}, "'fare', which is not.*'Fare'"),
        ({"(Intercept)": Normal()}, "intercept_prior"),
        ({"Class": Normal(), "Class[T.2]": Normal()}, "share a coefficient"),
        ({"Class": Normal(0, [1, 2, 3])}, "3 entries for 2"),
    ],
)
def test_bad_names_of_priors_are_named(prior, message):
    with pytest.raises(ValueError, match=message):
        bayes(prior=prior).fit(X, y)


def test_sampling_weights_give_the_sandwich_whatever_their_scale():
    weights = np.random.default_rng(0).lognormal(size=len(y))
    small, large = (bayes(prior=Normal(0, 100)).fit(X, y, weights * k) for k in (1e-3, 1e3))
    assert_allclose(small.draws_, large.draws_, atol=1e-8)
    expected = BinomialGLMClassifier().fit(X, y, weights).std_errors_
    # The intercept's prior has a thousandth of the information; the draws have their own noise.
    assert_allclose(small.std_errors_, expected, rtol=2e-3)
    assert_allclose(small.draws_.std(axis=0), expected, rtol=0.08)
    assert np.isnan([small.aic_, small.log_evidence_]).all()

    weighted = analyze(small, X, y, sample_weight=weights)
    assert "Sampling weights" in str(weighted.summary())
    for call in (
        weighted.information_criteria,
        weighted.predictive_checks,
        lambda: compare(weighted, weighted),
    ):
        with pytest.raises(ValueError, match="sampling weights"):
            call()


def test_rescaled_draws_stay_inside_the_support_of_the_prior():
    table, labels = datasets.make_binomial(200, 1, signal=0.0, random_state=0)
    model = bayes(prior=stats.halfnorm(), method="sir", n_draws=500, weight_type="sampling")
    model.fit(table, labels, np.random.default_rng(0).lognormal(size=200))
    assert (model.draws_[:, 1] >= 0).all()


def test_risks_and_subgroup_effects_are_averages_under_each_draw(model, analysis):
    def risk(rows, male):
        z = np.c_[
            np.ones(len(rows)), [male] * len(rows), rows.Fare, rows.Class == "2", rows.Class == "3"
        ]
        return expit(model.draws_ @ z.T).mean(axis=1)

    risks = analysis.risks("Sex", n_draws=2000)
    assert_allclose(risks.estimate, [risk(X, male).mean() for male in (0, 1)])
    effects = analysis.marginal_effects(variables="Sex", by="Class", n_draws=2000)
    expected = [risk(rows, 1) - risk(rows, 0) for _, rows in X.groupby("Class")]
    assert_allclose(effects.conf_low, np.quantile(expected, 0.025, axis=1))
    at_zero = analysis.marginal_effects(variables="Sex", at={"Fare": 0.0}, n_draws=2000)
    free = X.assign(Fare=0.0)
    assert_allclose(at_zero.estimate, (risk(free, 1) - risk(free, 0)).mean())
    assert risks.index.name == analysis.coefficients().index.name == "Event: 1"


def test_the_probability_of_a_sign(model, analysis):
    _, _, fare, second, third = model.draws_.T
    share = (fare > 0).mean()
    assert 0.5 < share < 0.95
    assert analysis.probability("Fare > 0") == analysis.coefficients().p_positive["Fare"] == share
    assert analysis.odds_ratios().p_positive["Fare"] == share
    assert analysis.table().loc["Fare", "P(> 1)"].item() == f"{share:.3f}"
    both = (second - third > 1) & (fare < 0.001)
    assert analysis.probability("Class[T.2] > Class[T.3] + 1, Fare <= 0.001") == both.mean()
    assert analysis.probability("Class < -0.8") == ((second < -0.8) & (third < -0.8)).mean()
    pairs = analysis.odds_ratios(variables="Class", pairwise=True)
    assert_allclose(pairs.estimate, np.median(np.exp([second, third, third - second]), axis=1))


def test_what_a_posterior_cannot_answer_is_named(analysis):
    with pytest.raises(ValueError, match="no p-values"):
        analysis.odds_ratios(pairwise=True, adjust="holm")
    with pytest.raises(ValueError, match="inequalities"):
        analysis.probability("Fare = 0")
    with pytest.raises(AttributeError, match=r"use probability\(\)"):
        analysis.test("Fare = 0")


def test_an_analysis_is_a_snapshot_and_predictions_follow_edits():
    table, model = X.copy(), bayes(n_draws=100).fit(X, y)
    analysis, logs = analyze(model, table, y), model.decision_function(X[:3])
    before = analysis.marginal_effects().estimate, analysis.predict(X[:3])
    model.intercept_ += 1.0
    assert_allclose(model.decision_function(X[:3]), logs + 1, atol=0.02)
    with pytest.raises(ValueError, match="edited"):
        analyze(model, X, y)
    table["Fare"] = 0.0
    model.set_params(link="probit").fit(table, y)
    assert_array_equal(analysis.marginal_effects().estimate, before[0])
    assert_array_equal(analysis.predict(X[:3]), before[1])
