"""The columns that an additive model reads from a raw table, in the form that the core takes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._core.additive.axes import Distribution, Profile, Tally
from ..._core.linalg.stored import as_matrix
from ..._input.columns import Column
from ..._input.features import check_finite
from ..._input.tables import Table
from ..._input.values import Values
from ..._typing import Array
from ...formula._layout import report_unseen
from ...formula._terms import Terms

# New levels are to be expected, and raise no warning, in a factor that has this share of its
# rows in levels of one row: that share is Good and Turing's estimate of their chance.
_OPEN_ENDED = 0.01


@dataclass(eq=False)
class Input:
    """A number, a factor, or the combinations of several factors."""

    name: str
    parts: list[Column]
    combinations: Array | None = None
    """Of several factors' codes, as sorted numbers."""
    is_open_ended: bool = False
    is_identifier: bool = False
    """Whether no level has two rows."""

    @classmethod
    def learn(
        cls, values: dict[str, Values], trials: Array | None, as_factor: bool = False
    ) -> tuple[Input, Array]:
        """The input, and its values as `read` gives them."""
        parts = [Column.learn(name, v, trials, as_factor) for name, v in values.items()]
        if dates := [part.name for part in parts if part.kind == "date"]:
            raise ValueError(
                f"Column {dates[0]!r} of X holds dates or times. Drop it, or turn it into numbers "
                "or levels, such as the days since a start and the day of the week."
            )
        learnt = cls(":".join(values), parts)
        if len(parts) > 1:
            learnt.combinations = np.unique(learnt._combined(list(values.values())))
        read = learnt.read(list(values.values()))
        if learnt.is_factor:
            rows = np.bincount(read if trials is None else read[trials > 0])
            learnt.is_open_ended = int(np.sum(rows == 1)) > max(_OPEN_ENDED * rows.sum(), 2)
            learnt.is_identifier = rows[: len(learnt.levels)].max(initial=0) == 1
        return learnt, read

    @property
    def is_factor(self) -> bool:
        return self.parts[0].kind == "factor"

    @property
    def _sizes(self) -> list[int]:
        return [len(part.levels) + 2 for part in self.parts]

    @property
    def levels(self) -> list[Any]:
        """Those of a factor. Their codes are followed by one for missing, and one for new."""
        if self.combinations is None:
            return list(self.parts[0].levels)
        codes = np.transpose(np.unravel_index(self.combinations, self._sizes))
        names = [[None, *part.levels] for part in self.parts]
        return [":".join(str(n[k]) for n, k in zip(names, row, strict=True)) for row in codes]

    def _combined(self, values: list[Values]) -> Array:
        codes = [part.codes(v) + 1 for part, v in zip(self.parts, values, strict=True)]
        return np.asarray(np.ravel_multi_index(codes, self._sizes))

    def read(self, values: list[Values], warn: bool = False) -> Array:
        """Floats with NaN where missing, or codes."""
        column = self.parts[0]
        if not self.is_factor:
            return column.numbers(values[0])
        if (known := self.combinations) is not None:
            places = np.searchsorted(known, combined := self._combined(values))
            return np.where(known.take(places, mode="clip") == combined, places, len(known) + 1)
        codes, count = column.codes(values[0]), len(column.levels)
        if warn and not self.is_open_ended and codes.max() == count:
            report_unseen(f"Column {self.name!r}", column.unseen(values[0]), "warn")
        return np.r_[:count, count + 1, count].astype(np.int32).take(codes)

    def profile(self, read: Array, trials: Array | None) -> Profile:
        if self.is_factor:
            return Tally(
                np.bincount(read, trials, len(self.levels) + 1)[: len(self.levels) + 1] * 1.0
            )
        return Distribution.of(read, trials)


@dataclass(eq=False)
class Inputs:
    """All that a model reads. The core's columns are the inputs, then a formula's plain terms."""

    inputs: list[Input] = field(default_factory=list)
    formula: Terms | None = None
    positions: dict[str, int] = field(default_factory=dict)
    """Without a formula, where each column is in the table."""
    offset: Input | None = None
    """Without a formula; one with a formula is among its terms."""

    @property
    def plain_terms(self) -> list[Any]:
        terms = () if self.formula is None else self.formula.terms
        return [term for term in terms if term.kind != "offset" and len(term.columns)]

    @property
    def names(self) -> list[str]:
        """Of the core's columns."""
        return [source.name for source in (*self.inputs, *self.plain_terms)]

    @property
    def offset_name(self) -> str | None:
        if self.formula is not None and self.formula.offset is not None:
            return self.formula.names[self.formula.offset]
        return self.offset.name if self.offset else None

    def variables(self, position: int) -> list[str]:
        """The table's columns behind one of the core's."""
        if position >= len(self.inputs):
            return list(self.plain_terms[position - len(self.inputs)].variables)
        names = [part.name for part in self.inputs[position].parts]
        if self.formula is None:
            return names
        return [variable for name in names for variable in self.formula.arguments[name].variables]

    def values(self, table: Table, name: str) -> Values:
        if self.formula is None:
            return table.column(self.positions[name])
        return self.formula.evaluate(table, name)

    def read(self, table: Table, warn: bool = True) -> tuple[list[Any], Array | None]:
        """The core's columns, and the offset."""
        columns = [
            source.read([self.values(table, part.name) for part in source.parts], warn)
            for source in self.inputs
        ]
        plain, offset = self.read_linear(table, warn)
        return columns + plain, offset

    def read_linear(self, table: Table, warn: bool = True) -> tuple[list[Any], Array | None]:
        """The columns of each plain term, and the offset."""
        if self.offset is not None:
            offset = self.offset.read([self.values(table, self.offset.name)])
            if not (finite := np.isfinite(offset)).all():
                raise ValueError(
                    f"The offset {self.offset.name!r} is missing or infinite at row position "
                    f"{finite.argmin()}. Drop such rows, or fill them in."
                )
            return [], offset
        if self.formula is None or not self.formula.width:
            return [], None
        check_finite(features := self.formula.transform(table, "warn" if warn else "ignore"))
        z, at = as_matrix(features.x), self.formula.offset
        plain = [z.columns(np.array(term.columns)).tocsr() for term in self.plain_terms]
        return plain, None if at is None else z.columns(np.array([at])).toarray()[:, 0]
