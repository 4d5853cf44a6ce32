"""Every kind of matrix and curvature agrees with the dense array that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skbinom._core.linalg.arrow import Arrow, extended, plus_diagonal, submatrix
from skbinom._core.linalg.coded import Coded, Mapped
from skbinom._core.linalg.curvature import Eliminated, factorize
from skbinom._core.linalg.matrix import Dense
from skbinom._core.linalg.sparse import Sparse
from skbinom._core.linalg.stacked import WIDE_FACTOR, Stacked

N = 900


def matrices():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 5, N).astype(np.int8)
    kinds = {
        "dense": Dense(rng.normal(size=(N, 2))),
        "coded": Coded(codes, 4),
        "sparse": Sparse(sparse.random_array((N, 6), density=0.2, rng=rng, format="csr")),
        "slopes": Coded(rng.integers(0, 3, N), 3, rng.uniform(1, 2, N)),
        "mapped": Mapped(Coded(rng.integers(0, 7, N), 7), rng.normal(size=(7, 2))),
        "mapped sparse": Mapped(
            Coded(rng.integers(0, 7, N), 6, rng.normal(size=N)),
            sparse.csr_array(np.eye(6, 3) + np.eye(6, 3, -2)),
        ),
        "more dense": Dense(rng.normal(size=(N, 1))),
    }
    blocks = list(kinds.values())
    wide = Coded(rng.permutation(N) % (WIDE_FACTOR + 1), WIDE_FACTOR)
    stacks = {"stacked": Stacked.of(blocks), "wide": Stacked.of([*blocks[:3], wide, *blocks[3:]])}
    return kinds | stacks


@pytest.mark.parametrize("name", matrices())
def test_operations_match_the_dense_array(name):
    z, rng = matrices()[name], np.random.default_rng(1)
    full, width = z.toarray(), z.shape[1]
    w, b, root = rng.random(N), rng.normal(size=width), rng.normal(size=(width, width))
    gram, some = full.T * w @ full, np.arange(width)[::2]
    for got, expected in [
        (z.times(b), full @ b),
        (z.times(root), full @ root),
        (z.project(w), w @ full),
        (z.project(full), full.T @ full),
        (z.gram(w), gram),
        (np.asarray(z.curvature(w)), gram),
        (z.squares(w), gram.diagonal()),
        (z.squares(), np.square(full).sum(axis=0)),
        (z.extremes(), [full.min(axis=0), full.max(axis=0)]),
        (z.rows(np.array([5])).extremes(), full[[5, 5]]),
        (z.rows(w > 0.5).toarray(), full[w > 0.5]),
        (z.columns(some).toarray(), full[:, some]),
        (z.less(b).toarray(), full - b),
        (z.tocsr().toarray(), full),
        (z.row_squares(root), np.square(full @ root).sum(axis=1)),
        (z.row_squares(root[:, :1]), np.square(full @ root[:, 0])),
        (z.row_lengths_squared(b), np.square(full * b).sum(axis=1)),
    ]:
        assert_allclose(got, expected, atol=1e-10)


def test_stacking_keeps_the_order_of_the_columns_and_rows():
    *blocks, stacked, _ = matrices().values()
    assert_allclose(stacked.toarray(), np.hstack([block.toarray() for block in blocks]))
    assert_allclose(Stacked.joined([stacked[:7], stacked[7:]]).toarray(), stacked.toarray())
    assert_allclose(stacked.with_ones().toarray(), np.c_[np.ones(N), stacked.toarray()])


def test_eliminating_a_factor_matches_the_dense_factorisation():
    z, rng = matrices()["wide"], np.random.default_rng(1)
    arrow, meat = z.curvature(rng.random(N)), z.curvature(rng.random(N))
    full, b = np.asarray(arrow), rng.normal(size=(len(arrow), 2))
    inverse, found = np.linalg.inv(full), factorize(arrow)
    assert isinstance(arrow + meat * 2.0, Arrow) and isinstance(found, Eliminated)
    kept, covariance = b[:, 0] > -1, found.covariance()
    for got, expected in [
        (arrow @ b, full @ b),
        (b.T @ arrow, b.T @ full),
        (plus_diagonal(arrow, b[:, 0]), full + np.diag(b[:, 0])),
        (submatrix(arrow, kept), full[kept][:, kept]),
        (extended(arrow, b[:, 0], 3.0), np.block([[full, b[:, :1]], [b[:, 0], 3.0]])),
        (found.solve(b), inverse @ b),
        (found.solve(b[:, 0]), inverse @ b[:, 0]),
        (2 * found.half_log_det(), np.linalg.slogdet(full)[1]),
        (found.variances(z), (z.toarray() @ inverse * z.toarray()).sum(axis=1)),
        (covariance.toarray(), inverse),
        (covariance.times(b), inverse @ b),
        (covariance.take(kept).diagonal(), inverse.diagonal()[kept]),
        (covariance.sandwich(meat).toarray(), inverse @ np.asarray(meat) @ inverse),
    ]:
        assert_allclose(np.asarray(got), expected, atol=1e-9)
    assert factorize(arrow * -1.0) is None
