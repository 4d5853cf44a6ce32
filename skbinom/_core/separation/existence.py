"""A cheap proof that the maximum likelihood estimate exists.

By Stiemke's lemma the data are not separated if some weights on the rows, positive where a row
has only successes and negative where it has only failures, make the rows sum to zero. At any
point, with scores ``u``, information weights ``w`` and scoring step ``d``, the weights
``u - w * (Z d)`` make the rows sum to zero; what is left to check is their signs.
"""

import numpy as np

from ..data.design import Block
from ..linalg.curvature import Curvature
from ..model.likelihood import Likelihood
from ..optimize.objective import Point

# Past this condition number, rounding could hide the rows that are running away.
_TRUSTED_CONDITION = 1e10
# w / |u| is a link's hazard: at most 1 for the logit, and under this until u underflows.
_LARGEST_HAZARD = 1000.0


def proves_existence(likelihood: Likelihood, point: Point, information: Curvature | None) -> bool:
    """Whether a point of the likelihood, with its information, rules out separation."""
    if information is None or not information.condition() < _TRUSTED_CONDITION:
        return False
    step = information.solve(point.gradient)
    hazard = 1.0 if likelihood.family.canonical else _LARGEST_HAZARD
    if hazard * np.abs(step) @ likelihood.design.lengths < 0.5:
        return True

    def sign_losses(block: Block) -> int:
        """The one-sided rows in which the step takes away over half of the score."""
        rows = likelihood.rows(block, point.theta)
        taken = np.sign(rows.score) * rows.information * block.z.times(step)
        one_sided = (block.successes == 0) | (block.failures == 0)
        return int(np.count_nonzero(one_sided & ~(taken <= np.abs(rows.score) / 2)))

    return not likelihood.design.sum(sign_losses)
