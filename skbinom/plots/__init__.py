"""Plots in scikit-learn's Display convention. They need the ``plots`` extra, matplotlib.

Each display is built by ``from_estimator``, ``from_analysis`` or ``from_predictions``, keeps
what it computed as attributes, and draws again with ``plot``. After drawing it has ``ax_``
and ``figure_``.
"""

from ._calibration import CalibrationDisplay
from ._caterpillar import CaterpillarDisplay
from ._decision_curve import DecisionCurveDisplay
from ._odds_ratios import OddsRatioDisplay
from ._path import PathDisplay
from ._posterior import DensityDisplay, PairsDisplay
from ._probability import ProbabilityDisplay
from ._profile import ProfileDisplay
from ._residuals import ResidualDisplay
from ._roc import RocDisplay
from ._terms import TermDisplay

__all__ = [
    "CalibrationDisplay",
    "CaterpillarDisplay",
    "DecisionCurveDisplay",
    "DensityDisplay",
    "OddsRatioDisplay",
    "PairsDisplay",
    "PathDisplay",
    "ProbabilityDisplay",
    "ProfileDisplay",
    "ResidualDisplay",
    "RocDisplay",
    "TermDisplay",
]
