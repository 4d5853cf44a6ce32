"""Samples one model with PyMC: python -P pymc_peer.py data.npz. Prints its results as JSON."""

import json
import sys
import time

import arviz
import numpy as np
import pymc

if __name__ == "__main__":
    data = np.load(sys.argv[1])
    X, y = data["X"], data["y"]
    start = time.perf_counter()
    with pymc.Model():
        # As Bambi does, sample the intercept at the columns' means.
        slopes = pymc.Normal("slopes", 0, 10, shape=X.shape[1])
        centre = pymc.Normal("centre", 0, 10)
        pymc.Bernoulli("y", logit_p=centre + (X - X.mean(axis=0)) @ slopes, observed=y)
        trace = pymc.sample(
            2000,
            chains=2,
            cores=2,
            # The default jitter of the start can strand a chain if a column's values are large.
            init="adapt_diag",
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
        )
    result = {
        "total": time.perf_counter() - start,
        "sampling": trace.sample_stats.attrs["sampling_time"],
        "ess": float(arviz.ess(trace).to_array().min()),
        "slopes": trace.posterior["slopes"].mean(["chain", "draw"]).to_numpy().tolist(),
    }
    print(json.dumps(result))
