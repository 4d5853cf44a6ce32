"""A likelihood at many points at once, for profiles, samplers and the search among maxima."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..data.design import Block, add
from ..linalg.matrix import chunks
from ..linalg.stored import as_matrix
from ..model.family import Family, Rows
from ..model.jeffreys import coupling, penalized_score, penalized_weights
from ..optimize.objective import Need
from ..threads import thread_map
from .local import LocalRows
from .pairs import inverse_roots, pairs_of

# The rows are taken in runs with about this many values of eta, whose temporaries stay in cache,
# but with enough rows for a matrix product to reach its full speed.
_RUN_VALUES, _LEAST_ROWS = 2**15, 128
# The most products of pairs of columns that are kept between calls: 32 MB.
_MAX_KEPT_PRODUCTS = 4_000_000


class Points(NamedTuple):
    """An objective at each row of a matrix of points. All is NaN where it is not defined."""

    values: Array
    gradients: Array
    inverses: Any = None
    """Of the information, or of the curvature where that was needed; NaN unless it is positive
    definite."""


class Batch:
    """Evaluates a likelihood, with or without Jeffreys' penalty, in local coordinates.

    On sparse rows it gives only the plain likelihood's values and gradients.
    """

    def __init__(self, rows: LocalRows, family: Family, width: int, jeffreys: bool = False) -> None:
        """``width`` is about how many points there will be."""
        design, self.axes = rows
        self.family, self.jeffreys, self.size = family, jeffreys, design.size
        self.runs = [
            Block(as_matrix(part.x[some]), part.successes[some], part.failures[some], offset[some])
            for part in design.parts
            for offset in [np.asarray(part.offset)]
            for some in chunks(len(offset), width, _RUN_VALUES, _LEAST_ROWS)
        ]
        self._n_rows = design.n_rows

    def _sum(self, function: Callable[[int], Any], points: Array) -> Any:
        """Of a function's results for the number of each run."""
        if len(self.runs) == 1:
            return function(0)
        return add(thread_map(function, range(len(self.runs)), self._n_rows * points.size))

    def _own(self, points: Array) -> Array:
        """The points as columns, in the coordinates of the rows."""
        return points.T if self.axes is None else self.axes @ points.T

    def _local(self, gradients: Array) -> Array:
        """The transpose of `_own`."""
        return gradients.T if self.axes is None else gradients.T @ self.axes

    def _rows(self, k: int, columns: Array) -> Rows:
        eta = self.runs[k].z.times(columns).T
        eta += self.runs[k].offset
        return self.family.at(self.runs[k], eta)

    def _project(self, k: int, by_row: Array) -> Array:
        return self.runs[k].z.project(by_row.T)

    def values(self, points: Array) -> Array:
        """The plain log-likelihood alone."""
        columns = self._own(points)
        return self._sum(lambda k: self._rows(k, columns).value, points)

    def gradients(self, points: Array) -> Array:
        """The plain log-likelihood's gradient alone."""
        columns = self._own(points)
        return self._local(
            self._sum(lambda k: self._project(k, self._rows(k, columns).score), points)
        )

    def cubic_gradients(self, points: Array) -> Array:
        """The gradient of the cubic term in the log-likelihood's series about the origin."""
        columns = self._own(points)

        def term(k: int) -> Array:
            run = self.runs[k]
            squares = np.square(run.z.times(columns).T)
            squares *= self.family.at(run, np.asarray(run.offset)).weight_slope
            return self._project(k, squares)

        return self._local(self._sum(term, points)) / -2

    def __call__(self, points: Array, need: Need) -> Points:
        """The objective. Under Jeffreys' penalty, the inverses are always the information's."""
        if self.jeffreys:
            return self._penalized(points)[0]
        columns = self._own(points)

        def terms(k: int) -> tuple[Array, Array, Array | None]:
            rows, sums = self._rows(k, columns), None
            if need is not Need.GRADIENT:
                sums = self._gram(k, rows.weights if need is Need.CURVATURE else rows.information)
            return rows.value, self._project(k, rows.score), sums

        values, gradients, sums = self._sum(terms, points)
        roots = None if sums is None else inverse_roots(pairs_of(self.size).unpacked(sums))
        return Points(values, self._local(gradients), None if roots is None else roots @ roots.mT)

    def with_curvatures(self, points: Array) -> tuple[Array, Array, Array]:
        """Values, gradients and curvatures, on a design of one run."""
        (run,), pairs = self.runs, pairs_of(self.size)
        if not self.jeffreys:
            rows = self._rows(0, points.T)
            curvatures = pairs.unpacked(self._gram(0, rows.weights))
            return rows.value, self._project(0, rows.score).T, curvatures
        found, (rows,), (h,), roots = self._penalized(points, keep_all=True)
        curvatures = pairs.unpacked(self._gram(0, penalized_weights(rows, h)))
        z = run.z.toarray()
        q = z @ roots * np.sqrt(rows.information)[..., None]
        curvatures -= coupling(q, z * rows.log_information_slope[..., None])
        return found.values, found.gradients, curvatures

    def _penalized(
        self, points: Array, keep_all: bool = False
    ) -> tuple[Points, list[Rows], list[Array], Array]:
        """The penalised objective, the runs' rows and leverages, and the inverse roots."""
        pairs = pairs_of(self.size)

        def likelihood_terms(k: int) -> tuple[Array, Array, list[Rows]]:
            rows = self._rows(k, points.T)
            kept = rows if keep_all else _for_the_score(rows)
            return rows.value, self._gram(k, rows.information), [kept]

        values, sums, kept = self._sum(likelihood_terms, points)
        roots = inverse_roots(pairs.unpacked(sums))
        inverses = roots @ roots.mT
        coefficients = pairs.coefficients(inverses)

        def penalized_terms(k: int) -> tuple[Array, list[Array]]:
            h = coefficients @ self._products(k)
            h *= kept[k].information
            return self._project(k, penalized_score(kept[k], h)), [h] * keep_all

        gradients, leverages = self._sum(penalized_terms, points)
        values = values - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        return Points(values, gradients.T, inverses), kept, leverages, roots

    def _gram(self, k: int, weights: Array) -> Array:
        return weights @ self._products(k).T

    def _products(self, k: int) -> Array:
        if self._kept_products:
            return self._kept_products[k]
        return pairs_of(self.size).products(self.runs[k].z.toarray())

    @cached_property
    def _kept_products(self) -> list[Array]:
        pairs = pairs_of(self.size)
        fits = self._n_rows * len(pairs.cells) <= _MAX_KEPT_PRODUCTS
        return [pairs.products(run.z.toarray()) for run in self.runs] if fits else []


def _for_the_score(rows: Rows) -> Rows:
    """Only the fields that the penalised score needs, so that the others can be freed."""
    kept = Rows()
    kept.score, kept.information = rows.score, rows.information
    kept.log_information_slope = rows.log_information_slope
    return kept
