"""Exact mixed fits against a fixed product rule, and what must not change their answers."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

from skbinom import BinomialMixedClassifier, SeparationError, SeparationWarning, analyze, counts
from skbinom._core.marginal import limits

INTEGRALS = Path(__file__).parents[1] / "fixtures/integrals"
CASES = json.loads((INTEGRALS / "cases.json").read_text())
LIMITS = ["conf_low", "conf_high"]
# The fit stops when two rules agree to 5e-3 standard errors and 2e-3 of log-likelihood, and takes
# the finer to be fifty times nearer. These allow it to be only ten times nearer.
IN_ERRORS, IN_LOGLIK = 5e-4, 2e-4
# An analysis works with the rougher of those two rules.
IN_ERRORS_OF_ANALYSIS = 5e-3


def read(name):
    return pd.read_csv(INTEGRALS / f"{name}.csv")


def response(table):
    return counts(table.successes, trials=table.trials)


def expected(name):
    return {key: np.array(value) for key, value in CASES[name]["expected"].items()}


def fit(name, table, y=None, **options):
    model = BinomialMixedClassifier(CASES[name]["formula"], link=CASES[name]["link"], **options)
    return model.fit(table, response(table) if y is None else y)


@cache
def fitted(name):
    return fit(name, read(name))


def analysis_of(name, model=None):
    table = read(name)
    return analyze(fitted(name) if model is None else model, table, response(table))


def estimates(model):
    """In the script's order, which has the outermost groups first."""
    terms = sorted(model.random_covariances_.items(), key=lambda term: term[0].count(":"))
    sds, matrices = [np.sqrt(m.diagonal()) for _, m in terms], [m for _, m in terms]
    pairs = zip(matrices, sds, strict=True)
    corr = [m[i, j] / (sd[i] * sd[j]) for m, sd in pairs for i in range(len(m)) for j in range(i)]
    coef = np.append(model.intercept_, model.coef_)
    return {"coef": coef, "sd": np.concatenate(sds), "corr": np.array(corr)}


def shifts(found, wanted, name):
    """How far apart two sets of estimates are, in the standard errors of the stored fit."""
    errors = {"coef": "se", "sd": "sd_se", "corr": "corr_se"}
    return np.concatenate(
        [np.abs(found[key] - wanted[key]) / expected(name)[se] for key, se in errors.items()]
    )


@pytest.mark.parametrize("name", CASES)
def test_the_stored_answers_are_finer_than_the_tolerances(name):
    errors, want = CASES[name]["rule_error"], expected(name)
    least = np.concatenate([want["se"], want["sd_se"], want["corr_se"]]).min()
    assert errors["loglik"] < IN_LOGLIK / 2
    assert max(errors[key] for key in ("coef", "se", "sd", "corr")) < IN_ERRORS * least / 2


@pytest.mark.parametrize("name", CASES)
def test_the_default_fit_is_the_maximum_of_the_integral(name):
    model, want = fitted(name), expected(name)
    assert model.converged_
    assert not model.singular_
    assert np.isnan(model.laplace_error_)
    assert_allclose(model.loglik_, want["loglik"], rtol=0, atol=IN_LOGLIK)
    assert shifts(estimates(model), want, name).max() < IN_ERRORS
    assert_allclose(model.std_errors_, want["se"], rtol=IN_ERRORS)


def test_profile_limits_are_those_of_the_integral():
    analysis, want = analysis_of("nested"), expected("nested")
    slope, sds = analysis.coefficients("profile").loc[["x"]], analysis.variance_components()
    sds = sds.loc[sorted(sds.index, key=lambda label: label.count(":"))]
    assert_allclose(sds.std_error, want["sd_se"], rtol=IN_ERRORS_OF_ANALYSIS)
    errors = np.append(want["se"][1], want["sd_se"])[:, None]
    found = np.vstack([slope[LIMITS], sds[LIMITS]])
    assert_allclose(found / errors, want["limits"] / errors, rtol=0, atol=IN_ERRORS_OF_ANALYSIS)


def test_a_correlation_has_the_standard_error_of_the_integral():
    table, want = analysis_of("slope").variance_components(), expected("slope")
    errors = np.append(want["sd_se"], want["corr_se"])
    assert_allclose(table.std_error, errors, rtol=IN_ERRORS_OF_ANALYSIS)


# Laplace's approximation


def crossed_fit(name, **options):
    """The table twice over, with a crossed term that forces Laplace's approximation.

    The copy has groups of its own and the two levels of ``side`` exchanged. So that term's variance
    is zero, and the exact estimates are the stored ones, with errors smaller by the root of two.
    """
    table = read(name).assign(side=lambda t: t.index % 2)
    both = pd.concat([table, table.assign(a=table.a + 1000, side=1 - table.side)])
    formula, link = CASES[name]["formula"] + " + (1 | side)", CASES[name]["link"]
    model = BinomialMixedClassifier(formula, link=link, **options).fit(both, response(both))
    assert model.integration_ == "laplace"
    assert model.random_covariances_["1 | side"] == 0
    return model


def true_laplace_error(name, model):
    """The most that a coefficient or a standard deviation is out, in the crossed model's units."""
    want, alone = expected(name), fit(name, read(name), integration="laplace")
    found = estimates(alone)
    assert_allclose(estimates(model)["coef"], found["coef"], rtol=1e-3, atol=1e-4)
    # A model has no public standard error for a standard deviation, so the exact one is scaled.
    sd_errors = want["sd_se"] * np.median(model.std_errors_ / want["se"])
    moves = np.append(found["coef"] - want["coef"], found["sd"] - want["sd"])
    return np.abs(moves / np.append(model.std_errors_, sd_errors)).max()


@pytest.mark.parametrize("name", ["nested", "nested_counts", "nested_cloglog", "slope_probit"])
def test_a_small_laplace_error_is_measured_without_a_warning(name):
    model = crossed_fit(name)
    true = true_laplace_error(name, model)
    # The estimate leaves out what two effects do together, which can be most of a small error.
    # It must still have the right order, and be out by less than half of what is warned of.
    assert 1 / 5 < model.laplace_error_ / true < 5
    assert abs(model.laplace_error_ - true) < 0.25


@pytest.mark.parametrize("name", ["nested_wide", "nested_stretched"])
def test_a_large_laplace_error_is_measured_and_warned_of(name):
    with pytest.warns(UserWarning, match="Laplace's approximation"):
        model = crossed_fit(name)
    true = true_laplace_error(name, model)
    assert true > 1
    # One Newton step gives only the size of so long a move.
    assert 1 / 3 < model.laplace_error_ / true < 3


def test_a_profile_that_does_not_settle_says_so(monkeypatch):
    monkeypatch.setattr(limits, "_SEARCHES", 0)
    with pytest.warns(ConvergenceWarning, match="did not settle"):
        table = analysis_of("nested").variance_components()
    assert table[LIMITS].isna().all(axis=None)


def test_laplace_by_request_is_far_off_without_a_warning():
    model = fit("nested_wide", read("nested_wide"), integration="laplace")
    assert model.integration_ == "laplace"
    assert shifts(estimates(model), expected("nested_wide"), "nested_wide").max() > 5


# Degrees of freedom


@pytest.mark.parametrize("slope_sd", [0.0, 0.2, 1.0])
def test_hundreds_of_groups_with_a_slope_give_wald_intervals_like_the_profile(slope_sd):
    rng, n_groups = np.random.default_rng(3), 300
    g, x = np.repeat(np.arange(n_groups), 4), np.tile([-1.5, -0.5, 0.5, 1.5], n_groups)
    u, v = rng.standard_normal((2, n_groups))
    y = rng.random(len(g)) < special.expit(-0.8 + 1.5 * u[g] + (0.3 + slope_sd * v[g]) * x)
    X = pd.DataFrame({"g": g, "x": x})
    analysis = analyze(BinomialMixedClassifier("x + (x | g)").fit(X, y), X, y)
    wald, profile = analysis.coefficients("wald"), analysis.coefficients("profile")
    widths = wald.conf_high - wald.conf_low
    # Wider than the normal interval, but no wider than that of 50 degrees of freedom.
    multiples = widths / (2 * wald.std_error)
    assert multiples.between(stats.norm.ppf(0.975), stats.t.ppf(0.975, 50)).all()
    assert_allclose(widths, profile.conf_high - profile.conf_low, rtol=0.1)


# Infinite variances


def ordered_groups():
    """Each group turns from failure to success once as ``x`` grows, at a place of its own."""
    rng = np.random.default_rng(4)
    g, x = np.repeat(np.arange(30), 6), np.tile(np.linspace(-1, 1, 6), 30)
    return pd.DataFrame({"g": g, "a": g // 3, "x": x, "y": x > rng.normal(0, 0.8, 30)[g]})


def with_groups_out_of_order(table):
    table = table.copy()
    for g in (0, 10, 20):
        table.loc[table.g == g, "y"] = [False, False, True, False, True, True]
    return table


def test_groups_all_in_order_have_an_infinite_variance():
    table = ordered_groups()
    with pytest.warns(SeparationWarning, match="no finite estimate"):
        model = BinomialMixedClassifier("x + (1 | g)").fit(table, table.y)
    assert model.random_covariances_["1 | g"] == np.inf


@pytest.mark.parametrize("formula", ["x + (x | g)", "x + (1 | a/g)"])
def test_groups_all_in_order_have_an_infinite_variance_among_several(formula):
    table = ordered_groups()
    with pytest.raises(SeparationError, match="no finite estimate"):
        BinomialMixedClassifier(formula).fit(table, table.y)


@pytest.mark.parametrize("formula", ["x + (1 | g)", "x + (x | g)", "x + (1 | a/g)"])
def test_a_few_groups_out_of_order_make_the_variance_large_but_finite(formula):
    # No line in x puts those groups in order, so the likelihood falls to zero as the effects grow.
    table = with_groups_out_of_order(ordered_groups())
    model = BinomialMixedClassifier(formula).fit(table, table.y)
    assert model.converged_
    assert np.isfinite(model.std_errors_).all()
    assert 5 < estimates(model)["sd"].max() < 50


# What must make no difference


@pytest.mark.parametrize("name", ["nested_counts", "slope"])
def test_profile_limits_do_not_depend_on_earlier_questions(name):
    first, second = analysis_of(name), analysis_of(name)
    spreads, coefficients = first.variance_components(), first.coefficients("profile")
    second.coefficients("profile", level=0.999)
    second.predict(read(name)[:3])
    assert_array_equal(second.coefficients("profile")[LIMITS], coefficients[LIMITS])
    second.variance_components(level=0.5)
    assert_array_equal(second.variance_components()[LIMITS], spreads[LIMITS])
    for table in (spreads, coefficients):
        assert table.estimate.between(table.conf_low, table.conf_high, "neither").all()


def test_very_wide_nested_effects_have_both_profile_limits():
    table = analysis_of("nested_wide").variance_components()
    assert np.isfinite(table[LIMITS]).all(axis=None)
    assert table.estimate.between(table.conf_low, table.conf_high, "neither").all()


def assert_same_fit(model, name):
    """The rules are the same, so only the solver's tolerance of 5e-5 separates the two."""
    assert shifts(estimates(model), estimates(fitted(name)), name).max() < 5e-5
    assert_allclose(model.std_errors_, fitted(name).std_errors_, rtol=5e-5)


@pytest.mark.parametrize("name", ["nested_wide", "nested_three", "slope", "three_effects"])
def test_the_order_of_rows_and_the_names_of_groups_make_no_difference(name):
    table = read(name).sample(frac=1, random_state=0)
    model = fit(name, table.assign(a=[f"group {7 * a % 101}" for a in table.a]))
    assert_same_fit(model, name)
    assert_allclose(model.loglik_, fitted(name).loglik_, rtol=1e-9)


@pytest.mark.parametrize("name", ["nested_counts", "three_effects"])
def test_counts_fit_as_their_single_trials_do(name):
    table = read(name)
    rows = table.loc[table.index.repeat(table.trials)]
    model = fit(name, rows, rows.groupby(level=0).cumcount() < rows.successes)
    assert_same_fit(model, name)
    orders = np.log(special.comb(table.trials, table.successes)).sum()
    assert_allclose(model.loglik_ + orders, fitted(name).loglik_, rtol=1e-9)


@pytest.mark.parametrize("name", ["nested_counts", "slope_probit"])
def test_a_pickled_model_predicts_and_profiles_as_before(name):
    model, table = pickle.loads(pickle.dumps(fitted(name))), read(name)
    new = pd.concat([table, table.assign(a=-1)])
    assert_array_equal(model.predict_proba(new), fitted(name).predict_proba(new))
    found = [analysis_of(name, m).coefficients("profile")[LIMITS] for m in (model, fitted(name))]
    assert_array_equal(*found)
