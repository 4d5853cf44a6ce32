"""The analysis of a fit whose factor has too many levels for a dense covariance."""

import numpy as np

from .._core.model.family import Binomial
from .._core.model.likelihood import Likelihood
from .._core.optimize.objective import Need
from .._estimators.frequentist import FrequentistClassifier
from .._estimators.prediction import predictor
from .._estimators.training import Training
from .dispatch import Request
from .estimates import Estimates, root_of
from .labels import event_with_caveat
from .training_data import check_likelihood
from .variables import Variables
from .wald_analysis import WaldAnalysis

# A full analysis holds a few dense matrices of this order, which take 0.2 GB each.
MAX_PARAMETERS = 5000


class WideAnalysis(WaldAnalysis):
    """Wald inference from the covariance that the fit stored."""

    _refusal = f"Past {MAX_PARAMETERS:,} parameters, there is only Wald inference."

    def __init__(
        self,
        estimator: FrequentistClassifier,
        training: Training,
        variables: Variables,
        request: Request,
    ) -> None:
        record, design, beta = estimator.record_, training.design, predictor(estimator)
        covariance, positions = record.covariance, design.basis.positions
        is_robust = request.cluster is not None or request.cov not in (None, "model")
        is_robust |= record.is_sandwich
        if covariance is None or covariance.axes is None or estimator.aliased_.any() or is_robust:
            raise ValueError(
                f"The model has {design.size:,} parameters. Past {MAX_PARAMETERS:,}, analyze takes "
                "no aliased columns, cov=, cluster=, or sampling or class weights. Read the "
                "model's own summary(), or make the largest factor a random effect of "
                "BinomialMixedClassifier."
            )
        point = Likelihood(design, Binomial(record.link))(beta[positions], Need.GRADIENT)
        check_likelihood(estimator, training, beta[positions], point.value)
        stored = covariance.take(positions - (not record.intercept))
        root, own = np.zeros((len(beta), len(stored.core))), np.zeros(len(beta))
        root[positions], own[positions] = stored.axes @ root_of(stored.core), stored.own
        event, df = event_with_caveat(estimator, training.response), record.wald_df
        super().__init__(
            Estimates(variables, record.link, beta, event, root, record.intercept, df, own)
        )
