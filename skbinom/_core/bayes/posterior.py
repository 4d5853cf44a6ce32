"""The posterior, its mode and Laplace's approximation."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...priors import Prior
from ..data.design import Design
from ..data.moments import moments
from ..fitting.barrier import feasible, follow_barrier
from ..fitting.problem import Problem
from ..fitting.start import overall_eta
from ..model.family import Family
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, newton
from ..optimize.objective import Need, Objective, Point
from ..profile.batch import Batch
from ..profile.local import LocalRows
from .priors import Factors, Product, default_scales

# Points that are tried for one where the posterior is not zero, at distances that rise through
# this range of the default prior's scales.
_TRIES, _TRIED_DISTANCES = 200, (0.01, 3.0)
# A smaller curvature, in those scales, says nothing about the posterior's spread.
_FLAT = 1e-8


@dataclass(frozen=True)
class Posterior:
    """The likelihood of a centred design, times a prior on ``mapping @ theta + shift``."""

    design: Design
    family: Family
    prior: Prior
    mapping: Array
    shift: Array
    scales: Array
    """The default prior's scales, which also say what is a small change in each coefficient."""

    @classmethod
    def of(cls, design: Design, family: Family, slopes: Factors, intercept: Factors) -> Posterior:
        """The rest get the default prior, whose intercept is that at the mean of every column."""
        scales, mapping, shift = default_scales(design), np.eye(design.size), np.zeros(design.size)
        if design.basis.intercept:
            design = design.rebased(replace(design.basis, centre=moments(design).means[1:]))
            if intercept:
                mapping = design.basis.to_beta(mapping)
            else:
                shift[0] = _mean_offset(design)
        prior = Product.with_defaults([*intercept[: design.basis.intercept], *slopes], scales)
        return cls(design, family, prior, mapping, shift, scales)

    def log_prior(self, thetas: Array) -> Array:
        return self.prior.log_density(thetas @ self.mapping.T + self.shift)

    def prior_gradient(self, thetas: Array) -> Array:
        return self.prior.gradient(thetas @ self.mapping.T + self.shift, self.scales) @ self.mapping

    def objective(self, design: Design) -> Objective:
        def log_posterior(theta: Array, need: Need) -> Point:
            point, row = Likelihood(design, self.family)(theta, Need.CURVATURE), theta[None]
            curvature = self.prior.curvature(row @ self.mapping.T + self.shift, self.scales)
            return Point(
                theta,
                point.value + self.log_prior(row)[0],
                point.gradient + self.prior_gradient(row)[0],
                point.curvature + self.mapping.T @ curvature @ self.mapping,
            )

        return log_posterior

    def _start(self) -> Array:
        """A point where neither the prior nor the likelihood is zero."""
        design, link, level = self.design, self.family.link, np.zeros(self.design.size)
        if design.basis.intercept:
            level[0] = overall_eta(design, link) - _mean_offset(design)
        level = level if link.unbounded else feasible(design, link, level)
        nudges = np.random.default_rng(0).standard_normal((_TRIES, design.size))
        nudges[:3] = [[0], [1], [-1]]
        starts = level + nudges * self.scales * np.geomspace(*_TRIED_DISTANCES, _TRIES)[:, None]
        for start in starts:
            if np.isfinite(self.objective(design)(start, Need.CURVATURE).value):
                return start
        raise ValueError(
            "The prior is zero or NaN at every point that was tried. Check that it returns a "
            "log-density, and that its support is in the units of the coefficients."
        )

    def laplace(self, stopping: Stopping) -> Laplace:
        design, scale = self.design, Problem(self.design, None).scale

        def climb(stage: Design, start: Array, stopping: Stopping) -> Solution:
            return newton(self.objective(stage), start, scale, stopping)

        mode = follow_barrier(design, self.family.link, self._start(), stopping, climb)
        top = self.objective(design)(mode.theta, Need.CURVATURE)
        if not np.isfinite(top.value):
            # The last step, which is not checked, has left the prior's support.
            top = self.objective(design)(mode.point.theta, Need.CURVATURE)
        # On a boundary or a corner the curvature may not be positive; samplers need only a scale.
        values, vectors = np.linalg.eigh(top.curvature * self.scales * self.scales[:, None])
        root = self.scales[:, None] * vectors / np.sqrt(np.where(values > _FLAT, values, 1.0))
        root = np.linalg.qr(root.T)[1].T
        converged = mode.converged and values[0] > 0
        return Laplace(
            top.theta, root * np.sign(root.diagonal()), top.value, max(mode.n_iter, 1), converged
        )


def _mean_offset(design: Design) -> float:
    zero = np.zeros(design.size)
    return design.sum(lambda block: block.trials @ block.eta(zero)) / sum(design.totals)


class Laplace(NamedTuple):
    """The normal distribution that matches the posterior's mode and curvature."""

    mode: Array
    root: Array
    """Lower triangular; ``root @ root.T`` is the covariance."""
    log_posterior: float
    n_iter: int
    converged: bool

    def thetas(self, points: Array) -> Array:
        """From rows of the coordinates ``t`` in which this distribution is standard normal."""
        return self.mode + points @ self.root.T

    @property
    def log_evidence(self) -> float:
        log_volume = np.log(self.root.diagonal()).sum() + len(self.mode) * np.log(2 * np.pi) / 2
        return float(self.log_posterior + log_volume)


class Whitened:
    """The log posterior of ``t``, where ``theta = mode + root @ t``, at many points at once."""

    def __init__(self, posterior: Posterior, laplace: Laplace, width: int) -> None:
        self.posterior, self.laplace, self.size = posterior, laplace, len(laplace.mode)
        data = [(posterior.design, np.eye(self.size))]
        self.batch = Batch(LocalRows.of(data, laplace.mode, laplace.root), posterior.family, width)

    def values(self, points: Array) -> Array:
        values = self.batch.values(points) + self.posterior.log_prior(self.laplace.thetas(points))
        return np.where(np.isnan(values), -np.inf, values)

    def gradients(self, points: Array) -> Array:
        prior = self.posterior.prior_gradient(self.laplace.thetas(points))
        return self.batch.gradients(points) + prior @ self.laplace.root
