"""Metrics and scorers for labels, proportions and counts.

Functions take ``(y, proba, *, sample_weight=None, pos_label=None)``, where ``proba`` is the
probability of the event. The event is ``pos_label``, or else the later label in sorted order. Those
that test or give intervals also take ``weight_type``.
"""

from ._calibration import calibration
from ._delong import AurocComparison, AurocInterval, auroc_interval, compare_auroc
from ._discrimination import auroc
from ._hosmer_lemeshow import HosmerLemeshow, hosmer_lemeshow
from ._losses import brier, deviance, mean_deviance, pearson_chi2
from ._net_benefit import net_benefit
from ._scorers import SCORERS, auroc_scorer, deviance_scorer, hosmer_lemeshow_scorer
from ._thresholds import Threshold, choose_threshold, threshold_table

__all__ = [
    "SCORERS",
    "AurocComparison",
    "AurocInterval",
    "HosmerLemeshow",
    "Threshold",
    "auroc",
    "auroc_interval",
    "auroc_scorer",
    "brier",
    "calibration",
    "choose_threshold",
    "compare_auroc",
    "deviance",
    "deviance_scorer",
    "hosmer_lemeshow",
    "hosmer_lemeshow_scorer",
    "mean_deviance",
    "net_benefit",
    "pearson_chi2",
    "threshold_table",
]
