"""The training data of a fit on Dask, learnt in two passes: one over ``y``, and one over all."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import dask
import numpy as np
import pandas as pd

from .._core.basis import Basis
from .._core.design import Design, Part, add, join, parts_of
from .._core.distributed import DaskDesign
from .._core.pilot import pilot_size, sampler
from .._core.response import Response
from .._core.threads import numerics
from .._typing import Array
from .dask_response import Coding, read_coding, response_partitions
from .features import Features, check_finite, column_names, offset_column, read_features
from .partitions import compute_each, partitions
from .response import check_both_labels, check_length, check_trials
from .training import Training, check_offset, class_weights, offset_sums

# The most cells that the pilot sample brings to the client: 32 MB.
_MAX_PILOT_CELLS = 4_000_000


@dataclass
class _Totals:
    """The part of a `Response` that a fit reports."""

    form: str
    classes: Array
    totals: tuple[float, float]
    n_observations: float = 0.0
    constant: float = 0.0

    def log_binomial_coefficients(self) -> float:
        return self.constant


@dataclass(frozen=True)
class _Reader:
    coding: Coding
    offset: int | None
    weights: tuple[float, float] | None

    def read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Features, Response, list[Part]]:
        features, response = read_features(X), self.coding.read(y, sample_weight)
        check_length(response, features.x.shape[0], "a partition of X")
        return features, response, parts_of(features.x, response, self.offset, self.weights)

    def parts(self, X: Any, y: Any, sample_weight: Any) -> list[Part]:
        return self.read(X, y, sample_weight)[2] if X.shape[0] else []

    def survey(self, basis: Basis, sample: Any, X: Any, y: Any, sample_weight: Any) -> Any:
        """Check a partition, and sum all that the fit needs before its first step."""
        features, response, parts = self.read(X, y, sample_weight)

        def sums(part: Part) -> tuple[Any, ...]:
            block = part.load(basis)
            offset = 0.0 if part.offset is None else offset_sums(part)
            return block.z.squares(), block.moment_sums(), offset, sample(part)

        with numerics(threads=False):
            found = add(map(sums, parts)) if parts else None
            if (
                not (found and np.sum(found[0]) + np.sum(found[2]) < 1e290)
                or response.occupied is not None
            ):
                check_finite(features)
        return found and (response.n_observations, response.log_binomial_coefficients(), *found)


def read_dask_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    fit_intercept: bool = True,
    offset: Any = None,
    class_weight: Any = None,
) -> Training:
    if X.ndim != 2:
        raise ValueError("Expected a 2D Dask array or a Dask frame. Reshape your data.")
    rows = partitions(X, y, sample_weight)
    coding = read_coding(response_partitions(X, y, sample_weight), np.empty(0), None)
    totals = _Totals(coding.form, coding.classes, coding.totals)
    response = cast(Response, totals)
    check_trials(coding.totals)
    check_both_labels(response)

    header = pd.DataFrame(columns=X.columns) if hasattr(X, "columns") else None
    width = X.shape[1] if header is None else header.shape[1]
    names = None if header is None else column_names(header)
    features = Features(SimpleNamespace(shape=(coding.n_rows, width)), names)
    reader = _Reader(
        coding, offset_column(offset, features, header), class_weights(class_weight, response)
    )
    basis = Basis.without(reader.offset, width, bool(fit_intercept))
    target = min(pilot_size(coding.n_rows, basis.size), _MAX_PILOT_CELLS // width)
    survey = partial(reader.survey, basis, sampler(coding.n_rows, coding.with_events, target))
    totals.n_observations, totals.constant, squares, moment_sums, offsets, sample = add(
        compute_each(survey, rows)
    )
    if reader.offset is not None:
        check_offset(offsets, features.label(reader.offset))

    lazy_parts = [dask.delayed(reader.parts)(*row) for row in rows]
    design = DaskDesign(lazy_parts, Design(join(sample), basis), coding.n_rows)
    failure_weight, success_weight = reader.weights or (1, 1)
    design.totals = (success_weight * coding.totals[0], failure_weight * coding.totals[1])
    design.lengths, design.moment_sums = np.sqrt(squares), moment_sums
    return Training(features, response, design, reader.offset, reader.weights)
