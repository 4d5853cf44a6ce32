"""From the training data to what a mixed model stores."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from .._core.marginal.averaging import latent_scale
from .._core.marginal.climb import Maximum
from .._core.marginal.exact import MAX_EFFECTS
from .._core.marginal.fixed import FixedEffects
from .._core.marginal.integral import Integral
from .._core.marginal.laplace_error import laplace_errors, stretch
from .._core.marginal.mixed import InfiniteVariance, MixedModel
from .._core.marginal.satterthwaite import Satterthwaite
from .._core.marginal.unbounded import Unbounded
from .._input.parameters import check_count
from .._typing import Array
from ..exceptions import SeparationError, SeparationWarning
from ..links import Link
from .random_terms import FittedTerm, RandomDesign, joined, owners

# The weights of further points underflow.
MAX_POINTS = 1000
# An estimate that is out by this many standard errors has a 95% interval that covers 92%.
_NOTABLE_SHIFT = 0.5
# A shorter first step than this is taken at its word.
_SLIGHT_SHIFT = 0.1
# What stands for an infinite standard deviation in predictions, in units of the link's scale,
# and how far inside its range a known group's effect is then put.
_HUGE_SD, _MARGIN = 1e6, 40.0


def read_integration(integration: Any, n_effects: int) -> int | None:
    """The points for each group: 1 for Laplace, and None for the integral if it can be had."""
    if isinstance(integration, str):
        if integration not in ("auto", "laplace"):
            raise ValueError(
                f"integration={integration!r} is unknown. Use 'auto', 'laplace' or a number of "
                "points."
            )
        return None if integration == "auto" else 1
    check_count("integration", integration)
    if integration > MAX_POINTS:
        raise ValueError(f"integration={integration} is over {MAX_POINTS}. Use 'auto'.")
    if integration > 1 and n_effects != 1:
        raise ValueError(
            f"Quadrature needs one random term with one effect, and the formula has {n_effects} "
            "effects. Use integration='auto' or 'laplace'."
        )
    return int(integration)


def block_diagonal(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else linalg.block_diag(*blocks)


def random_attributes(
    designs: Sequence[RandomDesign], model: MixedModel, fixed: FixedEffects, found: Maximum
) -> dict[str, Any]:
    """The terms' covariances and modes, and the degrees of freedom that they leave."""
    likelihood, theta = found.likelihood, found.parameters[fixed.size :]
    effects = likelihood.effects
    given = likelihood.conditional(found.parameters)
    if given is None:
        raise ValueError(
            "The random effects have no mode at the estimates, as can happen under a heavy-tailed "
            "link. Use the logit or the probit link, or fewer random terms."
        )
    factor = effects.factor(theta)
    shares = [np.square(factor[term.slots]).sum() for term in effects.terms]
    fields: tuple[list[Any], ...] = (
        joined(designs, effects.roots(theta), block_diagonal),
        joined(designs, effects.conditional(theta, given.u), np.hstack),
        joined(designs, effects.conditional_sds(theta, given.mode.factor), np.hstack),
        joined(designs, shares, sum),
    )
    return {
        "random_terms_": [FittedTerm(*term) for term in zip(designs, *fields, strict=True)],
        "singular_": not factor.diagonal().all(),
        "integration_": likelihood.method,
        "laplace_error_": np.nan,
        "_rule": (likelihood.rung, effects.axes) if isinstance(likelihood, Integral) else None,
        "satterthwaite_": Satterthwaite.at(likelihood, given, model.effects).mapped(
            fixed.to_beta, fixed.design.basis.positions
        ),
    }


def measure_laplace(designs: Sequence[RandomDesign], fixed: FixedEffects, found: Maximum) -> float:
    """How many standard errors Laplace's approximation is out by. It warns if that matters."""
    likelihood, p = found.likelihood, fixed.size
    given = likelihood.conditional(found.parameters)
    shares = laplace_errors(likelihood, given, found.covariance)
    to_user = linalg.block_diag(fixed.to_beta, np.eye(len(found.parameters) - p))
    errors = np.sqrt(np.vecdot(to_user @ found.covariance, to_user))
    shares = shares @ to_user.T / np.where(errors > 0, errors, np.inf)
    shifts = np.abs(shares.sum(axis=0))
    if _SLIGHT_SHIFT < (shift := float(shifts.max())) <= _NOTABLE_SHIFT:
        shift = max(shift, stretch(likelihood, given))
    if shift > _NOTABLE_SHIFT:
        own = np.abs(shares[:, shifts.argmax()])
        part = np.argmax([own[term.slots].sum() for term in likelihood.effects.terms])
        warnings.warn(
            f"This model needs Laplace's approximation, which has moved an estimate by about "
            f"{shift:.1f} standard errors, mostly through ({designs[owners(designs)[part]].name}). "
            f"Nested terms with up to {MAX_EFFECTS} effects in all are integrated exactly; to "
            "accept the approximation, pass integration='laplace'.",
            stacklevel=3,
        )
    return shift


def at_infinite_variance(
    designs: Sequence[RandomDesign], error: InfiniteVariance, fixed: FixedEffects, link: Link
) -> tuple[Maximum, dict[str, Any]]:
    """Stand-ins for the estimates that predict as the likelihood's limit does, with a warning."""
    design, limit = designs[owners(designs)[error.term]], error.limit
    cause = (
        f"The variance of ({design.name}) has no finite estimate: the likelihood rises with it for "
        f"ever, as it does when each level of {design.grouping.name!r} has only successes or "
        "only failures."
    )
    remedy = "Drop the term, or fit one row for each group with BinomialGLMClassifier."
    if limit is None or len(limit.gamma) < fixed.size:
        raise SeparationError(f"{cause} {remedy}") from None
    warnings.warn(
        f"{cause} It is reported as inf, and the model predicts as in that limit. {remedy}",
        SeparationWarning,
        stacklevel=3,
    )
    sd = _HUGE_SD * latent_scale(link)
    parameters, unknown = (
        np.append(sd * limit.gamma, np.inf),
        np.full((fixed.size + 1,) * 2, np.nan),
    )
    modes = sd * _likeliest(limit)[:, None]
    fitted = {
        "random_terms_": [FittedTerm(design, np.full((1, 1), sd), modes, modes * np.nan, np.inf)],
        "singular_": False,
        "integration_": "limit",
        "laplace_error_": np.nan,
        "_rule": None,
        "satterthwaite_": Satterthwaite.unlimited(),
    }
    return Maximum(None, parameters, limit.value, unknown, 1, True), fitted


def _likeliest(limit: Unbounded) -> Array:
    """The standardised effect nearest to zero that gives each group its own outcomes."""
    margin = np.minimum(_MARGIN / _HUGE_SD, (limit.high - limit.low) / 2)
    return np.clip(0.0, limit.low + margin, limit.high - margin)
