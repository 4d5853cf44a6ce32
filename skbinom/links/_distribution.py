"""A link from any continuous distribution of SciPy's."""

from dataclasses import dataclass
from typing import Any

from .._typing import Array
from ._base import Link


@dataclass(frozen=True, repr=False, eq=False)
class FromDistribution(Link):
    """The link whose inverse is the distribution function of a continuous SciPy distribution.

    Parameters
    ----------
    distribution : frozen continuous distribution
        Such as ``scipy.stats.t(7)``. If its support is bounded, so is the link.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> robit = FromDistribution(stats.t(7))
    >>> robit
    FromDistribution(t(7))
    >>> robit.cdf(np.array([0.0]))
    array([0.5])
    """

    distribution: Any

    def __post_init__(self) -> None:
        needed = ("logcdf", "logsf", "logpdf", "ppf", "support", "dist")
        if not all(hasattr(self.distribution, method) for method in needed):
            raise TypeError(
                "FromDistribution needs a frozen continuous distribution, such as "
                f"scipy.stats.t(7) or scipy.stats.norm(); got {self.distribution!r}."
            )
        low, high = map(float, self.distribution.support())
        if not low < high:
            raise ValueError(f"{self.name} has invalid parameters. Check them in SciPy's docs.")
        object.__setattr__(self, "_domain", (low, high))

    @property
    def domain(self) -> tuple[float, float]:
        return self.__dict__["_domain"]

    @property
    def name(self) -> str:
        frozen = self.distribution
        arguments = [*map(str, frozen.args), *(f"{k}={v}" for k, v in frozen.kwds.items())]
        return f"{frozen.dist.name}({', '.join(arguments)})"

    def log_cdf(self, eta: Array) -> Array:
        return self.distribution.logcdf(eta)

    def log_sf(self, eta: Array) -> Array:
        return self.distribution.logsf(eta)

    def log_pdf(self, eta: Array) -> Array:
        return self.distribution.logpdf(eta)

    def quantile(self, p: Any) -> Array:
        return self.distribution.ppf(p)

    def __repr__(self) -> str:
        return f"FromDistribution({self.name})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FromDistribution) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)
