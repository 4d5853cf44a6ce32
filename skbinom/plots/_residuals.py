"""Residual plots."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from .._inference.analysis import Analysis
from .._input.parameters import check_choice
from ..metrics._hosmer_lemeshow import risk_groups
from ..metrics._scored import Scored
from ._display import GUIDE, AnalysisDisplay, text

KINDS = ("fitted", "qq", "binned", "leverage")


class ResidualDisplay(AnalysisDisplay):
    """Residuals against fitted values, normal quantiles and leverage, and in bins.

    For 0/1 data single residuals show little, and the binned panel is the one to read.

    Attributes
    ----------
    observations : DataFrame
        The result of `Analysis.observations`, for rows that have trials.
    bins : DataFrame
        The mean ``fitted`` value and ``residual`` of each bin of trials, and the ``margin``
        within which 95% of such residuals should fall.

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
    >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
    >>> ResidualDisplay.from_analysis(analysis).ax_.shape
    (2, 2)
    """

    def __init__(self, observations: pd.DataFrame, bins: pd.DataFrame) -> None:
        self.observations, self.bins = observations, bins

    @classmethod
    def from_analysis(
        cls, analysis: Any, kind: str | None = None, *, n_bins: int | None = None, ax: Any = None
    ) -> Self:
        """Draw an analysis's residuals.

        Parameters
        ----------
        analysis : Analysis
        kind : {None, "fitted", "qq", "binned", "leverage"}
            One panel; None is all four.
        n_bins : int, optional
            The default is the square root of the trials, up to 50.
        ax : matplotlib Axes or four of them, optional

        Returns
        -------
        ResidualDisplay
        """
        if not isinstance(analysis, Analysis):
            raise TypeError(
                f"ResidualDisplay cannot draw a {type(analysis).__name__}. Pass the analysis of a "
                "BinomialGLMClassifier or a FirthLogisticRegression, or use CalibrationDisplay."
            )
        fit, observations = analysis._estimates, analysis.observations()
        response = fit.training.response
        used = response.trials > 0
        scored = Scored(
            response.successes[used], response.failures[used], observations.fitted.to_numpy()[used]
        )
        groups = risk_groups(scored, n_bins or int(np.clip(sum(response.totals) ** 0.5, 2, 50)))
        fitted = groups.expected / groups.size
        variance = fit.estimator.dispersion_ * fitted * (1 - fitted) / groups.size
        if response.sampling and response.frequency is not None:
            # Unequal weights raise a mean's variance by Kish's design effect.
            variance *= np.average(response.frequency, weights=response.trials)
        bins = {
            "fitted": fitted,
            "residual": groups.observed / groups.size - fitted,
            "margin": 1.96 * np.sqrt(variance),
        }
        return cls(observations[used], pd.DataFrame(bins)).plot(ax, kind=kind)

    def plot(self, ax: Any = None, *, kind: str | None = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : str, optional
            As in `from_analysis`.

        Returns
        -------
        self
        """
        check_choice("kind", kind, (None, *KINDS))
        axes = self._grid(ax, 1, 1, (5.6, 4.0)) if kind else self._grid(ax, 2, 2, (8.0, 6.2))
        for name, panel in zip([kind] if kind else KINDS, axes.flat, strict=True):
            getattr(self, f"_draw_{name}")(panel)
        self._name_event(self.observations.columns.name)
        return self

    def _scatter(self, ax: Any, x: Any, y: Any) -> None:
        many = len(x) > 200
        ax.scatter(
            x, y, s=8 if many else 20, alpha=0.4 if many else 0.9, lw=0, rasterized=len(x) > 5000
        )

    def _draw_fitted(self, ax: Any) -> None:
        self._scatter(ax, self.observations.fitted, self.observations.resid_deviance)
        ax.axhline(0, **GUIDE)
        ax.set(xlabel="Fitted probability", ylabel="Deviance residual")

    def _draw_qq(self, ax: Any) -> None:
        ordered = np.sort(self.observations.std_resid_deviance.dropna())
        self._scatter(ax, special.ndtri((np.arange(len(ordered)) + 0.5) / len(ordered)), ordered)
        ax.axline((0, 0), slope=1, **GUIDE)
        ax.set(xlabel="Normal quantile", ylabel="Standardised deviance residual")

    def _draw_binned(self, ax: Any) -> None:
        bins = self.bins
        ax.fill_between(bins.fitted, -bins.margin, bins.margin, color="0.9")
        self._scatter(ax, bins.fitted, bins.residual)
        ax.axhline(0, **GUIDE | {"zorder": 1})
        ax.set(xlabel="Mean fitted probability in bin", ylabel="Observed minus fitted (95% band)")

    def _draw_leverage(self, ax: Any) -> None:
        rows = self.observations
        self._scatter(ax, rows.leverage, rows.std_resid_pearson)
        ax.axhline(0, **GUIDE)
        for label, row in rows.nlargest(3, "cooks_distance").dropna().iterrows():
            place = (row.leverage, row.std_resid_pearson)
            ax.annotate(text(label), place, (4, 3), textcoords="offset points", fontsize="small")
        ax.margins(0.08)
        ax.set(
            xlabel="Leverage (largest Cook's distances named)",
            ylabel="Standardised Pearson residual",
        )
