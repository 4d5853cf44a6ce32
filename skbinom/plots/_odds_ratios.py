"""The forest plot."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import ticker

from .._inference.labels import show_setting
from ._display import GUIDE, AnalysisDisplay, text


class OddsRatioDisplay(AnalysisDisplay):
    """Odds ratios and their intervals on a log scale.

    Attributes
    ----------
    table : DataFrame
        The result of `Analysis.odds_ratios`.
    level : float

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, analyze, datasets
    >>> X = datasets.load_titanic()
    >>> model = BinomialGLMClassifier(formula="Sex + C(Pclass)").fit(X, X.Survived)
    >>> analysis = analyze(model, X, X.Survived)
    >>> OddsRatioDisplay.from_analysis(analysis).table.contrast.tolist()
    ['2 vs 1', '3 vs 1', 'male vs female']
    """

    def __init__(self, table: pd.DataFrame, level: float = 0.95) -> None:
        self.table, self.level = table, level

    @classmethod
    def from_analysis(
        cls, analysis: Any, *, level: float = 0.95, ax: Any = None, **options: Any
    ) -> Self:
        """Draw an analysis's odds ratios.

        Parameters
        ----------
        analysis : Analysis
        level : float, default=0.95
        ax : matplotlib Axes, optional
        **options
            Such as ``per`` and ``pairwise``, for `Analysis.odds_ratios`.

        Returns
        -------
        OddsRatioDisplay
        """
        return cls(analysis.odds_ratios(level=level, **options), level).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
        table = self.table
        # The columns after ``contrast`` hold the values that other variables are set to.
        settings = table.loc[:, "contrast":].iloc[:, 1:]
        labels = []
        for k, (variable, contrast) in enumerate(zip(table.variable, table.contrast, strict=True)):
            setting = show_setting(settings.iloc[k].dropna().to_dict())
            labels.append(f"{variable}: {contrast}{' at ' * bool(setting)}{setting}")
        width = 5.4 + 0.08 * max(map(len, labels), default=0)
        ax = self._axes(ax, (width, 1.2 + 0.34 * len(table)))
        rows = np.arange(len(table))
        ax.hlines(rows, table.conf_low, table.conf_high, color="C0")
        ax.plot(table.estimate, rows, "s", color="C0", markersize=5)
        ax.axvline(1, **GUIDE)
        ax.set(xscale="log", xlabel=f"Odds ratio ({100 * self.level:g}% interval)")
        self._name_event(table.index.name)
        ax.set_ylim(len(table) - 0.5, -0.5)
        decades = np.ptp(np.log10(ax.get_xlim()))
        if decades < 0.7:
            ax.xaxis.set_major_locator(ticker.MaxNLocator(6))
        else:
            ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())

        ax.set_yticks(rows, map(text, labels))
        figures = ax.secondary_yaxis("right")
        shown = table[["estimate", "conf_low", "conf_high"]].to_numpy()
        figures.set_yticks(rows, ["{:#.3g} ({:#.3g} to {:#.3g})".format(*row) for row in shown])
        for side, name in ((ax, "left"), (figures, "right")):
            side.tick_params(axis="y", length=0)
            side.spines[name].set_visible(False)
        return self
