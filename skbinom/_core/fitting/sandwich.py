"""The covariance of a fit whose weights are not counts."""

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block
from ..model.likelihood import expected_weights, score
from .fit import Fit


def sandwich_covariance(
    fit: Fit, link: Link, class_weights: tuple[float, float] | None
) -> Array | None:
    """Huber's sandwich, for a fit whose counts are already multiplied by their weights.

    The independent units are the rows, as in a survey. Given ``class_weights``, those of failures
    and of successes, they are the single trials, so that all response forms agree.
    """
    if fit.design is None or fit.covariance is None:
        return None

    def terms(block: Block) -> tuple[Array, Array]:
        tails = link.tails(block.eta(fit.theta))
        if class_weights is None:
            squared_scores = score(block, tails) ** 2
        else:
            squared_scores = class_weights[1] * block.successes * tails.rise * tails.rise
            squared_scores += class_weights[0] * block.failures * tails.fall * tails.fall
        return block.z.gram(expected_weights(block, tails)), block.z.gram(squared_scores)

    information, meat = fit.design.sum(terms)
    bread = np.linalg.inv(information)
    return fit.design.basis.to_covariance(bread @ meat @ bread)
