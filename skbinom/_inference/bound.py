"""A fitted estimator together with its training data, checked to be that data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from .._core.data.aliasing import least_norm
from .._core.data.conditioning import is_well_conditioned, whitened
from .._core.data.design import Design
from .._core.data.moments import mean_squares
from .._core.fitting.corrections import augmented_data, joint_likelihood
from .._core.fitting.firth import Method, firth
from .._core.fitting.problem import prepare
from .._core.fitting.start import level_start
from .._core.linalg.cholesky import Cholesky
from .._core.model.likelihood import Likelihood
from .._core.optimize.newton import Stopping, maximize
from .._core.optimize.objective import Need, along
from .._core.profile.batch import local_design
from .._core.profile.multistart import is_rugged
from .._core.profile.peak import Peak
from .._estimators.frequentist import FrequentistClassifier
from .._estimators.linear import LinearClassifier
from .._input.training import INTERCEPT, Training, read_training
from .._typing import Array
from .pipeline import Route
from .variables import Variables


def not_the_training_data(detail: str) -> ValueError:
    return ValueError(
        f"This is not the data that the model was fitted to: {detail}. Pass the same X, y and "
        "sample_weight as to fit. A step that treats training rows specially, such as "
        "TargetEncoder, cannot be analysed; use skbinom.bootstrap."
    )


def read_again(route: Route, y: Any, sample_weight: Any, weights: Any = None) -> Training:
    """The training data as the estimator saw them, with its class ``weights``."""
    estimator: LinearClassifier = route.estimator
    matrix = route.transform(route.X)
    estimator._read_new(matrix)
    training = read_training(
        matrix,
        y,
        sample_weight,
        fit_intercept=estimator._has_intercept,
        offset=estimator._offset,
        class_weight=weights and dict(zip(estimator.classes_.tolist(), weights, strict=True)),
    )
    if training.response.classes.tolist() != estimator.classes_.tolist():
        raise not_the_training_data(f"its labels were {estimator.classes_.tolist()}")
    if not np.isclose(
        training.response.n_observations - estimator._has_intercept,
        vars(estimator)["df_null_"],
        rtol=1e-12,
    ):
        raise not_the_training_data("the number of rows or their weights differ")
    return training


def check_likelihood(estimator: Any, training: Training, beta: Array, kernel: float) -> None:
    """The estimator keeps no rows, so its log-likelihood is what identifies them."""
    loglik = kernel + training.response.log_binomial_coefficients()
    # Coefficients of uncentred columns were rounded, and only some fits are at a level point.
    rounding = 1e-15 * np.abs(beta) @ training.design.lengths
    if not abs(loglik - estimator.loglik_) <= 1e-9 * (1 + abs(kernel)) + rounding:
        raise not_the_training_data("the likelihood differs")


@dataclass
class Bound:
    """A likelihood fit in the coordinates ``theta`` of a well-conditioned basis."""

    route: Route
    training: Training
    variables: Variables

    def __post_init__(self) -> None:
        self.estimator = estimator = cast(FrequentistClassifier, self.route.estimator)
        self.link = estimator.link_
        self.problem, self.aliasing = prepare(self.training.design)
        self.positions = self.training.design.basis.positions
        """Of the parameters, aliased ones included, among the intercept and all columns."""
        self.beta = np.r_[estimator.intercept_, estimator.coef_[0]]
        if (np.r_[False, estimator.aliased_][self.positions] == self.aliasing.kept).any():
            raise not_the_training_data("other columns are aliased")
        if not self.design.size:
            raise ValueError("The model has no parameters, so there is nothing to analyse.")

        self.theta = self.design.basis.to_theta(self.beta[self.positions[self.aliasing.kept]])
        self.point = Likelihood(self.design, self.link)(self.theta, Need.INFORMATION)
        check_likelihood(estimator, self.training, self.beta[self.positions], self.point.value)
        self._condition()

    def _condition(self) -> None:
        design, likelihood = self.design, Likelihood(self.design, self.link)
        if not is_well_conditioned(Cholesky.of(self.point.information), design):
            better = whitened(design, lambda block: likelihood.weights(self.theta, block)) or design
            self.problem = self.problem.rebased(better)
            self.theta = better.basis.from_other(design.basis, self.theta)
            self.point = Likelihood(better, self.link)(self.theta, Need.INFORMATION)
        information = Cholesky.of(self.point.information)
        if information is None:
            raise ValueError("The fit's information is singular. Use FirthLogisticRegression.")
        self.root = information.inverse_root()
        """``root @ root.T`` is the inverse information."""

    @property
    def design(self) -> Design:
        return self.problem.design

    @property
    def names(self) -> list[str]:
        """Of the intercept, if there is one, and of every column."""
        return [INTERCEPT] * self.estimator._has_intercept + self.route.names

    @cached_property
    def to_beta(self) -> Array:
        """The matrix that takes ``theta`` to the intercept and every column's coefficient."""
        whole = np.zeros((len(self.beta), self.design.size))
        whole[self.design.basis.positions] = self.design.basis.to_beta(np.eye(self.design.size))
        return whole

    @cached_property
    def to_predictor(self) -> Array:
        """Like `to_beta`, for the coefficients that also serve rows which break an aliasing."""
        whole, null = self.to_beta.copy(), self.aliasing.null
        if null.size:
            weights = mean_squares(self.training.design) * (self.positions > 0)
            whole[self.positions] = least_norm(whole[self.positions], null, weights)
        return whole

    def is_estimable(self, rows: Array) -> Array:
        """Whether rows or contrasts of the model matrix keep every aliasing of the data."""
        if not self.aliasing.null.size:
            return np.ones(len(rows), dtype=bool)
        rows, null = rows[:, self.positions], self.aliasing.null
        typical = self.training.design.lengths / self.design.n_rows**0.5
        return (np.abs(rows @ null) <= 1e-6 * (np.abs(rows) + typical) @ np.abs(null)).all(axis=1)

    @property
    def has_likelihood(self) -> bool:
        """Whether there is a likelihood, penalised or not, to profile and to test with."""
        return self.estimator._method in ("ml", "jeffreys") and not self.estimator._class_weights

    def require_likelihood(self, what: str) -> None:
        self.require_counts(what)
        if not self.has_likelihood:
            raise ValueError(
                f"{what} need a likelihood, and the {self.estimator._method} adjustment with this "
                "link is not one. Use Wald inference, or adjustment='jeffreys'."
            )

    def require_counts(self, what: str) -> None:
        if self.estimator._class_weights:
            raise ValueError(
                f"{what} are invalid with class_weight, which adds no information. Use the "
                "sandwich Wald inference that is the default, or refit without class_weight."
            )

    @cached_property
    def _before_correction(self) -> Array:
        """The bias-reduced estimate that FLIC or FLAC started from."""
        method = Method(cast(Any, self.estimator._method))
        fit = firth(self.problem, self.link, method, self.estimator._stopping(self.training))
        return self.design.basis.to_theta(fit.beta)

    @cached_property
    def _maximum(self) -> tuple[list[tuple[Design, Array]], Array, Array]:
        """The data of the likelihood that was maximised, its maximum, and the root there."""
        data = [(self.design, np.eye(self.design.size))]
        if not self.estimator._correction:
            return data, self.theta, self.root
        theta = self._before_correction
        information = Likelihood(self.design, self.link)(theta, Need.INFORMATION).information
        factor = cast(Cholesky, Cholesky.of(information))
        if self.estimator._correction == "flic":
            return data, theta, factor.inverse_root()
        data = augmented_data(self.design, self.link, theta, factor)
        joint, theta = joint_likelihood(data, self.link), np.r_[self.theta, 0.0]
        indicator = np.eye(len(theta))[:, -1:]
        theta[-1:] = maximize(
            along(joint, indicator, theta), theta[-1:], np.ones(1), Stopping()
        ).theta
        factor = cast(Cholesky, Cholesky.of(joint(theta, Need.INFORMATION).information))
        return data, theta, factor.inverse_root()

    @cached_property
    def model_covariance(self) -> Array:
        """Of ``theta``, with the dispersion."""
        root = self._maximum[2][:-1] if self.estimator._correction == "flac" else self.root
        return root @ root.T * self.estimator.dispersion_

    @cached_property
    def peak(self) -> Peak:
        data, theta, root = self._maximum
        level = theta.copy()
        level[: self.design.size] = level_start(self.design, self.link).theta
        estimator = self.estimator
        jeffreys = estimator._method == "jeffreys" and estimator._correction != "flac"
        # Where the rows that overlap carry much information, separation leaves the profile smooth.
        weights = partial(Likelihood(self.design, self.link).weights, self.theta)
        scant = estimator.separated_ and self.design.gather(weights).sum() < 5 * self.design.size
        return Peak(
            local_design(data, theta, root),
            self.link,
            jeffreys,
            theta,
            root,
            np.linalg.solve(root, level - theta),
            rugged=is_rugged(self.design, self.link, jeffreys and estimator.separated_ and scant),
        )
