"""The estimators inside scikit-learn and imbalanced-learn."""

import pickle
from functools import partial

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skbinom import (
    BayesianBinomialClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    FirthLogisticRegression,
    ResampledClassifier,
    counts,
    datasets,
    metrics,
)

from ..cases import UNBOUNDED

ESTIMATORS = [BinomialGLMClassifier, FirthLogisticRegression]
estimators = pytest.mark.parametrize("estimator", ESTIMATORS)
CHECKED = [
    *(estimator(link) for estimator in ESTIMATORS for link in UNBOUNDED),
    BinomialGLMClassifier(alpha=0.01, l1_ratio=0.5),
    BinomialGLMClassifierCV(),
    BayesianBinomialClassifier(),
    ResampledClassifier(),
    ResampledClassifier(BinomialGLMClassifier(), RandomOverSampler(random_state=0)),
    ResampledClassifier(FirthLogisticRegression(), RandomUnderSampler(random_state=0)),
]


# Many of the checks fit toy data that is separated.
@pytest.mark.filterwarnings("ignore::skbinom.SeparationWarning")
@parametrize_with_checks(CHECKED)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@estimators
def test_column_names(estimator):
    check_dataframe_column_names_consistency(estimator.__name__, estimator())


@estimators
@pytest.mark.parametrize(
    "sampler",
    [
        SMOTE(random_state=0),
        SMOTENC([2], random_state=0),
        RandomOverSampler(random_state=0),
        RandomUnderSampler(random_state=0),
    ],
    ids=repr,
)
def test_after_a_sampler(estimator, sampler, small):
    X, y = np.c_[small[0][:, :2], small[0][:, 2] > 0], small[1]
    pipeline = pickle.loads(pickle.dumps(make_pipeline(sampler, estimator()).fit(X, y)))
    by_hand = estimator().fit(*clone(sampler).fit_resample(X, y))
    assert_array_equal(pipeline.predict_proba(X), by_hand.predict_proba(X))


@estimators
def test_a_search_in_two_processes(estimator, small):
    search = GridSearchCV(
        estimator(), {"link": UNBOUNDED}, scoring=metrics.SCORERS, refit="deviance"
    )
    one, two = (clone(search).set_params(n_jobs=n).fit(*small).cv_results_ for n in (1, 2))
    for name in metrics.SCORERS:
        assert_allclose(one[f"mean_test_{name}"], two[f"mean_test_{name}"], rtol=1e-9)


@estimators
def test_calibration_threshold_and_multiclass_wrappers(estimator):
    X, y = datasets.make_binomial(2000, 3, event_rate=0.2, signal=2, random_state=0)
    model = estimator("cloglog")
    plain = clone(model).fit(X, y).predict_proba(X)[:, 1]
    calibrated = CalibratedClassifierCV(model).fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(calibrated - plain).mean() < 0.03

    tuned = TunedThresholdClassifierCV(model).fit(X, y)
    assert_array_equal(tuned.predict(X), plain >= tuned.best_threshold_)

    three = np.where(y, 2, np.arange(2000) % 2)
    several = OneVsRestClassifier(model).fit(X, three)
    assert_allclose(several.estimators_[2].predict_proba(X)[:, 1], plain)
    assert_array_equal(several.predict(X), several.predict_proba(X).argmax(axis=1))


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_select_from_model_keeps_every_column_that_the_lasso_kept(l1_ratio):
    X, y = datasets.make_binomial(400, 25, random_state=3)
    chosen = SelectFromModel(BinomialGLMClassifier(alpha=0.02, l1_ratio=l1_ratio)).fit(X, y)
    assert_array_equal(chosen.get_support(), chosen.estimator_.coef_[0] != 0)
    assert 0 < chosen.get_support().sum() < 25


def test_scikit_learn_reads_counts_of_single_trials_as_their_labels(small):
    X, y = small
    scores = partial(
        cross_val_score, BinomialGLMClassifier(), X, scoring="neg_log_loss", cv=KFold(3)
    )
    assert_allclose(scores(counts(y, trials=1)), scores(y))
