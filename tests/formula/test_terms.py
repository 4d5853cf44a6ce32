import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from skbinom import BinomialGLMClassifier, Formula
from skbinom._core.linalg.coded import Coded
from skbinom.exceptions import UnseenLevelWarning
from skbinom.formula._terms import Terms

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(18, 90, 200),
        "site": rng.choice(["north", "south", "west"], 200),
        "flag": rng.random(200) < 0.4,
        "arm": pd.Categorical(rng.choice(["drug", "placebo"], 200), ["placebo", "other", "drug"]),
        "time": rng.uniform(1, 3, 200),
    }
)
y = rng.random(200) < 0.4


def columns(formula, table=X, **options):
    return np.asarray(Terms.learn(table, formula, **options)[1].x)


@pytest.mark.parametrize("x", [np.ones((3, 2)), sparse.csr_array(np.ones((3, 2)))])
def test_numbers_pass_through_without_a_copy(x):
    terms, features = Terms.learn(x)
    for z in (features.x, terms.transform(x).x):
        assert np.shares_memory(z.data, x.data)
    assert terms.names == ["x0", "x1"]
    assert [term.kind for term in terms.terms] == ["number", "number"]


def test_a_factor_has_a_reference_or_every_level():
    terms, _ = Terms.learn(X)
    assert terms.names == ["age", "site[T.south]", "site[T.west]", "flag", "arm[T.drug]", "time"]
    assert [term.reference for term in terms.terms] == [None, "north", False, "placebo", None]
    terms, _ = Terms.learn(X, "age * arm + flag", every_level=True)
    assert dict(zip(terms.names, terms.is_level, strict=True)) == {
        "age": False,
        "arm[placebo]": True,
        "arm[drug]": True,
        "flag": False,
        "age:arm[placebo]": False,
        "age:arm[drug]": False,
    }


def test_a_wide_factor_takes_memory_in_proportion_to_its_codes():
    table = pd.DataFrame({"g": pd.Categorical(np.arange(100_000) % 5000), "x": 1.0})
    tracemalloc.start()
    terms, features = Terms.learn(table, "g * x")
    with pytest.warns(UnseenLevelWarning, match="and 4990 more"):
        terms.transform(table.assign(g=np.arange(100_000) % 5000 + 5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(table)
    assert sum(isinstance(block, Coded) for block in features.x.blocks) == 2


@pytest.mark.parametrize("every_level", [False, True])
@pytest.mark.parametrize(
    "formula",
    [None, "C(site, contr.sum)", "site * arm * poly(age, 2)", "time:site + flag:site:arm"],
)
def test_an_unseen_level_gets_the_average_over_the_trials(formula, every_level):
    trials = np.arange(len(X)) % 5
    terms, _ = Terms.learn(X, formula, trials=trials, every_level=every_level)
    shares = pd.Series(trials / trials.sum()).groupby(X.site).sum()
    each = (share * np.asarray(terms.transform(X.assign(site=s)).x) for s, share in shares.items())
    is_new = np.arange(len(X)) < 50
    with pytest.warns(UnseenLevelWarning, match=r"'site' has the level\(s\) \['east'\]"):
        z = np.asarray(terms.transform(X.assign(site=X.site.mask(is_new, "east"))).x)
    assert_allclose(z[is_new], sum(each)[is_new], atol=1e-14)
    assert_allclose(z[~is_new], np.asarray(terms.transform(X).x)[~is_new], atol=1e-14)


def test_rows_without_trials_teach_nothing():
    used = ((X.site != "north") & (X.age < 70)).to_numpy()
    formula = "site * ns(age, 2) + cut(age, 2) + scale(time)"
    assert_allclose(columns(formula, trials=1.0 * used)[used], columns(formula, X[used]))


@pytest.mark.parametrize(
    "formula",
    [
        "site:arm",
        "site:arm:flag + arm",
        "0 + site:arm + flag:age",
        "site / arm / ns(age, 2)",
        "bs(pmax(age, 80), df=5) + rcs(time, 4)",
        "cut(age, c(0, 5, 50, 200)) * relevel(site, 'west')",
    ],
)
def test_no_column_is_aliased(formula):
    z = columns(formula)
    z = z if formula.startswith("0") else np.c_[np.ones(len(z)), z]
    assert np.linalg.matrix_rank(z) == z.shape[1]


@pytest.mark.parametrize(
    "name", ["age.years", "C", "log", "class", "T", "1st", "âge", "mean", "in", "s", "not"]
)
def test_any_name_can_stand_bare(name):
    z = columns(
        f"{name} + log({name}) + I({name} - {name}.mean())", X.rename(columns={"age": name})
    )
    assert_allclose(z, np.c_[X.age, np.log(X.age), X.age - X.age.mean()])


@pytest.mark.parametrize("name", ["age (years)", "a:b", "a + b", "it's", "1", "x ~ y", "."])
def test_any_other_name_can_stand_in_back_ticks(name):
    table = X[["age"]].set_axis([name], axis=1)
    formula = Formula(f"`{name}` + I(`{name}`^2)")
    assert_array_equal(formula.fit_transform(table), np.c_[X.age, X.age**2])
    assert formula.get_feature_names_out().tolist() == [name, f"I(`{name}`^2)"]


def test_pythons_spellings_keep_their_names():
    names = [
        "I((age > 30) & (time < 2) | ~flag)",
        "I((age - 60) ** 2 / (time * 2))",
        "np.where(age > 50, age, 0)",
        "np.maximum(age - 50, 0)",
        "site.isin(['north', 'west'])",
        "age.clip(upper=65)",
    ]
    z = Formula(" + ".join(name.replace(" ", "") for name in names)).fit_transform(X)
    for name in names:
        assert_allclose(z[name], eval(name, {"I": np.asarray, "np": np}, dict(X.items())))


def test_decimals_are_numbers():
    fares = pd.DataFrame({"fare": [Decimal(v) for v in ("7.25", "71.28", "8.05")]})
    for table in (fares, pl.from_pandas(fares), pa.table(fares)):
        assert_array_equal(columns("fare", table)[:, 0], [7.25, 71.28, 8.05])


def test_missing_values_can_be_dealt_with_in_the_formula():
    table = pd.DataFrame({"x": [1.0, None, 5.0], "g": ["a", "b", None]})
    z = columns("is.na(x) + coalesce(x, mean(x)) + I(is.na(x) | x > 2) + addNA(g)", table)
    assert_array_equal(z, [[0, 1, 0, 0, 0], [1, 3, 1, 1, 0], [0, 5, 1, 0, 1]])
    for formula in ("I(x > 2)", "ifelse(x > 2, 'a', 'b')", "cut(x, 2)", "ns(x, 1)", "I(g == 'a')"):
        with pytest.raises(ValueError, match="is missing"):
            columns(formula, table)


def test_a_formula_may_have_more_terms_than_calls_can_nest():
    assert columns(" + ".join(f"x{j}" for j in range(1200)), np.ones((2, 1200))).shape == (2, 1200)


def test_offsets_add_up_and_are_never_fitted():
    table = X.assign(total=np.log(X.time) + X.age / 100)
    expected = BinomialGLMClassifier(offset="total").fit(table[["site", "total"]], y)
    text = "offset(log(time)) + site + offset(age / 100)"
    for model in (
        BinomialGLMClassifier(formula=text),
        BinomialGLMClassifier(formula="site", offset="total"),
        BinomialGLMClassifier(formula=". - age - flag - arm - time", offset=-1),
        make_pipeline(Formula(text), BinomialGLMClassifier()),
    ):
        got = model.fit(table, y).predict_proba(table)
        assert_allclose(got, expected.predict_proba(table[["site", "total"]]))
    with pytest.raises(ValueError, match=r"offset.*ordinary column"):
        make_pipeline(Formula(text), MinMaxScaler(), BinomialGLMClassifier()).fit(X, y)


def test_steps_are_known_and_can_be_set_or_held():
    terms, features = Terms.learn(X, "I(age^2) + I(age >= 65) + I((age > 50) * age) + site")
    assert [term.is_step for term in terms.terms] == [False, True, False, False]
    frame = terms.read(X)
    at, z = terms.changed(frame, {"age": X.age + 1}, hold_steps=True)
    differences = z.toarray() - np.asarray(features.x)[:, at]
    assert_allclose(differences, np.c_[2 * X.age + 1, 0 * X.age, X.age > 50])
    z = terms.matrix(frame, {"I(age >= 65)": True, "site": "west"}).toarray()
    assert_array_equal(z[:, [1, 3, 4]], [[1, 0, 1]] * len(X))
    assert_array_equal(z[:, 0], X.age**2)


def test_random_terms_and_smooths_are_handed_over():
    text = ". + (1 + age || site / arm) + s(log(time), by=flag, k=5)"
    terms, _ = Terms.learn(X, text, allow=("random", "smooth"))
    assert terms.names == ["age"]
    assert [(r.effects, r.groups, r.correlated) for r in terms.random] == [
        ("1 + age", ("site",), False),
        ("1 + age", ("site", "arm"), False),
    ]
    (smooth,) = terms.smooths
    assert (smooth.by, smooth.options) == ("flag", {"k": 5})
    assert_allclose(terms.evaluate(X, smooth.variables[0]), np.log(X.time))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + (1 | site)", "BinomialMixedClassifier"),
        ("s(age)", "BinomialAdditiveClassifier"),
        ("site:offset(age)", "cannot be part of an interaction"),
        ("offset(site)", "one column of numbers"),
        ("2 * age", r"inside I\(\)"),
        ("age^0.5", r"write I\(age\^0.5\)"),
        ("I(18 < age < 65)", "cannot be chained"),
        ("log(site)", "needs numbers"),
        ("I(arm > 'drug')", "no order"),
        ("relevel(site, 'east')", "'east' is not a level"),
        ("C(site, contr.treatment('east'))", "'east' is not a level"),
        ("factor(site, levels=c('north'))", r"also has \['south', 'west'\]"),
        ("cut(age, c(30, 60))", "has no level.*widen its breaks"),
        ("poly(flag, 2)", "distinct values"),
        ("ns(age, knots=200)", "must lie between"),
        ("max(age, 0)", "pmax"),
        ("age years", "back-ticks"),
        ("__import__('os').getcwd()", "Cannot evaluate"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        Terms.learn(X, formula)


def test_a_term_that_is_too_wide_is_refused():
    table = pd.DataFrame({"a": np.arange(2000), "b": np.arange(2000)}).astype(str)
    with pytest.raises(ValueError, match="3,999,999 columns"):
        Terms.learn(table, "a:b")


def test_arrow_tables_keep_their_names():
    table = pa.table(X[["age", "time"]])
    model = BinomialGLMClassifier().fit(table, y)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table.select(["time", "age"]))
