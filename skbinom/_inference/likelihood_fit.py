"""A fit by maximum likelihood or Firth's method, with its training data and its likelihood."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from .._core.data.design import Design
from .._core.fitting.corrections import Augmented
from .._core.fitting.firth import Method, firth
from .._core.fitting.problem import prepare
from .._core.fitting.start import level_start
from .._core.linalg.arrow import plus_leading
from .._core.linalg.curvature import Cholesky, made_positive
from .._core.model.family import Binomial
from .._core.model.likelihood import Likelihood
from .._core.optimize.newton import Stopping, newton
from .._core.optimize.objective import Need, Point, along
from .._core.profile.bounds import profile
from .._core.profile.multistart import is_rugged
from .._core.profile.peak import Peak, RegressionPeak
from .._core.profile.posterior import PosteriorPeak
from .._core.weak_prior.mode import posterior_mode, with_its_prior
from .._estimators.frequentist import FrequentistClassifier
from .._estimators.training import Training
from .._input.parameters import check_choice
from .._report.summary import critical_value
from .._typing import Array
from .aliased import AliasedEstimates
from .covariance import SANDWICHES, read_clusters, sandwich
from .dispatch import Request, not_the_training_data
from .estimates import Uncertainty, row_lengths
from .labels import event_with_caveat
from .training_data import check_likelihood
from .variables import Variables

# A separated fit whose rows hold less information than this for each parameter can have a
# profile with several maxima.
_SCANT_INFORMATION = 5


class LikelihoodFit(AliasedEstimates):
    """It works in the coordinates ``theta`` of a well-conditioned basis."""

    def __init__(
        self,
        estimator: FrequentistClassifier,
        training: Training,
        variables: Variables,
        request: Request,
    ) -> None:
        self.estimator, self.training, self.variables = estimator, training, variables
        self.record = record = estimator.record_
        self.link, self.has_intercept, self.df = record.link, record.intercept, record.wald_df
        self.event = event_with_caveat(estimator, training.response)
        self.family = Binomial(record.link)
        self.cov, self.cluster = request.cov, self._read_clusters(request.cluster)
        self.problem, self.aliasing = prepare(training.design)
        if record.method == "prior":
            every = training.every_level()
            self.problem, self._prior = with_its_prior(self.problem, self.aliasing, every)
        self.positions = training.design.basis.positions
        self.beta = np.concatenate([estimator.intercept_, estimator.coef_], axis=None)
        if (np.append(False, estimator.aliased_)[self.positions] == self.aliasing.kept).any():
            raise not_the_training_data("other columns are aliased")
        if not self.design.size:
            raise ValueError("The model has no parameters, so there is nothing to analyse.")

        self.theta = self.design.basis.to_theta(self.beta[self.positions[self.aliasing.kept]])
        self.point = Likelihood(self.design, self.family)(self.theta, Need.INFORMATION)
        check_likelihood(estimator, training, self.beta[self.positions], self.point.value)
        self.prior_precision: Array | float = 0.0
        """What a weak prior adds to the information."""
        information = self._with_prior() if record.method == "prior" else self._conditioned()
        self.inverse_root = information.inverse_root()
        """Times its transpose, it is the inverse information."""
        if self.is_robust() or self.cov:
            # A covariance that cannot be had is refused now, and not by some later method.
            self.uncertainty()

    def _conditioned(self) -> Cholesky:
        """The information, after a change of basis if it needs one."""
        before, information = self.problem, Cholesky.of(self.point.information)
        self.problem, self.theta = before.conditioned(self.family, self.theta, information)
        if self.problem is not before:
            self.point = Likelihood(self.design, self.family)(self.theta, Need.INFORMATION)
            information = Cholesky.of(self.point.information)
        if information is None:
            raise ValueError("The fit's information is singular. Use FirthLogisticRegression.")
        return information

    def _with_prior(self) -> Cholesky:
        """The information and the prior's, whose further coordinates are found again."""
        size, stopping = self.design.size, self.record.stopping
        self._mode = posterior_mode(self.problem, self.link, self._prior, stopping).theta
        whole = np.asarray(self._prior.precision(self._mode))
        shared, idle = whole[:size, size:], whole[size:, size:]
        self.prior_precision = whole[:size, :size] - shared @ np.linalg.solve(idle, shared.T)
        matrix = np.asarray(self.point.information) + self.prior_precision
        return Cholesky.of(matrix) or cast(Cholesky, made_positive(matrix, self.problem.scale))

    @property
    def design(self) -> Design:
        return self.problem.design

    @property
    def df_resid(self) -> float:
        return self.estimator.df_resid_

    @cached_property
    def to_beta(self) -> Array:
        """The matrix that takes ``theta`` to the intercept and every column's coefficient."""
        whole = np.zeros((len(self.beta), self.design.size))
        whole[self.design.basis.positions] = self.design.basis.to_beta(np.eye(self.design.size))
        return whole

    @cached_property
    def is_estimated(self) -> Array:
        return row_lengths(self.to_beta) > 0

    # Covariance

    @cached_property
    def root(self) -> Array:  # type: ignore[override]
        return self.to_beta @ self._model_root

    @property
    def _model_root(self) -> Array:
        root = self._maximum[2][:-1] if self.record.correction == "flac" else self.inverse_root
        return root * self.estimator.dispersion_**0.5

    def _read_clusters(self, cluster: Any) -> Array | None:
        X, length = self.variables.preprocessing.X, len(self.training.response)
        return None if cluster is None else read_clusters(cluster, X, length)

    def _asked(self, cov: str | None, cluster: Any) -> tuple[str | None, Any]:
        """A method's arguments, or else those of `analyze`."""
        check_choice("cov", cov or self.cov, (None, "model", *SANDWICHES))
        return cov or self.cov, self.cluster if cluster is None and cov != "model" else cluster

    def is_robust(self, cov: str | None = None, cluster: Any = None) -> bool:
        return super().is_robust(*self._asked(cov, cluster))

    def uncertainty(self, cov: str | None = None, cluster: Any = None) -> Uncertainty:
        if cov is None and cluster is None:
            return self._default_uncertainty
        return self._in_beta(self.theta_uncertainty(cov, cluster))

    @cached_property
    def _default_uncertainty(self) -> Uncertainty:
        return self._in_beta(self.theta_uncertainty())

    def _in_beta(self, uncertainty: Uncertainty) -> Uncertainty:
        return uncertainty._replace(root=self.to_beta @ uncertainty.root)

    def theta_uncertainty(self, cov: str | None = None, cluster: Any = None) -> Uncertainty:
        cov, cluster = self._asked(cov, cluster)
        if cov == "model":
            self.require_counts("Model-based standard errors")
            if cluster is not None:
                raise ValueError("cov='model' cannot be clustered. Use 'HC0', 'HC1' or 'HC3'.")
        if self.estimator.on_boundary_:
            return Uncertainty(np.full_like(self.inverse_root, np.nan))
        if cov in SANDWICHES or cluster is not None or self.record.is_sandwich:
            return sandwich(self, cov or "HC0", self._read_clusters(cluster))
        return Uncertainty(self._model_root)

    # Inference from the likelihood

    @property
    def has_likelihood(self) -> bool:
        method = self.record.method
        is_climbed = method in ("ml", "jeffreys") or (method == "prior" and self.link.unbounded)
        return is_climbed and not self.record.is_sandwich

    @property
    def prefers_likelihood(self) -> bool:
        return self.record.method != "ml" and self.has_likelihood

    def require_likelihood(self, what: str) -> None:
        self.require_counts(what)
        if self.record.method == "prior" and not self.has_likelihood:
            raise ValueError(
                f"{what} are not available under the weak prior with the {self.link.name} link. "
                "Use the logit link, or Wald inference if the fit is not on its boundary."
            )
        if not self.has_likelihood:
            raise ValueError(
                f"{what} need a likelihood, and the {self.record.method} adjustment with this "
                "link is not one. Use Wald inference, or adjustment='jeffreys'."
            )

    def require_counts(self, what: str) -> None:
        if self.record.is_sandwich:
            weights, remedy = "class_weight", "refit without class_weight"
            if not self.record.class_weights:
                weights, remedy = "sampling weights", "weight_type='frequency' if they count rows"
            raise ValueError(
                f"{what} are invalid with {weights}, since such weights add no information. Use "
                f"the sandwich Wald inference that is the default, or {remedy}."
            )

    def in_theta(self, contrasts: Array, values: Array | float) -> tuple[Array, Array]:
        """Constraints on ``beta``, in which an offset has a fixed part, as those on ``theta``."""
        fixed = np.where(self.is_estimated, 0.0, self.beta)
        return contrasts @ self.to_beta, values - contrasts @ fixed

    def has_profile(self, contrasts: Array) -> Array:
        """FLIC's intercept maximises no likelihood that the slopes do."""
        return ((contrasts @ self.to_beta[:, 0]) == 0) | (self.record.correction != "flic")

    def profile(self, contrasts: Array, level: float) -> tuple[Array, Array, Array]:
        found, wanted = np.full((3, len(contrasts)), np.nan), self.has_profile(contrasts)
        if wanted.any():
            rows, nulls = self.in_theta(contrasts[wanted], 0.0)
            dispersion = self.estimator.dispersion_
            depth = dispersion * critical_value(level, self.df) ** 2 / 2
            low, high, statistic = profile(self.peak, rows, nulls, depth)
            found[:, wanted] = statistic / dispersion, low - nulls, high - nulls
        return found[0], found[1], found[2]

    def likelihood_tests(self, test: str, hypotheses: Sequence[tuple[Array, Array]]) -> list[float]:
        if not all(self.has_profile(contrasts).all() for contrasts, _ in hypotheses):
            raise ValueError("FLIC's intercept has no likelihood to test with. Use test='wald'.")
        return self.theta_tests(test, [self.in_theta(*hypothesis) for hypothesis in hypotheses])

    def theta_tests(self, test: str, hypotheses: Sequence[tuple[Array, Array]]) -> list[float]:
        """`likelihood_tests` for constraints on ``theta``."""
        chi2 = np.zeros(len(hypotheses))
        # Likelihood ratios of single constraints are quicker solved together.
        singles = [k for k, (c, _) in enumerate(hypotheses) if len(c) == 1 and test != "score"]
        if singles:
            rows, nulls = (np.concatenate([hypotheses[k][i] for k in singles]) for i in (0, 1))
            chi2[singles] = profile(self.peak, rows, nulls, None).statistic
        for k, (contrasts, values) in enumerate(hypotheses):
            if k in singles or not len(contrasts):
                continue
            point = self.maximum_with(contrasts, values)
            if test == "score":
                step = np.linalg.lstsq(np.asarray(point.information), point.gradient)[0]
                chi2[k] = point.gradient @ step
            else:
                chi2[k] = max(2 * (self.peak.top.value - point.value), 0.0)
        return list(chi2 / self.estimator.dispersion_)

    def maximum_with(self, contrasts: Array, values: Array | float = 0.0) -> Point:
        """The objective, with any penalty of its own, maximised under constraints on ``theta``."""
        return self.peak.constrained(contrasts, values) if len(contrasts) else self.peak.top

    @cached_property
    def _before_correction(self) -> Array:
        """The bias-reduced estimate that FLIC or FLAC started from."""
        method = Method(cast(Any, self.record.method))
        fit = firth(self.problem, self.link, method, self.record.stopping)
        return self.design.basis.to_theta(fit.beta)

    @cached_property
    def _maximum(self) -> tuple[list[tuple[Design, Array]], Array, Array]:
        """The data of the likelihood that was maximised, its maximum, and the root there."""
        data = [(self.design, np.eye(self.design.size))]
        if not self.record.correction:
            return data, self.theta, self.inverse_root
        theta = self._before_correction
        information = Likelihood(self.design, self.family)(theta, Need.INFORMATION).information
        factor = cast(Cholesky, Cholesky.of(information))
        if self.record.correction == "flic":
            return data, theta, factor.inverse_root()
        joint, theta = Augmented.at(self.design, self.link, theta, factor), np.r_[self.theta, 0.0]
        indicator = along(joint, np.eye(len(theta), 1)[::-1], theta)
        theta[-1:] = newton(indicator, theta[-1:], np.ones(1), Stopping()).theta
        factor = cast(Cholesky, Cholesky.of(joint(theta, Need.INFORMATION).information))
        return joint.as_designs(), theta, factor.inverse_root()

    @cached_property
    def peak(self) -> Peak:
        if self.record.method == "prior":
            prior, mode = self._prior, self._mode
            matrix = np.asarray(plus_leading(prior.precision(mode), self.point.information))
            root = made_positive(matrix, np.sqrt(matrix.diagonal())).root()[0]
            rows = [(self.design, np.eye(self.design.size, prior.size))]
            return PosteriorPeak(
                RegressionPeak(rows, self.family, False, mode, root, mode, False), prior
            )
        data, theta, root = self._maximum
        level = theta.copy()
        level[: self.design.size] = level_start(self.design, self.link).theta
        jeffreys = self.record.method == "jeffreys" and self.record.correction != "flac"
        weights = partial(Likelihood(self.design, self.family).weights, self.theta)
        scant = (
            self.estimator.separated_
            and self.design.gather(weights).sum() < _SCANT_INFORMATION * self.design.size
        )
        rugged = is_rugged(self.design, self.link, jeffreys and scant)
        return RegressionPeak(data, Binomial(self.link), jeffreys, theta, root, level, rugged)
