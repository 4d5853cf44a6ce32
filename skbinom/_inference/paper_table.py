"""The table of effects that a paper prints."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from .._input.parameters import check_choice, check_count
from .._typing import Array
from . import effects, odds
from .contrasts import Results
from .estimates import Estimates, Quantities
from .labels import Label, event_title, shared_event, show_setting
from .variables import Variables

MEASURES = ("odds_ratio", "risk_difference", "risk_ratio")
_LEAST_P = 0.001


def read_measure(model: Quantities, measure: str | None, by: Any) -> str:
    check_choice("measure", measure, (None, *MEASURES))
    if measure == "odds_ratio" and by is not None:
        raise ValueError(
            "Odds ratios are not averaged within subgroups. Add an interaction to the model, "
            "which gives a row for each level, or use measure='risk_difference'."
        )
    return measure or ("odds_ratio" if model.link.canonical and by is None else "risk_difference")


def measure_rows(
    model: Quantities, measure: str, variables: Any, per: Any, by: Any, at: Any
) -> effects.Rows:
    """Differences, or the logs of ratios."""
    if measure == "odds_ratio":
        return odds.log_odds_ratios(model, per, at, variables=variables)
    scale = measure.removeprefix("risk_")
    return effects.marginal_effects(model, per, scale, variables=variables, by=by, at=at)


def paper_table(
    results: Results, fits: Sequence[Estimates], measure: str, level: float, digits: int | None
) -> pd.DataFrame:
    """A row for each level, the reference among them. Counts are averaged over the fits' data."""
    if digits is not None:
        check_count("digits", digits, 0)
    rows, index, data = [], [], [fit.variables for fit in fits]
    for label, band, row in _with_references(results.labels):
        tallies = [_tally(variables, label, band, measure == "odds_ratio") for variables in data]
        bands = data[0].get(label.variable).bands
        name = label.contrast.replace("slope", "per unit") if band is None else bands[band].label
        index.append((show_setting({**label.at, **label.by}), str(label.variable), name))
        cells = ("reference", "") if row is None else _cells(results, row, measure, digits)
        rows.append((*np.mean(tallies, axis=0).round().astype(int), *cells))
    unit = "rows" if data[0].response.form == "labels" else "trials"
    note = fits[0].odds_note if measure == "odds_ratio" else ""
    heading = f"{note} {measure.replace('_', ' ')} ({100 * level:g}% CI)".lstrip()
    table = pd.DataFrame(
        rows,
        pd.MultiIndex.from_tuples(index, names=["subgroup", "variable", "level"]),
        pd.Index([unit, "events", heading, "p"], name=event_title(shared_event(fits))),
    )
    is_split = any(subgroup for subgroup, *_ in index)
    return table.reorder_levels([1, 0, 2]) if is_split else table.droplevel("subgroup")


def _with_references(labels: Sequence[Label]) -> Iterator[tuple[Label, int | None, int | None]]:
    """Each label, its band and its row of the results, after a reference that has no row."""
    places = {key: k for k, key in enumerate(dict.fromkeys((a.variable, a.place) for a in labels))}
    order = sorted((places[a.variable, a.place], row) for row, a in enumerate(labels))
    for _, group in groupby(order, key=lambda entry: entry[0]):
        for k, (_, row) in enumerate(group):
            bands = labels[row].bands
            if bands and not k:
                yield labels[row], bands[0], None
            yield labels[row], bands and bands[1], row


def _tally(variables: Variables, label: Label, band: int | None, is_conditional: bool) -> Array:
    """The trials and events behind a row. Sampling weights count nothing, and are left out."""
    variable, response = variables.get(label.variable), variables.response
    wanted = {} if band is None else {label.variable: variable.bands[band].values}
    if is_conditional:
        wanted |= {name: [v] for name, v in label.at.items() if variables.get(name).levels}
    rows = variables.present(variable, rows=label.rows)
    for name, values in wanted.items():
        rows = rows[pd.Index(variables.values(variables.get(name), rows)).isin(values)]
    counts = np.array([variables.trials[rows], response.successes[rows]])
    if response.sampling and response.frequency is not None:
        counts /= response.frequency[rows]
    return counts.sum(axis=1)


def _cells(results: Results, row: int, measure: str, digits: int | None) -> tuple[str, str]:
    estimate, low, high, p = (
        results.columns[key][row] for key in ("estimate", "conf_low", "conf_high", "p_value")
    )
    if np.isnan(estimate):
        return "not estimable", ""
    if digits is None:
        # An effect per small unit gets enough places to show the width of its interval.
        needed = 1 - np.floor(np.log10(high - low)) if 0 < high - low < np.inf else 0
        digits = int(max(3 if measure == "risk_difference" else 2, needed))
    if np.isnan(p):
        return f"{estimate:z.{digits}f} (no interval)", ""
    interval = f"{estimate:z.{digits}f} ({low:z.{digits}f} to {high:z.{digits}f})"
    return interval, f"<{_LEAST_P}" if p < _LEAST_P else f"{p:.3f}"
