"""Threads, interruptions, limits and the growth of memory."""

import _thread
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from skbinom import (
    BayesianBinomialClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    FirthLogisticRegression,
    Formula,
    ResampledClassifier,
    aggregate,
    analyze,
    bootstrap,
    datasets,
    detect_separation,
    expand,
    metrics,
)
from skbinom.links import Probit
from skbinom.model_selection import StepwiseSelector, out_of_fold_proba

from .test_large_data import peak


@pytest.fixture(scope="module")
def large():
    return datasets.make_binomial(400_000, 10, random_state=0)


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_concurrent_fits_agree_and_give_the_threads_back(large):
    expected = BinomialGLMClassifier().fit(*large).coef_
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = blas_threads()
        for coef in pool.map(lambda _: BinomialGLMClassifier().fit(*large).coef_, range(8)):
            assert_array_equal(coef, expected)
        assert blas_threads() == before


def test_a_users_limit_is_respected(large):
    seen = set()

    class Watched(Probit):
        def tails(self, eta):
            seen.add(threading.get_ident())
            return super().tails(eta)

    with threadpool_limits(1):
        BinomialGLMClassifier(Watched()).fit(*large)
    assert seen == {threading.get_ident()}


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interruption_stops_within_the_pass_and_cleans_up(error, large):
    rows = []

    class Interrupted(Probit):
        def tails(self, eta):
            rows.append(len(eta))
            if sum(rows) > 150_000 >= sum(rows[:-1]):
                _thread.interrupt_main() if error is KeyboardInterrupt else 1 / 0
            return super().tails(eta)

    with threadpool_limits(2):
        before, running = blas_threads(), threading.active_count()
        with pytest.raises(error):
            BinomialGLMClassifier(Interrupted()).fit(*large)
        assert (blas_threads(), threading.active_count()) == (before, running)
    # The pilot sample, and at most the rest of the first full pass.
    assert sum(rows) < 1.25 * len(large[1])


REFUSALS = """
import resource
import numpy as np
from scipy import sparse
from imblearn.over_sampling import SMOTE
from skbinom import *

rng, y = np.random.default_rng(0), np.arange(1000) % 2
wide = sparse.random_array((1000, 200_000), density=1e-4, format="csr", rng=rng)
huge = counts([1e11, 2e11], trials=1e12)
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for call in (
    lambda: BinomialGLMClassifier().fit(wide, y),
    lambda: FirthLogisticRegression(alpha=1).fit(wide, y),
    lambda: BayesianBinomialClassifier().fit(wide, y),
    lambda: detect_separation(wide, y),
    lambda: expand([[0], [1]], huge),
    lambda: ResampledClassifier(sampler=SMOTE()).fit([[0], [1]], huge),
):
    try:
        call()
    except ValueError as error:
        print(error)
import pickle
print(len(pickle.dumps(BinomialGLMClassifier(alpha=0.1).fit(wide, y))))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap is Linux's.")
def test_impossible_work_is_refused_under_a_memory_cap():
    run = subprocess.run(
        [sys.executable, "-c", REFUSALS], capture_output=True, text=True, check=True
    )
    *messages, saved_bytes = run.stdout.splitlines()
    assert len(messages) == 6
    for message in messages:
        assert ",000" in message
        assert "Use " in message or "Keep " in message
    # The way out works, and saves no square matrix either.
    assert int(saved_bytes) < 200_000 * 8 * 8


def analysed(X, y):
    return analyze(FirthLogisticRegression().fit(X, y), X, y)


def risk(X):
    return 1 / (1 + np.exp(-X[:, 0]))


WORK = {
    "cv": lambda X, y: BinomialGLMClassifierCV(alphas=3).fit(X, y),
    "bayes": lambda X, y: (
        BayesianBinomialClassifier(method="laplace", n_draws=100).fit(X, y).predict(X)
    ),
    "resampled": lambda X, y: ResampledClassifier(None, RandomOverSampler()).fit(X, y),
    "report": lambda X, y: analysed(X, y).summary(),
    "observations": lambda X, y: analysed(X, y).observations(),
    "clusters": lambda X, y: analysed(X, y).marginal_effects(cluster=np.arange(len(y)) // 2),
    "separation": lambda X, y: detect_separation(X, X[:, 0] > 0),
    "stepwise": lambda X, y: StepwiseSelector(BinomialGLMClassifier()).fit(X, y),
    "out of fold": lambda X, y: out_of_fold_proba(BinomialGLMClassifier(), X, y),
    "bootstrap": lambda X, y: bootstrap(
        BinomialGLMClassifier(), X, y, n_resamples=2, progress=False
    ),
    "grouping": lambda X, y: expand(*aggregate(X, y)),
    "formula": lambda X, y: Formula("x0 * x1").fit_transform(X),
    "delong": lambda X, y: metrics.compare_auroc(y, risk(X), risk(-X)),
    "thresholds": lambda X, y: metrics.choose_threshold(y, risk(X)),
    "calibration": lambda X, y: (
        metrics.calibration(y, risk(X)),
        metrics.hosmer_lemeshow(y, risk(X)),
    ),
}


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_ten_times_the_rows_takes_at_most_about_ten_times_the_memory(work):
    X, y = datasets.make_binomial(50_000, 3, random_state=0)
    assert peak(lambda: work(X, y)) < 13 * peak(lambda: work(X[:5000], y[:5000]))
