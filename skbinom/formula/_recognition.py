"""Terms: the groups of model columns that are tested and dropped together."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from .._core.data.basis import Basis
from .._core.data.design import row_blocks
from .._input.features import Features
from .._typing import Array

Groups: TypeAlias = dict[str, list[int]]
Terms = Groups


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


def one_hot_terms(features: Features, names: Sequence[str]) -> Groups:
    """Terms of a bare matrix, in which the dummies of a factor are recognised.

    They are neighbouring 0/1 columns that never share a row, and that either cover every row
    or have names like ``class_2`` and ``class_3``.
    """
    stems = [re.sub(r"(_[^_]*|\[.*\])$", "", name) for name in names]
    labels, start = list(names), 0
    while start < len(names):
        covered, end = np.zeros(features.x.shape[0], dtype=bool), start
        while end < len(names) and not covered.all():
            marks = _indicator(features.x, end)
            if marks is None or (marks & covered).any():
                break
            covered, end = covered | marks, end + 1
        if not covered.all():
            end = next((j for j in range(start, end) if stems[j] != stems[start]), end)
        if end - start > 1:
            shared = min(stems[start:end], key=len)
            is_named = all(name.startswith(shared) for name in names[start:end])
            label = shared if is_named and shared not in labels else " + ".join(names[start:end])
            labels[start:end] = [label] * (end - start)
        start = max(end, start + 1)
    return grouped(labels)


def _indicator(x: Any, column: int) -> Array | None:
    """The column as booleans, if it holds only 0 and 1."""
    only, marks = Basis(False, np.array([column])), []
    for rows in row_blocks(x):
        values = only.matrix(x[rows]).toarray()[:, 0]
        if not ((values == 0) | (values == 1)).all():
            return None
        marks.append(values == 1)
    return np.concatenate(marks)


def droppable(terms: Sequence[str]) -> list[str]:
    """The terms that no interaction contains, which are those that R's ``drop1`` drops."""
    factors = {term: set(re.split(r":(?![^()]*\))", term)) for term in terms}
    return [term for term in terms if not any(factors[term] < other for other in factors.values())]
