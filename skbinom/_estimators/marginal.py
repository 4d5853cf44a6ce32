"""What the mixed and the beta-binomial classifiers share: a likelihood with further parameters."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from .._core.fitting.fit import Fit
from .._core.linalg.covariance import Covariance
from .._core.marginal.climb import Maximum
from .._core.marginal.fixed import FixedEffects
from .._core.optimize.newton import Stopping
from .._core.separation.verdict import Separation
from .._report.summary import listed
from .._typing import Array
from ..exceptions import SeparationWarning
from ..links import Link
from .frequentist import FrequentistClassifier, fitted_attributes, warn_unless_converged
from .separation import describe_separation
from .training import Training


class Joint(NamedTuple):
    """The parameters that follow the coefficients, as the numerics hold them."""

    extra: Array
    covariance: Array
    """Of the coefficients that are not aliased, and then of ``extra``."""
    height: float
    """The likelihood's kernel at the estimates, by which an analysis knows the training data."""


class MarginalClassifier(FrequentistClassifier):
    """A linear classifier whose likelihood is averaged over something that varies at random."""

    joint_: Joint

    def _checked_link(self) -> Link:
        link = super()._checked_link()
        if not link.unbounded:
            raise ValueError(
                f"{type(self).__name__} needs a link that takes the whole line into (0, 1), and "
                f"the {link.name} link does not. Use the logit link, and get risk ratios or "
                "differences from skbinom.analyze(model, X, y).marginal_effects()."
            )
        return link

    def _attributes(
        self,
        training: Training,
        link: Link,
        fixed: FixedEffects,
        plain: Fit | Separation,
        found: Maximum,
        method: str,
    ) -> dict[str, Any]:
        """What both classifiers store. It warns of separation, and of a failure to converge."""
        p, response = fixed.size, training.response
        extra, height = found.parameters[p:], found.value
        separation = plain if isinstance(plain, Separation) else None
        if separation is not None:
            height = found.likelihood(found.parameters).value
            warnings.warn(
                f"{describe_separation(separation, training)} Those coefficients were given a weak "
                "Cauchy prior, which keeps them finite; the rest of the model rests on the other "
                "rows.",
                SeparationWarning,
                stacklevel=3,
            )
        beta = fixed.to_beta @ found.parameters[:p]
        fit = Fit(beta, None, None, beta, found.value, found.n_iter, found.converged, separation)
        warn_unless_converged(fit, self.max_iter)
        stopping = Stopping(self.tol, self.max_iter)
        fitted = fitted_attributes(
            training, link, fit, fixed.aliasing, method=method, stopping=stopping
        )

        to_user = linalg.block_diag(fixed.to_beta, np.eye(len(extra)))
        joint = to_user @ found.covariance @ to_user.T
        positions = fixed.design.basis.positions - (not training.terms.intercept)
        covariance = Covariance(joint[:p, :p]).placed(positions, len(fitted["std_errors_"]))
        saturated = _saturated(fixed) if training.is_grouped else 0.0
        return fitted | {
            "record_": replace(fitted["record_"], covariance=covariance),
            "joint_": Joint(extra, joint, float(height)),
            "std_errors_": np.sqrt(covariance.diagonal()),
            "deviance_": fitted["deviance_"] + 2 * saturated,
            "null_deviance_": fitted["null_deviance_"] + 2 * saturated,
            "df_resid_": fitted["df_resid_"] - len(extra),
            "aic_": fitted["aic_"] + 2 * len(extra),
            "bic_": fitted["bic_"] + math.log(response.n_observations) * len(extra),
        }

    def _closing_lines(self, names: list[str]) -> list[str]:
        """The criteria, and what a reader of the summary must know of the fit."""
        record, columns = self.record_, np.array(names[self.record_.intercept :], dtype=object)
        criteria = f"Log-likelihood: {self.loglik_:.3f}  AIC: {self.aic_:.3f}  BIC: {self.bic_:.3f}"
        lines = {
            criteria: not np.isnan(self.aic_),
            f"Aliased with earlier columns, so set to 0: {listed(columns[self.aliased_])}": (
                self.aliased_.any()
            ),
            "The data are separated: the coefficients that have no finite estimate have a weak "
            "prior, and the likelihood is the limit's.": self.separated_,
            "The standard errors are sandwich estimates.": record.is_sandwich,
            "Resampled rows are not data: get standard errors from skbinom.bootstrap.": (
                record.resampled
            ),
            "The fit did not converge.": not self.converged_,
        }
        return [line for line, applies in lines.items() if applies] + record.weight_notes


def _saturated(fixed: FixedEffects) -> float:
    """The binomial kernel of a model that fits every row exactly."""
    block = fixed.block
    counts = np.array([block.successes, block.failures])
    return float(special.xlogy(counts, counts / block.trials).sum())
