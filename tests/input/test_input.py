"""Data as people have it, and data that is wrong."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import scale

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    ResampledClassifier,
    aggregate,
    counts,
)

from ..cases import parameters

rng = np.random.default_rng(0)
X = np.c_[rng.integers(0, 9, 60), rng.integers(0, 2, 60), rng.integers(-5, 5, 60)].astype(float)
y = rng.integers(0, 2, 60)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
estimators = pytest.mark.parametrize("estimator", [BinomialGLMClassifier, FirthLogisticRegression])


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def changed(array, value):
    array = array.astype(float if isinstance(value, float | int) else object)
    array[(3, 1)[: array.ndim]] = value
    return array


TABLES = {
    "list": X.tolist(),
    "int8": X.astype(np.int8),
    "big-endian": X.astype(">f8"),
    "object": X.astype(object),
    "read-only": read_only(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "shuffled index": FRAME.set_axis(rng.permutation(60)),
    "integer names": pd.DataFrame(X, columns=[7, 3, 5]),
    "nullable": FRAME.astype({"a": "Int64", "b": "boolean", "c": "Float32"}),
    "arrow": FRAME.astype({"a": "int64[pyarrow]", "b": "bool[pyarrow]", "c": "double[pyarrow]"}),
    "two-level categorical": FRAME.astype({"b": "category"}),
    "decimal": FRAME.map(Decimal),
    "pandas sparse": FRAME.astype(pd.SparseDtype(float, 0)),
    "polars": pl.from_pandas(FRAME).cast({"a": pl.Decimal(4, 1), "b": pl.Boolean, "c": pl.Int8}),
    "arrow table": pa.table(FRAME.astype({"a": "Int64", "b": bool}).assign(c=FRAME.c.map(Decimal))),
    "record batch": pa.record_batch(FRAME),
    "coo": sparse.coo_matrix(X),
    "integer csc": sparse.csc_array(X.astype(int)),
}
LABELS = {
    "strings": np.where(y, "yes", "no"),
    "list of strings": ["yes" if v else "no" for v in y],
    "booleans": y == 1,
    "minus one": 2 * y - 1,
    "one and two": y + 1.0,
    "categorical": pd.Series(np.where(y, "yes", "no"), dtype="category"),
    "string dtype": pd.Series(np.where(y, "yes", "no"), dtype="string"),
    "nullable": pd.Series(y, dtype="Int64", index=rng.permutation(60)),
    "nullable booleans": pd.Series(y == 1, dtype="boolean"),
    "objects": y.astype(object),
    "polars": pl.Series(np.where(y, "yes", "no")).cast(pl.Categorical),
    "polars counts": pl.DataFrame({"failures": 1 - y, "successes": y}),
}


@estimators
@pytest.mark.parametrize("name", TABLES)
def test_any_table_gives_the_clean_result(estimator, name):
    model, clean = estimator().fit(TABLES[name], y), estimator().fit(X, y)
    assert_allclose(parameters(model), parameters(clean), rtol=1e-9)
    assert_allclose(model.predict_proba(TABLES[name]), clean.predict_proba(X), rtol=1e-9)


@pytest.mark.parametrize("name", LABELS)
def test_any_labels_give_the_clean_result(name):
    model, clean = BinomialGLMClassifier().fit(X, LABELS[name]), BinomialGLMClassifier().fit(X, y)
    assert_allclose(parameters(model), parameters(clean))
    assert model.score(X, LABELS[name]) == clean.score(X, y)
    assert_array_equal(model.predict(X) == model.classes_[1], clean.predict(X))


def test_a_memory_mapped_table(tmp_path):
    np.save(tmp_path / "x.npy", X)
    model = BinomialGLMClassifier().fit(np.load(tmp_path / "x.npy", mmap_mode="r"), y)
    assert_array_equal(model.coef_, BinomialGLMClassifier().fit(X, y).coef_)


def test_a_row_without_trials_may_have_no_proportion():
    model = BinomialGLMClassifier().fit([[0], [1], [2]], [0.25, np.nan, 0.5], [4, 0, 2])
    assert_allclose(model.predict_proba([[0], [2]])[:, 1], [0.25, 0.5])


def test_masked_values_stay_missing_in_tools_that_take_any_table():
    masked = np.ma.masked_equal(changed(X, -999), -999)
    assert np.isnan(aggregate(masked, y)[0]).sum() == 1
    with pytest.raises(ValueError, match="NaN"):
        ResampledClassifier().fit(masked, y)


BAD_DATA = {
    "NaN in column 'x1', at row position 3.*Imputer": (changed(X, np.nan), y, None),
    "NaN in column 'x1'": (sparse.csr_array(changed(X, np.nan)), y, None),
    "NaN in column 'b'": (pd.DataFrame(changed(X, pd.NA), columns=list("abc")), y, None),
    "NaN in column 'a'": (pl.DataFrame({"a": [None, *range(59)]}), y, None),
    "contains NaN": (np.ma.masked_equal(X, 0), y, None),
    "infinity.*'x1'": (changed(X, -np.inf), y, None),
    "too large": (changed(X, 1e200), y, None),
    "'x1' of X holds strings, such as '7', among numbers": (changed(X, "7"), y, None),
    "Column 0 of X holds strings that spell numbers": (np.c_[X, LABELS["strings"]], y, None),
    "'s' is missing.*position 0": (pl.DataFrame({"s": [None, *"ab" * 29, "a"]}), y, None),
    "'a' is missing.*position 0": (FRAME.assign(a=FRAME.a.shift(), s="a"), y, None),
    "LazyFrame.*collect": (pl.LazyFrame(X), y, None),
    "'b' of X holds values of type datetime": (FRAME.assign(b=pd.Timestamp("2020")), y, None),
    "duplicate column names": (FRAME.set_axis(list("aab"), axis=1), y, None),
    "some are not": (FRAME.set_axis(["a", 1, "c"], axis=1), y, None),
    "Reshape your data": (X[:, 0], y, None),
    "only one class, 1": (X, np.ones(60, dtype=int), None),
    "only one class, 0": (X, y, 1 - y),
    "3 labels.*counts": (X, changed(y, 2), None),
    "y contains NaN.*position 3": (X, changed(y, np.nan), None),
    "missing value in 1 row.*position 5": (X, np.ma.array(y, mask=np.arange(60) == 5), None),
    "sample_weight contains NaN.*position 0": (X, y, np.ma.masked_equal(np.arange(60), 0)),
    "missing value in 1 row": (X, changed(LABELS["strings"], None), None),
    "missing value in 1 row.*position 0": (X, [np.nan, *LABELS["list of strings"][1:]], None),
    "Make the labels all strings": (X, changed(y, "1"), None),
    "need their trials": (X, y / 2, None),
    r"outside \[0, 1\]": (X, y + 0.5, np.ones(60)),
    r"skbinom.counts\(successes": (X, np.c_[y, 1 - y], None),
    "X has 60 rows and y has 59": (X, y[1:], None),
    "sample_weight has 3 entries": (X, y, [1, 2, 3]),
    "sample_weight is negative.*position 3": (X, y, changed(np.ones(60), -1)),
    "sample_weight contains NaN": (X, y, changed(np.ones(60), np.nan)),
    "failures is negative": (X, pd.DataFrame({"successes": y, "failures": -y}), None),
    "zero weight": (X, y, np.zeros(60)),
}


@estimators
@pytest.mark.parametrize("message", BAD_DATA)
def test_bad_data_is_named_and_leaves_the_earlier_fit(estimator, message):
    model = estimator().fit(FRAME[["a", "c"]], LABELS["strings"])
    before = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*BAD_DATA[message])
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BinomialGLMClassifier("logistic"), "Unknown link 'logistic'.*'logit'"),
        (BinomialGLMClassifier(offset="d"), "not a column of X"),
        (BinomialGLMClassifier(offset=3), "not a column of X"),
        (BinomialGLMClassifier(offset=np.zeros(60)), "Add the values to X"),
        (BinomialGLMClassifier(alpha=-1), "alpha=-1 is out of range"),
        (BinomialGLMClassifier(l1_ratio=1.5), "l1_ratio"),
        (BinomialGLMClassifier(dispersion="deviance"), "'pearson'"),
        (BinomialGLMClassifier(dispersion="pearson", class_weight={0: 2}), "Leave one"),
        (BinomialGLMClassifier(on_separation="ignore"), "'limit'"),
        (BinomialGLMClassifier(class_weight={"yes": 2}), r"labels \[0, 1\]"),
        (BinomialGLMClassifier(class_weight={1: 0}), "out of range"),
        (BinomialGLMClassifier(fit_intercept="no"), "True or False"),
        (BinomialGLMClassifier(max_iter=0), "too small"),
        (FirthLogisticRegression("log"), "unbounded link"),
        (FirthLogisticRegression(adjustment="mode"), "'median'"),
        (FirthLogisticRegression(correction="flic", fit_intercept=False), "fit_intercept=True"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(FRAME, y)


def test_a_scaled_or_missing_offset_is_refused():
    with pytest.raises(ValueError, match="passthrough"):
        BinomialGLMClassifier(offset=0).fit(scale(X), y)
    with pytest.raises(ValueError, match="NaN in column 'x1'"):
        BinomialGLMClassifier(offset=1).fit(changed(X, np.nan), y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": [3, 1]}, "exceed trials in 1 row.*position 1.*failures="),
        ({"failures": [3, -1]}, "negative"),
        ({"trials": [3, 4, 5]}, "3 entries for 2 rows"),
        ({"trials": [3, None]}, "NaN"),
        ({}, "exactly one"),
        ({"trials": 3, "failures": 1}, "exactly one"),
    ],
)
def test_bad_counts_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        counts([1, 2], **arguments)


def test_prediction_checks_names_and_values():
    model = BinomialGLMClassifier().fit(FRAME.assign(b=0), y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(FRAME[["c", "b", "a"]])
    with pytest.raises(ValueError, match="NaN in column 'b'"):
        model.predict(FRAME.assign(b=np.nan))


@estimators
def test_the_callers_arrays_are_not_changed(estimator):
    unsorted = sparse.csr_array(X)[:, ::-1]
    indices, weights = unsorted.indices.copy(), read_only(np.arange(60.0))
    estimator(offset=0, class_weight="balanced").fit(unsorted, read_only(y * 1.0), weights)
    assert_array_equal(unsorted.indices, indices)
