"""The decision curve."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.data.quantiles import weighted_quantiles
from .._input.parameters import check_flag
from ..metrics._net_benefit import decision_curve
from ..metrics._scored import Scored
from ._display import DASHES, GUIDE, PredictionDisplay, text


class DecisionCurveDisplay(PredictionDisplay):
    """Net benefit against the risk at which one would act, beside acting on all and on none.

    The constructors take ``thresholds`` as `metrics.net_benefit` does, ``band=False`` to leave
    out the pointwise 95% band, a ``name`` for the legend, and ``ax``. By default the thresholds
    run as far as nearly all the predictions do. Draw several models on one ``ax`` to compare them.

    Attributes
    ----------
    table : DataFrame
        The result of `metrics.net_benefit`.

    Examples
    --------
    >>> y, proba = [0, 0, 1, 1], [0.1, 0.3, 0.4, 0.8]
    >>> display = DecisionCurveDisplay.from_predictions(y, proba, thresholds=[0.2, 0.5])
    >>> display.plot().table.net_benefit.tolist()
    [0.4375, 0.25]
    """

    def __init__(self, table: pd.DataFrame, name: Any = None, band: bool = True) -> None:
        self.table, self.name, self.band = table, name, band

    @classmethod
    def _from_scored(  # type: ignore[override]
        cls,
        scored: Scored,
        thresholds: Any = None,
        band: bool = True,
        name: Any = None,
        ax: Any = None,
    ) -> Self:
        check_flag("band", band)
        if thresholds is None:
            # Past the predictions the curve is zero, and near 1 a false positive swamps the scale.
            top = weighted_quantiles(scored.p, scored.trials, [0.995])[0]
            rate = scored.successes.sum() / scored.n_trials
            thresholds = np.linspace(
                0, min(max(top, 2 * rate), max(0.9, (1 + rate) / 2), 0.99), 100
            )
        return cls(decision_curve(scored, thresholds, 0.95), name, band).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
        ax, table = self._axes(ax), self.table.sort_values("threshold")
        drawn = sum(line.get_gid() == "net benefit" for line in ax.lines)
        if not drawn:
            ax.plot(table.threshold, table.treat_all, label="Treat all", **GUIDE)
            ax.axhline(0, label="Treat none", **(GUIDE | {"linestyle": ":", "color": "0.2"}))
        (line,) = ax.plot(
            table.threshold,
            table.net_benefit,
            linestyle=DASHES[drawn % len(DASHES)],
            gid="net benefit",
            label="Model" if self.name is None else text(self.name),
        )
        if self.band:
            band = table.threshold, table.conf_low, table.conf_high
            ax.fill_between(*band, color=line.get_color(), alpha=0.15, linewidth=0)
        ax.set(xlabel="Threshold probability", ylabel="Net benefit")
        # Treating all falls without end, and how far a strategy is below zero is of no interest.
        if (top := ax.dataLim.y1) > 0:
            ax.set_ylim(-0.2 * top, 1.05 * top)
        ax.legend(frameon=False, fontsize="small", loc="upper right")
        self._name_event(table.columns.name)
        return self
