"""Posteriors beside PyMC, which runs in the interpreter that PYMC_PYTHON names."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

from skbinom import BayesianBinomialClassifier
from skbinom.priors import Normal

from . import problems
from .race import Race, Timed

FIRST_CALL = """
import sys, time, numpy, skbinom
X, y = numpy.load(sys.argv[1]).values()
start = time.perf_counter()
model = skbinom.BayesianBinomialClassifier().fit(X, y)
print([time.perf_counter() - start, model.coef_[0].tolist()])
"""


def in_new_process(command, X, y):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "data.npz", X=X, y=y)
        printed = subprocess.run([*command, path], capture_output=True, text=True, check=True)
    return json.loads(printed.stdout.splitlines()[-1])


def pymc(X, y):
    return in_new_process(
        [os.environ["PYMC_PYTHON"], "-P", Path(__file__).with_name("pymc_peer.py")], X, y
    )


def efficiency(X, y, target):
    """Seconds per thousand effective draws of the worst coefficient, without compilation."""

    def ours(method):
        start = time.perf_counter()
        model = BayesianBinomialClassifier(
            prior=Normal(0, 10), method=method, random_state=0, progress=False
        ).fit(X, y)
        return Timed((time.perf_counter() - start) / model.ess_.min() * 1000, model.coef_)

    @cache
    def peer():
        run = pymc(X, y)
        return Timed(run["sampling"] / run["ess"] * 1000, run["slopes"])

    for method in ("auto", "mcmc"):
        name = f"1,000 effective draws, {method}, {X.shape[0]:,} x {X.shape[1]}"
        yield Race(name, lambda method=method: ours(method), {"PyMC": peer}, target, once=True)


def races(quick):
    if quick or "PYMC_PYTHON" not in os.environ:
        print("\nThe Bayesian races need PYMC_PYTHON and the full mode; skipped.")
        return
    yield from efficiency(*problems.correlated(2000, 5), 5)
    yield from efficiency(*problems.correlated(20_000, 30), 2)
    X, y = problems.fixture("contraception")
    # PyMC's cache of compiled code is warm by the second call.
    pymc(X, y)
    yield Race(
        "Posterior of the contraception model, first call",
        lambda: Timed(*in_new_process([sys.executable, "-c", FIRST_CALL], X, y)),
        {"PyMC": lambda: Timed((run := pymc(X, y))["total"], run["slopes"])},
        20,
        once=True,
    )
