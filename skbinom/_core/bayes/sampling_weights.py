"""A posterior under sampling weights, given the sandwich's spread (Williams and Savitsky 2021).

Such weights put the posterior in the right place, but its spread is that of a sample in which
they were counts. Rescaling the draws about their mean corrects it.
"""

import numpy as np

from ..._typing import Array
from ..data.design import Block, Design
from .posterior import Laplace, Posterior, Whitened


def sandwich_scaling(posterior: Posterior, laplace: Laplace, rows: Design) -> Array:
    """The symmetric root of the sandwich, in the coordinates of Laplace's approximation.

    ``rows`` are the sampled units, not pooled. The prior keeps its share of the curvature.
    """

    def meat_less_curvature(block: Block) -> Array:
        at_mode = posterior.family.at(block, block.eta(laplace.mode))
        return block.z.gram(np.square(at_mode.score) - at_mode.weights)

    root = laplace.root
    values, vectors = np.linalg.eigh(root.T @ rows.sum(meat_less_curvature) @ root)
    return vectors * np.sqrt(np.maximum(1 + values, 0.0)) @ vectors.T


def rescaled(posterior: Posterior, laplace: Laplace, points: Array, scaling: Array) -> Array:
    """The points, spread about their mean. Any that would leave the support stays where it is."""
    moved = (mean := points.mean(axis=0)) + (points - mean) @ scaling
    if posterior.family.link.unbounded:
        densities = posterior.log_prior(laplace.thetas(moved))
    else:
        densities = Whitened(posterior, laplace, len(moved)).values(moved)
    return np.where(np.isfinite(densities)[:, None], moved, points)
