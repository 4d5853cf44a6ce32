import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    Formula,
    aggregate,
    analyze,
    counts,
    datasets,
    expand,
)
from skbinom.metrics import deviance_scorer
from skbinom.model_selection import StepwiseSelector

from ..cases import read_csv, table

WOMEN = table("contraception")


@pytest.mark.parametrize(
    "X",
    [
        WOMEN,
        pl.from_pandas(WOMEN),
        WOMEN.convert_dtypes(dtype_backend="pyarrow"),
        WOMEN.astype({"urban": "category"}).set_axis([0] * len(WOMEN)),
    ],
    ids=["pandas", "polars", "arrow", "odd index"],
)
def test_the_model_matrix_is_rs(X):
    formula = pickle.loads(
        pickle.dumps(Formula("age + I(age**2) + urban + C(livch != '0')").fit(X))
    )
    assert_allclose(
        formula.transform(X), read_csv("reference/designs/contraception.csv").iloc[:, :4]
    )
    assert list(formula.terms_)[:3] == ["age", "I(age ** 2)", "urban"]
    assert_allclose(formula.transform(X[5:6]), formula.transform(X)[5:6])


def test_narrow_integers_do_not_overflow_and_arrays_have_names():
    assert Formula("I(x0**2)").fit_transform(np.array([[100]], dtype=np.int8)).iloc[0, 0] == 1e4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": np.nan}, "'age' is missing"),
        ({"urban": None}, "'urban' is missing"),
        ({"urban": "maybe"}, r"'urban' has the level\(s\) \['maybe'\]"),
        ({"district": 99}, "'district' has the level"),
        ({"age": -40.0}, r"log\(age \+ 20\)' is NaN"),
    ],
)
def test_missing_values_and_unseen_levels_name_their_column(change, message):
    levels = pd.CategoricalDtype(["N", "Y", "maybe"])
    formula = Formula("np.log(age + 20) + urban + C(district)").fit(WOMEN.astype({"urban": levels}))
    with pytest.raises(ValueError, match=message):
        formula.transform(WOMEN[:3].assign(**change))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("use ~ age", "right-hand side"),
        ("agee", "agee"),
        ("age +* (", "Cannot read"),
        ("1", "no columns"),
        ("gap", "'gap' is missing"),
    ],
)
def test_bad_formulas_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        Formula(formula).fit(WOMEN.assign(gap=WOMEN.age.where(WOMEN.age > 0)))


def test_terms_survive_other_steps():
    inner = make_column_transformer(
        (Formula("age + I(age**2) + livch"), ["age", "livch"]), (OneHotEncoder(), ["urban"])
    )
    model = make_pipeline(inner, StandardScaler(), BinomialGLMClassifier()).fit(WOMEN, WOMEN.use)
    assert analyze(model, WOMEN, WOMEN.use).drop1().df.to_dict() == {
        "age": 1,
        "I(age ** 2)": 1,
        "livch": 3,
        "urban": 1,
    }


@pytest.mark.parametrize(
    "estimator", [BinomialGLMClassifier(), FirthLogisticRegression()], ids=repr
)
@pytest.mark.parametrize(
    "encode",
    [
        Formula("Sex + Embarked + Parch"),
        make_column_transformer((OneHotEncoder(), ["Sex", "Embarked"]), ("passthrough", ["Parch"])),
    ],
    ids=["formula", "one-hot"],
)
def test_stepwise_drops_whole_factors_inside_cross_validation(estimator, encode):
    passengers = datasets.load_titanic().dropna(subset="Embarked")
    model = make_pipeline(encode, StepwiseSelector(estimator, "bic"), estimator)
    assert (
        cross_val_score(model, passengers, passengers.Survived, scoring=deviance_scorer) > -1.2
    ).all()
    support = model.fit(passengers, passengers.Survived)[1].support_
    assert support[:-1].all()
    assert not support[-1]
    assert list(analyze(model, passengers, passengers.Survived).terms) == ["Sex", "Embarked"]


def test_stepwise_can_drop_everything_but_keeps_an_offset():
    X, y = datasets.make_binomial(300, 3, signal=0, random_state=1)
    model = make_pipeline(StepwiseSelector(BinomialGLMClassifier(), "bic"), BinomialGLMClassifier())
    assert_allclose(model.fit(X, y).predict_proba(X)[:, 1], y.mean())
    selector = StepwiseSelector(BinomialGLMClassifier(offset=1), "bic").fit(X, y)
    assert selector.support_.tolist() == [False, True, False]


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, lambda X: X.to_numpy()])
def test_expand_undoes_aggregate(convert, titanic):
    X, y = titanic
    patterns, grouped = aggregate(convert(X), y)
    assert type(patterns) is type(convert(X))
    assert len(grouped) == len(X.drop_duplicates())
    rows, labels = expand(patterns, grouped)
    assert labels.sum() == y.sum()
    assert_array_equal(aggregate(rows, labels)[1], grouped)


def test_expand_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="limit"):
        expand([[1]], counts([1], trials=1e12))
    with pytest.raises(ValueError, match="whole numbers"):
        expand([[1], [2]], [0, 1], sample_weight=[0.5, 1])


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.table])
def test_raw_frames_are_aggregated_and_expanded(convert):
    passengers = datasets.load_titanic()
    X = passengers[["Sex", "Embarked", "Pclass"]]
    patterns, grouped = aggregate(convert(X), passengers.Survived)
    assert type(patterns) is type(convert(X))
    assert len(grouped) == len(X.drop_duplicates())
    rows, labels = expand(patterns, grouped)
    assert type(rows) is type(patterns)
    assert_array_equal(aggregate(rows, labels)[1], grouped)
