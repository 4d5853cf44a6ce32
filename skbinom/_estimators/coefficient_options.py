"""``bounds`` and ``penalty_factor``, given by name or as arrays, as a value for each column."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Array
from ..formula._terms import Terms

_BOUNDS_FORMS = (
    'Use a dict such as {"income": (0, None)}, or a tuple (lower, upper) of numbers, None or '
    "arrays with a value for each coefficient."
)
# How many names an error lists.
_LISTED = 12


def read_factors(given: Any, terms: Terms) -> Array:
    """What multiplies the penalty of each of the model's columns."""
    factors = np.ones(terms.width)
    if given is None:
        return factors
    if _is_named(given):
        for name, columns, value in _by_name(given, terms, "penalty_factor"):
            factors[columns] = _numbers(value, len(columns), f"penalty_factor[{name!r}]", np.nan)
    else:
        factors[:] = _numbers(given, terms.width, "penalty_factor", np.nan)
    if (negative := np.flatnonzero(factors < 0)).size:
        raise ValueError(
            f"penalty_factor is negative for {terms.names[negative[0]]!r}. Use 0 for no penalty, "
            "a positive number, or inf to leave the column out."
        )
    return factors


def read_bounds(given: Any, terms: Terms) -> tuple[Array, Array]:
    """The least and the greatest coefficient that each of the model's columns may have."""
    lower, upper = np.full(terms.width, -np.inf), np.full(terms.width, np.inf)
    if given is None:
        return lower, upper
    if _is_named(given):
        for name, columns, pair in _by_name(given, terms, "bounds"):
            lower[columns], upper[columns] = _ends(pair, len(columns), f"bounds[{name!r}]")
    else:
        lower[:], upper[:] = _ends(_as_pair(given, terms.width), terms.width, "bounds")
    if (empty := np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))).size:
        j = empty[0]
        raise ValueError(
            f"bounds leave no value for {terms.names[j]!r}: ({lower[j]:g}, {upper[j]:g}). Give "
            "the lower bound first, and None where there is none."
        )
    return lower, upper


def _is_named(given: Any) -> bool:
    if isinstance(given, pd.Series):
        return not pd.api.types.is_integer_dtype(given.index)
    return isinstance(given, Mapping)


def _length(value: Any) -> int | None:
    is_sized = hasattr(value, "__len__") and not isinstance(value, str)
    return len(value) if is_sized and getattr(value, "shape", None) != () else None


def _as_pair(given: Any, width: int) -> Any:
    """``(lower, upper)``, also from a pair for each coefficient, as SciPy's optimisers take."""
    given = given.to_numpy() if isinstance(given, pd.DataFrame) else given
    if _length(given) != width or any(_length(item) != 2 for item in given):
        return given
    if width == 2 and isinstance(given, tuple) == isinstance(given[0], tuple):
        raise ValueError(
            "With two coefficients, these bounds could be (lower, upper) or a pair for each. "
            + _BOUNDS_FORMS
        )
    return given if width == 2 and isinstance(given, tuple) else tuple(zip(*given, strict=True))


def _ends(pair: Any, count: int, label: str) -> tuple[Array, Array]:
    if _length(pair) != 2:
        raise ValueError(f"{label} is not a pair of a lower and an upper bound. {_BOUNDS_FORMS}")
    lower, upper = pair
    return _numbers(lower, count, label, -np.inf), _numbers(upper, count, label, np.inf)


def _numbers(given: Any, count: int, label: str, default: float) -> Array:
    """One number or ``count`` of them, with ``default`` for None."""
    values = np.array(given, dtype=object)
    values[np.equal(values, None)] = default  # type: ignore[call-overload]
    try:
        numbers = values.astype(float)
    except TypeError, ValueError:
        raise TypeError(f"{label} holds something that is not a number. Pass floats.") from None
    if numbers.shape not in ((), (count,)):
        raise ValueError(
            f"{label} has {numbers.size} values for {count} coefficient(s), a factor having one "
            "for each level. Give one value for each, or a dict by name."
        )
    if np.isnan(numbers).any():
        raise ValueError(f"{label} has a missing value. Give a number, which may be infinite.")
    return numbers


def _by_name(given: Any, terms: Terms, label: str) -> Iterator[tuple[Any, list[int], Any]]:
    """Each name with its columns and value: terms first, so that single columns override them."""
    known = _known_names(terms)
    found = [(name, _columns(name, known, terms, label), value) for name, value in given.items()]
    return iter(sorted(found, key=lambda entry: -len(entry[1])))


def _known_names(terms: Terms) -> dict[str, list[int]]:
    """The columns of each coefficient's name, each term, and each input that is a factor."""
    known: dict[str, list[int]] = {}
    for j, name in enumerate(terms.names):
        # An earlier Formula step leaves only these names to tell its terms by.
        if name.endswith("]") and "]:" not in name:
            known.setdefault(name[: name.rfind("[")], []).append(j)
    for term in terms.terms:
        if term.kind == "factor" and len(term.variables) == 1 and not term.is_step:
            known[term.variables[0]] = list(term.columns)
    known |= {term.name: list(term.columns) for term in terms.terms}
    return known | {name: [j] for j, name in enumerate(terms.names)}


def _columns(name: Any, known: dict[str, list[int]], terms: Terms, label: str) -> list[int]:
    is_position = isinstance(name, Integral) and 0 <= int(name) < terms.width
    columns = known.get(str(name), [int(name)] if is_position else None)
    if columns is None:
        names = [term.name for term in terms.terms]
        listed = ", ".join(names[:_LISTED]) + ", ..." * (len(names) > _LISTED)
        hint = " In a pipeline, set_output(transform='pandas') keeps the names."
        raise ValueError(
            f"{label} names {name!r}, which is no term or coefficient of this model. Use one of "
            f"{listed}, or a position in coef_.{hint * (terms.input_names is None)}"
        )
    if terms.offset in columns:
        raise ValueError(
            f"{label} names the offset {name!r}, whose coefficient is fixed at 1. Leave it out."
        )
    return columns
