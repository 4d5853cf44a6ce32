"""Linear programs over the cone of directions ``d`` with ``rows @ d >= 0``."""

import numpy as np
from scipy import linalg, optimize, sparse

from ..._typing import Array

# Rows have length 1, and a product below this counts as a tie.
TIE = 1e-10


def unit_rows(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _solve(cost: Array, rows: object, bounds: optimize.Bounds) -> Array:
    result = optimize.milp(cost, constraints=optimize.LinearConstraint(rows, lb=0), bounds=bounds)
    if result.x is None:
        raise ArithmeticError(
            f"The linear program that decides separation failed ({result.message}). "
            "Remove nearly dependent columns, or fit with alpha > 0."
        )
    return result.x


def _stretch(rows: Array) -> Array:
    """Coordinates in which the rows spread evenly over the directions that they span."""
    _, values, vectors = linalg.svd(rows, full_matrices=len(rows) < rows.shape[1])
    scale = np.ones(rows.shape[1])
    spanned = np.flatnonzero(values > TIE * values[0])
    scale[spanned] = values[0] / values[spanned]
    return vectors.T * scale


def interior(rows: Array) -> tuple[Array, Array]:
    """A direction that is positive on as many rows as any is, and the span of all directions.

    The span is an orthonormal basis, with no columns if only ``d = 0`` is in the cone.
    """
    n_rows, size = rows.shape
    coordinates = _stretch(rows)
    for _ in range(4):
        # Maximise the sum of t over 0 <= t <= min(1, rows @ d); every t is then 0 or 1.
        scaled = unit_rows(rows @ coordinates)
        solution = _solve(
            np.r_[np.zeros(size), -np.ones(n_rows)],
            sparse.hstack([sparse.csr_array(scaled), -sparse.eye_array(n_rows)]),
            optimize.Bounds(
                np.r_[np.full(size, -1e6), np.zeros(n_rows)],
                np.r_[np.full(size, 1e6), np.ones(n_rows)],
            ),
        )
        tied = solution[size:] < 1e-3
        direction = coordinates @ solution[:size]
        if not tied.any():
            return direction, np.eye(size)
        span = linalg.null_space(rows[tied], rcond=TIE / np.sqrt(tied.sum()))
        # The solver's tolerance is 1e-7. If the ties it found are only that close, magnify
        # the directions in which they differ and ask again.
        values = linalg.svdvals(scaled[tied])[: size - span.shape[1]]
        if values.min() > 1e-4:
            break
        coordinates = coordinates @ _stretch(scaled[tied])
    return span @ (span.T @ direction), span


def extreme(rows: Array, objective: Array) -> Array:
    """The direction in the unit cube that goes furthest along the objective."""
    coordinates = _stretch(rows)
    cost = -objective @ coordinates
    solution = _solve(
        cost / np.abs(cost).max(), unit_rows(rows @ coordinates), optimize.Bounds(-1, 1)
    )
    gain = -cost @ solution / np.abs(cost).max()
    return coordinates @ solution * (gain > 1e-7)
