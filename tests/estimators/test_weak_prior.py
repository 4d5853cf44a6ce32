"""The fit to separated data: the mode under a weak Cauchy prior, and what is asked of it."""

import pickle
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, sparse, special, stats

from skbinom import (
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    BinomialMixedClassifier,
    BoundaryWarning,
    ResampledClassifier,
    SeparationWarning,
    analyze,
    bootstrap,
    compare,
    counts,
    detect_separation,
    pool,
)
from skbinom._core.weak_prior.prior import _BesideLevels

from ..cases import parameters

UNBOUNDED = ["logit", "probit", "cloglog", "loglog", "cauchit"]
LATENT = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}
# Both climbs leave errors under 1e-8, on coefficients of up to about ten.
AT_THE_MODE = 1e-6


@dataclass
class Posterior:
    """The posterior as the manual states it, over the intercept and a coefficient per column."""

    columns: np.ndarray
    y: np.ndarray
    link: str = "logit"
    intercept: bool = True
    offset: np.ndarray | float = 0.0
    flat_intercept: bool = False

    def __post_init__(self):
        x = np.asarray(self.columns, dtype=float)
        units = [np.ptp(c) if len(set(c)) == 2 else 2 * c.std(ddof=1) for c in x.T]
        self.z, self.scaled = x, np.diag(units) / 2.5
        if self.intercept:
            self.z = np.column_stack([np.ones(len(x)), x])
            self.scaled = linalg.block_diag(0, self.scaled)
            self.scaled[0] = self.z.mean(axis=0) / 10
        self.y, self.unscaled = np.asarray(self.y, dtype=bool), np.linalg.inv(self.scaled)
        self.rows = self.z @ self.unscaled

    def loss(self, t):
        """Minus the log posterior and its gradient, where each of ``t`` is standard Cauchy."""
        eta = self.rows @ t + self.offset
        if self.link == "logit":
            log_p = special.log_expit(np.where(self.y, eta, -eta))
            score = self.y - special.expit(eta)
        else:
            latent = LATENT[self.link]
            log_p = np.where(self.y, latent.logcdf(eta), latent.logsf(eta))
            score = np.where(self.y, 1, -1) * np.exp(latent.logpdf(eta) - log_p)
        if self.flat_intercept:
            t = np.append(0.0, t[1:])
        return np.log1p(t**2).sum() - log_p.sum(), 2 * t / (1 + t**2) - score @ self.rows

    def maximum(self, contrast=None, value=0.0, n_starts=1):
        """The coefficients and the log posterior, if given where ``contrast @ b == value``."""
        origin, free = np.zeros(len(self.scaled)), np.eye(len(self.scaled))
        if contrast is not None:
            fixed = np.atleast_2d(contrast) @ self.unscaled
            origin, free = np.linalg.pinv(fixed).sum(axis=1) * value, linalg.null_space(fixed)

        def loss(u):
            value, gradient = self.loss(origin + free @ u)
            return value, gradient @ free

        starts = np.random.default_rng(0).normal(size=(n_starts, free.shape[1]))
        starts[0] = 0
        with np.errstate(all="ignore"):
            climbs = [optimize.minimize(loss, u, jac=True) for u in starts]
            best = min(climbs, key=lambda climb: climb.fun)
            # A search on values leaves half the digits, which the root of the gradient restores.
            u = optimize.root(lambda u: loss(u)[1], best.x, tol=1e-12).x
        assert np.abs(loss(u)[1]).max() < 1e-7
        return self.unscaled @ (origin + free @ u), -loss(u)[0]

    def eta(self, n_starts=1):
        return self.z @ self.maximum(n_starts=n_starts)[0] + self.offset


def every_level(X):
    return pd.get_dummies(X, dtype=float)


def separated(model, X, y, weight=None):
    with pytest.warns(SeparationWarning):
        model.fit(X, y, weight)
    assert model.converged_
    return model


def fit(X, y, weight=None, **options):
    model = separated(BinomialGLMClassifier(**options), X, y, weight)
    assert model.separated_
    return model


def said(X, y, model=None):
    with pytest.warns(SeparationWarning) as caught:
        (model or BinomialGLMClassifier()).fit(X, y)
    (warning,) = caught
    assert warning.filename == __file__
    return str(warning.message)


def make_clinics(n=160, empty="east", seed=0):
    """Nobody at one site has the event."""
    rng = np.random.default_rng(seed)
    sites = np.resize(["east", "north", "south", "west"], n)
    X = pd.DataFrame({"age": rng.normal(50, 8, n), "drug": rng.integers(0, 2, n), "site": sites})
    y = rng.random(n) < special.expit((X.age - 58) / 10 + 0.7 * X.drug)
    return X, (y & (X.site != empty)).astype(int)


@pytest.fixture(scope="module", params=["east", "south"], ids=["reference", "other"])
def clinics(request):
    return make_clinics(empty=request.param)


@pytest.fixture(scope="module")
def studied():
    X, y = make_clinics()
    return analyze(fit(X, y), X, y)


@pytest.fixture(scope="module")
def plane():
    """Two columns together part the outcomes. The last has two values, four apart."""
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal([0, 30, 0], [1, 5, 0.01], (60, 3)), rng.choice([3, 7], 60)])
    return X, X[:, 0] + (X[:, 1] - 30) / 5 > 0.3


# The mode.


@pytest.mark.parametrize("link", UNBOUNDED)
def test_the_mode_on_arrays(plane, link):
    expected, _ = Posterior(*plane, link).maximum()
    assert_allclose(parameters(fit(*plane, link=link)), expected, rtol=AT_THE_MODE)


@pytest.mark.parametrize("link", UNBOUNDED)
def test_the_mode_with_a_prior_on_every_level(clinics, link):
    X, y = clinics
    expected = Posterior(every_level(X), y, link).eta()
    assert_allclose(fit(X, y, link=link).predict_linear(X), expected, atol=AT_THE_MODE)


def test_the_mode_without_an_intercept(clinics):
    X, y = clinics
    X = X.assign(age=X.age - 50)
    expected = Posterior(every_level(X), y, intercept=False).eta()
    assert_allclose(fit(X, y, fit_intercept=False).predict_linear(X), expected, atol=AT_THE_MODE)


def test_the_mode_with_an_offset(clinics):
    X, y = clinics
    exposure = np.linspace(-1, 1, len(y))
    expected = Posterior(every_level(X), y, offset=exposure).eta()
    X = X.assign(exposure=exposure)
    assert_allclose(fit(X, y, offset="exposure").predict_linear(X), expected, atol=AT_THE_MODE)


def test_an_aliased_column_has_a_prior_too(clinics):
    X, y = clinics
    X = X.assign(score=X.age / 10 + X.drug)
    model = fit(X, y)
    assert model.aliased_.sum() == 1
    assert_allclose(model.predict_linear(X), Posterior(every_level(X), y).eta(), atol=AT_THE_MODE)


@pytest.mark.parametrize("events", [3, 10, 20])
def test_the_mode_of_two_levels_is_not_their_saddle(events):
    X = pd.DataFrame({"arm": np.repeat(["control", "treated"], 20)})
    y = np.arange(40) >= 40 - events
    expected = Posterior(every_level(X), y).eta(n_starts=5)
    assert_allclose(fit(X, y).predict_linear(X), expected, atol=AT_THE_MODE)


@pytest.mark.parametrize("empty", [0, 77], ids=["reference", "other"])
def test_the_mode_beside_a_wide_factor(empty, monkeypatch):
    built, build = [], _BesideLevels.__init__
    monkeypatch.setattr(_BesideLevels, "__init__", lambda *a: built.append(build(*a)))
    rng, n = np.random.default_rng(2), 3000
    X = pd.DataFrame(
        {
            "x": rng.normal(3, 1, n),
            "kind": rng.choice(list("abc"), n),
            "shop": pd.Categorical(np.arange(n) % 210),
        }
    )
    y = (rng.random(n) < special.expit(X.x - 5)) & (X.shop != empty)
    model = fit(X, y)
    assert built, "The factor is too narrow to be kept as a diagonal."
    assert_allclose(model.predict_linear(X), Posterior(every_level(X), y).eta(), atol=AT_THE_MODE)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_empty_levels_leave_the_other_effects_near_their_limit(link):
    rng, n = np.random.default_rng(3), 6000
    X = pd.DataFrame(
        {"x": rng.normal(size=n), "z": rng.integers(0, 2, n), "month": rng.integers(0, 36, n)}
    )
    y = (rng.random(n) < special.expit(-4 + 0.8 * X.x - 0.6 * X.z)) & (X.month % 9 > 0)
    options = {"link": link, "formula": "x + z + factor(month)"}
    mode, limit = fit(X, y, **options), fit(X, y, on_separation="limit", **options)
    # A tenth of a standard error changes no conclusion.
    assert (np.abs(mode.coef_ - limit.coef_)[0, :2] < 0.1 * limit.std_errors_[1:3]).all()
    assert_allclose(mode.std_errors_[1:3], limit.std_errors_[1:3], rtol=0.02)


def test_trials_without_any_event_and_only_an_intercept():
    model = fit(pd.DataFrame({"x": [1, 2]}), counts([0, 0], trials=[10, 20]), formula="1")
    expected = optimize.brentq(lambda b: 30 * special.expit(b) + 2 * b / (100 + b**2), -10, 0)
    assert_allclose(model.intercept_, expected, rtol=AT_THE_MODE)


# What the mode does not depend on.

RECODED = {
    "reference": lambda X: X.assign(
        site=pd.Categorical(X.site, ["west", "south", "north", "east"])
    ),
    "empty reference": lambda X: X.assign(
        site=pd.Categorical(X.site, ["south", "west", "north", "east"])
    ),
    "order": lambda X: X[["site", "drug", "age"]],
    "units": lambda X: X.assign(age=1e6 * X.age, drug=1e-5 * X.drug),
    "origin": lambda X: X.assign(age=2000 - X.age, drug=2 - X.drug),
    "dummies": every_level,
    "array": lambda X: every_level(X).to_numpy(float),
    "sparse": lambda X: sparse.csr_array(every_level(X).to_numpy(float)),
}


@pytest.mark.parametrize("how", RECODED)
def test_predictions_do_not_depend_on_the_coding(clinics, how):
    X, y = clinics
    recoded = RECODED[how](X)
    one, other = fit(X, y), fit(recoded, y)
    assert_allclose(other.predict_linear(recoded), one.predict_linear(X), atol=AT_THE_MODE)
    errors = [analyze(m, Z, y).predict(Z).linear_std_error for m, Z in [(one, X), (other, recoded)]]
    assert_allclose(*errors, rtol=AT_THE_MODE)


@pytest.mark.parametrize("contrast", ["Sum", "Helmert", "Poly"])
def test_predictions_do_not_depend_on_the_contrasts(clinics, contrast):
    X, y = clinics
    model = fit(X, y, formula=f"age + drug + C(site, {contrast})")
    assert_allclose(model.predict_linear(X), fit(X, y).predict_linear(X), atol=AT_THE_MODE)


@pytest.mark.parametrize("formula", ["age * site + drug", "age + factor(drug) * site"])
def test_interactions_do_not_depend_on_the_reference_level(clinics, formula):
    X, y = clinics
    etas = [fit(Z, y, formula=formula).predict_linear(Z) for Z in (X, RECODED["reference"](X))]
    assert_allclose(*etas, atol=AT_THE_MODE)


def test_exchanging_the_outcomes_changes_the_signs(clinics):
    X, y = clinics
    assert_allclose(parameters(fit(X, 1 - y)), -parameters(fit(X, y)), rtol=AT_THE_MODE)


@pytest.mark.parametrize("form", ["counts", "proportions", "weighted"])
def test_every_form_of_the_response_gives_the_fit_to_single_rows(form):
    rng = np.random.default_rng(4)
    X = pd.DataFrame({"dose": rng.lognormal(size=24), "site": np.resize(list("abc"), 24)})
    trials = rng.integers(1, 12, 24)
    successes = rng.binomial(trials, special.expit(X.dose - 1)) * (X.site != "a").to_numpy()
    both, labels, repeats = pd.concat([X, X]), np.repeat([1, 0], 24), np.r_[successes, trials]
    repeats[24:] -= successes
    Z, y, weight = {
        "counts": (X, counts(successes, trials=trials), None),
        "proportions": (X, successes / trials, trials),
        "weighted": (both, labels, repeats),
    }[form]
    rows = both.iloc[np.arange(48).repeat(repeats)], labels.repeat(repeats)
    got, expected = fit(Z, y, weight), fit(*rows)
    assert_allclose(parameters(got), parameters(expected), rtol=AT_THE_MODE)
    assert_allclose(got.covariance_, expected.covariance_, rtol=AT_THE_MODE)
    tables = analyze(got, Z, y, sample_weight=weight), analyze(expected, *rows)
    assert_allclose(*(table.coefficients() for table in tables), rtol=1e-5)


def test_a_row_of_no_weight_has_no_say_in_the_prior(clinics):
    X, y = clinics
    more = pd.concat([X, X[:2].assign(age=[0, 120], drug=3)]), np.r_[y, 1, 1]
    got = fit(*more, np.r_[np.ones(len(y)), 0, 0])
    assert_allclose(parameters(got), parameters(fit(X, y)), rtol=AT_THE_MODE)


def test_the_scale_of_sampling_weights_does_not_change_the_prior(clinics):
    weights = np.random.default_rng(5).lognormal(size=160)
    one, other = fit(*clinics, weights), fit(*clinics, 1e5 * weights)
    assert_allclose(parameters(one), parameters(other), rtol=AT_THE_MODE)
    assert_allclose(one.std_errors_, other.std_errors_, rtol=AT_THE_MODE)


# Codes for missing values.


def coded(code, outcomes):
    """Every risk is well inside (0, 1), but for a few rows whose first column is the code."""
    rng = np.random.default_rng(6)
    X = rng.uniform(1, 3, (600, 3))
    y = rng.random(600) < 0.25 * X[:, 0] - 0.1
    X[: len(outcomes), 0], y[: len(outcomes)] = code, outcomes
    return X, y


@pytest.mark.parametrize("link", [*UNBOUNDED, "log", "identity"])
@pytest.mark.parametrize("outcomes", [[0, 0, 0], [1], [0, 1]], ids=str)
@pytest.mark.parametrize("code", [-9999, 1e14])
def test_a_code_is_not_separation(code, outcomes, link):
    X, y = coded(code, outcomes)
    assert not detect_separation(X, y, link=link)
    with warnings.catch_warnings():
        # So far a row can hold a bounded link at its edge.
        warnings.simplefilter("ignore", BoundaryWarning)
        model = BinomialGLMClassifier(link).fit(X, y)
    assert model.converged_ and not model.separated_


@pytest.mark.parametrize("link", UNBOUNDED)
@pytest.mark.parametrize(("code", "outcome"), [(-9999, 0), (1e14, 1)])
def test_a_code_leaves_its_column_alone_when_another_separates(code, outcome, link):
    X, y = coded(code, [outcome] * 3)
    X = np.column_stack([X, np.isin(np.arange(600), np.flatnonzero(~y)[10:20])])
    model, without = BinomialGLMClassifier(link), fit(X[3:], y[3:], link=link)
    assert "separated by x3:" in said(X, y, model)
    assert model.converged_
    # The coded rows are predicted all but perfectly, and count only in the other columns' units.
    assert (np.abs(parameters(model) - parameters(without)) < 0.05 * without.std_errors_).all()


@pytest.mark.parametrize(("code", "outcome"), [(-9999, 0), (1e8, 1)])
def test_a_code_leaves_its_column_alone_in_a_mixed_model(code, outcome):
    X, y = coded(code, [outcome] * 3)
    rare = np.isin(np.arange(600), np.flatnonzero(~y)[10:20])
    X = pd.DataFrame({"x": X[:, 0], "rare": rare, "ward": np.arange(600) % 10})
    model, without = (
        separated(BinomialMixedClassifier("x + rare + (1 | ward)"), X[k:], y[k:]) for k in (0, 3)
    )
    assert abs(model.coef_[0, 0] - without.coef_[0, 0]) < 0.05 * without.std_errors_[1]


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("formula", ["x", "x + rare"])
@pytest.mark.parametrize(("code", "outcomes"), [(-9999, [0, 0, 0]), (-9999, [1]), (1e14, [1])])
def test_a_code_does_not_stall_an_additive_models_plain_term(code, outcomes, formula, link):
    X, y = coded(code, outcomes)
    rare = np.isin(np.arange(600), np.flatnonzero(~y)[10:20])
    X = pd.DataFrame({"x": X[:, 0], "rare": rare})
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        model = BinomialAdditiveClassifier(formula, link=link).fit(X, y)
        plain = BinomialGLMClassifier(link, formula=formula).fit(X, y)
    # Only the plain fit has a prior on its intercept.
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-3)


# Inference.


def assert_profile(table, posterior, contrasts, level=0.95, n_starts=4):
    """Twice the posterior's fall is the quantile at each end, and the statistic at zero."""
    top = posterior.maximum(n_starts=n_starts)[1]

    def falls(values):
        tops = [
            posterior.maximum(c, v, n_starts)[1] for c, v in zip(contrasts, values, strict=True)
        ]
        return 2 * (top - np.array(tops))

    for end in (table.conf_low, table.conf_high):
        assert_allclose(falls(end), stats.chi2.ppf(level, 1), rtol=1e-5)
    assert_allclose(falls(np.zeros(len(table))), table.statistic, rtol=1e-5)
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_profile_intervals_on_arrays(plane, level):
    table = analyze(fit(*plane), *plane).coefficients(level=level)
    assert_profile(table, Posterior(*plane), np.eye(5), level)


def test_profile_intervals_under_another_link():
    X, y = make_clinics(60)
    X = X[["age"]].assign(east=1.0 * (X.site == "east"))
    table = analyze(fit(X, y, link="probit"), X, y).coefficients()
    assert_profile(table[2:], Posterior(X, y, "probit"), np.eye(3)[2:])


def test_profile_intervals_of_a_factor(clinics):
    X, y = clinics
    contrasts = np.delete(np.eye(7), 3, axis=0)
    contrasts[:, 3] = [1, 0, 0, -1, -1, -1]
    table = analyze(fit(X, y), X, y).coefficients()
    assert_profile(table, Posterior(every_level(X), y), contrasts)


@pytest.mark.parametrize("events", [3, 10, 20])
def test_profile_interval_of_two_levels(events):
    X = pd.DataFrame({"arm": np.repeat(["control", "treated"], 20)})
    y = np.arange(40) >= 40 - events
    table = analyze(fit(X, y), X, y).coefficients()
    assert_profile(table, Posterior(every_level(X), y), [[1, 1, 0], [0, -1, 1]])


@pytest.mark.parametrize("events", [[20, 0, 0], [20, 10, 0], [15, 0, 20, 0]], ids=str)
def test_profile_intervals_with_several_pure_levels(events):
    # Along a profile, it can pay for another level to take the prior's tail.
    X = pd.DataFrame({"arm": np.repeat(list("abcd")[: len(events)], 20)})
    y, axes = (np.arange(20) < np.c_[events]).ravel(), np.eye(len(events) + 1)
    table = analyze(fit(X, y), X, y).coefficients()
    assert_profile(table[1:], Posterior(every_level(X), y), axes[2:] - axes[1], n_starts=8)


def test_the_test_of_a_factor_is_the_fall_in_the_posterior(clinics):
    X, y = clinics
    posterior, equal = Posterior(every_level(X), y), np.diff(np.eye(7)[3:], axis=0)
    expected = 2 * (posterior.maximum()[1] - posterior.maximum(equal)[1])
    assert_allclose(analyze(fit(X, y), X, y).drop1().statistic["site"], expected, rtol=1e-6)


def test_wald_errors_are_those_of_the_fit(clinics):
    model = fit(*clinics)
    table = analyze(model, *clinics).coefficients("wald")
    assert_allclose(table.std_error, model.std_errors_, rtol=AT_THE_MODE)


CLUSTERS, PATIENT = np.arange(160) // 8, {"drug": 0, "site": "north"}
QUESTIONS = {
    "coefficients": lambda a: a.coefficients(),
    "wald": lambda a: a.coefficients("wald"),
    "sandwich": lambda a: a.coefficients(cov="HC3"),
    "clusters": lambda a: a.coefficients(cluster=CLUSTERS),
    "odds ratios": lambda a: a.odds_ratios(pairwise=True),
    "table": lambda a: a.table(),
    "risk ratios": lambda a: a.table("risk_ratio"),
    "test": lambda a: a.test("age = 0"),
    "score test": lambda a: a.test("site", "score"),
    "wald test": lambda a: a.test("site", "wald"),
    "anova": lambda a: a.anova(),
    "drop1": lambda a: a.drop1(),
    "risks": lambda a: a.risks("site"),
    "marginal effects": lambda a: a.marginal_effects(),
    "predict": lambda a: a.predict(make_clinics(8)[0]),
    "effective dose": lambda a: a.effective_dose(0.5, "age", PATIENT, method="fieller"),
    "observations": lambda a: a.observations(),
    "vif": lambda a: a.vif(),
    "pool": lambda a: pool([a, a]).coefficients(),
    "pooled table": lambda a: pool([a, a]).table(),
}


def heading(table):
    return f"{table.index.names} {table.columns.names}"


@pytest.fixture(scope="module")
def studied_by_firth():
    X, y = make_clinics()
    return analyze(fit(X, y, on_separation="firth"), X, y)


@pytest.mark.parametrize("name", QUESTIONS)
def test_what_firth_answers_is_answered_and_labelled(name, studied, studied_by_firth):
    got, other = QUESTIONS[name](studied), QUESTIONS[name](studied_by_firth)
    assert list(got.index) == list(other.index) and list(got.columns) == list(other.columns)
    assert np.isfinite(got.select_dtypes("number")).all(axis=None)
    assert "no interval" not in got.to_string()
    assert "under a weak prior" in heading(got) and "prior" not in heading(other)


def test_no_error_makes_an_empty_level_look_well_known(studied):
    # Its residuals are all near 0, so a sandwich of the data alone would be near 0 too.
    plain = studied.coefficients("wald").std_error["(Intercept)"]
    for options in ({"cov": "HC0"}, {"cluster": CLUSTERS}):
        assert studied.coefficients(**options).std_error["(Intercept)"] > 0.8 * plain
    risk = studied.risks("site").iloc[0]
    assert 0 < risk.estimate < 1 / 40 and risk.conf_high > 3 / 40


@pytest.mark.parametrize(("formula", "term"), [("age + site", "drug"), ("age + drug", "site")])
def test_compare_tests_the_term_and_names_the_prior(formula, term, studied):
    X, y = make_clinics()
    smaller = BinomialGLMClassifier(formula=formula)
    smaller = separated(smaller, X, y) if "site" in formula else smaller.fit(X, y)
    table = compare(analyze(smaller, X, y), studied)
    assert_allclose(table.statistic.iloc[1], studied.drop1().statistic[term], rtol=1e-6)
    assert "under a weak prior" in heading(table)


def test_imputations_are_pooled_if_only_some_are_separated(studied):
    X, y = make_clinics()
    X.loc[y.idxmax(), "site"] = "east"
    whole = analyze(BinomialGLMClassifier().fit(X, y), X, y)
    table = pool([whole, studied]).coefficients()
    assert_allclose(
        table.estimate, (whole.coefficients().estimate + studied.coefficients().estimate) / 2
    )
    assert "under a weak prior" in heading(table)


def test_summaries_name_the_prior(studied):
    model = fit(*make_clinics())
    for summary in (model.summary(), studied.summary()):
        assert "mode under a weak Cauchy prior" in str(summary)
    assert np.isfinite(model.summary().table).all(axis=None)


def test_the_log_link_has_wald_inference_only():
    X, y = make_clinics()
    analysis = analyze(fit(X, y, link="log", formula="drug + site"), X, y)
    assert np.isfinite(analysis.coefficients()).all(axis=None)
    with pytest.raises(ValueError, match="not available under the weak prior with the log"):
        analysis.coefficients("profile")


def test_bootstrap(clinics):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SeparationWarning)
        result = bootstrap(
            BinomialGLMClassifier(), *clinics, n_resamples=20, random_state=0, progress=False
        )
    assert (result.n_separated, result.n_failed) == (20, 0)
    assert_allclose(result.estimate, parameters(fit(*clinics)))
    assert np.isfinite(result.draws).all(axis=None)


def test_resampling(clinics):
    X, y = clinics
    with pytest.warns(SeparationWarning, match="Cauchy"):
        model = ResampledClassifier(BinomialGLMClassifier(), random_state=0).fit(X, y)
    risks = pd.Series(model.predict_proba(X)[:, 1]).groupby(X.site).mean()
    assert 0 < risks[y.groupby(X.site).sum().idxmin()] < 1 / 40
    assert "weak Cauchy prior" in str(model.summary())


def test_pickling_and_export(clinics):
    X, y = clinics
    model = fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert str(analyze(loaded, X, y).summary()) == str(analyze(model, X, y).summary())
    assert_allclose(model.to_sklearn().predict_proba(X), model.predict_proba(X), rtol=1e-10)
    assert_allclose(model.contributions(X).sum(axis=1), model.predict_linear(X))


# The other models.


def test_a_mixed_model_with_no_variance_is_near_the_same_mode(clinics):
    X, y = clinics
    # Each ward has the same patients, so the variance is 0.
    wards = pd.concat([X.assign(ward=ward) for ward in "abc"]), np.tile(y, 3)
    model = separated(BinomialMixedClassifier("age + drug + site + (1 | ward)"), *wards)
    plain = fit(*wards, formula="age + drug + site")
    assert model.separated_ and model.singular_
    # What has a finite limit takes it, to the mixed model's tolerance, and only the rest a mode.
    limit = fit(*wards, formula="age + drug + site", on_separation="limit")
    assert_allclose(model.coef_[0, :2], limit.coef_[0, :2], atol=5e-5)
    assert (np.abs(parameters(model) - parameters(plain)) < 0.25 * plain.std_errors_).all()
    assert_allclose(model.std_errors_, plain.std_errors_, rtol=0.05)


def test_a_mixed_model_does_not_depend_on_the_reference_level(clinics):
    X, y = clinics
    noise = np.random.default_rng(7).normal(size=160)
    X = X.assign(ward=pd.qcut(y + noise, 8, labels=False))
    tables = X, RECODED["reference"](X)
    formula = "age + drug + site + (1 | ward)"
    one, other = (separated(BinomialMixedClassifier(formula), Z, y) for Z in tables)
    assert not one.singular_ and np.isfinite(one.std_errors_).all()
    assert_allclose(one.predict_linear(X), other.predict_linear(tables[1]), atol=5e-4)
    table = analyze(one, X, y).coefficients()
    assert np.isfinite(table[["conf_low", "conf_high"]]).all(axis=None)
    assert "under a weak prior" in heading(table) and "prior" in str(one.summary())


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_unpenalised_columns_have_the_same_mode(clinics, l1_ratio):
    X, y = clinics
    X = X.assign(noise=np.random.default_rng(8).normal(size=160))
    free = {"age": 0, "drug": 0, "site": 0}
    # The penalty is so heavy that it takes the noise out.
    model = fit(X, y, alpha=1e8, l1_ratio=l1_ratio, penalty_factor=free)
    expected = Posterior(every_level(X.drop(columns="noise")), y, flat_intercept=True).eta()
    assert_allclose(model.predict_linear(X), expected, atol=1e-5)
    assert "weak prior" in str(model.summary())


def test_plain_terms_of_an_additive_model_have_the_same_mode(clinics):
    X, y = clinics
    model = separated(BinomialAdditiveClassifier("age + drug + site"), X, y)
    expected = Posterior(every_level(X), y, flat_intercept=True).eta()
    # The additive fit stops sooner than the others, far within any standard error.
    assert_allclose(model.predict_linear(X), expected, atol=1e-3)
    assert "weak Cauchy prior" in str(model.summary())


YEARS = "year + I(year^2) + rare"
FREE = {"year": 0, "I(year^2)": 0, "rare": 0}


@pytest.mark.parametrize(
    "model",
    [
        BinomialAdditiveClassifier(YEARS),
        BinomialGLMClassifier(formula=YEARS + " + ward", bounds={"ward": (0, 1e-6)}),
        BinomialGLMClassifier(formula=YEARS + " + ward", alpha=1, l1_ratio=1, penalty_factor=FREE),
        BinomialGLMClassifierCV(formula=YEARS + " + ward", alphas=[9, 1], penalty_factor=FREE),
    ],
    ids=["additive", "bounded", "penalised", "cross-validated"],
)
def test_an_empty_level_leaves_a_curve_in_the_year_alone_in_every_model(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(1990, 2020, 600), "ward": np.arange(600) % 10})
    X["rare"] = np.arange(600) < 20
    y = (rng.random(600) < special.expit(1 - ((X.year - 2005) / 8) ** 2)) & ~X.rare
    plain = fit(X, y, formula=YEARS).predict_proba(X)[:, 1]
    assert np.ptp(plain[20:]) > 0.5
    # The mode near zero is flat in the year. The ridge leaves the ward a slight effect.
    assert_allclose(separated(model, X, y).predict_proba(X)[:, 1], plain, atol=0.02)


def test_a_mixed_model_finds_the_years_that_separate():
    X = pd.DataFrame({"year": 1990 + np.arange(400) % 30, "ward": np.arange(400) % 7})
    y = (X.year - 2005).abs() < 7
    assert (
        separated(BinomialMixedClassifier("year + I(year^2) + (1 | ward)"), X, y).score(X, y) == 1
    )


def test_an_additive_model_keeps_an_empty_level_finite_beside_a_curve(clinics):
    X, y = clinics
    tables = X, RECODED["reference"](X)
    one, other = (separated(BinomialAdditiveClassifier("s(age) + site"), Z, y) for Z in tables)
    risks = pd.Series(one.predict_proba(X)[:, 1]).groupby(X.site).mean()
    assert 1e-3 < risks[y.groupby(X.site).sum().idxmin()] < 1 / 40
    assert_allclose(one.predict_proba(X), other.predict_proba(tables[1]), atol=1e-4)


# The warning.


@pytest.mark.parametrize("empty", ["east", "south"])
@pytest.mark.parametrize(
    "model",
    [
        BinomialGLMClassifier(),
        BinomialGLMClassifier("cloglog", formula="age + C(site, Sum)"),
        BinomialGLMClassifier(on_separation="firth"),
        BinomialGLMClassifier(alpha=0.1, penalty_factor={"site": 0}),
        BinomialMixedClassifier("age + site + (1 | drug)"),
        BinomialAdditiveClassifier("s(age) + site"),
    ],
    ids=["default", "sum", "firth", "penalised", "mixed", "additive"],
)
def test_the_warning_names_the_empty_level_alone(model, empty):
    message = said(*make_clinics(empty=empty), model)
    named = [name for name in ["east", "north", "south", "west", "drug"] if name in message]
    assert named == [empty]


def test_the_warning_says_what_was_done_and_what_else_to_do(clinics):
    message = said(*clinics)
    assert "mode under a weak Cauchy prior" in message
    assert re.search("inference.*FirthLogisticRegression.*prediction.*penalty", message)


def test_the_warning_names_just_the_columns_that_separate_together(plane):
    assert "by a combination of x0, x1:" in said(*plane)


def test_the_warning_names_no_column_if_it_takes_many():
    X = np.random.default_rng(9).normal(size=(300, 20))
    assert "by a combination of many columns:" in said(X, X.sum(axis=1) > 0)


def test_the_mode_of_columns_that_are_all_but_aliased():
    rng = np.random.default_rng(8)
    x, z, noise = rng.normal(size=(3, 200))
    y = rng.random(200) < special.expit(x - z)
    rare = np.isin(np.arange(200), np.flatnonzero(~y)[:10])
    X = np.column_stack([x, z, x + z + 1e-9 * noise, rare])
    model = fit(X, y)
    assert model.converged_ and not model.aliased_.any()
    assert_allclose(model.predict_linear(X), Posterior(X, y).eta(), atol=AT_THE_MODE)
    errors = analyze(model, X, y).coefficients("wald").std_error
    assert_allclose(errors, model.std_errors_, rtol=1e-6)
