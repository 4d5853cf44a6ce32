"""A fit as its analysis needs it: coefficients, their covariance, and the mean that they give.

Effects, risks and contrasts are all *quantities*. A quantity is a vector, such that sums and
differences of quantities are those of their vectors. Here it holds a value and then its gradient,
for the delta method; in `draws.Draws`, the value under each posterior draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from .._estimators.training import INTERCEPT
from .._typing import Array
from ..links import Link
from .scenarios import Patch, Scenario
from .variables import Variables

# The contrasts of one question are held as a dense matrix, which takes 0.2 GB at this size.
_MAX_CELLS = 5001**2


def check_size(n_contrasts: int, n_coefficients: int, remedy: str) -> None:
    if n_contrasts * n_coefficients > _MAX_CELLS:
        raise ValueError(
            f"That takes {n_contrasts:,} contrasts of {n_coefficients:,} coefficients, and the "
            f"limit is {_MAX_CELLS:,} numbers. {remedy}"
        )


class Quantities(Protocol):
    """What the effects of variables are computed with. Each result has a quantity in each row."""

    variables: Variables
    link: Link
    mean_is_link: ClassVar[bool]
    """Whether the mean is the link's function of ``eta`` and of nothing else."""

    def linear(self, contrasts: Array) -> Array:
        """Contrasts of the coefficients."""

    def risks(self, scenarios: Sequence[Scenario], weights: Array) -> Array:
        """The weighted sum of the mean in scenarios that set the same variables."""

    def slopes(self, scenario: Scenario, derivatives: Sequence[Patch]) -> Array:
        """The average derivative of the mean, for each derivative of the model matrix."""

    def log(self, quantities: Array) -> Array: ...

    def divide(self, quantities: Array, by: Array) -> Array: ...


class Mean(NamedTuple):
    """The probability of the event in each row."""

    value: Array
    slope: Array
    """Its derivative with respect to ``eta``."""
    extra: Array | None = None
    """Its derivatives with respect to any parameters that follow the coefficients."""


class Uncertainty(NamedTuple):
    root: Array
    """``root @ root.T`` is the covariance of the coefficients and any further parameters."""
    name: str = "model"
    df: float = np.inf
    """The most degrees of freedom that tests with it can have."""
    own: Array | None = None
    """Further variances of single coefficients, which keep a wide factor's ``root`` narrow."""

    def errors(self, gradients: Array) -> Array:
        """The standard errors of functions that have these gradients."""
        errors = row_lengths(gradients @ self.root[: gradients.shape[1]])
        return errors if self.own is None else np.sqrt(errors**2 + gradients**2 @ self.own)

    def root_for(self, gradients: Array) -> Array:
        """A square root of the covariance of those functions."""
        root = gradients @ self.root[: gradients.shape[1]]
        if self.own is None:
            return root
        used = gradients.any(axis=0)
        return np.hstack([root, gradients[:, used] * np.sqrt(self.own[used])])


def row_lengths(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows))


def root_of(covariance: Array) -> Array:
    """A square root of a covariance matrix, which may be singular."""
    if not np.isfinite(covariance).all():
        return np.full_like(covariance, np.nan)
    scale = np.sqrt(covariance.diagonal())
    divisor = np.where(scale > 0, scale, 1.0)
    values, vectors = np.linalg.eigh(covariance / divisor / divisor[:, None])
    return scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))


@dataclass
class Estimates:
    """Coefficients with a normal or t distribution. A model overrides what else it can do."""

    variables: Variables
    link: Link
    beta: Array
    """The intercept, 0 if there is none, and the coefficient of every column."""
    event: str
    root: Array
    """As in `Uncertainty`."""
    has_intercept: bool = True
    df: float = np.inf
    own: Array | None = None
    """As in `Uncertainty`, for a model that has no parameters but ``beta``."""

    mean_is_link: ClassVar[bool] = True
    odds_note: ClassVar[str] = ""
    """How the odds ratios are to be read, such as "conditional"."""

    @property
    def names(self) -> list[str]:
        """Of the intercept, if there is one, and of every column."""
        return [INTERCEPT] * self.has_intercept + self.variables.preprocessing.names

    @property
    def df_resid(self) -> float:
        """The rows less the parameters."""
        return self.variables.response.n_observations - np.count_nonzero(self.is_estimated)

    def mean(self, eta: Array, scenario: Any) -> Mean:
        # Unclipped, so that the log and identity links give their own coefficients back.
        return Mean(*self.link.continued(eta))

    def uncertainty(self, cov: str | None = None, cluster: Any = None) -> Uncertainty:
        """The covariance that is asked for."""
        if self.is_robust(cov, cluster):
            raise ValueError(
                "This model has no sandwich or clustered covariance. Leave out cov= and cluster=, "
                "or use skbinom.bootstrap."
            )
        return Uncertainty(self.root, own=self.own)

    def degrees_of_freedom(self, contrasts: Array) -> Any:
        """Of the t test of each contrast, or one number for all; infinite for z tests."""
        return self.df

    def is_robust(self, cov: str | None = None, cluster: Any = None) -> bool:
        """Whether a sandwich is asked for."""
        return cluster is not None or cov not in (None, "model")

    def is_estimable(self, contrasts: Array) -> Array:
        """Whether the data determine contrasts of the coefficients, in spite of any aliasing."""
        return np.ones(len(contrasts), dtype=bool)

    def is_free(self, contrasts: Array) -> Array:
        """Whether contrasts involve any coefficient that was estimated, and not fixed."""
        return (contrasts != 0) @ self.is_estimated

    @property
    def is_estimated(self) -> Array:
        """Which coefficients are not fixed, as those of an offset or an aliased column are."""
        own = 0.0 if self.own is None else self.own
        return row_lengths(self.root[: len(self.beta)]) + own != 0

    def for_new_rows(self, beta: Array) -> Array:
        """Coefficients, or columns of them, that also serve rows which break an aliasing."""
        return beta

    def dropping(self, columns: Sequence[int]) -> Array:
        """The contrasts that are zero in the model that lacks these columns."""
        check_size(len(columns), len(self.beta), "Test single coefficients with test().")
        contrasts = np.zeros((len(columns), len(self.beta)))
        contrasts[np.arange(len(columns)), np.add(columns, 1)] = 1.0
        return contrasts[self.is_free(contrasts)]

    # Inference from the likelihood

    @property
    def has_likelihood(self) -> bool:
        """Whether there is a likelihood, penalised or not, to profile and to test with."""
        return False

    @property
    def prefers_likelihood(self) -> bool:
        """Whether Wald's intervals are too poor to be the default."""
        return False

    def require_likelihood(self, what: str) -> None:
        if not self.has_likelihood:
            raise ValueError(f"{what} are not available for this model. Use Wald inference.")

    def profile(self, contrasts: Array, level: float) -> tuple[Array, Array, Array]:
        """Each contrast's likelihood-ratio statistic and limits; NaN where it has no profile."""
        raise NotImplementedError

    def likelihood_ratio(self, contrasts: Array, values: Array) -> float:
        """The statistic for ``contrasts @ beta = values``."""
        raise NotImplementedError

    def likelihood_tests(self, test: str, hypotheses: Sequence[tuple[Array, Array]]) -> list[float]:
        """The chi-squared statistics of several hypotheses."""
        if test == "score":
            raise ValueError("This model has no score test. Use test='lr' or test='wald'.")
        return [self.likelihood_ratio(*hypothesis) for hypothesis in hypotheses]

    # Quantities

    def _blank(self, count: int) -> tuple[Array, Array, Array]:
        """Quantities of zero, with views of their values and their gradients in ``beta``."""
        quantities = np.zeros((count, 1 + len(self.root)))
        return quantities, quantities[:, 0], quantities[:, 1 : 1 + len(self.beta)]

    def linear(self, contrasts: Array) -> Array:
        quantities, values, gradients = self._blank(len(contrasts))
        values[:], gradients[:] = contrasts @ self.beta, contrasts
        return quantities

    def risks(self, scenarios: Sequence[Scenario], weights: Array) -> Array:
        quantities, values, gradients = self._blank(len(scenarios))
        rest, pulls = scenarios[0].rest_times(self.beta), np.empty((len(scenarios), len(weights)))
        for k, scenario in enumerate(scenarios):
            mean = self.mean(rest + scenario.patch.times(self.beta), scenario)
            values[k], pulls[k] = weights @ mean.value, weights * mean.slope
            if mean.extra is not None:
                quantities[k, 1 + len(self.beta) :] = weights @ mean.extra
        gradients[:] = scenarios[0].population.z.project(pulls.T).T
        for gradient, pull, scenario in zip(gradients, pulls, scenarios, strict=True):
            gradient[scenario.patch.columns] = scenario.patch.project(pull)
        return quantities

    def slopes(self, scenario: Scenario, derivatives: Sequence[Patch]) -> Array:
        quantities, values, gradients = self._blank(len(derivatives))
        eta = scenario.times(self.beta)
        density = scenario.population.weights * np.exp(self.link.log_pdf(eta))
        curvature = density * self.link.log_pdf_slope(eta)
        shared = scenario.project(curvature)
        for k, derivative in enumerate(derivatives):
            speed, pull = derivative.times(self.beta), derivative.project(density)
            values[k] = pull @ self.beta[derivative.columns]
            gradients[k] = (
                speed * shared if len(speed) == 1 else scenario.project(curvature * speed)
            )
            gradients[k, derivative.columns] += pull
        return quantities

    def log(self, quantities: Array) -> Array:
        values = quantities[:, :1]
        return np.hstack([np.log(values), quantities[:, 1:] / values])

    def divide(self, quantities: Array, by: Array) -> Array:
        ratios = quantities[:, :1] / by[:, :1]
        return np.hstack([ratios, (quantities[:, 1:] - ratios * by[:, 1:]) / by[:, :1]])
