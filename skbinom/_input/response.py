"""The one parser of ``y``: labels, proportions with trials, or counts."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .._core.data.response import Response, ResponseTotals
from .._typing import Array
from .dask.partitions import is_dask, lazy_table, refuse_dask
from .level_order import warn_of_level_order
from .parameters import check_choice
from .vectors import as_array, as_floats, read_amounts, where

_COUNT_NAMES = ["successes", "failures"]
WEIGHT_TYPES = ("auto", "frequency", "sampling")


def counts(successes: Any, *, trials: Any = None, failures: Any = None) -> pd.DataFrame:
    """A grouped response: R's ``cbind(successes, failures)``.

    The trials travel with ``y`` through pipelines, searches and skbinom's scorers.
    ``HalvingGridSearchCV`` needs its ``min_resources`` given as a number of rows.

    Parameters
    ----------
    successes : array-like of shape (n_rows,)
        Events in each row.
    trials, failures : array-like of shape (n_rows,) or a number
        Give exactly one. Rows are matched by position, never by index.

    Returns
    -------
    DataFrame
        Columns ``successes`` and ``failures``; the names are what marks it as counts. Where no
        count is over 1, ``failures`` comes first: scikit-learn's log loss takes such a table for
        indicators of the classes 0 and 1.

    Examples
    --------
    >>> counts([5, 1], trials=6)
       successes  failures
    0          5         1
    1          1         5
    """
    if (trials is None) == (failures is None):
        raise TypeError(
            "counts needs exactly one of trials= and failures=, as in counts(killed, trials=total)."
        )
    if is_dask(successes):
        return lazy_table(_count_table, _COUNT_NAMES, successes, trials=trials, failures=failures)
    table = _count_table(successes, trials, failures)
    return table if table.to_numpy().max(initial=0) > 1 else table.iloc[:, ::-1]


def _count_table(successes: Any, trials: Any, failures: Any) -> pd.DataFrame:
    events = read_amounts(successes, "successes")
    if trials is None:
        others = read_amounts(failures, "failures", len(events))
    else:
        others = read_amounts(trials, "trials", len(events)) - events
        if (bad := others < 0).any():
            raise ValueError(
                f"Successes exceed trials {where(bad)}. "
                "If your second count is failures, pass it as failures=."
            )
    table = np.column_stack([events, others])
    if (table == np.floor(table)).all() and table.max(initial=0) < 2**53:
        table = table.astype(np.int64)
    index = successes.index if isinstance(successes, pd.Series) else None
    return pd.DataFrame(table, index=index, columns=_COUNT_NAMES)


def is_counts(y: Any) -> bool:
    return hasattr(y, "columns") and sorted(map(str, y.columns), reverse=True) == _COUNT_NAMES


def read_response(
    y: Any,
    sample_weight: Any = None,
    *,
    classes: Array | None = None,
    pos_label: Any = None,
    weight_type: str = "frequency",
) -> Response:
    """Successes and failures by row.

    The event among labels is ``pos_label``, or else the later of ``classes``, or else the later
    label in sorted order. One label alone is accepted where its meaning is clear.

    ``weight_type="auto"`` takes whole numbers for frequencies, which `weight_guess` may overrule,
    and any others for sampling weights; with proportions it takes them for the trials.
    """
    check_choice("weight_type", weight_type, WEIGHT_TYPES)
    response = read_rows(y, sample_weight, classes, pos_label)
    check_trials(response.totals)
    weights = response.frequency
    if weight_type == "sampling":
        if response.form == "proportions":
            response = replace(response, frequency=response.trials)
        return response.as_sampled()
    if weight_type == "auto" and weights is not None and not is_whole(weights).all():
        return response.as_sampled()
    return response


def is_whole(values: Array, precision: float = np.finfo(float).eps) -> Array:
    """Which of the non-negative values are whole numbers, give or take rounding."""
    return np.abs(values - np.rint(values)) <= 4 * precision * values


def check_trials(totals: tuple[float, float]) -> None:
    if not sum(totals) > 0:
        raise ValueError("Every row has zero weight or zero trials. Pass at least one trial.")


def read_rows(
    y: Any, sample_weight: Any, classes: Array | None, pos_label: Any, proportions: bool = False
) -> Response:
    """`read_response` for some of the rows, whose form may be known from the others."""
    refuse_dask(y, "y")
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    values = None if is_counts(y) else _one_column(y)
    length = len(y if values is None else values)
    if not length:
        raise ValueError("y is empty: found 0 sample(s). Pass at least one row.")
    weights = (
        None if sample_weight is None else read_amounts(sample_weight, "sample_weight", length)
    )

    if values is None:
        successes, failures = (read_amounts(y[name], name) for name in _COUNT_NAMES)
        if weights is not None:
            successes, failures = successes * weights, failures * weights
        response = Response(successes, failures, weights, np.arange(2), "counts")
    elif proportions:
        response = _from_proportions(
            values if values.dtype.kind == "f" else as_floats(values, "y"), weights
        )
    else:
        response = _from_column(values, weights, classes, pos_label)
    if response.form != "labels" and pos_label is not None and pos_label != 1:
        raise ValueError(
            f"pos_label={pos_label!r} has no meaning for {response.form}, where the event is a "
            "success. Leave it out, or swap successes and failures."
        )
    return response


def read_training_response(
    y: Any, sample_weight: Any, n_rows: int, weight_type: str = "frequency"
) -> Response:
    """The response of a fit, which has a row for each of ``X`` and, if labels, both of them."""
    response = read_response(y, sample_weight, classes=np.empty(0), weight_type=weight_type)
    check_length(response, n_rows, "X")
    check_both_labels(response)
    if response.form == "labels" and not isinstance(y, np.ndarray):
        warn_of_level_order(y, response.classes.tolist())
    return response


def check_both_labels(response: ResponseTotals) -> None:
    if response.form == "labels" and not all(response.totals):
        only = response.classes.tolist()[-1 if response.totals[0] else 0]
        raise ValueError(
            f"y has only one class, {only!r}, in the rows that have weight; a fit needs two. For "
            "trials without any event, pass skbinom.counts(successes, trials=...)."
        )


def check_length(response: Response, n_rows: int, other: str) -> None:
    if len(response) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {other} has {n_rows} rows and y has "
            f"{len(response)}. Pass one response for each row."
        )


def _one_column(y: Any) -> Array:
    if sparse.issparse(y):
        raise TypeError("y is sparse. Pass y.toarray().ravel().")
    values = as_array(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would turn a NaN among strings into the label "nan".
        values = values if all(isinstance(v, str) for v in y) else np.asarray(y, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
            stacklevel=5,
        )
        return values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"y has shape {values.shape}; y should be a 1d array. Two bare columns are ambiguous: "
            "write skbinom.counts(successes, trials=...) or skbinom.counts(successes, "
            "failures=...). scikit-learn's cross_val_predict turns counts into such an array of "
            "ranks; use skbinom.model_selection.out_of_fold_proba instead."
        )
    return values


def _from_column(
    values: Array, weights: Array | None, classes: Array | None, pos_label: Any
) -> Response:
    if values.dtype.kind == "O":
        if pd.api.types.infer_dtype(values) in ("floating", "mixed-integer-float", "decimal"):
            values = as_floats(values, "y")
        elif (missing := pd.isna(values)).any():
            raise _missing(missing)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass labels, proportions or counts as y.")
    labels = _distinct(values)
    if values.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.floor(labels))).all():
        return _from_proportions(values, weights)
    events = values == event_label(labels, classes, pos_label)
    if weights is None:
        return Response(events.view(np.uint8), (~events).view(np.uint8), None, labels, "labels")
    successes = events * weights
    return Response(successes, weights - successes, weights, labels, "labels")


def _distinct(values: Array) -> Array:
    """The sorted distinct values; sorting all of them would cost more than a fit's step."""
    if values.dtype.kind in "biuf":
        low, high = values[values.argmin()], values[values.argmax()]
        if low == high:
            return values[:1].copy()
        if np.count_nonzero(values == low) + np.count_nonzero(values == high) == len(values):
            return np.array([low, high])
    if values.dtype.kind != "O":
        return np.unique(values)
    distinct = pd.unique(values)
    if pd.api.types.infer_dtype(distinct) not in ("string", "boolean", "integer", "bytes"):
        raise ValueError(
            f"Unknown label type: y holds {_listed(distinct)}. Make the labels all strings, "
            "all integers or all booleans."
        )
    return np.sort(distinct) if isinstance(distinct[0], str) else np.array(sorted(distinct))


def event_label(labels: Array, classes: Array | None, pos_label: Any) -> Any:
    """Which of the distinct labels, or of the ``classes``, is the event."""
    if len(labels) > 2:
        raise ValueError(
            f"Only binary classification is supported, and y has {len(labels)} labels: "
            f"{_listed(labels)}. For numbers of successes, pass skbinom.counts(successes, "
            "trials=...); for several classes, use scikit-learn's OneVsRestClassifier."
        )
    present = labels.tolist()
    if pos_label is not None:
        if len(present) == 2 and pos_label not in present:
            raise ValueError(f"pos_label={pos_label!r} is not in y. Use one of {present}.")
        return pos_label
    if classes is not None and len(classes):
        if not set(present) <= set(classes.tolist()):
            raise ValueError(
                f"y has the labels {present}, but the model was fitted on {classes.tolist()}. "
                "Code the labels as they were in training."
            )
        return classes[-1]
    if len(present) == 2 or classes is not None:
        return labels[-1]
    if present[0] in (-1, 0, 1):
        return 1
    raise ValueError(f"y has the one label {present[0]!r}. Name the event with pos_label=.")


def _from_proportions(values: Array, trials: Array | None) -> Response:
    precision = np.finfo(values.dtype).eps
    # 0 / 0 is the natural proportion of a row with no trials.
    values = values.astype(float) if trials is None else np.where(trials > 0, values, 0.0)
    if (missing := ~np.isfinite(values)).any():
        raise _missing(missing)
    if (outside := (values < 0) | (values > 1)).any():
        raise ValueError(
            f"Unknown label type: y is continuous, and outside [0, 1] {where(outside)}. Pass two "
            "labels, or skbinom.counts(successes, trials=...)."
        )
    if trials is None:
        raise ValueError(
            "Unknown label type: y holds continuous proportions, which need their trials as "
            "sample_weight. Weights reach a pipeline's scorer only with metadata routing on, so "
            "the safest form is y = skbinom.counts(successes, trials=...)."
        )
    successes = values * trials
    whole = np.rint(successes)
    rounded = is_whole(successes, precision) & (whole <= trials)
    successes = np.where(rounded, whole, successes)
    return Response(successes, trials - successes, None, np.arange(2), "proportions")


def _missing(mask: Array) -> ValueError:
    return ValueError(
        f"Input y contains NaN, infinity or a missing value {where(mask)}. Drop those rows."
    )


def _listed(labels: Array) -> str:
    return ", ".join(map(repr, labels[:5].tolist())) + (", ..." if len(labels) > 5 else "")
