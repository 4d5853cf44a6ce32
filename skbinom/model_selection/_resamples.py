"""What the bootstrap draws: trials, rows or clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .._core.data.response import Response
from .._input.response import is_whole
from .._input.tables import take_rows, to_pandas
from .._resampling.draws import with_replacement
from .._resampling.trials import labelled, per_unit_weight
from .._typing import Array
from ._refits import Data


@dataclass(frozen=True)
class Resampler:
    """Draws the units that the model takes to be independent."""

    data: Data
    clusters: Array | None
    groups: dict[str, Array]
    """The codes of each column of random effects whose levels lie within the clusters."""
    balanced: bool
    whole_rows: bool

    @classmethod
    def of(cls, data: Data, estimator: Any, clusters: Array | None, balanced: bool) -> Resampler:
        """For the final estimator of the fit to all the data."""
        groups = _group_codes(estimator, data.X)
        if groups and clusters is None:
            clusters = _outermost(groups)
        if balanced and clusters is not None:
            raise ValueError(
                "Whole clusters cannot be drawn in equal class sizes. Drop balanced=True."
            )
        groups = {name: codes for name, codes in groups.items() if _is_nested(codes, clusters)}
        response = data.response
        whole_rows = (
            data.sampling
            or not (is_whole(response.successes) & is_whole(response.failures)).all()
            or (response.form != "labels" and _allows_overdispersion(estimator))
        )
        if balanced and whole_rows:
            raise ValueError(
                "balanced=True draws single trials, which these weights or this model do not take "
                "to be independent units. Drop it, or use whole weights and a binomial model."
            )
        return cls(data, clusters, groups, balanced, bool(whole_rows))

    def draw(self, rng: np.random.Generator) -> tuple[Array, Any, Response]:
        """Which rows of the data a resample has, and its table and response."""
        if self.clusters is not None:
            count = self.clusters.max() + 1
            repeats = np.bincount(rng.integers(count, size=count), minlength=count)[self.clusters]
            rows, response = self._repeated(repeats)
            copy = np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]
            labels = {k: codes[rows] + copy * len(codes) for k, codes in self.groups.items()}
            return rows, _relabelled(take_rows(self.data.X, rows), labels), response
        rows, response = self._draw_rows(rng) if self.whole_rows else self._draw_trials(rng)
        return rows, take_rows(self.data.X, rows), response

    @cached_property
    def unseen_groups(self) -> Any:
        """The table with groups that no resample has: clusters stand for others yet to come."""
        return _relabelled(self.data.X, {name: -1 - codes for name, codes in self.groups.items()})

    def with_coded_groups(self) -> Any:
        return _relabelled(self.data.X, self.groups)

    def _repeated(self, repeats: Array) -> tuple[Array, Response]:
        rows = np.arange(len(repeats)).repeat(repeats)
        return rows, self.data.response.take(rows)

    def _draw_rows(self, rng: np.random.Generator) -> tuple[Array, Response]:
        response, weights = self.data.response, self.data.response.frequency
        occupied = (response.trials > 0).astype(np.int64)
        if weights is None or self.data.sampling or not is_whole(weights).all():
            return self._repeated(with_replacement(occupied, int(occupied.sum()), rng))
        # A row stands for as many as its frequency, and each of those is drawn on its own.
        cells = occupied * np.rint(weights).astype(np.int64)
        drawn = with_replacement(cells, int(cells.sum()), rng)
        rows = np.flatnonzero(drawn)
        each, times = per_unit_weight(response, weights).take(rows), drawn[rows].astype(float)
        successes, failures = each.successes * times, each.failures * times
        return rows, Response(successes, failures, times, response.classes, response.form)

    @cached_property
    def _table(self) -> Array:
        response = self.data.response
        return np.rint(np.column_stack([response.failures, response.successes])).astype(np.int64)

    def _draw_trials(self, rng: np.random.Generator) -> tuple[Array, Response]:
        response, table = self.data.response, self._table
        if self.balanced:
            size = round(min(response.totals))
            drawn = np.column_stack([with_replacement(column, size, rng) for column in table.T])
        else:
            drawn = with_replacement(table, table.sum(), rng)
        repeats = drawn[:, 0] + drawn[:, 1]
        if response.form == "labels" and response.frequency is None:
            return self._repeated(repeats)
        rows = np.flatnonzero(repeats)
        if response.form == "labels":
            return rows, labelled(drawn[rows, 1] > 0, 1.0 * repeats[rows], response.classes)
        failures, successes = drawn[rows].T.astype(float)
        return rows, replace(
            response, stored_successes=successes, stored_failures=failures, frequency=None
        )


def _allows_overdispersion(estimator: Any) -> bool:
    """Whether the model takes the trials of a row to depend on each other."""
    record = getattr(estimator, "record_", None)
    is_scaled = getattr(estimator, "dispersion_", 1) != 1
    return record is not None and (record.quasi or is_scaled or record.method == "beta-binomial")


def _group_codes(estimator: Any, X: Any) -> dict[str, Array]:
    """The levels of the columns that define the model's random effects."""
    terms = getattr(getattr(estimator, "record_", None), "terms", None)
    if terms is None or not terms.random:
        return {}
    groups = (terms.arguments[group] for term in terms.random for group in term.groups)
    names = {name for group in groups for name in group.variables}
    frame = to_pandas(X)
    if absent := sorted(names.difference(frame.columns)):
        raise ValueError(
            f"The bootstrap must relabel the groups {absent}, which are not columns of X. Give "
            "them to the model as they are, under the names that they have in a data frame."
        )
    return {name: pd.factorize(frame[name], use_na_sentinel=False)[0] for name in sorted(names)}


def _is_nested(codes: Array, clusters: Any) -> bool:
    """Whether each level lies within one cluster."""
    home = np.empty(codes.max() + 1, dtype=clusters.dtype)
    home[codes] = clusters
    return bool((home[codes] == clusters).all())


def _outermost(groups: dict[str, Array]) -> Array:
    for codes in groups.values():
        if all(_is_nested(inner, codes) for inner in groups.values()):
            return codes
    raise ValueError(
        f"The rows share random effects, and none of the groups {list(groups)} holds all the "
        "others. Name the one to resample with cluster=."
    )


def _relabelled(X: Any, labels: dict[str, Array]) -> Any:
    if not labels:
        return X
    frame = nw.from_native(X, eager_only=True)
    frame, backend = nw.maybe_reset_index(frame), nw.get_native_namespace(frame)
    columns = (nw.new_series(name, values, backend=backend) for name, values in labels.items())
    return frame.with_columns(*columns).to_native()
