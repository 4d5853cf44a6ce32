"""The one form that labels, proportions and counts are all reduced to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from scipy import special

from ..._typing import Array

WeightType = Literal["frequency", "sampling"]


class ResponseTotals(Protocol):
    """What a fit reports of its response, whose rows need not be in memory."""

    @property
    def form(self) -> str: ...
    @property
    def classes(self) -> Array: ...
    @property
    def totals(self) -> tuple[float, float]: ...
    @property
    def n_observations(self) -> float: ...
    @property
    def sampling(self) -> bool: ...
    @property
    def overruled(self) -> bool: ...
    @property
    def weight_type(self) -> WeightType | None: ...
    def log_binomial_coefficients(self) -> float: ...


@dataclass(frozen=True)
class Response:
    """Successes and failures by row, already multiplied by any weights."""

    stored_successes: Array
    """In any type of number: plain labels take a byte each until they are asked for as floats."""
    stored_failures: Array
    frequency: Array | None
    """The weight of each row; None means 1."""
    classes: Array
    form: Literal["labels", "proportions", "counts"]
    sampling: bool = False
    """Whether the weights are sampling weights, which count nothing. They are then scaled to leave
    the number of trials as it was without them."""
    overruled: bool = False
    """Whether they are whole numbers, which the data showed to be no frequencies."""

    def __len__(self) -> int:
        return len(self.stored_successes)

    @cached_property
    def successes(self) -> Array:
        return np.asarray(self.stored_successes, dtype=float)

    @cached_property
    def failures(self) -> Array:
        return np.asarray(self.stored_failures, dtype=float)

    def take(self, rows: Array) -> Response:
        frequency = None if self.frequency is None else self.frequency[rows]
        successes, failures = self.stored_successes[rows], self.stored_failures[rows]
        taken = replace(
            self, stored_successes=successes, stored_failures=failures, frequency=frequency
        )
        return taken.as_sampled() if self.sampling else taken

    def as_sampled(self) -> Response:
        """The same rows, with their weights taken as sampling weights."""
        weights = np.ones(len(self)) if self.frequency is None else self.frequency
        used, trials = weights > 0, self.trials
        scale = (trials[used] / weights[used]).sum() / trials.sum() if trials.any() else 1.0
        successes, failures = scale * self.successes, scale * self.failures
        return Response(successes, failures, scale * weights, self.classes, self.form, True)

    @property
    def weight_type(self) -> WeightType | None:
        """What the weights were taken for; None if there are none."""
        if self.sampling:
            return "sampling"
        return None if self.frequency is None else "frequency"

    @property
    def trials(self) -> Array:
        return self.successes + self.failures

    @cached_property
    def totals(self) -> tuple[float, float]:
        """All successes and all failures."""
        if self.is_plain:
            events = np.count_nonzero(self.stored_successes)
            return float(events), float(len(self) - events)
        return float(self.successes.sum()), float(self.failures.sum())

    @property
    def is_plain(self) -> bool:
        """Whether each row is one trial."""
        return self.form == "labels" and self.frequency is None

    @cached_property
    def occupied(self) -> Array | None:
        """Positions of the rows that have trials, or None if all have."""
        if self.is_plain:
            return None
        mask = self.trials > 0
        return None if mask.all() else np.flatnonzero(mask)

    @cached_property
    def repeats(self) -> Array | float:
        """How many times each row that has trials occurs."""
        if self.frequency is None or self.sampling:
            return 1.0
        return self.frequency if self.occupied is None else self.frequency[self.occupied]

    @property
    def n_observations(self) -> float:
        """The rows that degrees of freedom and BIC count."""
        if self.frequency is None or self.sampling:
            return len(self if self.occupied is None else self.occupied)
        return float(np.sum(self.repeats))

    def log_binomial_coefficients(self) -> float:
        """The constant that R's ``logLik`` adds to the kernel of the log-likelihood."""
        if self.form == "labels":
            return 0.0
        mixed = (self.successes > 0) & (self.failures > 0)
        repeats = 1.0 if self.frequency is None else self.frequency[mixed]
        s, f = self.successes[mixed] / repeats, self.failures[mixed] / repeats
        return float(np.sum(repeats * log_binomial(s, f)))


def log_binomial(successes: Array, failures: Array) -> Array:
    """The log of the number of orders in which the outcomes can come."""
    return -np.log1p(successes + failures) - special.betaln(successes + 1, failures + 1)
