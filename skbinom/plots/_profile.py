"""The profile likelihood of one coefficient."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.threads import numerics
from .._inference.likelihood_fit import LikelihoodFit
from .._inference.profile_curve import profile_curve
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

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
    >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
    >>> print(ProfileDisplay.from_analysis(analysis, "dose").row.conf_low.round(2))
    28.85
    """

    def __init__(self, curve: pd.DataFrame, row: pd.Series, cutoff: float, level: float) -> None:
        self.curve, self.row, self.cutoff, self.level = curve, row, cutoff, level

    @classmethod
    def from_analysis(
        cls, analysis: Any, name: str, *, level: float = 0.95, ax: Any = None
    ) -> Self:
        """Draw the profile of one coefficient.

        Parameters
        ----------
        analysis : Analysis
        name : str
            As in `Analysis.coefficients`.
        level : float, default=0.95
        ax : matplotlib Axes, optional

        Returns
        -------
        ProfileDisplay
        """
        fit = getattr(analysis, "_estimates", None)
        if not isinstance(fit, LikelihoodFit):
            raise TypeError(
                f"ProfileDisplay cannot draw a {type(analysis).__name__}. Pass the analysis of a "
                "BinomialGLMClassifier or a FirthLogisticRegression."
            )
        with numerics():
            return cls(*profile_curve(fit, name, level), level).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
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
        self._name_event(curve.columns.name)
        ax.set_ylim(0, 2 * self.cutoff)
        ax.legend(fontsize="small", loc="upper center", framealpha=0.9, edgecolor="none")
        return self
