"""Cut variables, steps, reference levels, and the rebuilding of changed columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
)

from skbinom import BinomialGLMClassifier, Formula, analyze

from .people import NUMBERS, X, analysed, fitted, risk, y

ROUTES = {
    "formula=": lambda formula: BinomialGLMClassifier(formula=formula),
    "scaled": lambda f: make_pipeline(Formula(f), StandardScaler(), BinomialGLMClassifier()),
    "probed": lambda f: make_pipeline(
        Formula(f),
        StandardScaler(),
        FunctionTransformer(feature_names_out="one-to-one"),
        BinomialGLMClassifier(),
    ),
}
each_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)


@each_route
@pytest.mark.parametrize(
    ("formula", "contrasts"),
    [
        ("I(age >= 65)", ["65 to 89 vs 18 to 64"]),
        ("I(age < 65)", ["18 to 64 vs 65 to 89"]),
        ("C(age // 30)", ["30 to 59 vs 18 to 29", "60 to 89 vs 18 to 29"]),
        ("I(band == 2)", ["2 vs 1, 3"]),
        ("I(arm == 'c')", ["c vs a, b"]),
        ("age + I(age >= 65)", ["+1", "step at 65"]),
        ("age + I(age > 65)", ["+1", "step after 65"]),
        ("dose + I(dose > 2.5)", ["+1", "step at 2.5"]),
        ("age + I(age == 18)", ["+1", "step after 18"]),
        ("C(band, contr.treatment(3))", ["1 vs 3", "2 vs 3"]),
        ("relevel(arm, ref='b')", ["a vs b", "c vs b"]),
    ],
)
def test_cuts_and_references_give_the_models_own_ratios(route, formula, contrasts):
    ratios = analyze(route(formula).fit(X, y), X, y).odds_ratios()
    if formula == "I(age < 65)" and route is not ROUTES["formula="]:
        # Behind a scaler, a falling column is not known to be a dummy.
        assert ratios.contrast.tolist() == ["65 to 89 vs 18 to 64"]
    else:
        assert ratios.contrast.tolist() == contrasts
    expected = fitted(formula).summary().table[1:]
    assert_allclose(np.abs(np.log(ratios.estimate)), expected.estimate.abs(), rtol=1e-7)
    assert_allclose(ratios.p_value, expected.p_value, rtol=1e-5)


@each_route
def test_a_slope_leaves_out_the_step_and_the_step_is_its_jump(route):
    formula = "age * I(age >= 65) + flag"
    model = route(formula).fit(X, y)
    effects = analyze(model, X, y).marginal_effects(variables="age")
    assert effects.index.tolist() == ["age", "age[step at 65]"]
    slope = (risk(model, age=X.age + 1e-6) - risk(model)) / 1e-6
    assert_allclose(
        effects.estimate, [slope, risk(model, age=65) - risk(model, age=65 - 1e-9)], 1e-5
    )


@pytest.mark.parametrize(
    ("step", "column", "contrasts"),
    [
        (Binarizer(threshold=40), "age", ["41 to 89 vs 18 to 40"]),
        (KBinsDiscretizer(2, strategy="uniform"), "age", ["54 to 89 vs 18 to 53"]),
        (OneHotEncoder(drop=["c"]), "arm", ["a vs c", "b vs c"]),
        (OneHotEncoder(drop=[True]), "flag", ["False vs True"]),
        (OneHotEncoder(categories=[["b", "c", "a"]]), "arm", ["c vs b", "a vs b"]),
        (OneHotEncoder(handle_unknown="ignore"), "band", ["2 vs 1", "3 vs 1"]),
    ],
    ids=repr,
)
def test_scikit_learns_cuts_and_references(step, column, contrasts):
    encode = make_column_transformer((step, [column]), ("passthrough", ["dose"]))
    model = make_pipeline(encode, BinomialGLMClassifier()).fit(X, y)
    effects = analyze(model, X, y).marginal_effects(variables=column)
    assert effects.contrast.tolist() == contrasts
    values = {str(value): value for value in X[column]}
    after, before = (values[band.split()[0]] for band in contrasts[0].split(" vs "))
    expected = risk(model, **{column: after}) - risk(model, **{column: before})
    assert effects.estimate.iloc[0] == pytest.approx(expected)


def test_a_cut_of_several_inputs_is_a_variable_of_its_own():
    model = fitted("age + dose + I(age / dose > 30)")
    analysis = analyze(model, X, y)
    ratios, effects = analysis.odds_ratios(), analysis.marginal_effects()
    assert_allclose(ratios.estimate, np.exp(model.coef_[0]))
    assert effects.contrast.tolist() == ["slope", "slope", "True vs False"]
    assert effects.estimate["age"] / effects.estimate["dose"] == pytest.approx(
        np.divide(*model.coef_[0, :2])
    )
    assert analysis.risks("age", at={"age": 50}).estimate.item() == pytest.approx(
        risk(model, age=50)
    )
    assert analysis.table().rows.iloc[-1] == (X.age / X.dose > 30).sum()


@pytest.mark.parametrize("formula", ["I(age / dose > 30)", "age + I(age / dose > 30)"])
def test_behind_other_steps_such_a_cut_is_part_of_the_slope(formula):
    model = ROUTES["probed"](formula).fit(X, y)
    effects = analyze(model, X, y).marginal_effects()
    assert effects.contrast.tolist() == ["slope", "slope"]
    chord = (risk(model, age=X.age + 3) - risk(model, age=X.age - 3)) / 6
    assert effects.estimate["age"] == pytest.approx(chord, rel=0.1)


@pytest.mark.parametrize("column", ["age", "band"])
def test_ranks_jump_at_every_tie_and_still_have_one_slope(column):
    model = make_pipeline(QuantileTransformer(n_quantiles=200), BinomialGLMClassifier())
    effects = analyze(model.fit(X[[column]], y), X[[column]], y).marginal_effects()
    assert effects.contrast.tolist() == ["slope"]
    # The column is uniform, so its ranks are nearly a straight line.
    assert_allclose(effects.estimate, analysed(column).marginal_effects().estimate, rtol=0.05)


@pytest.mark.parametrize("formula", ["log(dose)", "sqrt(age - 18)", "ns(age, 4)", "abs(age - 50)"])
def test_curves_and_kinks_have_no_steps(formula):
    assert analysed(formula).marginal_effects().contrast.tolist() == ["slope"]


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes]
)
@each_route
def test_every_frame_library_gives_the_same_effects(route, convert):
    formula, table = "ns(age, 3) + C(band) * flag + arm * dose", convert(X)
    analysis = analyze(route(formula).fit(table, y), table, y, cluster="site")
    expected = analysed(formula, cluster=X.site)
    for question in (lambda a: a.marginal_effects(by="arm"), lambda a: a.odds_ratios()):
        assert question(analysis).index.equals(question(expected).index)
        assert_allclose(question(analysis)[NUMBERS], question(expected)[NUMBERS], rtol=1e-6)


def test_the_levels_of_a_factor_go_through_the_pipeline_one_row_each():
    rng, seen = np.random.default_rng(0), []
    table = pd.DataFrame({"shop": np.arange(3000) % 60, "x": rng.normal(size=3000)})
    outcome = rng.random(3000) < expit(table.x)
    count = FunctionTransformer(lambda rows: seen.append(len(rows)) or rows)
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(count, encode, BinomialGLMClassifier()).fit(table, outcome)
    analysis = analyze(model, table, outcome)
    analysis.odds_ratios()
    seen.clear()
    effects = analysis.marginal_effects(variables="shop")
    assert seen == [60]
    shops = [model.predict_proba(table.assign(shop=k))[:, 1].mean() for k in (0, 59)]
    assert effects.estimate["shop[59]"] == pytest.approx(shops[1] - shops[0])


@pytest.mark.parametrize("cut", ["age >= 80", "between(age, 49, 50)"])
def test_an_odds_ratio_is_given_in_each_band_of_what_it_interacts_with(cut):
    model = fitted(f"flag * I({cut})")
    table = analyze(model, X, y).odds_ratios(variables="flag")
    assert_allclose(np.sort(np.log(table.estimate)), np.sort(np.cumsum(model.coef_[0, [0, 2]])))


def test_a_number_that_is_also_a_factor_is_reported_by_its_levels():
    model = fitted("factor(band) + band:dose")
    table = analyze(model, X, y).marginal_effects(variables="band")
    assert_allclose(table.estimate, [risk(model, band=k) - risk(model, band=1) for k in (2, 3)])


def test_a_scaler_hides_no_cut_of_several_inputs():
    plain, scaled = (
        analyze(ROUTES[route]("I(age / dose > 30) + age").fit(X, y), X, y)
        for route in ("formula=", "scaled")
    )
    for question in ("odds_ratios", "marginal_effects"):
        got, expected = (getattr(analysis, question)()[NUMBERS] for analysis in (scaled, plain))
        pd.testing.assert_frame_equal(got, expected, rtol=1e-6)
