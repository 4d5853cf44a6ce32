"""The training data of a fit on Dask, learnt in one pass over ``y`` and one over everything."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..._core.data.basis import Basis
from ..._core.data.design import Design, Part, add, join, parts_of
from ..._core.data.distributed import DaskDesign
from ..._core.data.pilot import pilot_size, sampler
from ..._core.data.response import Response
from ..._core.fitting.scout import Scout
from ..._core.threads import numerics
from ..._typing import Array
from ...links import Link
from ..features import Features, check_finite, column_names, offset_column, read_features
from ..response import check_both_labels, check_length, check_trials
from ..training import Training, check_offset, class_weights, offset_sums
from .partitions import compute_each, partitions
from .response import Coding, read_coding, response_partitions

# The most cells that the pilot sample brings to the client: 32 MB.
_MAX_PILOT_CELLS = 4_000_000
# A scout reads one partition in this many, twice, if that gives it two or more.
_SCOUT_STRIDE = 12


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


class _Survey(NamedTuple):
    """What the first read of the rows adds up."""

    n_rows: int
    totals: Array
    n_observations: float
    constant: float
    squares: Array
    moment_sums: Array
    offset_sums: Any
    sample: list[Part]
    gradient: Any
    curvature: Any


@dataclass(frozen=True)
class _Reader:
    coding: Coding
    basis: Basis
    offset: int | None
    weights: tuple[float, float] | None

    def read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Features, Response, list[Part]]:
        features, response = read_features(X), self.coding.read(y, sample_weight)
        check_length(response, features.x.shape[0], "a partition of X")
        return features, response, parts_of(features.x, response, self.offset, self.weights)

    def parts(self, X: Any, y: Any, sample_weight: Any) -> list[Part]:
        return self.read(X, y, sample_weight)[2] if X.shape[0] else []

    def survey(
        self, rows: list[tuple], width: int, share: float = 1.0, scout: Scout | None = None
    ) -> _Survey | None:
        """Check some partitions, which hold about that share of the rows; None if all are empty."""
        n_rows, with_events = (
            int(share * n) for n in (self.coding.n_rows, self.coding.with_events)
        )
        target = min(pilot_size(n_rows, self.basis.size), _MAX_PILOT_CELLS // width)
        sample = sampler(n_rows, with_events, target)
        found = compute_each(partial(self._survey_partition, sample, scout), rows)
        return _Survey(*add(found)) if found else None

    def _survey_partition(self, sample: Any, scout: Scout | None, *partition: Any) -> Any:
        features, response, parts = self.read(*partition)

        def sums(part: Part) -> _Survey:
            block = part.load(self.basis)
            return _Survey(
                len(part.successes),
                np.array(part.totals()),
                0.0,
                0.0,
                block.z.squares(),
                block.moment_sums(),
                0.0 if part.offset is None else offset_sums(part),
                sample(part),
                *(scout.derivatives(part) if scout else (None, None)),
            )

        with numerics(threads=False):
            found = _Survey(*add(map(sums, parts))) if parts else None
            finite = found and found.squares.sum() + np.sum(found.offset_sums) < 1e290
            if not finite or response.occupied is not None:
                check_finite(features)
        return found and found._replace(
            n_observations=response.n_observations, constant=response.log_binomial_coefficients()
        )

    def design(self, rows: list[tuple], survey: _Survey) -> Design:
        pilot = Design(join(survey.sample), self.basis)
        design = DaskDesign(rows, self.parts, pilot, survey.n_rows)
        design.totals = tuple(survey.totals.tolist())
        design.lengths, design.moment_sums = np.sqrt(survey.squares), survey.moment_sums
        return design

    def scout(self, rows: list[tuple], width: int, link: Link) -> Scout | None:
        few = rows[_SCOUT_STRIDE // 2 :: _SCOUT_STRIDE]
        survey = self.survey(few, width, len(few) / len(rows)) if len(few) > 1 else None
        return survey and Scout.of(self.design(few, survey), link)


def read_dask_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    fit_intercept: bool = True,
    offset: Any = None,
    class_weight: Any = None,
    link: Link | None = None,
) -> Training:
    """Given the ``link`` of a likelihood to be climbed, the pass may also take the first step."""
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
    column, weights = offset_column(offset, features, header), class_weights(class_weight, response)
    reader = _Reader(coding, Basis.without(column, width, bool(fit_intercept)), column, weights)
    scout = None if link is None else reader.scout(rows, width, link)
    survey = cast(_Survey, reader.survey(rows, width, scout=scout))
    if column is not None:
        check_offset(survey.offset_sums, features.label(column))

    totals.n_observations, totals.constant = survey.n_observations, survey.constant
    design = reader.design(rows, survey)
    if scout:
        design.guess = scout.guess(survey.gradient, survey.curvature, width)
    return Training(features, response, design, column, weights)
