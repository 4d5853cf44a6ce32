import numpy as np
import pytest
from hypothesis import settings

from skbinom import counts, datasets

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def small():
    return datasets.make_binomial(150, 3, event_rate=0.35, signal=0.8, random_state=1)


@pytest.fixture
def forms():
    """One data set as counts, proportions, weighted labels and single rows: (X, y, weight)."""
    rng = np.random.default_rng(2)
    X, trials = rng.uniform(-1, 1, (30, 2)), rng.integers(2, 9, 30)
    successes = rng.binomial(trials, 0.4 + X @ [0.15, -0.1])
    both, labels = np.r_[X, X], np.repeat([1, 0], 30)
    repeats = np.r_[successes, trials - successes]
    return {
        "counts": (X, counts(successes, trials=trials), None),
        "proportions": (X, successes / trials, trials),
        "weighted": (both, labels, repeats),
        "rows": (both.repeat(repeats, axis=0), labels.repeat(repeats), None),
    }


@pytest.fixture
def titanic():
    table = datasets.load_titanic()
    return table[["Sex", "Pclass", "Age"]], table.Survived
