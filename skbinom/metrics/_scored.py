"""Outcomes paired with predicted probabilities, which is what every metric reads."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core.data.response import Response
from .._input.dask.partitions import refuse_dask
from .._input.response import check_length, read_response
from .._input.vectors import as_floats, read_vector, where
from .._typing import Array

# A probability of exactly 0 or 1 is taken as this far inside, as R and scikit-learn do.
EDGE = np.finfo(float).eps


class Scored(NamedTuple):
    """Rows that have trials, with the probability of the event in each."""

    successes: Array
    failures: Array
    p: Array
    single: bool = False
    """Whether every row is one trial."""

    @property
    def trials(self) -> Array:
        return self.successes + self.failures

    @property
    def n_trials(self) -> float:
        return len(self.p) if self.single else float(self.successes.sum() + self.failures.sum())

    def inside(self) -> tuple[Array, Array]:
        """``p`` and ``1 - p``, neither of them zero, so that a confident miss has a finite cost."""
        p, q = self.p, 1 - self.p
        return (p if p.all() else np.where(p, p, EDGE)), (q if q.all() else np.where(q, q, EDGE))

    def ordered(self) -> Scored:
        """The rows by ascending probability."""
        if self.single:
            # Non-negative floats sort as their bits do, and the sign bit leaves room for the
            # outcome. Sorting values is several times quicker than finding their order.
            keys = self.p.view(np.uint64) << np.uint64(1)
            keys |= self.successes > 0
            keys.sort()
            successes = (keys.astype(np.uint8) & 1).astype(float)
            keys >>= np.uint64(1)
            return Scored(successes, 1 - successes, keys.view(float), True)
        order = np.argsort(self.p)
        return Scored(self.successes[order], self.failures[order], self.p[order])

    def pooled(self) -> Scored:
        """One row for each distinct probability, in ascending order."""
        successes, failures, p, _ = self.ordered()
        if (changes := p[1:] != p[:-1]).all():
            return Scored(successes, failures, p)
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
        return Scored(
            np.add.reduceat(successes, starts), np.add.reduceat(failures, starts), p[starts]
        )


def read_probabilities(proba: Any, name: str = "proba") -> Array:
    values = as_floats(proba, name)
    if values.ndim == 2 and values.shape[1] == 2:
        raise ValueError(f"{name} has two columns. Pass the event's: predict_proba(X)[:, 1].")
    p = np.ascontiguousarray(read_vector(values, name))
    if p.size and not (p.min() >= 0 and p.max() <= 1):
        raise ValueError(
            f"{name} is NaN or outside [0, 1] {where(~((p >= 0) & (p <= 1)))}. Pass the "
            "probability of the event: predict_proba(X)[:, 1]."
        )
    return p


def read_scored(
    y: Any, proba: Any, sample_weight: Any, pos_label: Any = None, classes: Array | None = None
) -> Scored:
    return pair(read_response(y, sample_weight, classes=classes, pos_label=pos_label), proba)


def pair(response: Response, proba: Any) -> Scored:
    refuse_dask(proba, "proba")
    p = read_probabilities(proba)
    check_length(response, len(p), "proba")
    rows = slice(None) if response.occupied is None else response.occupied
    single = response.form == "labels" and response.frequency is None
    return Scored(response.successes[rows], response.failures[rows], p[rows], single)


def require_both_outcomes(scored: Scored) -> None:
    if not (scored.successes.any() and scored.failures.any()):
        raise ValueError("y has only one outcome. Pass data with both events and non-events.")
