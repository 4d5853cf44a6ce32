"""Terms smoothed on some rows, from wherever an earlier fit left them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..linalg.matrix import Matrix
from ..model.family import Family
from .matrix import Interpolation
from .smoothing import Prior, Smoothed, smooth
from .terms import Plain, Term

# Effects with a standard deviation of about 0.2: the first step can go either way from here.
FIRST_LOG_VARIANCE = -3.5
# Lines and levels start all but unshrunk. Columns that matter only together, as two nearly equal
# ones do through their difference, would not be noticed from small variances.
_LOOSE = {"line": 2.0, "levels": -1.0}


class Data(NamedTuple):
    columns: Sequence[Any]
    """Floats for a number, codes for a factor, and a CSR array for a `Plain` term."""
    successes: Array
    failures: Array
    offset: Array | None

    def take(self, rows: Array) -> Data:
        offset = None if self.offset is None else self.offset[rows]
        columns = [column[rows] for column in self.columns]
        return Data(columns, self.successes[rows], self.failures[rows], offset)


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


class Stage:
    """Terms, smoothed on some rows. The first is the intercept."""

    def __init__(self, family: Family, data: Data, states: Sequence[State]) -> None:
        self.family, self.data, self.terms = family, data, [state.term for state in states]
        self.z = Interpolation(self.terms, data.columns, len(data.successes))
        # A fit needs only the products that an Interpolation has.
        self.block = Block(cast(Matrix, self.z), data.successes, data.failures, data.offset)
        coefficients, log_variances = (np.concatenate([s[k] for s in states]) for k in (1, 2))
        prior = Prior(self.terms)
        self.fit: Smoothed = smooth(family, self.block, prior, coefficients, log_variances)

    def states(self) -> list[State]:
        working = self.fit.working
        return [
            State(term, self.fit.coefficients[at], working.log_variances[own])
            for term, at, own in zip(self.terms, self.z.slices, working.prior.slices, strict=True)
        ]
