"""Odds ratios and marginal effects by input variable.

Change one input, push both versions of the table through the pipeline, and the difference of
the two model matrices is a contrast. No transformer needs to be understood.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._input.parameters import check_number
from .._typing import Array
from ..links import Link
from .variables import Variable, Variables

_MAX_GRID = 1000


class Label(NamedTuple):
    """What a row of a table of effects is about."""

    variable: Any
    level: str
    contrast: str
    at: str = ""


def labelled(table: pd.DataFrame, labels: list[Label]) -> pd.DataFrame:
    """The table with rows named like ``age``, ``sex[male]`` and ``age at sex=male``."""
    index = [
        str(variable) + f"[{level}]" * bool(level) + f" at {at}" * bool(at)
        for variable, level, _, at in labels
    ]
    columns = dict(zip(table.columns, table.to_numpy().T, strict=True))
    columns["variable"] = [label.variable for label in labels]
    columns["contrast"] = [label.contrast for label in labels]
    result = pd.DataFrame(columns, index)
    result.columns.name = table.columns.name
    return result


def show(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def read_per(variables: Variables, per: Any) -> dict[Any, float]:
    if not isinstance(per, dict | None):
        raise TypeError("per must be a dict of variables and amounts, as in {'age': 10}.")
    for name, amount in (per or {}).items():
        if variables.get(name, "per").levels is not None:
            raise ValueError(f"per names {name!r}, which has levels and no units. Leave it out.")
        check_number(f"per[{name!r}]", amount, -np.inf)
        if not amount:
            raise ValueError(f"per[{name!r}] is 0. Give the change whose effect you want.")
    return dict(per or {})


def _level_labels(variable: Variable) -> Iterator[tuple[Any, Label]]:
    first, *others = variable.levels or [None]
    is_flag = [first, *others] == [0, 1]
    for level in others:
        contrast = f"{show(level)} vs {show(first)}"
        yield level, Label(variable.name, "" if is_flag else show(level), contrast)


def grid_of(values: dict[Any, list[Any]]) -> pd.DataFrame:
    """Every combination of the variables' values."""
    if np.prod([len(v) for v in values.values()], dtype=float) > _MAX_GRID:
        raise ValueError(
            f"The values of {list(values)} make over {_MAX_GRID:,} combinations. Fix some of "
            "them with at=."
        )
    return pd.DataFrame(list(product(*values.values())), columns=list(values))


def describe_row(row: dict[Any, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in row.items())


def odds_contrasts(variables: Variables, per: Any, at: Any) -> tuple[list[Label], Array]:
    """The change in the model matrix for each variable or level, and where it is taken."""
    per, at = read_per(variables, per), variables.read_at(at)
    labels, contrasts = [], []
    for variable in variables.all.values():
        step = per.get(variable.name, 1)
        changes = list(_level_labels(variable)) or [(None, Label(variable.name, "", f"{step:+g}"))]
        for level, label in changes:
            for where, contrast in _contrasts_of(variables, variable, level, step, at):
                labels.append(label._replace(at=where))
                contrasts.append(contrast)
    return labels, np.reshape(contrasts, (len(labels), len(variables.route.names) + 1))


def _contrasts_of(
    variables: Variables, variable: Variable, level: Any, step: float, at: dict[Any, list[Any]]
) -> Iterator[tuple[str, Array]]:
    """One contrast if it is the same in every row, or else one for each stated value."""

    def change(grid: pd.DataFrame) -> Array:
        before, after = grid.copy(), grid.copy()
        if variable.levels is None:
            after[variable.name] += step
        else:
            before[variable.name], after[variable.name] = variable.levels[0], level
        difference = variables.matrix_at(after) - variables.matrix_at(before)
        return difference * np.r_[False, variable.columns]

    # The contrast can depend only on variables that share a column with this one.
    related = [
        other
        for other in variables.all.values()
        if (other.columns & variable.columns).any() and (other is not variable or not other.levels)
    ]
    usual = {other.name: variables.typical(other, [0.5])[0] for other in related}
    contrast = change(pd.DataFrame(usual, index=[0]))
    varying = {}
    for other in related if variables.route.steps else ():
        values = variables.typical(other, np.linspace(0, 1, 41))
        if other is variable:
            # The change stays within the data, beyond which a transformer may not be defined.
            values = [v for v in values if values[0] <= v + step <= values[-1]] or values[
                len(values) // 2 :
            ][:1]
        grids = [usual, {o.name: variables.typical(o, [0.9])[-1] for o in related}]
        for grid in grids:
            along = change(pd.DataFrame(grid | {other.name: values + at.get(other.name, [])}))
            if (np.ptp(along, axis=0) > 1e-5 * np.abs(along).max(axis=0) + 1e-13).any():
                varying[other.name] = at.get(other.name) or variables.typical(other)
                break
    if not varying:
        yield "", contrast[0]
        return
    grid = grid_of(varying)
    rows = change(grid.assign(**{str(k): v for k, v in usual.items() if k not in varying}))
    yield from zip(map(describe_row, grid.to_dict("records")), rows, strict=True)


class Shift(NamedTuple):
    """The model matrix before and after a change, over the rows where the variable is known."""

    label: Label
    weights: Array
    """Each row's share of the trials."""
    before: Array
    after: Array
    is_slope: bool = False
    """Whether ``after`` is instead the derivative of ``before``; one row can stand for all."""

    def effect(self, link: Link, beta: Array, ratio: bool) -> tuple[float, Array]:
        """The average difference, or the log of the ratio of averages, and its gradient."""
        if not self.is_slope:
            risk, slope = self._mean_risk(link, self.before, beta)
            new_risk, new_slope = self._mean_risk(link, self.after, beta)
            if ratio:
                return np.log(new_risk / risk), new_slope / new_risk - slope / risk
            return new_risk - risk, new_slope - slope
        eta, speed = self.before @ beta, self.after @ beta
        density = self.weights * np.exp(link.log_pdf(eta))
        pull = density @ self.after if len(self.after) > 1 else density.sum() * self.after[0]
        change, gradient = (
            pull @ beta,
            pull + (density * link.log_pdf_slope(eta) * speed) @ self.before,
        )
        if not ratio:
            return change, gradient
        risk, slope = self._mean_risk(link, self.before, beta)
        return change / risk, (gradient - change * slope / risk) / risk

    def _mean_risk(self, link: Link, z: Array, beta: Array) -> tuple[float, Array]:
        # Unclipped, so that the log and identity links give their own coefficients back.
        risk, density = link.continued(z @ beta)
        return float(self.weights @ risk), (self.weights * density) @ z


def shifts(variables: Variables, per: Any, discrete: bool) -> Iterator[Shift]:
    """The changes whose average effects make up a table of marginal effects."""
    per, route = read_per(variables, per), variables.route
    for variable in variables.all.values():
        rows = variables.present(variable)
        weights = variables.trials[rows] / variables.trials[rows].sum()
        is_flag = variable.levels == [0, 1]
        if variable.levels is not None and (discrete or not is_flag):
            before = route.matrix(rows, variable.setting(variable.levels[0]))
            for level, label in _level_labels(variable):
                yield Shift(label, weights, before, route.matrix(rows, variable.setting(level)))
            continue
        before = route.matrix(rows)
        if not route.steps and variable.name not in per:
            unit = 1.0 * np.r_[False, variable.columns][None]
            yield Shift(Label(variable.name, "", "slope"), weights, before, unit, is_slope=True)
            continue
        x = variables.values(variable, rows).astype(float)
        if variable.name in per or not (variable.smooth or is_flag):
            step = per.get(variable.name, 1)
            after = route.matrix(rows, variable.setting(x + step))
            yield Shift(Label(variable.name, "", f"{step:+g}"), weights, before, after)
            continue
        # Central differences that stay inside the data, and on one side of zero for logs.
        h = 1e-5 * x.std()
        h = np.where(x > 0, np.clip(1e-3 * x, 1e-4 * h, h), h)
        low, high = (np.clip(x + sign * h, x.min(), x.max()) for sign in (-1, 1))
        rise = route.matrix(rows, variable.setting(high)) - route.matrix(
            rows, variable.setting(low)
        )
        slope = rise / (high - low)[:, None]
        yield Shift(Label(variable.name, "", "slope"), weights, before, slope, is_slope=True)
