import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skbinom import BinomialGLMClassifier, analyze, datasets
from skbinom._estimators.base import FORMAT_VERSION

from ..saved_models import FOLDER, cases, data, models

# scikit-learn warns of its own objects, such as a Pipeline, when they come from another release.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
# What skbinom 0.1.0 itself printed and predicted for each of its saved models.
PRINTED = json.loads((FOLDER / "format-1" / "printed.json").read_text())


def load(name, version):
    return pickle.loads((FOLDER / f"format-{version}" / f"{name}.pickle").read_bytes())


SAVED = {
    (name, version): case
    for version in range(1, FORMAT_VERSION + 1)
    for name, case in cases(version).items()
}
NO_ANALYSIS = {"own_link", "cv", "resampled", "bounded", "raw_cv"}


@pytest.mark.parametrize(("name", "version"), SAVED)
def test_models_of_every_format_open_whole(name, version):
    (model, expected), (_, X, y) = load(name, version), SAVED[name, version]
    assert_allclose(model.predict_proba(X[:20]), expected, rtol=1e-12)
    fresh = clone(model).fit(X, y)
    assert vars(model).keys() == vars(fresh).keys()
    if hasattr(fresh, "record_"):
        assert vars(model.record_).keys() >= vars(fresh.record_).keys()
    if name == "wide_factor":
        assert_allclose(model.covariance_, fresh.covariance_, atol=1e-6)
    elif name not in NO_ANALYSIS:
        event = "a success" if name == "beta_binomial" else "y = 'lived'"
        assert f"Event: {event}" in str(analyze(model, X, y).summary())


@pytest.mark.parametrize("name", PRINTED)
def test_format_1_predicts_and_summarises_as_its_own_release_did(name):
    (model, expected), (X, _) = load(name, 1), data()
    assert_allclose(model.predict_proba(X[:20]), expected, rtol=1e-12)
    neither = model.predict_proba(X[:3].assign(male=0.0, female=0.0))[:, 1]
    assert_allclose(neither, PRINTED[name]["breaking_the_aliasing"], rtol=1e-12)
    last = model[-1] if name == "pipeline" else getattr(model, "estimator_", model)
    summary = last.summary()
    # Bayesian tables have since gained this column.
    summary = replace(summary, table=summary.table.drop(columns="p_positive", errors="ignore"))
    assert str(summary).split("\n") == PRINTED[name]["summary"]


def test_fractional_weights_of_format_1_stay_frequencies():
    model, (X, y) = load("fractional", 1)[0], data()
    errors = analyze(model, X, y, sample_weight=X.Pclass / 2).coefficients().std_error
    assert_allclose(errors, model.std_errors_, rtol=1e-7)


def test_format_1_explains_and_exports():
    model, X = load("firth", 1)[0], data()[0]
    assert model.coef_names_.tolist() == list(X)
    assert_allclose(model.to_sklearn().predict_proba(X), model.predict_proba(X), rtol=1e-12)
    with pytest.warns(UserWarning, match="measured from zero"):
        assert_allclose(model.contributions(X).sum(axis=1), model.predict_linear(X))


def test_an_unfitted_model_of_format_1_gains_the_new_parameters():
    expected = BinomialGLMClassifier("probit", alpha=0.1, on_separation="firth")
    assert vars(load("unfitted", 1)) == vars(expected)


@pytest.mark.parametrize("name", sorted(models().keys() - {"pipeline"}))
def test_the_state_does_not_grow_with_the_rows_or_hold_any(name):
    X, y = datasets.make_binomial(5000, 3, event_rate=0.3, random_state=0)
    few, many = (pickle.dumps(models()[name].fit(X[:n], y[:n])) for n in (500, 5000))
    assert len(many) < min(len(few) + 100, 20_000)
    assert not any(value.tobytes() in many for value in np.ravel(X[:200]))


def test_a_newer_format_is_refused():
    state = BinomialGLMClassifier().__getstate__()
    assert state["_format_version"] == FORMAT_VERSION
    with pytest.raises(ValueError, match="Upgrade skbinom"):
        BinomialGLMClassifier().__setstate__(state | {"_format_version": FORMAT_VERSION + 1})
