"""The arguments that say which effects are wanted: ``variables``, ``per``, ``at`` and ``by``."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from .._input.parameters import check_number
from .._input.values import MISSING, Factor, Values, read_values, to_factor
from .._input.vectors import as_array
from .._typing import Array
from .estimates import check_size
from .variables import Variable, Variables

# More settings or subgroups than this come from a mistake, such as a continuous variable in by=.
_MAX_SETTINGS = 1000
# So do subgroups of fewer than two rows on average, unless there are only this many.
_ALWAYS_FEW = 20


def read_variables(variables: Variables, names: Any) -> list[Variable]:
    if isinstance(names, Mapping):
        raise TypeError("variables must be a name or a list of names. Give amounts with per=.")
    if names is None:
        chosen = list(variables.all.values())
    else:
        listed = names if pd.api.types.is_list_like(names) else [names]
        chosen = [variables.get(name, "variables") for name in dict.fromkeys(listed)]
    count = sum(len(variable.bands) - 1 for variable in chosen if variable.bands)
    check_size(count, len(variables.preprocessing.names), "Name fewer with variables=.")
    return chosen


def read_per(variables: Variables, per: Any) -> dict[Any, float]:
    if not isinstance(per, Mapping | None):
        raise TypeError("per must be a dict of variables and amounts, as in {'age': 10}.")
    for name, amount in (per or {}).items():
        if variables.get(name, "per").levels is not None:
            raise ValueError(f"per names {name!r}, which has levels and no units. Leave it out.")
        check_number(f"per[{name!r}]", amount, -np.inf)
        if not amount:
            raise ValueError(f"per[{name!r}] is 0. Give the change whose effect you want.")
    return dict(per or {})


def read_at(variables: Variables, at: Any) -> dict[Any, list[Any]]:
    """The user's values for some variables, as a list for each."""
    if not isinstance(at, Mapping | None):
        raise TypeError("at must be a dict of variables and values, as in {'age': [20, 40]}.")
    stated = {}
    for name, given in (at or {}).items():
        levels = variables.get(name, "at").levels
        values = list(given) if pd.api.types.is_list_like(given) else [given]
        if levels is None:
            values = pd.to_numeric(values, errors="coerce").astype(float).tolist()
            if not (values and np.isfinite(values).all()):
                raise ValueError(f"at[{name!r}] is not a list of numbers. Give it one or more.")
        elif not values or any(value not in levels for value in values):
            raise ValueError(f"at[{name!r}] has an unknown level. Use {levels[:20]}.")
        else:
            values = [levels[levels.index(value)] for value in values]
        stated[name] = values
    return stated


def settings_of(values: Mapping[Any, list[Any]]) -> list[dict[Any, Any]]:
    """Every combination of the variables' values."""
    if prod(map(len, values.values())) > _MAX_SETTINGS:
        raise ValueError(
            f"The values of {list(values)} make over {_MAX_SETTINGS:,} combinations. Fix some of "
            "them with at=."
        )
    return [dict(zip(values, row, strict=True)) for row in product(*values.values())]


def read_by(variables: Variables, by: Any) -> list[tuple[dict[Any, Any], Array]]:
    """The values and the rows of each subgroup. A row whose value is missing is in none."""
    if by is None:
        return [({}, variables.rows)]
    columns, rows = _grouping_columns(variables, by), variables.rows
    factors = {name: _in_order(to_factor(values)) for name, values in columns.items()}
    codes = np.array([factor.codes[rows] for factor in factors.values()])
    order = np.lexsort(codes[::-1])
    order = order[(codes[:, order] >= 0).all(axis=0)]
    starts = np.flatnonzero(np.diff(codes[:, order], prepend=-1).any(axis=0))
    if not 0 < len(starts) <= min(_MAX_SETTINGS, max(len(rows) // 2, _ALWAYS_FEW)):
        raise ValueError(
            f"by={list(columns)} makes {len(starts):,} subgroups of {len(rows):,} rows. Cut a "
            "number into bands first, or set it to chosen values with at=."
        )
    return [
        ({name: factor.levels[factor.codes[part[0]]] for name, factor in factors.items()}, part)
        for part in np.split(rows[order], starts[1:])
    ]


def _in_order(factor: Factor) -> Factor:
    """With its levels sorted, unless someone chose their order."""
    if factor.is_declared:
        return factor
    ranks, levels = pd.factorize(np.array(factor.levels, dtype=object), sort=True)
    return Factor(factor.spread(ranks, MISSING), tuple(levels))


def _grouping_columns(variables: Variables, by: Any) -> dict[Any, Values]:
    n_rows, inputs = len(variables.response), variables.preprocessing.input_names
    names = list(by) if isinstance(by, list | tuple) else [by]
    if len(names) == n_rows > len(inputs) or (len(names) == 1 and np.ndim(names[0])):
        labels = by if len(names) > 1 else names[0]
        if np.shape(labels) != (n_rows,):
            raise ValueError(
                f"by has shape {np.shape(labels)}. Pass names of columns of X, or a label for "
                f"each of {n_rows} rows."
            )
        is_pandas = isinstance(labels, pd.Series | pd.Categorical)
        values = read_values(pd.Series(labels if is_pandas else as_array(labels)), "by")
        return {getattr(labels, "name", None) or "group": values}
    columns = {}
    for name in names or [None]:
        if name in inputs:
            columns[name] = variables.preprocessing.read(name)
        elif variable := variables.find(name):
            columns[name] = variables.values(variable, np.arange(n_rows))
        else:
            raise ValueError(
                f"by names {name!r}, which is not a column of X. Use one of {inputs[:20]}, or "
                "pass a label for each row."
            )
    return columns
