"""The terms of an additive model: curves and levels with bands, and heat maps of pairs."""

import textwrap
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .._estimators.additive.classifier import BinomialAdditiveClassifier
from .._input.pipelines import unwrap
from ._display import GUIDE, Display, text

_COLUMNS = 3
# More panels than this are drawn only if they are named.
_MOST_PANELS = 36
# Of a factor with more levels, those that depart most clearly from the average are shown.
_MOST_LEVELS = 12
# A number with no more values than this is drawn by its points.
_FEW_VALUES = 4
_LONGEST_LABEL = 20
# The rules that a panel has room for, and the characters in one of their lines.
_MOST_RULES, _RULE_WIDTH = 4, 46
# Five labels with more characters than this run together under a panel.
_SHORT_LABEL = 4


class TermDisplay(Display):
    """What each term of an additive model contributes, on the scale of the link.

    A curve has its band, and a mark for each knot: knots are close where the rows are many. The
    effect of a missing value stands at its right. A pair is a heat map of what it adds to its two
    columns' own effects, with a cell for each knot or level.
    Of rules, the most important are shown.

    Attributes
    ----------
    tables : dict of DataFrame
        `BinomialAdditiveClassifier.term_table` for each term.
    label : str
        The scale and the event.

    Examples
    --------
    >>> from skbinom import BinomialAdditiveClassifier, datasets
    >>> passengers = datasets.load_titanic()
    >>> X, y = passengers[["Sex", "Age", "Pclass"]], passengers.Survived
    >>> list(TermDisplay.from_estimator(BinomialAdditiveClassifier().fit(X, y)).tables)
    ['Sex', 'Pclass', 'Sex:Pclass', 'Age', 'Sex:Age']
    """

    def __init__(self, tables: dict[str, pd.DataFrame], label: str = "") -> None:
        self.tables, self.label = tables, label

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        terms: str | Sequence[str] | None = None,
        *,
        level: float = 0.95,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted model. It needs no data.

        Parameters
        ----------
        model : BinomialAdditiveClassifier, or a pipeline or search that ends in one
        terms : str or list of str, optional
            Keys of ``edf_``. The default is all, up to 36, the most important first.
        level : float, default=0.95
        ax : matplotlib Axes or array of them, optional
            One for each term.

        Returns
        -------
        TermDisplay
        """
        check_is_fitted(model)
        if not isinstance(final := unwrap(model)[1], BinomialAdditiveClassifier):
            raise TypeError(
                f"TermDisplay draws a BinomialAdditiveClassifier, not {type(final).__name__}. Use "
                "ProbabilityDisplay for other models."
            )
        if terms is None:
            terms = final.summary().table.index[:_MOST_PANELS].tolist()
        names = [terms] if isinstance(terms, str) else terms
        if not isinstance(names, list | tuple | pd.Index) or not len(names):
            raise ValueError(f"There is no term to draw. Pass some of {list(final.edf_)[:20]}.")
        scale = "log odds" if final.link_.canonical else f"{final.link_.name} scale"
        label = f"Contribution to the {scale} of {final.record_.event}"
        return cls({name: final.term_table(name, level) for name in names}, label).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes or array of them, optional

        Returns
        -------
        self
        """
        count = len(self.tables)
        columns = min(count, _COLUMNS) if ax is None else count
        rows = -(-count // columns)
        panels = self._grid(ax, rows, columns, (0.5 + 3.3 * columns, 0.4 + 2.6 * rows)).ravel()
        for spare in panels[count:]:
            spare.set_visible(False)
        for panel, (name, table) in zip(panels, self.tables.items(), strict=False):
            panel.set_title(text(name), fontsize="medium")
            if table.attrs.get("kind") == "rules":
                _rules(panel, table)
            elif table.index.nlevels == 2:
                _heat_map(panel, table)
            elif table.index.dtype.kind == "f" and table.index.notna().sum() > _FEW_VALUES:
                _curve(panel, table)
            else:
                _levels(panel, table)
        if ax is None:
            self.figure_.suptitle(text(self.label), fontsize="medium", color="0.35")
        return self


def _curve(ax: Any, table: pd.DataFrame) -> None:
    known, missing = table[table.index.notna()], table[table.index.isna()]
    knots = known.index.to_numpy()
    ax.axhline(0, **GUIDE)
    ax.fill_between(knots, known.conf_low, known.conf_high, color="C0", alpha=0.2, linewidth=0)
    ax.plot(knots, known.estimate, color="C0")
    rug = {"transform": ax.get_xaxis_transform(), "color": "0.4", "markersize": 5}
    ax.plot(knots, np.full(len(knots), 0.02), "|", **rug)
    # On an even scale, a long tail would leave no room for most of the rows.
    if knots[0] >= 0 and 0 < 20 * (middle := np.median(knots)) < knots[-1]:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(middle)), linscale=0.5)
        ax.set_xlim(left=knots[0])
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        ticks = MaxNLocator(5).tick_values(knots[0], knots[-1])
        digits = max(len(f"{tick:g}") for tick in ticks)
        ax.xaxis.set_major_locator(MaxNLocator(5 if digits <= _SHORT_LABEL else 3))
    for row in missing.itertuples():
        side = {"transform": ax.get_yaxis_transform(), "color": "C1", "clip_on": False}
        ax.plot([1.04, 1.04], [row.conf_low, row.conf_high], **side)
        ax.plot(1.04, row.estimate, "o", markersize=4, **side)
        ax.text(1.07, row.estimate, "missing", rotation=90, va="center", fontsize="small", **side)


def _levels(ax: Any, table: pd.DataFrame) -> None:
    if len(table) > _MOST_LEVELS:
        ax.set_xlabel(f"The {_MOST_LEVELS} clearest of {len(table):,} levels", fontsize="small")
        clearest = np.argsort(-(table.estimate / table.std_error).abs().to_numpy())
        table = table.iloc[clearest[:_MOST_LEVELS]].sort_values("estimate", ascending=False)
    rows = np.arange(len(table))
    ax.axvline(0, **GUIDE)
    ax.hlines(rows, table.conf_low, table.conf_high, color="C0")
    ax.plot(table.estimate, rows, "o", color="C0", markersize=4)
    ax.set_yticks(rows, map(_label, table.index), fontsize="small")
    ax.set_ylim(len(table) - 0.5, -0.5)


def _rules(ax: Any, table: pd.DataFrame) -> None:
    """Each rule's words stand over its bar, since they are too long for an axis."""
    first = table.iloc[:_MOST_RULES]
    ax.set_xlabel(f"The first {len(first)} of {len(table):,} rules", fontsize="small")
    ax.barh(np.arange(len(first)) + 0.85, first.estimate, 0.14, color="C0")
    for k, rule in enumerate(first.index):
        words = textwrap.fill(rule, _RULE_WIDTH, max_lines=3, placeholder=" …")
        ax.text(
            0.02,
            k + 0.74,
            text(words),
            transform=ax.get_yaxis_transform(),
            va="bottom",
            fontsize="x-small",
        )
    limit = 1.1 * first.estimate.abs().max()
    ax.set(xlim=(-limit, limit), ylim=(len(first) + 0.05, 0), yticks=[])


def _heat_map(ax: Any, table: pd.DataFrame) -> None:
    sides = [table.index.get_level_values(k).unique() for k in range(2)]
    cells = table.estimate.to_numpy().reshape(len(sides[0]), len(sides[1]))
    limit = np.abs(cells).max()
    image = ax.imshow(cells, cmap="RdBu_r", vmin=-limit, vmax=limit, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, pad=0.02)
    for axis, side, most in ((ax.yaxis, sides[0], _MOST_LEVELS), (ax.xaxis, sides[1], 6)):
        is_number = side.dtype.kind == "f"
        every = -(-len(side) // (most if is_number else _MOST_LEVELS))
        at = np.arange(len(side))[::-every]
        axis.set_ticks(at, map(_label, side[at]), fontsize="small")
        axis.set_label_text(text(side.name), fontsize="small")
        if axis is ax.xaxis and not is_number and len(at) > 3:
            ax.tick_params(axis="x", labelrotation=90)


def _label(value: Any) -> str:
    if isinstance(value, float):
        return "missing" if np.isnan(value) else f"{value:.5g}"
    shown = str(value)
    return text(shown if len(shown) <= _LONGEST_LABEL else f"{shown[: _LONGEST_LABEL - 1]}…")
