"""Predictions with intervals, and the doses that give stated probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from .._core.linalg.matrix import Bordered, Matrix, as_matrix
from .._input.tables import row_index
from .._input.vectors import read_vector
from .._report.summary import critical_value
from .._typing import Array
from .bound import Bound
from .effects import describe_row, grid_of
from .variables import Variable, Variables


def probability_table(bound: Bound, z: Matrix, matrix: Array, level: float) -> pd.DataFrame:
    """For rows of the whole model matrix: Wald intervals for ``eta``, put through the link."""
    link, eta = bound.link, z.times(bound.estimator._predictor)
    errors = np.full(len(eta), np.nan)
    if np.isfinite(matrix).all():
        scale = np.sqrt(matrix.diagonal())
        values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
        root = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        errors = np.sqrt(z.row_squares(bound.to_predictor @ root))
    margin = critical_value(level, bound.estimator._wald_df()) * errors
    table = {
        "estimate": link.cdf(eta),
        "std_error": np.exp(link.log_pdf(link.clip(eta))) * errors,
        "conf_low": link.cdf(eta - margin),
        "conf_high": link.cdf(eta + margin),
        "linear_predictor": eta,
        "linear_std_error": errors,
    }
    return pd.DataFrame(table)


def new_rows(variables: Variables, X_new: Any) -> Matrix:
    """The whole model matrix of a new table, checked as the estimator checks it."""
    estimator, matrix = variables.route.estimator, variables.route.transform(X_new)
    estimator.predict_linear(matrix)
    return Bordered(as_matrix(estimator._read_new(matrix).x), True, slice(None))


def predict(bound: Bound, X_new: Any, matrix: Array, level: float) -> pd.DataFrame:
    table = probability_table(bound, new_rows(bound.variables, X_new), matrix, level)
    return table.set_axis(row_index(X_new, len(table)))


def effective_dose(
    bound: Bound, p: Any, name: Any, at: Any, matrix: Array, level: float
) -> pd.DataFrame:
    shares = read_vector(np.atleast_1d(p), "p")
    if not (shares.size and ((shares > 0) & (shares < 1)).all()):
        raise ValueError(f"p={p!r} is out of range. Use probabilities in (0, 1), such as 0.5.")
    variables = bound.variables
    dose, at = _dose_variable(variables, name), variables.read_at(at)
    others = {
        other.name: at.get(other.name) or variables.typical(other, [0.5])
        for other in variables.all.values()
        if other is not dose
    }
    if (column := bound.estimator._offset) is not None and not any(
        variable.columns[column] for variable in variables.all.values()
    ):
        raise ValueError("The dose depends on the offset, which has no one value. Use predict().")

    rows, index = [], []
    for setting in grid_of(others).to_dict("records") if others else [{}]:
        for share in shares:
            x, contrast = _solve_dose(bound, dose, setting, float(bound.link.quantile(share)))
            rows.append((x, np.sqrt(contrast @ matrix @ contrast)))
            index.append((share, describe_row(setting)))
    estimate, errors = np.array(rows).T
    margin = critical_value(level, bound.estimator._wald_df()) * errors
    table = pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": errors,
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
        },
        pd.MultiIndex.from_tuples(index, names=["p", "at"]),
    )
    return table if others else table.droplevel("at")


def _dose_variable(variables: Variables, name: Any) -> Variable:
    doses = [variable for variable in variables.all.values() if variable.smooth]
    if name is None and len(doses) == 1:
        return doses[0]
    if name is not None and variables.get(name, "variable").smooth:
        return variables.all[name]
    raise ValueError(
        "An effective dose needs one continuous variable. Pass variable= as one of "
        f"{[dose.name for dose in doses]}."
    )


def _solve_dose(
    bound: Bound, dose: Variable, setting: dict[Any, Any], target: float
) -> tuple[float, Array]:
    """The dose at which ``eta`` is the target, and the contrast of its delta-method error."""
    variables, beta = bound.variables, bound.estimator._predictor

    def rows(x: Any) -> Array:
        return variables.matrix_at(pd.DataFrame(setting | {dose.name: np.atleast_1d(x)}))

    def excess(x: float) -> float:
        try:
            return float(rows(x)[0] @ beta - target)
        except ValueError:
            return np.nan

    low, high = variables.typical(dose, [0, 1])
    steps = np.diff(rows(np.linspace(low, high, 101)) @ beta)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise ValueError(
            f"The probability is not monotone in {dose.name!r}, so no single dose gives it. "
            "Use predict() on a grid of doses."
        )
    # Beyond the data, widen the bracket; shorten the stride where the pipeline is undefined.
    near, far, stride = low, high, high - low
    if abs(excess(low)) < abs(excess(high)):
        near, far, stride = high, low, -stride
    for _ in range(200):
        if excess(near) * excess(far) <= 0:
            break
        if np.isfinite(excess(far + stride)):
            near, far, stride = far, far + stride, 2 * stride
        else:
            stride /= 2
    else:
        return np.nan, np.full(bound.design.size, np.nan)
    x = optimize.brentq(excess, near, far, xtol=1e-14 * abs(far - near))
    h = 1e-5 * (min(high - low, abs(x)) or high - low)
    before, here, after = rows([x - h, x, x + h])
    return x, here @ bound.to_predictor * ((x + h) - (x - h)) / ((after - before) @ beta)
