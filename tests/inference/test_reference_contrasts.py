"""Averaged effects, pairs, constraints and pooling against the values that contrasts.R wrote."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from skbinom import BinomialGLMClassifier, Formula, analyze, pool

from ..cases import FIXTURES, table

R = json.loads((FIXTURES / "reference" / "contrasts.json").read_text())
WOMEN = table("contraception")
FORMULA = "age + I(age**2) + livch + urban + age:urban"
JOINT = "livch[T.1] = livch[T.2], urban[T.Y] = 0"


def analysed(link="logit", weight=None, **options):
    model = make_pipeline(Formula(FORMULA), BinomialGLMClassifier(link))
    model.fit(WOMEN, WOMEN.use, binomialglmclassifier__sample_weight=weight)
    return analyze(model, WOMEN, WOMEN.use, sample_weight=weight, **options)


def assert_agrees(got, expected, keys=None):
    for key in keys or expected:
        if key == "p_value":
            # A relative error in a statistic is multiplied by about -log(p) in its p-value.
            assert_allclose(np.log(got[key]), np.log(expected[key]), 2e-6, 1e-6, err_msg=key)
        else:
            assert_allclose(got[key], expected[key], rtol=1e-6, err_msg=key)


@pytest.mark.parametrize("link", list(R["averages"]))
def test_averages_match_marginaleffects(link):
    analysis, expected = analysed(link), R["averages"][link]
    effects = {
        "levels": {"variables": "livch"},
        "pairs": {"variables": "livch", "pairwise": True},
        "by": {"variables": "urban", "by": "livch"},
        "at": {"variables": "urban", "at": {"age": [-5, 10]}},
        "per": {"variables": "age", "per": {"age": 5}, "by": "urban"},
        "slope": {"variables": "age", "by": "urban"},
    }
    for key, options in effects.items():
        # R sorts the pairs by their labels.
        got = analysis.marginal_effects(**options).sort_values("contrast", kind="stable")
        assert_agrees(got, expected[key])
    ratio = analysis.marginal_effects(variables="urban", scale="ratio")
    logs = np.log(ratio[["estimate", "conf_low", "conf_high"]])
    assert_agrees(logs, expected["log_ratio"], list(logs))
    risks = {
        "risks": analysis.risks("livch"),
        "risks_by": analysis.risks("urban", by="livch"),
        "risks_at": analysis.risks("age", at={"age": [-5, 10]}),
    }
    for key, got in risks.items():
        assert_agrees(got, expected[key], ["estimate", "std_error"])


@pytest.mark.parametrize("adjust", list(R["pairs"]))
def test_pairs_match_emmeans(adjust):
    got = analysed().odds_ratios(pairwise=True, adjust=adjust).query("variable == 'livch'")
    assert_agrees(got.sort_values("contrast"), R["pairs"][adjust])


def test_constraints_match_car():
    analysis = analysed()
    assert_agrees(analysis.test(JOINT), R["constraints"]["joint"])
    sums = ["2 * livch[T.1] - livch[T.2] = 0.5", "age + age:urban[T.Y] = 0"]
    assert_agrees(analysis.test(sums), R["constraints"]["sums"])


def test_clusters_match_survey():
    analysis, expected = analysed(cluster="district"), R["clustered"]
    assert_agrees(analysis.coefficients(), expected, ["std_error"])
    assert_agrees(analysis.test(JOINT), expected["test"])
    assert_agrees(analysis.marginal_effects(variables="urban", by="livch"), expected["by"])
    weighted = analysed(weight=0.5 + WOMEN.district % 7 / 4, cluster="district")
    assert_agrees(weighted.marginal_effects(variables="livch"), R["weighted"])


def test_pooling_matches_mice():
    passengers, analyses = table("titanic"), []
    missing = passengers.Age.isna()
    model = make_pipeline(Formula("Age + Sex + C(Pclass)"), BinomialGLMClassifier())
    for ages in R["pooled"]["ages"]:
        passengers.loc[missing, "Age"] = ages
        model.fit(passengers, passengers.Survived)
        analyses.append(analyze(model, passengers, passengers.Survived))
    pooled, expected = pool(analyses), R["pooled"]["coefficients"]
    assert_agrees(pooled.coefficients(), expected)
    assert_agrees(pooled.marginal_effects({"Age": 10}, variables="Age"), R["pooled"]["effect"])
    joint = pooled.test("Age = 0, Sex = -2, C(Pclass)[T.2] = -1").iloc[0]
    large = R["pooled"]["joint"]
    observed = 887 / 889 * 886 / (1 + large["RIV"])
    assert_allclose(joint.statistic, large["F.value"], rtol=1e-6)
    assert_allclose(1 / joint.df_resid, 1 / large["df2"] + 1 / observed, rtol=1e-6)
    assert_allclose(pooled.test("Age = 0").p_value, expected["p_value"][1], rtol=1e-6)
    ratios = pooled.odds_ratios(variables=["Age", "Sex", "Pclass"])
    assert_allclose(np.log(ratios.conf_low), expected["conf_low"][1:], rtol=1e-6)
