import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbinom._core.data.design import Block
from skbinom._core.model.family import Binomial
from skbinom.links import get_link

from ..cases import UNBOUNDED

BLOCK = Block(None, np.array([0.0, 2, 5, 1]), np.array([1.0, 3, 0, 1]), None)
ETA = np.array([[-2.5, 0.3, 1.1, 2.0], [0.0, -1.0, -3.0, 0.7]])
DERIVATIVES = {
    "score": lambda rows: rows.values,
    "weights": lambda rows: -rows.score,
    "weight_slope": lambda rows: rows.weights,
    "log_information_slope": lambda rows: np.log(rows.information),
    "log_information_curvature": lambda rows: rows.log_information_slope,
}


@pytest.mark.parametrize("link", UNBOUNDED, ids=repr)
def test_each_field_is_the_derivative_of_the_one_before(link):
    family, h = Binomial(get_link(link)), 1e-4
    rows, above, below = (family.at(BLOCK, ETA + shift) for shift in (0, h, -h))
    assert_allclose(rows.value, rows.values.sum(axis=1))
    for name, integral in DERIVATIVES.items():
        difference = (integral(above) - integral(below)) / (2 * h)
        assert_allclose(getattr(rows, name), difference, rtol=1e-5, atol=1e-5, err_msg=name)
