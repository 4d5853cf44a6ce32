"""Mixed and beta-binomial fits with their training data: likelihoods with further parameters."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from .._core.marginal.fixed import FixedEffects
from .._core.marginal.limits import Function, Region
from .._core.optimize.objective import Need
from .._estimators.marginal import MarginalClassifier
from .._report.summary import critical_value
from .._typing import Array
from .aliased import AliasedEstimates
from .dispatch import Request, not_the_training_data
from .estimates import root_of
from .labels import event_with_caveat
from .training_data import read_request

# The modes are found afresh, which leaves the likelihood this many digits.
_SAME_LIKELIHOOD = 1e-8
_UNSETTLED = (
    "A search along the likelihood's profile did not settle, so a limit or a test is missing. That "
    "happens where the data barely determine a variance. Simplify the random terms, or use Wald "
    "inference or skbinom.bootstrap."
)


class MarginalFit(AliasedEstimates):
    """The ``parameters`` are those of the numerics: whitened fixed effects, and then the rest."""

    def __init__(self, estimator: MarginalClassifier, request: Request) -> None:
        if not estimator.converged_:
            raise ValueError("The fit did not converge. Raise max_iter and refit before analysing.")
        if self.is_robust(request.cov, request.cluster):
            # It is refused now, and not by some later method.
            self.uncertainty(request.cov, request.cluster)
        self.estimator, self.record = estimator, estimator.record_
        self.training, self.variables = training, _ = read_request(estimator, request)
        self.link, self.has_intercept, self.df = self.record.link, self.record.intercept, np.inf
        self.event = event_with_caveat(estimator, training.response)
        self.fixed = FixedEffects.of(training.design, training.features.x, training.response)[0]
        self.design, self.aliasing = self.fixed.design, self.fixed.aliasing
        self.positions, kept = training.design.basis.positions, self.design.basis.positions
        self.beta = np.concatenate([estimator.intercept_, estimator.coef_], axis=None)
        joint = estimator.joint_
        if len(kept) + len(joint.extra) != len(joint.covariance):
            raise not_the_training_data("other columns are aliased")

        self.parameters = np.append(self.fixed.coordinates(self.beta[kept]), joint.extra)
        self.to_beta = np.zeros((len(self.beta), len(self.parameters)))
        self.to_beta[kept, : len(kept)] = self.fixed.to_beta
        root = root_of(joint.covariance)
        self.root = np.zeros((len(self.beta) + len(joint.extra), len(root)))
        self.root[np.append(kept, np.arange(len(self.beta), len(self.root)))] = root
        self.likelihood = self._likelihood()
        height = self.likelihood(self.parameters, Need.GRADIENT).value
        if not self._is_the_height(height, joint.height):
            raise not_the_training_data("the likelihood differs, unless coef_ was edited")

    def _likelihood(self) -> Any:
        """The objective that the estimator maximised."""
        raise NotImplementedError

    def _is_the_height(self, found: float, stored: float) -> bool:
        return abs(found - stored) <= _SAME_LIKELIHOOD * (100 + abs(found))

    @property
    def df_resid(self) -> float:
        return self.estimator.df_resid_

    @property
    def extra(self) -> Array:
        return self.parameters[self.fixed.size :]

    @cached_property
    def parameter_root(self) -> Array:
        """`root` for the ``parameters``."""
        fixed = linalg.solve(self.fixed.to_beta, self.root[self.design.basis.positions])
        return np.vstack([fixed, self.root[len(self.beta) :]])

    @property
    def has_likelihood(self) -> bool:
        return not (self.record.is_sandwich or self.estimator.separated_)

    def require_likelihood(self, what: str) -> None:
        if not self.has_likelihood:
            cause = "the data are separated" if self.estimator.separated_ else "of sampling weights"
            raise ValueError(f"{what} are not available because {cause}. Use Wald inference.")

    @cached_property
    def region(self) -> Region:
        return Region(self.likelihood, self.parameters, self.fixed.size)

    def limits(self, function: Function, level: float, bounds: tuple[float, float]) -> list[float]:
        """The profile interval of a function of the ``parameters``, whose range is given."""
        fall = critical_value(level) ** 2 / 2
        ends = [
            self.region.limit(function, s, fall, b) for s, b in zip((-1, 1), bounds, strict=True)
        ]
        if np.isnan(ends).any():
            warnings.warn(_UNSETTLED, ConvergenceWarning, stacklevel=2)
        return ends

    def profile(self, contrasts: Array, level: float) -> tuple[Array, Array, Array]:
        rows = []
        for contrast in contrasts:
            slope = contrast @ self.to_beta
            origin = contrast @ self.beta - slope @ self.parameters

            def line(
                at: Array, slope: Array = slope, origin: float = origin
            ) -> tuple[float, Array]:
                return origin + slope @ at, slope

            statistic = self.likelihood_ratio(contrast[None], np.zeros(1))
            rows.append([statistic, *self.limits(line, level, (-np.inf, np.inf))])
        statistics, low, high = np.transpose(rows)
        return statistics, low, high

    def likelihood_ratio(self, contrasts: Array, values: Array) -> float:
        if not len(contrasts):
            return 0.0
        slopes = contrasts @ self.to_beta
        held = values - contrasts @ self.beta + slopes @ self.parameters
        if np.isnan(statistic := self.region.statistic(slopes, held)):
            warnings.warn(_UNSETTLED, ConvergenceWarning, stacklevel=2)
        return statistic
