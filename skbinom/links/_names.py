"""Links by name."""

from ._base import Link
from ._bounded import Identity, Log
from ._unbounded import Cauchit, CLogLog, Logit, LogLog, Probit

_NAMED = {
    link.name: link
    for link in (Logit(), Probit(), CLogLog(), LogLog(), Cauchit(), Log(), Identity())
}


def get_link(link: str | Link) -> Link:
    """The link of the given name; a `Link` is returned as it is.

    Parameters
    ----------
    link : str or Link
        ``"logit"``, ``"probit"``, ``"cloglog"``, ``"loglog"``, ``"cauchit"``, ``"log"`` or
        ``"identity"``.

    Returns
    -------
    Link

    Examples
    --------
    >>> get_link("probit")
    Probit()
    """
    if isinstance(link, Link):
        return link
    if isinstance(link, str) and link in _NAMED:
        return _NAMED[link]
    error = ValueError if isinstance(link, str) else TypeError
    raise error(
        f"Unknown link {link!r}. Use one of {', '.join(map(repr, _NAMED))}, or an instance of "
        "skbinom.links.Link, such as FromDistribution(scipy.stats.t(7))."
    )
