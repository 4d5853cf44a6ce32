"""The additive model learns nothing from copies, weights or subjects that new rows would lack."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

from skbinom import BinomialAdditiveClassifier as Additive
from skbinom import BinomialGLMClassifier, ResampledClassifier, analyze, bootstrap, counts


def smooth(n, level=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    return X, rng.binomial(1, expit(level + np.sin(1.5 * X.a) + 0.8 * X.b))


def factors(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice(list("pqrs"), (n, 4)), columns=list("abcd"))
    return X, rng.binomial(1, expit(-3 + 1.0 * (X.a == "p") + 0.7 * (X.b > "q")))


def risk(model, X):
    return model.predict_proba(X)[:, 1]


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("make", [lambda n, seed: smooth(n, -4, seed), factors])
def test_upsampling_in_a_plain_pipeline_costs_little(make, link):
    (X, y), (new, outcome) = make(4000, 0), make(20_000, 1)
    plain = Additive(link=link).fit(X, y)
    upsampled = make_pipeline(RandomOverSampler(random_state=0), Additive(link=link)).fit(X, y)
    one, other = (roc_auc_score(outcome, risk(model, new)) for model in (plain, upsampled))
    assert other > one - 0.02
    # It is still a fit to balanced classes.
    assert_allclose(np.mean([risk(upsampled, X[y == k]).mean() for k in (0, 1)]), 0.5, atol=0.03)


@pytest.mark.parametrize("make", [smooth, factors])
def test_a_weight_on_every_row_and_the_order_of_rows_change_nothing(make):
    X, y = make(1000)
    expected = Additive().fit(X, y).predict_linear(X)
    thrice = np.random.default_rng(0).permutation(np.arange(1000).repeat(3))
    for model in Additive().fit(X, y, np.full(1000, 3)), Additive().fit(X.iloc[thrice], y[thrice]):
        assert_allclose(model.predict_linear(X), expected, atol=1e-6)
        assert model.dispersion_ == pytest.approx(3)
        assert "3.0 count as one" in str(model.summary())


def test_whole_weights_keep_their_ratios():
    X, y = smooth(4000)
    model = Additive().fit(X, y, np.where((X.c > 0) & (y == 1), 5, 1))
    rise = model.predict_linear(X.assign(c=1)) - model.predict_linear(X.assign(c=-1))
    assert_allclose(rise.mean(), np.log(5), atol=0.35)


def test_copies_do_not_hide_an_identifier():
    X, y = smooth(600, -2)
    X["id"] = [f"row {i}" for i in range(600)]
    model = Additive().fit(*RandomOverSampler(random_state=0).fit_resample(X, y))
    assert model.ignored_ == {"id": "an identifier"}
    assert b"row 1" not in pickle.dumps(model)


def test_the_bootstrap_finds_the_fit_calibrated():
    result = bootstrap(Additive(), *smooth(1000), n_resamples=15, random_state=0, progress=False)
    assert_allclose(result.performance.corrected["calibration_slope"], 1, atol=0.2)


@pytest.mark.parametrize("has_time", [False, True])
def test_subjects_are_not_learnt_by_heart(has_time):
    rng = np.random.default_rng(1)

    def panel(subjects, visits):
        who = np.arange(subjects).repeat(visits)
        X = pd.DataFrame(rng.normal(size=(subjects, 4))[who], columns=list("abcd"))
        X = X.assign(time=rng.normal(size=len(X))) if has_time else X
        return X, rng.binomial(1, expit(X.a + 2 * rng.normal(size=subjects)[who]))

    (X, y), (new, outcome) = panel(150, 20), panel(8000, 1)
    curves, lines = (
        log_loss(outcome, risk(model.fit(X, y), new))
        for model in (Additive(), BinomialGLMClassifier())
    )
    assert curves < lines + 0.02


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 1), (60, 3), (400, 3)])
def test_overdispersed_counts_are_no_signal_and_binomial_ones_are(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X, trials = rng.normal(size=(n_rows, n_columns)), rng.integers(20, 200, n_rows)
    p = expit(X[:, 0])
    binomial, spread = (
        Additive().fit(X, counts(rng.binomial(trials, own), trials=trials))
        for own in (p, rng.beta(4 * p, 4 * (1 - p)))
    )
    assert binomial.dispersion_ == 1
    # The beta's correlation of a fifth makes it 1 + (trials - 1) / 5.
    assert_allclose(spread.dispersion_, 23, rtol=0.4)
    # A fit through the counts would have the beta's variance as its error.
    assert np.mean((risk(spread, X) - p) ** 2) < 0.25 * np.mean(p * (1 - p) / 5)


def test_the_cells_of_two_factors_keep_their_own_rates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.transpose(np.divmod(np.arange(400), 20))).astype(str)
    p = expit(rng.normal(size=400))
    model = Additive().fit(X, counts(rng.binomial(5000, p), trials=5000))
    assert_allclose(risk(model, X), p, atol=0.03)


def test_true_repeats_are_evidence():
    X = pd.DataFrame({"a": list("ppqq"), "b": list("pqpq")})
    events = np.array([5000, 5000, 5000, 5600])
    model = Additive().fit(X, counts(events, trials=10_000))
    assert model.interactions_ == [("a", "b")]
    assert_allclose(risk(model, X), events / 10_000, atol=0.003)
    X = factors(4000)[0]
    is_both = (X.a == "p") & (X.b > "q")
    assert np.abs(risk(Additive().fit(X, is_both), X) - is_both).max() < 0.02


@pytest.mark.parametrize("sampler", [SMOTE(random_state=0), ADASYN(random_state=0)], ids=repr)
def test_invented_rows_choose_nothing(sampler):
    X, y = smooth(3000, -3.5)
    plain = Additive().fit(X, y)
    for inner in Additive(), make_pipeline(StandardScaler(), Additive()):
        wrapped = ResampledClassifier(inner, sampler).fit(X, y)
        final = wrapped.estimator_ if isinstance(inner, Additive) else wrapped.estimator_[-1]
        assert_allclose(list(final.edf_.values()), list(plain.edf_.values()), atol=1e-4)
        assert_allclose(risk(wrapped, X).mean(), y.mean(), rtol=1e-6)


def test_a_sampler_that_only_drops_rows_is_obeyed():
    X, y = smooth(1000)
    X["g"] = np.where(X.c > 0, "p", None)
    X.loc[:50, "d"] = np.nan
    sampler = FunctionSampler(func=lambda X, y: (X[X.a < 1], y[X.a < 1]), validate=False)
    wrapped = ResampledClassifier(Additive(), sampler, calibrate=False).fit(X, y)
    assert_allclose(risk(wrapped, X), risk(Additive().fit(X[X.a < 1], y[X.a < 1]), X))


def test_class_weights_shift_the_log_odds():
    X, y = smooth(2000, -2)
    plain, balanced = Additive().fit(X, y), Additive(class_weight="balanced").fit(X, y)
    assert_allclose(
        balanced.predict_linear(X), plain.predict_linear(X) - logit(y.mean()), atol=1e-6
    )
    assert_allclose(analyze(balanced, X, y).predict(X).estimate, risk(balanced, X))
    assert np.isnan(balanced.aic_)


@pytest.mark.parametrize("options", [{}, {"link": "cloglog"}, {"formula": "s(a) + b"}])
def test_class_weights_are_weights_on_rows(options):
    X, y = smooth(1000, -2)
    by_class = Additive(class_weight={1: 2.5}, **options).fit(X, y)
    by_row = Additive(**options).fit(X, y, np.where(y, 2.5, 1))
    assert_allclose(by_class.predict_linear(X), by_row.predict_linear(X), atol=1e-6)
