"""The training data of a linear classifier, read again and checked to be that data."""

from typing import Any

import numpy as np

from .._estimators.linear import LinearClassifier, read_again
from .._estimators.training import Training
from .._typing import Array
from .dispatch import Request, not_the_training_data
from .preprocessing import Preprocessing
from .variables import Variables


def read_request(estimator: LinearClassifier, request: Request) -> tuple[Training, Variables]:
    """The data as the estimator saw them, and the variables that they come from."""
    preprocessing, record = Preprocessing.of(request.steps, estimator, request.X), estimator.record_
    training = read_again(estimator, preprocessing.transformed, request.y, request.sample_weight)
    preprocessing.stored, classes = training.features.x, record.classes.tolist()
    if training.response.classes.tolist() != classes:
        raise not_the_training_data(f"its labels were {classes}")
    count = vars(estimator)["df_null_"] + record.intercept
    if abs(training.response.n_observations - count) > 1e-12 * count:
        raise not_the_training_data("the number of rows or their weights differ")
    variables = Variables(preprocessing, training.response, request.terms)
    if request.terms is not None:
        # A mistake in them is reported now, and not by some later method.
        _ = variables.terms
    return training, variables


def check_likelihood(estimator: Any, training: Training, beta: Array, kernel: float) -> None:
    """The estimator keeps no rows, so its log-likelihood is what identifies them."""
    loglik = kernel + training.response.log_binomial_coefficients()
    # Coefficients of uncentred columns were rounded, and only some fits are at a level point.
    rounding = 1e-15 * np.abs(beta) @ training.design.lengths
    if not abs(loglik - estimator.loglik_) <= 1e-9 * (1 + abs(kernel)) + rounding:
        raise not_the_training_data("the likelihood differs, unless the coefficients were edited")
