"""Links: how the linear predictor ``eta`` becomes the probability of the event.

A link is described by its inverse, a distribution function ``p = F(eta)`` with density ``f``.
Links work in logs, so that no caller has to clip a probability.
"""

from ._base import Link, Tails
from ._bounded import Identity, Log
from ._distribution import FromDistribution
from ._names import get_link
from ._unbounded import Cauchit, CLogLog, Logit, LogLog, Probit

__all__ = [
    "CLogLog",
    "Cauchit",
    "FromDistribution",
    "Identity",
    "Link",
    "Log",
    "LogLog",
    "Logit",
    "Probit",
    "Tails",
    "get_link",
]
