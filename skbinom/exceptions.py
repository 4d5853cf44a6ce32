"""Warnings and errors that are particular to binomial regression."""

__all__ = ["SeparationError", "SeparationWarning", "UnseenLevelWarning"]


class SeparationWarning(UserWarning):
    """The maximum likelihood estimate does not exist, and another fit was returned."""


class UnseenLevelWarning(UserWarning):
    """A factor has a level that ``fit`` did not see, and it was given the average effect."""


class SeparationError(ValueError):
    """The maximum likelihood estimate does not exist, and ``on_separation="raise"``."""
