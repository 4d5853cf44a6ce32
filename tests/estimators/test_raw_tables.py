"""Frames with strings and categoricals, and formulas, straight into the estimators."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    Formula,
    SeparationWarning,
    UnseenLevelWarning,
    datasets,
    metrics,
)

from ..cases import parameters

LIBRARIES = {
    "pandas": lambda X: X,
    "categorical": lambda X: X.astype({"Sex": "category", "Embarked": "category"}),
    "polars": pl.from_pandas,
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
}
libraries = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=list(LIBRARIES))
estimators = pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])


@pytest.fixture
def passengers():
    table = datasets.load_titanic().dropna(subset="Embarked")
    return table[["Sex", "Embarked", "Fare"]], table.Survived.to_numpy()


def one_hot(X, drop_first=True):
    levels = pd.get_dummies(X[["Sex", "Embarked"]], drop_first=drop_first, dtype=float)
    return levels.assign(Fare=X.Fare)


@libraries
@estimators
def test_a_raw_table_gives_the_one_hot_fit(estimator, convert, passengers):
    X, y = passengers
    raw, encoded = estimator().fit(convert(X), y), estimator().fit(one_hot(X), y)
    assert raw.coef_names_.tolist() == ["Sex[T.male]", "Embarked[T.Q]", "Embarked[T.S]", "Fare"]
    assert raw.feature_names_in_.tolist() == list(X)
    assert raw.n_features_in_ == 3
    assert list(raw.summary().table.index[1:]) == list(raw.coef_names_)
    for name in ["coef_", "intercept_", "covariance_", "aic_"]:
        assert_allclose(getattr(raw, name), getattr(encoded, name), rtol=1e-7)
    for other in LIBRARIES.values():
        assert_allclose(raw.predict_proba(other(X)), encoded.predict_proba(one_hot(X)), rtol=1e-7)


@libraries
def test_a_search_survives_a_level_that_some_folds_lack(convert, passengers):
    X, y = passengers
    X = X.assign(Embarked=X.Embarked.mask(np.arange(len(X)) < 6, "X"))
    grid, options = {"alpha": [0, 0.01]}, {"cv": KFold(3), "error_score": "raise"}
    search = GridSearchCV(BinomialGLMClassifier(), grid, scoring=metrics.deviance_scorer, **options)
    with pytest.warns(UnseenLevelWarning, match=r"'Embarked'.*\['X'\]"):
        got, wanted = (clone(search).fit(table, y).cv_results_ for table in (convert(X), X))
    assert np.isfinite(wanted["mean_test_score"]).all()
    assert_allclose(got["mean_test_score"], wanted["mean_test_score"], rtol=1e-8)


@estimators
@pytest.mark.parametrize("alpha", [0, 0.01])
def test_an_unseen_level_gets_the_average_over_the_trials(estimator, alpha, passengers):
    X, y = passengers
    weights = 1 + np.arange(len(y)) % 4 * (X.Embarked == "Q")
    model = estimator(alpha=alpha).fit(X, y, weights)
    alike = X.assign(Sex="male", Fare=10.0)
    with pytest.warns(UnseenLevelWarning):
        unseen = model.predict_linear(alike[:1].assign(Embarked="new"))
    assert_allclose(unseen, np.average(model.predict_linear(alike), weights=weights))


@estimators
def test_a_penalty_treats_all_levels_alike(estimator, passengers):
    X, y = passengers
    model = estimator(alpha=0.05).fit(X, y)
    assert model.coef_names_[:2].tolist() == ["Sex[female]", "Sex[male]"]
    encoded = one_hot(X, drop_first=False).assign(Fare=X.Fare / X.Fare.std(ddof=0))
    by_hand = estimator(alpha=0.05, standardize=False).fit(encoded, y)
    assert_allclose(model.predict_linear(X), by_hand.predict_linear(encoded), atol=1e-7)


@estimators
@pytest.mark.parametrize(
    "formula", ["ns(Fare, 3) + Sex * Embarked", "Sex + offset(log1p(Fare) / 2)", "0 + Sex + Fare"]
)
def test_a_formula_gives_the_fit_of_its_transformer(estimator, formula, passengers):
    X, y = passengers
    model = pickle.loads(pickle.dumps(estimator(formula=formula).fit(X, y)))
    last = estimator(fit_intercept=not formula.startswith("0"))
    pipeline = make_pipeline(Formula(formula), last).fit(X, y)
    assert_array_equal(model.coef_names_, last.coef_names_)
    assert_allclose(model.std_errors_, last.std_errors_, rtol=1e-7)
    # Columns are found by name, and others may come and go.
    reordered = X.iloc[:5, ::-1].assign(other="a")
    assert_allclose(model.predict_proba(reordered), pipeline.predict_proba(X[:5]), rtol=1e-7)


def test_a_formula_may_have_an_intercept_alone(passengers):
    X, y = passengers
    model = BinomialGLMClassifier(formula="1").fit(X, y)
    assert_allclose(model.predict_proba(X[:2])[:, 1], y.mean())
    assert list(model.contributions(X[:2])) == ["baseline"]
    assert list(model.summary().table.index) == ["(Intercept)"]


def test_the_fallback_names_the_level_and_firths_is_flac(passengers):
    X, y = passengers
    X = X.assign(Embarked=X.Embarked.mask((np.arange(len(y)) < 12) & (y == 1), "X"))
    with pytest.warns(SeparationWarning, match=r"separated by Embarked\[T.X\]:"):
        BinomialGLMClassifier().fit(X, y)
    with pytest.warns(SeparationWarning, match=r"separated by Embarked\[T.X\]:"):
        fallback = BinomialGLMClassifier(on_separation="firth").fit(X, y)
    chosen = FirthLogisticRegression(correction="flac").fit(X, y)
    assert_array_equal(parameters(fallback), parameters(chosen))
    assert str(fallback.summary()) == str(chosen.summary())


def test_a_warm_start_is_dropped_when_the_levels_change(passengers):
    X, y = passengers
    model = BinomialGLMClassifier(warm_start=True).fit(X, y)
    rows = (X.Embarked != "Q").to_numpy()
    cold = BinomialGLMClassifier().fit(X[rows], y[rows])
    assert_array_equal(model.fit(X[rows], y[rows]).coef_, cold.coef_)


def shops(n_rows, n_levels):
    rng = np.random.default_rng(0)
    shop, x = np.arange(n_rows) % n_levels, rng.normal(size=n_rows)
    y = rng.random(n_rows) < expit(x / 2 + rng.normal(0, 0.2, n_levels)[shop])
    y[: 2 * n_levels] = np.arange(2 * n_levels) < n_levels
    return pd.DataFrame({"shop": pd.Categorical(shop), "x": x, "copy": 2 * x}), y


@pytest.mark.parametrize(
    "options", [{}, {"dispersion": 2.0}, {"weight_type": "sampling"}, {"class_weight": "balanced"}]
)
def test_a_wide_factor_has_the_covariance_of_its_dummies(options):
    X, y = shops(2500, 210)
    model = BinomialGLMClassifier(**options).fit(X, y)
    # Negated dummies are no one-hot block, so they take the dense path.
    dummies = -pd.get_dummies(X.shop, drop_first=True, dtype=float).to_numpy()
    dense = BinomialGLMClassifier(**options).fit(np.c_[dummies, X[["x", "copy"]]], y)
    signs = np.r_[1, -np.ones(209), 1, 1]
    assert_allclose(model.covariance_, dense.covariance_ * np.outer(signs, signs), atol=1e-8)
    assert_allclose(model.std_errors_, dense.std_errors_, rtol=1e-7)


def test_nothing_is_formed_for_every_pair_of_levels():
    X, y = shops(48_000, 6000)
    tracemalloc.start()
    model = BinomialGLMClassifier(weight_type="sampling").fit(X, y)
    printed = str(model.summary())
    with pytest.warns(UnseenLevelWarning):
        model.contributions(X[:6000].assign(shop=np.arange(6000) + 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # One such matrix would take 288 MB.
    assert peak < 30e6
    assert model.converged_
    assert len(pickle.dumps(model)) < 2e6
    assert "[6002 rows x 6 columns]" in printed
