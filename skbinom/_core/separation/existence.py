"""A cheap proof that the maximum likelihood estimate exists.

By Stiemke's lemma the data are not separated if some weights on the rows, positive where a row
has only successes and negative where it has only failures, make the rows sum to zero. At any
point, with scores ``u``, information weights ``w`` and scoring step ``d``, the weights
``u - w * (Z d)`` make the rows sum to zero; what is left to check is their signs.
"""

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..linalg.cholesky import Cholesky
from ..model.likelihood import Likelihood, expected_weights, score
from ..optimize.objective import Point


def loses_sign(block: Block, likelihood: Likelihood, theta: Array, step: Array) -> Array:
    """The one-sided rows in which the step takes away over half of the score."""
    tails = likelihood.link.tails(block.eta(theta))
    u = score(block, tails)
    taken = np.sign(u) * expected_weights(block, tails) * block.z.times(step)
    return ((block.successes == 0) | (block.failures == 0)) & ~(taken <= np.abs(u) / 2)


def proves_existence(likelihood: Likelihood, point: Point, information: Cholesky | None) -> bool:
    """Whether a point of the likelihood, with its information, rules out separation."""
    # Past this condition number, rounding could hide the rows that are running away.
    if information is None or not information.condition() < 1e10:
        return False
    step = information.solve(point.gradient)
    # w / |u| is a link's hazard: at most 1 for the logit, and under 1,000 until u underflows.
    hazard = 1.0 if likelihood.link.canonical else 1000.0
    if hazard * np.abs(step) @ likelihood.design.bounds() < 0.5:
        return True
    return not likelihood.design.sum(
        lambda block: int(loses_sign(block, likelihood, point.theta, step).sum())
    )
