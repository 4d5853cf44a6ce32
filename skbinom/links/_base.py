"""What every link provides, and numerical defaults for all but its three logs."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from .._typing import Array

# The log of the largest odds that do not overflow.
LOG_HUGE = 708.0
# The chance of no event at the largest odds that do not overflow.
LEAST_Q = 1 / (1 + np.exp(LOG_HUGE))
# Stands in for log(0), so that a count of zero times it is zero rather than NaN.
_LOG_ZERO = -1e300
# The log of the largest slope of a tail, whose square is still finite.
_LOG_STEEPEST = 300.0
# The arcsinh of the largest quantile (1e42), and the halvings that leave no digit in doubt.
_FARTHEST, _BISECTIONS = 99.0, 64
# Balances the rounding of a five-point difference against its truncation.
_DIFFERENCE_STEP = 2.0**-10


class Tails(NamedTuple):
    """Both tails of a link at given values of ``eta``, with their slopes.

    Examples
    --------
    >>> from skbinom import links
    >>> links.Logit().tails(np.array([0.0])).rise
    array([0.5])
    """

    log_p: Array
    """``log F``."""
    log_q: Array
    """``log(1 - F)``."""
    rise: Array
    """``f / F``, the derivative of ``log_p``."""
    fall: Array
    """``f / (1 - F)``, minus the derivative of ``log_q``."""


class Link(ABC):
    """Base class of links. Define ``log_cdf``, ``log_sf`` and ``log_pdf``; the rest follows.

    The other methods have numerical defaults, which a subclass may replace with formulas.
    All work elementwise, on arrays of any shape.

    Attributes
    ----------
    canonical : bool
        Whether ``eta`` is the log odds.

    Examples
    --------
    >>> from scipy import special
    >>> class Skewed(Link):  # p = expit(eta) ** 2
    ...     def log_cdf(self, eta):
    ...         return -2 * np.logaddexp(0, -eta)
    ...
    ...     def log_sf(self, eta):
    ...         return np.log1p(special.expit(eta)) - np.logaddexp(0, eta)
    ...
    ...     def log_pdf(self, eta):
    ...         return np.log(2) + self.log_cdf(eta) - np.logaddexp(0, eta)
    >>> Skewed().cdf(np.array([0.0]))
    array([0.25])
    """

    canonical: ClassVar[bool] = False

    @abstractmethod
    def log_cdf(self, eta: Array) -> Array:
        """Log of the probability of the event.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray
            ``log F``.

        Examples
        --------
        >>> from skbinom import links
        >>> links.LogLog().log_cdf(np.array([0.0]))
        array([-1.])
        """

    @abstractmethod
    def log_sf(self, eta: Array) -> Array:
        """Log of the probability of no event.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray
            ``log(1 - F)``.

        Examples
        --------
        >>> from skbinom import links
        >>> links.CLogLog().log_sf(np.array([0.0]))
        array([-1.])
        """

    @abstractmethod
    def log_pdf(self, eta: Array) -> Array:
        """Log of the derivative of the probability with respect to ``eta``.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray
            ``log f``.

        Examples
        --------
        >>> from skbinom import links
        >>> np.exp(links.Logit().log_pdf(np.array([0.0])))
        array([0.25])
        """

    @property
    def domain(self) -> tuple[float, float]:
        """The values of ``eta`` at which the probability reaches 0 and 1."""
        return -np.inf, np.inf

    @property
    def unbounded(self) -> bool:
        """Whether the link maps the whole line into (0, 1)."""
        return self.domain == (-np.inf, np.inf)

    @property
    def name(self) -> str:
        """What summaries and plots call the link."""
        return type(self).__name__.lower()

    def clip(self, eta: Array) -> Array:
        """Move values outside the domain, which only new rows can take, to its edge.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Identity().clip(np.array([0.3, 1.2]))
        array([0.3, 1. ])
        """
        return eta if self.unbounded else np.clip(eta, *self.domain)

    def cdf(self, eta: Array) -> Array:
        """The probability of the event: R's ``linkinv``.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray
            ``F``, between 0 and 1.

        Examples
        --------
        >>> from skbinom import links
        >>> links.Probit().cdf(np.array([0.0]))
        array([0.5])
        """
        with np.errstate(all="ignore"):
            return np.exp(self.log_cdf(self.clip(eta)))

    def continued(self, eta: Array) -> tuple[Array, Array]:
        """``F`` and ``f``, carried on past the domain where the link's formula allows that.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        p, slope : ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Identity().continued(np.array([1.2]))
        (array([1.2]), array([1.]))
        """
        inside = self.clip(eta)
        return self.cdf(eta), np.where(inside == eta, np.exp(self.log_pdf(inside)), 0.0)

    def log_probabilities(self, eta: Array) -> tuple[Array, Array]:
        """``log_cdf`` and ``log_sf`` together, for any ``eta``.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        log_p, log_q : ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Logit().log_probabilities(np.array([-1000.0]))
        (array([-1000.]), array([0.]))
        """
        eta = self.clip(eta)
        return self.log_cdf(eta), self.log_sf(eta)

    def probabilities(self, eta: Array) -> tuple[Array, Array]:
        """``F`` and ``1 - F`` for any ``eta``. Underflow takes neither all the way to zero.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        p, q : ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Logit().probabilities(np.log([3.0]))
        (array([0.75]), array([0.25]))
        """
        floor = -LOG_HUGE if self.unbounded else -np.inf
        p, q = (np.exp(np.maximum(logs, floor)) for logs in self.log_probabilities(eta))
        return p, q

    def quantile(self, p: Any) -> Array:
        """The ``eta`` at which the probability is ``p``: R's ``linkfun``.

        Parameters
        ----------
        p : float or array-like
            Probabilities.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Probit().quantile([0.975]).round(2)
        array([1.96])
        """
        target = special.logit(np.asarray(p, dtype=float))
        # Bisecting on the arcsinh scale reaches any magnitude in a fixed number of steps.
        low, high = (
            np.full(target.shape, end)
            for end in np.arcsinh(self.domain).clip(-_FARTHEST, _FARTHEST)
        )
        with np.errstate(all="ignore"):
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                eta = np.atleast_1d(np.sinh(middle))
                below = (self.log_cdf(eta) - self.log_sf(eta)).reshape(target.shape) < target
                low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.sinh(high)

    def tails(self, eta: Array) -> Tails:
        """Everything that the likelihood and its gradient need. NaN outside the domain.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        Tails

        Examples
        --------
        >>> from skbinom import links
        >>> links.Identity().tails(np.array([0.25])).rise
        array([4.])
        """
        low, high = self.domain
        if not self.unbounded:
            eta = np.where((low < eta) & (eta < high), eta, np.nan)
        log_p = np.maximum(self.log_cdf(eta), _LOG_ZERO)
        log_q = np.maximum(self.log_sf(eta), _LOG_ZERO)
        log_f = np.maximum(self.log_pdf(eta), _LOG_ZERO)
        # The cap acts only where a tail has underflowed before the density has.
        rise, fall = (np.exp(np.minimum(log_f - tail, _LOG_STEEPEST)) for tail in (log_p, log_q))
        return Tails(log_p, log_q, rise, fall)

    def slopes(self, eta: Array) -> tuple[Array, Array]:
        """The ``rise`` and ``fall`` of `tails` alone, which are all that the gradient needs.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        rise, fall : ndarray
            ``f / F`` and ``f / (1 - F)``.

        Examples
        --------
        >>> from skbinom import links
        >>> links.Logit().slopes(np.array([0.0]))
        (array([0.5]), array([0.5]))
        """
        return self.tails(eta)[2:]

    def bends(self, eta: Array, tails: Tails) -> tuple[Array, Array]:
        """Minus the second derivatives of ``log_p`` and ``log_q``.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.
        tails : Tails
            The link's tails there.

        Returns
        -------
        of_success, of_failure : ndarray
            The observed information in one success, and in one failure.

        Examples
        --------
        >>> from skbinom import links
        >>> link, eta = links.Logit(), np.array([0.0])
        >>> link.bends(eta, link.tails(eta))
        (array([0.25]), array([0.25]))
        """
        slope = self.log_pdf_slope(eta)
        return tails.rise * (tails.rise - slope), tails.fall * (tails.fall + slope)

    def log_pdf_slope(self, eta: Array) -> Array:
        """``f' / f``, the first derivative of ``log_pdf``.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Probit().log_pdf_slope(np.array([2.0]))
        array([-2.])
        """
        return self._differentiate(self.log_pdf, eta)

    def log_pdf_curvature(self, eta: Array) -> Array:
        """The second derivative of ``log_pdf``.

        Parameters
        ----------
        eta : ndarray
            Linear predictors.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> from skbinom import links
        >>> links.Probit().log_pdf_curvature(np.array([2.0]))
        array([-1.])
        """
        return self._differentiate(self.log_pdf_slope, eta)

    def _differentiate(self, function: Any, eta: Array) -> Array:
        """Five-point central difference, good to about 1e-11; zero where it underflows."""
        low, high = self.domain
        h = np.minimum(_DIFFERENCE_STEP, np.minimum(eta - low, high - eta) / 8)
        near = function(eta + h) - function(eta - h)
        far = function(eta + 2 * h) - function(eta - 2 * h)
        return np.nan_to_num((8 * near - far) / (12 * h), nan=0, posinf=0, neginf=0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
