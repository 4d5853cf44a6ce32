"""A Parquet data set four times the workers' memory, beside dask-glm. It needs 6 GB of disk."""

import logging
import tempfile
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
from dask_glm import algorithms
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

        def ours():
            start = time.perf_counter()
            with get_task_stream() as stream:
                model = BinomialGLMClassifier().fit(table[NAMES], table.y)
            reads = sum("parquet" in str(task["key"]).lower() for task in stream.data)
            print(
                f"\n{size / 1e9:.1f} GB on workers with {2 * WORKER_BYTES / 1e9:.1f} GB in all: "
                f"{reads / FILES:.1f} passes in {time.perf_counter() - start:.1f} s"
            )
            return coefficients(model)

        def peer(solve):
            # Its estimators persist the data, which cannot fit here, so call the solver itself.
            values = table.to_dask_array(lengths=[ROWS] * FILES)
            ones = da.ones((len(values), 1), chunks=(ROWS, 1))
            return solve(
                da.hstack([ones, values[:, :WIDTH]]).rechunk({1: -1}),
                values[:, WIDTH],
                tol=1e-6,
                normalize=False,
            )

        peers = {"dask-glm newton": lambda: peer(algorithms.newton)}
        yield Race(f"Fit on Dask, {FILES * ROWS:,} x {WIDTH}", ours, peers, 3, once=True)
