"""Changes of basis that save the digits which ``Z' W Z`` would lose."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._typing import Array
from ..linalg.curvature import Cholesky, Curvature, Eliminated
from ..linalg.matrix import chunks
from .design import Block, Design

# The inverse of a Gram matrix loses at worst as many digits as its condition number has, and
# usually two fewer. Past the second number, not even its factor is good enough to whiten with.
_WELL_CONDITIONED, _FACTOR_USABLE = 1e8, 1e12
# A sample for medians has about this many rows, and no more than this many cells.
_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 2_000_000
# The numbers in one piece of a QR factorisation.
_QR_PIECE = 2**18
# Whitening writes a wide factor out, which is a last resort up to this many parameters.
_WIDEST_WHITENED = 2000


def is_well_conditioned(factor: Curvature | None) -> bool:
    """Whether the inverse of a Gram matrix has enough correct digits."""
    # A wide factor is costly to whiten, and its condition number mostly reflects a rare baseline.
    limit = _FACTOR_USABLE if isinstance(factor, Eliminated) else _WELL_CONDITIONED
    return factor is not None and factor.condition() < limit


def sample_rows(design: Design) -> Array:
    """Evenly spaced rows of the model matrix."""
    count = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(design.size, 1)), 1)
    stride = slice(None, None, design.n_rows // count + 1)
    return design.gather(lambda block: block.z.rows(stride).toarray())


def uncentred(design: Design) -> Design:
    """The design in the user's own columns."""
    basis = design.basis
    if basis.centre is None and basis.whitening is None:
        return design
    return design.rebased(replace(basis, centre=None, whitening=None))


def centred(design: Design) -> Design:
    """The unwhitened design with each column less its median, if an intercept can absorb that.

    A median is one of the column's values, so ties stay exact. Indicators stay as they are.
    """
    design = uncentred(design)
    if not design.basis.intercept:
        return design
    rows = sample_rows(design)[:, 1:]
    centre = np.partition(rows, len(rows) // 2, axis=0)[len(rows) // 2]
    centre[((rows == 0) | (rows == 1)).all(axis=0)] = 0.0
    return design.rebased(replace(design.basis, centre=centre)) if centre.any() else design


def qr_factor(
    design: Design, weights: Callable[[Block], Array] | None = None, axes: Array | None = None
) -> Array:
    """``R`` in the QR factorisation of ``sqrt(W) Z axes``, from those of its blocks."""
    size = design.size if axes is None else axes.shape[1]

    def factor(block: Block) -> list[Array]:
        root = np.ones(block.z.shape[0]) if weights is None else np.sqrt(weights(block))
        upper = np.zeros((size, size))
        for rows in chunks(len(root), size, max(_QR_PIECE, 4 * size**2)):
            z = block.z.rows(rows)
            scaled = (z.toarray() if axes is None else z.times(axes)) * root[rows, None]
            upper = _triangle([scaled, upper])
        return [upper]

    factors = design.sum(factor)
    return factors[0] if len(factors) == 1 else _triangle(factors)


def _triangle(stacked: list[Array]) -> Array:
    return np.asarray(np.linalg.qr(np.vstack(stacked), mode="r"))


def whitened(
    design: Design, weights: Callable[[Block], Array], gram: Curvature | None = None
) -> Design | None:
    """The design in which ``Z' W Z`` is a multiple of the identity, given any factor of that.

    None if it is singular, or has a factor that is too wide to be written out.
    """
    if not 0 < design.size <= max(design.dense_size, _WIDEST_WHITENED):
        return None
    if isinstance(gram, Cholesky) and gram.condition() < _FACTOR_USABLE:
        factor = gram.upper
    else:
        factor = qr_factor(design, weights)
    if not (np.abs(factor.diagonal()) > 1e-100).all():
        return None
    return design.rebased(design.basis.whitened(factor))
