"""Standardised risks, and the average effects of variables on the probability."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.parameters import check_choice, check_flag
from .._typing import Array
from .arguments import read_at, read_by, read_per, read_variables, settings_of
from .changes import comparisons
from .estimates import Quantities, check_size
from .labels import Label, show
from .scenarios import Population
from .variables import Variable

Rows = tuple[list[Label], Array]
"""The rows of a table: a label and a quantity for each."""


def risks(model: Quantities, name: Any, by: Any, at: Any) -> Rows:
    """The average risk if every row had each level or value of a variable."""
    variables = model.variables
    stated = read_at(variables, at)
    own: list[dict[Any, Any]] = [{}]
    variable, levels = None if name is None else variables.get(name, "variable"), [""]
    if variable is not None and variable.bands and name not in stated:
        check_size(len(variable.bands) - 1, len(variables.preprocessing.names), "Choose with at=.")
        own = [{name: band.values[0]} for band in variable.bands]
        levels = [band.label for band in variable.bands]
    elif variable is not None:
        own = [{name: value} for value in stated.pop(name, None) or variables.typical(variable)]
        levels = [show(setting[name]) for setting in own]

    labels, found = [], []
    for group, rows in read_by(variables, by):
        population = Population(variables, rows)
        population = population if variable is None else population.where_known(variable)
        for setting in settings_of(stated) if len(population.rows) else ():
            found.append(_risks(model, population, [setting | values for values in own]))
            title = "all" if name is None else name
            labels += [Label(title, level, level, setting, group, rows) for level in levels]
    return labels, np.concatenate(found)


def _risks(model: Quantities, population: Population, settings: Sequence[Any]) -> Array:
    batches = population.scenarios(settings)
    return np.concatenate([model.risks(batch, population.weights) for batch in batches])


def marginal_effects(
    model: Quantities,
    per: Any = None,
    scale: str = "difference",
    discrete: bool = True,
    *,
    variables: Any = None,
    by: Any = None,
    at: Any = None,
    pairwise: bool = False,
) -> Rows:
    """Differences in the average risk, or the logs of its ratios."""
    check_choice("scale", scale, ("difference", "ratio"))
    check_flag("discrete", discrete)
    check_flag("pairwise", pairwise)
    inputs = model.variables
    chosen, stated = read_variables(inputs, variables), read_at(inputs, at)
    question = _Question(model, read_per(inputs, per), scale == "ratio", discrete, pairwise)
    found: dict[Any, list[tuple[Label, Array]]] = {variable.name: [] for variable in chosen}
    for group, rows in read_by(inputs, by):
        population = Population(inputs, rows)
        for setting in settings_of(stated):
            for label, quantity in question.effects(population, setting, chosen):
                at_values = dict(setting)
                # A variable whose levels or steps are compared is not also set to a value.
                if label.level or label.bands:
                    if setting.get(label.variable) != stated.get(label.variable, [None])[0]:
                        continue
                    at_values.pop(label.variable, None)
                placed = label._replace(at=at_values, by=group, rows=rows)
                found[label.variable].append((placed, quantity))
    ordered = [row for rows_of_one in found.values() for row in rows_of_one]
    nothing = model.linear(np.empty((0, inputs.preprocessing.matrix.shape[1])))
    return [label for label, _ in ordered], np.array([q for _, q in ordered] or nothing)


@dataclass
class _Question:
    model: Quantities
    per: Mapping[Any, float]
    ratio: bool
    discrete: bool
    pairwise: bool

    def effects(
        self, everyone: Population, setting: dict[Any, Any], chosen: Sequence[Variable]
    ) -> Iterator[tuple[Label, Array]]:
        """Each variable's effects, over the rows in which it is known."""
        populations = [everyone.where_known(variable) for variable in chosen]
        complete = [
            variable
            for variable, population in zip(chosen, populations, strict=True)
            if population is everyone and self._has_slope(variable)
        ]
        # Slopes over the same rows share the link's density.
        shared = self._slopes(everyone, setting, complete) if complete else {}
        for variable, population in zip(chosen, populations, strict=True):
            name = variable.name
            if not len(population.rows):
                continue
            if name in self.per:
                moved = population.values(variable, setting) + self.per[name]
                ends = [
                    _risks(self.model, population, [s]) for s in (setting, setting | {name: moved})
                ]
                yield Label(name, "", f"{self.per[name]:+g}"), self._gaps(*ends)[0]
                continue
            if has_slope := self._has_slope(variable):
                slopes = shared if name in shared else self._slopes(population, setting, [variable])
                yield Label(name, "", "slope"), slopes[name]
            if variable.steps or not has_slope:
                values, labels, before, after = comparisons(variable, self.pairwise)
                risk = _risks(self.model, population, [setting | {name: x} for x in values])
                yield from zip(labels, self._gaps(risk[before], risk[after]), strict=True)

    def _has_slope(self, variable: Variable) -> bool:
        is_number = not variable.bands or (variable.is_flag and not self.discrete)
        return is_number and variable.name not in self.per

    def _gaps(self, before: Array, after: Array) -> Array:
        return self.model.log(after) - self.model.log(before) if self.ratio else after - before

    def _slopes(
        self, population: Population, setting: dict[Any, Any], chosen: Sequence[Variable]
    ) -> dict[Any, Array]:
        model, here = self.model, population.scenario(setting)
        if model.mean_is_link:
            slopes = model.slopes(here, [population.derivative(v, setting) for v in chosen])
        else:
            slopes = np.concatenate([self._quotient(population, setting, v) for v in chosen])
        if self.ratio:
            slopes = model.divide(slopes, model.risks([here], population.weights))
        return {variable.name: slope for variable, slope in zip(chosen, slopes, strict=True)}

    def _quotient(
        self, population: Population, setting: dict[Any, Any], variable: Variable
    ) -> Array:
        """The average slope of a mean that reads more than ``eta``, by differences."""
        low, high = population.neighbours(variable, setting)
        batches = population.scenarios(
            [setting | {variable.name: x} for x in (low, high)], variable.name
        )
        ends = [scenario for batch in batches for scenario in batch]
        return np.diff(self.model.risks(ends, population.weights / (high - low)), axis=0)
