import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.model_selection import GridSearchCV

from skbinom import BinomialGLMClassifier, FirthLogisticRegression
from skbinom.links import FromDistribution, Link, get_link

from ..cases import LINKS, UNBOUNDED, parameters


class OwnProbit(Link):
    def log_cdf(self, eta):
        return special.log_ndtr(eta)

    def log_sf(self, eta):
        return special.log_ndtr(-eta)

    def log_pdf(self, eta):
        return -0.5 * (eta**2 + np.log(2 * np.pi))


TWINS = [
    (OwnProbit(), "probit"),
    (FromDistribution(stats.logistic()), "logit"),
    (FromDistribution(stats.gumbel_l()), "cloglog"),
    (FromDistribution(stats.gumbel_r()), "loglog"),
    (FromDistribution(stats.cauchy()), "cauchit"),
]


@pytest.mark.parametrize("name", UNBOUNDED)
@given(eta=st.floats(-700, 700))
def test_the_two_probabilities_sum_to_one(name, eta):
    link, eta = get_link(name), np.array([eta])
    assert_allclose(np.logaddexp(link.log_cdf(eta), link.log_sf(eta)), 0, atol=1e-14)


@pytest.mark.parametrize("name", UNBOUNDED)
def test_probabilities_follow_their_logs_and_keep_their_order(name):
    link, eta = get_link(name), np.r_[-1e4, np.linspace(-45, 45, 20_001), 1e4]
    with np.errstate(all="ignore"):
        (p, q), logs = link.probabilities(eta), link.log_probabilities(eta)
    assert_allclose([p, q], np.exp(np.maximum(logs, -708)), rtol=1e-13)
    assert (np.diff(p) >= 0).all()
    assert (np.diff(q) <= 0).all()


@pytest.mark.parametrize(("twin", "name"), TWINS, ids=repr)
def test_formulas_agree_with_scipy_and_with_numerical_derivatives(twin, name):
    link, eta = get_link(name), np.linspace(-5, 5, 41)
    assert_allclose(link.tails(eta), twin.tails(eta), rtol=1e-11)
    assert_allclose(link.log_pdf(eta), twin.log_pdf(eta), rtol=1e-12)
    assert_allclose(link.log_pdf_slope(eta), twin.log_pdf_slope(eta), 1e-9, 1e-10)
    assert_allclose(link.log_pdf_curvature(eta), twin.log_pdf_curvature(eta), 1e-6, 1e-7)
    assert_allclose(link.bends(eta, link.tails(eta)), twin.bends(eta, twin.tails(eta)), 1e-6, 1e-8)


@pytest.mark.parametrize("link", [*map(get_link, LINKS), OwnProbit()], ids=repr)
def test_quantile_inverts_the_link(link):
    p = np.array([1e-6, 0.02, 0.5, 0.9])
    assert_allclose(link.cdf(link.quantile(p)), p, rtol=1e-9)


@pytest.mark.parametrize(("twin", "name"), TWINS, ids=repr)
@pytest.mark.parametrize(
    "make",
    [
        BinomialGLMClassifier,
        lambda link: BinomialGLMClassifier(link, alpha=0.02, l1_ratio=0.5),
        FirthLogisticRegression,
        lambda link: FirthLogisticRegression(link, adjustment="median", correction="flac"),
    ],
)
def test_a_link_of_ones_own_fits_like_the_built_in_one(twin, name, make, small):
    own = pickle.loads(pickle.dumps(make(twin).fit(*small)))
    built_in = make(name).fit(*small)
    assert_allclose(parameters(own), parameters(built_in), rtol=1e-8)
    assert_allclose(own.std_errors_, built_in.std_errors_, rtol=1e-8)
    assert_allclose(
        own.decision_function(small[0]), built_in.decision_function(small[0]), atol=1e-8
    )


def test_a_bounded_distribution_is_a_bounded_link(forms):
    X, y, _ = forms["counts"]
    uniform = FromDistribution(stats.uniform())
    own, built_in = (BinomialGLMClassifier(link).fit(X, y) for link in (uniform, "identity"))
    assert_allclose(parameters(own), parameters(built_in), rtol=1e-8)
    with pytest.raises(ValueError, match="unbounded link"):
        FirthLogisticRegression(uniform).fit(X, y)


def test_links_can_be_searched(small):
    grid = {"link": ["logit", OwnProbit(), FromDistribution(stats.t(7))]}
    search = GridSearchCV(BinomialGLMClassifier(), grid, scoring="neg_log_loss", cv=3).fit(*small)
    assert len(set(search.cv_results_["mean_test_score"])) == 3


@pytest.mark.parametrize("distribution", [stats.poisson(3), stats.t, "t"])
def test_from_distribution_refuses_other_things(distribution):
    with pytest.raises(TypeError, match="frozen continuous"):
        FromDistribution(distribution)
