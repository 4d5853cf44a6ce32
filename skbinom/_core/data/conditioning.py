"""Changes of basis that save the digits which ``Z' W Z`` would lose."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._typing import Array
from ..linalg.cholesky import Cholesky
from ..linalg.matrix import chunks
from .design import Block, Design


def is_well_conditioned(factor: Cholesky | None, design: Design) -> bool:
    """Whether the inverse of a Gram matrix has enough correct digits.

    The worst case loses as many digits as the condition number has, and the usual case two
    fewer. Whitening triples the cost of a pass, so large designs put it off for longer.
    """
    cheap = design.is_small and not design.is_sparse
    return factor is not None and factor.condition() < (1e5 if cheap else 1e9)


def centred(design: Design) -> Design:
    """The unwhitened design with each column less its median, if an intercept can absorb that.

    A median is one of the column's values, so ties stay exact and most zeros stay zeros.
    """
    design = design.rebased(replace(design.basis, centre=None, whitening=None))
    if not design.basis.intercept:
        return design
    stride = slice(None, None, design.n_rows // 1000 + 1)
    rows = design.gather(lambda block: block.z.rows(stride).toarray()[:, 1:])
    centre = np.partition(rows, len(rows) // 2, axis=0)[len(rows) // 2]
    return design.rebased(replace(design.basis, centre=centre))


def qr_factor(design: Design, weights: Callable[[Block], Array] | None = None) -> Array:
    """``R`` in the QR factorisation of ``sqrt(W) Z``, from those of its blocks."""

    def factor(block: Block) -> list[Array]:
        root = np.ones(block.z.shape[0]) if weights is None else np.sqrt(weights(block))
        upper = np.empty((0, design.size))
        for rows in chunks(*block.z.shape, size=max(2**18, 4 * design.size**2)):
            scaled = block.z.rows(rows).toarray() * root[rows, None]
            upper = _triangle([upper, scaled])
        return [upper]

    return _triangle(design.sum(factor))


def _triangle(stacked: list[Array]) -> Array:
    return np.asarray(np.linalg.qr(np.vstack(stacked), mode="r"))


def whitened(design: Design, weights: Callable[[Block], Array]) -> Design | None:
    """The design in which ``Z' W Z`` is a multiple of the identity; None if it is singular."""
    factor = qr_factor(design, weights)
    if not (np.abs(factor.diagonal()) > 1e-100).all():
        return None
    return design.rebased(design.basis.whitened(factor))
