"""What all displays share."""

from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from .._inference.entry import analyze
from .._typing import Array
from ..metrics._scored import Scored, read_scored

# Lines differ in more than colour, so that they can be told apart in print.
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^Dv<>PX"
GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.8, "linestyle": "--", "zorder": 0}


def text(value: Any) -> str:
    """A name as literal text: matplotlib reads ``$`` as mathematics and hides ``_x`` in legends."""
    shown = (f"{value:.4g}" if isinstance(value, float) else str(value)).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def wilson_interval(successes: Array, trials: Array, level: float = 0.95) -> tuple[Array, Array]:
    z = special.ndtri((1 + level) / 2)
    centre = (successes + z**2 / 2) / (trials + z**2)
    margin = z * np.sqrt(successes * (1 - successes / trials) + z**2 / 4) / (trials + z**2)
    return centre - margin, centre + margin


class Display:
    ax_: Any
    figure_: Any

    def _axes(self, ax: Axes | None, size: tuple[float, float] = (5.6, 4.0)) -> Axes:
        if ax is None:
            ax = plt.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return ax

    def _grid(self, ax: Any, rows: int, columns: int, size: tuple[float, float]) -> Array:
        if ax is None:
            figure: Figure = plt.figure(figsize=size, layout="constrained")
            ax = figure.subplots(rows, columns, squeeze=False)
        if np.size(ax) != rows * columns:
            raise ValueError(f"This plot has {rows * columns} panels. Pass as many axes, or none.")
        axes = np.reshape(ax, (rows, columns))
        for panel in axes.flat:
            self._axes(panel)
        self.ax_ = axes if axes.size > 1 else axes[0, 0]
        return axes


class AnalysisDisplay(Display):
    """A display of a model and its training data."""

    @classmethod
    def from_analysis(cls, analysis: Any, *arguments: Any, **options: Any) -> Self:
        raise NotImplementedError

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, y: Any, *arguments: Any, sample_weight: Any = None, **options: Any
    ) -> Self:
        """`from_analysis` on ``analyze(model, X, y)``; the other arguments are passed on."""
        return cls.from_analysis(
            analyze(model, X, y, sample_weight=sample_weight), *arguments, **options
        )


class PredictionDisplay(Display):
    """A display of outcomes and the probabilities predicted for them, by any classifier."""

    @classmethod
    def _from_scored(cls, scored: Scored, **options: Any) -> Self:
        raise NotImplementedError

    @classmethod
    def from_predictions(
        cls, y: Any, proba: Any, *, sample_weight: Any = None, pos_label: Any = None, **options: Any
    ) -> Self:
        """Draw from the event's probabilities. The options are in the class's description."""
        return cls._from_scored(read_scored(y, proba, sample_weight, pos_label), **options)

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, y: Any, *, sample_weight: Any = None, **options: Any
    ) -> Self:
        """Draw from a fitted classifier's predictions on any data."""
        proba, classes = model.predict_proba(X)[:, 1], np.asarray(model.classes_)
        return cls._from_scored(read_scored(y, proba, sample_weight, None, classes), **options)
