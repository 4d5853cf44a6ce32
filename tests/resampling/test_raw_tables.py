"""What samplers do to columns, sizes, weights and seeds, and what the wrapper then shows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC, RandomOverSampler
from imblearn.under_sampling import NearMiss, RandomUnderSampler, TomekLinks
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skbinom import (
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    ResampledClassifier,
    bootstrap,
    datasets,
    metrics,
)
from skbinom._input.response import read_response
from skbinom._input.tables import to_pandas
from skbinom._resampling.samplers import resample
from skbinom.model_selection import out_of_fold_proba

pytestmark = pytest.mark.filterwarnings("ignore::skbinom.SeparationWarning")
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "x": RNG.normal(size=400),
        "band": RNG.choice([10, 20, 50], 400),
        "flag": RNG.random(400) < 0.4,
        "town": RNG.choice(["a", "b", "c"], 400),
    },
    index=np.arange(400) % 7,
)
Y = 1 * (RNG.random(400) < special.expit(2 * PEOPLE.x + PEOPLE.flag - 2)).to_numpy()
LIBRARIES = [
    PEOPLE,
    PEOPLE.astype({"town": "category", "band": "Int64", "flag": "boolean"}),
    pl.from_pandas(PEOPLE),
    pa.Table.from_pandas(PEOPLE, preserve_index=False),
]
SAMPLERS = [
    SMOTE(random_state=0),
    SMOTENC(["band", "town"], random_state=0),
    SMOTETomek(random_state=0),
    RandomOverSampler(shrinkage=1, random_state=0),
    RandomUnderSampler(random_state=0),
    TomekLinks(),
]


def risk(model, X):
    return model.predict_proba(X)[:, 1]


@pytest.mark.parametrize("sampler", [*SAMPLERS, SMOTEN(random_state=0)], ids=repr)
def test_columns_keep_their_types_and_levels(sampler):
    results = [
        resample(sampler, X, read_response(Y), np.random.default_rng(0))[0] for X in LIBRARIES
    ]
    for X, new in zip(LIBRARIES, results, strict=True):
        assert type(new) is type(X)
        assert list(getattr(new, "dtypes", None) if hasattr(X, "dtypes") else new.schema) == list(
            X.dtypes if hasattr(X, "dtypes") else X.schema
        )
        assert set(to_pandas(new).band) == {10, 20, 50}
        assert to_pandas(new).to_numpy().tolist() == results[0].to_numpy().tolist()


@pytest.mark.parametrize("sampler", SAMPLERS[:2] + SAMPLERS[4:], ids=repr)
def test_the_coefficients_shown_are_those_that_predict(sampler):
    inner = BinomialGLMClassifier(formula="x + factor(band) + flag + town + offset(x / 2)")
    model = ResampledClassifier(inner, sampler, prevalence=0.02).fit(LIBRARIES[3], Y)
    columns = model.estimator_.record_.terms.transform(PEOPLE).x.toarray()
    assert_allclose(columns @ model.coef_[0] + model.intercept_, model.decision_function(PEOPLE))
    shown = model.summary().table.estimate
    assert_array_equal(shown, np.r_[model.intercept_, model.coef_[0]])
    assert shown.index[1:].tolist() == model.coef_names_.tolist()
    assert "town[T.c]" in shown
    assert shown.iloc[-1] == 1


def test_a_factor_that_smotenc_was_not_told_of_is_named():
    with pytest.raises(ValueError, match="column town in categorical_features"):
        ResampledClassifier(None, SMOTENC(["band"])).fit(PEOPLE, Y)


def test_only_linear_log_odds_have_coefficients(small):
    X, y = small
    model = ResampledClassifier(LogisticRegression(), SAMPLERS[0]).fit(X, y)
    assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X))
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0
    for other in (GaussianNB(), BinomialGLMClassifier("probit")):
        model = ResampledClassifier(other, SAMPLERS[0]).fit(X, y)
        assert not hasattr(model, "intercept_")
        assert model.summary().table.estimate.tolist() == [model.shift_, model.slope_]


def test_sizes_shrink_with_the_data_of_each_refit():
    X, y = datasets.make_binomial(1000, 2, event_rate=0.1, random_state=0)
    sampler = RandomUnderSampler(sampling_strategy={0: y.sum(), 1: y.sum()}, random_state=0)
    model = ResampledClassifier(GaussianNB(), sampler)
    assert out_of_fold_proba(model, X, y, cv=3).mean() == pytest.approx(y.mean(), rel=0.1)
    assert not bootstrap(model, X, y, n_resamples=4, random_state=0).failures


@pytest.mark.parametrize(
    ("estimator", "sampler"),
    [
        (BinomialGLMClassifier(), RandomUnderSampler()),
        (BinomialGLMClassifier("cloglog"), NearMiss()),
        (LogisticRegression(), RandomUnderSampler()),
    ],
    ids=repr,
)
@pytest.mark.parametrize("events", [4, 25])
def test_few_events_leave_the_model_no_worse_than_a_constant(estimator, sampler, events):
    rng, ratios = np.random.default_rng(0), []
    for seed in range(3):
        X = rng.normal(size=(6000, 20))
        p = special.expit(0.5 * X[:, 0] + np.log(events / 1000))
        y = np.isin(np.arange(1000), rng.choice(1000, events, False, p[:1000] / p[:1000].sum()))
        model = ResampledClassifier(estimator, sampler, random_state=seed).fit(X[:1000], y)
        fitted, constant = (
            metrics.mean_deviance(p[1000:], q, sample_weight=np.ones(5000))
            for q in (risk(model, X[1000:]), np.full(5000, y.mean()))
        )
        ratios.append(fitted / constant)
    assert np.mean(ratios) < 1.02


def test_smote_needs_no_more_events_than_it_does_alone():
    X, y = np.random.default_rng(0).normal(size=(300, 8)), np.arange(300) < 6
    model = ResampledClassifier(None, SAMPLERS[0]).fit(X, y)
    assert risk(model, X).mean() == pytest.approx(0.02)
    with pytest.raises(ValueError, match="k_neighbors"):
        model.fit(X[1:], y[1:])


def test_smote_invents_the_rows_that_it_does_alone():
    X, y = datasets.make_binomial(4000, 3, event_rate=0.3, random_state=0)
    new = resample(SAMPLERS[0], X, read_response(y), RNG)[0]
    assert_array_equal(new, clone(SAMPLERS[0]).fit_resample(X, y)[0])


@pytest.mark.parametrize("sampler", [RandomOverSampler(), SMOTE(), TomekLinks()], ids=repr)
def test_sampling_weights_go_with_their_rows(sampler):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    # The slope of the first column is 2 where the weight is, and -2 elsewhere.
    y = rng.random(3000) < special.expit(2 * X[:, 0] * np.sign(X[:, 1]) - 1.5)
    w = np.where(X[:, 1] > 0, 100, 1)
    model = ResampledClassifier(None, sampler, weight_type="sampling", random_state=0).fit(X, y, w)
    assert model.coef_[0, 0] == pytest.approx(2, abs=0.3)
    assert w @ risk(model, X) == pytest.approx(w @ y)
    assert_allclose(
        clone(model).set_params(weight_type="auto").fit(X, y, w / 777).coef_, model.coef_
    )


@pytest.mark.parametrize(
    ("sampler", "seed"),
    [
        (NearMiss(), None),
        (SMOTETomek(smote=SMOTE(random_state=0)), None),
        (RandomUnderSampler(random_state=np.random.RandomState(0)), None),
        (SMOTE(), 0),
    ],
    ids=["no seed needed", "inner seed", "generator", "our seed"],
)
def test_a_second_fit_is_the_same(sampler, seed, small):
    model = ResampledClassifier(GaussianNB(), sampler, random_state=seed)
    assert_array_equal(*(risk(model.fit(*small), small[0]) for _ in range(2)))


def test_a_scaled_offset_is_refused_wherever_the_pipeline_is_seen(small):
    model = make_pipeline(MinMaxScaler(), BinomialGLMClassifier(offset=0))
    with pytest.raises(ValueError, match="altered the offset"):
        ResampledClassifier(model, SAMPLERS[4]).fit(*small)
    for function in (bootstrap, out_of_fold_proba):
        with pytest.raises(ValueError, match="altered the offset"):
            function(model, *small)


@pytest.mark.parametrize("kind", [BinomialGLMClassifier, BinomialAdditiveClassifier])
def test_a_flattened_model_keeps_its_offset(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 6)), columns=list("abcdet"))
    y = rng.random(600) < special.expit(X.t - 3)
    model = ResampledClassifier(kind(offset="t"), SAMPLERS[4]).fit(X, y)
    assert model.slope_ < 1
    assert_allclose(model.decision_function(X.assign(t=X.t + 1)) - model.decision_function(X), 1)
    with pytest.raises(ValueError, match="altered the offset"):
        out_of_fold_proba(make_pipeline(MinMaxScaler(), kind(offset=5)), X, y)


@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["alone", "after a scaler"])
def test_contributions_and_the_export_carry_the_correction(steps, small):
    X, y = np.c_[small[0], small[0][:, :2].sum(axis=1)], small[1]
    inner = make_pipeline(*steps, BinomialGLMClassifier())
    model = ResampledClassifier(inner, RandomUnderSampler(random_state=0)).fit(X, y)
    # These rows break the dependency among the training columns.
    new = np.random.default_rng(0).normal(size=(20, 4))
    assert_allclose(model.contributions(new).sum(axis=1), model.decision_function(new))
    assert_allclose(model.to_sklearn().predict_proba(new), model.predict_proba(new))
    with pytest.raises(ValueError, match="skbinom's linear estimators"):
        ResampledClassifier(GaussianNB()).fit(X, y).contributions(new)
