"""Fitting a model again to parts or resamples of its data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.data.response import Response
from .._estimators.delegation import fit_model
from .._input.pipelines import chosen_weight_type, formula_within
from .._input.response import read_training_response
from .._input.tables import as_table
from .._input.weight_guess import read_weighted_response
from .._resampling.samplers import with_scaled_sizes
from .._resampling.trials import per_unit_weight
from .._typing import Array


@dataclass(frozen=True)
class Data:
    """The arguments of a fit. Weights keep their scale, since other libraries' models feel it."""

    X: Any
    response: Response
    sampling: bool
    """Whether the response's weights are sampling weights."""

    @classmethod
    def read(cls, model: Any, X: Any, y: Any, sample_weight: Any, weight_type: str) -> Self:
        X, weight_type = as_table(X), chosen_weight_type(weight_type, model)
        response = read_weighted_response(y, sample_weight, X, weight_type, formula_within(model))
        if not response.sampling:
            return cls(X, response, False)
        return cls(X, read_training_response(y, sample_weight, X.shape[0]), True)

    def fit(self, model: Any, X: Any, response: Response) -> Any:
        """A clone of the model, fitted to rows that were taken from these data."""
        shares = self._class_sizes(response) / np.maximum(self._class_sizes(self.response), 1)
        return fit_model(
            with_scaled_sizes(model, response.classes, shares), X, response, self.sampling
        )

    def _class_sizes(self, response: Response) -> Array:
        """The failures and the successes, as a sampler would count them."""
        if self.sampling and response.frequency is not None:
            response = per_unit_weight(response, response.frequency)
        return np.array(response.totals[::-1])
