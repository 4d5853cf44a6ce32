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

# The approximation can double all the estimates at once, which this share nearly undoes.
_SHRUNK = 0.6


def laplace_errors(likelihood: Laplace, given: Conditional, covariance: Array) -> Array:
    """For each effect of a row: its share of that step, in each parameter."""
    return _corrections(likelihood, given)[1] @ covariance


def stretch(likelihood: Laplace, given: Conditional) -> float:
    """The standard errors by which the estimates are out, if shrinking them all does better.

    Far out along that ray the likelihood is almost level, and one Newton step falls far short.
    """
    if (nearer := likelihood.conditional(_SHRUNK * given.parameters)) is None:
        return 0.0
    far, near = (
        likelihood(at.parameters).value + _corrections(likelihood, at)[0] for at in (given, nearer)
    )
    return float(np.sqrt(2 * (near - far))) if near > far else 0.0


def _corrections(likelihood: Laplace, given: Conditional) -> tuple[float, Array]:
    """What the integral adds to the value and, for each effect of a row, to the gradient."""
    effects, p, block = likelihood.effects, likelihood.n_fixed, likelihood.block
    fixed, factor = given.parameters[:p], effects.factor(given.parameters[p:])
    rest = block.z.times(likelihood.directions @ fixed)
    value, gradients = 0.0, np.zeros((effects.width, len(given.parameters)))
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
            rough, exact = alone(at), Integral(alone, 0)(at)
            change, by_factor = exact.gradient - rough.gradient, np.zeros_like(factor)
            by_factor[:, slot] = change[-1] * sd * column / (column @ column)
            gradients[slot] = np.append(change[:-1], by_factor[effects.free])
            value += exact.value - rough.value
    return value, np.nan_to_num(gradients)
