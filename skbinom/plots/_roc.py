"""The ROC curve."""

from typing import Any, Self

import pandas as pd

from .._input.parameters import check_number
from ..metrics._discrimination import area
from ..metrics._scored import Scored
from ..metrics._thresholds import rates_at_cuts
from ._display import DASHES, GUIDE, PredictionDisplay, text


class RocDisplay(PredictionDisplay):
    """The ROC curve with its area.

    The constructors take a ``threshold`` to mark, a ``name`` for the legend, and ``ax``.

    Attributes
    ----------
    table : DataFrame
        The result of `metrics.threshold_table`.
    auroc : float
    mark : Series or None
        The ``threshold`` that is marked, with its ``tpr`` and ``fpr``.

    Examples
    --------
    >>> RocDisplay.from_predictions([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8]).plot().auroc
    0.75
    """

    def __init__(
        self, table: pd.DataFrame, auroc: float, mark: pd.Series | None = None, name: Any = None
    ) -> None:
        self.table, self.auroc, self.mark, self.name = table, auroc, mark, name

    @classmethod
    def _from_scored(  # type: ignore[override]
        cls, scored: Scored, threshold: float | None = None, name: Any = None, ax: Any = None
    ) -> Self:
        table, mark = rates_at_cuts(scored), None
        if threshold is not None:
            check_number("threshold", threshold, 0, 2)
            tpr, fpr = (
                count @ (scored.p >= threshold) / count.sum()
                for count in (scored.successes, scored.failures)
            )
            mark = pd.Series({"threshold": threshold, "tpr": tpr, "fpr": fpr})
        return cls(table, area(scored), mark, name).plot(ax)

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
        table, label = self.table, f"AUROC {self.auroc:.3f}"
        drawn = sum(line.get_gid() == "roc" for line in ax.lines)
        (line,) = ax.plot(
            table.fpr,
            table.tpr,
            linestyle=DASHES[drawn % len(DASHES)],
            gid="roc",
            label=label if self.name is None else f"{text(self.name)}: {label}",
        )
        if (cut := self.mark) is not None:
            label = f"Threshold {cut.threshold:.3g}: TPR {cut.tpr:.3f}, FPR {cut.fpr:.3f}"
            ax.plot(cut.fpr, cut.tpr, "o", color=line.get_color(), label=label)
        ax.plot([0, 1], [0, 1], **GUIDE)
        ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        ax.legend(frameon=False, fontsize="small", loc="lower right")
        self._name_event(table.columns.name)
        return self
