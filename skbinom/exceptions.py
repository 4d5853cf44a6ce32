"""Warnings and errors that are particular to binomial regression."""

__all__ = [
    "BoundaryWarning",
    "SeparationError",
    "SeparationWarning",
    "SmallSetsWarning",
    "UnseenLevelWarning",
]


class SeparationWarning(UserWarning):
    """The maximum likelihood estimate does not exist, and another fit was returned."""


class BoundaryWarning(UserWarning):
    """A log or identity fit has a probability of 0 or 1, and so no standard errors."""


class SmallSetsWarning(UserWarning):
    """Many small sets of rows each have a coefficient, which inflates the other coefficients."""


class UnseenLevelWarning(UserWarning):
    """A factor has a level that ``fit`` did not see, and it was given the average effect."""


class SeparationError(ValueError):
    """The maximum likelihood estimate does not exist, and ``on_separation="raise"``."""
