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
from sklearn.model_selection import KFold, cross_val_predict

from skbinom import BinomialGLMClassifier, counts
from skbinom.model_selection import out_of_fold_proba

from .test_bootstrap import run

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(5, 1, 120), "z": RNG.normal(size=120)})
Y = np.arange(120) % 2


def test_overdispersed_rows_are_drawn_whole():
    rng = np.random.default_rng(0)
    y = counts(rng.binomial(50, special.expit(TABLE.z + rng.normal(size=120))), trials=50)
    model = BinomialGLMClassifier(dispersion="pearson")
    for weight in (None, np.full(120, 4)):
        expected = model.fit(TABLE, y, weight).std_errors_
        # 150 resamples give a standard error to 6%, and the sandwich differs by as much again.
        assert_allclose(run(model, TABLE, y, weight, 150).draws.std(), expected, rtol=0.25)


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
