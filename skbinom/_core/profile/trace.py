"""One profile, followed outwards from the estimate by a constrained climb at each point."""

import numpy as np
from scipy import optimize

from ..._typing import Array
from .peak import Peak

# Distances are in standard errors. Each is this many times the last, plus the first.
_GROWTH, _FIRST_DISTANCE = 1.4, 0.7
# A profile that has not fallen by this distance never will.
_FARTHEST = 1e12
_TOLERANCE = 1e-11
# Stands in for the infinite fall outside the objective's domain, which root finding cannot use.
_CLIFF = 1e6


class Trace:
    """The profile along a unit direction, followed outwards so that it stays on one branch."""

    def __init__(self, peak: Peak, direction: Array) -> None:
        self.peak, self.direction = peak, direction
        self.free = np.linalg.qr(direction[:, None], mode="complete")[0][:, 1:]
        self.path = {0.0: np.zeros(len(direction))}

    def fall(self, distance: float) -> float:
        """How far the profile is below the top at a distance."""
        inner = max(known for known in self.path if known <= distance)
        # Paths bend little, so the ray through the last point is a good guess.
        last = self.path[inner]
        point = self.peak.climb(
            last / inner * distance if inner else self.direction * distance, self.free
        )
        if point.value == -np.inf:
            point = self.peak.climb(last + (distance - inner) * self.direction, self.free)
        if point.value == -np.inf:
            return np.inf
        self.path[distance] = point.theta
        return self.peak.top.value - point.value

    def crossing(self, fall: float, near: float = 0.0) -> float:
        """The first distance beyond ``near`` at which the profile is ``fall`` below the top."""
        while self.fall(far := _GROWTH * near + _FIRST_DISTANCE) < fall:
            if (near := far) > _FARTHEST:
                return np.inf

        def excess(distance: float) -> float:
            # Points outside the interval may lie on a lower branch, and must not guide others.
            gap = min(self.fall(distance), _CLIFF) - fall
            if gap > 0:
                self.path.pop(distance, None)
            return gap

        return optimize.brentq(excess, near, far, xtol=_TOLERANCE)
