"""The posterior, its mode and Laplace's approximation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...links import Link
from ...priors import Prior, StudentT, _Product
from ..data.design import Block, Design
from ..data.moments import moments
from ..fitting.barrier import barrier_path, feasible
from ..fitting.problem import Problem
from ..fitting.start import overall_eta
from ..model.likelihood import Likelihood
from ..optimize.newton import Solution, Stopping, maximize
from ..optimize.objective import Need, Objective, Point
from ..profile.batch import Batch, local_design

# Gelman and others (2008) use a Cauchy, under which a separated posterior can have no mean.
_DEFAULT_DF, _SLOPE_SCALE, _INTERCEPT_SCALE = 7, 2.5, 10.0


def default_scales(design: Design) -> Array:
    """2.5 per range of a two-valued column, and per two standard deviations of any other."""
    (low, high), trials = design.extremes, sum(design.totals)
    deviations = moments(design).deviations * np.sqrt(trials / (trials - 1) if trials > 1 else 1)

    def inner_values(block: Block) -> Array:
        z = block.z.toarray()
        return ((low < z) & (z < high)).sum(axis=0)

    units = np.where(design.sum(inner_values) > 0, 2 * deviations, high - low)
    scales = _SLOPE_SCALE / np.where(units > 0, units, 1.0)
    scales[: design.basis.intercept] = _INTERCEPT_SCALE
    return scales


@dataclass(frozen=True)
class Posterior:
    """The likelihood of a centred design, times a prior on ``mapping @ theta + shift``."""

    design: Design
    link: Link
    prior: Prior
    mapping: Array
    shift: Array
    scales: Array
    """The default prior's scales, which also say what is a small change in each coefficient."""

    @classmethod
    def of(
        cls, design: Design, link: Link, slopes: Prior | None, intercept: Prior | None
    ) -> Posterior:
        """None is the default prior, whose intercept is that at the mean of every column."""
        scales, first = default_scales(design), int(design.basis.intercept)
        mapping, shift = np.eye(design.size), np.zeros(design.size)
        factors = []
        if first:
            design = design.rebased(replace(design.basis, centre=moments(design).means[1:]))
            if intercept is None:
                shift[0] = design.sum(lambda b: b.trials @ b.eta(shift)) / sum(design.totals)
            else:
                mapping = design.basis.to_beta(mapping)
            factors.append((intercept or StudentT(_DEFAULT_DF, 0.0, scales[0]), slice(1)))
        if design.size > first:
            factors.append(
                (slopes or StudentT(_DEFAULT_DF, 0.0, scales[first:]), slice(first, None))
            )
        return cls(design, link, _Product(factors), mapping, shift, scales)

    def log_prior(self, thetas: Array) -> Array:
        return self.prior.log_density(thetas @ self.mapping.T + self.shift)

    def prior_gradient(self, thetas: Array) -> Array:
        return self.prior.gradient(thetas @ self.mapping.T + self.shift, self.scales) @ self.mapping

    def objective(self, design: Design) -> Objective:
        def log_posterior(theta: Array, need: Need) -> Point:
            point, row = Likelihood(design, self.link)(theta, Need.CURVATURE), theta[None]
            bend = self.prior.curvature(row @ self.mapping.T + self.shift, self.scales)
            return Point(
                theta,
                point.value + self.log_prior(row)[0],
                point.gradient + self.prior_gradient(row)[0],
                point.curvature + self.mapping.T @ bend @ self.mapping,
            )

        return log_posterior

    def _start(self) -> Array:
        """A point where neither the prior nor the likelihood is zero."""
        design, first = self.design, int(self.design.basis.intercept)
        level = np.zeros(design.size)
        if first:
            offset = design.sum(lambda b: b.trials @ b.eta(level)) / sum(design.totals)
            level[0] = overall_eta(design, self.link) - offset
        level = level if self.link.unbounded else feasible(design, self.link, level)
        nudges = np.random.default_rng(0).standard_normal((200, design.size))
        nudges[:3] = [[0], [1], [-1]]
        starts = level + nudges * self.scales * np.geomspace(0.01, 3, 200)[:, None]
        for start in starts:
            if np.isfinite(self.objective(design)(start, Need.CURVATURE).value):
                return start
        raise ValueError(
            "The prior is zero or NaN at every point that was tried. Check that it returns a "
            "log-density, and that its support is in the units of the coefficients."
        )

    def laplace(self, stopping: Stopping) -> Laplace:
        design, theta, n_iter = self.design, self._start(), 0
        reach = Problem(design, None).reach
        stages = [design] if self.link.unbounded else barrier_path(design, self.link)
        solutions: list[Solution] = []
        for stage in stages:
            solutions.append(maximize(self.objective(stage), theta, reach, stopping.after(n_iter)))
            theta, n_iter = solutions[-1].point.theta, n_iter + solutions[-1].n_iter
        mode = solutions[-1].theta if self.link.unbounded else theta
        top = self.objective(design)(mode, Need.CURVATURE)
        if not np.isfinite(top.value):
            top = self.objective(design)(theta, Need.CURVATURE)
        # On a boundary or a corner the curvature may not be positive; samplers need only a scale.
        values, vectors = np.linalg.eigh(top.curvature * self.scales * self.scales[:, None])
        root = self.scales[:, None] * vectors / np.sqrt(np.where(values > 1e-8, values, 1.0))
        root = np.linalg.qr(root.T)[1].T
        converged = solutions[-1].converged and values[0] > 0
        return Laplace(
            top.theta, root * np.sign(root.diagonal()), top.value, max(n_iter, 1), converged
        )


class Laplace(NamedTuple):
    """The normal distribution that matches the posterior's mode and curvature."""

    mode: Array
    root: Array
    """Lower triangular; ``root @ root.T`` is the covariance."""
    log_posterior: float
    n_iter: int
    converged: bool

    @property
    def log_evidence(self) -> float:
        log_volume = np.log(self.root.diagonal()).sum() + len(self.mode) * np.log(2 * np.pi) / 2
        return float(self.log_posterior + log_volume)


class Whitened:
    """The log posterior of ``t``, where ``theta = mode + root @ t``, at many points at once."""

    def __init__(self, posterior: Posterior, laplace: Laplace, width: int) -> None:
        self.posterior, self.laplace, self.size = posterior, laplace, len(laplace.mode)
        data = [(posterior.design, np.eye(self.size))]
        self.batch = Batch(local_design(data, laplace.mode, laplace.root), posterior.link, width)

    def thetas(self, points: Array) -> Array:
        return self.laplace.mode + points @ self.laplace.root.T

    def values(self, points: Array) -> Array:
        values = self.batch.values(points) + self.posterior.log_prior(self.thetas(points))
        return np.where(np.isnan(values), -np.inf, values)

    def gradients(self, points: Array) -> Array:
        prior = self.posterior.prior_gradient(self.thetas(points))
        return self.batch.gradients(points) + prior @ self.laplace.root
