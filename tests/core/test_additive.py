"""The additive model's algebra, against dense matrices and differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skbinom._core.additive.axes import Distribution, Tally
from skbinom._core.additive.matrix import Interpolation
from skbinom._core.additive.model import Effect
from skbinom._core.additive.smoothing import Prior, Working
from skbinom._core.additive.terms import Intercept, Plain, Term

N = 600


def model(n_levels):
    """Every kind of term, with its dense model matrix."""
    rng = np.random.default_rng(0)
    x, z = rng.lognormal(size=N), rng.integers(4, size=N).astype(float)
    x[:40] = np.nan
    g, h = np.arange(N) % n_levels, rng.integers(3, size=N)
    plain = sparse.csr_array(rng.normal(size=(N, 2)) + 100)
    columns = [x, z, g, h, plain]
    axes = [Distribution.of(v, None).axis(7) for v in (x, z)]
    axes += [Tally(np.bincount(v) * 1.0).axis(1000) for v in (g, h)]
    terms = [
        Intercept(),
        *map(Term.main, range(4), axes, strict=True),
        Plain.of(4, plain, np.full(N, 1 / N)),
    ]
    terms += [Term.pair(pair, [axes[j] for j in pair]) for pair in ((0, 1), (0, 3))]
    weights = (Effect(term, *[None] * 5).weights(columns, N).toarray() for term in terms)
    dense = [b if t.table is None else b @ t.table for b, t in zip(weights, terms, strict=True)]
    return terms, Interpolation(terms, columns, N), np.hstack(dense)


@pytest.mark.parametrize("n_levels", [5, 250])
def test_products_equal_those_of_the_dense_matrix(n_levels):
    _, z, dense = model(n_levels)
    rng = np.random.default_rng(1)
    b, w = rng.normal(size=z.shape[1]), rng.normal(size=N)
    assert (z.wide is not None) == (n_levels == 250)
    # The rows' weights on the nodes are stored in single precision.
    assert_allclose(z.times(b), dense @ b, atol=1e-5)
    assert_allclose(z.project(w), w @ dense, atol=1e-4)
    assert_allclose(np.asarray(z.curvature(w)), (dense.T * w) @ dense, atol=1e-3)


@pytest.mark.parametrize("n_levels", [5, 250])
def test_gradient_of_the_marginal_likelihood(n_levels):
    terms, z, _ = model(n_levels)
    rng, prior = np.random.default_rng(2), Prior(terms)
    gram, response = z.curvature(np.full(N, 0.2)), z.project(rng.normal(0, 0.5, N))
    logs = rng.normal(-3, 1, len(prior.mean))

    def value(shift):
        return Working(prior, gram, response, logs + shift).value

    differences = [(value(h) - value(-h)) / 2e-4 for h in 1e-4 * np.eye(len(logs))]
    assert_allclose(Working(prior, gram, response, logs)._derivatives()[0], differences, atol=1e-5)


def test_knots_span_the_range_and_waste_none_on_a_tie():
    x = np.r_[np.zeros(9000), np.random.default_rng(0).lognormal(size=3000), np.inf, np.nan]
    axis = Distribution.of(x, None).axis(12)
    assert axis.knots[[0, -1]].tolist() == [0, x[:-2].max()]
    assert len(axis.knots) >= 9
    assert_allclose(axis.shares @ axis.basis().table, 0, atol=1e-12)
