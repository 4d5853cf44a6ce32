"""Moved to `skbinom._estimators.training`."""

from .._estimators.training import *  # noqa: F403
