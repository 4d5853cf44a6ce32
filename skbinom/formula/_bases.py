"""Splines and polynomials: functions that learn a basis from the training values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from .._typing import Array
from ._arithmetic import numeric, vector


@dataclass(frozen=True, eq=False)
class Spline:
    """Combinations of B-splines."""

    knots: Array
    degree: int
    combinations: Array
    beyond: str
    """What happens past the boundary: "extend", "linear", "clip", "zero", "na" or "raise"."""

    def __call__(self, x: Any) -> Array:
        x, spline = numeric(x), BSpline(self.knots, self.combinations, self.degree)
        inside = x if self.beyond == "extend" else np.clip(x, self.knots[0], self.knots[-1])
        basis = spline(inside)
        if (past := abs(x - inside) > 0).any():
            if self.beyond == "raise":
                raise ValueError("some values lie past its bounds. Use extrapolation='extend'.")
            if self.beyond == "linear":
                basis[past] += (x - inside)[past, None] * spline(inside[past], nu=1)
            elif self.beyond != "clip":
                basis[past] = 0.0 if self.beyond == "zero" else np.nan
        return basis


def finite(x: Any) -> Array:
    """The values to learn from. Rows with others are reported when the term is evaluated."""
    x = numeric(x)
    if x.ndim != 1:
        raise ValueError("it takes one column of numbers.")
    return x[np.isfinite(x)].astype(float, copy=False)


def bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Any = (None, None),
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
) -> Spline:
    """R's ``splines::bs``. The keyword-only arguments are formulaic's."""
    if extrapolation not in ("extend", "clip", "zero", "na", "raise"):
        raise ValueError("extrapolation must be 'extend', 'clip', 'zero', 'na' or 'raise'.")
    intercept = intercept or include_intercept
    ends = Boundary_knots if Boundary_knots[0] is not None else (lower_bound, upper_bound)
    padded = _knots(finite(x), df, degree + intercept, knots, ends, degree)
    columns = np.eye(len(padded) - degree - 1)[:, 1 - intercept :]
    return Spline(padded, degree, columns, extrapolation)


def ns(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = (None, None),
) -> Spline:
    """R's ``splines::ns``: the cubic splines whose second derivative is zero at both ends."""
    padded = _knots(finite(x), df, 1 + intercept, knots, Boundary_knots, 3)
    columns = np.eye(len(padded) - 4)[:, 1 - intercept :]
    curvature = BSpline(padded, columns, 3)(padded[[0, -1]], nu=2)
    null_space = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return Spline(padded, 3, columns @ null_space, "linear")


def _knots(x: Array, df: Any, least: int, inner: Any, ends: Any, degree: int) -> Array:
    """All the knots. With no inner knot, the basis has ``least`` columns."""
    low = x.min(initial=np.inf) if ends[0] is None else ends[0]
    high = x.max(initial=-np.inf) if ends[1] is None else ends[1]
    if not low < high:
        raise ValueError("a spline needs at least two distinct values. Drop the term.")
    if inner is not None:
        inner = np.sort(numeric(vector(inner)))
        if ((inner <= low) | (inner >= high)).any():
            raise ValueError(f"knots must lie between {low:g} and {high:g}. Set Boundary.knots.")
    elif df is None or df == least:
        inner = []
    elif df < least:
        raise ValueError(f"df must be at least {least}.")
    else:
        inner = _quantile_knots(x[(x >= low) & (x <= high)], int(df) - least, low, high, degree)
    return np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)]).astype(float)


def _quantile_knots(x: Array, count: int, low: float, high: float, degree: int) -> Array:
    shares = np.arange(1, count + 1) / (count + 1)
    knots = np.quantile(x, shares)
    if (free := knots[(knots > low) & (knots < high)]).size:
        # As in R, knots on the boundary move an eighth of the way to the nearest other.
        knots[knots == low] += (free[0] - low) / 8
        knots[knots == high] -= (high - free[-1]) / 8
    if not free.size or np.unique(knots, return_counts=True)[1].max() > max(degree, 1):
        # So many ties would leave a column of zeros.
        return np.quantile(np.unique(np.r_[low, x, high]), shares)
    return knots


@dataclass(frozen=True, eq=False)
class RestrictedCubic:
    """``x`` and truncated cubes that are linear past the outer knots (Harrell 2015, 2.4.5)."""

    knots: Array

    def __call__(self, x: Any) -> Array:
        x, t = numeric(x), self.knots
        cubes = np.maximum(x[:, None] - t, 0) ** 3 / (t[-1] - t[0]) ** 2
        tails = cubes[:, -1:] * (t[-2] - t[:-2]) - cubes[:, -2:-1] * (t[-1] - t[:-2])
        return np.column_stack([x, cubes[:, :-2] + tails / (t[-1] - t[-2])])


# Harrell's rule: the outer knots keep off the extremes, and an end value that this share of the
# rows have is stepped over.
_SMALL_SAMPLE, _OUTER_RANK, _TIED_SHARE = 100, 5, 0.05


def rcs(x: Any, parms: Any = 5) -> RestrictedCubic:
    """``rms::rcs``, from the number of knots or the knots themselves."""
    knots = np.unique(parms if isinstance(parms, tuple) else _harrell_knots(finite(x), parms))
    if len(knots) < 3:
        raise ValueError("it needs three distinct knots. Give them, or use a line or a factor.")
    return RestrictedCubic(knots.astype(float))


def _harrell_knots(x: Array, count: int) -> Array:
    distinct, tallies = np.unique(x, return_counts=True)
    if len(distinct) <= count + 2 or count < 3:
        return distinct[1:-1][:count]
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    is_tied = tallies >= _TIED_SHARE * len(x)
    first, last = is_tied[[0, -1]].tolist() if not is_tied[1:-1].any() else (False, False)
    x = np.sort(x[(x > distinct[1] if first else True) & (x < distinct[-2] if last else x == x)])
    count -= first + last
    shares = np.linspace(0.5 if count <= 2 else outer, 1 - outer, count)
    knots = np.quantile(x, shares)
    if len(np.unique(knots)) < min(count, 3):
        knots = np.quantile(np.unique(x), shares)
    elif _OUTER_RANK <= len(x) < _SMALL_SAMPLE and count > 1:
        knots[0] = knots[0] if first else x[_OUTER_RANK - 1]
        knots[-1] = knots[-1] if last else x[-_OUTER_RANK]
    return np.r_[[distinct[1]] * first, knots, [distinct[-2]] * last]


@dataclass(frozen=True, eq=False)
class Polynomial:
    """By the recurrence ``p[k + 1] = (x - centres[k]) p[k] - ratios[k] p[k - 1]``."""

    centres: Array
    ratios: Array
    lengths: Array

    def __call__(self, x: Any) -> Array:
        x = numeric(x)
        p = [np.zeros(len(x)), np.ones(len(x))]
        for centre, ratio in zip(self.centres, self.ratios, strict=True):
            p.append((x - centre) * p[-1] - ratio * p[-2])
        return np.array(p[2:]).T / self.lengths


def poly(x: Any, degree: int = 1, raw: bool = False) -> Polynomial:
    """R's ``poly``: orthonormal over the training rows, or else the plain powers."""
    if not isinstance(degree, int | float) or degree < 1:
        raise ValueError("it takes one column and a degree of at least 1, as in poly(x, 2).")
    centres, ratios, squares = np.zeros(int(degree)), np.zeros(int(degree)), np.ones(int(degree))
    if raw:
        return Polynomial(centres, ratios, squares)
    x = finite(x)
    if len(np.unique(x[:1000])) <= degree and len(np.unique(x)) <= degree:
        raise ValueError("the degree must be less than the number of distinct values.")
    before, p = np.zeros(len(x)), np.ones(len(x))
    for k in range(len(centres)):
        centres[k] = (x * p) @ p / (p @ p)
        ratios[k] = (p @ p) / (before @ before) if k else 0.0
        before, p = p, (x - centres[k]) * p - ratios[k] * before
        squares[k] = p @ p
    return Polynomial(centres, ratios, np.sqrt(squares))


@dataclass(frozen=True, eq=False)
class CubicRegression:
    """formulaic's ``cr`` or ``cc``, with the knots that it chose."""

    name: str
    options: dict[str, Any]
    state: dict[str, Any]

    def __call__(self, x: Any) -> Array:
        from formulaic.transforms import TRANSFORMS

        basis = TRANSFORMS[self.name](numeric(x).astype(float), **self.options, _state=self.state)
        return np.column_stack(list(basis.values()))


def cubic_regression(name: str, x: Any, df: int | None = None, **options: Any) -> CubicRegression:
    spline = CubicRegression(name, {"df": df, **options}, {})
    spline(finite(x))
    return spline
