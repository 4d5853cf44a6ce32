"""The terms of an additive model: each is a value at every node, and rows lie among the nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array
from ..weak_prior.scales import precisions
from .axes import Axis, Knots, Levels

# Of a plain column's slope, per standard deviation. It only shares a slope among aliased columns.
_PLAIN_VARIANCE = 1e4
# Effects with a standard deviation of about 0.2: the first step can go either way from here.
FIRST_LOG_VARIANCE = -3.5
# Lines and levels start all but unshrunk. Columns that matter only together, as two nearly equal
# ones do through their difference, would not be noticed from small variances.
_LOOSE = {"line": 2.0, "levels": -1.0}
# A pair keeps this many of its products. The rest have little prior variance.
_PRODUCTS = 56

type Strand = tuple[Any, Any, Any]
"""For each row: a node, the row's weight on it, and its weight on the next node."""


@dataclass(frozen=True, eq=False)
class Term:
    """A function of one column, or the part of a function of two that neither has alone."""

    inputs: tuple[int, ...]
    """Positions among the columns."""
    axes: tuple[Axis, ...]
    table: Array | None
    """From the coefficients to the values at the nodes; None stands for the identity."""
    spectra: dict[str, Array]
    """The prior variances of the coefficients, per unit of each variance that is estimated."""

    @classmethod
    def main(cls, column: int, axis: Axis) -> Term:
        return cls((column,), (axis,), *axis.basis())

    @classmethod
    def pair(cls, columns: Sequence[int], axes: Sequence[Axis]) -> Term:
        """A tensor product of the two columns' centred functions."""
        if isinstance(axes[1], Levels):
            # With the factor first, a row touches two neighbouring nodes rather than four.
            columns, axes = columns[::-1], axes[::-1]
        (first, one), (second, other) = (axis.margin() for axis in axes)
        table, spectrum = np.kron(first, second), np.kron(one, other)
        kept = np.argsort(spectrum, kind="stable")[::-1][: max(_PRODUCTS, 2 * len(one), len(other))]
        return cls(tuple(columns), tuple(axes), table[:, kept], {"pair": spectrum[kept]})

    @property
    def n_nodes(self) -> int:
        return len(self.axes[0].shares if self.table is None else self.table)

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return self.n_nodes if self.table is None else self.table.shape[1]

    @property
    def levels(self) -> int:
        """The number of coefficients if each is a level's own, and otherwise 0."""
        return self.width if self.table is None and self.axes else 0

    @property
    def jumps(self) -> bool:
        """Whether it is discontinuous in a number, or as good as."""
        return "step" in self.spectra or not (self.axes or isinstance(self, Plain))

    def fixed_variances(self, coefficients: Array) -> Array:
        """The part of each coefficient's prior variance that is not estimated."""
        return np.zeros(self.width)

    def count_strands(self, columns: Sequence[Any]) -> int:
        return 2 if len(self.axes) == 2 and isinstance(self.axes[0], Knots) else 1

    def strands(self, columns: Sequence[Any]) -> Iterator[Strand]:
        node, fraction = self.axes[-1].place(columns[self.inputs[-1]])
        if len(self.axes) == 1:
            yield node, 1 - fraction, fraction
            return
        height, width = (len(axis.shares) for axis in self.axes)
        row, upper = self.axes[0].place(columns[self.inputs[0]])
        for above, weight in enumerate([1 - upper, upper][: self.count_strands(columns)]):
            cell = np.minimum(row + above, height - 1) * width + node
            yield cell, weight * (1 - fraction), weight * fraction

    def at_nodes(self, coefficients: Array) -> Array:
        """The term's values, for a vector or a matrix of coefficients."""
        if self.table is not None:
            return self.table @ coefficients
        values = coefficients.copy()
        if self.axes and isinstance(axis := self.axes[0], Levels) and not axis.shares[-1]:
            # A new level lies about the average of the known ones.
            values[-1] += axis.known_shares @ coefficients
        return values


@dataclass(frozen=True, eq=False)
class Plain(Term):
    """Columns that enter as they are, from a CSR array. Each is a node."""

    centre: Array
    variances: Array
    steps: Array | None = None
    """Under the weak prior, what multiplies each coefficient to make it standard Cauchy."""
    start: Array | None = None
    """Coefficients to climb from, if zeros will not do."""

    @classmethod
    def of(cls, position: int, x: sparse.csr_array, shares: Array) -> Plain:
        means = shares @ x
        if 2 * x.nnz > x.shape[0] * x.shape[1]:
            centre, spread = means, shares @ (x.toarray() - means) ** 2
        else:
            centre, spread = 0 * means, shares @ x.power(2) - means**2
        varies = spread > (1e-12 * means) ** 2
        variances = varies * _PLAIN_VARIANCE / np.where(varies, spread, 1.0)
        return cls((position,), (), None, {}, centre, variances)

    @property
    def n_nodes(self) -> int:
        return len(self.centre)

    def fixed_variances(self, coefficients: Array) -> Array:
        if self.steps is None:
            return self.variances
        return 1 / (self.steps**2 * precisions(self.steps * coefficients))

    def count_strands(self, columns: Sequence[Any]) -> int:
        if self.centre.any():
            return self.n_nodes
        return max(int(np.diff(columns[self.inputs[0]].indptr).max()), 1)

    def strands(self, columns: Sequence[Any]) -> Iterator[Strand]:
        x = columns[self.inputs[0]]
        if self.centre.any():
            yield from ((j, values, 0.0) for j, values in enumerate((x.toarray() - self.centre).T))
            return
        indices, data = np.append(x.indices, 0), np.append(x.data, 0.0)
        for k in range(self.count_strands(columns)):
            entry = np.where(k < np.diff(x.indptr), x.indptr[:-1] + k, -1)
            yield indices[entry], data[entry], 0.0


class Intercept(Plain):
    """A column of ones, with a flat prior."""

    def __init__(self) -> None:
        super().__init__((), (), None, {}, np.zeros(1), np.array([np.inf]))

    def count_strands(self, columns: Sequence[Any]) -> int:
        return 1

    def strands(self, columns: Sequence[Any]) -> Iterator[Strand]:
        yield 0, 1.0, 0.0


class State(NamedTuple):
    """A term, and where its fit stands."""

    term: Term
    coefficients: Array
    log_variances: Array

    @classmethod
    def new(cls, term: Term, log_variance: float = FIRST_LOG_VARIANCE) -> State:
        logs = [_LOOSE.get(kind, log_variance) for kind in term.spectra]
        start = term.start if isinstance(term, Plain) else None
        return cls(term, np.zeros(term.width) if start is None else start, np.array(logs))


def log_bayes_factors(squares: Array, information: Array, variance: Array) -> Array:
    """Of a normal coefficient against zero, from its squared score."""
    signal = variance * information
    return (squares * variance / (1 + signal) - np.log1p(signal)) / 2


def spans(sizes: Sequence[int], start: int = 0) -> list[slice]:
    """Consecutive slices of the given sizes."""
    ends = np.cumsum([start, *sizes]).tolist()
    return list(map(slice, ends[:-1], ends[1:], strict=True))
