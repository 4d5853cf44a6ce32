"""Out-of-fold deviance on raw public tables: ``python -m benchmarks.additive_deviance``."""

import argparse
import warnings
from functools import partial

import joblib
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from . import additive_peers as models

PEERS = {
    "logistic": models.logistic,
    "boosting": models.boosting,
    "stopped early": partial(models.boosting, early_stopping=True),
    "mgcv": models.bam,
    "EBM": models.ebm,
}
# Below this, the columns give the outcome away. A deviance then shows only how far a model lets
# its coefficients run, and its ratios would outweigh all other tables in a geometric mean.
SEPARATED = 0.01


def deviance(model, table):
    """Per row, in three folds."""
    X, y = models.load(*table)
    p = np.empty(len(y))
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        p[test] = model(X.iloc[train], y[train], X.iloc[test])
    return 2 * log_loss(y, p)


def peer_deviance(peer, table):
    return deviance(PEERS[peer], table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="a folder that keeps the peers' results, which take long")
    of_peer = joblib.Memory(parser.parse_args().cache, verbose=0).cache(peer_deviance)
    warnings.simplefilter("ignore")
    results = pd.DataFrame.from_dict(
        {
            table[1]: {peer: of_peer(peer, table) for peer in PEERS}
            | {"skbinom": deviance(models.additive, table)}
            for table in models.SIX + models.DOZEN
        },
        orient="index",
    )
    worst = results.skbinom / results.logistic
    overlapping = results[results.min(axis=1) > SEPARATED]
    results.loc["geometric mean"] = gmean(results)
    results.loc["without separated"] = gmean(overlapping)
    print(results.to_string(float_format="{:.4g}".format))
    print(f"\nAt worst {worst.max():.3f} times the logistic model's, on {worst.idxmax()}.")


if __name__ == "__main__":
    main()
