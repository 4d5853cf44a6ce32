"""Binomial regression for scikit-learn."""

from importlib.metadata import version

from . import datasets, links, metrics
from ._estimators.firth import FirthLogisticRegression
from ._estimators.glm import BinomialGLMClassifier
from ._input.response import counts
from ._separation import SeparationResult, detect_separation
from ._summary import Summary
from .exceptions import SeparationError, SeparationWarning

__version__ = version("skbinom")

__all__ = [
    "BinomialGLMClassifier",
    "FirthLogisticRegression",
    "SeparationError",
    "SeparationResult",
    "SeparationWarning",
    "Summary",
    "counts",
    "datasets",
    "detect_separation",
    "links",
    "metrics",
]
