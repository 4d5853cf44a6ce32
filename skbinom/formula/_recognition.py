"""Guessing the terms of a matrix that some other step made."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._core.data.basis import Basis
from .._core.data.design import row_blocks
from .._input.features import Features
from .._typing import Array
from ._neighbours import continues_term

type Groups = dict[str, list[int]]
# Neighbouring flags without names are one factor if chance would keep them apart this seldom.
_BY_CHANCE = 0.05
# The part of a model column's name that tells it from the others of its term.
_LABEL = re.compile(r"(?<=[\w)`])\[.*?\](?=:|$)")


def read_terms(terms: Any, names: Sequence[str]) -> Groups:
    """The user's terms by position. A column that none lists is a term of its own."""
    if not isinstance(terms, Mapping):
        raise TypeError("terms must map each term to its columns, as in {'class': ['c2', 'c3']}.")
    owners: dict[int, str] = {}
    for term, columns in terms.items():
        for column in [columns] if isinstance(columns, str | Integral) else columns:
            if column in names:
                position = names.index(column)
            elif isinstance(column, Integral) and 0 <= int(column) < len(names):
                position = int(column)
            else:
                raise ValueError(
                    f"The term {term!r} lists {column!r}, which is not a column of the model. "
                    f"Use positions, or names from {list(names[:20])}."
                )
            if owners.setdefault(position, str(term)) != str(term):
                raise ValueError(f"Column {column!r} is in two terms. List it in one only.")
    return grouped([owners.get(j, name) for j, name in enumerate(names)])


def grouped(labels: Sequence[str]) -> Groups:
    """Terms from the term of each column."""
    terms: Groups = {}
    for position, label in enumerate(labels):
        terms.setdefault(label, []).append(position)
    return terms


def one_hot_terms(features: Features, names: Sequence[str], trust_chance: bool = False) -> Groups:
    """Terms of a bare matrix, in which the dummies of a factor are recognised, even if scaled.

    They are neighbouring columns of two values whose greater values never share a row, and that
    either cover every row or have names like ``class_2`` and ``class_3``. With ``trust_chance``,
    it is enough that independent columns would hardly have missed each other.
    """
    stems = [re.sub(r"(_[^_]*|\[.*\])$", "", name) for name in names]
    labels, start = list(names), 0
    while start < len(names):
        covered, end, chance = np.zeros(features.x.shape[0], dtype=bool), start, 1.0
        while end < len(names) and not covered.all():
            marks = _indicator(features.x, end)
            if marks is None or (marks & covered).any():
                break
            chance *= (1 - covered.mean()) ** marks.sum()
            covered, end = covered | marks, end + 1
        if not (covered.all() or (trust_chance and chance < _BY_CHANCE)):
            end = next((j for j in range(start, end) if stems[j] != stems[start]), end)
        if end - start > 1:
            shared = min(stems[start:end], key=len)
            is_named = all(name.startswith(shared) for name in names[start:end])
            label = shared if is_named and shared not in labels else " + ".join(names[start:end])
            labels[start:end] = [label] * (end - start)
        start = max(end, start + 1)
    return grouped(labels)


def _indicator(x: Any, column: int) -> Array | None:
    """Where the column has its greater value, if it has two; a constant counts if it is 0 or 1."""
    only, pieces, distinct = Basis(False, np.array([column])), [], set()
    for rows in row_blocks(x):
        values = only.matrix(x[rows]).toarray()[:, 0]
        distinct |= {low := values.min(), high := values.max()}
        if len(distinct) > 2 or not ((values == low) | (values == high)).all():
            return None
        pieces.append(values)
    if len(distinct) == 1 and not distinct <= {0, 1}:
        return None
    return np.concatenate(pieces) == (max(distinct) if len(distinct) == 2 else 1)


def guess_terms(features: Features, names: Sequence[str]) -> Groups:
    """Terms from a formula's names, such as ``ns(age, 3)[1]:sex[T.m]``, and else from values."""
    is_formula = any(")[" in name or "[T." in name for name in names)
    labels = [_LABEL.sub("", name) if is_formula else name for name in names]
    for term, at in one_hot_terms(features, names, trust_chance=features.names is None).items():
        if all(labels[j] == names[j] for j in at):
            labels[at[0] : at[-1] + 1] = [term] * len(at)
    if features.names is None:
        for run in np.split(np.arange(len(names)), np.flatnonzero(~continues_term(features.x))):
            if len(run) > 1:
                labels[run[0] : run[-1] + 1] = [" + ".join(names[run[0] : run[-1] + 1])] * len(run)
    return grouped(labels)


def droppable(terms: Sequence[str]) -> list[str]:
    """The terms that no interaction contains, which are those that R's ``drop1`` drops."""
    factors = {term: set(re.split(r":(?![^()]*\))", term)) for term in terms}
    return [term for term in terms if not any(factors[term] < other for other in factors.values())]
