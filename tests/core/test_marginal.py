"""The marginal likelihoods against their definitions, written out with dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, special, stats

from skbinom._core.data.design import Block
from skbinom._core.linalg.matrix import Dense
from skbinom._core.marginal.averaging import averaged
from skbinom._core.marginal.effects import Grouped, RandomEffects
from skbinom._core.marginal.laplace import ExpectedLaplace, Laplace
from skbinom._core.marginal.mode import penalised_mode
from skbinom._core.marginal.overdispersed import BetaBinomialLikelihood
from skbinom._core.marginal.quadrature import Quadrature
from skbinom._core.model.beta_binomial import rising_excess
from skbinom._core.model.family import Binomial
from skbinom._core.optimize.objective import Need
from skbinom.links import Cauchit, CLogLog, FromDistribution, Logit, Probit

N = 240
RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(N), RNG.standard_normal((N, 2))])
SUCCESSES = RNG.binomial(3, 0.4, N).astype(float)
BLOCK = Block(Dense(X), SUCCESSES, 3 - SUCCESSES, 0.1 * X[:, 1] ** 2)
PUPIL, ITEM, RATER = (RNG.permutation(N) % count for count in (40, 7, 5))


def term(codes, width=1):
    return Grouped(codes, codes.max() + 1, X[:, :width])


STRUCTURES = {
    "intercept": ([term(PUPIL)], 0),
    "slopes": ([term(PUPIL, 3)], 0),
    "independent": ([term(PUPIL), Grouped(PUPIL, 40, X[:, 1:2])], 0),
    "nested": ([term(PUPIL // 10), term(PUPIL), term(PUPIL // 2, 2)], 0),
    "crossed": ([term(ITEM, 2), term(PUPIL), term(RATER)], 19),
    "nested and crossed": ([term(PUPIL, 2), term(ITEM), term(PUPIL // 4)], 7),
}


def problem(structure, link):
    effects = RandomEffects(STRUCTURES[structure][0], BLOCK.trials)
    theta = (0.5 * np.eye(effects.width) + 0.1)[effects.free]
    return Laplace(Binomial(link), BLOCK, np.eye(3), effects), np.r_[-0.3, 0.2, 0.1, theta]


def settled(likelihood, parameters, need=Need.GRADIENT):
    likelihood(parameters)
    return likelihood(parameters, need)


def check_derivatives(likelihood, parameters):
    """Central differences of 1e-4 are good to about 1e-7, and the curvature's own to 1e-5."""
    point = settled(likelihood, parameters, Need.CURVATURE)
    steps = 1e-4 * np.eye(len(parameters))
    pairs = [[settled(likelihood, parameters + s * step) for s in (1, -1)] for step in steps]
    assert_allclose(point.gradient, [(a.value - b.value) / 2e-4 for a, b in pairs], atol=1e-5)
    curvature = [(b.gradient - a.gradient) / 2e-4 for a, b in pairs]
    assert_allclose(point.curvature, curvature, rtol=1e-4, atol=2e-3)


@pytest.mark.parametrize("link", [Logit(), CLogLog()], ids=repr)
def test_the_mode_is_the_same_from_a_wild_start(link):
    likelihood, parameters = problem("nested", link)
    a, family = likelihood.effects.scaled(parameters[3:]), likelihood.family
    block = BLOCK._replace(z=a, successes=np.zeros(N))
    with np.errstate(all="ignore"):
        near, wild = (
            penalised_mode(family, block, np.full(a.effects.size, start), a.factor_at)
            for start in (0.0, -1e17 / 3)
        )
    assert_allclose(wild.rows.eta, block.eta(wild.theta), atol=1e-10)
    assert wild.value == pytest.approx(near.value, abs=1e-8)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_only_crossed_terms_are_factored_densely_and_the_factor_is_right(structure):
    likelihood, parameters = problem(structure, Logit())
    effects = likelihood.effects
    assert effects.pattern.n_dense == STRUCTURES[structure][1]
    loadings, w = effects.scaled(parameters[3:]), np.linspace(0.1, 1, N)
    a = np.column_stack([loadings.times(unit) for unit in np.eye(effects.size)])
    matrix, factor = a.T * w @ a + np.eye(effects.size), loadings.factor_at(w)
    inverse = np.linalg.inv(matrix)
    assert_allclose(factor.half_log_det(), np.linalg.slogdet(matrix)[1] / 2)
    assert_allclose(factor.solve(a[0]), inverse @ a[0], atol=1e-12)
    assert_allclose(loadings.leverages(factor)[0], np.diag(a @ inverse @ a.T))
    mixed = a[:20] - a[20:40]
    assert_allclose(factor.variances(sparse.csr_array(mixed)), np.diag(mixed @ inverse @ mixed.T))


@pytest.mark.parametrize("link", [Logit(), CLogLog()], ids=repr)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_laplace_has_exact_derivatives(structure, link):
    check_derivatives(*problem(structure, link))


@pytest.mark.parametrize("link", [Probit(), Cauchit(), FromDistribution(stats.t(7))], ids=repr)
def test_laplace_has_exact_derivatives_for_other_links(link):
    check_derivatives(*problem("intercept", link))


def test_laplace_with_the_expected_information_has_exact_derivatives():
    likelihood, parameters = problem("crossed", Cauchit())
    expected = ExpectedLaplace(likelihood.family, BLOCK, np.eye(3), likelihood.effects)
    check_derivatives(expected, parameters)


@pytest.mark.parametrize("n_points", [2, 3, 31])
def test_quadrature_has_the_derivatives_of_its_own_sum(n_points):
    likelihood, parameters = problem("intercept", CLogLog())
    check_derivatives(Quadrature(likelihood, n_points), parameters)


def test_quadrature_gives_the_integral():
    likelihood, parameters = problem("intercept", Logit())
    eta, sd = BLOCK.eta(parameters[:3]), parameters[3]

    def integrand(u):
        p = special.expit(eta + sd * u)
        logs = np.bincount(PUPIL, SUCCESSES * np.log(p) + (3 - SUCCESSES) * np.log1p(-p))
        return np.exp(logs) * stats.norm.pdf(u)

    exact = np.log(integrate.quad_vec(integrand, -9, 9, epsabs=0, epsrel=1e-12)[0]).sum()
    assert_allclose(Quadrature(likelihood, 31)(parameters).value, exact, rtol=1e-10)


@pytest.mark.parametrize("sd", [0.0, 0.3, 2.0, 40.0, 1e5])
def test_the_averaged_probit_has_its_closed_form(sd):
    spread = np.hypot(1, sd)
    z = np.linspace(-4, 4, 9)
    found = averaged(Probit(), z * spread, np.full(9, sd))
    assert_allclose([found.p, found.q], special.ndtr([z, -z]), rtol=1e-7)
    assert_allclose(found.slope, stats.norm.pdf(z) / spread, rtol=1e-7)
    assert_allclose(found.sd_slope, -stats.norm.pdf(z) * z * sd / spread**2, atol=1e-9)


@pytest.mark.parametrize("x", [1e-6, 0.5, 19.9, 20.1, 1e3, 1e9, 1e30])
def test_the_rising_factorial_keeps_its_digits(x):
    for n in (2, 7, 300):
        j = np.arange(n)
        sums = np.log1p(j / x).sum(), -np.sum(j / (x + j)), np.sum(j * x / (x + j) ** 2)
        assert_allclose(rising_excess(x, np.array([n], dtype=float))[:, 0], sums, rtol=1e-8)


@pytest.mark.parametrize("tau", [0.01, 0.6, 3.0])
def test_the_beta_binomial_matches_scipy_and_has_exact_derivatives(tau):
    likelihood = BetaBinomialLikelihood(Probit(), BLOCK, np.eye(3))
    parameters = np.array([-0.3, 0.2, 0.1, tau])
    p = special.ndtr(BLOCK.eta(parameters[:3]))
    logs = stats.betabinom.logpmf(SUCCESSES, 3, p / tau**2, (1 - p) / tau**2)
    expected = np.sum(logs - np.log(special.comb(3, SUCCESSES)))
    assert_allclose(likelihood(parameters).value, expected, rtol=1e-10)
    check_derivatives(likelihood, parameters)
