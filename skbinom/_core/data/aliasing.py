"""Columns that are linear combinations of earlier ones, to the precision that they are held in."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..._typing import Array
from ..linalg.arrow import Arrow, Symmetric, plus_diagonal, submatrix
from ..linalg.curvature import factorize
from .conditioning import is_well_conditioned, qr_factor, sample_rows, uncentred
from .design import Block, Design, add

# A combination of columns counts as zero if it is shorter than this share of their lengths: in
# double precision, where smaller ones would cost predictions their digits, and in single.
_DOUBLE, _SINGLE = 1e-10, 2 * np.finfo(np.float32).eps
# A Gram matrix squares that share, so it can only name suspects: columns with less than this share
# of their square left, once a ridge just above rounding error has made it positive definite.
_SUSPECT, _RIDGE = 1e-8, 1e-13
# A real part in a dependency is this share of the greatest part. The first keeps to the order of
# the columns, and the others are tried in turn if that leaves the rest ill conditioned.
_PIVOT_SHARES = 1e-6, 1e-3, 0.3
# No combination of the kept columns should be nearer than this factor to counting as zero.
_CLEARANCE = 1000
# A dependency holds only to rounding, so a longer move along it, in eta, would change the fit.
_LONGEST_SHIFT = 1000.0


class Aliasing(NamedTuple):
    """Which coordinates are kept, and how the others depend on them."""

    kept: Array
    null: Array
    """A column ``v`` with ``Z v = 0`` for each aliased coordinate, where its entry is 1."""


def aliasing_from_gram(
    design: Design, rows: Design, lengths: Array, is_centred: bool = False
) -> Aliasing | None:
    """The aliasing, if the Gram matrix of some or all of its ``rows`` settles it.

    That holds when the kept columns are well conditioned there, and every row of the design
    confirms what it says of the others. ``lengths`` are those of the columns before centring.
    """
    size, gram, factor = design.size, rows.trials_gram, rows.trials_factor
    if is_well_conditioned(factor):
        kept = np.ones(size, dtype=bool)
    else:
        kept = ~_suspects(gram)
        if not is_well_conditioned(factor := factorize(submatrix(gram, kept))):
            return None
    assert factor is not None
    if is_centred:
        # Centring hides that a column is constant but for its rounding.
        per_row = design.n_rows / sum(design.totals)
        residuals = np.sqrt(per_row / factor.inverse_diagonal())
        if (residuals <= (_precision(design) * lengths)[kept]).any():
            return None
    null = np.zeros((size, size - np.count_nonzero(kept)))
    if not null.size:
        return Aliasing(kept, null)
    null[~kept, np.arange(null.shape[1])] = 1.0
    null[kept] = -factor.solve((gram @ null).compress(kept, axis=0))

    def squared_residuals(block: Block) -> Array:
        return add(np.vecdot(v.T, v.T) for _, v in block.z.products(null))

    if not (np.sqrt(design.sum(squared_residuals)) <= _DOUBLE * lengths.dot(np.abs(null))).all():
        return None
    if not isinstance(gram, Arrow):
        return Aliasing(kept, null)
    # The wide factor was eliminated first, out of its turn. Parts that are only the rounding of the
    # normal equations must not decide which columns go.
    least = _CLEARANCE * np.finfo(float).eps * factor.condition()
    return _from_null_space(design, null, lengths, np.where(lengths > 0, lengths, 1.0), least)


def _suspects(gram: Symmetric) -> Array:
    """The columns of which Cholesky's method leaves next to nothing."""
    squares = gram.diagonal()
    suspects, others = squares == 0.0, slice(None)
    ridged = plus_diagonal(gram, _RIDGE * squares + suspects)
    if isinstance(ridged, Arrow):
        others = ridged.others  # type: ignore[assignment]
        ridged = ridged.corner - ridged.border.T @ (ridged.border / ridged.shaft[:, None])
    suspects[others] |= lapack.dpotrf(ridged.T, 1)[0].diagonal() ** 2 < _SUSPECT * squares[others]
    return suspects


def aliasing_from_qr(design: Design, lengths: Array) -> Aliasing:
    """The aliasing of any design, from the singular values of its QR factor.

    They also show dependencies that build up over many columns, none of which is near the span
    of those before it.
    """
    gram, axes, others = design.trials_gram, np.eye(design.dense_size), np.arange(design.size)
    empty = np.zeros((design.size, 0))
    if isinstance(gram, Arrow):
        # What is left of the other columns within the levels of the wide factor.
        means = gram.border / np.where(gram.shaft > 0, gram.shaft, 1.0)[:, None]
        axes, others = gram.merged(-means, axes), gram.others
        empty = 1.0 * (np.arange(design.size)[:, None] == gram.levels[gram.shaft == 0])
    noise = _precision(design) * np.where(lengths > 0, lengths, 1.0)
    factor = qr_factor(design, axes=axes if isinstance(gram, Arrow) else None)
    _, values, vectors = linalg.svd(factor / noise[others], lapack_driver="gesvd")
    null = axes @ (vectors[values <= 1] / noise[others]).T
    least = _CLEARANCE / values[values > 1].min(initial=np.inf)
    return _from_null_space(design, np.hstack([null, empty]), lengths, noise, least)


def _from_null_space(
    design: Design, null: Array, lengths: Array, units: Array, least: float
) -> Aliasing:
    """Drop the last column that takes a real part in each dependency.

    Parts are measured in ``units``. The dropped columns must between them hold at least the
    share ``least`` of every dependency, or those that are kept would be all but aliased still.
    """
    kept = np.ones(len(null), dtype=bool)
    if not null.shape[1]:
        return Aliasing(kept, null)
    basis = np.linalg.qr(null * units[:, None])[0]
    for share in _PIVOT_SHARES:
        kept[:], left = True, basis
        for _ in range(null.shape[1]):
            parts = np.linalg.norm(left, axis=1)
            parts[: design.basis.intercept] = 0.0
            last = np.flatnonzero(parts > share * parts.max())[-1]
            kept[last], along = False, left[last] / parts[last]
            left = left - np.outer(left @ along, along)
        if linalg.svdvals(basis[~kept])[-1] > least:
            break
    null = np.linalg.solve(basis[~kept].T, basis.T).T * units[~kept] / units[:, None]
    # A column of zeros depends on no other, whatever rounding says.
    null[np.ix_(kept, lengths[~kept] == 0)] = 0.0
    null[~kept] = np.eye(null.shape[1])
    return Aliasing(kept, null)


def _precision(design: Design) -> Array:
    """The share of each column that may be rounding error.

    A column is in single precision if its values say so, since an earlier step may have widened
    its type. Small whole numbers and short fractions are exact in either.
    """
    rows = sample_rows(uncentred(design))
    narrow = rows.astype(np.float32)
    is_exact = (rows == np.rint(rows)) & (np.abs(rows) < 2**24)
    fills_its_bits = (narrow.view(np.uint32) & 0xF != 0) & ~is_exact
    return np.where((narrow == rows).all(axis=0) & fills_its_bits.any(axis=0), _SINGLE, _DOUBLE)


def least_norm(beta: Array, null: Array, weights: Array) -> Array:
    """The coefficients that fit as ``beta`` does with the least ``sum(weights * beta ** 2)``.

    With the columns' mean squares as weights, and none for the intercept, a one-hot block's
    coefficients average zero over the trials, so a row of zeros gets the average effect.
    A matrix is treated column by column.
    """
    root = np.sqrt(weights)[:, None]
    lengths = np.sqrt(weights.dot(np.square(null)))
    null = null.compress(is_real := lengths > 0.0, axis=1) / lengths[is_real]
    wanted = root * beta.reshape(len(beta), -1)
    while null.size:
        shift = lapack.dgels(root * null, wanted)[1][: null.shape[1]]
        if beta.ndim > 1 or (is_safe := np.abs(shift[:, 0]) < _LONGEST_SHIFT).all():
            return beta - null.dot(shift).reshape(beta.shape)
        null = null[:, is_safe]
    return beta
