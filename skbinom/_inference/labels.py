"""What the rows of a table are about, and the event that it describes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.data.response import Response
from .._typing import Array


class Label(NamedTuple):
    """What a row of a table of effects or risks is about."""

    variable: Any
    level: str
    """What follows the variable's name in brackets, if anything does."""
    contrast: str
    at: Mapping[Any, Any] = {}
    """The values that other variables are set to."""
    by: Mapping[Any, Any] = {}
    """The values that the rows of its subgroup have."""
    rows: Array | None = None
    """The training rows that it speaks for; None is all."""
    bands: tuple[int, int] | None = None
    """The positions of the two levels that it compares, the baseline first."""

    @property
    def place(self) -> str:
        at = f" at {show_setting(self.at)}" if self.at else ""
        return f"{at} in {show_setting(self.by)}" if self.by else at

    def __str__(self) -> str:
        return f"{self.variable}{f'[{self.level}]' if self.level else ''}{self.place}"


def show(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def show_setting(setting: Mapping[Any, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in setting.items())


def event_of(response: Response) -> str:
    """The outcome whose probability is modelled."""
    return show(response.classes.tolist()[1]) if response.form == "labels" else "success"


def event_with_caveat(estimator: Any, response: Response) -> str:
    """The event, and anything else that every table of a linear classifier rests on."""
    caveats, method = [], estimator.record_.method
    if estimator.separated_ and method in ("prior", "mixed", "beta-binomial"):
        caveats.append("under a weak prior")
    if estimator.on_boundary_:
        caveats.append("no errors on the link's boundary")
    return "; ".join([event_of(response), *caveats])


def shared_event(fits: Sequence[Any]) -> str:
    """The event of several fits, with what any one of them rests on."""
    return max((fit.event for fit in fits), key=len)


def event_title(event: str) -> str:
    return f"Event: {event}"


def frame(columns: Mapping[Any, Any], index: Any, event: str, method: Any = None) -> pd.DataFrame:
    """A table whose row axis is named for the event, and its column axis for the method."""
    # pandas takes one block of numbers in half the time that it takes the same columns singly.
    block, others = np.empty((len(columns), len(index))), {}
    for j, column in enumerate(columns.values()):
        if isinstance(column, np.ndarray) and column.dtype == float:
            block[j] = column
        else:
            others[j] = column
    rows, headings = pd.Index(index, name=event_title(event)), _headings(*columns)
    table = pd.DataFrame(block.T, rows, headings.copy(method, deep=True), copy=False)
    for j, column in others.items():
        table.isetitem(j, column)
    return table


@lru_cache
def _headings(*names: Any) -> pd.Index:
    return pd.Index(names)


def labelled(table: Any, labels: Sequence[Label], event: str, method: Any = None) -> pd.DataFrame:
    """A frame or dict of columns, with rows named like ``age`` and ``sex[male] at age=40``.

    Each variable that defines subgroups, or is set to a value, gets a column.
    """
    if isinstance(table, pd.DataFrame):
        table, method = {name: c.to_numpy() for name, c in table.items()}, table.columns.name
    columns = {
        **table,
        "variable": [label.variable for label in labels],
        "contrast": [label.contrast for label in labels],
    }
    for settings in ([label.by for label in labels], [label.at for label in labels]):
        for name in dict.fromkeys(name for setting in settings for name in setting):
            values = [setting.get(name, np.nan) for setting in settings]
            columns[f"{name}_" if name in columns else name] = values
    return frame(columns, [str(label) for label in labels], event, method)
