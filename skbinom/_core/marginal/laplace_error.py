"""How far Laplace's approximation has moved the estimates, where the integral is out of reach.

Each effect in turn is integrated exactly with all the others held at their modes, and the result
compared with Laplace's for the same problem. The differences in the gradient add up to the step
that the integral would take from the estimates. What two effects do only together is missed.
"""

import numpy as np

from ..._typing import Array
from .effects import Grouped, RandomEffects
from .integral import Integral
from .laplace import Conditional, Laplace


def laplace_errors(likelihood: Laplace, given: Conditional, covariance: Array) -> Array:
    """For each effect of a row: its share of that step, in each parameter."""
    effects, p, block = likelihood.effects, likelihood.n_fixed, likelihood.block
    fixed, factor = given.parameters[:p], effects.factor(given.parameters[p:])
    rest = block.z.times(likelihood.directions @ fixed)
    gradients = np.zeros((effects.width, len(given.parameters)))
    for term in effects.terms:
        for slot in range(term.slots.start, term.slots.stop):
            if not (column := factor[:, slot]).any():
                continue
            places, a = effects.columns[effects.cells, slot], given.a.a[:, slot]
            groups = (places - term.effects.start) // len(term.whitening)
            own = RandomEffects([Grouped(groups, term.n_groups, a[:, None])], block.trials)
            offset = given.mode.rows.eta - rest - a * given.u[places]
            alone = Laplace(
                likelihood.family, block._replace(offset=offset), likelihood.directions, own
            )
            at = np.append(fixed, sd := 1 / own.terms[0].whitening.item())
            rough = alone(at).gradient
            change = Integral(alone, 0)(at).gradient - rough
            by_factor = np.zeros_like(factor)
            by_factor[:, slot] = change[-1] * sd * column / (column @ column)
            gradients[slot] = np.append(change[:-1], by_factor[effects.free])
    return np.nan_to_num(gradients) @ covariance
