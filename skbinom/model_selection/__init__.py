"""Choosing terms, and splitting and predicting grouped data."""

from .._resampling.splitting import BinomialKFold
from ._out_of_fold import out_of_fold_proba
from ._stepwise import StepwiseSelector

__all__ = ["BinomialKFold", "StepwiseSelector", "out_of_fold_proba"]
