"""Binomial regression for scikit-learn."""

from importlib.metadata import version

from . import datasets, links, metrics, model_selection, priors
from ._estimators.additive.classifier import BinomialAdditiveClassifier
from ._estimators.bayesian import BayesianBinomialClassifier
from ._estimators.beta_binomial import BetaBinomialClassifier
from ._estimators.cv import BinomialGLMClassifierCV
from ._estimators.firth import FirthLogisticRegression
from ._estimators.glm import BinomialGLMClassifier
from ._estimators.mixed import BinomialMixedClassifier
from ._estimators.resampled import ResampledClassifier
from ._estimators.separation import SeparationResult, detect_separation
from ._inference.additive import AdditiveAnalysis
from ._inference.analysis import Analysis
from ._inference.bayesian import BayesianAnalysis
from ._inference.entry import analyze, compare
from ._inference.marginal_analysis import BetaBinomialAnalysis, MixedAnalysis
from ._inference.pooling import PooledAnalysis, pool
from ._input.grouping import aggregate, expand
from ._input.response import counts
from ._report.summary import Summary
from .exceptions import (
    BoundaryWarning,
    SeparationError,
    SeparationWarning,
    SmallSetsWarning,
    UnseenLevelWarning,
)
from .formula import Formula
from .model_selection._bootstrap import BootstrapResult, bootstrap

__version__ = version("skbinom")

__all__ = [
    "AdditiveAnalysis",
    "Analysis",
    "BayesianAnalysis",
    "BayesianBinomialClassifier",
    "BetaBinomialAnalysis",
    "BetaBinomialClassifier",
    "BinomialAdditiveClassifier",
    "BinomialGLMClassifier",
    "BinomialGLMClassifierCV",
    "BinomialMixedClassifier",
    "BootstrapResult",
    "BoundaryWarning",
    "FirthLogisticRegression",
    "Formula",
    "MixedAnalysis",
    "PooledAnalysis",
    "ResampledClassifier",
    "SeparationError",
    "SeparationResult",
    "SeparationWarning",
    "SmallSetsWarning",
    "Summary",
    "UnseenLevelWarning",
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
    "pool",
    "priors",
]
