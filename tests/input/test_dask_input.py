"""What Dask collections must hold, and their weights, on the local scheduler."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbinom import BinomialGLMClassifier, counts, datasets, metrics

from ..cases import parameters

X, y = datasets.make_binomial(400, 2, random_state=0)
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, n=1, key=np.arange(400) * 7 % 20)
COLUMNS = ["a", "b"]
EXPECTED = BinomialGLMClassifier().fit(TABLE[COLUMNS], y)


@pytest.fixture(autouse=True)
def no_cluster():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "disk"}):
        yield


def table():
    return dd.from_pandas(TABLE, npartitions=3)


def merged():
    keys = dd.from_pandas(pd.DataFrame({"key": range(20), "c": 1.0}), npartitions=3)
    return table().merge(keys, on="key")


def apart(frame):
    return frame[COLUMNS].persist(), frame.y.persist()


def columns(frame):
    return frame[COLUMNS], frame.y


def arrays(frame):
    return tuple(each.to_dask_array(lengths=True) for each in columns(frame))


OUT_OF_STEP = {
    "persisted apart": lambda: apart(merged()),
    "persisted apart after more steps": lambda: apart(merged().fillna(0).astype(float).dropna()),
    "only X persisted": lambda: (merged()[COLUMNS].persist(), merged().y),
    "arrays": lambda: arrays(merged()),
    "persisted arrays": lambda: [each.persist() for each in arrays(merged())],
    "y in memory": lambda: (arrays(merged())[0], merged().y.compute()),
    "counts": lambda: (merged()[COLUMNS], counts(merged().y, trials=merged().n.persist())),
    "weights": lambda: (*columns(merged()), merged().n.persist()),
    "sorted within partitions": lambda: (
        table()[COLUMNS].map_partitions(lambda part: part.sort_values("a")),
        table().y,
    ),
    "only X sorted by its index": lambda: (
        dd.from_pandas(TABLE[COLUMNS].set_axis(np.arange(400)[::-1] * 2), npartitions=4),
        dd.from_pandas(pd.Series(y), npartitions=4),
    ),
}
IN_STEP = {
    "columns of a merge": lambda: columns(merged()),
    "columns of a persisted merge": lambda: columns(merged().persist()),
    "arrays of a persisted merge": lambda: arrays(merged().persist()),
    "persisted together": lambda: dask.persist(*columns(merged())),
    "persisted apart with no merge": lambda: apart(table().fillna(0).astype(float).dropna()),
    "persisted apart with an index": lambda: apart(
        table().persist().fillna(0).astype(float) * 2 / 2
    ),
    "two tables": lambda: (dd.from_pandas(TABLE[COLUMNS], 3), dd.from_pandas(TABLE.y, 3)),
}


@pytest.mark.parametrize("case", OUT_OF_STEP)
def test_rows_that_may_be_out_of_step_are_refused(case):
    with pytest.raises(ValueError, match=r"rows in different orders.*persist"):
        BinomialGLMClassifier().fit(*OUT_OF_STEP[case]())


@pytest.mark.parametrize("case", IN_STEP)
def test_rows_that_are_in_step_are_fitted(case):
    got = BinomialGLMClassifier().fit(*IN_STEP[case]())
    assert_allclose(parameters(got), parameters(EXPECTED), rtol=1e-9)


def test_files_persisted_apart_are_in_step(tmp_path):
    table().to_csv(tmp_path / "*.csv", index=False)
    got = BinomialGLMClassifier().fit(*apart(dd.read_csv(tmp_path / "*.csv").dropna().abs() * 1))
    expected = BinomialGLMClassifier().fit(TABLE[COLUMNS].abs(), y)
    assert_allclose(parameters(got), parameters(expected), rtol=1e-9)


def test_metrics_check_the_rows_too():
    lazy_X, lazy_y = columns(merged())
    expected = metrics.deviance(y, EXPECTED.predict_proba(TABLE[COLUMNS])[:, 1])
    proba = EXPECTED.predict_proba(lazy_X)[:, 1]
    assert metrics.deviance(lazy_y, proba) == pytest.approx(expected)
    with pytest.raises(ValueError, match="rows in different orders"):
        metrics.deviance(lazy_y, proba.persist())
    with pytest.raises(ValueError, match="rows in different orders"):
        EXPECTED.score(*apart(merged()))


WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 400).round(1) * (TABLE.key != 3)


@pytest.mark.parametrize("weight_type", ["auto", "frequency", "sampling"])
@pytest.mark.parametrize("form", ["labels", "counts", "proportions"])
def test_weights_mean_what_they_do_in_memory(weight_type, form):
    # Only the last partition shows that the weights are not all whole.
    rows = TABLE.assign(
        w=np.where(TABLE.index < 300, np.ceil(WEIGHTS), WEIGHTS), n=2 + TABLE.key % 3
    )

    def fit(table):
        responses = {
            "labels": table.y,
            "counts": counts(table.y, trials=table.n),
            "proportions": table.y / table.n,
        }
        model = BinomialGLMClassifier(weight_type=weight_type)
        return model.fit(table[COLUMNS], responses[form], table.w)

    got, expected = fit(dd.from_pandas(rows, npartitions=3)), fit(rows)
    assert got.weight_type_ == expected.weight_type_
    assert_allclose(got.std_errors_, expected.std_errors_, rtol=1e-8)
    assert str(got.summary()) == str(expected.summary())
    assert_allclose(got.contributions(rows[COLUMNS]), expected.contributions(rows[COLUMNS]), 1e-6)


def test_factors_and_formulas_are_refused_with_a_way_out():
    rows = TABLE.assign(g=np.array(["p", "q", "r"])[TABLE.key % 3])
    lazy = dd.from_pandas(rows, npartitions=3)
    for features in (lazy[["a", "g"]], lazy[["a", "g"]].categorize()):
        with pytest.raises(TypeError, match=r"\['g'\].*get_dummies"):
            BinomialGLMClassifier().fit(features, lazy.y)
    with pytest.raises(TypeError, match=r"formula=.*compute"):
        BinomialGLMClassifier(formula="a").fit(lazy, lazy.y)

    expected = BinomialGLMClassifier(formula="a + g").fit(rows, y)
    dummies = dd.get_dummies(lazy[["a", "g"]].categorize(), drop_first=True)
    got = BinomialGLMClassifier().fit(dummies, lazy.y)
    assert got.deviance_ == pytest.approx(expected.deviance_, rel=1e-12)
    assert_allclose(expected.predict_proba(lazy).compute(), got.predict_proba(dummies).compute())
