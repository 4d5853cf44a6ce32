"""What every way of fitting returns."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from ..data.design import Design
from ..linalg.arrow import Symmetric
from ..linalg.covariance import Covariance
from ..linalg.curvature import Curvature
from ..optimize.newton import Solution
from ..separation.verdict import Separation


@dataclass
class Fit:
    beta: Array
    """Coefficients of the problem's columns, intercept first."""
    covariance: Covariance | None
    """Of the coefficients of the columns of `design`."""
    design: Design | None
    """The rows that the deviance comes from, if any: only the overlap, for a limit."""
    theta: Array
    """The estimate in the basis of `design`."""
    loglik: float
    """Without the binomial coefficients."""
    n_iter: int
    converged: bool
    separation: Separation | None = None
    on_boundary: bool = False
    penalized_loglik: float = np.nan
    prior_precision: Symmetric = None
    """Of a weak prior, over ``theta`` and then that prior's further coordinates."""

    @classmethod
    def at(cls, design: Design, solution: Solution, information: Curvature | None) -> Fit:
        """The fit at a solution whose point is one of the plain likelihood."""
        basis, theta = design.basis, solution.theta
        return cls(
            basis.to_beta(theta),
            None if information is None else basis.to_covariance(information.covariance()),
            design,
            theta,
            solution.point.value,
            solution.n_iter,
            solution.converged,
        )
