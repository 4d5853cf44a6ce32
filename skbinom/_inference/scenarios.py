"""The model matrix with some variables set to other values.

Only the columns that those variables feed are built again, and only once for each combination
of the other inputs that feed them. For a factor with no interaction, that is one row a level.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.linalg.matrix import Dense, Matrix
from .._typing import Array
from .preprocessing import dense
from .variables import Variable, Variables, as_values

# Scenarios are built and averaged together up to this many numbers, which take 16 MB.
_BATCH = 2**21
# Half the width of a difference quotient, in standard deviations. Rounding leaves ten digits, and
# a one-sided quotient, at the edge of the data, six.
_NUDGE = 1e-6
# The same for a rough curve: wide enough to span several jumps, and too narrow to flatten a bend.
_CHORD = 0.1


class Patch(NamedTuple):
    """Some columns of a model matrix, in which each distinct row is held once."""

    columns: Array
    distinct: Matrix
    codes: Array | None = None
    """Which of them each row is; None if there is only one, or one for each row."""

    def times(self, b: Array) -> Array:
        """The columns' part of ``Z b``. It has one row if all are the same."""
        product = self.distinct.times(b[self.columns])
        return product if self.codes is None else product[self.codes]

    def project(self, u: Array) -> Array:
        """The columns' entries of ``Z' u``."""
        count = self.distinct.shape[0]
        if self.codes is not None:
            return self.distinct.project(np.bincount(self.codes, u, count))
        return self.distinct.project(u.sum(keepdims=True) if count == 1 else u)


_UNCHANGED = Patch(np.empty(0, dtype=int), Dense(np.empty((1, 0))))
_ONE = Dense(np.ones((1, 1)))


class Scenario(NamedTuple):
    """A population in which some variables have other values."""

    population: Population
    setting: Mapping[Any, Any]
    patch: Patch

    def rest_times(self, b: Array) -> Array:
        """The part of ``Z b`` that the setting leaves alone."""
        rest = b.copy()
        rest[self.patch.columns] = 0.0
        return self.population.z.times(rest)

    def times(self, b: Array) -> Array:
        """``Z b``, for a vector or a matrix."""
        return self.rest_times(b) + self.patch.times(b)

    def project(self, u: Array) -> Array:
        """``Z' u``, for a vector."""
        product = self.population.z.project(u)
        product[self.patch.columns] = self.patch.project(u)
        return product

    def column(self, name: Any) -> Array:
        """An input's value in each row."""
        rows = self.population.rows
        if name in self.setting:
            return np.broadcast_to(as_values(self.setting[name]), len(rows))
        return self.population.variables.preprocessing.column(name)[rows]


@dataclass
class Population:
    """Training rows to average over."""

    variables: Variables
    rows: Array

    @cached_property
    def weights(self) -> Array:
        """Each row's share of the trials."""
        trials = self.variables.trials[self.rows]
        return trials / trials.sum()

    @cached_property
    def z(self) -> Matrix:
        whole = self.variables.preprocessing.matrix
        return whole if len(self.rows) == whole.shape[0] else whole.rows(self.rows)

    def where_known(self, variable: Variable) -> Population:
        rows = self.variables.present(variable, rows=self.rows)
        return self if rows is self.rows else Population(self.variables, rows)

    def values(self, variable: Variable, setting: Mapping[Any, Any]) -> Array:
        """A number in each row, or its one value if the setting has it."""
        if variable.name in setting:
            return np.full(len(self.rows), float(setting[variable.name]))
        return self.variables.values(variable, self.rows)

    def scenario(self, setting: Mapping[Any, Any]) -> Scenario:
        return next(self.scenarios([setting]))[0]

    def scenarios(
        self, settings: Sequence[Mapping[Any, Any]], hold: Any = None
    ) -> Iterator[list[Scenario]]:
        """Batches of scenarios. Each sets the same variables, to one value or to one a row.

        The variable ``hold`` moves no cut that it makes with other inputs, as in a slope.
        """
        variables, names = self.variables, list(settings[0])
        if not names:
            yield [Scenario(self, setting, _UNCHANGED) for setting in settings]
            return
        cuts = {
            name: cut.inputs
            for name, cut in variables.preprocessing.joint_cuts.items()
            if name not in names and {*cut.inputs} & {*names} - {hold}
        }
        columns, rows, codes = variables.columns_of([*names, *cuts]), self.rows, None
        if not any(isinstance(v, np.ndarray) for setting in settings for v in setting.values()):
            others = [name for inputs in cuts.values() for name in inputs if name not in names]
            rows, codes = variables.contexts(variables.partners(names, columns) + others, rows)
        height = len(rows)
        count = max(_BATCH // max(len(self.rows), height * self.z.shape[1]), 1)
        for start in range(0, len(settings), count):
            batch = settings[start : start + count]
            values = {
                name: np.concatenate([np.broadcast_to(as_values(s[name]), height) for s in batch])
                for name in names
            }
            changes = variables.changes(values)
            z = variables.preprocessing.changed(np.tile(rows, len(batch)), changes, columns)
            parts = (z.rows(slice(k * height, (k + 1) * height)) for k in range(len(batch)))
            yield [
                Scenario(self, setting, Patch(columns, part, codes))
                for setting, part in zip(batch, parts, strict=True)
            ]

    def derivative(self, variable: Variable, setting: Mapping[Any, Any]) -> Patch:
        """The derivative of the model matrix with respect to a variable."""
        if self.variables.preprocessing.is_plain:
            return Patch(variable.columns, _ONE)
        if variable.is_linear:
            low, high = variable.levels or self.variables.limits(variable)
        else:
            low, high = self.neighbours(variable, setting)
        batches = self.scenarios(
            [{**setting, variable.name: x} for x in (low, high)], variable.name
        )
        before, after = (scenario.patch for batch in batches for scenario in batch)
        rise = dense(after.distinct) - dense(before.distinct)
        return before._replace(distinct=Dense(rise / np.reshape(1.0 * high - low, (-1, 1))))

    def neighbours(self, variable: Variable, setting: Mapping[Any, Any]) -> tuple[Array, Array]:
        """Values just below and above each row's, with no step between them.

        They stay within the data, and on one side of zero, where any transformer is defined.
        """
        x, (least, most) = self.values(variable, setting), self.variables.limits(variable)
        data = self.variables.values(variable, self.variables.present(variable))
        if variable.is_rough:
            # Its slope is that of a chord between values of the data, jumps included.
            h, data = _CHORD * data.std(), np.unique(data)
            below = np.clip(np.searchsorted(data, x - h, "right") - 1, 0, len(data) - 2)
            return data[below], data[
                np.clip(np.searchsorted(data, x + h), below + 1, len(data) - 1)
            ]
        h = _NUDGE * data.std()
        starts = np.array([min(least, x.min()), *(step.above for step in variable.steps)])
        ends = np.array([*(step.below for step in variable.steps), max(most, x.max())])
        # A value with a step on each side has no slope of its own, and takes the nearest.
        is_wide = ends - starts > h
        starts, ends = starts[is_wide], ends[is_wide]
        piece = np.minimum(np.searchsorted(ends, x), len(ends) - 1)
        x = np.clip(x, starts[piece], ends[piece])
        nudge = np.where(x > 0, np.clip(1e-4 * x, 1e-4 * h, h), h)
        return np.maximum(x - nudge, starts[piece]), np.minimum(x + nudge, ends[piece])
