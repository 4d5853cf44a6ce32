"""Odds ratios by input variable.

Change one input, push both versions of a row through the pipeline, and the difference of the
two rows of the model matrix is a contrast.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._input.parameters import check_flag
from .._typing import Array
from ..links import Link
from .arguments import read_at, read_per, read_variables, settings_of
from .changes import comparisons
from .effects import Rows
from .estimates import Quantities
from .labels import Label
from .variables import QUARTILES, Variable, Variables, as_values

Change = Callable[[Mapping[Any, Any]], Array]
"""From settings of some variables to contrasts: by setting, comparison and column."""

# A contrast is tried at these quantiles of each number that it might depend on.
_TRIED = np.linspace(0, 1, 41)


def require_odds(link: Link) -> None:
    if not link.canonical:
        raise ValueError(
            f"Odds ratios need the logit link; under the {link.name} link they differ from row "
            "to row. Use marginal_effects()."
        )


def log_odds_ratios(
    model: Quantities, per: Any, at: Any, pairwise: bool = False, variables: Any = None
) -> Rows:
    """One for each change in a variable; one for each setting, where it depends on any."""
    require_odds(model.link)
    check_flag("pairwise", pairwise)
    inputs = model.variables
    per, at = read_per(inputs, per), read_at(inputs, at)
    labels, blocks = [], []
    for variable in read_variables(inputs, variables):
        for own, change, along in _changes(inputs, variable, per, pairwise):
            settings, contrasts = _where_it_varies(inputs, variable, change, along, at)
            labels += [label._replace(at=setting) for label in own for setting in settings]
            blocks.append((variable.columns, np.concatenate(contrasts.swapaxes(0, 1))))
    whole, start = np.zeros((len(labels), inputs.preprocessing.matrix.shape[1])), 0
    for columns, block in blocks:
        whole[start : start + len(block), columns] = block
        start += len(block)
    return labels, model.linear(whole)


def _changes(
    variables: Variables, variable: Variable, per: Mapping[Any, float], pairwise: bool
) -> Iterator[tuple[list[Label], Change, list[float] | None]]:
    """Labels, their contrasts, and for an increase on a curve, the values that it starts from."""
    name, amount = variable.name, per.get(variable.name, 1)

    def columns_at(setting: Mapping[Any, Any], values: Array) -> Array:
        """By setting and by value; ``values`` has a row for each setting, or one for all."""
        count = max([len(values), *(len(as_values(v)) for v in setting.values())])
        width = values.shape[1]
        rows = {k: np.broadcast_to(as_values(v), count).repeat(width) for k, v in setting.items()}
        rows[name] = np.broadcast_to(values, (count, width)).ravel()
        return variables.columns_at(rows, variable.columns).reshape(count, width, -1)

    if name in per or not variable.bands:

        def increase(setting: Mapping[Any, Any]) -> Array:
            if variable.is_linear:
                low, high = (
                    (0, 1) if variables.preprocessing.is_plain else variables.limits(variable)
                )
                ends = columns_at(setting, np.array([[low, high]], dtype=float))
                return np.diff(ends, axis=1) * (amount / (high - low))
            x = as_values(setting[name]).astype(float)
            return np.diff(columns_at(setting, np.column_stack([x, x + amount])), axis=1)

        starts = None if variable.is_linear else _starts(variables, variable, amount)
        yield [Label(name, "", f"{amount:+g}")], increase, starts
    if variable.steps or (variable.bands and name not in per):
        values, labels, before, after = comparisons(variable, pairwise)

        def compare(setting: Mapping[Any, Any]) -> Array:
            z = columns_at(setting, as_values(values)[None])
            contrasts = z[:, after] - z[:, before]
            # The two sides of a step differ a little in the smooth columns too.
            is_rounding = (
                np.abs(contrasts) < 1e-9 * variables.preprocessing.spreads[variable.columns]
            )
            return np.where(is_rounding, 0.0, contrasts)

        yield labels, compare, None


def _starts(variables: Variables, variable: Variable, amount: float) -> list[float]:
    """Values from which an increase stays within the data, and crosses no step."""
    values = variables.typical(variable, _TRIED)
    inside = [x for x in values if values[0] <= x + amount <= values[-1]]
    smooth = [
        x
        for x in inside
        if all((x <= step.below) == (x + amount <= step.below) for step in variable.steps)
    ]
    return smooth or inside or values[len(values) // 2 :][:1]


def _tried(variables: Variables, variable: Variable) -> list[Any]:
    """Quantiles can miss a rare band, so each band adds a value."""
    bands = [band.values[0] for band in variable.bands if variable.levels is None]
    values = variables.typical(variable, _TRIED)
    return sorted({*values, *map(float, bands)}) if bands else values


def _where_it_varies(
    variables: Variables,
    variable: Variable,
    change: Change,
    starts: list[float] | None,
    at: Mapping[Any, list[Any]],
) -> tuple[list[dict[Any, Any]], Array]:
    """The settings of whatever the contrasts depend on, and the contrasts at each."""
    # They can depend only on variables that share a column with this one.
    partners = variables.partners(variable.inputs, variable.columns)
    related = partners + [variable.name] * bool(starts)
    others = map(
        variables.find, (name for name in variables.fed if name in related) if related else ()
    )
    tried = {
        other.name: starts if other is variable and starts else _tried(variables, other)
        for other in others
        if other
    }
    usual = {name: values[len(values) // 2] for name, values in tried.items()}
    # A product of three variables vanishes where one is zero, so there is a second background.
    backgrounds = [usual] + [{name: values[-1] for name, values in tried.items()}] * (
        len(tried) > 1
    )
    varying, held = {}, variables.held(variable) - at.keys()
    for name, values in tried.items():
        if name in held:
            continue
        along = (change(rest | {name: values + at.get(name, [])}) for rest in backgrounds)
        if any((np.ptp(c, axis=0) > 1e-5 * np.abs(c).max(axis=0) + 1e-13).any() for c in along):
            shares = QUARTILES if name == variable.name else None
            varying[name] = at.get(name) or variables.typical(variables.get(name), shares)
    settings = settings_of(varying)
    return settings, change(usual | {name: [s[name] for s in settings] for name in varying})
