"""Each way of solving a profile, against one constrained climb for each point."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from skbinom import (
    BinomialGLMClassifier,
    BoundaryWarning,
    FirthLogisticRegression,
    analyze,
    counts,
    datasets,
)
from skbinom._core.data.basis import Basis
from skbinom._core.data.design import Design, Part
from skbinom._core.model.family import Binomial
from skbinom._core.model.jeffreys import Jeffreys
from skbinom._core.model.likelihood import Likelihood
from skbinom._core.optimize.objective import Need, Point
from skbinom._core.profile.batch import Batch
from skbinom._core.profile.bounds import profile
from skbinom._core.profile.local import LocalRows
from skbinom._core.profile.peak import Peak
from skbinom._core.threads import numerics
from skbinom.links import get_link

from ..stress import random_problem

CUTOFF = stats.chi2.ppf(0.95, 1)
pytestmark = pytest.mark.filterwarnings("ignore::skbinom.SeparationWarning")


@pytest.mark.parametrize("link", ["logit", "cloglog", "cauchit"])
@pytest.mark.parametrize("jeffreys", [False, True])
def test_a_batch_is_the_objective_at_each_point(link, jeffreys):
    rng, family = np.random.default_rng(0), Binomial(get_link(link))
    part = Part(rng.normal(size=(40, 3)), *rng.integers(1, 4, (2, 40)) * 1.0, rng.normal(size=40))
    design, points = Design([part], Basis(False, np.arange(3))), rng.normal(size=(5, 3)) / 3
    objective = Jeffreys(design, family, 40) if jeffreys else Likelihood(design, family)
    _, *expected, _ = zip(*(objective(point, Need.CURVATURE) for point in points), strict=True)
    batch = Batch(LocalRows(design), family, 5, jeffreys)
    for got, wanted in zip(batch.with_curvatures(points), expected, strict=True):
        assert_allclose(got, wanted, rtol=1e-9)
    informations = [objective(point, Need.INFORMATION).information for point in points]
    assert_allclose(batch(points, Need.INFORMATION).inverses, np.linalg.inv(informations))


def rare_levels():
    """Forty levels, of which the last three have no event."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1500), "g": rng.integers(0, 40, 1500)})
    y = (rng.random(1500) < special.expit(X.x - 1)) & (X.g < 37)
    return X.astype({"g": "category"}), y


def assert_profile_is_exact(analysis, rows):
    table, fit = analysis.coefficients("profile"), analysis._estimates
    for k in rows:
        row, contrast = table.iloc[k], np.eye(len(table))[[k]] @ fit.to_beta
        with numerics():
            ends = [fit.peak.constrained(contrast, v) for v in (row.conf_low, row.conf_high, 0.0)]
        falls = [2 * (fit.peak.top.value - end.value) for end in ends]
        assert_allclose(falls, [CUTOFF, CUTOFF, row.statistic], rtol=1e-6, atol=1e-7)
    return table


@pytest.fixture
def evaluations(monkeypatch):
    """What each point that a batch evaluated was asked for."""
    needs, evaluate = [], Batch.__call__

    def counted(batch, points, need):
        needs.extend([need] * len(points))
        return evaluate(batch, points, need)

    monkeypatch.setattr(Batch, "__call__", counted)
    return needs


def sparse_profile(model, X, y):
    analysis = analyze(model.fit(X, y), X, y)
    table = assert_profile_is_exact(analysis, [0, 1, 5, 40])
    assert model.separated_
    assert analysis._estimates.peak.rows.design.is_sparse
    return table


@pytest.mark.parametrize(
    "model", [BinomialGLMClassifier(on_separation="firth"), FirthLogisticRegression()], ids=repr
)
def test_rare_levels_stay_sparse_however_they_are_stored(model, evaluations):
    X, y = rare_levels()
    dummies = pd.get_dummies(X, drop_first=True).astype(float)
    tables = [sparse_profile(model, table, y) for table in (X, dummies)]
    assert_allclose(*tables, rtol=1e-6, atol=1e-7)
    assert set(evaluations) <= {Need.GRADIENT}
    assert len(evaluations) < 5 * 2 * 3 * 41


def test_rare_levels_stay_sparse_under_the_weak_prior(evaluations):
    (X, y), model = rare_levels(), BinomialGLMClassifier()
    dummies = pd.get_dummies(X, drop_first=True).astype(float)
    # The reference level has a prior too, so it needs a column. As the last, it is the aliased one.
    every_level = dummies.assign(g_0=1.0 * (X.g == 0))
    coded, whole, _ = (sparse_profile(model, table, y) for table in (X, every_level, dummies))
    assert_allclose(coded, whole.drop("g_0"), rtol=1e-6, atol=1e-7)
    assert set(evaluations) <= {Need.GRADIENT}
    assert len(evaluations) < 5 * 3 * 3 * 41


def test_many_dense_columns_need_no_information_matrix(evaluations):
    X, y = datasets.make_binomial(600, 25, random_state=0)
    assert_profile_is_exact(analyze(BinomialGLMClassifier("probit").fit(X, y), X, y), [0, 7])
    assert set(evaluations) == {Need.GRADIENT}


def test_ample_data_settle_most_firth_bounds_in_one_evaluation(evaluations):
    X, y = datasets.make_binomial(3000, 10, signal=0.5, random_state=0)
    assert_profile_is_exact(analyze(FirthLogisticRegression().fit(X, y), X, y), [0, 3])
    assert len(evaluations) < 1.5 * 3 * 11


@pytest.mark.parametrize("seed", [46, 90, 282, 444, 581])
def test_a_step_that_is_short_in_a_flat_or_steep_place_is_not_the_last(seed):
    """Nearly separated, so that starts overshoot to where the weights vanish or explode."""
    problem = random_problem(seed, 3 if seed % 5 else 6)
    model = BinomialGLMClassifier(problem.link).fit(problem.X, problem.y)
    assert_profile_is_exact(analyze(model, problem.X, problem.y), range(problem.X.shape[1] + 1))


@pytest.mark.parametrize(("link", "successes"), [("log", [20, 9]), ("identity", [0, 9])])
def test_profiles_on_the_boundary_match_a_search_of_the_closed_form(link, successes):
    X, y = [[0], [1]], counts(successes, trials=20)
    with pytest.warns(BoundaryWarning):
        model, curve = BinomialGLMClassifier(link).fit(X, y), get_link(link)
    analysis = analyze(model, X, y)
    row = assert_profile_is_exact(analysis, [1]).iloc[1]
    assert model.on_boundary_

    def deviance(slope):
        def at(intercept):
            p = curve.cdf(intercept + np.array([0, slope]))
            return -2 * stats.binom.logpmf(successes, 20, p).sum()

        low, high = max(curve.domain[0], -3) - min(slope, 0), curve.domain[1] - max(slope, 0)
        inside = optimize.minimize_scalar(at, bounds=(low, high), options={"xatol": 1e-12}).fun
        return min(inside, at(low), at(high)) + 2 * model.loglik_

    got = [deviance(slope) for slope in (row.conf_low, row.conf_high, 0.0)]
    assert_allclose(got, [CUTOFF, CUTOFF, row.statistic], rtol=1e-6)


def test_many_rows_on_the_boundary_do_not_jam_the_profile(evaluations):
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(500) % 5 / 4, rng.random((500, 5))]
    y = rng.random(500) < 0.6 * X[:, 0]
    with pytest.warns(BoundaryWarning):
        model = BinomialGLMClassifier("identity").fit(X, y)
    assert_profile_is_exact(analyze(model, X, y), [1])
    assert len(evaluations) < 100 * 3 * 7


def test_any_objective_can_be_profiled():
    """Two Poisson counts, by the log of the first mean and the log of their ratio."""
    seen, design = np.array([3.0, 12.0]), np.array([[1.0, 0.0], [1.0, 1.0]])

    def objective(theta, need):
        means = np.exp(eta := design @ theta)
        curvature = design.T * means @ design
        return Point(theta, seen @ eta - means.sum(), (seen - means) @ design, curvature)

    theta = np.linalg.solve(design, np.log(seen))
    root = np.linalg.cholesky(np.linalg.inv(objective(theta, Need.CURVATURE).curvature))
    with numerics():
        found = profile(Peak(objective, theta, root), np.eye(2)[1:], np.zeros(1), CUTOFF / 2)
    # Given their total, the second count is binomial.
    shares = special.expit([theta[1], *found.low, *found.high, 0.0])
    top, *others = stats.binom.logpmf(12, 15, shares)
    assert_allclose(2 * (top - np.array(others)), [CUTOFF, CUTOFF, *found.statistic], rtol=1e-7)
