"""Separation, as users ask about it and are told of it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._core.fitting.problem import prepare
from .._core.separation.verdict import Separation, find_separation, separating_columns
from .._core.threads import numerics
from .._input.parameters import check_flag
from .._typing import Array
from ..formula._terms import Terms
from ..links import Link, get_link
from .training import INTERCEPT, TrainingOutline, read_training

_MOST_NAMED = 8


@dataclass(frozen=True)
class SeparationResult:
    """The answer of `detect_separation`. It is true if the data are separated.

    Attributes
    ----------
    separated : bool
        Whether the maximum likelihood estimate fails to exist.
    kind : {"none", "quasi-complete", "complete"}
        Complete separation predicts every row perfectly.
    direction : ndarray of int
        For each parameter, intercept first: -1 or 1 if it goes to that infinity, and 0 if it
        has a finite limit or is aliased.
    either_sign : ndarray of bool
        Parameters for which the opposite direction would serve as well.
    names : list of str
    """

    separated: bool
    kind: Literal["none", "quasi-complete", "complete"]
    direction: Array
    either_sign: Array
    names: list[str]

    def __bool__(self) -> bool:
        return self.separated


def detect_separation(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    link: str | Link = "logit",
    formula: str | None = None,
) -> SeparationResult:
    """Whether the maximum likelihood estimate exists: R's ``detectseparation``.

    Parameters
    ----------
    X, y, sample_weight
        As for `BinomialGLMClassifier.fit`.
    fit_intercept : bool, default=True
    link : str or Link, default="logit"
        The answer is the same for every unbounded link.
    formula : str, optional
        The model's terms. By default every column is one.

    Returns
    -------
    SeparationResult
        It is true if the data are separated.

    Examples
    --------
    >>> result = detect_separation([[1], [2], [2], [3]], [0, 0, 1, 1])
    >>> result.kind, result.direction
    ('quasi-complete', array([-1,  1]))
    """
    check_flag("fit_intercept", fit_intercept)
    with numerics():
        training = read_training(X, y, sample_weight, fit_intercept=fit_intercept, formula=formula)
        problem, aliasing = prepare(training.design)
        names = training.labels(training.design.basis.positions)
        direction, either = np.zeros(len(names), dtype=int), np.zeros(len(names), dtype=bool)
        separation = find_separation(problem, get_link(link))
        if separation is None:
            return SeparationResult(False, "none", direction, either, names)
        direction[aliasing.kept], either[aliasing.kept] = separation.signs()
        if separation.cone.is_complete():
            return SeparationResult(True, "complete", direction, either, names)
        return SeparationResult(True, "quasi-complete", direction, either, names)


def describe_separation(separation: Separation, training: TrainingOutline) -> str:
    """A sentence that names what separates the data."""
    if names := _separating_alone(separation, training):
        more = len(names) - _MOST_NAMED
        cause = ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
    else:
        positions = separation.culprits if separation.found is None else separation.jointly()
        names = _term_names(training.terms, positions[positions > 0] - 1) or [INTERCEPT]
        listed = ", ".join(names) if len(names) <= _MOST_NAMED else "many columns"
        cause = listed if len(names) == 1 else f"a combination of {listed}"
    return (
        f"The data are separated by {cause}: some rows are predicted perfectly, so no maximum "
        "likelihood estimate exists."
    )


def _term_names(terms: Terms, columns: Array) -> list[str]:
    if terms.is_plain:
        return [terms.names[j] for j in columns]
    return [term.name for term in terms.terms if np.isin(term.columns, columns).any()]


def _separating_alone(separation: Separation, training: TrainingOutline) -> list[str]:
    """The columns and levels that do it by themselves, reference levels among them."""
    terms, link, culprits = training.terms, separation.link, separation.culprits
    if terms.is_plain:
        return training.labels(culprits[culprits > 0]) if separation.found is None else []
    whole, (design, *_) = training.uncoded
    # A penalty or a bound holds back the columns that the problem lacks.
    free = (separation.problem.whole or separation.problem).design.basis.columns
    widths = [len(term.columns) for term in whole.terms]
    has_free = [np.isin(term.columns, free).any() for term in terms.terms]
    is_free = np.repeat(np.array(has_free, dtype=bool), widths)
    is_pure = np.zeros(whole.width + 1, dtype=bool)
    is_pure[design.basis.positions] = (design.outcome_sums == 0).any(axis=0)
    # One level of two parts the outcomes whenever the other does.
    is_named = is_free & (is_pure[1:] | ~whole.is_level)
    columns = [j - 1 for j in separating_columns(design, link) if j and is_named[j - 1]]
    own = {name.replace("[T.", "["): name for name in terms.names}
    return [own.get(whole.names[j], whole.names[j]) for j in columns]
