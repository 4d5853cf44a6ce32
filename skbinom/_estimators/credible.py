"""Summaries of posterior draws."""

import numpy as np

from .._input.parameters import check_number
from .._typing import Array

CREDIBLE_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")


def credible_values(draws: Array, level: float) -> Array:
    """The mean, standard deviation and equal-tailed interval of each column of draws."""
    check_number("level", level, 0, 1, closed=False)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.array([draws.mean(axis=0), draws.std(axis=0, ddof=1), low, high])


def credible_columns(draws: Array, level: float) -> dict[str, Array]:
    return dict(zip(CREDIBLE_COLUMNS, credible_values(draws, level), strict=True))


def effect_columns(draws: Array, level: float, are_logs: bool = False) -> dict[str, Array]:
    """With the probability of a positive effect. Logs are summarised as ratios.

    A ratio's posterior is skewed, so its estimate is the median.
    """
    columns = credible_columns(values := np.exp(draws) if are_logs else draws, level)
    if are_logs:
        columns["estimate"] = np.median(values, axis=0)
    is_known = ~np.isnan(draws).any(axis=0)
    return columns | {"p_positive": np.where(is_known, (draws > 0).mean(axis=0), np.nan)}
