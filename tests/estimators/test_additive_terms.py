"""What the additive model's search adds: steps, cells and rules; and where it admits doubt."""

import pickle
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from threadpoolctl import threadpool_limits

from skbinom import BinomialAdditiveClassifier as Additive
from skbinom import SeparationWarning, analyze, plots
from skbinom._core import progress
from skbinom._core.additive import sizes


def risk(model, X):
    return model.predict_proba(X)[:, 1]


def ruled_risk(X):
    """A line, and a rule of four columns."""
    return expit(0.5 * X.d + 5 * ((X.a > -0.5) & (X.b < 0.5) & ~(X.c < -0.5) & (X.g != "q")) - 2)


def ruled(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    X["g"] = rng.choice(["p", "q", "r", None], n)
    X.loc[rng.random(n) < 0.1, "c"] = np.nan
    p = ruled_risk(X).to_numpy()
    return X, rng.random(n) < p, p


@pytest.fixture(scope="module")
def with_rules():
    X, y, _ = ruled(3000)
    return Additive().fit(X, y), X, y


def test_rules_find_what_pairs_cannot(with_rules):
    (model, X, y), (new, _, p) = with_rules, ruled(5000, 1)
    pairs = Additive(interactions=6).fit(X, y)
    assert "rules" in model.edf_ and "rules" not in pairs.edf_
    assert np.mean((risk(model, new) - p) ** 2) < 0.75 * np.mean((risk(pairs, new) - p) ** 2)


def test_the_listed_rules_are_the_term(with_rules):
    (model, X, _), new = with_rules, ruled(300, 1)[0]
    listed = model.term_table("rules")

    def holds(rule, rows):
        parts = []
        for part in rule.split(" and "):
            part = part.replace("or missing", "or c != c").replace("c is missing", "c != c")
            parts.append(part.replace("c is not missing", "c == c"))
        return rows.fillna({"g": "(missing)"}).eval(" and ".join(parts)).to_numpy()

    total = sum(row.estimate * (holds(row.Index, new) - row.share) for row in listed.itertuples())
    assert_allclose(total, model.contributions(new)["rules"], atol=1e-12)
    assert_allclose(holds(listed.index[0], X).mean(), listed.share.iloc[0])
    assert listed.index.is_unique and len(listed) <= 2000


def test_rules_work_with_the_rest_of_the_package(with_rules):
    model, X, y = with_rules
    assert_allclose(model.contributions(X).sum(axis=1), model.predict_linear(X))
    assert_allclose(risk(pickle.loads(pickle.dumps(model)), X[7:8]), risk(model, X)[7:8])
    with threadpool_limits(1):
        assert_allclose(risk(Additive().fit(X, y), X), risk(model, X))
    analysis, p = analyze(model, X, y), ruled(3000)[2]
    bands = analysis.predict(X)
    assert_allclose(bands.estimate, risk(model, X))
    assert np.mean((bands.conf_low < p) & (p < bands.conf_high)) > 0.9
    # The rule's jump at a = -0.5 is all of that column's effect.
    rise = (ruled_risk(X.assign(a=X.a + 0.1)) - ruled_risk(X.assign(a=X.a - 0.1))).mean() / 0.2
    assert_allclose(analysis.marginal_effects(variables="a").estimate, rise, rtol=0.25)
    panel = plots.TermDisplay.from_estimator(model, "rules").ax_
    widths = [bar.get_width() for bar in panel.patches]
    assert_allclose(widths, model.term_table("rules").estimate[:4])


def test_odds_ratios_hold_what_only_rules_tie_a_variable_to():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(3000, 12))).add_prefix("x")
    y = X.to_numpy().reshape(-1, 3, 4).all(axis=2).any(axis=1)
    model = Additive().fit(X, y)
    analysis, at = analyze(model, X, y), dict.fromkeys(X.columns[:-1], 1)
    assert "rules" in model.edf_ and len(analysis.odds_ratios()) < 300
    low, high = (model.predict_linear(pd.DataFrame([at | {"x11": v}])).item() for v in (0, 1))
    assert_allclose(analysis.odds_ratios(at=at, variables="x11").estimate, np.exp(high - low))


def wide(n=20_000):
    """Three factors of many levels, a number, and effects of the cells of two small factors."""
    rng = np.random.default_rng(0)
    codes = {
        name: rng.integers(k, size=n)
        for name, k in zip("ghjab", (900, 600, 300, 20, 25), strict=True)
    }
    eta = sum(rng.normal(0, 0.6, 900)[codes[name]] for name in "ghj")
    eta += rng.normal(0, 0.8, (20, 25))[codes["a"], codes["b"]] + (x := rng.normal(size=n))
    return pd.DataFrame(codes).astype(str).assign(x=x), rng.random(n) < expit(eta), eta


def test_every_level_of_several_wide_factors_gets_an_effect():
    X, y, eta = wide()
    model = Additive().fit(X, y)
    assert model.converged_ and model.interactions_ == [("a", "b")]
    assert [len(model.term_table(name)) for name in ("g", "h", "j", "cells(a:b)")] == [
        900,
        600,
        300,
        501,
    ]
    bands = analyze(model, X, y).predict(X[:2000])
    errors = (bands.linear_predictor - eta[:2000]) / bands.linear_std_error
    assert np.mean(errors.abs() < 1.96) > 0.9
    assert np.corrcoef(model.predict_linear(X), eta)[0, 1] > 0.9


def test_backfitting_gives_about_the_joint_fit(monkeypatch):
    X, y, _ = wide(6000)
    apart = Additive(interactions=0).fit(X := X[["h", "j", "x"]], y)
    monkeypatch.setattr(sizes, "WIDE_FACTOR", 500)
    joint = Additive(interactions=0).fit(X, y)
    assert len(apart.model_.covariance[0]) < len(joint.model_.covariance[0])
    assert np.abs(apart.predict_linear(X) - joint.predict_linear(X)).mean() < 0.05
    assert_allclose(*(m.term_table("j").std_error for m in (apart, joint)), rtol=0.2)


def test_new_levels_are_like_those_seen_once():
    rng, n = np.random.default_rng(0), 8000
    is_once = rng.random(n) < 0.2
    X = pd.DataFrame({"shop": np.where(is_once, np.arange(n) + 100, rng.integers(100, size=n))})
    X, y = X.astype(str), rng.random(n) < np.where(is_once, 0.3, 0.03)
    model = Additive().fit(X, y)
    assert_allclose(risk(model, pd.DataFrame({"shop": ["new"]})), 0.3, atol=0.04)
    assert model.term_table("once(shop)").estimate.idxmax() == "seen once, or new"
    assert "once(shop)" not in Additive().fit(X, rng.random(n) < 0.1).edf_


@pytest.mark.parametrize("sign", [1, -1])
def test_a_step_in_a_skewed_tail_does_not_run_on(sign):
    rng = np.random.default_rng(1)
    amounts = rng.lognormal(4, 1, 15_000)
    X, y = sign * amounts[:, None], rng.random(15_000) < np.where(amounts > 600, 0.5, 0.002)
    model = Additive().fit(X, y)
    farthest = analyze(model, X, y).predict(X[np.argsort(amounts)[-5:]])
    assert (farthest.conf_low < 0.5).all() and (farthest.conf_high > 0.5).all()
    assert farthest.estimate.max() < 0.9


def test_a_clear_step_is_sharp():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    model = Additive().fit(x[:, None], rng.random(20_000) < expit(3 * (x > 0.37) - 1))
    assert_allclose(model.predict_linear([[0.35], [0.39]]), [-1, 2], atol=0.2)


def test_a_band_widens_across_a_gap():
    rng = np.random.default_rng(1)
    x = np.r_[rng.uniform(0, 3, 1000), rng.uniform(7, 10, 1000)]
    band = Additive().fit(x[:, None], rng.binomial(1, expit(np.sin(2 * x)))).term_table("x0")
    left, middle, right = np.interp([2, 5, 8], band.index, band.std_error)
    assert middle > 2 * max(left, right)


def test_a_separated_plain_term_converges():
    X, y, _ = ruled(1000)
    X["never"] = 1.0 * ((np.arange(1000) < 30) & ~y)
    with pytest.warns(SeparationWarning, match="never"):
        assert Additive("s(a) + never").fit(X, y).converged_


def test_a_long_fit_shows_its_progress(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr("sys.stderr", shown := StringIO())
    Additive().fit(*ruled(200)[:2])
    assert "Fitting" in shown.getvalue()
