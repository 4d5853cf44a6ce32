"""The covariance of a fit whose weights are not counts."""

from ...links import Link
from ..data.design import Block
from ..linalg.arrow import Symmetric
from ..linalg.covariance import Covariance
from ..linalg.curvature import factorize
from ..model.family import Binomial
from .fit import Fit


def sandwich_covariance(
    fit: Fit, link: Link, class_weights: tuple[float, float] | None
) -> Covariance | None:
    """Huber's sandwich, for a fit whose counts are already multiplied by their weights.

    The independent units are the rows, as in a survey. Given ``class_weights``, those of failures
    and of successes, they are the single trials, so that all response forms agree.
    """
    if fit.design is None or fit.covariance is None:
        return None

    def terms(block: Block) -> tuple[Symmetric, Symmetric]:
        rows = Binomial(link).at(block, block.eta(fit.theta))
        if class_weights is None:
            squared_scores = rows.score**2
        else:
            success, failure = rows.hazards
            squared_scores = class_weights[1] * block.successes * success * success
            squared_scores += class_weights[0] * block.failures * failure * failure
        return block.z.curvature(rows.information), block.z.curvature(squared_scores)

    information, meat = fit.design.sum(terms)
    bread = factorize(information)
    return bread and fit.design.basis.to_covariance(bread.covariance().sandwich(meat))
