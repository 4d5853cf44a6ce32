"""What a column is, settled once, so that later rows are read the same way in any dtype."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._typing import Array
from .values import MISSING, Factor, Values, is_number, match, to_factor, to_numbers


@dataclass(frozen=True, eq=False)
class Column:
    """The kind of a column, and its levels if it is a factor or a flag."""

    name: str
    kind: Literal["number", "flag", "factor", "date"]
    levels: tuple[Any, ...] = ()
    """Those that have trials: in a categorical's order, or else sorted."""
    shares: Any = None
    """Each level's share of the trials."""
    declared: tuple[Any, ...] | None = None
    """All the levels of a categorical, with or without trials."""
    is_ordered: bool = False

    @classmethod
    def learn(
        cls, name: str, values: Values, trials: Array | None = None, as_factor: bool = False
    ) -> Column:
        """Missing values are passed over. ``as_factor`` makes levels of numbers too."""
        if not (as_factor or isinstance(values, Factor)):
            if values.dtype.kind != "b":
                return cls(name, "date" if values.dtype.kind in "mM" else "number")
            share = np.average(values, weights=trials)
            return cls(name, "flag", (False, True), np.array([1 - share, share]))
        factor = to_factor(values)
        totals = np.bincount(factor.codes + np.intp(1), trials, len(factor.levels) + 1)[1:]
        seen = np.flatnonzero(totals).tolist()
        if not factor.is_declared:
            seen.sort(key=lambda j: (not is_number(factor.levels[j]), _sortable(factor.levels[j])))
        return cls(
            name,
            "factor",
            tuple(factor.levels[j] for j in seen),
            totals[seen] / (totals.sum() or 1),
            factor.levels if factor.is_declared else None,
            factor.is_ordered,
        )

    def numbers(self, values: Values) -> Array:
        """Floats, with NaN where a value is missing."""
        return to_numbers(values, self.name).astype(float, copy=False)

    def codes(self, values: Values) -> Array:
        """Positions among the levels: one past the last if unseen, and -1 if missing."""
        factor = to_factor(values)
        if factor.levels == self.levels:
            return factor.codes.astype(np.intp)
        found = match(factor.levels, self.levels)
        return factor.spread(np.where(found < 0, len(self.levels), found), MISSING)

    def unseen(self, values: Values) -> list[Any]:
        """The levels that some row has and that are not among `levels`."""
        factor = to_factor(values)
        codes = np.unique(factor.codes[self.codes(factor) == len(self.levels)])
        return sorted((factor.levels[j] for j in codes), key=str)

    def read(self, values: Values) -> Values:
        """The values as this kind of column, for a formula to compute with."""
        if self.kind == "factor":
            return self._with_known_levels(to_factor(values))
        if self.kind == "date":
            dates = values.labels() if isinstance(values, Factor) else values
            return dates if dates.dtype.kind in "mM" else self._parsed_dates(dates)
        if self.kind == "flag" and isinstance(values, Factor) and not self.unseen(values):
            values = values.spread(match(values.levels, self.levels), np.nan)
        numbers = to_numbers(values, self.name)
        if self.kind == "flag" and (numbers.dtype == bool or np.isin(numbers, (0, 1)).all()):
            return numbers.astype(bool, copy=False)
        is_whole = numbers.dtype.kind != "f" and numbers.max(initial=0) < 2**63
        return numbers.astype(np.int64 if is_whole else float, copy=False)

    def _with_known_levels(self, factor: Factor) -> Factor:
        known = self.levels if self.declared is None else self.declared
        if factor.levels == known:
            return Factor(factor.codes, known, self.declared is not None, self.is_ordered)
        found = match(factor.levels, known)
        new = np.flatnonzero(found < 0)
        found[new] = len(known) + np.arange(len(new))
        levels = (*known, *(factor.levels[j] for j in new))
        codes = factor.spread(found, MISSING)
        return Factor(codes, levels, self.declared is not None, self.is_ordered, len(new))

    def _parsed_dates(self, values: Array) -> Array:
        if values.dtype.kind != "O":
            raise ValueError(f"Column {self.name!r} held dates at fit, not numbers. Pass dates.")
        return values.astype("datetime64[us]")


def _sortable(level: Any) -> Any:
    """Levels of one column may have several types, which sort as text."""
    return level if is_number(level) or hasattr(level, "left") else str(level)
