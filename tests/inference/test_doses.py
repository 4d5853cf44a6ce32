"""Effective doses and relative potency, against their closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbinom import BinomialGLMClassifier, analyze, counts

Z = special.ndtri(0.975)
LIMITS = ["conf_low", "conf_high"]
ASSAY = pd.DataFrame({"dose": [1.0, 4, 16, 64] * 2, "drug": ["a"] * 4 + ["b"] * 4})
DEATHS = [1, 3, 4, 6, 2, 5, 7, 7]


def analysed(formula, deaths=DEATHS):
    X, y = ASSAY[: len(deaths)], counts(deaths, trials=8)
    model = BinomialGLMClassifier(formula=formula).fit(X, y)
    return analyze(model, X, y), np.r_[model.intercept_, model.coef_[0]], model.covariance_


def fieller(a, b, v):
    """The roots of ``(a - r b)² = Z² var(a - r b)``."""
    return np.sort(
        np.roots([b * b - Z**2 * v[1, 1], -2 * (a * b - Z**2 * v[0, 1]), a * a - Z**2 * v[0, 0]])
    )


@pytest.mark.parametrize(("formula", "back"), [("dose", lambda t: t), ("log(dose)", np.exp)])
def test_limits_are_on_the_models_scale(formula, back):
    analysis, (a, b), v = analysed(formula, DEATHS[:4])
    gap = special.logit(0.9) - a
    error = np.sqrt([1, gap / b] @ v @ [1, gap / b]) / b
    delta = analysis.effective_dose(0.9)[["conf_low", "estimate", "conf_high"]].iloc[0]
    assert_allclose(delta, back(gap / b + Z * error * np.array([-1, 0, 1])), rtol=1e-8)
    limits = analysis.effective_dose(0.9, method="fieller")[LIMITS].iloc[0]
    assert_allclose(limits, back(fieller(gap, b, v * [[1, -1], [-1, 1]])), rtol=1e-8)


@pytest.mark.parametrize(("formula", "least"), [("dose", -np.inf), ("log(dose)", 0)])
@pytest.mark.parametrize("p", [0.5, 0.9])
def test_fiellers_limits_are_unbounded_without_a_slope(formula, least, p):
    limits = analysed(formula, [3, 4, 3, 5])[0].effective_dose(p, method="fieller")[LIMITS]
    assert limits.iloc[0].tolist() == [least, np.inf]


def test_a_falling_curve_mirrors_a_rising_one():
    rising, falling = (analysed("log(dose)", d)[0] for d in ([1, 3, 4, 7], [7, 5, 4, 1]))
    for method in ("delta", "fieller"):
        expected = rising.effective_dose(0.8, method=method)
        assert_allclose(falling.effective_dose(0.2, method=method), expected, rtol=1e-7)


def test_potency_of_parallel_lines():
    analysis, (_, b, shift), v = analysed("log(dose) + drug")
    v, gradient = v[:0:-1, :0:-1], np.array([1 / b, -shift / b**2])
    error = np.sqrt(gradient @ v @ gradient)
    for p in (0.2, 0.5):
        delta = analysis.relative_potency("dose", "drug", p).loc["drug[b]", ["estimate", *LIMITS]]
        assert_allclose(delta.astype(float), np.exp(shift / b + Z * error * np.array([0, -1, 1])))
    exact = analysis.relative_potency("dose", "drug", method="fieller")
    assert_allclose(exact[LIMITS].iloc[0], np.exp(fieller(shift, b, v)), rtol=1e-7)
    assert exact.statistic.item() == pytest.approx(shift / np.sqrt(v[0, 0]))


def test_potency_of_crossing_lines_is_the_ratio_of_doses():
    analysis = analysed("log(dose) * drug")[0]
    doses, potency = analysis.effective_dose(0.7), analysis.relative_potency("dose", "drug", 0.7)
    assert potency.estimate.item() == pytest.approx(doses.estimate.iloc[0] / doses.estimate.iloc[1])
    spread = np.hypot(*(doses.std_error / doses.estimate))
    assert potency.std_error.item() == pytest.approx(potency.estimate.item() * spread)
    with pytest.raises(ValueError, match="parallel"):
        analysis.relative_potency("dose", "drug", method="fieller")
    with pytest.raises(ValueError, match="not positive"):
        analysed("dose + drug")[0].relative_potency("dose", "drug", 0.1)
