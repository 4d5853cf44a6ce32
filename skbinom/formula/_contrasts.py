"""The columns that stand for a factor's levels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._input.values import match
from .._typing import Array

_TREATMENTS = ("contr.treatment", "contr.SAS", "Treatment")


@dataclass(frozen=True, eq=False)
class Coding:
    """An indicator for each level but the reference, or else a table with a row for each level."""

    labels: tuple[str, ...]
    """What follows the factor's name in each column's name."""
    reference: int | None = None
    table: Array | None = None

    @classmethod
    def indicators(cls, levels: tuple[Any, ...], reference: int | None = None) -> Coding:
        if reference is None:
            return cls(tuple(f"[{level}]" for level in levels))
        others = (level for j, level in enumerate(levels) if j != reference)
        return cls(tuple(f"[T.{level}]" for level in others), reference)

    def columns(self) -> Array:
        """The column of each level's indicator. The reference has the one past the last."""
        width = len(self.labels)
        if (reference := self.reference) is None:
            return np.arange(width)
        columns = np.arange(-1, width)
        columns[:reference] += 1
        columns[reference] = width
        return columns

    def rows(self, shares: Array) -> sparse.csr_array:
        """The row of each level, and last their average, which an unseen level gets."""
        if self.table is None:
            every = sparse.eye_array(len(self.labels) + 1, len(self.labels), format="csr")
            table = every[self.columns()]
        else:
            table = sparse.csr_array(self.table)
        return sparse.vstack([table, sparse.csr_array(shares[None] @ table)], format="csr")


@dataclass(frozen=True, eq=False)
class Contrast:
    """A call such as ``contr.sum`` or ``contr.treatment("b")``."""

    name: str = "contr.treatment"
    args: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def coding(self, levels: tuple[Any, ...]) -> Coding:
        if self.name in _TREATMENTS:
            return Coding.indicators(levels, self._reference(levels))
        from formulaic.transforms import TRANSFORMS

        name = self.name.removeprefix("contr.")
        kind = TRANSFORMS[name] if name == self.name else getattr(TRANSFORMS["contr"], name, None)
        if kind is None:
            raise ValueError("use contr.treatment, SAS, sum, helmert, diff or poly, or a matrix.")
        if len(levels) == 1:
            return Coding.indicators(levels, 0)
        # R's contr.sum(3) repeats the number of levels.
        args = () if self.args == (len(levels),) else self.args
        contrasts = kind(*args, **self.options)
        table = contrasts.get_coding_matrix(list(levels))
        label = contrasts.get_factor_format(list(levels)).format
        labels = tuple(label(name="", field=column) for column in table.columns)
        return Coding(labels, table=table.to_numpy(dtype=float))

    def _reference(self, levels: tuple[Any, ...]) -> int:
        given = [*self.args, *self.options.values()]
        if not given:
            return len(levels) - 1 if self.name == "contr.SAS" else 0
        # R's contr.treatment(3, base=2) counts the levels, and then gives a position.
        position = given[1] - 1 if len(given) == 2 else match(given, levels)[0]
        if not 0 <= position < len(levels):
            raise ValueError(f"{given[-1]!r} is not a level. Use one of {list(levels[:20])}.")
        return int(position)
