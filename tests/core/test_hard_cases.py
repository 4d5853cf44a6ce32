"""Inputs that break other fitters, against answers from 60-digit arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    SeparationError,
    SeparationWarning,
    detect_separation,
)

from ..cases import each_hard_case, hard_problem, numbers, parameters, warns_if_on_boundary

CAUSE = r"separated by (a combination of )?x\d"


def fit(estimator, case, storage="frame", **options):
    data = hard_problem(case)
    X, options = data.X, data.options | options
    if storage == "sparse":
        X, options["offset"] = sparse.csr_array(X.to_numpy()), options["offset"] and -1
    return estimator(**options, weight_type="frequency").fit(X, data.y, data.weight)


def assert_fit(model, case, expected):
    size, rtol = len(expected["se"]), case["rtol"]
    want = numbers([expected["intercept"]] * case["fit_intercept"] + expected["coef"])
    assert model.converged_
    assert model.separated_ == case["expected"]["separated"]
    assert_array_equal(model.aliased_[: len(expected["coef"])], case["expected"]["aliased"])
    finite = ~np.isnan(want)
    assert_allclose(parameters(model)[:size][finite], want[finite], rtol)
    assert_allclose(model.std_errors_[:size], numbers(expected["se"]), rtol)
    for key in expected.keys() & {"deviance", "penalized_loglik"}:
        assert getattr(model, f"{key}_") == pytest.approx(expected[key], rel=rtol, abs=rtol)


def is_separated_ml(case):
    return case["estimator"] == "ml" and case["expected"]["separated"]


storages = pytest.mark.parametrize("storage", ["frame", "sparse"])


@storages
@each_hard_case(lambda case: not is_separated_ml(case))
def test_estimate(case, storage):
    estimator = BinomialGLMClassifier if case["estimator"] == "ml" else FirthLogisticRegression
    with warns_if_on_boundary(case):
        model = fit(estimator, case, storage)
    assert_fit(model, case, case["expected"])
    assert model.on_boundary_ == case["expected"].get("boundary", False)


@storages
@each_hard_case(is_separated_ml)
def test_limit(case, storage):
    with pytest.warns(SeparationWarning, match="limit"):
        model = fit(BinomialGLMClassifier, case, storage, on_separation="limit")
    assert_fit(model, case, case["expected"])
    shown, signs = model.summary().table.estimate, numbers(case["expected"]["infinite"])
    assert_array_equal(shown[signs != 0], signs[signs != 0] * np.inf)
    assert np.isfinite(shown[signs == 0]).all()


@storages
@each_hard_case(is_separated_ml)
def test_firth_on_separated_data(case, storage):
    assert_fit(fit(FirthLogisticRegression, case, storage), case, case["expected"]["firth"])


@each_hard_case(is_separated_ml)
def test_default_falls_back_to_the_weak_prior(case):
    with pytest.warns(SeparationWarning, match=rf"{CAUSE}.*weak Cauchy prior"):
        model = fit(BinomialGLMClassifier, case)
    assert model.separated_ and model.converged_
    assert "under a weak prior" in str(model.summary())
    assert np.isfinite(parameters(model)).all()
    assert model.deviance_ < model.null_deviance_


@each_hard_case(is_separated_ml)
def test_the_firth_fallback_is_flac(case):
    with pytest.warns(SeparationWarning, match=rf"{CAUSE}.*FLAC"):
        model = fit(BinomialGLMClassifier, case, on_separation="firth")
    assert model.separated_
    assert "FLAC" in str(model.summary())
    assert_allclose(
        parameters(model), parameters(fit(FirthLogisticRegression, case, correction="flac"))
    )
    with pytest.raises(SeparationError):
        fit(BinomialGLMClassifier, case, on_separation="raise")


@each_hard_case()
def test_detect_separation(case):
    data = hard_problem(case)
    options = {key: data.options[key] for key in ("link", "fit_intercept")}
    result = detect_separation(data.X[data.columns], data.y, sample_weight=data.weight, **options)
    assert result.separated == case["expected"]["separated"]
    signs = np.where(result.either_sign, np.nan, result.direction)
    assert_array_equal(signs, numbers(case["expected"]["infinite"]))
