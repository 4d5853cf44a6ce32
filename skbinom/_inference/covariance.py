"""Sandwich and cluster-robust covariance, as in R's sandwich package.

Scores are taken in coordinates where the information is the identity. There the bread drops out,
and the sandwich is the sum of their squares.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.data.design import Block
from .._core.fitting.sandwich import unseen_variation
from .._core.model.family import BinomialRows
from .._input.tables import to_pandas
from .._input.vectors import as_array
from .._typing import Array
from .estimates import Uncertainty, root_of

if TYPE_CHECKING:
    from .likelihood_fit import LikelihoodFit

SANDWICHES = ("HC0", "HC1", "HC3")
# A row or cluster with a leverage this close to 1 is alone in determining some coefficient.
_WHOLE_LEVERAGE = 1 - 1e-8


def sandwich(fit: LikelihoodFit, cov: str, clusters: Array | None) -> Uncertainty:
    """The covariance of ``theta``."""
    response, root = fit.training.response, fit.inverse_root
    if clusters is None:
        meat, name, df = root.T @ _row_meat(fit, cov) @ root, cov, np.inf
    else:
        used = clusters if response.occupied is None else clusters[response.occupied]
        meat, df = _cluster_meat(fit, cov, pd.factorize(used)[0])
        name = f"clustered {cov}"
    if fit.estimator.separated_:
        meat += root.T @ (fit.design.sum(partial(_unseen_meat, fit)) + fit.prior_precision) @ root
    if cov == "HC1":
        meat *= (response.n_observations - (clusters is not None)) / np.float64(fit.df_resid)
    return Uncertainty(root @ root_of(meat), name, df)


def fitted_rows(fit: LikelihoodFit, block: Block) -> BinomialRows:
    return fit.family.at(block, block.eta(fit.theta))


def _unseen_meat(fit: LikelihoodFit, block: Block) -> Array:
    variances = block.z.row_squares(fit.inverse_root)
    return block.z.gram(unseen_variation(fitted_rows(fit, block).information, variances))


def _row_meat(fit: LikelihoodFit, cov: str) -> Array:
    """The sum of squared scores, where a row that occurs several times counts as so many rows."""
    response, repeats = fit.training.response, fit.training.response.repeats
    class_weights = None if response.sampling else fit.record.class_weights

    def discounted(score: Array, hat: Array | float) -> Array:
        return np.where(hat < _WHOLE_LEVERAGE, score / (1 - np.asarray(hat)), 0.0) ** 2

    def meat(block: Block, repeats: Array) -> Array:
        rows = fitted_rows(fit, block)
        hat = rows.information * block.z.row_squares(fit.inverse_root) if cov == "HC3" else 0.0
        if not class_weights:
            return block.z.gram(discounted(rows.score, hat / repeats) / repeats)
        # Class weights belong to single trials, and so then does the sandwich.
        outcomes = zip(
            (block.failures, block.successes), class_weights, rows.hazards[::-1], strict=True
        )
        squares = [n * w * discounted(u, w * hat / block.trials) for n, w, u in outcomes]
        return block.z.gram(squares[0] + squares[1])

    return fit.design.sum_with(np.broadcast_to(repeats, fit.design.n_rows), meat)


def _cluster_meat(fit: LikelihoodFit, cov: str, codes: Array) -> tuple[Array, int]:
    """The meat, and the clusters less one."""
    if (count := codes.max() + 1) < 2:
        raise ValueError("cluster has only one value. Cluster-robust errors need many clusters.")

    def sums(block: Block, codes: Array) -> list[tuple[Array, Array]]:
        local, present = pd.factorize(codes)
        return [(present, block.z.group_sums(fitted_rows(fit, block).score, local, len(present)))]

    scores = np.zeros((count, fit.design.size))
    for present, part in fit.design.sum_with(codes, sums):
        scores[present] += part
    scores = scores @ fit.inverse_root
    if cov != "HC3":
        return scores.T @ scores * count / (count - 1), count - 1
    steps = _steps_without(fit, codes, scores)
    return steps.T @ steps * (count - 1) / count, count - 1


def _steps_without(fit: LikelihoodFit, codes: Array, scores: Array) -> Array:
    """The jackknife: Newton's step from the estimate when each cluster is left out.

    With ``A`` a cluster's weighted rows, the other clusters' information is ``I - A'A``.
    """

    def weighted(block: Block) -> Array:
        return (
            block.z.times(fit.inverse_root) * np.sqrt(fitted_rows(fit, block).information)[:, None]
        )

    rows, order, sizes = fit.design.gather(weighted), np.argsort(codes), np.bincount(codes)
    starts, steps = np.cumsum(sizes) - sizes, np.empty_like(scores)
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        own = rows[order[starts[alike, None] + np.arange(size)]]
        if size > own.shape[2]:
            leverage, axes = np.linalg.eigh(own.mT @ own)
        else:
            _, lengths, axes = np.linalg.svd(own, full_matrices=False)
            leverage, axes = lengths**2, axes.mT
        gain = np.where(leverage < _WHOLE_LEVERAGE, 1 / (1 - leverage), 0.0)
        steps[alike] = (axes @ (gain[..., None] * (axes.mT @ scores[alike, :, None])))[..., 0]
    return steps


def read_clusters(cluster: Any, X: Any, length: int) -> Array:
    """A number for each row's cluster, from labels or from the name of a column of ``X``."""
    if isinstance(cluster, str):
        if not (hasattr(X, "columns") and cluster in (table := to_pandas(X)).columns):
            raise ValueError(
                f"cluster={cluster!r} is not a column of X. Pass the labels themselves."
            )
        cluster = table[cluster]
    labels = as_array(cluster)
    if labels.shape != (length,):
        raise ValueError(
            f"cluster has shape {labels.shape}. Pass a label for each of {length} rows."
        )
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise ValueError("cluster has missing values. Give every row a cluster.")
    return codes
