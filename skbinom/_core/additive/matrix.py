"""The model matrix of an additive model, which is never formed.

It is ``B T``, where ``B`` places each row among the nodes and ``T`` holds the terms' tables. A row
of ``B`` has two entries to a curve, however many knots that has, so a Gram matrix costs about as
much as one for straight lines.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..._typing import Array
from ..linalg.arrow import Arrow
from ..linalg.matrix import chunks
from ..linalg.stacked import WIDE_FACTOR
from ..threads import thread_map
from .terms import Term, spans

# The rows that a thread takes at a time. Each such part has a Gram matrix of its own.
_PART = 2**16


def compiled_loops() -> Any:
    # Loading Numba takes longer than importing all of skbinom, so it waits for the first fit.
    from . import loops

    return loops


class Interpolation:
    """Terms at the rows of some columns, with the products that a fit needs."""

    def __init__(self, terms: Sequence[Term], columns: Sequence[Any], n_rows: int) -> None:
        self.terms, self.shape = terms, (n_rows, sum(term.width for term in terms))
        self.slices = spans([term.width for term in terms])
        """Each term's coefficients."""
        levels = [term.levels for term in terms]
        self.wide = int(np.argmax(levels)) if max(levels) >= WIDE_FACTOR else None
        """The factor that `curvature` keeps as a diagonal, if any."""
        narrow = [k for k in range(len(terms)) if k != self.wide]
        self.groups = [
            Group([terms[k] for k in group], [self.slices[k] for k in group], columns, n_rows)
            for group in ([narrow] if self.wide is None else [narrow, [self.wide]])
        ]

    def times(self, b: Array) -> Array:
        return reduce(np.add, (group.times(b[group.positions]) for group in self.groups))

    def project(self, u: Array) -> Array:
        whole = np.empty(self.shape[1])
        for group in self.groups:
            whole[group.positions] = group.project(u)
        return whole

    def curvature(self, w: Array) -> Any:
        """``Z' diag(w) Z``, as an `Arrow` if a factor is wide."""
        narrow = self.groups[0]
        if self.wide is None:
            return narrow.cross(narrow, w)
        wide = self.groups[1]
        blocks = wide.project(w), wide.cross(narrow, w), narrow.cross(narrow, w)
        return Arrow(wide.positions, narrow.positions, *blocks)

    def cross(self, other: Group, w: Array) -> Array:
        """``Z' diag(w) other``."""
        whole = np.empty((self.shape[1], len(other.positions)))
        for group in self.groups:
            whole[group.positions] = group.cross(other, w)
        return whole


class Group:
    """Terms whose strands are stored together, in single precision to halve their memory."""

    def __init__(
        self, terms: Sequence[Term], slices: Sequence[slice], columns: Sequence[Any], n_rows: int
    ) -> None:
        self.terms, self.n_rows = terms, n_rows
        self.positions = np.r_[tuple(slices)]
        """Of its coefficients, among all."""
        self.slices = spans([term.width for term in terms])
        self.nodes = spans([term.n_nodes for term in terms])
        # A row on the last node adds its weight of zero to one more.
        self.n_nodes = self.nodes[-1].stop + 1
        self.owned = spans([term.count_strands(columns) for term in terms])
        """Each term's strands."""
        nodes = np.empty(
            (self.owned[-1].stop, n_rows), np.uint16 if self.n_nodes < 2**16 else np.uint32
        )
        # Weights that are 0 or 1 in every row, as a factor's are, share the first two rows.
        places, size = np.empty((len(nodes), 2), np.intp), 2
        first = [column[:1] for column in columns]
        for term, own in zip(terms, self.owned, strict=True):
            for side, weight in enumerate(next(term.strands(first))[1:]):
                count = (own.stop - own.start) * np.ndim(weight)
                places[own, side] = range(size, size + count) if count else weight
                size += count
        weights = np.empty((size, n_rows), np.float32)
        weights[0], weights[1] = 0, 1
        self.strands = nodes, weights, places

        def fill(k: int) -> None:
            for s, (node, *pair) in enumerate(terms[k].strands(columns), self.owned[k].start):
                nodes[s] = node
                nodes[s] += self.nodes[k].start
                weights[places[s, 0]], weights[places[s, 1]] = pair

        self.parts = chunks(n_rows, 1, _PART)
        list(thread_map(fill, range(len(terms)), work=nodes.size))

    def times(self, b: Array, term: int | None = None) -> Array:
        """``Z b``, or one term's share of it."""
        values, out = np.zeros(self.n_nodes), np.zeros(self.n_rows)
        for k in range(len(self.terms)) if term is None else [term]:
            table, part = self.terms[k].table, b[self.slices[k]]
            values[self.nodes[k]] = part if table is None else table @ part
        nodes, weights, places = self.strands
        own = slice(None) if term is None else self.owned[term]
        strands = nodes[own], weights, places[own]

        def fill(rows: slice) -> None:
            compiled_loops().add_values(strands, rows.start, values, out[rows])

        list(thread_map(fill, self.parts))
        return out

    def node_sums(self, u: Array) -> Array:
        """``B' u``."""

        def sums(rows: slice) -> Array:
            compiled_loops().add_sums(
                self.strands, rows.start, u[rows], out := np.zeros(self.n_nodes)
            )
            return out

        return reduce(np.add, thread_map(sums, self.parts))

    def project(self, u: Array) -> Array:
        return self._from_nodes(self.node_sums(u))

    def cross(self, other: Group, w: Array) -> Array:
        """``Z' diag(w) other``. The weights may have either sign."""
        shape, same = (self.n_nodes, other.n_nodes), other is self

        def products(rows: slice) -> Array:
            out = np.zeros(shape)
            compiled_loops().add_products(
                self.strands, other.strands, same, rows.start, w[rows], out
            )
            return out

        # A part must be more work than clearing its result.
        pairs = len(self.strands[0]) * len(other.strands[0])
        parts = chunks(self.n_rows, 1, max(_PART, 8 * shape[0] * shape[1] // pairs))
        total = reduce(np.ndarray.__iadd__, thread_map(products, parts))
        product = other._from_nodes(self._from_nodes(total).T).T
        return product + product.T if same else product

    def _from_nodes(self, sums: Array) -> Array:
        """``T' sums``."""
        out = np.empty((len(self.positions), *sums.shape[1:]))
        for term, nodes, own in zip(self.terms, self.nodes, self.slices, strict=True):
            out[own] = sums[nodes] if term.table is None else term.table.T @ sums[nodes]
        return out
