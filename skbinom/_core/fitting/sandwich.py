"""The covariance of a fit whose class weights are not counts."""

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block
from ..model.likelihood import expected_weights
from .fit import Fit


def class_weighted_covariance(fit: Fit, link: Link, weights: tuple[float, float]) -> Array | None:
    """Huber's sandwich over single trials, so that all response forms agree.

    The fit's counts are already multiplied by ``weights``, those of failures and of successes.
    """
    if fit.design is None or fit.covariance is None:
        return None

    def terms(block: Block) -> tuple[Array, Array]:
        tails = link.tails(block.eta(fit.theta))
        squared_scores = weights[1] * block.successes * tails.rise * tails.rise
        squared_scores += weights[0] * block.failures * tails.fall * tails.fall
        return block.z.gram(expected_weights(block, tails)), block.z.gram(squared_scores)

    information, meat = fit.design.sum(terms)
    bread = np.linalg.inv(information)
    return fit.design.basis.to_covariance(bread @ meat @ bread)
