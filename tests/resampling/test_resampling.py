import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    ResampledClassifier,
    analyze,
    counts,
    datasets,
    metrics,
)
from skbinom._resampling.draws import resample_counts, without_replacement
from skbinom.model_selection import out_of_fold_proba

from ..cases import parameters, table

SAMPLERS = [
    SMOTE(random_state=0),
    RandomOverSampler(random_state=0),
    RandomUnderSampler(random_state=0),
]
samplers = pytest.mark.parametrize("sampler", SAMPLERS, ids=repr)


@pytest.fixture(scope="module")
def rare():
    return datasets.make_binomial(4000, 3, event_rate=0.06, signal=1.5, random_state=0)


@samplers
def test_credit_default_probabilities_stay_true(sampler):
    data = table("default")
    X, y = scale(np.c_[data.student == "Yes", data.balance, data.income]), data.default
    plain = metrics.mean_deviance(y, out_of_fold_proba(BinomialGLMClassifier(), X, y))
    model = ResampledClassifier(BinomialGLMClassifier(), sampler)
    p = out_of_fold_proba(model, X, y)
    assert metrics.mean_deviance(y, p) == pytest.approx(plain, rel=0.03)
    assert p.mean() == pytest.approx((y == "Yes").mean(), rel=0.03)
    uncorrected = out_of_fold_proba(model.set_params(calibrate=False), X, y)
    assert metrics.mean_deviance(y, uncorrected) > 3 * plain


@samplers
def test_response_forms_agree(sampler, forms):
    model = ResampledClassifier(BinomialGLMClassifier(), sampler)
    X = forms["counts"][0]
    *others, rows = (clone(model).fit(*data).predict_proba(X) for data in forms.values())
    # SMOTE's draws depend on the order of the rows; the two random samplers' do not.
    for other in others:
        assert_allclose(other, rows, atol=0.05 if isinstance(sampler, SMOTE) else 1e-9)


@pytest.mark.parametrize("sampler", SAMPLERS[1:], ids=repr)
def test_trillions_of_trials_are_not_expanded(sampler):
    x = np.linspace(-2, 2, 9)
    y = counts(np.round(1e12 * special.expit(1.63 * x - 4)), trials=1e12)
    model = ResampledClassifier(BinomialGLMClassifier(), sampler).fit(x[:, None], y)
    assert_allclose(model.decision_function(x[:, None]), 1.63 * x - 4, atol=1e-4)
    with pytest.raises(ValueError, match="limit of 100,000,000 cells"):
        model.set_params(sampler=SMOTE()).fit(x[:, None], y)


@pytest.mark.parametrize("kind", [RandomOverSampler, RandomUnderSampler])
@pytest.mark.parametrize(
    "strategy", ["auto", "all", "not minority", "not majority", 0.45, {"a": 31, "b": 7}]
)
def test_counts_reach_the_sizes_that_imbalanced_learn_does(kind, strategy):
    sampler, labels = kind(sampling_strategy=strategy), np.repeat(["a", "b"], [31, 7])
    expected = np.unique(sampler.fit_resample(np.zeros((38, 1)), labels)[1], return_counts=True)[1]
    got = resample_counts(
        sampler, np.array([[20, 3], [11, 4]]), np.array(["a", "b"]), np.random.default_rng(0)
    )
    assert_array_equal(got.sum(axis=0), expected)


def test_downsampling_is_hypergeometric():
    rng = np.random.default_rng(0)
    draws = [without_replacement(np.array([6, 3, 5]), 5, rng)[0] for _ in range(4000)]
    expected = 4000 * stats.hypergeom(14, 6, 5).pmf(np.arange(6))
    assert stats.chisquare(np.bincount(draws, minlength=6), expected).pvalue > 0.01


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(30, min_samples_leaf=5, random_state=0),
        GaussianNB(),
        KNeighborsClassifier(25),
    ],
    ids=repr,
)
def test_other_classifiers_are_calibrated_out_of_fold(estimator):
    X, y = datasets.make_binomial(12_000, 3, event_rate=0.1, signal=1.5, random_state=0)
    model = ResampledClassifier(estimator, SAMPLERS[1]).fit(X[:4000], y[:4000])
    result = metrics.calibration(y[4000:], model.predict_proba(X[4000:])[:, 1]).estimate
    assert_allclose(result[["slope", "observed_expected"]], 1, atol=0.15)


@pytest.mark.parametrize(
    "sampler",
    [
        ADASYN(random_state=0),
        TomekLinks(),
        SMOTETomek(random_state=0),
        RandomOverSampler(shrinkage=0.5, random_state=0),
    ],
    ids=repr,
)
def test_any_sampler_gets_one_shift_that_keeps_the_penalty(sampler, rare):
    X, y = rare
    estimator = BinomialGLMClassifier("probit", alpha=0.05)
    model = ResampledClassifier(estimator, sampler).fit(X, y)
    assert_allclose(
        parameters(model.estimator_),
        parameters(clone(estimator).fit(*clone(sampler).fit_resample(X, y))),
    )
    assert model.slope_ == 1
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("estimator", [FirthLogisticRegression("cloglog"), GaussianNB()], ids=repr)
def test_the_threshold_gives_the_resampled_models_decisions(estimator, rare):
    X, y = rare
    model = ResampledClassifier(estimator, SAMPLERS[0], prevalence=0.01)
    fitted = clone(model).fit(X, y)
    cut = FixedThresholdClassifier(model, threshold=fitted.threshold_).fit(X, y)
    assert_array_equal(cut.predict(X), fitted.estimator_.predict(X))


@pytest.mark.parametrize(
    ("sampler", "calibrate"), [(None, True), (SAMPLERS[1], True), (SAMPLERS[1], False)]
)
def test_prevalence_recovers_the_population_from_cases_and_controls(sampler, calibrate):
    X, y = datasets.make_binomial(200_000, 2, event_rate=0.02, random_state=0)
    study = (y == 1) | (np.arange(len(y)) % 20 == 0)
    model = ResampledClassifier(None, sampler, calibrate=calibrate, prevalence=y.mean())
    assert model.fit(X[study], y[study]).predict_proba(X)[:, 1].mean() == pytest.approx(
        y.mean(), rel=0.03
    )


def test_nested_parameters_are_searched_and_none_is_the_plain_model(rare):
    grid = [{"sampler": [None]}, {"sampler__k_neighbors": [2, 5], "estimator__alpha": [0, 1]}]
    model = ResampledClassifier(BinomialGLMClassifier(), SAMPLERS[0])
    search = GridSearchCV(model, grid, scoring=metrics.deviance_scorer, cv=3).fit(*rare)
    assert len(set(search.cv_results_["mean_test_score"])) == 5
    assert_allclose(
        ResampledClassifier().fit(*rare).predict_proba(rare[0]),
        BinomialGLMClassifier().fit(*rare).predict_proba(rare[0]),
    )


@pytest.mark.parametrize("sampler", [SMOTENC(["Sex"], random_state=0), SAMPLERS[2]], ids=repr)
def test_raw_tables_reach_an_inner_pipeline(sampler, titanic):
    X, y = titanic[0][["Sex", "Pclass"]], titanic[1].map({0: "died", 1: "lived"})
    encode = make_column_transformer((OneHotEncoder(), ["Sex"]), remainder="passthrough")
    model = ResampledClassifier(make_pipeline(encode, BinomialGLMClassifier()), sampler)
    expected = clone(model).fit(X.astype({"Pclass": float}), y).predict_proba(X)
    for stored in (X.set_axis(np.arange(891)[::-1]), pl.from_pandas(X)):
        assert_allclose(clone(model).fit(stored, y).predict_proba(stored), expected)
    assert expected[:, 1].mean() == pytest.approx(titanic[1].mean())


def test_an_inner_pipeline_may_have_steps_that_need_labels(rare):
    inner = make_pipeline(SelectKBest(k=2), BinomialGLMClassifier())
    model = ResampledClassifier(inner, SAMPLERS[1]).fit(*rare)
    assert model.predict_proba(rare[0])[:, 1].mean() == pytest.approx(rare[1].mean())


def test_without_a_sampler_the_model_can_be_analysed(rare):
    wrapped, plain = (
        analyze(m.fit(*rare), *rare) for m in (ResampledClassifier(), BinomialGLMClassifier())
    )
    assert_allclose(wrapped.coefficients(), plain.coefficients())


def test_nothing_of_the_sampler_or_its_false_precision_is_kept(rare):
    model = ResampledClassifier(BinomialGLMClassifier(), SMOTE()).fit(*rare)
    assert len(pickle.dumps(model)) < 4000
    assert np.isnan(model.estimator_.std_errors_).all()
    assert "bootstrap" in str(model.estimator_.summary())
    with pytest.raises(ValueError, match="bootstrap"):
        analyze(model, *rare)


def test_bad_arguments_are_named(rare):
    X, y = rare
    for model, message in [
        (ResampledClassifier(prevalence=5), "out of range"),
        (ResampledClassifier(sampler="SMOTE"), "cannot resample"),
        (ResampledClassifier(OneHotEncoder()), "predict_proba"),
        (
            ResampledClassifier(sampler=RandomOverSampler(sampling_strategy=0.01)),
            "sampling_strategy",
        ),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.fit(X, y)
    with pytest.raises(ValueError, match="whole numbers"):
        ResampledClassifier(sampler=SAMPLERS[2], weight_type="frequency").fit(
            pd.DataFrame(X), y, np.full(len(y), 0.5)
        )
