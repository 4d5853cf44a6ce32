"""The Newton loop, and each strategy that stands in for its exact steps."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbinom import datasets
from skbinom._core.fitting.jeffreys_climb import BoundedSteps
from skbinom._core.fitting.problem import prepare
from skbinom._core.fitting.start import discriminant_start, level_start, pilot_start, working_sums
from skbinom._core.linalg.curvature import factorize
from skbinom._core.model.family import Binomial
from skbinom._core.model.jeffreys import Jeffreys
from skbinom._core.model.likelihood import Likelihood
from skbinom._core.optimize.newton import Stopping, lengthened, newton
from skbinom._core.optimize.objective import Need, Point
from skbinom._core.optimize.quasi_newton import QuasiNewton, Secants
from skbinom._core.threads import numerics, useful_threads
from skbinom._estimators.training import read_training
from skbinom.links import Logit, Probit

LOGIT = Binomial(Logit())


@pytest.fixture(autouse=True)
def setting():
    with numerics():
        yield


def problem_of(n_rows, n_columns):
    data = datasets.make_binomial(n_rows, n_columns, random_state=0)
    return prepare(read_training(*data).design)[0]


def climb(problem, theta, strategy=None):
    """The solution, and how many evaluations had each need."""
    needs, likelihood = Counter(), Likelihood(problem.design, LOGIT)

    def objective(theta, need):
        needs[need] += 1
        return likelihood(theta, need)

    return newton(objective, theta, problem.scale, Stopping(), strategy), needs


def test_steps_that_overshoot_are_halved():
    def hill(x, need):  # Undamped, Newton's method diverges on it from beyond 1.
        root = np.sqrt(1 + x @ x)
        return Point(x, -root, -x / root, np.array([[root**-3]]))

    found = newton(hill, np.array([5.0]), np.ones(1), Stopping())
    assert found.converged
    assert_allclose(found.theta, 0, atol=1e-12)


def test_a_slope_without_a_top_is_not_convergence():
    def ramp(x, need):
        return Point(x, -np.exp(-x[0]), np.exp(-x), np.exp(-x)[None])

    assert not newton(ramp, np.zeros(1), np.ones(1), Stopping(max_iter=50)).converged


@pytest.mark.parametrize(("left", "factor"), [(1 / np.e, 2), (0.9, 2), (0.05, 1), (-0.5, 1)])
def test_only_a_step_that_fell_short_lengthens_the_next(left, factor):
    before, after = Point(np.zeros(1), 0.0, np.ones(1)), Point(np.ones(1), 0.0, np.array([left]))
    assert lengthened(np.ones(1), before, after) == pytest.approx([factor])


@pytest.mark.parametrize("link", [Logit(), Probit()], ids=repr)
def test_the_working_response_has_its_gap_and_the_overall_mean(link):
    X, y = np.c_[np.arange(20) < 5, np.full(20, 0.3)], np.arange(20) < 5
    design = prepare(read_training(X, y, offset=1).design)[0].design
    intercept, gap = design.least_squares(working_sums(design, link, 5.0)[0])
    assert link.cdf(np.array([gap / 2])) == pytest.approx(special.expit(2.5))
    assert intercept + 0.3 + gap / 4 == pytest.approx(link.quantile(0.25))


def test_secants_make_the_curvature_agree_with_the_last_move():
    rng, secants = np.random.default_rng(0), Secants()
    points = [Point(x, 0.0, -x * [1, 5, 9]) for x in rng.normal(size=(3, 3))]
    secants.add(*points[:2])
    secants.add(*points[1:])
    step = secants.solve(factorize(np.eye(3)), points[1].gradient - points[2].gradient)
    assert_allclose(step, points[2].theta - points[1].theta)


@pytest.mark.parametrize("error", [1.0, 1e-3, 1e12])
def test_quasi_newton_saves_curvatures_and_no_stand_in_can_stop_it_early(error):
    problem = problem_of(3000, 40)
    start = discriminant_start(problem.design, Logit())
    exact, exact_needs = climb(problem, start.theta)
    found, needs = climb(problem, start.theta, QuasiNewton(10, 1e-8, start.curvature * error))
    assert found.converged
    assert_allclose(found.theta, exact.theta, atol=1e-9)
    assert error != 1 or needs[Need.CURVATURE] <= exact_needs[Need.CURVATURE] / 2


def test_each_start_is_nearer_than_the_one_before():
    problem = problem_of(100_000, 6)
    design, link = problem.design, Probit()
    starts = (
        level_start(design, link),
        discriminant_start(problem.pilot, link),
        pilot_start(problem, problem.pilot, link),
    )
    likelihood = Likelihood(design, Binomial(link))
    values = [likelihood(start.theta, Need.GRADIENT).value for start in starts]
    assert values[0] < values[1] < values[2]


def test_bounded_steps_move_no_row_far():
    problem = problem_of(200, 3)
    design, theta = problem.design, np.array([-6.0, 0, 0, 0])
    point = Jeffreys(design, LOGIT)(theta, Need.CURVATURE)
    whole = factorize(point.curvature).solve(point.gradient)
    step, _ = BoundedSteps(design, is_slight=False).step(point, problem.scale)
    longest = [np.abs(design.gather(lambda b, v=v: b.z.times(v))).max() for v in (whole, step)]
    assert longest[0] > 50
    assert longest[1] == pytest.approx(2 + 6)


@pytest.mark.parametrize("n_rows", [12, 60])
@pytest.mark.parametrize("link", [Logit(), Probit()], ids=repr)
def test_jeffreys_curvature_is_exact_when_every_row_is_coupled(link, n_rows):
    objective = Jeffreys(problem_of(n_rows, 3).design, Binomial(link), n_rows)
    theta = np.array([0.2, -0.5, 0.4, 0.1])
    above, below = (
        np.array([objective(theta + shift, Need.GRADIENT).gradient for shift in h * np.eye(4)])
        for h in (1e-5, -1e-5)
    )
    assert_allclose(objective(theta, Need.CURVATURE).curvature, (below - above) / 2e-5, atol=1e-7)


def test_small_passes_get_few_threads():
    counts = [useful_threads(work) for work in (1e4, 7e6, 7e7, 3e8)]
    assert counts == [1, 4, 8, 14]
