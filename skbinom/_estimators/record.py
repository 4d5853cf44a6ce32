"""What a fit records about itself, for prediction, `summary` and `skbinom.analyze`."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._core.data.response import WeightType
from .._core.linalg.covariance import Covariance
from .._core.optimize.newton import Stopping
from .._typing import Array
from ..formula._terms import Terms
from ..links import Link

_TITLES = {
    "ml": "Binomial regression",
    "limit": "Binomial regression at the likelihood's limit",
    "prior": "Binomial regression under a weak prior",
    "penalized": "Penalised binomial regression",
    "bounded": "Binomial regression with bounds",
    "jeffreys": "Firth regression (Jeffreys' penalty)",
    "mean": "Mean bias-reduced regression",
    "median": "Median bias-reduced regression",
    "bayes": "Bayesian binomial regression",
    "mixed": "Binomial mixed model",
    "beta-binomial": "Beta-binomial regression",
    "additive": "Binomial additive model",
}


@dataclass(frozen=True, eq=False)
class FitRecord:
    """How a model was fitted. Unlike the estimator's parameters, it cannot change afterwards."""

    link: Link
    classes: Array
    intercept: bool
    offset: int | None
    """The position, among the model's columns, of the one whose coefficient is fixed at 1."""
    grouped: bool
    """Whether the response was counts or proportions."""
    method: str = "ml"
    """A key of ``_TITLES``."""
    correction: str | None = None
    """``"flic"`` or ``"flac"``, if one was applied."""
    shrunk: bool = False
    """Whether a penalty, or a bound that is reached, voids standard errors and criteria."""
    quasi: bool = False
    """Whether the dispersion was estimated."""
    resampled: bool = False
    weight_type: WeightType | None = None
    """What ``sample_weight`` was taken for; None if there was none, or it held trials."""
    class_weights: tuple[float, float] | None = None
    """Of failures and of successes; None if both are 1."""
    wald_df: float = np.inf
    """The degrees of freedom of Wald tests; infinite for z tests."""
    stopping: Stopping = field(default_factory=Stopping)
    limits: Array | None = None
    """For each parameter of a limit: 0 if finite, the sign of its infinity, or NaN if either."""
    alias_shift: Array | None = None
    """Added to the intercept and coefficients, it gives rows that break an aliasing the average
    effect, and changes no other row."""
    terms: Terms = field(kw_only=True)
    """What turns a raw table into the model's columns."""
    covariance: Covariance | None = None
    """Of the intercept, if fitted, and every column, for a likelihood fit that has one."""
    means: Array | None = None
    """Of the model's columns over the training trials; None if saved in format 1."""
    weights_overruled: bool = False
    """Whether whole numbers were taken for sampling weights, because of the data."""
    caution: str | None = None
    """A warning that the summary repeats."""

    @cached_property
    def median_eta(self) -> float:
        """The linear predictor at a probability of a half."""
        return float(self.link.quantile(0.5))

    @property
    def is_sandwich(self) -> bool:
        """Whether weights that count nothing make the covariance a sandwich, and void the
        likelihood's tests and criteria."""
        return self.weight_type == "sampling" or self.class_weights is not None

    @property
    def event(self) -> str:
        """What the probabilities are of, such as ``y = 'yes'``."""
        return "a success" if self.grouped else f"y = {self.classes.tolist()[1]!r}"

    @property
    def title(self) -> str:
        """The method, the link and the event."""
        is_quasi = self.quasi and self.method == "ml"
        method = "Quasi-binomial regression" if is_quasi else _TITLES[self.method]
        correction = f" with {self.correction.upper()}" if self.correction else ""
        return f"{method}{correction}, {self.link.name} link. Event: {self.event}"

    @property
    def weight_notes(self) -> list[str]:
        """Lines for a summary that say what the weights were taken for."""
        if self.weight_type is None:
            return []
        if self.weight_type == "frequency":
            return ["Frequency weights: each row counts as many times as its weight."]
        notes = ["Sampling weights: only their ratios matter, and each row counts once."]
        if self.weights_overruled:
            notes.append(
                "They are whole numbers, but heavy rows seldom have a twin with the other outcome, "
                "as frequencies would. If they do count rows, pass weight_type='frequency'."
            )
        return notes
