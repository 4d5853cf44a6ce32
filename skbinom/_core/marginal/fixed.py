"""The fixed effects of a marginal likelihood: their coordinates, their start, and separation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from ..._typing import Array
from ...links import Link
from ..data.aliasing import Aliasing
from ..data.design import Block, Design, Part
from ..data.response import Response
from ..fitting.fit import Fit
from ..fitting.maximum_likelihood import limit as plain_limit
from ..fitting.maximum_likelihood import maximum_likelihood
from ..fitting.problem import Problem, prepare
from ..linalg.arrow import plus_leading
from ..linalg.curvature import Cholesky
from ..linalg.matrix import Dense
from ..optimize.newton import Stopping
from ..optimize.objective import Need, along
from ..separation.verdict import Separation
from ..weak_prior.mode import standardised_mode
from ..weak_prior.prior import EveryLevel, WeakPrior, with_prior
from .climb import Maximum, climb

# The curvature takes several passes over the rows for each fixed effect.
MAX_FIXED = 1000
_ROUGH = Stopping(1e-3)
# Rows carry no information on a direction if they hold less than this share of its length.
_NO_INFORMATION = 1e-11


@dataclass(frozen=True)
class FixedEffects:
    """All the rows as one block, with coordinates in which its columns are orthonormal."""

    design: Design
    aliasing: Aliasing
    block: Block
    directions: Array
    """From the coordinates to those of ``design``."""

    @classmethod
    def of(cls, design: Design, x: Any, response: Response) -> tuple[FixedEffects, Problem]:
        """From the design of the table ``x`` and that response, with the plain model's problem."""
        if design.size > MAX_FIXED:
            raise ValueError(
                f"The model has {design.size:,} fixed effects, and the limit is {MAX_FIXED:,}. "
                "A factor with many levels belongs in a random term, such as (1 | g)."
            )
        problem, aliasing = prepare(design)
        design, used = problem.design, response.occupied
        rows = slice(None) if used is None else used
        frequency = None if response.frequency is None else response.frequency[rows]
        offset = (
            np.concatenate([part.offset for part in design.parts]) if design.has_offset else None
        )
        whole = Part(x, response.successes[rows], response.failures[rows], offset, used, frequency)
        block = whole.load(design.basis)
        if not design.is_sparse:
            block = block._replace(z=Dense(block.z.toarray()))
        factor = Cholesky.of(np.asarray(design.trials_gram) / sum(design.totals))
        assert factor is not None
        return cls(design, aliasing, block, factor.inverse_root()), problem

    @staticmethod
    def plain_fit(problem: Problem, link: Link) -> Fit | Separation:
        """Roughly, since it is only a start; or the reason why there is none."""
        return maximum_likelihood(problem, link, _ROUGH)

    @property
    def size(self) -> int:
        return len(self.directions)

    @property
    def to_beta(self) -> Array:
        """From the coordinates to the coefficients of the columns that are not aliased."""
        return self.design.basis.to_beta(self.directions)

    def coordinates(self, beta: Array) -> Array:
        return linalg.solve(self.directions, self.design.basis.to_theta(beta), check_finite=False)

    def maximum(
        self,
        plain: Fit | Separation,
        maximize: Callable[[Block, Array, Array], Maximum],
        every_level: Callable[[], EveryLevel],
        stopping: Stopping,
    ) -> Maximum:
        """What ``maximize(block, directions, start)`` gives, or its stand-in under separation.

        Random effects cannot undo a separation. Whatever has a finite limit is given that limit,
        which is the fit of the overlapping rows. The rest then takes its mode under the weak prior.
        """
        if isinstance(plain, Fit):
            return maximize(self.block, self.directions, self.coordinates(plain.beta))
        overlap, block = plain.cone.design.gather(plain.cone.overlaps), self.block
        rest = block._replace(
            successes=block.successes * overlap, failures=block.failures * overlap
        )
        gram = self.directions.T @ block.z.gram(rest.trials / block.trials.sum()) @ self.directions
        shares, axes = np.linalg.eigh(gram)
        seen = shares > _NO_INFORMATION
        finite = axes[:, seen] / np.sqrt(shares[seen] / shares.max(initial=_NO_INFORMATION))
        start = self.coordinates(plain_limit(plain.problem, plain.link, plain, _ROUGH).beta)
        limit = maximize(rest, self.directions @ finite, np.linalg.lstsq(finite, start)[0])
        extra = np.eye(len(limit.parameters) - seen.sum())
        free = np.vstack([axes[:, ~seen], np.zeros((len(extra), np.count_nonzero(~seen)))])
        prior = WeakPrior.of(self.design, self.aliasing, every := every_level())
        guess = standardised_mode(plain.problem, self.aliasing, plain.link, every)
        held = linalg.block_diag(finite, extra)
        return self._under_weak_prior(limit, held, free, prior, guess, stopping)

    def _under_weak_prior(
        self,
        limit: Maximum,
        held: Array,
        free: Array,
        prior: WeakPrior,
        guess: Array,
        stopping: Stopping,
    ) -> Maximum:
        """Move from the limit's estimate, which ``held`` places, along the ``free`` directions."""
        likelihood, size = limit.likelihood.on(self.block, self.directions), len(free)
        prior = prior.through(self.directions @ np.eye(self.size, size))
        origin, idle = prior.extended(held @ limit.parameters), np.eye(prior.n_idle)
        held, free = np.pad(held, ((0, prior.n_idle), (0, 0))), linalg.block_diag(free, idle)
        start = np.linalg.lstsq(prior.rows.times(free), guess - prior.rows.times(origin))[0]
        mode = climb(along(with_prior(likelihood, prior), free, origin), start, stopping)
        parameters = (x := origin + free @ mode.parameters)[:size]
        curvature = plus_leading(
            prior.precision(x), likelihood(parameters, Need.CURVATURE).curvature
        )
        # The mode follows the held parameters, and so inherits their uncertainty.
        spread = free @ np.linalg.pinv(free.T @ curvature @ free, hermitian=True) @ free.T
        follows = held - spread @ curvature @ held
        covariance = (follows @ limit.covariance @ follows.T + spread)[:size, :size]
        n_iter, converged = limit.n_iter + mode.n_iter, limit.converged and mode.converged
        return Maximum(likelihood, parameters, limit.value, covariance, n_iter, converged)
