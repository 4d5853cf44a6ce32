"""Out-of-fold deviance on raw tables: ``python -m benchmarks.additive_deviance``."""

import argparse
import warnings

import joblib
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from . import additive_peers as models
from .additive_tables import GROUPS

PEERS = {"logistic": models.logistic, "LightGBM": models.bagged_lightgbm, "EBM": models.ebm}
# A table with this many rows is scored on the first of its three folds.
LARGE = 3000


def deviance(model, group, name):
    X, y = GROUPS[group][name]()
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    folds = folds[:1] if len(y) >= LARGE else folds
    with warnings.catch_warnings(action="ignore"):
        p = [model(X.iloc[train], y[train], X.iloc[test]) for train, test in folds]
    return 2 * log_loss(np.concatenate([y[test] for _, test in folds]), np.concatenate(p))


def peer_deviance(peer, group, name):
    return deviance(PEERS[peer], group, name)


def summary(ratios):
    """Of our deviance over each peer's."""
    return pd.DataFrame(
        {
            "tables": len(ratios),
            "geometric mean": gmean(ratios),
            "median": ratios.median(),
            "over 1% worse": (ratios > 1.01).sum(),
            "worst": ratios.max(),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="a folder that keeps the peers' results, which take long")
    of_peer = joblib.Memory(parser.parse_args().cache, verbose=0).cache(peer_deviance)
    results = pd.DataFrame.from_dict(
        {
            (group, name): {peer: of_peer(peer, group, name) for peer in PEERS}
            | {"skbinom": deviance(models.additive, group, name)}
            for group, tables in GROUPS.items()
            for name in tables
        },
        orient="index",
    )
    print(results.to_string(float_format="{:.4g}".format), end="\n\n")
    ratios = results[list(PEERS)].rdiv(results.skbinom, axis=0)
    groups = {group: ratios.loc[group] for group in GROUPS} | {"all": ratios}
    print(pd.concat({name: summary(own) for name, own in groups.items()}).round(3).to_string())


if __name__ == "__main__":
    main()
