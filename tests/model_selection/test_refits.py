"""What the bootstrap draws, and how its coefficients line up."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from scipy import special
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict, cross_val_score

from skbinom import (
    BetaBinomialClassifier,
    BinomialGLMClassifier,
    BinomialMixedClassifier,
    counts,
    metrics,
)
from skbinom.model_selection import out_of_fold_proba

from .test_bootstrap import run

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(5, 1, 120), "z": RNG.normal(size=120)})
Y = np.arange(120) % 2


@pytest.mark.parametrize(
    "model", [BinomialGLMClassifier(dispersion="pearson"), BetaBinomialClassifier()]
)
def test_overdispersed_rows_are_drawn_whole(model):
    rng = np.random.default_rng(0)
    y = counts(rng.binomial(50, special.expit(TABLE.z + rng.normal(size=120))), trials=50)
    for weight in (None, np.full(120, 4)):
        expected = model.fit(TABLE, y, weight).std_errors_
        # 100 resamples give a standard error to 7%, and the sandwich differs by as much again.
        assert_allclose(run(model, TABLE, y, weight, 100).draws.std(), expected, rtol=0.25)


def test_whole_sampling_weights_are_not_frequencies(small):
    w = np.random.default_rng(0).integers(50, 200, 150)
    model = BinomialGLMClassifier(weight_type="sampling")
    draws = run(model, *small, w, 150).draws
    assert_allclose(draws.std(), model.fit(*small, w).std_errors_, rtol=0.25)
    told = run(BinomialGLMClassifier(), *small, w, 5, weight_type="sampling")
    assert_allclose(told.draws, draws[:5])
    with pytest.raises(ValueError, match="ResampledClassifier"):
        run(make_pipeline(SMOTE(), model), *small, w)


@pytest.mark.parametrize("store", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_lost_reference_level_voids_only_what_was_measured_from_it(store):
    X = TABLE.assign(g=np.repeat(["a", "b", "c", "d"], [2, 58, 58, 2]))
    model = BinomialGLMClassifier(formula="x + g")
    result = run(model, store(X), Y, n_resamples=30)
    lacks_a, lacks_d = result.draws["(Intercept)"].isna(), result.draws["g[T.d]"].isna()
    assert not result.failures
    assert 0 < lacks_a.sum() < lacks_d.sum()
    assert result.draws["g[T.c]"].isna().equals(lacks_a)
    assert result.draws.x.notna().all()


def test_centres_and_polynomials_keep_the_meaning_that_the_data_gave_them():
    learnt = BinomialGLMClassifier(formula="poly(x, 2) * center(z)")
    columns = learnt.fit(TABLE, Y).record_.terms.transform(TABLE).x
    expected = run(BinomialGLMClassifier(), columns, Y, n_resamples=10).draws
    assert_allclose(run(learnt, TABLE, Y, n_resamples=10).draws, expected, rtol=1e-6)


def test_weights_reach_other_models_as_they_are_with_routing_on(small):
    w, folds = np.linspace(0.01, 0.1, 150), KFold(3)
    model = CalibratedClassifierCV(LogisticRegression(), cv=2)
    options = {"cv": folds, "method": "predict_proba", "params": {"sample_weight": w}}
    expected = cross_val_predict(model, *small, **options)[:, 1]
    with config_context(enable_metadata_routing=True):
        assert_allclose(out_of_fold_proba(model, *small, sample_weight=w, cv=folds), expected)


def clustered():
    rng, site = np.random.default_rng(0), np.arange(240) // 12
    X = pd.DataFrame({"x": rng.normal(size=240), "site": [f"s{k}" for k in site]})
    X["ward"], X["rater"] = np.arange(240) // 6, np.arange(240) % 5
    return X, rng.random(240) < special.expit(X.x + rng.normal(size=20)[site]).to_numpy()


@pytest.mark.parametrize("store", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("cluster", ["site", None])
def test_a_cluster_that_is_drawn_twice_is_two_groups(store, cluster):
    sizes = []

    class Counting(BinomialMixedClassifier):
        def fit(self, X, y):
            sizes.append([len(set(X[name])) for name in ("site", "ward")])
            return super().fit(X, y)

    X, y = clustered()
    model = Counting("x + (1 | site) + (1 | ward)")
    result = run(model, store(X), y, n_resamples=3, cluster=cluster)
    assert sizes == [[20, 40]] * 5
    assert result.draws.notna().all(axis=None)
    unseen = model.fit(X, y).predict_proba(X.assign(site="new", ward=-1))[:, 1]
    assert result.performance.apparent["brier"] == pytest.approx(metrics.brier(y, unseen))


def test_crossed_groups_need_a_choice_of_cluster():
    with pytest.raises(ValueError, match="cluster="):
        run(BinomialMixedClassifier("x + (1 | site) + (1 | rater)"), *clustered())


def test_held_out_groups_are_scored_as_new():
    (X, y), folds = clustered(), GroupKFold(2)
    model = BinomialMixedClassifier("x + (1 | site)")
    p = out_of_fold_proba(model, X, y, cv=folds, groups="site")
    scores = cross_val_score(model, X, y, cv=folds, groups=X.site, scoring=metrics.deviance_scorer)
    assert -scores.mean() == pytest.approx(metrics.mean_deviance(y, p))
