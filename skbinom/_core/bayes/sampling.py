"""Draws from a posterior by the method asked for, or by the quickest that is reliable."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from .hamiltonian import N_CHAINS, hamiltonian
from .importance import WIDTH, importance_resample
from .posterior import Laplace, Posterior, Whitened


class Sample(NamedTuple):
    points: Array
    """In the coordinates of Laplace's approximation, one chain after another."""
    method: str
    ess: Any
    problem: str
    """What the diagnostics found wrong, if anything."""
    r_hat: Any = np.nan
    pareto_k: float = np.nan


def sample(
    posterior: Posterior,
    laplace: Laplace,
    method: str,
    n_draws: int,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Sample:
    """``advance`` is told the share of the work that is done."""
    size = len(laplace.mode)
    if method == "laplace":
        # Each draw comes with its negative, which puts their mean exactly at the mode.
        half = rng.standard_normal((n_draws // 2, size))
        points = np.vstack([half, -half, np.zeros((n_draws % 2, size))])
        problem = "The mode is not a smooth maximum, or was not reached. Use method='auto'."
        return Sample(points, method, n_draws, "" if laplace.converged else problem)

    if method != "mcmc":
        target = Whitened(posterior, laplace, WIDTH)
        sir = importance_resample(target, n_draws, rng, advance, may_give_up=method == "auto")
        if sir and (sir.is_reliable or method == "sir"):
            problem = (
                f"Importance sampling is unreliable here (Pareto k {sir.pareto_k:.2f}, "
                f"{sir.ess:.0f} effective draws). Use method='auto'."
            )
            problem = "" if sir.is_usable else problem
            return Sample(sir.points, "sir", sir.ess, problem, pareto_k=sir.pareto_k)

    chains = hamiltonian(Whitened(posterior, laplace, N_CHAINS), n_draws, rng, advance)
    problem = (
        f"The chains have not mixed (R-hat up to {chains.r_hat.max():.3f}, as few as "
        f"{chains.ess.min():.0f} effective draws, {chains.divergent:.1%} divergent). Raise "
        "n_draws, or use priors with lighter tails."
    )
    problem = "" if chains.are_usable else problem
    return Sample(chains.points.reshape(-1, size), "mcmc", chains.ess, problem, chains.r_hat)
