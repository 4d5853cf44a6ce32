"""The profile likelihood of one coefficient."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.threads import numerics
from .._inference.contrasts import profile_curve
from ._display import GUIDE, AnalysisDisplay, text


class ProfileDisplay(AnalysisDisplay):
    """The likelihood-ratio statistic against a coefficient, beside Wald's parabola.

    Attributes
    ----------
    curve : DataFrame
        The coefficient's ``value``, and the ``profile`` and ``wald`` statistics there.
    row : Series
        The coefficient's row of the profile table.
    cutoff : float
        The statistic at the ends of the interval.
    level : float
    """

    def __init__(self, curve: pd.DataFrame, row: pd.Series, cutoff: float, level: float) -> None:
        self.curve, self.row, self.cutoff, self.level = curve, row, cutoff, level

    @classmethod
    def from_analysis(
        cls, analysis: Any, name: str, *, level: float = 0.95, ax: Any = None
    ) -> Self:
        """Draw the profile of the coefficient that has this name in `Analysis.coefficients`."""
        with numerics():
            return cls(*profile_curve(analysis._bound, name, level), level).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        ax = self._axes(ax)
        curve, row = self.curve, self.row
        ax.plot(curve.value, curve.profile, label="Profile")
        ax.plot(curve.value, curve.wald, linestyle=":", color="0.3", label="Wald")
        ax.axhline(self.cutoff, **GUIDE)
        label = f"{100 * self.level:g}% interval: {row.conf_low:.3g} to {row.conf_high:.3g}"
        ax.plot(
            [row.conf_low, row.conf_high], np.full(2, self.cutoff), "o", color="C0", label=label
        )
        ax.set(xlabel=f"Coefficient of {text(row.name)}", ylabel="Likelihood-ratio statistic")
        ax.set_ylim(0, 2 * self.cutoff)
        ax.legend(fontsize="small", loc="upper center", framealpha=0.9, edgecolor="none")
        return self
