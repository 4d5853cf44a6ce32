"""Fits on a real cluster of two worker processes, against the same fits in memory."""

import os
import signal
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skbinom import (
    BayesianBinomialClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    FirthLogisticRegression,
    SeparationWarning,
    bootstrap,
    counts,
    datasets,
    metrics,
)

from ..cases import parameters

pytestmark = pytest.mark.xdist_group("cluster")

# Uneven and empty partitions. The rows are sorted, so that most hold a single class.
SIZES = (3000, 0, 7, 9000, 1, 7992, 0)
X, y = datasets.make_binomial(sum(SIZES), 4, event_rate=0.3, signal=0.4, random_state=0)
X, y = X[np.argsort(y, kind="stable")], np.sort(y)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Even with no dashboard, the scheduler would claim port 8787, and warn if that is taken.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def lazy(values):
    if isinstance(values, np.ndarray):
        return da.from_array(values, (SIZES, *[2] * (values.ndim - 1)))
    ends = np.cumsum(SIZES)
    pieces = [dask.delayed(values.iloc[e - n : e]) for n, e in zip(SIZES, ends, strict=True)]
    return dd.from_delayed(pieces, meta=values.iloc[:0])


def assert_same_fit(model, X, y, weight=None):
    expected = clone(model).fit(X, y, weight)
    got = clone(model).fit(lazy(X), lazy(y), None if weight is None else lazy(weight))
    assert_allclose(parameters(got), parameters(expected), rtol=1e-9, atol=1e-9)
    for name in ["std_errors_", "deviance_", "null_deviance_", "loglik_", "bic_", "df_resid_"]:
        assert_allclose(getattr(got, name), getattr(expected, name), rtol=1e-9, err_msg=name)
    assert_array_equal(got.classes_, expected.classes_)
    assert str(got.summary()) == str(expected.summary())


@pytest.mark.parametrize(
    "model",
    [
        BinomialGLMClassifier(),
        BinomialGLMClassifier("cloglog", offset=1, dispersion="pearson"),
        BinomialGLMClassifier("log", class_weight={1: 0.5}),
        BinomialGLMClassifier(alpha=0.01, l1_ratio=0.8),
        FirthLogisticRegression(),
        FirthLogisticRegression("probit", adjustment="median", correction="flac"),
    ],
    ids=repr,
)
def test_arrays(model):
    assert_same_fit(model, X / 2, y)


def test_frames_with_strings_aliasing_and_far_columns():
    table = FRAME.assign(total=FRAME.a + FRAME.b, year=2000 + FRAME.c / 100).drop(columns="c")
    assert_same_fit(BinomialGLMClassifier(offset="d"), table, pd.Series(np.where(y, "yes", "no")))


def test_columns_of_a_parquet_table(tmp_path):
    dd.from_pandas(FRAME.assign(y=y), 12).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    got, expected = (
        BinomialGLMClassifier().fit(t[["a", "c"]], t.y) for t in (table, table.compute())
    )
    assert_allclose(parameters(got), parameters(expected), rtol=1e-9)
    assert got.score(table[["a", "c"]], table.y) == expected.score(FRAME[["a", "c"]], y)


def test_grouped_forms():
    trials = np.where(np.arange(len(y)) < 3007, 0, 1 + np.arange(len(y)) % 5)
    successes = np.random.default_rng(0).binomial(trials, 0.3) * (np.arange(len(y)) > 12_007)
    assert_same_fit(BinomialGLMClassifier(), X, successes / np.maximum(trials, 1), trials)
    expected = BinomialGLMClassifier().fit(X, counts(successes, trials=trials))
    got = BinomialGLMClassifier().fit(lazy(X), counts(lazy(successes), trials=lazy(trials)))
    assert str(got.summary()) == str(expected.summary())


@pytest.mark.parametrize("on_separation", ["prior", "limit", "firth"])
def test_separation_is_exact_across_partitions(on_separation):
    marked = X.copy()
    marked[:, 3] = np.isin(np.arange(len(y)), [5, 3003, 4000])
    model = BinomialGLMClassifier(on_separation=on_separation)
    with pytest.warns(SeparationWarning, match="by x3"):
        got, expected = clone(model).fit(lazy(marked), lazy(y)), clone(model).fit(marked, y)
    assert_allclose(got.summary().table, expected.summary().table, rtol=1e-7)
    # Each partition is still separated by that column, but the whole is not.
    marked[-1, 3] = 1
    assert not model.fit(lazy(marked), lazy(y)).separated_


def logged(path, block):
    with open(path, "a") as log:
        log.write("." * bool(len(block)))
    return block


def test_a_fit_takes_few_passes_and_predictions_are_lazy(tmp_path):
    log = tmp_path / "reads"
    table = da.from_array(np.c_[X, y], (SIZES, -1)).map_blocks(partial(logged, log), meta=X[:0])
    # A busy cluster may run a task twice, which would spoil the count.
    with dask.config.set(scheduler="synchronous"):
        model = BinomialGLMClassifier().fit(table[:, :4], table[:, 4])
    reads = len(log.read_text())
    assert reads <= 8 * np.count_nonzero(SIZES)

    methods = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    results = [getattr(model, method)(table[:, :4]) for method in methods]
    expected = [getattr(model, method)(X) for method in methods]
    assert len(log.read_text()) == reads
    model.fit(X, 1 - y)
    for got, wanted in zip(dask.compute(*results), expected, strict=True):
        assert_allclose(got, wanted)


def test_metrics_take_the_event_from_all_partitions():
    labels = pd.Series(y + 1)
    model = BinomialGLMClassifier().fit(FRAME, labels)
    p, lazy_p = (model.predict_proba(table)[:, 1] for table in (FRAME, lazy(FRAME)))
    for metric in (metrics.deviance, metrics.mean_deviance, metrics.pearson_chi2, metrics.brier):
        assert metric(lazy(labels), lazy_p) == pytest.approx(metric(labels, p), rel=1e-12)
    for score in (model.score, partial(metrics.deviance_scorer, model)):
        assert score(lazy(FRAME), lazy(labels)) == pytest.approx(score(FRAME, labels), rel=1e-12)


def die_once(flag, log, block):
    """Kill this worker on the thirteenth read of a partition, which is in the middle of the fit."""
    if len(block) and len(logged(log, block)) and len(log.read_text()) > 12 and not flag.exists():
        flag.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return block


def test_a_worker_dies_during_the_fit(client, tmp_path):
    fragile = partial(die_once, tmp_path / "died", tmp_path / "reads")
    model = BinomialGLMClassifier().fit(
        da.from_array(X, (SIZES, -1)).map_blocks(fragile, meta=X[:0]), lazy(y)
    )
    assert (tmp_path / "died").exists()
    assert_allclose(parameters(model), parameters(BinomialGLMClassifier().fit(X, y)), rtol=1e-9)
    client.wait_for_workers(2, timeout=60)


def test_searches_and_the_bootstrap_on_joblibs_dask_back_end(small):
    search = GridSearchCV(
        BinomialGLMClassifier(), {"alpha": [0, 0.1]}, scoring=metrics.SCORERS, refit="deviance"
    )

    def run(n_jobs):
        scores = clone(search).set_params(n_jobs=n_jobs).fit(*small).cv_results_["mean_test_auroc"]
        resampled = bootstrap(
            BinomialGLMClassifier(),
            *small,
            n_resamples=8,
            random_state=0,
            n_jobs=n_jobs,
            progress=False,
        )
        return np.r_[scores, resampled.draws.to_numpy().ravel()]

    expected = run(None)
    with joblib.parallel_config(backend="dask"):
        assert_allclose(run(2), expected, rtol=1e-9)


def test_what_cannot_run_on_dask_or_is_wrong_is_named():
    for call in (
        lambda: BinomialGLMClassifierCV().fit(lazy(X), lazy(y)),
        lambda: BayesianBinomialClassifier().fit(lazy(X), lazy(y)),
        lambda: metrics.auroc(lazy(y), lazy(y / 2)),
    ):
        with pytest.raises(TypeError, match="compute"):
            call()
    holed = X.copy()
    holed[5000, 2] = np.nan
    for data, message in [
        ((lazy(holed), lazy(y)), "NaN in column 'x2'"),
        ((lazy(X), lazy(np.where(np.arange(len(y)) == 12_007, 2, y))), "3 labels"),
        ((lazy(X), lazy(0 * y)), "only one class"),
        ((lazy(FRAME), dd.from_pandas(pd.Series(y), 3)), "inconsistent partitions"),
    ]:
        with pytest.raises(ValueError, match=message):
            BinomialGLMClassifier().fit(*data)


def many(values):
    return da.from_array(values, (len(values) // 30, *[-1] * (values.ndim - 1)))


@pytest.mark.parametrize(
    "model",
    [BinomialGLMClassifier(), BinomialGLMClassifier("probit", offset=3), FirthLogisticRegression()],
    ids=repr,
)
@pytest.mark.parametrize("rows", ["shuffled", "by outcome", "by a column", "with a local level"])
def test_a_few_of_many_partitions_start_the_fit_but_cannot_mislead_it(model, rows):
    order = np.random.default_rng(0).permutation(len(y))
    order = {"by outcome": np.arange(len(y)), "by a column": X[:, 0].argsort()}.get(rows, order)
    table, labels = X[order] / 2, y[order]
    if rows == "with a local level":
        table[:, 1] = np.arange(len(y)) < 50
    # The cluster would only add its delays to each of thirty tasks in every pass.
    with dask.config.set(scheduler="synchronous"):
        got, expected = (clone(model).fit(f(table), f(labels)) for f in (many, np.asarray))
    assert_allclose(parameters(got), parameters(expected), rtol=1e-9, atol=1e-9)
    assert_allclose(got.std_errors_, expected.std_errors_, rtol=1e-9)


def test_many_similar_partitions_save_a_pass(tmp_path):
    table, labels = datasets.make_binomial(600_000, 4, random_state=0)
    source = many(table).map_blocks(partial(logged, tmp_path / "reads"), meta=X[:0])
    with dask.config.set(scheduler="synchronous"):
        BinomialGLMClassifier().fit(source, many(labels))
    assert len((tmp_path / "reads").read_text()) < 3.5 * source.numblocks[0]
