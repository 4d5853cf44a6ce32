"""The likelihood at many points at once, for profiles and samplers.

With the products of all pairs of columns at hand, the information at every point is one matrix
product, and the leverages one more.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._typing import Array
from ...links import Link
from ..data.basis import Basis
from ..data.design import Block, Design, add, split
from ..linalg.matrix import Dense, chunks
from ..model.jeffreys import log_weight_slope
from ..model.likelihood import expected_weights, loglik, score
from ..threads import thread_map

# The most numbers in a dense copy of the model matrix (2 GB), and in the kept column products.
_MAX_CELLS, _MAX_KEPT_PRODUCTS = 250_000_000, 4_000_000


def local_design(data: list[tuple[Design, Array]], theta: Array, axes: Array) -> Design:
    """A dense design in the coordinates ``t`` of ``theta + axes @ t``.

    Each design in ``data`` comes with the matrix that takes ``theta`` to its own coordinates.
    """
    cells = sum(design.n_rows for design, _ in data) * axes.shape[1]
    if cells > _MAX_CELLS:
        raise ValueError(
            f"This needs a dense model matrix of {cells:,} cells, and the limit is {_MAX_CELLS:,}. "
            "Use Wald inference, or collapse repeated rows with skbinom.aggregate."
        )
    parts = []
    for design, mapping in data:

        def localize(block: Block, mapping: Array = mapping) -> list:
            z = np.asfortranarray(block.z.times(mapping @ axes))
            return split(z, block.successes, block.failures, block.eta(mapping @ theta))

        parts += design.sum(localize)
    return Design(parts, Basis(False, np.arange(axes.shape[1])))


class Points(NamedTuple):
    """An objective at each row of a matrix of points."""

    values: Array
    gradients: Array
    inverses: Array
    """Of the information; NaN where that is singular."""


class Batch:
    """Evaluates the likelihood of a `local_design`, with or without Jeffreys' penalty."""

    def __init__(self, design: Design, link: Link, width: int) -> None:
        """``width`` is about how many points there will be."""
        self.link, self.size = link, design.size
        # On little work, handing it to threads costs more than it saves.
        threaded = design.n_rows * width * (self.size + 20) > 6e6
        self._map: Any = thread_map if threaded else map
        self.pieces = [
            Block(Dense(part.x[rows]), part.successes[rows], part.failures[rows], offset[rows])
            for part in design.parts
            for offset in [np.asarray(part.offset)]
            for rows in chunks(len(offset), width, 2**15 if threaded else 2**14, 128)
        ]
        self._keeps_products = design.n_rows * self.size**2 // 2 <= _MAX_KEPT_PRODUCTS
        self._products: dict[int, Array] = {}

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        """The two columns of each pair, and the pair of each entry of a symmetric matrix."""
        first, second = np.nonzero(np.tri(self.size, dtype=bool).T)
        pair = np.empty((self.size, self.size), dtype=np.intp)
        pair[first, second] = pair[second, first] = np.arange(len(first))
        return first, second, pair

    def _column_products(self, k: int) -> Array:
        if k in self._products:
            return self._products[k]
        columns, end = self.pieces[k].z.toarray().T, 0
        products = np.empty((len(self._pairs[0]), columns.shape[1]))
        for j, column in enumerate(columns):
            start, end = end, end + self.size - j
            np.multiply(columns[j:], column, out=products[start:end])
        if self._keeps_products:
            self._products[k] = products
        return products

    def etas(self, piece: Block, points: Array) -> Array:
        """The linear predictor, with a row for each point."""
        eta = points @ piece.z.toarray().T
        eta += piece.offset
        return eta

    def values(self, points: Array) -> Array:
        """The log-likelihood at each point."""
        return add(
            self._map(
                lambda piece: loglik(piece, self.link.tails(self.etas(piece, points))), self.pieces
            )
        )

    def gradients(self, points: Array) -> Array:
        """The log-likelihood's gradient at each point."""

        def gradient(piece: Block) -> Array:
            return score(piece, self.link.tails(self.etas(piece, points))) @ piece.z.toarray()

        return add(self._map(gradient, self.pieces))

    def __call__(self, points: Array, jeffreys: bool) -> Points:
        first, second, pair = self._pairs

        def likelihood_terms(k: int) -> tuple[Array, Array, Array, list[Array]]:
            piece = self.pieces[k]
            eta = self.etas(piece, points)
            tails = self.link.tails(eta)
            w = expected_weights(piece, tails)
            return (
                loglik(piece, tails),
                score(piece, tails) @ piece.z.toarray(),
                w @ self._column_products(k).T,
                [w * log_weight_slope(self.link, eta, tails)] if jeffreys else [],
            )

        indices = range(len(self.pieces))
        values, gradients, packed, weight_slopes = add(self._map(likelihood_terms, indices))
        # LAPACK works in place on one triangle, for a third of the cost of NumPy's inverse.
        matrices, diagonals = np.take(packed, pair, axis=1), np.full(gradients.shape, np.nan)
        for matrix, diagonal in zip(matrices.transpose(0, 2, 1), diagonals, strict=True):
            if not lapack.dpotrf(matrix, 1, 0, 1)[1]:
                diagonal[:] = matrix.diagonal()
                lapack.dpotri(matrix, 1, 1)
        half_log_dets = np.log(diagonals).sum(axis=1)
        packed = np.take(matrices.reshape(len(points), -1), first * self.size + second, axis=1)
        packed[np.isnan(half_log_dets)] = np.nan
        inverses = np.take(packed, pair, axis=1, out=matrices, mode="clip")
        if not jeffreys:
            return Points(values, gradients, inverses)
        # An off-diagonal pair stands for two entries.
        packed *= 2 - (first == second)

        def penalty_gradient(k: int) -> Array:
            variances = packed @ self._column_products(k)
            variances *= weight_slopes[k]
            return variances @ self.pieces[k].z.toarray()

        gradients += add(self._map(penalty_gradient, indices)) / 2
        return Points(values + half_log_dets, gradients, inverses)
