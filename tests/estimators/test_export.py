"""Contributions of the terms, and models handed to scikit-learn and on to ONNX."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbinom import (
    BayesianBinomialClassifier,
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    FirthLogisticRegression,
    SeparationWarning,
    UnseenLevelWarning,
    datasets,
)

LOGIT = [
    BinomialGLMClassifier(),
    BinomialGLMClassifier(class_weight="balanced", offset="tax"),
    BinomialGLMClassifier(alpha=0.01, l1_ratio=0.5),
    BinomialGLMClassifier(fit_intercept=False),
    BinomialGLMClassifierCV(alphas=3),
    FirthLogisticRegression(correction="flac", alpha=0.01),
    FirthLogisticRegression(formula="Embarked + Fare + offset(tax)"),
]


@pytest.fixture
def passengers():
    table = datasets.load_titanic().dropna(subset="Embarked")
    X = table[["Sex", "Fare", "Embarked"]].assign(
        Embarked=pd.Categorical(table.Embarked, ["S", "C", "Q"]),
        alone=table.SibSp == 0,
        tax=table.Parch / 10,
    )
    return X, table.Survived.map({0: "died", 1: "lived"})


def strangers(X):
    return X[:40].assign(Embarked=["new", "S", "Q", "C"] * 10, Sex=["male"] * 39 + ["unknown"])


@pytest.mark.parametrize(
    "model",
    [
        *LOGIT,
        BinomialGLMClassifier("probit", formula="ns(Fare, 3) + Sex * Embarked"),
        BayesianBinomialClassifier(method="laplace", n_draws=20),
    ],
    ids=repr,
)
def test_contributions_add_up_and_are_centred_on_the_trials(model, passengers):
    X, y = passengers
    weights = np.arange(len(y)) % 3
    model = clone(model).fit(X, y, weights)
    table = model.contributions(X)
    assert table.index.equals(X.index)
    assert_allclose(table.sum(axis=1), model.predict_linear(X), atol=1e-12)
    assert_allclose(weights @ table.drop(columns="baseline") / len(y), 0, atol=1e-12)
    assert table.baseline.nunique() == 1
    assert_allclose(model.contributions(X[7:8]), table[7:8], atol=1e-12)


def test_each_contribution_is_its_own_terms(passengers):
    X, y = passengers
    model = BinomialGLMClassifier(formula="Embarked + Fare + poly(tax, 2)").fit(X, y)
    table = model.contributions(X)
    assert list(table) == ["Embarked", "Fare", "poly(tax, 2)", "baseline"]
    assert_allclose(table.Fare, model.coef_[0, 2] * (X.Fare - X.Fare.mean()))
    levels = table.Embarked.groupby(X.Embarked, observed=True).mean().to_numpy()
    assert_allclose(levels[1:] - levels[0], model.coef_[0, :2])
    with pytest.warns(UnseenLevelWarning):
        assert model.contributions(strangers(X)).Embarked.iloc[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, np.float32])
def test_contributions_of_many_rows_of_numbers(convert):
    X, y = datasets.make_binomial(60_000, 3, random_state=0)
    X = X.astype(np.float32).astype(float) + 2 * (convert is not np.float32)
    model = BinomialGLMClassifier().fit(convert(X), y)
    wanted = (X - X.mean(axis=0)) * model.coef_
    assert_allclose(model.contributions(convert(X))[["x0", "x1", "x2"]], wanted, atol=1e-10)
    X[-1, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in column 'x1'"):
        model.contributions(convert(X))


def test_contributions_keep_a_column_called_baseline_and_refuse_a_vast_table(small):
    X = pd.DataFrame(small[0], columns=["a", "baseline", "c"])
    table = BinomialGLMClassifier().fit(X, small[1]).contributions(X)
    assert list(table) == ["a", "baseline", "c", "(baseline)"]
    model = BinomialGLMClassifier(alpha=0.1).fit(sparse.eye_array(4, 1000), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="Pass fewer rows"):
        model.contributions(sparse.csr_array((600_000, 1000)))


@pytest.mark.parametrize("model", LOGIT, ids=repr)
def test_scikit_learn_predicts_the_same_from_a_raw_table(model, passengers):
    X, y = passengers
    model, new = clone(model).fit(X, y), strangers(X)
    with pytest.warns(UnseenLevelWarning):
        proba, labels = model.predict_proba(new), model.predict(new)
    assert_allclose(model.to_sklearn().predict_proba(new), proba, rtol=1e-12)
    assert_array_equal(model.to_sklearn().predict(new), labels)


def test_numbers_give_a_logistic_regression_of_its_own(small):
    X, y = pd.DataFrame(small[0], columns=list("abc")).assign(copy=lambda t: t.a), small[1]
    model = BinomialGLMClassifier(offset="b").fit(X, y)
    copy, new = model.to_sklearn(), X.assign(copy=1.0)
    assert type(copy) is LogisticRegression
    proba = model.predict_proba(new)
    model.coef_[:] = 0
    assert_allclose(copy.predict_proba(new), proba, rtol=1e-12)


def test_an_array_of_strings_and_numbers_is_exported_by_position(passengers):
    X, y = passengers[0][["Sex", "Fare"]].to_numpy(), passengers[1]
    model = BinomialGLMClassifier().fit(X, y)
    assert_allclose(model.to_sklearn().predict_proba(X), model.predict_proba(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BinomialGLMClassifier("probit"), "only the logit link"),
        (BinomialGLMClassifier(formula="Sex + log1p(Fare)"), r"compute the term\(s\) \['log1p"),
        (BayesianBinomialClassifier(method="laplace", n_draws=20), "over the posterior"),
        (BinomialAdditiveClassifier(interactions=0), "smooth terms"),
    ],
    ids=repr,
)
def test_what_cannot_be_exported_is_refused(model, message, passengers):
    with pytest.raises(NotFittedError):
        model.to_sklearn()
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*passengers).to_sklearn()


def onnx_proba(exported, X):
    """ONNX takes each column as an input of its own, and numbers in single precision."""
    X = X.astype({name: object if name in ("Sex", "Embarked") else np.float32 for name in X})
    graph = to_onnx(exported, X[:1], options={"zipmap": False}).SerializeToString()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    feed = {entry.name: X[[entry.name]].to_numpy() for entry in session.get_inputs()}
    return session.run(["probabilities"], feed)[0]


@pytest.mark.parametrize("model", [LOGIT[0], LOGIT[2], LOGIT[-1]], ids=repr)
def test_onnx_runtime_predicts_the_same_on_unseen_levels_too(model, passengers):
    X, y = passengers
    model, new = clone(model).fit(X, y), strangers(X)
    with pytest.warns(UnseenLevelWarning):
        wanted = model.predict_proba(new)
    # Single precision has about seven digits.
    assert_allclose(onnx_proba(model.to_sklearn(), new), wanted, atol=1e-6)


def test_onnx_runtime_predicts_as_a_separated_fit_does(passengers):
    X, y = passengers
    with pytest.warns(SeparationWarning):
        model = BinomialGLMClassifier().fit(X, y.where(X.Embarked != "Q", "died"))
    assert_allclose(onnx_proba(model.to_sklearn(), X), model.predict_proba(X), atol=1e-6)


def test_onnx_runtime_keeps_the_average_effect_behind_a_one_hot_encoder(passengers):
    X, y = passengers[0][["Sex", "Embarked", "Fare"]], passengers[1]
    levels = OneHotEncoder(handle_unknown="ignore"), ["Sex", "Embarked"]
    encoder = make_column_transformer(levels, ("passthrough", ["Fare"]))
    model = make_pipeline(encoder, BinomialGLMClassifier()).fit(X, y)
    assert model[-1].aliased_.sum() == 2
    exported = make_pipeline(encoder, model[-1].to_sklearn())
    assert_allclose(
        onnx_proba(exported, strangers(X)), model.predict_proba(strangers(X)), atol=1e-6
    )
