"""The rows of a model in coordinates ``t`` around a point, where ``theta = origin + axes @ t``."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array
from ..data.basis import Basis
from ..data.design import Block, Design, Part, split

# The most numbers in a dense copy of the model matrix: 2 GB.
_MAX_CELLS = 250_000_000
# A product with a stored nonzero takes about as long as this many with a dense entry.
_SPARSE_COST = 8

type Data = Sequence[tuple[Design, Array]]
"""Designs whose likelihoods add up, each with the matrix that takes ``theta`` to its own."""


class LocalRows(NamedTuple):
    """A design whose offset is the linear predictor at the origin."""

    design: Design
    axes: Array | None = None
    """What takes ``t`` to the coordinates of a sparse design. A dense one is already in ``t``."""

    @classmethod
    def of(cls, data: Data, origin: Array, axes: Array) -> LocalRows:
        """Mostly zeros stay zeros, whether they came as codes, a sparse matrix or an array."""
        if not all(_is_mostly_zeros(design) for design, _ in data):
            return cls(dense_copy(data, origin, axes))
        parts = [(part, mapping) for design, mapping in data for part in design.sum(_as_sparse)]
        z = sparse.vstack([p.x @ sparse.csr_array(mapping) for p, mapping in parts], format="csr")
        z.sort_indices()
        successes, failures, offset = np.hstack(
            [(part.successes, part.failures, part.offset) for part, _ in parts]
        )
        whole = Part(z, successes, failures, offset + z @ origin)
        return cls(Design([whole], Basis(False, np.arange(len(axes)))), axes)


def dense_copy(data: Data, origin: Array, axes: Array) -> Design:
    """The design in the coordinates ``t``, with the axes multiplied in."""
    cells = sum(design.n_rows for design, _ in data) * axes.shape[1]
    if cells > _MAX_CELLS:
        raise ValueError(
            f"This needs a dense model matrix of {cells:,} cells, and the limit is {_MAX_CELLS:,}. "
            "Use Wald inference, or collapse repeated rows with skbinom.aggregate."
        )
    parts = []
    for design, mapping in data:

        def localize(block: Block, mapping: Array = mapping) -> list[Part]:
            z = np.asfortranarray(block.z.times(mapping @ axes))
            return split(z, block.successes, block.failures, block.eta(mapping @ origin))

        parts += design.sum(localize)
    return Design(parts, Basis(False, np.arange(axes.shape[1])))


def _is_mostly_zeros(design: Design) -> bool:
    # With few columns, the row formulas outweigh any products.
    if design.size < 4 * _SPARSE_COST:
        return False
    some = design.parts[0].load(design.basis).z.rows(slice(None, None, design.n_rows // 256 + 1))
    return some.tocsr().nnz * _SPARSE_COST < some.shape[0] * design.size


def _as_sparse(block: Block) -> list[Part]:
    offset = np.zeros(len(block.successes)) if block.offset is None else block.offset
    return [Part(block.z.tocsr(), block.successes, block.failures, offset)]
