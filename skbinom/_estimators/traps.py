"""Fits that succeed, and yet would mislead without a word."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._report.summary import listed
from ..exceptions import SmallSetsWarning
from ..links import Link
from .notes import standardisation_advice
from .training import TrainingOutline

# With a coefficient for each set of n trials, the others are too large by about 1 / (n - 1). A set
# counts as small up to the first number, and it takes so many sets to tell a design from chance.
_SMALL_SET, _FEWEST_SETS = 10, 10
# Bias reduction leaves a fifth too much in pairs, and next to nothing in sets of five.
_SMALL_REDUCED_SET = 3


def on_the_boundary(link: Link, has_profile: bool) -> str:
    profile = " The coefficients have profile intervals, in skbinom.analyze." * has_profile
    return (
        f"The maximum lies on the boundary of the {link.name} link, where a fitted probability is "
        "0 or 1, so there are no standard errors or Wald intervals."
        f"{profile}{standardisation_advice(link)}"
    )


def warn_of_small_sets(training: TrainingOutline, fitted: dict[str, Any]) -> None:
    """The warning also goes into the fit's record, for its summary."""
    record = fitted["record_"]
    is_reduced = record.method in ("jeffreys", "mean", "median")
    if not record.shrunk and (caution := _small_sets(training, is_reduced)):
        fitted["record_"] = replace(record, caution=caution)
        warnings.warn(caution, SmallSetsWarning, stacklevel=3)


def _small_sets(training: TrainingOutline, is_reduced: bool) -> str | None:
    """What to say if most trials that bear on the other coefficients are in small sets that each
    have a coefficient of their own: the problem of Neyman and Scott (1948)."""
    design, terms = training.design, training.terms
    if design.size <= _FEWEST_SETS or training.response.sampling:
        return None
    if not terms.is_plain and any(
        len(term.columns) >= _FEWEST_SETS - 1 and not all(p.is_level for p in term.products)
        for term in terms.terms
    ):
        terms, (design, *_) = training.uncoded
    (sums, squares), most = design.moment_sums, _SMALL_REDUCED_SET if is_reduced else _SMALL_SET
    if np.count_nonzero(is_small := (sums == squares) & (sums <= most)) < _FEWEST_SETS - 1:
        return None
    # A set with one outcome says nothing of the other coefficients.
    has_both = design.outcome_sums.min(axis=0) > 0.0
    if np.count_nonzero(is_small & has_both) < _FEWEST_SETS - 1:
        return None
    small = np.flatnonzero(is_small & (sums > 0) & (design.basis.positions > 0))
    columns = design.basis.positions[small] - 1
    for name, own in (
        [(None, columns)]
        if terms.is_plain
        else [(t.name, t.columns) for t in terms.terms if t.columns]
    ):
        sets = small[(own[0] <= columns) & (columns <= own[-1])]
        used, idle = sums[sets[has_both[sets]]], sums[sets[~has_both[sets]]]
        has_others = design.size - design.basis.intercept > len(own)
        if len(used) < _FEWEST_SETS - 1 or not has_others:
            continue
        if 2 * used.sum() >= sum(design.totals) - idle.sum():
            which = name or listed([terms.names[j] for j in columns[:3]]) + " and the like"
            excess = "about a fifth" if is_reduced else "a factor of two"
            return (
                f"There is a coefficient for each of many small sets of trials, in {which}, with "
                f"{used.mean():.1f} to a set. That makes the other coefficients too large, by "
                f"{excess} for pairs, however many sets there are. Matched sets need the "
                "conditional likelihood; for repeated measures, give BinomialMixedClassifier a "
                "random term."
            )
    return None
