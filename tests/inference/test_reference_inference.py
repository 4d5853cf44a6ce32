"""Inference against R, and profile bounds against 60-digit arithmetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbinom import BinomialGLMClassifier, FirthLogisticRegression, analyze, compare
from skbinom.model_selection import StepwiseSelector

from ..cases import (
    assert_matches,
    each_hard_case,
    each_reference,
    hard_problem,
    parameters,
    reference_problem,
    warns_if_on_boundary,
)

ROWS = {
    "fitted": "fitted",
    "hat": "leverage",
    "cooks": "cooks_distance",
    "resid_pearson": "resid_pearson",
    "resid_deviance": "resid_deviance",
    "rstandard_pearson": "std_resid_pearson",
    "rstandard_deviance": "std_resid_deviance",
}


def analysed(case, estimator, by_terms=True, **options):
    data = reference_problem(case)
    model = estimator(**data.options, **options).fit(data.X, data.y)
    return analyze(model, data.X, data.y, terms=case["design"]["terms"] if by_terms else {}), data


def row_values(analysis, data):
    rows, predictions = analysis.observations(), analysis.predict(data.X)
    return {key: rows[column] for key, column in ROWS.items()} | {
        "se_link": predictions.linear_std_error,
        "linear_predictor": predictions.linear_predictor,
    }


def profile_values(analysis):
    table = analysis.coefficients("profile")
    return {
        "profile_lower": table.conf_low,
        "profile_upper": table.conf_high,
        "lrt": table.statistic,
        "lrt_p": table.p_value,
    }


def new_values(case, analysis, data):
    new = analysis.predict(pd.DataFrame(case["options"]["newdata"], columns=data.columns))
    return {
        "new_fitted": new.estimate,
        "new_linear_predictor": new.linear_predictor,
        "new_se_link": new.linear_std_error,
    }


@each_reference("glm")
def test_glm(case):
    analysis, data = analysed(case, BinomialGLMClassifier)
    expected, got = case["expected"], row_values(analysis, data)
    got["se"] = analysis.coefficients().std_error
    got["pearson_chi2"] = analysis.goodness_of_fit().statistic["pearson"]
    for cov in ["HC0", "HC1", "HC3"]:
        got[f"se_{cov.lower()}"] = analysis.coefficients(cov=cov).std_error
    if "cluster" in data.frame:
        for key, cov in [("se_cluster", None), ("se_cluster_hc1", "HC1")]:
            got[key] = analysis.coefficients(cov=cov, cluster=data.frame.cluster).std_error
    if "profile_lower" in expected:
        got |= profile_values(analysis)
    if "newdata" in case["options"]:
        got |= new_values(case, analysis, data)
    if "dose" in expected:
        doses = analysis.effective_dose(case["options"]["dose_p"])
        got |= {"dose": doses.estimate, "dose_se": doses.std_error}
    for key, test in [("drop1_lrt", "lr"), ("drop1_rao", "score")]:
        tests = analysis.drop1(test)
        got |= {key: tests.statistic, f"{key}_p": tests.p_value, "term_df": tests.df}
    sequential = analysis.anova()
    got |= {"anova_deviance": sequential.deviance, "anova_p": sequential.p_value}
    got["gvif"] = analysis.vif().estimate
    got["vif"] = analysed(case, BinomialGLMClassifier, by_terms=False)[0].vif().estimate
    assert_matches(case, got, rows=ROWS)


@each_reference("glm", having="ame")
def test_marginal_effects(case):
    by_terms = analysed(case, BinomialGLMClassifier)[0]
    by_columns = analysed(case, BinomialGLMClassifier, by_terms=False)[0]
    tables = {
        "ame": by_columns.marginal_effects(discrete=False),
        "ame_discrete": by_columns.marginal_effects(),
        "ame_contrast": by_terms.marginal_effects(),
    }
    for key, table in tables.items():
        table = table[["estimate", "std_error"]].mask(table.contrast.eq("slope") & (key != "ame"))
        assert_matches(case, {key: table.estimate, f"{key}_se": table.std_error})


@each_reference("published", "glm")
def test_published_worked_examples(case):
    analysis, data = analysed(case, BinomialGLMClassifier)
    got = {"coef": analysis.coefficients().estimate, "drop1_lrt": analysis.drop1().statistic}
    if "odds_ratio" in case["expected"]:
        got["odds_ratio"] = np.r_[np.nan, analysis.odds_ratios().estimate]
    if "newdata" in case["options"]:
        got |= new_values(case, analysis, data)
    assert_matches(case, got)


@each_reference("quasibinomial")
def test_quasibinomial(case):
    analysis, data = analysed(case, BinomialGLMClassifier, dispersion="pearson")
    table, dropped, added = analysis.coefficients(), analysis.drop1(), analysis.anova()
    got = row_values(analysis, data) | {
        "se": table.std_error,
        "t": table.statistic,
        "p": table.p_value,
        "dispersion": analysis.goodness_of_fit().estimate["dispersion"],
        "term_df": dropped.df,
        "drop1_f_pearson": dropped.statistic,
        "drop1_f_pearson_p": dropped.p_value,
        "anova_f": added.statistic,
        "anova_f_p": added.p_value,
    }
    assert_matches(case, got, rows=ROWS)


@each_reference("logistf", "logistf")
def test_logistf(case):
    analysis, data = analysed(case, FirthLogisticRegression)
    nothing = np.zeros((len(data.X), 1))
    null = analyze(FirthLogisticRegression().fit(nothing, data.y), nothing, data.y)
    overall = compare(null, analysis).iloc[1]
    top = FirthLogisticRegression().fit(data.X, data.y).penalized_loglik_
    got = profile_values(analysis) | {
        "hat": analysis.observations().leverage,
        "model_lrt": overall.statistic,
        "model_lrt_p": overall.p_value,
        "penalized_loglik_null": top - overall.statistic / 2,
    }
    assert_matches(case, got)
    assert analysis.anova().statistic.sum() == pytest.approx(overall.statistic)


@each_reference("logistf", "flac")
def test_flac(case):
    analysis, _ = analysed(case, FirthLogisticRegression, correction="flac")
    got = profile_values(analysis) | {"se": analysis.coefficients().std_error}
    # These p-values are logistf's own, 1 - pchisq(), which has no digits below 1e-16.
    assert_allclose(got.pop("lrt_p"), case["expected"]["lrt_p"], rtol=1e-7, atol=2e-16)
    assert_matches(case, got)


@each_reference("stepwise")
def test_stepwise(case):
    data, expected = reference_problem(case), case["expected"]
    test, _, criterion = case["options"]["criterion"].rpartition("_")
    options = {"criterion": "p_value", "test": test} if test else {"criterion": criterion}
    selector = StepwiseSelector(BinomialGLMClassifier(), terms=case["design"]["terms"], **options)
    model = selector.fit(data.X, data.y).estimator_
    assert (selector.dropped_, selector.selected_) == (expected["dropped"], expected["selected"])
    got = {"path": selector.path_, "coef": parameters(model), "deviance": model.deviance_}
    assert_matches(case, got | {"aic": model.aic_})


def firth_block(case):
    return case["expected"].get("firth", case["expected"])


@each_hard_case(lambda case: "profile_ci" in firth_block(case))
def test_hard_profile_bounds(case):
    data = hard_problem(case)
    model = FirthLogisticRegression(**data.options).fit(data.X, data.y, data.weight)
    table = analyze(model, data.X, data.y, sample_weight=data.weight).coefficients()
    assert_allclose(table[["conf_low", "conf_high"]], firth_block(case)["profile_ci"], rtol=1e-6)


@each_hard_case(lambda case: case["estimator"] == "ml" and not case["expected"]["separated"])
def test_hard_designs_can_be_analysed(case):
    data = hard_problem(case)
    options = data.options | {"weight_type": "frequency"}
    with warns_if_on_boundary(case):
        model = BinomialGLMClassifier(**options).fit(data.X, data.y, data.weight)
    analysis = analyze(model, data.X, data.y, sample_weight=data.weight)
    assert_allclose(analysis.coefficients().std_error, model.std_errors_, rtol=case["rtol"] * 10)
    table = analysis.coefficients("profile").dropna(subset="df")
    assert ((table.conf_low <= table.estimate) & (table.estimate <= table.conf_high)).all()
    assert np.isfinite(table[["conf_low", "conf_high", "p_value"]]).all(axis=None)
