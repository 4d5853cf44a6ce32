"""The doses that give stated probabilities, and their ratios between compounds.

Limits are found on the scale of ``eta`` and then mapped to doses, so they are the same whether
the model takes a dose or its log, and they never leave the values that the dose can have.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._input.parameters import check_choice
from .._input.vectors import read_vector
from .._report.summary import critical_value
from .._typing import Array
from .arguments import read_at, settings_of
from .changes import comparisons
from .contrasts import Options, Results, degrees_of_freedom, wald_title
from .estimates import Estimates, row_lengths
from .labels import event_title, show_setting
from .variables import Variable, Variables

# A bracket is cut _PARTS ways, _ROUNDS times, and a secant across what is left has eleven digits.
# Each round is one call of the pipeline, whose cost hardly depends on so few rows.
_PARTS, _ROUNDS = 64, 3
# Beyond the data, doses are tried at these multiples of its range, or fractions of its end.
_DOUBLINGS = 2.0 ** np.arange(60)


class DoseCurve:
    """The model matrix as a function of the dose, at one setting of the other variables."""

    def __init__(self, estimates: Estimates, dose: Variable, setting: Mapping[Any, Any]) -> None:
        self.variables, self.dose, self.setting = estimates.variables, dose, setting
        self.beta = estimates.for_new_rows(estimates.beta)
        low, high = self.variables.limits(dose)
        inside, self.range = np.linspace(low, high, 101), high - low
        rises = np.diff(self.rows(inside) @ self.beta)
        if not ((rises > 0).all() or (rises < 0).all()):
            raise ValueError(
                f"The probability is not monotone in {dose.name!r}, so no single dose gives it. "
                "Use predict() on a grid of doses."
            )
        self.direction = np.sign(rises[0])
        # A log is defined all the way down to zero, so that is approached before it is crossed.
        toward_zero = low / _DOUBLINGS[1:] ** 2 if low > 0 else np.empty(0)
        below = self._defined(np.r_[toward_zero, min(low, 0) - self.range / 1024 * _DOUBLINGS])
        above = self._defined(high + self.range / 1024 * _DOUBLINGS)
        self.grid = np.r_[below[::-1], inside, above]
        self.start = len(below) + 50
        self.z = self.rows(self.grid)
        n_positive = len(toward_zero)
        self.edges = (
            -np.inf if len(below) == n_positive + len(_DOUBLINGS) else self.grid[0],
            np.inf if len(above) == len(_DOUBLINGS) else self.grid[-1],
        )
        if n_positive == len(below) > 0:
            self.edges = (0.0, self.edges[1])

    def rows(self, x: Any) -> Array:
        return self.variables.matrix_at({**self.setting, self.dose.name: np.asarray(x, float)})

    def _defined(self, x: Array) -> Array:
        """The first of these doses, as far as the pipeline takes them."""

        def fails(count: int) -> bool:
            try:
                return not np.isfinite(self.rows(x[:count])).all()
            except ValueError:
                return True

        if not fails(len(x)):
            return x
        return x[: bisect_left(range(1, len(x)), True, key=fails)]

    def crossing(self, excess: Callable[[Array], Array], start: float, side: float) -> float:
        """The nearest dose on one side at which a function of the rows changes sign, or NaN."""
        beyond = np.flatnonzero((self.grid - start) * side > 0)[:: int(side)]
        x, z = np.r_[start, self.grid[beyond]], np.vstack([self.rows([start]), self.z[beyond]])
        for finer in range(_ROUNDS, -1, -1):
            heights = excess(z)
            if not (crossed := np.flatnonzero(heights[1:] * heights[0] <= 0)).size:
                return np.nan
            ends = slice(crossed[0], crossed[0] + 2)
            (near, far), (first, second) = x[ends], heights[ends]
            if finer:
                z = self.rows(x := np.linspace(near, far, _PARTS + 1))
        return near + (far - near) * first / (first - second) if first else near

    def solve(self, eta: float) -> float:
        """The dose that gives a linear predictor, or NaN if none does."""
        side = self.direction if eta > self.z[self.start] @ self.beta else -self.direction
        return self.crossing(lambda z: z @ self.beta - eta, self.grid[self.start], side)

    def tangent(self, x: float) -> tuple[Array, float]:
        """The row at a dose, and the slope of ``eta`` there."""
        h = 1e-5 * (min(self.range, abs(x)) or self.range)
        before, here, after = self.rows([x - h, x, x + h])
        return here, (after - before) @ self.beta / ((x + h) - (x - h))


class Dose(NamedTuple):
    value: float
    row: Array
    slope: float


def _dose_for(curve: DoseCurve, eta: float) -> Dose:
    if np.isnan(x := curve.solve(eta)):
        return Dose(np.nan, np.full(len(curve.beta), np.nan), np.nan)
    return Dose(x, *curve.tangent(x))


def _fieller(
    curve: DoseCurve, x: float, baseline: Array | float, eta: float, root: Array, critical: float
) -> list[float]:
    """The doses at which a test that ``(row - baseline) @ beta = eta`` starts to reject."""

    def excess(z: Array) -> Array:
        return np.abs((z - baseline) @ curve.beta - eta) - critical * row_lengths(
            (z - baseline) @ root
        )

    limits = [curve.crossing(excess, x, side) for side in (-1, 1)]
    # A slope that is not significant leaves two unbounded rays, or the whole line.
    is_open = [
        np.isnan(limit) and edge in (-np.inf, 0, np.inf)
        for limit, edge in zip(limits, curve.edges, strict=True)
    ]
    if any(is_open) and (excess(curve.z[[0, -1]]) < 0).all():
        return list(curve.edges)
    return np.where(np.isnan(limits), curve.edges, limits).tolist()


def effective_dose(
    estimates: Estimates, p: Any, name: Any, at: Any, options: Options
) -> pd.DataFrame:
    check_choice("method", options.method, ("delta", "fieller"))
    dose = _dose_variable(estimates, name, "variable")
    uncertainty = estimates.uncertainty(options.cov, options.cluster)
    root = estimates.for_new_rows(uncertainty.root[: len(estimates.beta)])
    settings, shares, rows = _settings(estimates.variables, at, dose), _read_p(p), []
    for setting in settings:
        curve = DoseCurve(estimates, dose, setting)
        for eta in estimates.link.quantile(shares):
            x, row, slope = _dose_for(curve, eta)
            error, limits = row_lengths(row @ root), [np.nan, np.nan]
            if np.isfinite(error):
                df = np.min(degrees_of_freedom(estimates, uncertainty, row[None]))
                critical = critical_value(options.level, df)
                if options.method == "fieller":
                    limits = _fieller(curve, x, 0.0, eta, root, critical)
                else:
                    ends = eta + curve.direction * critical * error * np.array([-1, 1])
                    limits = [curve.solve(end) for end in ends]
                    limits = np.where(np.isnan(limits), curve.edges, limits).tolist()
            rows.append([x, error / abs(slope), *limits])
    index = pd.Index(shares, name="p")
    if settings != [{}]:
        places = np.repeat([show_setting(setting) for setting in settings], len(shares))
        index = pd.MultiIndex.from_arrays(
            [np.tile(shares, len(settings)), places], names=["p", "at"]
        )
    names = pd.Index(["estimate", "std_error", "conf_low", "conf_high"])
    return pd.DataFrame(rows, index, names.rename(event_title(estimates.event)))


def relative_potency(
    estimates: Estimates, name: Any, by: Any, p: Any, at: Any, pairwise: bool, options: Options
) -> Results:
    """The reference's dose over each other compound's, with limits from the ratio's log."""
    check_choice("method", options.method, ("delta", "fieller"))
    dose, compound = _dose_variable(estimates, name, "dose"), estimates.variables.get(by, "by")
    if not compound.bands:
        raise ValueError(f"by names {by!r}, which has no levels. Make it a factor in the model.")
    if len(shares := _read_p(p)) > 1:
        raise ValueError(f"p={p!r} has several values. Pass one probability, such as 0.5.")
    eta = float(estimates.link.quantile(shares)[0])
    levels, own, before, after = comparisons(compound, pairwise)
    labels, pairs = [], []
    for setting in _settings(estimates.variables, at, dose, compound):
        curves = [DoseCurve(estimates, dose, setting | {by: level}) for level in levels]
        doses = [_dose_for(curve, eta) for curve in curves]
        labels += [label._replace(at=setting) for label in own]
        pairs += [(doses[a], doses[b], curves[b]) for a, b in zip(before, after, strict=True)]
    if any(min(a.value, b.value) <= 0 for a, b, _ in pairs):
        raise ValueError(
            f"An effective value of {dose.name!r} is not positive, so it has no ratio. Keep doses "
            f"in their own units in X, and take the log in the formula: 'log({dose.name})'."
        )

    uncertainty = estimates.uncertainty(options.cov, options.cluster)
    root = estimates.for_new_rows(uncertainty.root[: len(estimates.beta)])
    logs = np.log([a.value / b.value for a, b, _ in pairs])
    gradients = np.array(
        [b.row / (b.slope * b.value) - a.row / (a.slope * a.value) for a, b, _ in pairs]
    )
    df = degrees_of_freedom(estimates, uncertainty, gradients)
    errors, title = row_lengths(gradients @ root), wald_title(uncertainty)
    results = Results.wald(labels, logs, errors, options.level, df, title).exponentiated()
    if options.method == "delta":
        return results
    if not all(np.isclose(a.slope * a.value, b.slope * b.value, rtol=1e-6) for a, b, _ in pairs):
        raise ValueError(
            "Fieller's limits need a potency that is the same at every p, as with parallel lines "
            "in the log of the dose. Drop the interaction, or use method='delta'."
        )
    criticals = np.broadcast_to(critical_value(options.level, df), len(pairs))
    high, low = np.transpose(
        [
            a.value / np.maximum(_fieller(curve, b.value, a.row, 0.0, root, critical), 0.0)
            for (a, b, curve), critical in zip(pairs, criticals, strict=True)
        ]
    )
    # The test that these limits invert: the two compounds do the same at one dose.
    gaps = np.array([curve.rows([a.value])[0] - a.row for a, _, curve in pairs])
    z = gaps @ pairs[0][2].beta * [curve.direction for *_, curve in pairs]
    test = Results.wald(labels, z, row_lengths(gaps @ root), options.level, df, title).columns
    found = {"statistic": test["statistic"], "p_value": test["p_value"]}
    columns = results.columns | found | {"conf_low": low, "conf_high": high}
    return results._replace(columns=columns, method=title.replace("Wald", "Fieller"))


def _read_p(p: Any) -> Array:
    shares = read_vector(np.atleast_1d(p), "p")
    if not (shares.size and ((shares > 0) & (shares < 1)).all()):
        raise ValueError(f"p={p!r} is out of range. Use probabilities in (0, 1), such as 0.5.")
    return shares


def _dose_variable(estimates: Estimates, name: Any, argument: str) -> Variable:
    variables, offset = estimates.variables, estimates.variables.preprocessing.offset
    if offset is not None and not any(offset + 1 in v.columns for v in variables.all.values()):
        raise ValueError("The dose depends on the offset, which has no one value. Use predict().")
    doses = [variable for variable in variables.all.values() if not variable.bands]
    if name is None and len(doses) == 1:
        return doses[0]
    if name is not None and not variables.get(name, argument).bands:
        return variables.all[name]
    raise ValueError(
        f"An effective dose needs one continuous variable. Pass {argument}= as one of "
        f"{[dose.name for dose in doses]}."
    )


def _settings(variables: Variables, at: Any, *varied: Variable) -> list[dict[Any, Any]]:
    """The other variables at their stated values, or else their median or each level."""
    stated, names = read_at(variables, at), [variable.name for variable in varied]
    others = (other for other in variables.all.values() if other.name not in names)
    return settings_of({o.name: stated.get(o.name) or variables.typical(o, [0.5]) for o in others})
