"""The covariance of a fit whose weights are not counts."""

import numpy as np

from ..._typing import Array
from ...links import Link
from ..data.design import Block
from ..linalg.arrow import Symmetric, plus_leading
from ..linalg.covariance import Covariance
from ..linalg.curvature import factorize
from ..model.family import Binomial
from .fit import Fit


def sandwich_covariance(
    fit: Fit, link: Link, class_weights: tuple[float, float] | None, separated: bool
) -> Covariance | None:
    """Huber's sandwich, for a fit whose counts are already multiplied by their weights.

    The independent units are the rows, as in a survey. Given ``class_weights``, those of failures
    and of successes, they are the single trials, so that all response forms agree.
    ``separated`` marks a finite fit to separated data.
    """
    if fit.design is None or fit.covariance is None:
        return None

    family = Binomial(link)

    def terms(block: Block) -> tuple[Symmetric, Symmetric]:
        rows = family.at(block, block.eta(fit.theta))
        if class_weights is None:
            squared_scores = rows.score**2
        else:
            success, failure = rows.hazards
            squared_scores = class_weights[1] * block.successes * success * success
            squared_scores += class_weights[0] * block.failures * failure * failure
        return block.z.curvature(rows.information), block.z.curvature(squared_scores)

    information, meat = fit.design.sum(terms)
    size, prior = len(information), fit.prior_precision

    def with_prior(matrix: Symmetric) -> Symmetric:
        """A prior's uncertainty is no sampling error, but it is counted as if it were."""
        return matrix if prior is None else plus_leading(1.0 * prior, matrix)

    if (bread := factorize(with_prior(information))) is None:
        return None
    root, own = (part[:size] for part in bread.root())

    def unseen(block: Block) -> Symmetric:
        rows = family.at(block, block.eta(fit.theta))
        variances = block.z.row_squares(root) + block.z.row_lengths_squared(np.sqrt(own))
        return block.z.curvature(unseen_variation(rows.information, variances))

    if separated:
        meat = meat + fit.design.sum(unseen)
    covariance = bread.covariance().sandwich(with_prior(meat))
    return fit.design.basis.to_covariance(covariance.take(slice(size)))


def unseen_variation(information: Array, variances: Array) -> Array:
    """What to add to each row's squared score, given the model's variance of its ``eta``.

    Separated rows all have the outcome that is predicted, so their scores show no variation, and
    the plain sandwich is smallest where least is known. Each row is credited with its leverage,
    which is the size of Firth's pseudo-observation, up to its own information. A separated
    coefficient then has about its model-based variance, and the others barely change.
    """
    return information * np.minimum(variances, 1.0)
