"""Metrics and scorers for labels, proportions and counts.

Functions take ``(y, proba, *, sample_weight=None, pos_label=None)``, where ``proba`` is the
probability of the event. The event is ``pos_label``, or else the later label in sorted order.
"""

from ._discrimination import auroc
from ._hosmer_lemeshow import HosmerLemeshow, hosmer_lemeshow
from ._losses import brier, deviance, mean_deviance, pearson_chi2
from ._scorers import SCORERS, auroc_scorer, deviance_scorer, hosmer_lemeshow_scorer

__all__ = [
    "SCORERS",
    "HosmerLemeshow",
    "auroc",
    "auroc_scorer",
    "brier",
    "deviance",
    "deviance_scorer",
    "hosmer_lemeshow",
    "hosmer_lemeshow_scorer",
    "mean_deviance",
    "pearson_chi2",
]
