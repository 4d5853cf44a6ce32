"""The additive model, as its users meet it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skbinom import BinomialAdditiveClassifier as Additive
from skbinom import (
    BinomialGLMClassifier,
    UnseenLevelWarning,
    analyze,
    compare,
    counts,
    datasets,
    plots,
)
from skbinom._core.additive import fit


def table(n=2000, seed=0, pair=lambda X: 0.0):
    """The columns, the outcomes and the true linear predictor."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "z", "noise"])
    X["g"], X["flag"] = rng.choice(list("abcde"), n), rng.random(n) < 0.5
    effects = X.g.map(dict(zip("abcde", [-0.8, -0.3, 0, 0.4, 0.7], strict=True))).astype(float)
    eta = (np.sin(2 * X.x) + 0.5 * X.z + effects + 0.5 * X.flag + pair(X)).to_numpy()
    return X, rng.random(n) < expit(eta), eta


@pytest.fixture(scope="module")
def fitted():
    X, y, eta = table(pair=lambda X: 0.8 * X.z * X.flag)
    X.loc[:199, "noise"], X.loc[100:299, "g"] = np.nan, None
    X["id"], X["constant"] = [f"row {i}" for i in range(len(X))], 7
    return Additive().fit(X, y), X, y, eta


@parametrize_with_checks([Additive()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names():
    check_dataframe_column_names_consistency("BinomialAdditiveClassifier", Additive())


def test_a_raw_table(fitted):
    model, X, y, eta = fitted
    assert model.ignored_ == {"id": "an identifier", "constant": "constant"}
    assert model.interactions_ == [("z", "flag")]
    # Where g was blanked, its true effect cannot be known.
    assert np.abs(model.predict_linear(X) - eta)[X.g.notna()].mean() < 0.25
    assert model.summary().table.index[-1] == "noise"
    saved = pickle.dumps(model)
    assert b"row 1" not in saved
    assert_allclose(pickle.loads(saved).predict_linear(X), Additive().fit(X, y).predict_linear(X))


def test_contributions_are_centred_and_add_up(fitted):
    model, X, _, _ = fitted
    parts = model.contributions(X)
    assert list(parts) == [*model.edf_, "baseline"]
    assert_allclose(parts.sum(axis=1), model.predict_linear(X))
    assert_allclose(parts.iloc[:, :-1].mean(), 0, atol=1e-6)
    assert_allclose(parts.iloc[:, :-1].abs().mean(), list(model.importances_.values()), atol=1e-6)


def test_any_frame_and_any_rows_give_the_same(fitted):
    model, X, y, _ = fitted
    expected = model.predict_linear(X)
    nullable = X.convert_dtypes().astype({"g": "category"}).set_axis(X.index[::-1])
    for same in (nullable, pl.from_pandas(X)):
        assert_allclose(model.predict_linear(same), expected)
        assert_allclose(Additive().fit(same, y).predict_linear(X), expected, atol=1e-8)
    assert_allclose(model.predict_linear(X[150:151]), expected[150:151])


def test_new_values(fitted):
    model, X, _, _ = fitted
    far = model.contributions(X[:3].assign(x=[X.x.max(), 1e9, np.inf])).x
    assert far.nunique() == 1
    assert_allclose(model.contributions(X[:1].assign(x=np.nan)).x, 0, atol=1e-6)
    with pytest.warns(UnseenLevelWarning, match="'g'.*'new'"):
        new = model.contributions(X[:1].assign(g="new")).g
    assert_allclose(new, model.contributions(X[X.g.notna()]).g.mean())


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (lambda X: 0.0, []),
        (lambda X: 0.6 * X.z * X.noise, [("z", "noise")]),
        (lambda X: X.noise * X.g.isin(["a", "d"]), [("noise", "g")]),
        (lambda X: 1.5 * (X.flag & X.g.isin(["a", "d"])), [("g", "flag")]),
    ],
)
def test_the_pairs_that_matter_are_found(pair, expected):
    assert Additive().fit(*table(pair=pair)[:2]).interactions_ == expected


def test_pairs_by_number_or_by_name():
    X, y, _ = table(500)
    assert len(Additive(interactions=2).fit(X, y).interactions_) == 2
    assert Additive(interactions=[("g", "x"), (1, 2)]).fit(X, y).interactions_ == [
        ("x", "g"),
        ("z", "noise"),
    ]


def test_a_large_table_is_searched_on_a_sample(monkeypatch):
    X, y, eta = table(8000, pair=lambda X: X.z * X.flag)
    error = np.abs(Additive().fit(X, y).predict_linear(X) - eta).mean()
    monkeypatch.setattr(fit, "_SAMPLE_ROWS", 2000)
    monkeypatch.setattr(fit, "_SAMPLE_EVENTS", 100)
    model = Additive().fit(X, y)
    assert model.interactions_ == [("z", "flag")]
    assert_allclose(model.predict_proba(X)[:, 1].mean(), y.mean(), rtol=1e-6)
    assert np.abs(model.predict_linear(X) - eta).mean() < 1.05 * error


@pytest.mark.parametrize("link", ["logit", "cloglog", "cauchit"])
def test_the_three_response_forms_agree(link):
    X, y, _ = table(1500)
    X = X[["x", "g"]].round(1)
    groups = X.assign(y=y).groupby(["x", "g"]).y.agg(["sum", "size"]).reset_index()
    model, G = Additive(link=link), groups[["x", "g"]]
    expected = model.fit(X, y).predict_linear(G)
    model.fit(G, counts(groups["sum"], trials=groups["size"]))
    assert_allclose(model.predict_linear(G), expected, atol=1e-4)
    model.fit(G, groups["sum"] / groups["size"], sample_weight=groups["size"])
    assert_allclose(model.predict_linear(G), expected, atol=1e-4)


def test_counts_by_level_are_shrunk_by_their_trials():
    rng = np.random.default_rng(0)
    p, trials = expit(rng.normal(-1, 0.7, 3000)), rng.integers(1, 30, 3000)
    X, events = pd.DataFrame({"id": np.arange(3000).astype(str)}), rng.binomial(trials, p)
    model = Additive().fit(X, counts(events, trials=trials))
    error = np.mean((model.predict_proba(X)[:, 1] - p) ** 2)
    assert error < 0.55 * min(np.mean((events / trials - p) ** 2), p.var())
    # Rare levels must not hide the uncertainty of a new one.
    new = analyze(model, X, counts(events, trials=trials)).predict(pd.DataFrame({"id": ["new"]}))
    assert 0.6 < new.linear_std_error.item() < 0.8


def test_the_scale_of_sampling_weights_changes_nothing():
    X, y, _ = table(500)
    weights = np.random.default_rng(0).lognormal(size=500)
    one, other = (Additive().fit(X, y, sample_weight=k * weights) for k in (1e-3, 1e3))
    assert_allclose(one.predict_linear(X), other.predict_linear(X), atol=1e-8)


def test_plain_terms_and_offsets_are_those_of_the_plain_model():
    X, y, _ = table()
    X["z"] += 1e6
    options = {"formula": "z + g * flag + offset(sin(2 * x))", "link": "probit"}
    expected = BinomialGLMClassifier(**options).fit(X, y).predict_linear(X)
    assert_allclose(Additive(**options).fit(X, y).predict_linear(X), expected, atol=1e-4)
    model = Additive(offset="noise").fit(X, y)
    assert_allclose(model.contributions(X).noise, X.noise)


def test_a_formula_picks_terms():
    X, y, _ = table(500)
    model = Additive("s(z, by=g) + s(x, k=5) + (1 | g) + flag").fit(X, y)
    assert set(model.edf_) == {"s(z, by=g)", "s(z)", "s(x, k=5)", "(1 | g)", "flag"}
    assert len(model.term_table("s(x, k=5)")) == 5


@pytest.mark.parametrize("unit", [1e300, 1e-310, 1.7e308])
def test_a_column_may_have_any_scale(unit):
    X, y, _ = table(500)
    X = X[["x", "z"]] / X[["x", "z"]].abs().max()
    expected = Additive().fit(X, y).predict_linear(X)
    assert_allclose(Additive().fit(X * unit, y).predict_linear(X * unit), expected, atol=1e-6)


def test_wild_values_leave_the_other_rows_alone():
    X, y, eta = table()
    X.loc[:2, "x"] = 1e300, -1e300, 1e-310
    assert np.abs(Additive().fit(X, y).predict_linear(X) - eta)[3:].mean() < 0.25


def test_separated_data_give_a_finite_fit():
    X, _, _ = table(300)
    for y in (X.x > 0, X.g == "a"):
        model = Additive().fit(X, y)
        assert model.converged_
        assert model.score(X, y) > 0.99
        assert np.isfinite(model.predict_linear(X)).all()


def test_a_number_that_is_a_code_gets_an_effect_for_each_value():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(60, size=4000), rng.normal(size=60)
    model = Additive().fit(codes[:, None], rng.random(4000) < expit(effects[codes]))
    values = np.arange(60.0)[:, None]
    assert np.corrcoef(model.predict_linear(values), effects)[0, 1] > 0.9
    assert model.term_table("cells(x0)").index.tolist() == [*range(60), "(other)"]
    assert model.predict_linear(values + 0.5).std() < 0.3 * effects.std()


def test_columns_that_matter_only_together():
    rng = np.random.default_rng(0)
    x, gap = rng.normal(size=(2, 2000))
    X = np.column_stack([x, x + 0.01 * gap])
    model = Additive().fit(X, rng.random(2000) < expit(gap))
    assert np.corrcoef(model.predict_linear(X), gap)[0, 1] > 0.95


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({}, {"when": pd.date_range("2020", periods=100)}, "'when'.*dates"),
        ({"link": "log"}, {}, "log link"),
        ({"interactions": "all"}, {}, "interactions='all'"),
        ({"interactions": [("x", "y")]}, {}, "names 'y'"),
        (
            {"interactions": 1000},
            {f"u{j}": np.arange(100) % (j + 2) for j in range(9)},
            "limit of 50",
        ),
        ({"class_weight": "even"}, {}, "class_weight='even'"),
        ({"interactions": -1}, {}, "too small"),
        ({"offset": "z"}, {"z": np.nan}, "offset 'z' is missing"),
        ({"formula": "(x | g)"}, {}, "random slope"),
        ({"formula": "s(x, z, noise)"}, {}, "not available"),
    ],
)
def test_bad_input_is_named(options, columns, message):
    X, y, _ = table(100)
    with pytest.raises(ValueError, match=message):
        Additive(**options).fit(X.assign(**columns), y)


def test_bands_cover_the_truth_and_edf_follows_its_shape():
    covered, edf = [], []
    for seed in range(30):
        X, y, _ = table(600, seed)
        model = Additive(interactions=0).fit(X, y)
        band = model.term_table("x")
        edf.append(model.edf_)
        truth = np.sin(2 * band.index) - np.sin(2 * X.x).mean()
        covered.append(band.share @ ((band.conf_low < truth) & (truth < band.conf_high)))
    assert 0.92 < np.mean(covered) < 0.995
    typical = pd.DataFrame(edf).median()
    assert typical.x > 4 > 2 > typical.z > typical.noise


def test_the_analysis_follows_the_predictions(fitted):
    model, X, y, _ = fitted
    analysis = analyze(model, X, y)
    assert_allclose(analysis.predict(X).estimate, model.predict_proba(X)[:, 1])
    risks = [model.predict_proba(X.assign(flag=value))[:, 1].mean() for value in (False, True)]
    assert_allclose(analysis.risks("flag").estimate, risks)
    effects = analysis.marginal_effects(per={"x": 0.5})
    moved = model.predict_proba(X.assign(x=X.x + 0.5)) - model.predict_proba(X)
    assert_allclose(effects.estimate["x"], moved[:, 1].mean())
    assert "p_value" not in effects
    with pytest.raises(ValueError, match="not the data"):
        analyze(model, X, ~y)


def test_analysis_behind_a_scaler_and_beside_a_plain_model():
    X, y, _ = table()
    X = X[["x", "z"]]
    models = Additive(), make_pipeline(StandardScaler(), Additive()), BinomialGLMClassifier()
    bare, scaled, plain = (analyze(model.fit(X, y), X, y) for model in models)
    assert_allclose(*(a.marginal_effects().estimate for a in (bare, scaled)), rtol=1e-3)
    aic = compare(plain, bare).aic
    assert_allclose(aic[0], models[2].aic_)
    assert aic[1] < aic[0] - 100


def test_the_display_draws_every_term(fitted):
    display = plots.TermDisplay.from_estimator(fitted[0])
    panels = {ax.get_title(): ax for ax in display.ax_.flat}
    assert set(panels) >= set(fitted[0].edf_)
    assert_allclose(panels["x"].lines[1].get_ydata(), fitted[0].term_table("x").estimate)
    assert panels["z:flag"].images[0].get_array().size == len(display.tables["z:flag"])


def test_the_titanic_from_its_raw_columns():
    passengers = datasets.load_titanic()
    X, y = passengers.drop(columns=["Survived", "PassengerId"]), passengers.Survived
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert -2 * cross_val_score(Additive(), X, y, scoring="neg_log_loss", cv=folds).mean() < 0.85
