"""Binomial regression for scikit-learn."""

from importlib.metadata import version

from . import datasets, links, metrics, model_selection, priors
from ._bootstrap import BootstrapResult, bootstrap
from ._estimators.bayesian import BayesianBinomialClassifier
from ._estimators.cv import BinomialGLMClassifierCV
from ._estimators.firth import FirthLogisticRegression
from ._estimators.glm import BinomialGLMClassifier
from ._estimators.resampled import ResampledClassifier
from ._grouping import aggregate, expand
from ._inference.analysis import Analysis
from ._inference.bayesian import BayesianAnalysis
from ._inference.entry import analyze, compare
from ._input.response import counts
from ._separation import SeparationResult, detect_separation
from ._summary import Summary
from .exceptions import SeparationError, SeparationWarning
from .formula import Formula

__version__ = version("skbinom")

__all__ = [
    "Analysis",
    "BayesianAnalysis",
    "BayesianBinomialClassifier",
    "BinomialGLMClassifier",
    "BinomialGLMClassifierCV",
    "BootstrapResult",
    "FirthLogisticRegression",
    "Formula",
    "ResampledClassifier",
    "SeparationError",
    "SeparationResult",
    "SeparationWarning",
    "Summary",
    "aggregate",
    "analyze",
    "bootstrap",
    "compare",
    "counts",
    "datasets",
    "detect_separation",
    "expand",
    "links",
    "metrics",
    "model_selection",
    "priors",
]
