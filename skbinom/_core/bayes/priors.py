"""The joint prior of a model's coefficients, from the forms in which users give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._typing import Array
from ...priors import LogDensity, Prior, StudentT
from ..data.design import Design
from ..weak_prior.scales import INTERCEPT_SCALE, SLOPE_SCALE, means_and_units

# Gelman and others (2008) use a Cauchy, under which a separated posterior can have no mean.
_DEFAULT_DF = 7

type Factors = list[tuple[Prior, Array]]
"""Independent priors, each with the positions of its coefficients."""


def default_scales(design: Design) -> Array:
    """2.5 per range of a two-valued column, and per two standard deviations of any other."""
    scales = SLOPE_SCALE / means_and_units(design)[1]
    scales[: design.basis.intercept] = INTERCEPT_SCALE
    return scales


@dataclass(frozen=True)
class Product(Prior):
    """Independent priors, which between them cover every coefficient once."""

    factors: Factors

    @classmethod
    def with_defaults(cls, given: Factors, scales: Array) -> Product:
        """The coefficients that have no prior get the default t, with their scales."""
        rest = np.setdiff1d(np.arange(len(scales)), [j for _, at in given for j in at])
        return cls(
            [*given, (StudentT(_DEFAULT_DF, 0.0, scales[rest]), rest)] if rest.size else given
        )

    def log_density(self, beta: Array) -> Array:
        return np.sum([prior.log_density(beta[:, at]) for prior, at in self.factors], axis=0)

    def gradient(self, beta: Array, scale: Array) -> Array:
        gradient = np.empty_like(beta)
        for prior, at in self.factors:
            gradient[:, at] = prior.gradient(beta[:, at], scale[at])
        return gradient

    def curvature(self, beta: Array, scale: Array) -> Array:
        matrix = np.zeros((len(scale), len(scale)))
        for prior, at in self.factors:
            matrix[at[:, None], at] = prior.curvature(beta[:, at], scale[at])
        return matrix


def read_prior(prior: Any, positions: Sequence[int]) -> Factors:
    """For some coefficients: one prior of them all, a list with one for each, or None."""
    size = len(positions)
    if prior is None:
        return []
    if isinstance(prior, list | tuple):
        if len(prior) != size:
            raise ValueError(f"There are {len(prior)} priors. Give one for each of {size} columns.")
        return [f for each, j in zip(prior, positions, strict=True) for f in read_prior(each, [j])]
    if hasattr(prior, "logpdf") and hasattr(prior, "dist"):
        prior = LogDensity(prior.logpdf, elementwise=True)
    elif callable(prior) and not isinstance(prior, type):
        prior = LogDensity(prior)
    elif not isinstance(prior, Prior):
        raise TypeError(
            f"{prior!r} is not a prior. Use one from skbinom.priors, such as Normal(0, 1), a "
            "frozen SciPy distribution, or a function that gives the log-density."
        )
    prior.check(size)
    return [(prior, np.array(positions))] if size else []


def read_named_priors(priors: Mapping[Any, Any], positions: Mapping[str, Sequence[int]]) -> Factors:
    """``positions`` has those of the coefficients that each name stands for."""
    factors: Factors = []
    owners: dict[int, str] = {}
    for name, prior in priors.items():
        if name not in positions:
            raise ValueError(
                f"prior names {name!r}, which is not a column or term with a coefficient to "
                f"estimate. Use one of {list(positions)[:20]}; the intercept has intercept_prior."
            )
        for j in positions[name]:
            if (owner := owners.setdefault(j, name)) != name:
                raise ValueError(
                    f"prior names both {owner!r} and {name!r}, which share a coefficient. Name "
                    "either the whole term or its columns."
                )
        factors += read_prior(prior, positions[name])
    return factors
