"""Subgroups, constraints, clusters, tables and pooling, against their definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    analyze,
    compare,
    counts,
    plots,
    pool,
)

from .people import NUMBERS, X, analysed, fitted, risk, y


def test_an_analysis_is_a_snapshot():
    table, labels, sites = (
        X[["age", "dose"]].to_numpy(copy=True),
        y.to_numpy(copy=True),
        X.site.to_numpy(copy=True),
    )
    model = make_pipeline(StandardScaler(), BinomialGLMClassifier()).fit(table, labels)
    asked, untouched = (analyze(model, table, labels, cluster=sites) for _ in range(2))
    questions = ["coefficients", "marginal_effects", "observations", "table", "summary"]
    expected = [str(getattr(asked, question)()) for question in questions]
    assert str(pickle.loads(pickle.dumps(asked)).summary()) == expected[-1]
    model[-1].coef_ *= 2
    table[:600], labels[:], sites[:] = 1.0, 1 - labels, 0
    model.set_params(binomialglmclassifier__link="cloglog").fit(table, labels)
    assert [str(getattr(untouched, question)()) for question in questions] == expected


def test_a_loop_over_links_compares_different_fits():
    model, links = BinomialGLMClassifier(formula="age + flag"), ["logit", "cloglog"]
    table = compare(*[analyze(model.set_params(link=link).fit(X, y), X, y) for link in links])
    assert_allclose(table.aic, [fitted("age + flag", link=link).aic_ for link in links])


def test_every_table_and_plot_names_the_event():
    labels = np.where(y, "case", "control")
    analysis = analyze(BinomialGLMClassifier(formula="log(dose) + arm").fit(X, labels), X, labels)
    plain = "coefficients odds_ratios marginal_effects risks drop1 anova goodness_of_fit "
    plain += "observations effective_dose vif table summary"
    tables = [getattr(analysis, method)() for method in plain.split()]
    tables += [analysis.predict(X), analysis.test("arm = 0"), compare(analysis, analysis)]
    tables += [analysis.relative_potency("dose", "arm"), pool([analysis] * 2).odds_ratios()]
    assert all("control" in str(table) for table in tables)
    for display in (
        plots.OddsRatioDisplay.from_analysis(analysis),
        plots.ProbabilityDisplay.from_analysis(analysis, "dose"),
        plots.ProfileDisplay.from_analysis(analysis, "log(dose)"),
        plots.ResidualDisplay.from_analysis(analysis, "binned"),
    ):
        assert display.ax_.get_title("right") == "Event: control"


def test_an_offset_that_a_step_altered_is_refused():
    table = X[["age", "dose"]]
    model = make_pipeline(MinMaxScaler(), BinomialGLMClassifier(offset=1)).fit(table, y)
    with pytest.raises(ValueError, match="offset"):
        analyze(model, table, y)


def test_subgroups_and_set_values():
    model = fitted("arm * flag + ns(age, 3) + offset(log(dose))")
    analysis = analyze(model, X, y)
    effects = analysis.marginal_effects(variables="flag", by=["band", "arm"], at={"age": [30, 70]})
    row = effects.loc["flag at age=70 in band=2, arm=c"]
    rows = (X.band == 2) & (X.arm == "c")
    risks = [risk(model, rows, age=70, flag=flag) for flag in (False, True)]
    assert (len(effects), row.band, row.arm, row.age) == (18, 2, "c", 70)
    assert row.estimate == pytest.approx(risks[1] - risks[0])
    found = analysis.risks("flag", by=rows.rename("chosen"), at={"age": 70}).query("chosen")
    assert_allclose(found.estimate, risks)
    assert analysis.risks().estimate.item() == pytest.approx(y.mean())
    slope = analysis.marginal_effects(variables="age", at={"age": 50}).estimate.item()
    assert slope == pytest.approx((risk(model, age=50.001) - risk(model, age=49.999)) / 0.002)
    assert len(analysis.marginal_effects(variables="arm", at={"arm": ["a", "b"]})) == 2


def test_risks_of_a_saturated_model_are_proportions_with_logit_limits():
    analysis, groups = analysed("arm"), y.groupby(X.arm)
    risks, p = analysis.risks("arm"), groups.mean()
    assert_allclose(risks.std_error, np.sqrt(p * (1 - p) / groups.size()))
    assert_allclose(risks[NUMBERS], analysis.predict(pd.DataFrame({"arm": list("abc")}))[NUMBERS])


def test_constraints_agree_with_nested_models():
    analysis, smaller = analysed("ns(age, 2) + C(band) + flag"), analysed("ns(age, 2) + band")
    line = "C(band)[T.3] - C(band)[T.2] = C(band)[T.2]; `flag` == 0"
    for test in ("wald", "lr", "score"):
        expected = compare(smaller, analysis, test=test).iloc[1][["statistic", "df", "p_value"]]
        assert_allclose(analysis.test(line, test).iloc[0], expected, rtol=1e-7)
        assert_allclose(analysis.test("ns(age, 2)", test), analysis.drop1(test)[:1])
    assert analysis.test("flag = 1, 2 * flag = 2, (Intercept) / 2 = -1e-1").df.item() == 2
    firth = analyze(FirthLogisticRegression(formula="age + flag").fit(X, y), X, y)
    limit = firth.coefficients().conf_low["flag"]
    assert firth.test(f"flag = {limit}").p_value.item() == pytest.approx(0.05)


def test_clusters_are_given_once_and_use_t_and_f():
    four = X.site % 4
    analysis, plain = analysed("age + arm", cluster=four), analysed("age + arm")
    row = analysis.coefficients().loc["age"]
    assert row.conf_high - row.estimate == pytest.approx(stats.t(3).ppf(0.975) * row.std_error)
    assert analysis.drop1().statistic["age"] == pytest.approx(row.statistic**2)
    assert analysis.summary().table.p_value["age"] == row.p_value
    assert_allclose(analysis.predict(X), plain.predict(X, cluster=four))
    assert_allclose(analysis.coefficients(cov="model"), plain.coefficients())
    arm = analysis.drop1().loc["arm"]
    assert arm.p_value == pytest.approx(stats.f(2, 3).sf(arm.statistic))
    for pair in [(analysed("age"), analysis), (analysed("age", cluster=four), plain)]:
        assert compare(*pair).p_value[1] == pytest.approx(arm.p_value)
    assert analysis.goodness_of_fit().p_value.isna().all()
    for refused in (analysis.anova, lambda: analysis.coefficients("profile")):
        with pytest.raises(ValueError, match="clustered"):
            refused()


@pytest.mark.parametrize("cluster", [X.site, np.arange(1200) // 3], ids=["large", "small"])
def test_clustered_hc3_is_the_jackknife(cluster):
    model = fitted("age + dose + flag")
    z, p = (
        np.c_[np.ones(1200), X[["age", "dose", "flag"]]].astype(float),
        model.predict_proba(X)[:, 1],
    )
    steps = np.array(
        [
            np.linalg.solve(z[kept].T * (p * (1 - p))[kept] @ z[kept], z[kept].T @ (y - p)[kept])
            for kept in (cluster != label for label in np.unique(cluster))
        ]
    )
    errors = analyze(model, X, y, cov="HC3", cluster=cluster).coefficients().std_error
    assert_allclose(errors, np.sqrt((steps**2).sum(axis=0) * (1 - 1 / len(steps))), rtol=1e-7)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_sampling_weights_get_the_sandwich_and_no_likelihood(class_weight):
    model = BinomialGLMClassifier(formula="age + arm", class_weight=class_weight)
    analysis = analyze(model.fit(X, y, X.dose), X, y, sample_weight=X.dose)
    assert_allclose(analysis.coefficients().std_error, model.std_errors_)
    scaled = analyze(model.fit(X, y, X.dose / 999), X, y, sample_weight=X.dose / 999)
    assert scaled.table().equals(analysis.table())
    assert analysis.table().rows.tolist() == [1200, *X.arm.value_counts().sort_index()]
    assert analysis.risks().estimate.item() == pytest.approx(
        np.average(model.predict_proba(X)[:, 1], weights=X.dose)
    )
    assert analysis.drop1().columns.name == "Wald, HC0"
    assert "Sampling weights" in str(analysis.summary())
    for refused in (analysis.anova, analysis.goodness_of_fit, lambda: analysis.drop1("lr")):
        with pytest.raises(ValueError, match="add no information"):
            refused()


def test_a_sandwich_does_not_make_a_separated_coefficient_look_precise():
    table = X[["age"]].assign(rare=(X.index < 15) & (y == 0))
    model = FirthLogisticRegression().fit(table, y, X.dose)
    analysis = analyze(model, table, y, sample_weight=X.dose)
    assert_allclose(analysis.coefficients().std_error, model.std_errors_)
    assert analysis.coefficients(cluster=X.site).std_error["rare"] > 1


def test_the_table_for_a_paper():
    analysis = analysed("arm + age")
    table, ratio = analysis.table(per={"age": 10}), analysis.odds_ratios().loc["arm[b]"]
    assert table.index.tolist() == [("age", "+10"), ("arm", "a"), ("arm", "b"), ("arm", "c")]
    assert table.events["arm"].tolist() == y.groupby(X.arm).sum().tolist()
    assert table.iloc[1, 2:].tolist() == ["reference", ""]
    assert table.iloc[2, 2:].tolist() == [
        f"{ratio.estimate:.2f} ({ratio.conf_low:.2f} to {ratio.conf_high:.2f})",
        f"{ratio.p_value:.3f}",
    ]
    split = analysis.table("risk_ratio", variables="arm", by="flag")
    assert split.rows.tolist() == X.groupby(["flag", "arm"]).size().tolist()


def test_pooling_identical_tables_changes_only_the_degrees_of_freedom():
    analysis = analysed("ns(age, 2) * flag", cluster="site")
    pooled = pool([analysis] * 3)
    for method in ("coefficients", "odds_ratios", "marginal_effects", "risks"):
        got, expected = getattr(pooled, method)(), getattr(analysis, method)()
        assert_allclose(got[NUMBERS[:2]], expected[NUMBERS[:2]])
        assert_allclose(got.df, 11 * 12 / 14)
    term = "ns(age, 2):flag = 0"
    assert_allclose(pooled.test(term).statistic, analysis.test(term).statistic)
    assert_allclose(pooled.test(term).df_resid, 11 * 12 / 14)


def test_pooled_curves_are_read_at_the_same_values():
    tables = [X.assign(age=X.age.where(X.site > 2, guess)) for guess in (25, 80)]
    model = BinomialGLMClassifier(formula="age + I(age^2)")
    analyses = [analyze(model.fit(table, y), table, y) for table in tables]
    ratios = pool(analyses).odds_ratios()
    each = [analysis.odds_ratios(at={"age": ratios.age}).estimate for analysis in analyses]
    assert_allclose(ratios.estimate, np.sqrt(each[0] * each[1]))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda a: a.marginal_effects(variables="site"), "not an input variable"),
        (lambda a: a.marginal_effects(by="town"), "not a column"),
        (lambda a: a.marginal_effects(by="dose"), "bands"),
        (lambda a: a.marginal_effects(by=X.arm[1:]), "1200 rows"),
        (lambda a: a.odds_ratios(adjust="sidak"), "holm"),
        (lambda a: a.odds_ratios(adjust="tukey"), "pairwise"),
        (lambda a: a.table("odds_ratio", by="arm"), "interaction"),
        (lambda a: a.test("ages = 0"), "'ages' is not a coefficient"),
        (lambda a: a.test("age * age = 0"), "linear"),
        (lambda a: a.test("age = "), "linear"),
        (lambda a: a.test("age = 0, age = 1"), "contradict"),
        (lambda a: a.test("age - age = 0"), "nothing"),
        (lambda a: a.coefficients(cov="model", cluster="site"), "cannot be clustered"),
        (lambda a: pool([a, analysed("age")]), "same model"),
        (lambda a: pool([a]), "two or more"),
        (lambda a: analysed("age", cluster="town"), "not a column"),
        (lambda a: analysed("age", cov="HC9"), "HC3"),
    ],
)
def test_bad_questions_are_named(question, message):
    with pytest.raises((TypeError, ValueError), match=message):
        question(analysed("age + arm"))


def test_a_wide_factor_is_analysed_from_its_stored_covariance(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": np.arange(3000) % 300, "x": rng.normal(size=3000)})
    sales = counts(rng.binomial(20, stats.logistic.cdf(table.x)), trials=20)
    model = BinomialGLMClassifier(formula="factor(shop) + x").fit(table, sales)
    full = analyze(model, table, sales)
    monkeypatch.setattr("skbinom._inference.analysis.MAX_PARAMETERS", 100)
    wide = analyze(model, table, sales)
    for question in (
        lambda a: a.coefficients(),
        lambda a: a.marginal_effects(variables="x")[NUMBERS],
        lambda a: a.risks("shop", at={"shop": [0, 7]})[NUMBERS],
        lambda a: a.predict(table[:5]),
        lambda a: a.test("x = 1, factor(shop)[T.1] = factor(shop)[T.2]"),
    ):
        assert_allclose(question(wide), question(full), rtol=1e-6)
    with pytest.raises(AttributeError, match="parameters"):
        wide.anova()
    with pytest.raises(ValueError, match="random effect"):
        analyze(model, table, sales, cluster="shop")


def test_bands_are_pooled_whatever_values_were_imputed():
    tables = [X.assign(age=X.age.mask(X.index < 5, guess)) for guess in (16.5, 64.5, 95.0)]
    fits = [BinomialGLMClassifier(formula="I(age >= 65) + flag").fit(t, y) for t in tables]
    pooled = pool(analyze(fit, t, y) for fit, t in zip(fits, tables, strict=True))
    expected = np.exp(np.mean([fit.coef_[0, 0] for fit in fits]))
    assert_allclose(pooled.odds_ratios().estimate["age[65 to 95]"], expected)
    assert pooled.table().loc["age"].index.tolist() == ["16.5 to 64.5", "65 to 95"]


def test_the_refusal_of_a_missing_value_points_to_pool():
    X = pd.DataFrame({"age": [20, np.nan, 40, 50]})
    with pytest.raises(ValueError, match=r"'age' is missing.*skbinom\.pool"):
        BinomialGLMClassifier(formula="age").fit(X, [0, 1, 1, 0])
