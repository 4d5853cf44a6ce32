"""The Hosmer-Lemeshow test of calibration."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from .._core.data.quantiles import quantile_brackets
from .._input.parameters import check_count, check_flag
from .._typing import Array
from ._scored import EDGE, Scored, read_scored


@dataclass(frozen=True)
class HosmerLemeshow:
    """The result of `hosmer_lemeshow`.

    Attributes
    ----------
    statistic : float
    df : int
    p_value : float
        NaN with fewer than one degree of freedom.
    table : DataFrame
        A row for each group: its breaks ``lower`` and ``upper``, its ``size`` in trials, and
        the ``observed`` and ``expected`` numbers of events. With sampling weights, their
        ``design_effect`` multiplies the group's variance.
    """

    statistic: float
    df: int
    p_value: float
    table: pd.DataFrame


class Groups(NamedTuple):
    lower: Array
    upper: Array
    size: Array
    observed: Array
    expected: Array
    design_effect: Array | float = 1.0
    """The factor by which sampling weights raise each group's variance."""

    def statistic(self) -> float:
        mean = self.expected / self.size
        variance = self.design_effect * self.size * np.maximum(mean * (1 - mean), EDGE)
        return float(((self.observed - self.expected) ** 2 / variance).sum())


def risk_groups(scored: Scored, n_groups: int) -> Groups:
    """Groups cut at the type 7 quantiles over trials, closed on the right; ties stay together."""
    scored = scored.ordered()
    p, trials = scored.p, None if scored.single else scored.trials
    below, above, fraction = quantile_brackets(p, trials, np.arange(n_groups + 1), n_groups)
    breaks = below + fraction * (above - below)
    breaks[-1] = below[-1] = p[-1]

    # A group ends at the last probability not above its break; the first break ends none.
    stops = np.searchsorted(p, below, side="right")
    closes = (breaks > breaks[0]) | (np.arange(n_groups + 1) == n_groups)
    stops, first = np.unique(stops[closes], return_index=True)
    upper, starts = breaks[closes][first], np.concatenate([[0], stops[:-1]])
    size = 1.0 * (stops - starts) if trials is None else np.add.reduceat(trials, starts)
    observed = np.add.reduceat(scored.stored_successes, starts, dtype=float)
    expected = np.add.reduceat(p if trials is None else trials * p, starts)
    groups = Groups(np.concatenate([breaks[:1], upper[:-1]]), upper, size, observed, expected)
    if (weights := scored.sampling_weights) is None or not 0 < observed.sum() < size.sum():
        return groups
    return groups._replace(design_effect=_design_effects(scored, weights, groups, starts))


def _design_effects(scored: Scored, weights: Array, groups: Groups, starts: Array) -> Array:
    """The typical weight in each group's variance, as in Rao and Scott's (1981) correction.

    Weights may depend on the outcome, as in a case-control study, and a group may have no event
    to show by how much. They are taken as a factor for the group times one for the outcome.
    """
    of_event, of_other = (weights @ c / c.sum() for c in (scored.successes, scored.failures))
    usual = of_event * groups.observed + of_other * (groups.size - groups.observed)
    of_group = np.add.reduceat(weights * scored.trials, starts) / usual
    risk = groups.expected / groups.size
    return of_group * ((1 - risk) * of_event + risk * of_other)


def hosmer_lemeshow(
    y: Any,
    proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    weight_type: str = "auto",
    n_groups: int = 10,
    held_out: bool = False,
) -> HosmerLemeshow:
    """Observed against expected events in groups of similar risk.

    Groups follow R's ``ResourceSelection::hoslem.test``, counting trials and weights. Ties are
    never split, so there can be fewer than ``n_groups``. The test measures calibration alone,
    and a constant prediction passes it: do not choose a model by it.

    Parameters
    ----------
    y, proba, sample_weight, pos_label, weight_type
        As in `calibration`.
    n_groups : int, default=10
    held_out : bool, default=False
        Whether the model was fitted to other data. The degrees of freedom are then the number
        of groups, rather than two fewer.

    Returns
    -------
    HosmerLemeshow

    Examples
    --------
    >>> from skbinom import counts
    >>> test = hosmer_lemeshow(counts([1, 6], trials=10), [0.2, 0.5], n_groups=2, held_out=True)
    >>> round(test.statistic, 3), test.df
    (1.025, 2)
    """
    scored = read_scored(y, proba, sample_weight, pos_label, None, weight_type)
    return chi_squared_test(scored, n_groups, held_out)


def chi_squared_test(scored: Scored, n_groups: int, held_out: bool) -> HosmerLemeshow:
    check_count("n_groups", n_groups, 2)
    check_flag("held_out", held_out)
    groups = risk_groups(scored, n_groups)
    statistic, df = groups.statistic(), len(groups.size) - (0 if held_out else 2)
    p_value = float(special.chdtrc(df, statistic)) if df >= 1 else np.nan
    columns = groups._asdict()
    if scored.sampling_weights is None:
        del columns["design_effect"]
    table = pd.DataFrame(columns).rename_axis(columns=scored.heading)
    return HosmerLemeshow(statistic, df, p_value, table)
