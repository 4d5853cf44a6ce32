"""Columns that are linear combinations of earlier ones."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._typing import Array
from ..linalg.cholesky import Cholesky
from .conditioning import is_well_conditioned, qr_factor
from .design import Block, Design

# A column is aliased if earlier ones explain all but this share of its length.
_TOLERANCE = 1e-11
# A Gram matrix squares that share, so it can only name suspects.
_SUSPECT = 1e-10


class Aliasing(NamedTuple):
    """Which coordinates are kept, and how the others depend on them."""

    kept: Array
    null: Array
    """A column ``v`` with ``Z v = 0`` for each aliased coordinate, where its entry is 1."""


def aliasing_from_gram(design: Design, gram: Array, lengths: Array) -> Aliasing | None:
    """The aliasing, if the Gram matrix of some or all of the rows settles it.

    That holds when the kept columns are well conditioned there, and every row of the design
    confirms what it says of the others. ``lengths`` are those of the columns before centring.
    """
    size = len(gram)
    if size == 0 or is_well_conditioned(Cholesky.of(gram), design):
        return Aliasing(np.ones(size, dtype=bool), np.empty((size, 0)))
    kept = _pivots(gram)
    null = np.zeros((size, size - kept.sum()))
    null[~kept, np.arange(null.shape[1])] = 1.0
    factor = None
    if kept.any():
        factor = Cholesky.of(gram[kept][:, kept])
        if factor is None or not is_well_conditioned(factor, design):
            return None
        null[kept] = -factor.solve(gram[kept][:, ~kept])

    def residuals(block: Block) -> tuple[Array, Array]:
        squares, slack = np.zeros(null.shape[1]), np.zeros_like(null)
        for rows, residual in block.z.products(null):
            squares += np.einsum("ij,ij->j", residual, residual)
            slack += block.z.rows(rows).project(block.trials[rows, None] * residual)
        return squares, slack

    for _ in range(2):
        squares, slack = design.sum(residuals)
        if (np.sqrt(squares) <= _allowance(lengths[~kept], lengths, null)).all():
            return Aliasing(kept, null)
        if factor is None:
            break
        # One step of iterative refinement recovers what the normal equations lost.
        null[kept] -= factor.solve(slack[kept])
    return None


def aliasing_from_qr(design: Design, lengths: Array) -> Aliasing:
    """The aliasing of any design, by Gram-Schmidt on the columns of its QR factor."""
    columns = qr_factor(design)
    height, size = columns.shape
    q, r = np.zeros((height, height)), np.zeros((height, height))
    kept, null, rank = np.zeros(size, dtype=bool), [], 0
    for j, column in enumerate(columns.T):
        loadings, residual = np.zeros(rank), column
        for _ in range(2):  # The second round removes what rounding left in the first.
            overlap = q[:rank] @ residual
            loadings, residual = loadings + overlap, residual - overlap @ q[:rank]
        dependency = np.zeros(size)
        dependency[kept] = -linalg.solve_triangular(r[:rank, :rank], loadings)
        dependency[j] = 1.0
        length = np.linalg.norm(residual)
        if rank == height or length <= _allowance(lengths[j], lengths, dependency):
            null.append(dependency)
        else:
            q[rank], r[:rank, rank], r[rank, rank] = residual / length, loadings, length
            kept[j], rank = True, rank + 1
    return Aliasing(kept, np.reshape(null, (-1, size)).T)


def _allowance(own: Array, lengths: Array, null: Array) -> Array:
    """The residual that counts as none. A difference of large columns inherits their rounding."""
    return _TOLERANCE * own + 2 * np.finfo(float).eps * (lengths @ np.abs(null))


def _pivots(gram: Array) -> Array:
    """The columns that Cholesky's method keeps if it skips each that has nothing left."""
    upper, kept, rank = np.zeros_like(gram), np.zeros(len(gram), dtype=bool), 0
    for j, square in enumerate(gram.diagonal()):
        above = upper[:rank, j]
        if (left := square - above @ above) > _SUSPECT * square:
            upper[rank, j:] = (gram[j, j:] - above @ upper[:rank, j:]) / np.sqrt(left)
            kept[j], rank = True, rank + 1
    return kept


def least_norm(beta: Array, null: Array, weights: Array) -> Array:
    """The coefficients that fit as ``beta`` does with the least ``sum(weights * beta ** 2)``.

    With the columns' mean squares as weights, and none for the intercept, a one-hot block's
    coefficients average zero over the trials, so a row of zeros gets the average effect.
    A matrix is treated column by column.
    """
    root = np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(root * null, axis=0)
    null = null[:, lengths > 0] / lengths[lengths > 0]
    if not null.size:
        return beta
    wanted = root * beta.reshape(len(beta), -1)
    shift = linalg.lstsq(root * null, wanted, lapack_driver="gelsy", check_finite=False)[0]
    return beta - (null @ shift).reshape(beta.shape)
