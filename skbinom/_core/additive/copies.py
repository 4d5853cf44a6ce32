"""How much equal rows say: copies agree more than independent trials would."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from ..._typing import Array
from ..model.family import Rows
from .data import Data

# Equal rows are copies if chance would have given both outcomes to so many groups of them, and
# under this share of those have both.
_EXPECTED_MIXED, _MIXED_SHARE = 8, 0.1
# Nor may rows be equal by chance: each is expected to have fewer twins than this, or a number
# with so many values tells most of them apart.
_TWINS, _MANY_VALUES = 0.1, 50
# Chance makes so many counts all even once in a million tables.
_MANY_COUNTS = 20
# A few large groups of equal rows, such as rows of zeros, must not discount all the others.
_USUAL_SHARE = 0.98
# Counts are taken as binomial unless a test at this level rejects that.
_LEVEL = 1e-3
# The dispersion is halved at so many degrees of freedom, and 1 under so many. In a small table a
# missing term looks like overdispersion too, and the search must be able to find it.
_FEW_DF, _FEWEST_DF = 10, 3


def are_copies(data: Data, columns: Iterable[Array]) -> bool:
    """Whether equal rows are copies of one observation, as after upsampling or a bootstrap."""
    is_repeated, n_rows = data.repeats > 1, len(data.repeats)
    rate, repeats = data.successes.sum() / data.trials.sum(), data.repeats[is_repeated]
    expected = np.sum(1 - rate**repeats - (1 - rate) ** repeats)
    mixed = np.count_nonzero(data.successes * data.failures)
    if expected < _EXPECTED_MIXED or mixed > _MIXED_SHARE * expected:
        return False
    twins = float(n_rows)
    for column in columns:
        shares = np.unique(column, return_counts=True)[1] / n_rows
        twins *= float(shares @ shares)
        if twins < _TWINS or (
            column.dtype == float and len(shares) > max(n_rows / 2, _MANY_VALUES)
        ):
            return True
    return False


def common_weight(counts: Array) -> int:
    """A number that divides all the counts, which chance would not give: a weight on every row."""
    if np.count_nonzero(counts) < _MANY_COUNTS or (counts != counts.round()).any():
        return 1
    return int(np.gcd.reduce(counts.astype(np.int64)))


def copies_per_row(counts: Array) -> float:
    """Kish's (1965) design effect for the counts of one outcome, if each row is observed once."""
    if not len(counts := counts[counts > 0]):
        return 1.0
    counts = np.minimum(counts, np.quantile(counts, _USUAL_SHARE))
    return float(counts @ counts / counts.sum())


def dispersion(rows: Rows, edf: float, scale: float = 1.0) -> float:
    """The variance of the counts over the binomial's, from rows whose counts were ``scale``d down.

    Pearson's statistic divides each squared residual by its variance, which lets one surprise in
    a tail rule it. This one adds the mean variance to each divisor.
    """
    variances, left = rows.information, 1 - edf / len(rows.eta)
    weights = 1 / (variances + variances.mean())
    expected = variances * weights
    df = left * expected.sum() ** 2 / (expected @ expected)
    ratio = scale * (rows.score**2 @ weights) / (left * expected.sum())
    if not (df > _FEWEST_DF and ratio * df > special.chdtri(df, _LEVEL)):
        return 1.0
    return max(float(ratio * df / (df + _FEW_DF)), 1.0)
