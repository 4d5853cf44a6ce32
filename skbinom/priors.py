"""Priors for `BayesianBinomialClassifier`. They apply to coefficients in the input's units."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ._typing import Array

__all__ = ["Cauchy", "LogDensity", "Normal", "Prior", "StudentT"]

# The steps of numerical derivatives, in typical sizes of a coefficient. The curvature's are wide,
# so that a corner counts as the bend that it is on the posterior's scale.
_GRADIENT_STEP, _CURVATURE_STEP = 1e-5, 1e-2


class Prior(ABC):
    """Base class of priors. Define ``log_density``; its derivatives have numerical defaults.

    Every method takes a matrix with a row for each draw and a column for each coefficient.

    Examples
    --------
    >>> class Logistic(Prior):
    ...     def log_density(self, beta):
    ...         return -(np.logaddexp(0, beta) + np.logaddexp(0, -beta)).sum(axis=1)
    >>> Logistic().gradient(np.array([[0.0, 1.0]]), np.ones(2)).round(3)
    array([[ 0.   , -0.462]])
    """

    @abstractmethod
    def log_density(self, beta: Array) -> Array:
        """The joint log-density of each row of coefficients.

        Parameters
        ----------
        beta : ndarray of shape (n_draws, n_coefficients)

        Returns
        -------
        ndarray of shape (n_draws,)

        Examples
        --------
        >>> Normal(0, 1).log_density(np.zeros((1, 2))).round(3)
        array([-1.838])
        """

    def gradient(self, beta: Array, scale: Array) -> Array:
        """The gradient of the log-density at each row of coefficients.

        Parameters
        ----------
        beta : ndarray of shape (n_draws, n_coefficients)
        scale : ndarray of shape (n_coefficients,)
            A typical size of each coefficient, which sets the steps of numerical derivatives.

        Returns
        -------
        ndarray of shape (n_draws, n_coefficients)

        Examples
        --------
        >>> Normal(0, 2).gradient(np.array([[1.0, -2.0]]), np.ones(2))
        array([[-0.25,  0.5 ]])
        """
        steps = np.diag(_GRADIENT_STEP * scale)
        above, below = (
            self.log_density((beta[:, None] + side * steps).reshape(-1, len(scale)))
            for side in (1, -1)
        )
        slopes = (above - below).reshape(beta.shape) / (2 * steps.diagonal())
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def curvature(self, beta: Array, scale: Array) -> Array:
        """Minus the Hessian of the log-density at one row of coefficients.

        Parameters
        ----------
        beta : ndarray of shape (1, n_coefficients)
        scale : ndarray of shape (n_coefficients,)
            A typical size of each coefficient, which sets the steps of numerical derivatives.

        Returns
        -------
        ndarray of shape (n_coefficients, n_coefficients)

        Examples
        --------
        >>> Normal(0, 2).curvature(np.zeros((1, 1)), np.ones(1))
        array([[0.25]])
        """
        steps = np.diag(_CURVATURE_STEP * scale)
        change = self.gradient(beta - steps, scale) - self.gradient(beta + steps, scale)
        change /= 2 * steps.diagonal()[:, None]
        return (change + change.T) / 2

    def check(self, size: int) -> None:  # noqa: B027
        """Raise a ``ValueError`` unless this can be the prior of so many coefficients.

        Parameters
        ----------
        size : int
            The number of coefficients.

        Returns
        -------
        None

        Examples
        --------
        >>> Normal(0, [1, 2]).check(3)
        Traceback (most recent call last):
        ValueError: scale in Normal(loc=0, scale=[1, 2]) has 2 entries for 3 coefficient(s)...
        """


@dataclass(frozen=True, eq=False)
class StudentT(Prior):
    """Independent t distributions. Each argument is one number, or one for each coefficient.

    Parameters
    ----------
    df : float or array-like
        Degrees of freedom; fewer give heavier tails.
    loc : float or array-like, default=0.0
        The centre.
    scale : float or array-like, default=1.0
        The spread, in the coefficient's units.

    Examples
    --------
    >>> StudentT(7, scale=[2.5, 0.1])
    StudentT(df=7, loc=0.0, scale=[2.5, 0.1])
    """

    df: Any
    loc: Any = 0.0
    scale: Any = 1.0

    def _arrays(self) -> list[Array]:
        return [np.asarray(value, dtype=float) for value in (self.df, self.loc, self.scale)]

    def log_density(self, beta: Array) -> Array:
        df, loc, scale = self._arrays()
        constant = -special.betaln(df / 2, 0.5) - np.log(df) / 2 - np.log(scale)
        return (constant - (df + 1) / 2 * np.log1p(((beta - loc) / scale) ** 2 / df)).sum(axis=1)

    def gradient(self, beta: Array, scale: Array) -> Array:
        df, loc, spread = self._arrays()
        return -(df + 1) * (beta - loc) / (df * spread**2 + (beta - loc) ** 2)

    def curvature(self, beta: Array, scale: Array) -> Array:
        df, loc, spread = self._arrays()
        width, square = df * spread**2, (beta[0] - loc) ** 2
        return np.diag((df + 1) * (width - square) / (width + square) ** 2)

    def check(self, size: int) -> None:
        _check_parameters(self, size, df=self.df, loc=self.loc, scale=self.scale)


class Cauchy(StudentT):
    """Independent Cauchy distributions. Under separation the posterior may then have no mean.

    Parameters
    ----------
    loc : float or array-like, default=0.0
        The centre.
    scale : float or array-like, default=1.0
        Half the interquartile range, in the coefficient's units.

    Examples
    --------
    >>> Cauchy(0, 2.5)
    Cauchy(loc=0, scale=2.5)
    """

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0) -> None:
        super().__init__(1, loc, scale)

    def __repr__(self) -> str:
        return f"Cauchy(loc={self.loc!r}, scale={self.scale!r})"


@dataclass(frozen=True, eq=False)
class Normal(Prior):
    """Independent normals. Each argument is one number, or one for each coefficient.

    Parameters
    ----------
    loc : float or array-like, default=0.0
        The centre.
    scale : float or array-like, default=1.0
        The standard deviation, in the coefficient's units.

    Examples
    --------
    >>> Normal(0, np.log(4) / 1.96).scale.round(2)  # odds ratios from 1/4 to 4
    np.float64(0.71)
    """

    loc: Any = 0.0
    scale: Any = 1.0

    def log_density(self, beta: Array) -> Array:
        z = (beta - self.loc) / self.scale
        return -(z * z / 2 + np.log(self.scale) + np.log(2 * np.pi) / 2).sum(axis=1)

    def gradient(self, beta: Array, scale: Array) -> Array:
        return (self.loc - beta) / np.square(self.scale)

    def curvature(self, beta: Array, scale: Array) -> Array:
        return np.diag(np.ones(beta.shape[1]) / np.square(self.scale))

    def check(self, size: int) -> None:
        _check_parameters(self, size, loc=self.loc, scale=self.scale)


@dataclass(frozen=True)
class LogDensity(Prior):
    """A prior from a function of the vector of coefficients.

    Parameters
    ----------
    function : callable
        Returns the coefficients' joint log-density, or each one's. The constant may be left out.
    elementwise : bool, default=False
        Whether the function can be given many vectors at once, as rows, which is much quicker.

    Examples
    --------
    >>> LogDensity(lambda beta: -np.abs(beta)).log_density(np.array([[1.0, -2.0]]))
    array([-3.])
    """

    function: Callable[[Array], Any]
    elementwise: bool = False

    def log_density(self, beta: Array) -> Array:
        if self.elementwise:
            return np.sum(self.function(beta), axis=1)
        return np.array([np.sum(self.function(row)) for row in beta])


def _check_parameters(prior: Prior, size: int, **parameters: Any) -> None:
    for name, value in parameters.items():
        array = np.asarray(value, dtype=float)
        if array.shape not in ((), (1,), (size,)):
            raise ValueError(
                f"{name} in {prior!r} has {array.size} entries for {size} coefficient(s). Give one "
                "number, or one for each column that is not the offset."
            )
        if not (np.isfinite(array).all() and (name == "loc" or (array > 0).all())):
            kind = "finite" if name == "loc" else "finite and positive"
            raise ValueError(f"{name} in {prior!r} is out of range. Make it {kind}.")
