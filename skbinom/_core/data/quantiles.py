"""The usual linear (type 7) quantiles of values that are each repeated by a weight."""

from typing import Any

import numpy as np

from ..._typing import Array


def quantile_brackets(
    ordered: Array, weights: Array | None, numerators: Array, denominator: int
) -> tuple[Array, Array, Array]:
    """The values on each side of each quantile, and how far it lies from the lower to the upper.

    With whole numerators and weights the position is exact, so that rounding cannot move a
    quantile off the value it should coincide with.
    """
    # Weights that average under one cannot be counts, and are taken as relative.
    ends = None if weights is None else np.cumsum(weights) / min(1.0, weights.mean())
    total = len(ordered) if ends is None else round(ends[-1], 6)
    whole, remainder = np.divmod((total - 1) * numerators, denominator)
    ranks = np.stack([whole, whole + 1])
    rows = ranks.astype(np.intp) if ends is None else np.searchsorted(ends, ranks + 1e-6, "right")
    below, above = ordered[np.minimum(rows, len(ordered) - 1)]
    return below, above, remainder / denominator


def weighted_quantiles(values: Array, weights: Array, shares: Any) -> Array:
    order = np.argsort(values)
    below, above, fraction = quantile_brackets(values[order], weights[order], np.asarray(shares), 1)
    return below + fraction * (above - below)
