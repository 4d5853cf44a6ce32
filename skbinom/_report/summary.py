"""Coefficient tables and the report around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._input.parameters import check_number
from .._typing import Array

# A longer table is printed by its first and last rows, as pandas would print it.
_MOST_ROWS, _ROWS_AT_THE_ENDS = 500, 60
# More zeros than this would bury the coefficients that a lasso has kept.
_MOST_ZEROS = 20


def critical_value(level: float, df: Any = np.inf) -> Any:
    """The multiple of a standard error that gives a two-sided interval, for each ``df``."""
    check_number("level", level, 0, 1, closed=False)
    tail = (1 - level) / 2
    return -(special.ndtri(tail) if _is_normal(df) else special.stdtrit(df, tail))


def _is_normal(df: Any) -> bool:
    return isinstance(df, float) and df == np.inf


WALD_COLUMNS = pd.Index(["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"])


def wald_values(estimate: Array, std_error: Array, level: float, df: Any) -> Array:
    """Wald tests and intervals, on ``df`` degrees of freedom or, for infinity, the normal."""
    margin = critical_value(level, df) * std_error
    with np.errstate(all="ignore"):
        statistic = estimate / std_error
    # 1 - cdf(z) rounds to zero beyond z = 8.3; the lower tail keeps its digits.
    lower = -np.abs(statistic)
    tail = special.ndtr(lower) if _is_normal(df) else special.stdtr(df, lower)
    return np.array(
        [estimate, std_error, statistic, 2 * tail, estimate - margin, estimate + margin]
    ).T


def wald_table(
    estimate: Array, std_error: Array, index: Sequence[str] | None, level: float, df: Any
) -> pd.DataFrame:
    return pd.DataFrame(
        wald_values(estimate, std_error, level, df), index, WALD_COLUMNS.copy(deep=True)
    )


def listed(names: Any, most: int = 20) -> str:
    """Names for a sentence, cut short where there are many."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _layout(table: pd.DataFrame) -> dict[str, Any]:
    is_long = len(table) > _MOST_ROWS
    return {
        "float_format": "{:.5g}".format,
        "max_rows": _ROWS_AT_THE_ENDS if is_long else None,
        "show_dimensions": is_long,
    }


@dataclass(frozen=True, repr=False)
class Summary:
    """A fit's report. It prints as text and renders in notebooks.

    Attributes
    ----------
    title : str
        The method, the link and the event.
    table : DataFrame
        A row for each coefficient, intercept first. If over 20 are exactly 0 and have no standard
        error, as after a lasso, the printed report counts them and shows the others.
    lines : sequence of str
        Statistics of the whole model, then notes.
    sections : sequence of (str, DataFrame)
        Further tables, with their headings.
    """

    title: str
    table: pd.DataFrame
    lines: Sequence[str]
    sections: Sequence[tuple[str, pd.DataFrame]] = ()

    def _shown(self) -> list[tuple[str, pd.DataFrame]]:
        title, main = self.title, self.table
        if {"estimate", "std_error"} <= {*main}:
            zero = (main.estimate == 0) & main.std_error.isna()
            if _MOST_ZEROS < zero.sum() < len(main):
                title += f". Not shown: {zero.sum():,} coefficients of 0"
                main = main[~zero]
        tables = [(title, main), *self.sections]
        return [(heading, table.dropna(axis="columns", how="all")) for heading, table in tables]

    def __repr__(self) -> str:
        tables = [f"{h}\n\n{table.to_string(**_layout(table))}" for h, table in self._shown()]
        return "\n\n".join([tables[0], "\n".join(self.lines), *tables[1:]])

    def _repr_html_(self) -> str:
        tables = [
            f"<p><strong>{escape(heading)}</strong></p>{table.to_html(**_layout(table))}"
            for heading, table in self._shown()
        ]
        lines = "<br>".join(map(escape, self.lines))
        return f"<div>{tables[0]}<p>{lines}</p>{''.join(tables[1:])}</div>"
