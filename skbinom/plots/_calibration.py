"""The calibration plot."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._input.parameters import check_flag
from ..metrics._calibration import calibration_table
from ..metrics._calibration_curve import calibration_curve
from ..metrics._hosmer_lemeshow import HosmerLemeshow, chi_squared_test
from ..metrics._scored import Scored
from ._display import DASHES, GUIDE, MARKERS, PredictionDisplay, text, wilson_interval


class CalibrationDisplay(PredictionDisplay):
    """Observed against predicted risk in the Hosmer-Lemeshow groups, with 95% Wilson intervals.

    The constructors take ``n_groups`` and ``held_out`` as `metrics.hosmer_lemeshow` does, a
    ``name`` for the legend, and ``ax``. ``smooth=True`` adds a curve that needs no groups, with
    its pointwise 95% band, and gives the calibration slope and intercept in the legend.

    Attributes
    ----------
    test : HosmerLemeshow
    curve : DataFrame or None
        At each ``predicted`` risk, the ``estimate`` of the true one, with ``conf_low`` and
        ``conf_high``. It is a logistic fit to a restricted cubic spline of the log odds.
    calibration : DataFrame or None
        The result of `metrics.calibration`.
    slope, intercept : float or None
        Its estimates, ideally 1 and 0.

    Examples
    --------
    >>> from skbinom import counts
    >>> y, proba = counts([20, 50, 80], trials=100), [1 / 17, 1 / 2, 16 / 17]
    >>> round(CalibrationDisplay.from_predictions(y, proba, smooth=True).plot().slope, 3)
    0.5
    """

    def __init__(
        self,
        test: HosmerLemeshow,
        name: str | None = None,
        curve: pd.DataFrame | None = None,
        calibration: pd.DataFrame | None = None,
    ) -> None:
        self.test, self.name, self.curve, self.calibration = test, name, curve, calibration
        self.slope, self.intercept = (
            None if calibration is None else float(calibration.estimate[row])
            for row in ("slope", "intercept")
        )

    @classmethod
    def _from_scored(  # type: ignore[override]
        cls,
        scored: Scored,
        n_groups: int = 10,
        held_out: bool = False,
        smooth: bool = False,
        name: Any = None,
        ax: Any = None,
    ) -> Self:
        check_flag("smooth", smooth)
        test = chi_squared_test(scored, n_groups, held_out)
        if not smooth:
            return cls(test, name).plot(ax)
        return cls(test, name, calibration_curve(scored), calibration_table(scored, 0.95)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
        ax = self._axes(ax, (4.8, 4.6))
        groups, drawn = self.test.table, len(ax.containers)
        predicted, observed = groups.expected / groups["size"], groups.observed / groups["size"]
        effective = groups["size"] / groups.get("design_effect", 1)
        low, high = wilson_interval(observed * effective, effective)
        label = self._label() if self.name is None else f"{text(self.name)}: {self._label()}"
        points = ax.errorbar(
            predicted,
            observed,
            np.abs([observed - low, high - observed]),
            fmt=MARKERS[drawn % len(MARKERS)],
            markersize=4,
            linewidth=1,
            label=label if self.curve is None else None,
            alpha=1 if self.curve is None else 0.45,
        )
        if (curve := self.curve) is not None:
            colour, dashes = points[0].get_color(), DASHES[drawn % len(DASHES)]
            ax.plot(curve.predicted, curve.estimate, color=colour, linestyle=dashes, label=label)
            band = curve.predicted, curve.conf_low, curve.conf_high
            ax.fill_between(*band, color=colour, alpha=0.15, linewidth=0)
        ax.axline((0, 0), slope=1, **GUIDE)
        top = 1.03 * max(ax.dataLim.x1, ax.dataLim.y1)
        ax.set(xlabel="Predicted probability", ylabel="Observed proportion", aspect="equal")
        ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
        ax.legend(frameon=False, fontsize="small", loc="upper left")
        self._name_event(groups.columns.name)
        return self

    def _label(self) -> str:
        if self.calibration is not None:
            rows = self.calibration.loc[["slope", "intercept"]].itertuples()
            return "\n".join(
                f"{row.Index} {row.estimate:z.2f} ({row.conf_low:z.2f} to {row.conf_high:z.2f})"
                for row in rows
            )
        test = self.test
        tested = "" if np.isnan(test.p_value) else f" on {test.df} df, p = {test.p_value:.2g}"
        return f"Hosmer-Lemeshow {test.statistic:.1f}{tested}"
