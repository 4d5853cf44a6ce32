"""The caterpillar plot of a mixed model's random effects."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._estimators.mixed import BinomialMixedClassifier
from .._input.pipelines import unwrap
from ._display import GUIDE, Display, text

# More groups than this cannot each have a legible label.
_MOST_LABELS = 60


class CaterpillarDisplay(Display):
    """Each group's random effect with its interval, in order of size: lme4's ``dotplot(ranef())``.

    There is a panel for each effect of each term.

    Parameters
    ----------
    table : DataFrame
        The result of `BinomialMixedClassifier.random_effects`.
    level : float, default=0.95
        Of the intervals in the table.

    Examples
    --------
    >>> from skbinom import BinomialMixedClassifier, datasets
    >>> passengers = datasets.load_titanic()
    >>> model = BinomialMixedClassifier("Sex + (1 | Pclass:SibSp)")
    >>> display = CaterpillarDisplay.from_estimator(model.fit(passengers, passengers.Survived))
    >>> display.ax_.get_ylabel()
    'Pclass:SibSp'
    """

    def __init__(self, table: pd.DataFrame, level: float = 0.95) -> None:
        self.table, self.level = table, level

    @classmethod
    def from_estimator(cls, model: Any, *, level: float = 0.95, ax: Any = None) -> Self:
        """Draw a fitted mixed model.

        Parameters
        ----------
        model : BinomialMixedClassifier, or a pipeline or search that ends in one
        level : float, default=0.95
        ax : Axes or array of Axes, optional
            One for each panel.

        Returns
        -------
        CaterpillarDisplay
        """
        check_is_fitted(model)
        estimator = unwrap(model)[1]
        if not isinstance(estimator, BinomialMixedClassifier):
            raise TypeError(
                f"{type(estimator).__name__} has no random effects to draw. Pass a "
                "BinomialMixedClassifier."
            )
        return cls(estimator.random_effects(level=level), level).plot(ax)

    @classmethod
    def from_analysis(cls, analysis: Any, *, level: float = 0.95, ax: Any = None) -> Self:
        """Draw the analysis of a mixed model. The options are those of `from_estimator`."""
        return cls(analysis.random_effects(level=level), level).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again, on one axes for each panel or on a new figure, and return the display."""
        panels = list(self.table.groupby(["term", "effect"], sort=False))
        if not panels:
            raise ValueError("The model has no random term. Add one, such as (1 | g).")
        labelled = max(len(rows) * (len(rows) <= _MOST_LABELS) for _, rows in panels)
        size = (0.8 + 3.6 * len(panels), max(3.6, 1.0 + 0.11 * labelled))
        axes = self._grid(ax, 1, len(panels), size)[0]
        for panel, ((term, effect), rows) in zip(axes, panels, strict=True):
            rows, ranks = rows.sort_values("estimate", kind="stable"), np.arange(len(rows))
            is_few = len(rows) <= _MOST_LABELS
            panel.hlines(ranks, rows.conf_low, rows.conf_high, "C0", alpha=0.5, linewidth=1)
            panel.plot(rows.estimate, ranks, "o", color="C0", markersize=3 if is_few else 1)
            panel.axvline(0, **GUIDE)
            panel.set_xlabel(f"{text(effect)} ({100 * self.level:g}% interval)")
            groups = text(str(term).rpartition("|")[2].strip())
            panel.set_ylabel(groups if is_few else f"{groups}, by rank")
            panel.margins(y=0.02)
            if is_few:
                panel.set_yticks(ranks, map(text, rows.group), fontsize="x-small")
        return self
