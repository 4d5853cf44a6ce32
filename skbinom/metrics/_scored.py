"""Outcomes paired with predicted probabilities, which is what every metric reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.data.response import Response
from .._input.dask.partitions import refuse_dask
from .._input.response import check_length, event_label, read_response
from .._input.vectors import as_floats, read_vector, where
from .._input.weight_guess import are_in_doubt, judged
from .._typing import Array

# A probability of exactly 0 or 1 is taken as this far inside, as R and scikit-learn do.
EDGE = np.finfo(float).eps


@dataclass(frozen=True)
class Scored:
    """Rows that have trials, with the probability of the event in each."""

    stored_successes: Array
    """In any type of number, as in `Response`."""
    stored_failures: Array
    p: Array
    single: bool = False
    """Whether every row is one trial."""
    sampling_weights: Array | None = None
    """If there are any, the counts are already multiplied by them."""
    event: str = "success"
    """What tables and plots call the event."""

    @cached_property
    def successes(self) -> Array:
        return np.asarray(self.stored_successes, dtype=float)

    @cached_property
    def failures(self) -> Array:
        return np.asarray(self.stored_failures, dtype=float)

    @cached_property
    def trials(self) -> Array:
        return self.successes + self.failures

    @property
    def n_trials(self) -> float:
        return len(self.p) if self.single else float(self.successes.sum() + self.failures.sum())

    @property
    def heading(self) -> str:
        return f"Event: {self.event}"

    def inside(self) -> tuple[Array, Array]:
        """``p`` and ``1 - p``, neither of them zero, so that a confident miss has a finite cost."""
        p, q = self.p, 1 - self.p
        return (p if p.all() else np.where(p, p, EDGE)), (q if q.all() else np.where(q, q, EDGE))

    def squares(self, of_success: Any, of_failure: Any) -> Array:
        """By row, the sum of squares over independent units, given what each outcome contributes.

        The units are single trials, or with sampling weights the rows, as in a survey.
        """
        if self.sampling_weights is None:
            return self.successes * of_success**2 + self.failures * of_failure**2
        return (self.successes * of_success + self.failures * of_failure) ** 2

    def ordered(self) -> Scored:
        """The rows by ascending probability."""
        if self.single:
            # Non-negative floats sort as their bits do, and the sign bit leaves room for the
            # outcome. Sorting values is several times quicker than finding their order.
            keys = self.p.view(np.uint64) << np.uint64(1)
            keys |= self.stored_successes > 0
            keys.sort()
            successes = keys.astype(np.uint8) & 1
            keys >>= np.uint64(1)
            return Scored(successes, 1 - successes, keys.view(float), True, None, self.event)
        order = np.argsort(self.p)
        weights = None if self.sampling_weights is None else self.sampling_weights[order]
        successes, failures = self.successes[order], self.failures[order]
        return Scored(successes, failures, self.p[order], False, weights, self.event)

    def pooled(self) -> tuple[Array, Array, Array]:
        """The successes and failures at each distinct probability, and those in ascending order."""
        rows = self.ordered()
        successes, failures, p = rows.successes, rows.failures, rows.p
        if (changes := p[1:] != p[:-1]).all():
            return successes, failures, p
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
        return np.add.reduceat(successes, starts), np.add.reduceat(failures, starts), p[starts]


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
    y: Any,
    proba: Any,
    sample_weight: Any,
    pos_label: Any = None,
    classes: Array | None = None,
    weight_type: str = "frequency",
) -> Scored:
    response = read_response(
        y, sample_weight, classes=classes, pos_label=pos_label, weight_type=weight_type
    )
    if weight_type == "auto" and are_in_doubt(response):
        check_length(response, len(p := read_probabilities(proba)), "proba")
        response = judged(response, np.unique(p, return_inverse=True)[1])
    return pair(response, proba, event_name(response, classes, pos_label))


def event_name(response: Response, classes: Array | None = None, pos_label: Any = None) -> str:
    if response.form != "labels":
        return "success"
    return str(event_label(response.classes, classes, pos_label))


def pair(response: Response, proba: Any, event: str = "success") -> Scored:
    refuse_dask(proba, "proba")
    p = read_probabilities(proba)
    check_length(response, len(p), "proba")
    rows = slice(None) if response.occupied is None else response.occupied
    single = response.form == "labels" and response.frequency is None
    weights = response.frequency if response.sampling else None
    weights = None if weights is None else weights[rows]
    successes, failures = response.stored_successes[rows], response.stored_failures[rows]
    return Scored(successes, failures, p[rows], single, weights, event)


def require_both_outcomes(scored: Scored) -> None:
    if not (scored.stored_successes.any() and scored.stored_failures.any()):
        raise ValueError("y has only one outcome. Pass data with both events and non-events.")
