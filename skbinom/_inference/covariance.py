"""Model-based, sandwich and cluster-robust covariance, as in R's sandwich package."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.data.design import Block
from .._core.model.likelihood import expected_weights, score
from .._input.parameters import check_choice
from .._input.vectors import as_array
from .._typing import Array
from .bound import Bound


def covariance(bound: Bound, cov: str | None = None, cluster: Any = None) -> tuple[Array, str]:
    """The covariance of ``theta``, and what to call it."""
    check_choice("cov", cov, (None, "model", "HC0", "HC1", "HC3"))
    estimator = bound.estimator
    if cov == "model":
        bound.require_counts("Model-based standard errors")
    if cluster is not None and cov in ("model", "HC3"):
        raise ValueError(f"cov={cov!r} cannot be clustered. Use 'HC0' (the default) or 'HC1'.")
    cov = cov or ("HC0" if cluster is not None or estimator._class_weights else "model")
    if estimator.on_boundary_:
        return np.full_like(bound.root, np.nan), cov
    if cov == "model":
        return bound.model_covariance, cov

    meat = _row_meat(bound, cov) if cluster is None else _cluster_meat(bound, cluster)
    if cov == "HC1":
        meat *= (bound.training.response.n_observations - (cluster is not None)) / np.float64(
            estimator.df_resid_
        )
    bread = bound.root @ bound.root.T
    return bread @ meat @ bread, cov if cluster is None else f"clustered {cov}"


def _row_meat(bound: Bound, cov: str) -> Array:
    """The sum of squared scores, where a row that occurs several times counts as so many rows."""
    response, class_weights = bound.training.response, bound.estimator._class_weights

    def row_terms(block: Block) -> Array:
        tails = bound.link.tails(block.eta(bound.theta))
        hat = expected_weights(block, tails) * (
            block.z.row_squares(bound.root) if cov == "HC3" else 0
        )
        if not class_weights:
            return np.stack([score(block, tails) ** 2, hat], axis=1)
        # Class weights belong to single trials, and so then does the sandwich.
        squares = sum(
            count * weight * (slope / (1 - weight * hat / block.trials)) ** 2
            for count, weight, slope in zip(
                (block.failures, block.successes),
                class_weights,
                (tails.fall, tails.rise),
                strict=True,
            )
        )
        return np.stack([squares, 0 * hat], axis=1)

    squares, hat = bound.design.gather(row_terms).T
    repeats = 1.0 if class_weights else response.repeats
    weights = squares / repeats / (1 - hat / repeats) ** 2
    return bound.design.sum_with(weights, lambda block, w: block.z.gram(w))


def _cluster_meat(bound: Bound, cluster: Any) -> Array:
    response = bound.training.response
    codes = read_clusters(cluster, bound.route.X, len(response))
    codes, labels = pd.factorize(codes if response.occupied is None else codes[response.occupied])
    if len(labels) < 2:
        raise ValueError("cluster has only one value. Cluster-robust errors need many clusters.")

    def sums(block: Block, codes: Array) -> list[tuple[Array, Array]]:
        u = score(block, bound.link.tails(block.eta(bound.theta)))
        local, present = pd.factorize(codes)
        return [(present, block.z.group_sums(u, local, len(present)))]

    totals = np.zeros((len(labels), bound.design.size))
    for present, part in bound.design.sum_with(codes, sums):
        totals[present] += part
    return totals.T @ totals * len(labels) / (len(labels) - 1)


def read_clusters(cluster: Any, X: Any, length: int) -> Array:
    """A number for each row's cluster, from labels or from the name of a column of ``X``."""
    if isinstance(cluster, str):
        if cluster not in getattr(X, "columns", ()):
            raise ValueError(
                f"cluster={cluster!r} is not a column of X. Pass the labels themselves."
            )
        cluster = X[cluster]
    labels = as_array(cluster)
    if labels.shape != (length,):
        raise ValueError(
            f"cluster has shape {labels.shape}. Pass a label for each of {length} rows."
        )
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise ValueError("cluster has missing values. Give every row a cluster.")
    return codes
