"""P-values that allow for the number of comparisons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from .._input.parameters import check_choice
from .._typing import Array
from .labels import Label

ADJUSTMENTS = {
    "holm": "Holm",
    "bonferroni": "Bonferroni",
    "fdr": "Benjamini-Hochberg",
    "tukey": "Tukey",
}


def adjusted(p: Array, labels: Sequence[Label], adjust: str, pairwise: bool, df: Any) -> Array:
    """A family is the pairs of one variable in one place, as in emmeans, or else all rows."""
    check_choice("adjust", adjust, (None, *ADJUSTMENTS))
    if adjust == "tukey" and not pairwise:
        raise ValueError("Tukey's method is for all pairs. Pass pairwise=True, or adjust='holm'.")
    families: dict[Any, list[int]] = {}
    for row in np.flatnonzero(~np.isnan(p)).tolist():
        key = (labels[row].variable, labels[row].place) if pairwise else None
        families.setdefault(key, []).append(row)
    result, df = p.copy(), np.broadcast_to(df, len(p))
    for rows in families.values():
        if adjust == "tukey":
            n_levels = len({band for row in rows for band in labels[row].bands or ()})
            result[rows] = _tukey(p[rows], n_levels, df[rows]) if n_levels > 2 else p[rows]
        elif adjust == "fdr":
            result[rows] = stats.false_discovery_control(p[rows])
        else:
            result[rows] = _holm(p[rows]) if adjust == "holm" else p[rows] * len(rows)
    return np.minimum(result, 1.0)


def _holm(p: Array) -> Array:
    order, result = np.argsort(p), np.empty(len(p))
    result[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return result


def _tukey(p: Array, n_levels: int, df: Array) -> Array:
    tail = stats.studentized_range.sf(np.sqrt(2) * stats.t.isf(p / 2, df), n_levels, df)
    # The range's tail is a quadrature with no digits below 1e-12, where these bounds are tight.
    return np.clip(tail, p, p * n_levels * (n_levels - 1) / 2)
