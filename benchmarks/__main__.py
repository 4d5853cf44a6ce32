"""Time skbinom beside its peers: ``python -m benchmarks [--quick] [group ...]``."""

import argparse
import os
import platform
import warnings
from importlib.metadata import version

import pandas as pd
from threadpoolctl import threadpool_info

from . import (
    additive,
    bayes,
    cluster,
    features,
    fits,
    formulas,
    inference,
    interfaces,
    mixed,
    penalties,
    profiles,
    questions,
    real,
    selection,
    serving,
    validation,
)
from .race import run

GROUPS = {
    "real": real.races,
    "fits": fits.races,
    "awkward": fits.awkward_races,
    "links": fits.link_races,
    "penalized": fits.penalized_races,
    "firth": fits.firth_races,
    "storage": interfaces.storage_races,
    "predict": interfaces.prediction_races,
    "search": interfaces.search_races,
    "inference": inference.races,
    "paths": selection.path_races,
    "scorers": selection.scorer_races,
    "features": features.races,
    "formulas": formulas.races,
    "penalties": penalties.races,
    "questions": questions.races,
    "serving": serving.races,
    "validation": validation.races,
    "mixed": mixed.races,
    "glmer": mixed.glmer_races,
    "profiles": profiles.races,
    "additive": additive.races,
    "bayes": bayes.races,
    "dask": cluster.races,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=", ".join(GROUPS))
    parser.add_argument("--quick", action="store_true", help="small inputs and two rounds")
    parser.add_argument("--only", default="", help="run the races whose name contains this")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - GROUPS.keys():
        parser.error(f"unknown group {', '.join(unknown)}; choose from {', '.join(GROUPS)}")

    packages = ["skbinom", "numpy", "scipy", "scikit-learn", "statsmodels", "glum", "firthmodels"]
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, BLAS {', '.join(kernels)}")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    # A peer's failure to converge shows in its error.
    warnings.simplefilter("ignore")
    lines = [
        run(race, 2 if arguments.quick else 4)
        for group in arguments.groups or GROUPS
        for race in GROUPS[group](arguments.quick)
        if arguments.only in race.name
    ]
    print("\n" + pd.DataFrame(lines).to_string(index=False))


if __name__ == "__main__":
    main()
