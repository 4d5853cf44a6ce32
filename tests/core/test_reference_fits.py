"""Fits against R: glm, logistf, brglm2, glmnet and detectseparation."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    counts,
    detect_separation,
    metrics,
)

from ..cases import assert_matches, each_reference, parameters, reference_problem


def kernel(model, data):
    log_q, log_p = model.predict_log_proba(data.X).T
    return data.y.successes @ log_p + data.y.failures @ log_q


def fit_level_values(model, data):
    table, fitted = model.summary().table, model.predict_proba(data.X)[:, 1]
    aliased = np.r_[[False] * model.fit_intercept, model.aliased_].astype(bool)
    return {
        "coef": np.where(aliased, np.nan, parameters(model)),
        "odds_ratio": np.exp(np.minimum(parameters(model), 700)),
        "se": model.std_errors_,
        "se_fisher": model.std_errors_,
        "z": table.statistic,
        "t": table.statistic,
        "p": table.p_value,
        "deviance": model.deviance_,
        "null_deviance": model.null_deviance_,
        "df_residual": model.df_resid_,
        "df_null": model.df_null_,
        "rank": data.size - model.aliased_.sum(),
        "loglik": model.loglik_,
        "loglik_kernel": kernel(model, data),
        "penalized_loglik": getattr(model, "penalized_loglik_", None),
        "aic": model.aic_,
        "bic": model.bic_,
        "dispersion": model.dispersion_,
        "pearson_chi2": metrics.pearson_chi2(data.y, fitted),
        "fitted": fitted,
        "fitted_counts": fitted * data.y.sum(axis=1),
        "linear_predictor": model.predict_linear(data.X),
    }


def check(case, estimator, **options):
    data = reference_problem(case)
    model = estimator(**data.options, **options).fit(data.X, data.y)
    assert model.converged_
    assert_matches(case, fit_level_values(model, data))
    return model, data


@each_reference("glm")
def test_glm(case):
    model, data = check(case, BinomialGLMClassifier)
    assert not model.separated_
    assert_matches(case, {"deviance": metrics.deviance(data.y, model.predict_proba(data.X)[:, 1])})


@each_reference("published", "glm")
def test_published_worked_examples(case):
    check(case, BinomialGLMClassifier)


@each_reference("quasibinomial")
def test_quasibinomial(case):
    model, _ = check(case, BinomialGLMClassifier, dispersion="pearson")
    assert np.isnan(model.aic_)


@each_reference("logistf")
def test_logistf(case):
    correction = None if case["method"] == "logistf" else case["method"]
    check(case, FirthLogisticRegression, correction=correction)


@each_reference("brglm2")
def test_brglm2(case):
    names = {"MPL_Jeffreys": "jeffreys", "AS_mean": "mean", "AS_median": "median"}
    check(case, FirthLogisticRegression, adjustment=names[case["options"]["type"]])


@each_reference("glmnet")
def test_glmnet(case):
    alpha, ratio = case["options"]["lambda"], case["options"]["alpha"]
    model, data = check(case, BinomialGLMClassifier, alpha=alpha, l1_ratio=ratio, standardize=False)
    b = model.coef_[0]
    penalty = alpha * (ratio * np.abs(b).sum() + (1 - ratio) * b @ b / 2)
    objective = penalty - kernel(model, data) / data.y.to_numpy().sum()
    assert_matches(case, {"objective": objective, "n_nonzero": np.count_nonzero(b)})


@each_reference("separation")
def test_detectseparation(case):
    data, expected = reference_problem(case), case["expected"]
    result = detect_separation(data.X, data.y)
    assert (result.separated, result.kind) == (expected["separated"], expected["kind"])
    assert_array_equal((result.direction > 0) | result.either_sign, expected["can_be_positive"])
    assert_array_equal((result.direction < 0) | result.either_sign, expected["can_be_negative"])
    forced = ~result.either_sign
    assert_array_equal(result.direction[forced], np.array(expected["direction"])[forced])


@each_reference("metrics", "roc")
def test_auc(case):
    data = reference_problem(case)
    names = {"score": "auc", "score_2": "auc_2"}
    assert_matches(case, {names[c]: metrics.auroc(data.y, data.X[c]) for c in data.columns})


@each_reference("metrics", "hosmer_lemeshow")
def test_hosmer_lemeshow(case):
    data = reference_problem(case)
    result = metrics.hosmer_lemeshow(data.y, data.X.score, n_groups=case["options"]["g"])
    groups = result.table
    got = {"statistic": result.statistic, "df": result.df, "p": result.p_value, **groups}
    assert_matches(case, got | {"n_groups": len(groups)})
    breaks = np.array(case["expected"]["breaks"])
    for upper in groups.upper:
        assert np.abs(breaks - upper).min() == pytest.approx(0, abs=1e-14)


def test_loglik_has_the_binomial_coefficients_of_each_repeated_row():
    y = counts([1, 2], trials=[3, 4])
    model = BinomialGLMClassifier().fit([[0], [1]], y, sample_weight=[2, 1])
    expected = 2 * np.log(special.comb(3, 1) * 4 / 27) + np.log(special.comb(4, 2) / 16)
    assert model.loglik_ == pytest.approx(expected)
