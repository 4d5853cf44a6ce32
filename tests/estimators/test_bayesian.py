import pickle

import arviz_stats
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from skbinom import (
    BayesianBinomialClassifier,
    BinomialGLMClassifier,
    Formula,
    analyze,
    compare,
    counts,
    plots,
)
from skbinom._core.bayes.importance import pareto_smooth
from skbinom.links import FromDistribution, get_link
from skbinom.priors import Cauchy, LogDensity, Normal, StudentT

from ..cases import assert_matches, each_reference, parameters, reference_problem, table
from ..plots.test_plots import render


def bayes(link="logit", **options):
    return BayesianBinomialClassifier(link, **{"random_state": 0, "progress": False} | options)


def fit_reference(case, **options):
    data, prior = reference_problem(case), Normal(0, case["options"]["prior_sd"])
    return bayes(prior=prior, intercept_prior=prior, **options).fit(data.X, data.y), data


@each_reference("bayes", "bayes")
def test_mode_and_curvature(case):
    model, _ = fit_reference(case, method="laplace")
    assert_allclose(parameters(model), model.mode_)
    got = {"mode": model.mode_, "laplace_sd": model.std_errors_}
    assert_matches(
        case,
        got
        | {
            "log_posterior_at_mode": model.log_posterior_,
            "laplace_log_evidence": model.log_evidence_,
        },
    )


@each_reference("published", "bayes")
def test_published_mode(case):
    assert_matches(case, {"mode": fit_reference(case, method="laplace")[0].mode_})


@pytest.mark.parametrize("method", ["sir", "mcmc"])
@each_reference("bayes", "bayes")
def test_samplers_match_a_long_run_in_r(case, method):
    model, data = fit_reference(case, method=method)
    analysis = analyze(model, data.X, data.y)
    coefficients, criteria = analysis.coefficients(), analysis.information_criteria()
    got = {
        "posterior_mean": parameters(model),
        "posterior_sd": model.std_errors_,
        "posterior_lower": coefficients.conf_low,
        "posterior_upper": coefficients.conf_high,
        "waic_se": criteria.std_error["waic"],
        "looic_se": criteria.std_error["looic"],
        **criteria.estimate,
    }
    # R's Monte Carlo errors are for 200,000 draws. Ours are larger by the root of the ratio.
    inflation = np.sqrt(case["options"]["draws"] / min(model.ess_.min(), 4000))
    for key, error in case["expected"]["mcse"].items():
        assert (
            np.abs(np.subtract(got[key], case["expected"][key])) < 4 * inflation * np.array(error)
        ).all(), key
    assert got["max_loglik"] - got["mean_loglik"] == pytest.approx(5 / 2, abs=0.15)
    assert got["aic"] == pytest.approx(2427.864, abs=1e-3)


@each_reference("bayes", "bayesglm")
def test_against_bayesglm(case):
    data, options = reference_problem(case), case["options"]
    if options["scaled"]:
        # arm takes standard deviations over rows, and inflates probit's scales by 1.6.
        rows = counts(np.ones(len(data.X)), trials=1)
        scales = bayes(method="laplace").fit(data.X, rows).prior_scales_
        assert_matches(case, {"prior_scale": scales * options["prior.scale"] / 2.5})
    else:
        # With normal priors the fixed point is the mode.
        priors = {"prior": Normal(0, 2.5), "intercept_prior": Normal(0, 10)}
        model = bayes(case["link"], method="laplace", **priors).fit(data.X, data.y)
        assert_matches(case, {"coef": model.mode_})


def quadrature(x, y, link, log_prior, centre, spread):
    """The grid of a two-parameter posterior, and each point's share of it."""
    axes = [c + s * np.sinh(np.linspace(-4, 4, 601)) for c, s in zip(centre, spread, strict=True)]
    a, b = np.meshgrid(*axes, indexing="ij")
    with np.errstate(all="ignore"):
        tails = get_link(link).tails(a[..., None] + b[..., None] * x)
    log_density = (
        tails.log_p @ y.successes.to_numpy() + tails.log_q @ y.failures.to_numpy() + log_prior(a, b)
    )
    weights = np.nan_to_num(np.exp(log_density - np.nanmax(log_density))) * np.outer(
        *map(np.gradient, axes)
    )
    return np.stack([a.ravel(), b.ravel()]), weights.ravel() / weights.sum()


TWO_PARAMETERS = {
    "separated": ([-2, -1, -0.5, 0.5, 1, 3], counts([0, 0, 0, 1, 1, 1], trials=1), "logit"),
    "quasi-separated": ([0, 1], counts([4, 0], trials=[10, 12]), "probit"),
    "skewed": ([-0.86, -0.3, -0.05, 0.73], counts([0, 1, 3, 5], trials=5), "logit"),
    "no events": ([0, 1, 2], counts([0, 0, 0], trials=20), "cloglog"),
    "boundary": ([0, 1, 2], counts([2, 5, 8], trials=8), "log"),
}


@pytest.mark.parametrize("name", TWO_PARAMETERS)
def test_defaults_match_quadrature(name):
    x, y, link = TWO_PARAMETERS[name]
    x = np.array(x, dtype=float)
    model = bayes(link).fit(x[:, None], y)
    mean_x, (wide, narrow) = np.average(x, weights=y.sum(axis=1)), model.prior_scales_

    def log_prior(a, b):
        return stats.t.logpdf(a + b * mean_x, 7, 0, wide) + stats.t.logpdf(b, 7, 0, narrow)

    grid, weights = quadrature(x, y, link, log_prior, model.mode_, model.std_errors_)
    mean = grid @ weights
    sd = np.sqrt((grid - mean[:, None]) ** 2 @ weights)
    assert (np.abs(parameters(model) - mean) < 4 * sd / np.sqrt(model.ess_)).all()
    assert_allclose(model.std_errors_, sd, rtol=0.1)
    expected = model.link_.cdf(grid[0] + grid[1] * x[:, None]) @ weights
    assert_allclose(model.predict_proba(x[:, None])[:, 1], expected, atol=0.015)
    high = model.summary().table.conf_high.iloc[1]
    assert weights[grid[1] < high].sum() == pytest.approx(0.975, abs=0.012)


def test_auto_moves_on_where_importance_sampling_fails(small):
    X, y = table("endometrial").pipe(lambda t: (t.drop(columns="HG"), t.HG))
    assert bayes().fit(*small).method_ == "sir"
    assert bayes().fit(X, y).method_ == "mcmc"
    wide = np.random.default_rng(0).standard_normal((30, 20))
    with pytest.warns(ConvergenceWarning, match="Pareto k"):
        bayes(method="sir").fit(wide, wide[:, 0] > 0)
    with pytest.warns(ConvergenceWarning, match="not mixed"):
        bayes(prior=StudentT(0.2, 0, 5), n_draws=400).fit(wide[:, :4], wide[:, 0] > 0)


@pytest.mark.parametrize("method", ["laplace", "sir", "mcmc"])
def test_equal_seeds_give_equal_draws_in_any_order_and_form(method, forms):
    model = bayes(method=method, n_draws=400)
    X, y, _ = forms["rows"]
    order, expected = np.random.default_rng(0).permutation(len(y)), model.fit(X, y).draws_
    for data in [*forms.values(), (X[order], y[order]), (sparse.csr_array(X), y)]:
        assert_array_equal(clone(model).fit(*data).draws_, expected)
    assert not np.allclose(model.set_params(random_state=1).fit(X, y).draws_, expected)


def test_the_default_prior_ignores_units_and_an_offset_is_fixed(small):
    X, y = small
    plain, rescaled = (bayes(offset=2).fit(x, y) for x in (X, X * [1e6, 1e-3, 1] + [5e6, 0, 30]))
    assert_allclose(
        rescaled.predict_proba(X * [1e6, 1e-3, 1] + [5e6, 0, 30]), plain.predict_proba(X), atol=1e-6
    )
    assert (plain.draws_[:, 3] == 1).all()
    assert bayes(fit_intercept=False).fit(X, y).draws_.shape == (4000, 3)


def own_normal(beta):
    return -beta @ (beta / np.array([0.2, 1, 3]) ** 2) / 2


@pytest.mark.parametrize(
    "prior",
    [
        [Normal(0, 0.2), stats.norm(), StudentT(1e9, 0, 3)],
        stats.norm(0, [0.2, 1, 3]),
        own_normal,
        LogDensity(stats.norm(0, [0.2, 1, 3]).logpdf, elementwise=True),
    ],
    ids=["list", "scipy", "function", "elementwise"],
)
def test_every_way_of_giving_a_prior(prior, small):
    expected = bayes(prior=Normal(0, [0.2, 1, 3])).fit(*small)
    model = pickle.loads(pickle.dumps(bayes(prior=prior).fit(*small)))
    assert_allclose(model.mode_, expected.mode_, atol=1e-6)
    assert_allclose(model.coef_, expected.coef_, atol=5e-3)


@pytest.mark.parametrize(
    "prior", [Cauchy(1, 2), stats.laplace(0, 0.1), stats.expon()], ids=["cauchy", "corner", "edge"]
)
def test_awkward_priors_match_quadrature(prior):
    x, y = np.array([-1.0, 0, 1]), counts([5, 4, 4], trials=10)
    model = bayes(prior=prior, intercept_prior=Normal(0, 5)).fit(x[:, None], y)
    slope = stats.cauchy(1, 2) if isinstance(prior, Cauchy) else prior
    grid, weights = quadrature(
        x, y, "logit", lambda a, b: stats.norm.logpdf(a, 0, 5) + slope.logpdf(b), [0, 0], [0.4, 0.1]
    )
    assert (
        np.abs(parameters(model) - grid @ weights) < 4 * model.std_errors_ / np.sqrt(model.ess_)
    ).all()


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (Normal(0, [1, 2]), "2 entries for 3"),
        (Normal(0, -1), "positive"),
        ([Normal()], "one for each of 3"),
        ("flat", "not a prior"),
        (lambda beta: -np.inf, "zero or NaN"),
    ],
)
def test_bad_priors_are_named(prior, message, small):
    with pytest.raises((TypeError, ValueError), match=message):
        bayes(prior=prior).fit(*small)


def test_predictions_average_over_the_posterior(small):
    X, y = small
    model = bayes(FromDistribution(stats.t(7)), method="laplace", n_draws=200).fit(X, y)
    p = stats.t(7).cdf(np.c_[np.ones(150), X] @ model.draws_.T)
    assert_allclose(model.predict_proba(X)[:, 1], p.mean(axis=1))
    assert_allclose(model.decision_function(X), special.logit(p.mean(axis=1)))
    assert_allclose(model.predict_interval(X, 0.8).conf_low, np.quantile(p, 0.1, axis=1))


def test_analysis_of_a_pipeline_agrees_with_maximum_likelihood_and_ranks_fits(titanic):
    X, y = titanic[0].fillna({"Age": 30}), titanic[1]

    def analysed(formula, model):
        return analyze(make_pipeline(Formula(formula), model).fit(X, y), X, y)

    full, plain = (analysed("Age + Sex + C(Pclass)", m) for m in (bayes(), BinomialGLMClassifier()))
    columns = ["estimate", "conf_low", "conf_high"]
    for ask in (
        lambda a: a.odds_ratios(per={"Age": 10}),
        lambda a: a.marginal_effects(scale="ratio"),
        lambda a: a.predict(X[:5]),
    ):
        assert_allclose(ask(full)[columns], ask(plain)[columns], rtol=0.1)
    ranking = compare(analysed("Sex", bayes()), full, names=["sex", "full"])
    assert list(ranking.index) == ["full", "sex"]
    assert ranking.elpd_diff["sex"] < -3 * ranking.std_error["sex"]
    assert "looic" in str(full.summary())
    render(plots.ProbabilityDisplay.from_analysis(full, "Age", by="Sex"))
    with pytest.raises(TypeError, match="all Bayesian or none"):
        compare(full, plain)


def test_criteria_count_weights_as_rows_and_other_data_is_refused(forms):
    model = bayes().fit(*forms["rows"])
    weighted, rows = (
        analyze(model, X, y, sample_weight=w) for X, y, w in (forms["weighted"], forms["rows"])
    )
    assert_allclose(weighted.information_criteria(), rows.information_criteria())
    with pytest.raises(ValueError, match="not the data"):
        analyze(model, forms["rows"][0], forms["rows"][1][::-1])


def test_predictive_checks_expose_overdispersion(forms):
    eggs = table("troutegg")
    X, y = eggs[["location", "period"]], counts(eggs.survive, trials=eggs.total)
    analysis = analyze(bayes().fit(X, y), X, y)
    checks = analysis.predictive_checks(random_state=0)
    assert checks.p_value["pearson"] < 0.01
    assert 0.3 < checks.p_value["events"] < 0.7
    assert (analysis.posterior_predictive(50) <= eggs.total.to_numpy()).all()
    X, y, _ = forms["counts"]
    assert (
        analyze(bayes().fit(X, y), X, y)
        .predictive_checks(random_state=0)
        .p_value.between(0.02, 0.98)
        .all()
    )


def test_pareto_smoothing_reads_the_upper_tail_and_takes_constant_weights():
    heavy = -0.8 * np.log(np.random.default_rng(0).random(20_000))
    assert pareto_smooth(heavy)[1] == pytest.approx(0.8, abs=0.15)
    assert_allclose(pareto_smooth(np.zeros(100))[0], -np.log(100))


def test_draws_convert_to_arviz_and_plot(small):
    model = bayes(method="mcmc", n_draws=800).fit(*small)
    assert_allclose(arviz_stats.rhat(model.to_arviz())["beta"], model.r_hat_)
    assert render(plots.PairsDisplay.from_estimator(model)).ax_.shape == (4, 4)
    both = {"MCMC": model, "Laplace": bayes(method="laplace").fit(*small)}
    assert len(render(plots.DensityDisplay.from_estimator(both, ["x1"])).ax_.lines) == 2
