"""Posterior draws as the source of effects: a quantity is its value under each draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._core.linalg.matrix import chunks
from .._typing import Array
from ..links import Link
from .scenarios import Patch, Scenario
from .variables import Variables


@dataclass
class Draws:
    """The methods are those of `estimates.Quantities`."""

    variables: Variables
    link: Link
    draws: Array
    """A row for each draw of the intercept and every column's coefficient."""

    mean_is_link: ClassVar[bool] = True

    def _batches(self, scenario: Scenario) -> list[slice]:
        return chunks(len(self.draws), len(scenario.population.rows), least=4)

    def linear(self, contrasts: Array) -> Array:
        return contrasts @ self.draws.T

    def risks(self, scenarios: Sequence[Scenario], weights: Array) -> Array:
        risks = np.empty((len(scenarios), len(self.draws)))
        for batch in self._batches(scenarios[0]):
            rest = scenarios[0].rest_times(beta := self.draws[batch].T)
            for risk, scenario in zip(risks, scenarios, strict=True):
                risk[batch] = weights @ self.link.continued(rest + scenario.patch.times(beta))[0]
        return risks

    def slopes(self, scenario: Scenario, derivatives: Sequence[Patch]) -> Array:
        slopes, weights = np.empty((len(derivatives), len(self.draws))), scenario.population.weights
        for batch in self._batches(scenario):
            density = np.exp(self.link.log_pdf(scenario.times(beta := self.draws[batch].T)))
            shared = weights @ density
            for slope, derivative in zip(slopes, derivatives, strict=True):
                speed = derivative.times(beta)
                slope[batch] = speed[0] * shared if len(speed) == 1 else weights @ (speed * density)
        return slopes

    def log(self, quantities: Array) -> Array:
        return np.log(quantities)

    def divide(self, quantities: Array, by: Array) -> Array:
        return quantities / by
