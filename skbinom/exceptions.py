"""Warnings and errors that are particular to binomial regression."""

__all__ = ["SeparationError", "SeparationWarning"]


class SeparationWarning(UserWarning):
    """The maximum likelihood estimate does not exist, and another fit was returned."""


class SeparationError(ValueError):
    """The maximum likelihood estimate does not exist, and ``on_separation="raise"``."""
