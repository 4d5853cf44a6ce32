"""What all displays share."""

from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from .._inference.entry import analyze
from .._input.pipelines import check_offset_unaltered, chosen_weight_type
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

    def _name_event(self, heading: Any) -> None:
        """Say above the axes what the event is, as the display's table does."""
        corner = np.atleast_2d(self.ax_)[0, -1]
        corner.set_title(text(heading or ""), loc="right", fontsize="small", color="0.35")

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
        """`from_analysis` on ``analyze(model, X, y)``.

        Parameters
        ----------
        model, X, y, sample_weight
            As in `skbinom.analyze`.
        *arguments, **options
            Those of ``from_analysis``.

        Returns
        -------
        Display

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, datasets
        >>> from skbinom.plots import OddsRatioDisplay
        >>> X, y = datasets.make_binomial(200, 2, random_state=0)
        >>> len(OddsRatioDisplay.from_estimator(BinomialGLMClassifier().fit(X, y), X, y).table)
        2
        """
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
        cls,
        y: Any,
        proba: Any,
        *,
        sample_weight: Any = None,
        pos_label: Any = None,
        weight_type: str = "auto",
        **options: Any,
    ) -> Self:
        """Draw from the event's probabilities.

        Parameters
        ----------
        y, proba, sample_weight, pos_label, weight_type
            As in `skbinom.metrics.calibration`.
        **options
            Those in the class's description.

        Returns
        -------
        Display

        Examples
        --------
        >>> from skbinom.plots import RocDisplay
        >>> RocDisplay.from_predictions([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8]).auroc
        0.75
        """
        scored = read_scored(y, proba, sample_weight, pos_label, None, weight_type)
        return cls._from_scored(scored, **options)

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        weight_type: str = "auto",
        **options: Any,
    ) -> Self:
        """Draw from a classifier's predictions on any data.

        Parameters
        ----------
        model : fitted classifier or pipeline
        X : table
        y, sample_weight, weight_type
            As in `skbinom.metrics.calibration`. ``"auto"`` defers to the model's own
            ``weight_type``, if one is set.
        **options
            Those in the class's description.

        Returns
        -------
        Display

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier
        >>> from skbinom.plots import RocDisplay
        >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
        >>> RocDisplay.from_estimator(BinomialGLMClassifier().fit(X, y), X, y).auroc
        0.75
        """
        proba, classes = model.predict_proba(X)[:, 1], np.asarray(model.classes_)
        check_offset_unaltered(model, X)
        weight_type = chosen_weight_type(weight_type, model)
        scored = read_scored(y, proba, sample_weight, None, classes, weight_type)
        return cls._from_scored(scored, **options)
