"""Functions that depend on all the rows, and are therefore frozen at fit.

A learner takes a call's arguments on the training rows, and returns the function of its first
argument that later rows go through. A summary gives a constant.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._input.columns import Column
from .._input.values import MISSING, Factor, Values, match, to_factor
from .._typing import Array
from ._arithmetic import as_constant, has_rows, numeric, vector, with_unknown
from ._bases import bs, cubic_regression, finite, ns, poly, rcs
from ._contrasts import Contrast
from ._conversions import paste


@dataclass(frozen=True, eq=False)
class Scaled:
    centre: Any
    scale: Any

    def __call__(self, x: Any) -> Array:
        return (numeric(x) - self.centre) / self.scale


def scale(x: Any, center: Any = True, scale: Any = True, ddof: float = 1) -> Scaled:
    """R's ``scale``. Either argument is True, False or the number to use."""
    x = np.ma.masked_invalid(numeric(x))
    centre = x.mean(axis=0) if center is True else center
    if scale is True:
        scale = np.sqrt(((x - centre) ** 2).sum(axis=0) / (x.count(axis=0) - ddof))
        if not np.all(scale > 0):
            raise ValueError("the column is constant, and cannot be scaled. Drop the term.")
    return Scaled(np.array(centre, float), np.array(1 if scale is False else scale, float))


@dataclass(frozen=True, eq=False)
class Levels:
    """A factor with settled levels, and the way in which a term codes them."""

    column: Column
    labels: tuple[Any, ...] | None = None
    contrast: Contrast | None = None
    keeps_empty: bool = False
    """Whether levels without trials get columns too."""

    def __call__(self, x: Any) -> Factor:
        factor: Any = self.column.read(x)
        if self.labels is None:
            return factor
        named = to_factor(np.fromiter((*self.labels, *factor.levels[len(self.labels) :]), object))
        codes = factor.spread(named.codes, MISSING)
        n_unseen = len(named.levels) - len(set(self.labels))
        return replace(factor, codes=codes, levels=named.levels, n_unseen=n_unseen)


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool | None = None) -> Levels:
    """R's ``factor``."""
    column = Column.learn("", x, as_factor=True)
    ordered = column.is_ordered if ordered is None else ordered
    if levels is None:
        levels = column.levels if labels is not None else column.declared or column.levels
    elif others := Column("", "factor", vector(levels)).unseen(x):
        raise ValueError(f"the column also has {others[:10]}. Add them to levels.")
    levels = vector(levels)
    if labels is not None and len(labels := vector(labels)) != len(levels):
        raise ValueError(f"it has {len(levels)} levels and {len(labels)} labels. Give levels too.")
    return Levels(Column("", "factor", levels, None, levels, bool(ordered)), labels)


def relevel(x: Any, ref: Any) -> Levels:
    """R's ``relevel``, in which a number is a position, unless it is too large to be one."""
    levels = factor(x).column.levels
    is_position = type(ref) is int and 1 <= ref <= len(levels)
    first = ref - 1 if is_position else match([ref], levels)[0]
    if first < 0:
        raise ValueError(f"{ref!r} is not a level. Use one of {list(levels[:20])}.")
    return factor(x, (levels[first], *levels[:first], *levels[first + 1 :]), ordered=False)


def with_contrast(x: Any, contrasts: Any = None, *, levels: Any = None, base: Any = None) -> Levels:
    """``C``, of formulaic and of R. As in R, ``base`` is a position."""
    learnt = factor(x, levels)
    if base is not None:
        contrasts = Contrast("contr.treatment", (learnt.column.levels[base - 1],))
    elif not isinstance(contrasts, Contrast | None):
        contrasts = Contrast("contr.custom", (contrasts,))
    return replace(learnt, contrast=contrasts, keeps_empty=levels is not None)


@dataclass(frozen=True, eq=False)
class WithMissing:
    levels: Levels

    def __call__(self, x: Any) -> Factor:
        x = to_factor(x)
        codes = np.where(x.codes == MISSING, np.intp(len(x.levels)), x.codes)
        return self.levels(Factor(codes, (*x.levels, "<NA>")))


def add_na(x: Any) -> WithMissing:
    """R's ``addNA``: a missing value is a last level."""
    return WithMissing(factor(np.array([]), (*factor(x).column.levels, "<NA>")))


@dataclass(frozen=True, eq=False)
class Combinations:
    sep: str
    levels: Levels

    def __call__(self, *factors: Any) -> Factor:
        return self.levels(paste(*factors, sep=self.sep))


def interaction(*factors: Any, sep: str = ".", drop: bool = True) -> Combinations:
    """R's ``interaction``. Combinations without rows are always dropped."""
    cells = paste(*factors, sep=sep)
    order = np.lexsort([factor(x)(x).codes for x in factors])
    levels = to_factor(cells.codes[order]).levels
    return Combinations(sep, factor(cells, tuple(cells.levels[j] for j in levels if j != MISSING)))


@dataclass(frozen=True, eq=False)
class Cut:
    breaks: Array
    right: bool
    include_lowest: bool
    levels: Levels | None
    """None for the numbers of the intervals."""

    def __call__(self, x: Any) -> Values:
        x, count = numeric(x), len(self.breaks) - 1
        codes = np.searchsorted(self.breaks, x, "left" if self.right else "right") - 1
        if self.include_lowest:
            codes[x == self.breaks[0 if self.right else -1]] = 0 if self.right else count - 1
        codes[codes == count] = MISSING
        if self.levels is None:
            return with_unknown(codes + 1, codes == MISSING)
        return self.levels(Factor(codes, tuple(range(count))))


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
    *,
    from_data: bool = False,
) -> Cut:
    """R's ``cut``. Outer breaks that come ``from_data`` do not bound later rows."""
    x = finite(x)
    if isinstance(breaks, tuple):
        edges = np.sort(np.array(breaks, float))
    else:
        edges, from_data = np.linspace(x.min(), x.max(), int(breaks) + 1), True
        edges[[0, -1]] += np.ptp(x) * np.array([-0.001, 0.001])
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError(f"the breaks {edges.tolist()} are not distinct. Give fewer.")
    if labels is None:
        labels = _interval_labels(edges, right, include_lowest, dig_lab)
    if from_data:
        edges[0] = -np.inf if edges[0] <= x.min() else edges[0]
        edges[-1] = np.inf if edges[-1] >= x.max() else edges[-1]
    bins = np.arange(len(edges) - 1)
    levels = None if labels is False else factor(bins, None, labels, ordered_result)
    return Cut(edges, right, include_lowest, levels)


def _interval_labels(edges: Array, right: bool, closed: bool, digits: int) -> tuple[str, ...]:
    for precision in range(digits, max(digits, 12) + 1):
        ends = [f"{edge + 0:.{precision}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed:
        end = 0 if right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return tuple(labels)


FACTORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["factor", "as.factor"], factor),
    **dict.fromkeys(["ordered", "as.ordered"], partial(factor, ordered=True)),
    "relevel": relevel,
    "C": with_contrast,
    "cut": cut,
    "addNA": add_na,
    "interaction": interaction,
}
LEARNERS: dict[str, Callable[..., Any]] = {
    **FACTORS,
    "scale": scale,
    "center": partial(scale, scale=False),
    "standardize": lambda x, center=True, rescale=True, ddof=0: scale(x, center, rescale, ddof),
    **{"bs": bs, "ns": ns, "rcs": rcs, "poly": poly},
    **{name: partial(cubic_regression, name) for name in ("cr", "cs", "cc")},
}


def _summary(function: Callable[..., Any], x: Any, *args: Any, **options: Any) -> Any:
    options.pop("na_rm", None)
    if any(map(has_rows, args)) or (args and function in (np.min, np.max, np.sum, np.mean)):
        raise ValueError("it summarises one column. To compare row by row, use pmin or pmax.")
    x = numeric(x)
    return as_constant(function(x[x == x], *args, **options))


def _quantile(x: Array, probs: Any = (0, 0.25, 0.5, 0.75, 1), q: Any = None) -> Any:
    return np.quantile(x, probs if q is None else q)


def _range(x: Any, *args: Any, na_rm: bool = True) -> tuple[Any, ...]:
    """R's for a column, and Python's for constants."""
    return as_constant([np.nanmin(x), np.nanmax(x)] if has_rows(x) else np.arange(x, *args))


_STATISTICS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("mean", "median", "sum", "min", "max")},
    "quantile": _quantile,
    "var": partial(np.var, ddof=1),
    **dict.fromkeys(["sd", "std"], partial(np.std, ddof=1)),
    **{
        f"np.{prefix}{name}": getattr(np, name)
        for name in ("mean", "median", "sum", "min", "max", "quantile", "percentile", "var", "std")
        for prefix in ("", "nan")
    },
    "IQR": lambda x: np.ptp(np.quantile(x, [0.25, 0.75])),
}
SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: partial(_summary, function) for name, function in _STATISTICS.items()},
    "range": _range,
}
