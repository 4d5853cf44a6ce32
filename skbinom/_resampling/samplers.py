"""Running imbalanced-learn's samplers on any table, response and weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTEN, SMOTENC
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors

from .._core.data.response import Response
from .._input.grouping import row_patterns, trial_rows
from .._input.pipelines import parameters
from .._input.tables import as_table, take_rows, to_pandas
from .._typing import Array
from .columns import Encoding
from .draws import resample_counts, works_on_counts
from .neighbours import use_tree
from .trials import Trials, labelled, sampling_weights, unweighted


def resample(
    sampler: Any, X: Any, response: Response, rng: np.random.Generator, invents: bool = True
) -> tuple[Any, Response]:
    """The rows that the sampler gives, in the same kind of table, with their labels and weights.

    It sees each trial once, whatever its sampling weight, and the weight goes with the trial.
    Unless it ``invents``, a sampler that makes up rows gives the real ones, in its balance.
    """
    if works_on_counts(sampler):
        trials = Trials.of(X, response)
        return trials.having(resample_counts(sampler, trials.table, trials.classes, rng)).labelled()
    rows, is_event = trial_rows(unweighted(response), X)
    if len(rows) != X.shape[0] or not np.array_equal(rows, np.arange(len(rows))):
        X = take_rows(X, rows)
    new, labels, kept = _fit_resample(clone(sampler, safe=False), X, response.classes[is_event])
    new_is_event = np.asarray(labels) == response.classes[1]
    if new_is_event.all() or not new_is_event.any():
        raise ValueError(f"{sampler!r} left only one class. Change its sampling_strategy.")
    if kept is None and not invents and _has_new_rows(X, new):
        shares = np.bincount(new_is_event) / np.bincount(is_event)
        own = sampling_weights(response)
        balancing = shares[is_event] * (1.0 if own is None else own[rows])
        return X, labelled(is_event > 0, balancing, response.classes).as_sampled()
    if (weights := sampling_weights(response)) is None:
        return new, labelled(new_is_event, None, response.classes)
    weights = weights[rows]
    weights = _inherited(X, is_event, weights, new, new_is_event) if kept is None else weights[kept]
    return new, labelled(new_is_event, weights, response.classes).as_sampled()


def _fit_resample(sampler: Any, X: Any, labels: Array) -> tuple[Any, Array, Array | None]:
    """The new table and labels, and the positions of its rows if the sampler only chose some."""
    if isinstance(sampler, FunctionSampler):
        is_plain = sparse.issparse(X) or isinstance(X, np.ndarray)
        new, labels = sampler.fit_resample(X if is_plain else to_pandas(X), labels)
        return as_table(new), labels, None
    restore: Callable[[Any], Any]
    if sparse.issparse(X):
        shown, restore = X.astype(float), as_table
    elif isinstance(X, np.ndarray) and X.dtype.kind == "f" and (X[:1] != np.floor(X[:1])).all():
        # The first row shows that no column holds only whole numbers.
        shown, restore = X, as_table
    elif isinstance(_first_step(sampler), SMOTENC | SMOTEN):
        encoding = Encoding(X)
        shown, restore = encoding.mixed(), encoding.from_mixed
    else:
        encoding = Encoding(X)
        shown, restore = encoding.matrix(), encoding.from_matrix
    use_tree(sampler, shown)
    new, labels = sampler.fit_resample(shown, labels)
    # RandomOverSampler with shrinkage reports the rows that it started from, not those it gives.
    if hasattr(sampler, "sample_indices_") and getattr(sampler, "shrinkage", None) is None:
        return take_rows(X, sampler.sample_indices_), labels, sampler.sample_indices_
    return restore(new), labels, None


def _first_step(sampler: Any) -> Any:
    """Of a pipeline of samplers, or of SMOTE followed by cleaning."""
    return sampler.steps[0][1] if hasattr(sampler, "steps") else getattr(sampler, "smote", sampler)


def _inherited(X: Any, is_event: Array, weights: Array, new: Any, new_is_event: Array) -> Array:
    """For each new row, the mean weight of the nearest rows that have its outcome."""
    both = _stacked(X, new)
    codes, n = 2 * row_patterns(both) + np.r_[is_event, new_is_event], len(weights)
    sizes = np.bincount(codes[:n], minlength=codes.max() + 1)
    means = np.bincount(codes[:n], weights, len(sizes)) / np.maximum(sizes, 1)
    inherited, is_invented = means[codes[n:]], sizes[codes[n:]] == 0
    for outcome in (0, 1):
        old = np.flatnonzero(is_event == outcome)
        if (invented := np.flatnonzero(is_invented & (new_is_event == outcome))).size:
            search = NearestNeighbors(n_neighbors=1).fit(both[old])
            nearest = search.kneighbors(both[n + invented], return_distance=False)[:, 0]
            inherited[invented] = means[codes[old[nearest]]]
    return inherited


def _has_new_rows(X: Any, new: Any) -> bool:
    both = _stacked(X, new) if sparse.issparse(X) else pd.concat([to_pandas(X), to_pandas(new)])
    patterns = row_patterns(both)
    return not np.isin(patterns[X.shape[0] :], patterns[: X.shape[0]]).all()


def _stacked(X: Any, new: Any) -> Any:
    """The rows of both tables as numbers."""
    if sparse.issparse(X):
        return sparse.vstack([X, new], format="csr")
    return Encoding(pd.concat([to_pandas(X), to_pandas(new)])).matrix()


def with_scaled_sizes(model: Any, classes: Array, shares: Array) -> Any:
    """A clone whose samplers suit data with these shares of each class's trials.

    A ``sampling_strategy`` that is a dict gives numbers of rows, which were meant for all the data.
    """
    model, share = clone(model, safe=False), dict(zip(classes.tolist(), shares, strict=True))
    scaled = {
        name: {label: max(round(size * share.get(label, 1)), 1) for label, size in sizes.items()}
        for name, sizes in parameters(model, "sampling_strategy").items()
        if isinstance(sizes, dict)
    }
    return model.set_params(**scaled) if scaled else model


def seeded(model: Any, rng: np.random.Generator, only_unset: bool = False) -> Any:
    """The model, or if it or any inside it takes a seed, a clone with new ones."""
    seeds = {
        name: int(rng.integers(2**31))
        for name, value in parameters(model, "random_state").items()
        if value is None or not only_unset
    }
    return clone(model).set_params(**seeds) if seeds else model
