"""Which model columns each input feeds, and which columns make up a term."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.linalg.bordered import Bordered
from .._typing import Array
from ..formula import Formula
from .preprocessing import Preprocessing

# This many rows stand for a larger table, if each column varies in enough of them.
_SAMPLE, _ENOUGH = 2000, 20
# A column that more inputs feed, as a principal component is, is a term of its own.
_LONGEST_INTERACTION = 3


def columns_fed(preprocessing: Preprocessing, rows: Array) -> dict[Any, Array]:
    """For each input that matters, the columns of the model matrix that it moves."""
    if (known := preprocessing.known_sources) is not None:
        names = (n for n in [*preprocessing.input_names, *preprocessing.joint_cuts] if n in known)
        return {name: np.array(known[name], dtype=int) + 1 for name in names}
    inputs, rows = preprocessing.inputs, _telling_rows(preprocessing, rows)
    fed = _probe(preprocessing, dict.fromkeys(inputs, rows))
    missing = inputs[list(fed)].isna().iloc[rows]
    if not missing.any(axis=None):
        return fed
    # An imputer can fill one variable in from the others, which is no effect of theirs.
    complete = {name: rows[~missing.drop(columns=[name]).any(axis=1)] for name in fed}
    return _probe(preprocessing, {name: at if at.size else rows for name, at in complete.items()})


def _telling_rows(preprocessing: Preprocessing, rows: Array) -> Array:
    if len(rows) < 2 * _SAMPLE:
        return rows
    sample = np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, replace=False))
    z = preprocessing.matrix.rows(sample).toarray()[:, 1:]
    return sample if (z != np.median(z, axis=0)).sum(axis=0).min() >= _ENOUGH else rows


def _probe(preprocessing: Preprocessing, rows_of: Mapping[Any, Array]) -> dict[Any, Array]:
    """Give every row another of an input's own values, and see which columns change."""
    fed, columns = {}, np.arange(1, preprocessing.matrix.shape[1])
    size = np.abs(preprocessing.extremes).max(axis=0)[1:]
    for name, rows in rows_of.items():
        codes, values = pd.factorize(preprocessing.inputs[name], use_na_sentinel=False)
        others = np.asarray(values)[(codes[rows] + len(values) // 2) % len(values)]
        before = Bordered(preprocessing.matrix.rows(rows), False, columns)
        after = preprocessing.changed(rows, {name: others}, columns)
        # Sums with random weights compare the columns in any storage, and cannot cancel.
        weights = np.random.default_rng(0).uniform(1, 2, len(rows))
        gap = np.abs(after.project(weights) - before.project(weights))
        if (moved := ~(gap <= 1e-14 * size * len(rows))).any():
            fed[name] = columns[moved]
    return fed


def nested(step: Any) -> Iterator[Any]:
    """A fitted transformer and all those inside it."""
    yield step
    for attribute in ("steps", "transformers_", "transformer_list"):
        for entry in vars(step).get(attribute, ()) if hasattr(step, "__dict__") else ():
            yield from nested(entry[1])


def formula_terms(preprocessing: Preprocessing) -> list[str | None]:
    """The term of each column that a `Formula` among the steps made."""
    steps = (inner for step in preprocessing.steps for inner in nested(step))
    term_of = {
        name: term
        for step in steps
        if isinstance(step, Formula)
        for term, names in step.terms_.items()
        for name in names
    }

    def find(name: str) -> str | None:
        # A ColumnTransformer puts its own name first.
        endings = (name.split("__", start)[-1] for start in range(name.count("__") + 1))
        return next((term_of[ending] for ending in endings if ending in term_of), None)

    return [find(name) for name in preprocessing.names]


def input_terms(names: list[str], fed: Mapping[Any, Array]) -> list[str]:
    """The term of each column, named after the inputs that feed it."""
    sources: list[list[str]] = [[] for _ in names]
    for source, columns in fed.items():
        for column in columns:
            sources[column - 1].append(str(source))
    return [
        ":".join(own) if 0 < len(own) <= _LONGEST_INTERACTION else name
        for name, own in zip(names, sources, strict=True)
    ]
