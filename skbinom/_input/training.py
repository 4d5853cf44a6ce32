"""Moved to `skbinom._estimators.training`."""

import numpy as np

from .._estimators.training import *  # noqa: F403
from .._estimators.training import Terms, TrainingOutline


def Training(features, response, design, offset, weights):  # TRANSITIONAL: for the Dask reader
    width = features.x.shape[1]
    terms = Terms.numeric(features.names, width, offset, design.basis.intercept)
    response.sampling, response.weight_type = False, None
    return TrainingOutline(terms, response, design, weights, np.full(width, np.nan))
