"""Analyses of mixed and beta-binomial models, against refits and numerical derivatives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbinom import (
    BetaBinomialClassifier,
    BinomialGLMClassifier,
    BinomialMixedClassifier,
    analyze,
    compare,
    counts,
    plots,
)

from ..estimators.test_mixed import COUNTS, TABLE
from ..estimators.test_mixed_reference import CASES, data

CRITICAL = stats.chi2.ppf(0.95, 1)


def study(formula, X=TABLE, y=COUNTS, kind=BinomialMixedClassifier, **options):
    model = kind(formula=formula, **options).fit(X, y)
    return model, analyze(model, X, y)


@pytest.mark.parametrize(
    ("kind", "random"),
    [
        (BinomialMixedClassifier, " + (1 | g)"),
        (BinomialMixedClassifier, " + (x | g) + (1 | h)"),
        (BetaBinomialClassifier, ""),
    ],
)
def test_profile_limits_and_tests_agree_with_refits(kind, random):
    model, analysis = study("x + f" + random, kind=kind)

    def statistic(formula, fixed):
        refit = kind(formula=f"{formula} + offset(held){random}")
        return 2 * (model.loglik_ - refit.fit(TABLE.assign(held=fixed * TABLE.x), COUNTS).loglik_)

    row = analysis.coefficients("profile").loc["x"]
    found = [statistic("f", value) for value in (row.conf_low, row.conf_high, 0)]
    assert_allclose(found, [CRITICAL, CRITICAL, row.statistic], atol=1e-4)
    assert_allclose(analysis.drop1().statistic["f"], statistic("x", 0), atol=1e-5)


def test_the_profile_of_a_standard_deviation():
    model, analysis = study("(1 | g)")
    x, weights = special.roots_hermitenorm(200)
    totals = TABLE.groupby("g").s.sum().to_numpy()[:, None]

    def loglik(intercept, sd):
        kernel = stats.binom.pmf(totals, 60, special.expit(intercept + sd * x))
        return np.log(kernel @ weights).sum()

    top = loglik(model.intercept_, np.sqrt(model.random_covariances_["1 | g"].item()))
    for sd in analysis.variance_components()[["conf_low", "conf_high"]].iloc[0]:
        lowest = optimize.minimize_scalar(lambda b, sd=sd: -loglik(b, sd), (0, 1)).fun
        assert_allclose(2 * (top + lowest), CRITICAL, atol=1e-3)


def test_a_variance_of_zero_leaves_zero_along_a_profile():
    X, y = data(CASES["sim_underdispersed-singular-logit"])
    model, analysis = study("x + (1 | group)", X, y)
    row = analysis.variance_components().iloc[0]
    assert row.estimate == row.conf_low == 0 < row.conf_high < 0.5
    refit = BinomialMixedClassifier("0 + x + (1 | group)").fit(X, y)
    assert not refit.singular_
    statistic = analysis.coefficients("profile").statistic.iloc[0]
    assert_allclose(statistic, 2 * (model.loglik_ - refit.loglik_), atol=1e-5)


def test_the_profile_and_test_of_rho():
    model, analysis = study("1", kind=BetaBinomialClassifier)
    row, plain = analysis.correlation().iloc[0], study("1", kind=BinomialGLMClassifier)

    def loss(p, rho):
        return -stats.betabinom.logpmf(TABLE.s, 5, *(1 / rho - 1) * np.array([p, 1 - p])).sum()

    for rho in (row.conf_low, row.conf_high):
        lowest = optimize.minimize_scalar(loss, bounds=(0.3, 0.8), args=(rho,)).fun
        assert_allclose(2 * (model.loglik_ + lowest), CRITICAL, atol=1e-4)
    statistic = 2 * (model.loglik_ - plain[0].loglik_)
    for test in (row, compare(plain[1], analysis).iloc[1]):
        assert_allclose(
            [test.statistic, test.p_value], [statistic, stats.chi2.sf(statistic, 1) / 2], 1e-5
        )


def test_beta_binomial_wald_intervals_use_t():
    model, analysis = study("x", kind=BetaBinomialClassifier)
    for table in (model.summary().table, analysis.coefficients()):
        margins = (table.conf_high - table.estimate) / table.std_error
        assert_allclose(margins, stats.t.ppf(0.975, len(TABLE) - 3))


def test_compare_uses_the_mixture_and_one_way_of_integrating():
    cases = [CASES[f"contraception-{name}-logit"] for name in ("intercept", "slope")]
    X, y = data(cases[0])
    plain = study("age + age_sq + urban + children", X, y, BinomialGLMClassifier)[1]
    intercept = study(cases[0]["formula"], X, y)[1]
    table = compare(plain, intercept, study(cases[1]["formula"], X, y, integration="laplace")[1])
    first, second = cases[0]["expected"]["exact"]["lrt"], cases[1]["expected"]["laplace"]["lrt"]
    assert_allclose(table.statistic[1:], [first, second], atol=2e-4)
    mixtures = [stats.chi2.sf(first, 1) / 2, stats.chi2.sf(second, [1, 2]).mean()]
    assert_allclose(table.p_value[1:], mixtures, rtol=1e-3)
    # By default both are integrated exactly.
    model, slope = study(cases[1]["formula"], X, y)
    gain = model.loglik_ - cases[0]["expected"]["exact"]["loglik"]
    assert compare(intercept, slope).statistic[1] == pytest.approx(2 * gain, abs=2e-4)


def test_compare_tests_only_nested_models():
    formulas = ["x + (1 | h)", "x + (1 | g)", "x + (x || g)", "x + (x | g)"]
    analyses = [study(formula)[1] for formula in formulas]
    table = compare(*analyses, study("x", kind=BetaBinomialClassifier)[1])
    assert table.p_value.notna().tolist() == [False, False, True, True, False]
    assert_allclose(table.p_value[3], stats.chi2.sf(table.statistic[3], 1))
    with pytest.raises(ValueError, match="not nested"):
        compare(*analyses[:2], test="lr")


def test_effects_are_averaged_over_the_population():
    """Under the probit link, the average over a normal effect has a closed form."""
    model, analysis = study("x + (1 + x | g)", link="probit")
    fit = analysis._estimates

    def effect(parameters):
        (a, b), root = fit.to_beta @ parameters, fit.effects.roots(parameters[2:])[0]

        def risk(x):
            variance = np.square(root[0] + x[:, None] * root[1]).sum(axis=1)
            return special.ndtr((a + b * x) / np.sqrt(1 + variance)).mean()

        x = TABLE.x.to_numpy()
        return (risk(x + 1e-4) - risk(x - 1e-4)) / 2e-4

    gradient = optimize.approx_fprime(fit.parameters, effect, 1e-6)
    row = analysis.marginal_effects().loc["x"]
    assert_allclose(row.estimate, effect(fit.parameters), rtol=1e-6)
    assert_allclose(row.std_error, np.linalg.norm(gradient @ fit.parameter_root), rtol=1e-4)
    new = model.predict_proba(TABLE.assign(g="new", x=1.0))[:, 1].mean()
    assert_allclose(analysis.risks("x", at={"x": 1.0}).estimate, new)


def test_effects_pass_through_a_pipeline():
    scaler = ColumnTransformer(
        [("scaled", StandardScaler(), ["x"])],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    model = make_pipeline(scaler, BinomialMixedClassifier("x + f + (x | g)")).fit(TABLE, COUNTS)
    analyses = analyze(model, TABLE, COUNTS), study("x + f + (x | g)")[1]
    for question in (lambda a: a.marginal_effects(), lambda a: a.predict(TABLE[:3])):
        assert_allclose(*(question(a)[["estimate", "conf_low"]] for a in analyses), rtol=1e-4)
    assert "conditional" in analyses[0].odds_ratios().columns.name


def test_a_large_groups_interval_is_that_of_its_own_data():
    """Its mode moves against the intercept, so their errors must not simply add."""
    sites, successes = pd.DataFrame({"g": list("abcde")}), np.array([3, 4, 5, 6, 8]) * 10_000
    model, analysis = study("(1 | g)", sites, counts(successes, trials=100_000))
    table, p = analysis.predict(sites), successes / 100_000
    assert_allclose(table.estimate, model.predict_proba(sites)[:, 1])
    assert_allclose(table.std_error, np.sqrt(p * (1 - p) / 100_000), rtol=1e-3)
    # The intercept is the mean of five groups, whose variance is estimated by maximum likelihood.
    # Its interval is then Student's for their five log odds.
    row, odds = model.summary().table.iloc[0], special.logit(p)
    assert_allclose(stats.t.ppf(0.975, row.df), stats.t.ppf(0.975, 4) * np.sqrt(5 / 4), rtol=1e-4)
    exact = stats.ttest_1samp(odds, 0).confidence_interval()
    assert_allclose([row.conf_low, row.conf_high], exact, rtol=1e-3)


def test_aliased_columns_are_passed_over():
    model, analysis = study("x + I(2 * x) + (1 | g)")
    assert model.aliased_.tolist() == [False, True]
    expected = study("x + (1 | g)")[1].coefficients()
    assert_allclose(analysis.coefficients()[:2], expected, rtol=1e-5)


def test_what_does_not_hold_is_refused():
    model, analysis = study("x + (1 | g)")
    for X in (
        TABLE.assign(g=TABLE.g[::-1].to_numpy()),
        TABLE.assign(g=TABLE.g.replace("g00", "z")),
    ):
        with pytest.raises(ValueError, match="not the data"):
            analyze(model, X, COUNTS)
    with pytest.raises(ValueError, match="sandwich"):
        analyze(model, TABLE, COUNTS, cluster="g")
    with pytest.raises(ValueError, match="independent"):
        analysis.goodness_of_fit()


def test_plots():
    model, analysis = study("x + (1 + x | g) + (1 | h)")
    panels = plots.CaterpillarDisplay.from_estimator(model).ax_[0]
    drawn = [panel.lines[0].get_xdata() for panel in panels]
    assert [len(x) for x in drawn] == [25, 25, 6]
    assert_allclose(drawn[2], np.sort(model.random_effects().estimate[-6:]))
    curve = plots.ProbabilityDisplay.from_analysis(analysis, "x").ax_.lines[0]
    new = pd.DataFrame({"x": curve.get_xdata(), "g": "new", "h": -1})
    assert_allclose(curve.get_ydata(), model.predict_proba(new)[:, 1])
