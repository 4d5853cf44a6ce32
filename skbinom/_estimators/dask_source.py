"""The training data of a fit on Dask, learnt in one pass over ``y`` and one over everything."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.data.basis import Basis
from .._core.data.design import Design, Part, add, join
from .._core.data.distributed import DaskDesign, Partitions
from .._core.data.pilot import pilot_size, sampler
from .._core.threads import numerics
from .._input.dask.partitions import compute_each, partitions
from .._input.dask.response import DaskResponse, can_count_rows, read_coding, response_partitions
from .._input.dask.table import PartitionReader, header
from .._input.features import check_finite
from .._input.response import check_both_labels
from .._typing import Array
from ..formula._terms import Terms
from .training import (
    TrainingOutline,
    check_offset,
    class_weights,
    column_means,
    column_sums,
    offset_sums,
)

# The most cells that the pilot sample brings to the client: 32 MB.
_MAX_PILOT_CELLS = 4_000_000
# Larger sums of squares may be about to overflow.
_LARGEST_SUM = 1e290

type Extra = Callable[[Part], Any]


class Survey(NamedTuple):
    """What the first read of the rows adds up."""

    n_rows: int
    totals: Array
    squares: Array
    moment_sums: Array
    column_sums: Array
    offset_sums: Any
    sample: list[Part]
    extras: list[Any]
    """For each partition, the sum of what the caller asked for besides."""
    n_observations: float = 0.0
    log_binomial_coefficients: float = 0.0


@dataclass(frozen=True)
class DaskSource:
    """Partitions of ``(X, y, sample_weight)`` of which only the response has been read."""

    partitions: list[tuple]
    terms: Terms
    reader: PartitionReader

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        formula: str | None,
        fit_intercept: bool,
        offset: Any,
        class_weight: Any,
        weight_type: str,
    ) -> DaskSource:
        if formula is not None:
            raise TypeError(
                "formula= does not run on Dask, since its knots, centres and levels need all the "
                "rows at once. Make the columns with Dask's assign and get_dummies, or pass "
                "X.compute()."
            )
        terms, _ = Terms.learn(header(X), intercept=bool(fit_intercept), offset=offset)
        rows, responses = partitions(X, y, sample_weight), response_partitions(X, y, sample_weight)
        coding = read_coding(responses, np.empty(0), None, weight_type)
        if weight_type == "auto" and not can_count_rows(coding, rows):
            coding = read_coding(responses, np.empty(0), None, "sampling")._replace(overruled=True)
        check_both_labels(response := DaskResponse(coding))
        weights = class_weights(class_weight, response)
        return cls(rows, terms, PartitionReader(coding, terms.offset, weights))

    @property
    def basis(self) -> Basis:
        return Basis.without(self.terms.offset, self.terms.width, self.terms.intercept)

    def survey(self, some: slice = slice(None), extra: Extra | None = None) -> Survey | None:
        """Read and check some of the partitions; None if they have no trials."""
        coding, rows = self.reader.coding, self.partitions[some]
        n_rows, with_events = (
            n * len(rows) // len(self.partitions) for n in (coding.n_rows, coding.with_events)
        )
        target = min(pilot_size(n_rows, self.basis.size), _MAX_PILOT_CELLS // self.terms.width)
        sample = sampler(n_rows, with_events, target)
        found = compute_each(partial(_survey, self.reader, self.basis, sample, extra), rows)
        return Survey(*add(found)) if found else None

    def design(self, survey: Survey, some: slice = slice(None)) -> Design:
        """Of the partitions that were surveyed."""
        pilot = Design(join(survey.sample), self.basis)
        rows = Partitions(
            self.partitions[some],
            self.reader.parts,
            survey.n_rows,
            pilot.has_offset,
            pilot.is_sparse,
        )
        design = DaskDesign(rows, self.basis, tuple(survey.totals.tolist()), pilot)
        design.lengths, design.moment_sums = np.sqrt(survey.squares), survey.moment_sums
        return design

    def training(self, survey: Survey) -> TrainingOutline:
        """From the survey of every partition."""
        terms, reader = self.terms, self.reader
        if terms.offset is not None:
            check_offset(survey.offset_sums, terms.names[terms.offset])
        response = DaskResponse(
            reader.coding, survey.n_observations, survey.log_binomial_coefficients
        )
        means = column_means(survey.column_sums, terms, response)
        return TrainingOutline(terms, response, self.design(survey), reader.class_weights, means)


def _survey(
    reader: PartitionReader,
    basis: Basis,
    sample: Callable[[Part], list[Part]],
    extra: Extra | None,
    *partition: Any,
) -> Survey | None:
    features, response, parts = reader.read(*partition)

    def sums(part: Part) -> Survey:
        block = part.load(basis)
        return Survey(
            len(part.successes),
            np.array(part.totals()),
            block.z.squares(),
            block.moment_sums(),
            column_sums(block, reader.class_weights),
            0.0 if part.offset is None else offset_sums(part),
            sample(part),
            [extra(part)] if extra else [],
        )

    with numerics(threads=False):
        found = Survey(*add(map(sums, parts))) if parts else None
        is_finite = found and found.squares.sum() + np.sum(found.offset_sums) < _LARGEST_SUM
        if not is_finite or response.occupied is not None:
            check_finite(features)
    return found and found._replace(
        extras=[add(found.extras)] if extra else [],
        n_observations=response.n_observations,
        log_binomial_coefficients=response.log_binomial_coefficients(),
    )
