"""The compiled loops of coordinate descent (Friedman, Hastie and Tibshirani 2010).

Importing this module imports Numba. The loops are plain and few so that they compile quickly.

A sweep maximises a quadratic less the lasso over each coordinate in turn. ``slope`` is the
quadratic's gradient at ``x``, and its curvature is ``Z' W Z + diag(extra)``. The intercept, if
any, is coordinate 0 and follows every move, which has the effect of centring the columns.

A sweep's gain is the sum of each curvature times its move squared. The sweeps stop once that is
at most ``enough``, or ``reduction`` times the first gain. They update ``x`` and ``slope``, and
return whether they got there and the threshold that they used.
"""

import numpy as np

from ..._typing import Array
from ..compiling import compiled

_compiled = compiled(error_model="numpy", fastmath={"reassoc", "contract"})
# Keeps a row whose weight has underflowed from dividing zero by zero.
_TINY = 1e-300


@compiled(error_model="numpy")
def _best(
    x: float, slope: float, curvature: float, lasso: float, lower: float, upper: float
) -> float:
    """Where one coordinate is best: the soft threshold, within the bounds."""
    pull, best = curvature * x + slope, 0.0
    if not curvature > 0:
        # Where the weights have underflowed, the penalty alone can still take it to zero.
        best = 0.0 if abs(slope) < lasso else x
    elif pull > lasso:
        best = x + (slope - lasso) / curvature
    elif pull < -lasso:
        best = x + (slope + lasso) / curvature
    return lower if best < lower else upper if best > upper else best


@_compiled
def _carry_on(now: Array, before: Array, momentum: float) -> None:
    """Repeat a share of the last move, and remember where that started."""
    for i in range(len(now)):
        moved, before[i] = now[i] - before[i], now[i]
        now[i] += momentum * moved


@_compiled
def sweep_gram(
    gram: Array,
    intercept: bool,
    x: Array,
    slope: Array,
    extra: Array,
    lasso: Array,
    lower: Array,
    upper: Array,
    count: int,
    enough: float,
    reduction: float,
) -> tuple[bool, float]:
    """At most ``count`` sweeps, by covariance updates."""
    for sweep in range(count):
        gain = 0.0
        for j in range(len(x)):
            mean = gram[0, j] / gram[0, 0] if intercept and j else 0.0
            curvature = gram[j, j] - mean * gram[0, j] + extra[j]
            best = _best(x[j], slope[j], curvature, lasso[j], lower[j], upper[j])
            move = best - x[j]
            if move != 0:
                x[j] = best
                x[0] -= mean * move
                slope[j] -= extra[j] * move
                for k in range(len(x)):
                    slope[k] -= (gram[j, k] - mean * gram[0, k]) * move
                gain += curvature * move * move
        if not sweep and reduction * gain > enough:
            enough = reduction * gain
        if not gain > enough:
            return True, enough
    return False, enough


@_compiled
def sweep_columns(
    starts: Array,
    stops: Array,
    rows: Array,
    values: Array,
    weights: Array,
    sums: Array,
    squares: Array,
    intercept: bool,
    x: Array,
    slope: Array,
    extra: Array,
    lasso: Array,
    lower: Array,
    upper: Array,
    count: int,
    enough: float,
    reduction: float,
) -> tuple[bool, float]:
    """At most ``count`` sweeps, by naive updates of sparse columns.

    Rare columns that nearly depend on each other make plain sweeps drift for thousands of turns.
    So each starts with Nesterov's momentum, which is dropped whenever it leads downhill
    (O'Donoghue and Candès 2015).

    ``sums`` and ``squares`` are those of `column_moments`. ``slope`` is left as it was.
    """
    start, before = x.copy(), x.copy()
    # W Z times the moves so far, apart from the intercept's, which would touch every row.
    change, change_before = np.zeros(len(weights)), np.zeros(len(weights))
    first, gain, best_value, streak = 0, 0.0, 0.0, 0
    if intercept:
        first, gain = 1, slope[0] * slope[0] / sums[0]
        x[0] += slope[0] / sums[0]
    for sweep in range(count):
        momentum = (streak - 1) / (streak + 2) if streak else 0.0
        _carry_on(x, before, momentum)
        _carry_on(change, change_before, momentum)
        value = 0.0
        for j in range(first, len(x)):
            taken, mean = extra[j] * (x[j] - start[j]), 0.0
            for k in range(starts[j], stops[j]):
                taken += values[k] * change[rows[k]]
            if intercept:
                mean = sums[j] / sums[0]
                taken += sums[j] * (x[0] - start[0])
            curvature = squares[j] - mean * sums[j] + extra[j]
            best = _best(x[j], slope[j] - taken, curvature, lasso[j], lower[j], upper[j])
            move, moved = best - x[j], best - start[j]
            if move != 0:
                x[j] = best
                x[0] -= mean * move
                for k in range(starts[j], stops[j]):
                    change[rows[k]] += weights[rows[k]] * values[k] * move
                gain += curvature * move * move
            value += (slope[j] - extra[j] * moved / 2) * moved
            value -= lasso[j] * (abs(best) - abs(start[j]))
        shift = x[0] - start[0] if intercept else 0.0
        value += (slope[0] - sums[0] * shift / 2) * shift
        for i in range(len(change)):
            value -= change[i] * (change[i] / (2 * weights[i] + _TINY) + shift)

        if not sweep and reduction * gain > enough:
            enough = reduction * gain
        if momentum and value < best_value:
            for j in range(len(x)):
                x[j] = before[j]
            change, change_before, streak = change_before, change, 0
        elif gain > enough:
            best_value, streak = value, streak + 1
        else:
            return True, enough
        gain = 0.0
    return False, enough


@_compiled
def column_moments(
    starts: Array,
    stops: Array,
    rows: Array,
    values: Array,
    weights: Array,
    sums: Array,
    squares: Array,
) -> None:
    """Fill in the weighted sum and sum of squares of each sparse column."""
    for j in range(len(starts)):
        total, square = 0.0, 0.0
        for k in range(starts[j], stops[j]):
            weighted = weights[rows[k]] * values[k]
            total += weighted
            square += weighted * values[k]
        sums[j], squares[j] = total, square


@_compiled
def column_product(
    starts: Array, stops: Array, rows: Array, values: Array, weights: Array, v: Array
) -> Array:
    """``Z' W Z v`` for sparse columns."""
    change, product = np.zeros(len(weights)), np.zeros(len(v))
    for j in range(len(v)):
        move = v[j]
        if move != 0:
            for k in range(starts[j], stops[j]):
                change[rows[k]] += values[k] * move
    for i in range(len(change)):
        change[i] *= weights[i]
    for j in range(len(v)):
        total = 0.0
        for k in range(starts[j], stops[j]):
            total += values[k] * change[rows[k]]
        product[j] = total
    return product
