import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from sklearn.exceptions import FitFailedWarning
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from skbinom import (
    BinomialGLMClassifier,
    ResampledClassifier,
    analyze,
    bootstrap,
    datasets,
    metrics,
)
from skbinom.model_selection import StepwiseSelector


def run(model, X, y, weight=None, n_resamples=300, **options):
    return bootstrap(
        model,
        X,
        y,
        sample_weight=weight,
        n_resamples=n_resamples,
        random_state=0,
        progress=False,
        **options,
    )


@pytest.mark.parametrize("form", ["counts", "proportions", "weighted", "rows"])
def test_trials_are_resampled_in_every_form(form, forms):
    table = run(BinomialGLMClassifier(), *forms[form]).coefficients()
    X, y, _ = forms["rows"]
    robust = analyze(BinomialGLMClassifier().fit(X, y), X, y).coefficients(cov="HC0")
    assert_allclose(table.estimate, robust.estimate)
    # 300 resamples give a standard error to about 4%.
    assert_allclose(table.std_error, robust.std_error, rtol=0.16)
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()


def test_clusters_and_fractional_weights_are_resampled_whole(small):
    X, y = small
    single = run(BinomialGLMClassifier(), X, y).draws.std()
    copies = pd.DataFrame(X.repeat(9, axis=0), columns=["x0", "x1", "x2"])
    clustered = run(BinomialGLMClassifier(), copies, y.repeat(9), cluster=np.arange(150).repeat(9))
    assert_allclose(clustered.draws.std(), single, rtol=0.2)
    assert_allclose(run(BinomialGLMClassifier(), X, y, np.full(150, 20.5)).draws.std(), single, 0.2)


@pytest.mark.parametrize(
    "model",
    [make_pipeline(SMOTE(), BinomialGLMClassifier()), ResampledClassifier(None, SMOTE())],
    ids=repr,
)
def test_results_follow_the_seed_and_not_the_jobs(model, small):
    one, two = (run(model, *small, n_resamples=12, n_jobs=n) for n in (1, 2))
    assert_allclose(one.draws, two.draws, rtol=1e-9)
    assert_allclose(one.performance, two.performance, atol=1e-9)
    other = bootstrap(model, *small, n_resamples=12, random_state=1, progress=False)
    assert not np.allclose(one.draws, other.draws)


def test_balanced_resamples_have_equal_classes():
    X, y = datasets.make_binomial(1500, 1, event_rate=0.03, signal=0, random_state=0)
    result = run(BinomialGLMClassifier(), X * 0, y, n_resamples=10, balanced=True)
    assert_allclose(result.draws["(Intercept)"], 0, atol=1e-12)
    assert result.performance is None


def test_optimism_correction_nears_the_truth():
    X, y = datasets.make_binomial(20_150, 15, signal=0.8, random_state=0)
    performance = run(BinomialGLMClassifier(), X[:150], y[:150], n_resamples=100).performance
    p = BinomialGLMClassifier().fit(X[:150], y[:150]).predict_proba(X[150:])[:, 1]
    truth = {
        "auroc": metrics.auroc(y[150:], p),
        "brier": metrics.brier(y[150:], p),
        "calibration_slope": metrics.calibration(y[150:], p).estimate["slope"],
    }
    for name, value in truth.items():
        assert (
            abs(performance.corrected[name] - value) < abs(performance.apparent[name] - value) * 0.7
        )


def test_dropped_terms_are_zero_and_models_without_coefficients_work(small):
    glm = BinomialGLMClassifier()
    draws = run(make_pipeline(StepwiseSelector(glm), glm), *small, n_resamples=30).draws
    assert draws.notna().all(axis=None)
    assert (draws == 0).any(axis=None)
    tree = run(DecisionTreeClassifier(), *small, n_resamples=10)
    assert tree.coefficients().empty
    assert tree.performance.optimism["auroc"] > 0.1


def test_failed_and_separated_refits_are_reported():
    X = np.repeat(["a", "b", "c"], [30, 30, 2])[:, None]
    model = make_pipeline(OneHotEncoder(), BinomialGLMClassifier())
    with pytest.warns(FitFailedWarning, match="of 60 refits failed.*unknown categories"):
        result = run(model, X, np.arange(62) % 2, n_resamples=60)
    assert result.n_failed + len(result.draws) == 60
    assert result.n_separated > 0
    assert f"{result.n_failed} failed" in str(result)


def test_a_selector_may_choose_other_columns_of_a_raw_table_in_each_refit():
    rng, glm = np.random.default_rng(0), BinomialGLMClassifier()
    X = pd.DataFrame({name: rng.choice(["a", "b"], 150) for name in "uv"}).assign(x=range(150))
    y = rng.random(150) < np.where(X.u == "a", 0.42, 0.58)
    draws = run(make_pipeline(StepwiseSelector(glm), glm), X, y, n_resamples=12).draws
    assert draws.notna().all(axis=None)
    assert all(0 < (draws[name] == 0).sum() < 12 for name in ("u[T.b]", "v[T.b]"))
