import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skbinom import BinomialGLMClassifier, datasets, detect_separation

from ..cases import parameters, table


@pytest.mark.parametrize(
    ("load", "name"),
    [
        (datasets.load_titanic, "titanic"),
        (datasets.load_beetles, "beetles"),
        (datasets.load_yanny_laurel, "yanny_laurel_grouped"),
        (datasets.load_challenger, "orings"),
    ],
)
def test_tables_are_those_of_the_reference_fits(load, name):
    pd.testing.assert_frame_equal(load(), table(name))


def test_the_generator_is_seeded():
    first, second = (datasets.make_binomial(random_state=3) for _ in range(2))
    assert_array_equal(np.c_[first], np.c_[second])


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_a_fit_recovers_the_generators_coefficients(link):
    X, y, truth = datasets.make_binomial(
        2000, 3, event_rate=0.03, trials=50, link=link, return_coef=True, random_state=0
    )
    model = BinomialGLMClassifier(link).fit(X, y)
    assert y.successes.mean() / 50 == pytest.approx(0.03, rel=0.1)
    assert (np.abs(parameters(model) - truth) < 4 * model.std_errors_).all()


@pytest.mark.parametrize("kind", [None, "complete", "quasi-complete"])
@pytest.mark.parametrize("trials", [None, 4])
def test_the_generator_separates_as_asked(kind, trials):
    X, y = datasets.make_binomial(separation=kind, trials=trials, random_state=0)
    assert detect_separation(X, y).kind == (kind or "none")
