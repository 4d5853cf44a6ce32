"""The random terms of a formula: their groups and columns, and what a fit learns of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from .._core.data.response import Response
from .._core.linalg.stored import as_matrix
from .._core.marginal.effects import Grouped
from .._input.columns import Column
from .._input.features import Features, check_finite
from .._input.tables import Table
from .._input.values import Factor, Values, to_factor
from .._typing import Array
from ..formula._algebra import RandomTerm
from ..formula._terms import Terms
from .training import INTERCEPT

# A correlated term of this many effects already has 55 variances and covariances.
MAX_CORRELATED = 10
# Of columns of unit length, the least singular value below which they depend on each other.
_DEPENDENT = 1e-9


@dataclass(frozen=True)
class Grouping:
    """The combinations of some factors' levels that had trials at fit."""

    factors: tuple[Column, ...]
    keys: tuple[Array, ...]
    """For each factor after the first, the sorted numbers of the combinations up to it."""

    @classmethod
    def learn(cls, factors: Sequence[Column], codes: Sequence[Array], rows: Any) -> Grouping:
        """From each factor's codes, of which only ``rows`` count."""
        keys, groups = [], codes[0][rows]
        for factor, own in zip(factors[1:], codes[1:], strict=True):
            seen, groups = np.unique(groups * len(factor.levels) + own[rows], return_inverse=True)
            keys.append(seen)
        return cls(tuple(factors), tuple(keys))

    def __len__(self) -> int:
        return len(self.keys[-1] if self.keys else self.factors[0].levels)

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @property
    def labels(self) -> list[Any]:
        """Each group's level, or its levels joined by colons."""
        labels = list(self.factors[0].levels)
        for factor, keys in zip(self.factors[1:], self.keys, strict=True):
            pairs = zip(*np.divmod(keys, len(factor.levels)), strict=True)
            labels = [f"{labels[outer]}:{factor.levels[own]}" for outer, own in pairs]
        return labels

    def groups(self, codes: Sequence[Array]) -> Array:
        """Each row's group from its factors' codes; -1 for a new one."""
        groups = np.where(codes[0] < len(self.factors[0].levels), codes[0], -1)
        for factor, keys, own in zip(self.factors[1:], self.keys, codes[1:], strict=True):
            wanted = np.where(own < len(factor.levels), groups * len(factor.levels) + own, -1)
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            groups = np.where(keys[found] == wanted, found, -1)
        return groups


def _as_factor(values: Values) -> Factor:
    """Numbers are sorted as an array, since there may be very many of them."""
    if isinstance(values, Factor) or values.dtype.kind not in "iuf":
        return to_factor(values)
    codes, levels = pd.factorize(values, sort=True)
    return Factor(codes, tuple(levels.tolist()), is_declared=True)


def _codes(factor: Column, values: Any) -> Array:
    codes = factor.codes(values)
    if (missing := np.flatnonzero(codes < 0)).size:
        raise ValueError(
            f"The group {factor.name!r} is missing in {missing.size} row(s), first at position "
            f"{missing[0]}. Drop those rows, or give them labels that no other group has."
        )
    return codes


@dataclass(frozen=True)
class RandomDesign:
    """How one term reads a table. It holds no rows."""

    name: str
    grouping: Grouping
    slopes: Terms | None
    """What makes its columns; None if it is an intercept alone."""
    correlated: bool

    @classmethod
    def learn(
        cls, term: RandomTerm, terms: Terms, table: Table, response: Response
    ) -> tuple[RandomDesign, Grouped]:
        """The design, and the rows that have trials."""
        rows = slice(None) if response.occupied is None else response.occupied
        trials = None if response.is_plain else response.trials
        values = [_as_factor(terms.evaluate(table, name)) for name in term.groups]
        factors = [Column.learn(n, v, trials) for n, v in zip(term.groups, values, strict=True)]
        codes = [_codes(factor, v) for factor, v in zip(factors, values, strict=True)]
        grouping, slopes, features = Grouping.learn(factors, codes, rows), None, None
        if term.effects != "1":
            slopes, features = Terms.learn(table, term.effects, trials=trials)
        design = cls(term.name, grouping, slopes, term.correlated)
        design._check_size()
        columns = design._columns(features, table.shape[0])[rows]
        grouped = Grouped(grouping.groups(codes)[rows], len(grouping), columns)
        design._check_identified(grouped, response.trials[rows])
        return design, grouped

    @property
    def effects(self) -> list[str]:
        """The names of its columns."""
        slopes = self.slopes
        return [INTERCEPT] if slopes is None else [INTERCEPT] * slopes.intercept + slopes.names

    @property
    def parts(self) -> list[slice]:
        """The sets of columns that are independent of each other."""
        width = len(self.effects)
        return [slice(0, width)] if self.correlated else [slice(j, j + 1) for j in range(width)]

    def _columns(self, features: Features | None, n_rows: int) -> Array:
        ones = np.ones((n_rows, int(self.slopes is None or self.slopes.intercept)))
        if features is None:
            return ones
        columns = np.hstack([ones, as_matrix(features.x).toarray()])
        if not np.isfinite(columns).all():
            check_finite(features)
        return columns

    def columns(self, table: Table, unseen: Any = "warn") -> Array:
        features = None if self.slopes is None else self.slopes.transform(table, unseen)
        return self._columns(features, table.shape[0])

    def groups(self, terms: Terms, table: Table) -> Array:
        """Each row's group; -1 for a new one."""
        factors = self.grouping.factors
        return self.grouping.groups([_codes(f, terms.evaluate(table, f.name)) for f in factors])

    def grouped(self, terms: Terms, table: Table, rows: Array) -> Grouped:
        groups, columns = self.groups(terms, table), self.columns(table, "ignore")
        return Grouped(groups[rows], len(self.grouping), columns[rows])

    def _check_size(self) -> None:
        width = len(self.effects)
        if len(self.grouping) < 2:
            raise ValueError(
                f"The group {self.grouping.name!r} has one level, so it has no variance to "
                f"estimate. Drop the term ({self.name})."
            )
        if not width or (self.slopes is not None and self.slopes.offset is not None):
            raise ValueError(f"The term ({self.name}) must name effects, as (1 + x | g) does.")
        if width > MAX_CORRELATED:
            raise ValueError(
                f"The term ({self.name}) has {width} effects, and the limit is {MAX_CORRELATED}. "
                "For a factor f, use (1 | g) + (1 | g:f) in place of (f | g)."
            )

    def _check_identified(self, grouped: Grouped, trials: Array) -> None:
        if np.bincount(grouped.codes, trials).max() <= 1:
            raise ValueError(
                f"Each level of {self.grouping.name!r} has a single trial, so its effect cannot be "
                f"told from chance. Drop the term ({self.name}), or group by a coarser column."
            )
        if self.slopes is None:
            return
        lengths = np.linalg.norm(grouped.columns, axis=0)
        sizes = np.linalg.svdvals(grouped.columns / np.where(lengths > 0, lengths, 1.0))
        if len(sizes) < len(lengths) or sizes[-1] < _DEPENDENT:
            raise ValueError(
                f"The effects of ({self.name}) are constant or depend on each other, so their "
                "variances cannot be told apart. Drop one of them."
            )


def split(designs: Sequence[RandomDesign], rows: Sequence[Grouped]) -> list[Grouped]:
    """The terms as the numerics take them: each independent effect is one of its own."""
    return [
        grouped._replace(columns=grouped.columns[:, part])
        for design, grouped in zip(designs, rows, strict=True)
        for part in design.parts
    ]


def owners(designs: Sequence[RandomDesign]) -> list[int]:
    """The term that each result of `split` belongs to."""
    return [index for index, design in enumerate(designs) for _ in design.parts]


def check_distinct(designs: Sequence[RandomDesign], parts: Sequence[Grouped]) -> None:
    named = zip((designs[index].name for index in owners(designs)), parts, strict=True)
    for (first, inner), (second, outer) in permutations(named, 2):
        if inner.is_within(outer):
            raise ValueError(
                f"The terms ({first}) and ({second}) give the same groups the same effect, so "
                "their variances cannot be told apart. Drop one of them."
            )


def joined(designs: Sequence[RandomDesign], parts: Sequence[Array], join: Any) -> list[Array]:
    """For each term, ``join`` of the list of its parts' arrays."""
    rest = iter(parts)
    return [join([next(rest) for _ in design.parts]) for design in designs]


@dataclass(frozen=True)
class FittedTerm:
    design: RandomDesign
    root: Array
    """``root @ root.T`` is the covariance of its effects."""
    modes: Array
    """A row for each group."""
    mode_sds: Array
    mean_variance: float
    """Of its share of the linear predictor, over the training trials; infinite if it has no
    finite estimate, in which case ``root`` is merely large."""

    @property
    def covariance(self) -> Array:
        return self.root @ self.root.T if self.mean_variance < np.inf else np.full((1, 1), np.inf)

    def table(self, margin: float) -> pd.DataFrame:
        """A row for each group and effect, with intervals of ``margin`` standard deviations."""
        effects, modes, sds = self.design.effects, self.modes.ravel(), self.mode_sds.ravel()
        if self.mean_variance == np.inf:
            modes = np.copysign(np.inf, modes)
        columns = {
            "term": self.design.name,
            "group": np.fromiter(self.design.grouping.labels, dtype=object).repeat(len(effects)),
            "effect": effects * len(self.modes),
            "estimate": modes,
            "std_error": sds,
            "conf_low": modes - margin * sds,
            "conf_high": modes + margin * sds,
        }
        return pd.DataFrame(columns)
