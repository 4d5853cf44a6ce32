"""The mixed and beta-binomial classifiers as estimators: input, prediction and refusals."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from skbinom import (
    BetaBinomialClassifier,
    BinomialGLMClassifier,
    BinomialMixedClassifier,
    SeparationError,
    SeparationWarning,
    bootstrap,
    counts,
    metrics,
)
from skbinom.links import FromDistribution

from .test_mixed_reference import read


def simulate(seed=0, n_groups=25, size=12):
    rng = np.random.default_rng(seed)
    g = rng.permutation(n_groups * size) % n_groups
    x, h = rng.standard_normal(len(g)), rng.integers(6, size=len(g))
    u, v = rng.standard_normal((2, n_groups))
    p = special.expit(0.3 + (0.6 + 0.7 * v[g]) * x + u[g] + 0.7 * rng.standard_normal(6)[h])
    table = {"x": x, "g": [f"g{j:02}" for j in g], "h": h, "f": rng.choice(list("abc"), len(g))}
    return pd.DataFrame(table | {"y": rng.random(len(g)) < p, "s": rng.binomial(5, p)})


TABLE = simulate()
COUNTS = counts(TABLE.s, trials=5)
CROSSED = "x + f + (1 + x | g) + (1 | h)"


def fit(formula, X=TABLE, y=COUNTS, sample_weight=None, **options):
    return BinomialMixedClassifier(formula, **options).fit(X, y, sample_weight)


def estimates(model):
    extra = [m.ravel() for m in getattr(model, "random_covariances_", {}).values()]
    fixed = [model.intercept_, model.coef_[0], model.std_errors_]
    return np.concatenate([*fixed, *extra, [getattr(model, "rho_", 0.0)]])


@parametrize_with_checks([BinomialMixedClassifier()])
@pytest.mark.filterwarnings("ignore::skbinom.SeparationWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks_fail_the_beta_binomial_only_by_passing_it_single_trials():
    passed = 0
    for estimator, check in estimator_checks_generator(BetaBinomialClassifier(), mark="skip"):
        try:
            check(estimator)
            passed += 1
        except pytest.skip.Exception:
            continue
        except Exception as error:
            chain = f"{error} {error.__cause__} {error.__context__}"
            assert "single trial" in chain or type(error).__name__ == "SkipTest", check
    assert passed > 10


def test_the_three_responses_and_frequency_weights_agree():
    model = fit(CROSSED)
    rows = pd.concat([TABLE.assign(y=True, w=TABLE.s), TABLE.assign(y=False, w=5 - TABLE.s)])
    repeated = rows.iloc[np.repeat(np.arange(len(rows)), rows.w)]
    for other in (
        fit(CROSSED, y=TABLE.s / 5, sample_weight=np.full(len(TABLE), 5)),
        fit(CROSSED, rows, rows.y, rows.w),
        fit(CROSSED, repeated, repeated.y),
    ):
        assert_allclose(estimates(other), estimates(model), rtol=1e-4)


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.Table.from_pandas, lambda t: t.astype({"g": "category", "h": "Int64"})],
)
def test_any_frame_gives_the_same_fit_and_predictions(convert):
    model, other = fit(CROSSED), fit(CROSSED, convert(TABLE))
    assert_allclose(estimates(other), estimates(model), rtol=1e-6)
    assert_allclose(other.predict_proba(TABLE[:7]), model.predict_proba(convert(TABLE))[:7], 1e-6)


def test_terms_are_listed_in_the_formulas_order():
    model = fit("x + (1 | h/f) + (x || g)")
    assert [m.shape for m in model.random_covariances_.values()] == [(1, 1), (1, 1), (2, 2)]
    apart = list(
        fit("x + (1 | g) + (1 | f:h) + (0 + x | g) + (1 | h)").random_covariances_.values()
    )
    independent = model.random_covariances_["x || g"]
    assert_allclose(independent, np.diag([apart[0].item(), apart[2].item()]), rtol=1e-5)
    assert "0:a" in set(model.random_effects().group)


def test_no_scale_or_origin_matters():
    moved = TABLE.assign(x=2e6 + 1e4 * TABLE.x)
    model, other = fit(CROSSED), fit(CROSSED, moved)
    assert_allclose(other.loglik_, model.loglik_, rtol=1e-10)
    assert_allclose(other.predict_proba(moved), model.predict_proba(TABLE), atol=1e-7)


def test_a_users_link_matches_the_built_in_one():
    own = fit("x + (1 | g)", link=FromDistribution(stats.norm()))
    assert_allclose(estimates(own), estimates(fit("x + (1 | g)", link="probit")), rtol=1e-5)


def test_known_groups_get_their_modes_and_new_ones_the_average():
    model = fit("x + (1 + x | g) + (1 | h)", link="cloglog")
    modes = model.random_effects().set_index(["group", "effect"]).estimate.to_dict()
    slopes, crossed = model.random_covariances_.values()
    new = pd.DataFrame({"x": 1.5, "g": ["g03", "g03", "new"], "h": [2, 99, 99]})
    fixed, z = model.intercept_[0] + 1.5 * model.coef_[0, 0], np.array([1, 1.5])
    own = fixed + modes["g03", "(Intercept)"] + 1.5 * modes["g03", "x"]
    etas = [own + modes[2, "(Intercept)"], own, fixed]
    sds = np.sqrt([0, crossed.item(), crossed.item() + z @ slopes @ z])
    expected = integrate.quad_vec(
        lambda u: model.link_.cdf(etas + sds * u) * stats.norm.pdf(u), -9, 9
    )
    assert_allclose(model.predict_proba(new)[:, 1], expected[0], rtol=1e-8)
    assert_allclose(model.predict_linear(new), etas)
    assert_allclose(model.contributions(new).sum(axis=1), etas)
    assert_allclose(model.predict_proba(new[1:2]), model.predict_proba(new)[1:2], rtol=1e-13)


def test_a_combination_of_known_levels_can_be_a_new_group():
    seen = (TABLE.h != 0) | (TABLE.f != "a")
    model = fit("(1 | h:f)", TABLE[seen], TABLE.y[seen])
    eta = model.predict_linear(pd.DataFrame({"h": [0, 9, 1, 1], "f": ["a", "a", "z", "a"]}))
    assert (eta == model.intercept_).tolist() == [True, True, True, False]


def test_a_group_without_trials_is_a_new_one():
    weights = 1 * (TABLE.g != "g00")
    model, kept = fit(CROSSED, y=TABLE.y, sample_weight=weights), TABLE[weights > 0]
    assert_allclose(
        model.predict_proba(TABLE), fit(CROSSED, kept, kept.y).predict_proba(TABLE), 1e-6
    )


def test_a_variance_of_zero_gives_the_plain_model():
    twice = pd.concat([TABLE.assign(copy=0), TABLE.assign(copy=1)])
    model = fit("x + (1 + x | copy)", twice, twice.y)
    plain = BinomialGLMClassifier(formula="x").fit(twice, twice.y)
    assert model.singular_
    assert not model.random_covariances_["1 + x | copy"].any()
    assert_allclose(estimates(model)[:4], estimates(plain)[:4], rtol=1e-4)
    assert_allclose([model.loglik_, model.deviance_], [plain.loglik_, plain.deviance_])
    assert "singular" in repr(model.summary())


def test_the_summary_has_the_random_terms():
    model = fit("x + (1 | g)")
    variance = model.random_covariances_["1 | g"].item()
    assert_allclose(model.icc_, variance / (variance + np.pi**2 / 3))
    assert np.isnan(fit("x + (1 | g)", link="cauchit").icc_)
    table = fit(CROSSED).summary().sections[0][1]
    assert table.groups.tolist() == [25, 25, 6]
    assert table.iloc[:, 2].notna().tolist() == [False, True, False]


def test_a_saved_model_holds_no_rows():
    sizes = [len(pickle.dumps(fit(CROSSED, t, t.y))) for t in (TABLE, simulate(size=120))]
    assert sizes[1] < 1.05 * sizes[0]
    model = fit(CROSSED)
    assert repr(pickle.loads(pickle.dumps(model)).summary()) == repr(model.summary())


def test_a_search_over_new_groups_and_a_bootstrap_by_cluster():
    grid = {"formula": ["(1 | g)", "x + (1 | g)"]}
    search = GridSearchCV(
        BinomialMixedClassifier(), grid, cv=GroupKFold(3), scoring=metrics.deviance_scorer
    ).fit(TABLE, COUNTS, groups=TABLE.g)
    assert search.best_params_ == {"formula": "x + (1 | g)"}
    model = BinomialMixedClassifier("x + (1 | g)", integration="laplace")
    options = {"cluster": "g", "n_resamples": 40, "random_state": 0, "progress": False}
    errors = bootstrap(model, TABLE, COUNTS, **options).coefficients().std_error
    assert_allclose(errors.iloc[0], search.best_estimator_.std_errors_[0], rtol=0.3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x + (1 | gap)", {}, "'gap' is missing in 1 row"),
        ("x + (gap | g)", {}, "gap"),
        ("x + (1 | row)", {"y": TABLE.y}, "single trial"),
        ("x + (1 + one | g)", {}, "constant or depend"),
        ("x + (1 | g) + (1 + x | g)", {}, "cannot be told apart"),
        ("x + (g | h)", {}, "limit is 10"),
        ("x + (x | g)", {"integration": 9}, "one random term with one effect"),
        ("x + (1 | g)", {"integration": "exact"}, "unknown"),
        ("x + (1 | g)", {"link": "log"}, "marginal_effects"),
        ("x + (1 | g)", {"sample_weight": np.linspace(0.5, 2, len(TABLE))}, "sampling weights"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    table = TABLE.assign(row=TABLE.index, one=1.0, gap=TABLE.h.where(TABLE.index != 3))
    with pytest.raises(ValueError, match=message):
        fit(formula, table, **options)


def test_too_many_crossed_levels_are_refused():
    rows = np.arange(26_000)
    table = pd.DataFrame({"a": rows % 6500, "b": rows // 4, "y": rows % 3 == 0})
    with pytest.raises(ValueError, match="6,500 random effects are crossed"):
        fit("(1 | a) + (1 | b)", table, table.y)


@pytest.mark.parametrize("integration", ["auto", "laplace"])
def test_groups_that_a_column_puts_in_order_have_no_finite_variance(integration):
    y = TABLE.x > TABLE.g.str[1:].astype(int) / 8 - 1.5
    with pytest.warns(SeparationWarning, match="no finite estimate"):
        model = fit("x + (1 | g)", y=y, integration=integration)
    assert model.random_covariances_["1 | g"] == np.inf
    assert (model.predict(TABLE) == y).all()


def test_an_infinite_variance_among_several_terms_is_an_error():
    with pytest.raises(SeparationError, match=r"\(1 \| g\) has no finite estimate"):
        fit("x + (1 | h) + (1 | g)", y=TABLE.g < "g10")


def test_complete_separation_has_a_finite_fit():
    with pytest.warns(SeparationWarning, match="separated by x"):
        model = fit("x + (1 | g)", y=TABLE.x > 0)
    assert np.isfinite(estimates(model)).all()
    assert model.score(TABLE, TABLE.x > 0) > 0.97


def test_a_poor_approximation_is_reported_unless_it_was_asked_for():
    table = read("hard_pairs").assign(half=lambda t: t.index % 7)
    table["y"] = table.y.where(table.pair % 2 == 0, table.groupby("pair").y.transform("max"))
    with pytest.warns(
        UserWarning, match=r"Laplace's .* standard errors, mostly through \(1 \| pair\)"
    ):
        fit("x + (1 | pair) + (1 | half)", table, table.y)
    fit("x + (1 | pair) + (1 | half)", table, table.y, integration="laplace")


def test_a_heavy_tailed_link_falls_back_on_the_expected_information():
    model = fit("x + (x + f | g)", y=TABLE.y, link="cauchit", integration="laplace")
    assert model.converged_
    assert model.integration_ == "laplace-expected"


def test_too_few_steps_are_reported():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert not fit(CROSSED, max_iter=2).converged_


def test_a_beta_binomial_row_with_a_frequency_is_that_many_rows():
    weights = np.arange(len(TABLE)) % 3
    repeated = TABLE.loc[TABLE.index.repeat(weights)]
    model = BetaBinomialClassifier(formula="x + f").fit(TABLE, COUNTS, weights)
    other = BetaBinomialClassifier(formula="x + f").fit(
        repeated, repeated.s / 5, 0 * repeated.s + 5
    )
    assert_allclose(estimates(model), estimates(other), rtol=1e-5)
    assert_allclose([model.loglik_, model.bic_], [other.loglik_, other.bic_])


def test_the_scale_of_sampling_weights_changes_no_beta_binomial_fit():
    model, weights = BetaBinomialClassifier(formula="x"), np.linspace(0.5, 2, len(TABLE))
    found = [estimates(model.fit(TABLE, COUNTS, scale * weights)) for scale in (1, 1e-3)]
    assert_allclose(*found, rtol=1e-6)
    assert np.isnan(model.aic_)


def test_rows_of_all_or_none_have_a_correlation_of_one():
    model = BetaBinomialClassifier(formula="x").fit(TABLE, counts(5 * TABLE.y, trials=5))
    plain = BinomialGLMClassifier(formula="x").fit(TABLE, TABLE.y)
    assert model.rho_ == 1
    assert_allclose(estimates(model)[:4], estimates(plain)[:4], rtol=1e-4)


def test_a_separated_beta_binomial_has_a_finite_fit():
    y, rest = counts(TABLE.s * (TABLE.f != "c"), trials=5), TABLE[TABLE.f != "c"]
    with pytest.warns(SeparationWarning, match=r"f\[T.c\]"):
        model = BetaBinomialClassifier(formula="x + f").fit(TABLE, y)
    limit = BetaBinomialClassifier(formula="x + f").fit(rest, counts(rest.s, trials=5))
    assert_allclose([model.rho_, model.loglik_], [limit.rho_, limit.loglik_], rtol=1e-7)
    assert -9 < model.coef_[0, -1] < -3


def test_single_trials_cannot_be_overdispersed():
    with pytest.raises(ValueError, match="single trial"):
        BetaBinomialClassifier(formula="x").fit(TABLE, TABLE.y, np.full(len(TABLE), 3))
