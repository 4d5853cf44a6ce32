"""A Parquet data set four times the workers' memory, beside dask-glm. It needs 6 GB of disk."""

import logging
import os
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from dask_glm import algorithms
from dask_glm.utils import add_intercept
from distributed import Client, LocalCluster, get_task_stream

from skbinom import BinomialGLMClassifier

from . import problems
from .fits import coefficients
from .race import Race

FILES, ROWS, WIDTH, WORKER_BYTES = 300, 50_000, 50, 750_000_000
NAMES = [f"x{j}" for j in range(WIDTH)]


def races(quick):
    if quick:
        return
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=WORKER_BYTES, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        paths = [Path(folder) / f"{k:03}.parquet" for k in range(FILES)]
        client.gather(client.map(problems.write_parquet, paths, range(FILES), n=ROWS, names=NAMES))
        size = sum(path.stat().st_size for path in paths)
        table = dd.read_parquet(folder)
        # Whoever ran first would otherwise pay for writing the files out and for a cold cache.
        os.sync()
        start = time.perf_counter()
        table.map_partitions(lambda part: part.iloc[:1].copy()).compute()
        print(f"\nReading the table once takes {time.perf_counter() - start:.1f} s")

        def ours():
            start = time.perf_counter()
            with get_task_stream() as stream:
                model = BinomialGLMClassifier().fit(table[NAMES], table.y)
            reads = sum("parquet" in str(task["key"]).lower() for task in stream.data)
            print(
                f"{size / 1e9:.1f} GB on workers with {2 * WORKER_BYTES / 1e9:.1f} GB in all: "
                f"{reads / FILES:.1f} passes in {time.perf_counter() - start:.1f} s"
            )
            return coefficients(model)

        def peer(solve):
            # Its estimators persist the data, which cannot fit here, so call the solver itself.
            values = table.to_dask_array(lengths=[ROWS] * FILES)
            X = add_intercept(values[:, :WIDTH])
            return np.roll(solve(X, values[:, WIDTH], tol=1e-6, normalize=False), 1)

        peers = {"dask-glm newton": lambda: peer(algorithms.newton)}
        yield Race(f"Fit on Dask, {FILES * ROWS:,} x {WIDTH}", ours, peers, 3, once=True)
