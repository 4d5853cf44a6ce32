"""The calibration plot."""

from typing import Any, Self

import numpy as np

from ..metrics._hosmer_lemeshow import HosmerLemeshow, chi_squared_test
from ..metrics._scored import Scored
from ._display import GUIDE, MARKERS, PredictionDisplay, text, wilson_interval


class CalibrationDisplay(PredictionDisplay):
    """Observed against predicted risk in the Hosmer-Lemeshow groups, with 95% Wilson intervals.

    The constructors take ``n_groups`` and ``held_out`` as `metrics.hosmer_lemeshow` does, a
    ``name`` for the legend, and ``ax``.

    Attributes
    ----------
    test : HosmerLemeshow
    """

    def __init__(self, test: HosmerLemeshow, name: str | None = None) -> None:
        self.test, self.name = test, name

    @classmethod
    def _from_scored(  # type: ignore[override]
        cls,
        scored: Scored,
        n_groups: int = 10,
        held_out: bool = False,
        name: Any = None,
        ax: Any = None,
    ) -> Self:
        return cls(chi_squared_test(scored, n_groups, held_out), name).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        ax = self._axes(ax, (4.8, 4.6))
        test, groups = self.test, self.test.table
        predicted, observed = groups.expected / groups["size"], groups.observed / groups["size"]
        low, high = wilson_interval(groups.observed, groups["size"])
        label = f"Hosmer-Lemeshow {test.statistic:.1f}"
        label += "" if np.isnan(test.p_value) else f" on {test.df} df, p = {test.p_value:.2g}"
        ax.errorbar(
            predicted,
            observed,
            np.abs([observed - low, high - observed]),
            fmt=MARKERS[len(ax.containers) % len(MARKERS)],
            markersize=4,
            linewidth=1,
            label=label if self.name is None else f"{text(self.name)}: {label}",
        )
        ax.axline((0, 0), slope=1, **GUIDE)
        top = 1.03 * max(ax.dataLim.x1, ax.dataLim.y1)
        ax.set(xlabel="Predicted probability", ylabel="Observed proportion", aspect="equal")
        ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
        ax.legend(frameon=False, fontsize="small", loc="upper left")
        return self
