"""Hamiltonian Monte Carlo (Neal 2011), with all chains stepped in one matrix product.

The coordinates start as those of Laplace's approximation, in which most posteriors are nearly
standard normal, so that a quarter of an orbit in a few steps gives an independent draw.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from ..._typing import Array
from .posterior import Whitened

N_CHAINS = 8
# The step is tuned to this chance of acceptance, within these limits, from the best step for a
# standard normal in one dimension.
_ACCEPTANCE, _STEP_RANGE, _FIRST_STEP = 0.85, (1e-4, 1.5), 1.2
# The gain of that tuning after k trajectories is _GAIN / (k + _GAIN) ** _DECAY (Robbins and Monro).
_GAIN, _DECAY = 3, 0.6
# Trajectories in each round of fitting the axes, of which the first fifth are not used.
_TUNING_LENGTHS, _BURN_IN = (30, 60, 120, 240), 5
# The fitted spread keeps a little of the old, so that it stays positive definite.
_MAX_TRUST = 0.98
# Varying the time breaks up orbits, and varying the step lets chains into narrow places.
_TIME_JITTER, _STEP_JITTER = (0.6, 1.4), (0.7, 1.2)
_MAX_STEPS = 100
# An unlikely start is reflected and drawn in by this factor, at most so many times.
_DRAWN_IN, _MAX_REDRAWS = -0.7, 60
# Stan's limit for the error in the energy, and the share of trajectories that may pass it.
_DIVERGENCE, _USABLE_DIVERGENT = 1000, 0.05
# The usual limits (Vehtari and others 2021), and what is allowed to runs too short to meet them:
# this over the number of draws in R-hat, and this share of the draws as their effective number.
_R_HAT, _ESS = 1.01, 400
_R_HAT_ALLOWANCE, _ESS_SHARE = 20, 0.1


class Chains(NamedTuple):
    points: Array
    """By chain, draw and coordinate."""
    ess: Array
    r_hat: Array
    divergent: float
    """The share of trajectories whose energy blew up."""

    @property
    def have_mixed(self) -> bool:
        total = self.points.shape[0] * self.points.shape[1]
        agree = self.r_hat.max() < _R_HAT + _R_HAT_ALLOWANCE / total
        return bool(agree and self.ess.min() > min(_ESS, _ESS_SHARE * total))

    @property
    def are_usable(self) -> bool:
        return self.have_mixed and self.divergent < _USABLE_DIVERGENT


class _Sampler:
    def __init__(self, target: Whitened, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.axes, self.step = np.eye(target.size), _FIRST_STEP * target.size**-0.25
        self.points = rng.standard_normal((N_CHAINS, target.size))
        # A chain that started on a steep wall, or outside the support, would never leave.
        floor = target.laplace.log_posterior - 2 * target.size - 3
        for _ in range(_MAX_REDRAWS):
            self.values = target.values(self.points)
            if not (unlikely := self.values < floor).any():
                break
            self.points[unlikely] *= _DRAWN_IN
        self.gradients = np.nan_to_num(target.gradients(self.points))
        self.trajectories = self.divergences = 0

    def move(self) -> float:
        """One trajectory of every chain; returns the mean chance of acceptance."""
        rng, target, axes = self.rng, self.target, self.axes
        time = np.pi / 2 * rng.uniform(*_TIME_JITTER)
        n_steps = min(int(np.ceil(time / self.step)), _MAX_STEPS)
        step = min(time / n_steps, self.step) * rng.uniform(*_STEP_JITTER, (N_CHAINS, 1))
        momentum = rng.standard_normal(self.points.shape)
        energy = np.square(momentum).sum(axis=1) / 2 - self.values
        points, gradients = self.points, self.gradients
        for k in range(n_steps):
            momentum = momentum + (step if k else step / 2) * (gradients @ axes)
            points = points + step * (momentum @ axes.T)
            gradients = target.gradients(points)
        momentum += step / 2 * (gradients @ axes)
        values = target.values(points)

        error = np.square(momentum).sum(axis=1) / 2 - values - energy
        chance = np.exp(-np.maximum(np.nan_to_num(error, nan=np.inf), 0))
        accept = rng.random(N_CHAINS) < chance
        self.points = np.where(accept[:, None], points, self.points)
        self.gradients = np.where(accept[:, None], gradients, self.gradients)
        self.values = np.where(accept, values, self.values)
        self.trajectories += N_CHAINS
        # Leaving the posterior's support is a plain rejection, not a divergence.
        self.divergences += int(((error > _DIVERGENCE) & (values > -np.inf)).sum())
        return float(chance[values > -np.inf].mean()) if (values > -np.inf).any() else 0.5

    def tune(self, length: int) -> Array:
        """Adapt the step over some trajectories, and return their points."""
        seen = []
        for k in range(length):
            self.step *= np.exp((self.move() - _ACCEPTANCE) * _GAIN / (k + _GAIN) ** _DECAY)
            self.step = float(np.clip(self.step, *_STEP_RANGE))
            seen.append(self.points)
        return np.concatenate(seen[length // _BURN_IN :])

    def reshape(self, points: Array) -> bool:
        """Fit the axes to the points' spread, as far as that is not noise; True if they moved."""
        size = self.target.size
        gap = np.atleast_2d(np.cov(np.linalg.solve(self.axes, points.T))) - np.eye(size)
        trust = 1 - 4 * size * (size + 1) / len(points) / np.square(gap).sum()
        if trust > 0:
            self.axes = self.axes @ np.linalg.cholesky(np.eye(size) + min(trust, _MAX_TRUST) * gap)
        return bool(trust > 0.5)


def hamiltonian(
    target: Whitened, n_draws: int, rng: np.random.Generator, advance: Callable[[float], object]
) -> Chains:
    """At least ``n_draws`` draws. Chains that mix slowly are run for longer, and thinned."""
    sampler = _Sampler(target, rng)
    for length in _TUNING_LENGTHS:
        if not sampler.reshape(sampler.tune(length)):
            break
    sampler.tune(_TUNING_LENGTHS[0])
    sampler.trajectories = sampler.divergences = 0

    length = max(-(-n_draws // N_CHAINS), 8)
    kept: list[Array] = []
    for thinning in (1, 2, 4, 8):
        while len(kept) < thinning * length:
            sampler.move()
            kept.append(sampler.points)
            advance(len(kept) / (thinning * length))
        points = np.stack(kept[::thinning], axis=1)
        design = target.posterior.design
        betas = design.basis.to_beta(target.laplace.thetas(points.reshape(-1, target.size)).T)
        betas = betas.reshape(target.size, N_CHAINS, length)
        ess, r_hat = (np.asarray(check(betas)) for check in (array_stats.ess, array_stats.rhat))
        chains = Chains(points, ess, r_hat, sampler.divergences / sampler.trajectories)
        if chains.have_mixed and ess.min() > n_draws / 2:
            break
    return chains
