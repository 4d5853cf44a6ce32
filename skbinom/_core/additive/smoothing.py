"""The variances of the terms, by marginal likelihood.

This is performance iteration (Gu, 1992): each Gram matrix defines a Gaussian working model, in
which the variances take a few Newton steps on their logs, with the average information of Gilmour,
Thompson and Cullis (1995), before the coefficients take one.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array
from ..data.design import Block
from ..linalg.arrow import plus_diagonal
from ..linalg.curvature import Curvature, factorize
from ..marginal.mode import laplace
from ..model.family import Family, Rows
from .backfit import Backfit
from .terms import Term, spans

# The log variances have a normal prior. It expects lines and little curvature until the data show
# some, keeps every variance finite, and lets terms learn from one another: each log variance
# is its kind's mean plus a part for the model, for the kind, for the term and for itself.
_MEANS = {"line": -2.5, "rank": -5.0, "smooth": -6.0, "rough": -4.5, "spiky": -8.0}
_MEANS |= {"levels": -1.0, "step": -1.0, "lone": -1.0}
_OTHER_MEAN = -4.0
_MODEL_SD, _KIND_SD, _TERM_SD, _OWN_SD = 1.5, 1.5, 1.2, 1.3
# Factors differ more than curves do: compare a sex with a family.
_LEVELS_SD = 3.0
# A gain in log marginal likelihood that moves no prediction by a tenth of its standard error.
_TOLERANCE = 0.02
# A climb also ends once it gains under this share of the likelihood. Backfitting may gain this many
# times more, since its last passes only share effects out among terms that overlap.
_RELATIVE_TOLERANCE, _SWEEP_SLACK = 1e-4, 2
# The longest step in a log variance. It is halved at each turn, and grows by this factor otherwise.
_MAX_LOG_STEP, _RECOVERY = 2.5, 1.3
# The variances wait after a step that moved a row's eta further: it may have overshot, and the
# working model would take the rows that it left behind for a huge signal.
_NEAR = 4.0
_STEPS_PER_GRAM = 3
_MAX_GRAMS = 100
_MAX_HALVINGS = 30
# A Gram matrix serves until this share of the rows' weights has moved, or one that matters has
# grown by this factor, beyond which Newton's steps would overshoot.
_DRIFT, _GROWTH, _NEGLIGIBLE_WEIGHT = 0.04, 1.5, 1e-4
# The bases overlap, so that only the prior identifies them. It must not be lost in rounding.
_LEAST_PRECISION = 1e-11
# Of the normal distribution. With the variances at their modes, bands miss a step in a small table.
_UPPER_DECILE = 1.28


class Prior:
    """Independent normal coefficients, and the prior of their log variances."""

    def __init__(self, terms: Sequence[Term]) -> None:
        owners = np.array([k for k, term in enumerate(terms) for _ in term.spectra], dtype=int)
        self.kinds = kinds = np.array([kind for term in terms for kind in term.spectra], dtype=str)
        self.slices = spans([len(term.spectra) for term in terms])
        """Each term's variances."""
        self.terms, self.places = terms, spans([term.width for term in terms])
        self.fixed = self._fixed_at(np.zeros(self.places[-1].stop))
        self.spectra = np.zeros((len(kinds), len(self.fixed)))
        for term, own, at in zip(terms, self.slices, self.places, strict=True):
            self.spectra[own, at] = np.reshape(list(term.spectra.values()), (-1, term.width))
        self.mean = np.array([_MEANS.get(kind, _OTHER_MEAN) for kind in kinds])
        covariance = _MODEL_SD**2 + _KIND_SD**2 * (kinds[:, None] == kinds)
        covariance += _TERM_SD**2 * (owners[:, None] == owners)
        covariance += np.diag(np.where(kinds == "levels", _LEVELS_SD, _OWN_SD) ** 2)
        self.concentration = np.linalg.inv(covariance)

    def _fixed_at(self, coefficients: Array) -> Array:
        pairs = zip(self.terms, self.places, strict=True)
        return np.concatenate([term.fixed_variances(coefficients[at]) for term, at in pairs])

    def at(self, coefficients: Array) -> Prior:
        """With any weak prior as the normal one that pulls as hard at these coefficients."""
        other = copy(self)
        other.fixed = self._fixed_at(coefficients)
        return other

    def precision(self, log_variances: Array) -> Array:
        """Of each coefficient; zero where the prior is flat."""
        return 1 / np.maximum(self.fixed + np.exp(log_variances) @ self.spectra, 1e-100)


class Working:
    """The Gaussian model with this Gram matrix and ``Z' W z``, at some log variances."""

    def __init__(self, prior: Prior, gram: Any, response: Array, log_variances: Array) -> None:
        self.prior, self.gram, self.response = prior, gram, response
        self.log_variances = log_variances
        self.precision = prior.precision(log_variances) + _LEAST_PRECISION * gram.diagonal()
        factor = factorize(plus_diagonal(gram, self.precision))
        if factor is None:
            raise ValueError(
                "The likelihood has no curvature left in floating point. Check that an offset is "
                "on the scale of the link."
            )
        self.factor: Curvature = factor
        self.coefficients = factor.solve(response)
        deviation = log_variances - prior.mean
        self.pull = prior.concentration @ deviation
        peak = (response @ self.coefficients - deviation @ self.pull) / 2
        self.value = laplace(peak, factor, self.precision)

    def _derivatives(self) -> tuple[Array, Array, Array]:
        """The log variances' gradient, curvature, and pull on the coefficients."""
        precision = self.precision
        slopes = self.prior.spectra * np.exp(self.log_variances)[:, None] * precision
        excess = precision * self.coefficients**2 - degrees_of_freedom(self.factor, precision)
        gradient = slopes @ excess / 2
        moves = slopes * self.coefficients
        pulls = moves * precision
        root, own = self.factor.root()
        half = pulls @ root
        information = (pulls @ (moves - pulls * own).T - half @ half.T) / 2
        # Far from the peak, the log scale bends the function by as much as it slopes.
        curvature = information + np.diag(np.abs(gradient) / 2) + self.prior.concentration
        return gradient - self.pull, curvature, pulls

    def covariance(self, factor: Curvature) -> tuple[Array, Array]:
        """The posterior covariance of the coefficients, as ``root @ root.T + diag(own)``.

        It is the inverse of the factored curvature (Wahba, 1983), with two allowances for the
        uncertainty of the variances. Each is taken at its posterior's upper decile, and the
        coefficients move with them (Kass and Steffey, 1989).
        """
        _, curvature, pulls = self._derivatives()
        spread = np.linalg.inv(np.linalg.cholesky(curvature))
        higher = self.log_variances + _UPPER_DECILE * np.linalg.norm(spread, axis=0)
        change = self.prior.precision(higher) - self.prior.precision(self.log_variances)
        root, own = (factorize(plus_diagonal(factor.matrix, change)) or factor).root()
        return np.hstack([root, self.factor.solve(pulls.T @ spread.T)]), own

    def improved(self, longest: float, least: float) -> Working:
        """After one step of at most this length; itself if the gain is under ``least``."""
        gradient, curvature, _ = self._derivatives()
        step = np.linalg.solve(curvature, gradient)
        step *= longest / np.abs(step).max(initial=longest)
        gain = step @ gradient / 2
        while gain > least:
            trial = Working(self.prior, self.gram, self.response, self.log_variances + step)
            if trial.value > self.value:
                return trial
            step, gain = step / 2, gain / 2
        return self


class Gram:
    """``Z' diag(weights) Z``, which is kept while the weights change little."""

    def __init__(self, z: Any, weights: Array) -> None:
        self.z, self.weights, self.matrix = z, weights, z.curvature(weights)

    def at(self, w: Array) -> Gram:
        has_drifted = np.abs(w - self.weights).sum() > _DRIFT * w.sum()
        has_grown = (w > _GROWTH * self.weights + _NEGLIGIBLE_WEIGHT).any()
        return Gram(self.z, w) if has_drifted or has_grown else self


class Smoothed(NamedTuple):
    coefficients: Array
    rows: Rows
    gram: Gram
    working: Working
    n_iter: int
    converged: bool


def smooth(
    family: Family,
    block: Block,
    backfit: Backfit,
    prior: Prior,
    coefficients: Array,
    log_variances: Array,
    smooths: bool,
) -> Smoothed:
    """Climb from the given coefficients and log variances, and move the ``backfit`` along."""
    z, rows = block.z, family.at(block, block.eta(coefficients) + backfit.eta())
    gram = Gram(z, rows.information)
    longest, last_move, is_near = _MAX_LOG_STEP, np.zeros(len(log_variances)), True
    for n_iter in range(1, _MAX_GRAMS + 1):
        enough = _TOLERANCE * (5 + len(log_variances) / 10) - _RELATIVE_TOLERANCE * rows.value
        gram, prior = gram.at(rows.information), prior.at(coefficients)
        response = gram.matrix @ coefficients + z.project(rows.score)
        working = first = Working(prior, gram.matrix, response, log_variances)
        for _ in range(_STEPS_PER_GRAM if smooths and is_near else 0):
            working, earlier = working.improved(longest, enough / 2), working
            if working is earlier:
                break
        # The working model changes with the weights, and near separation the two can cycle.
        move = working.log_variances - log_variances
        if move @ last_move < 0:
            longest = min(longest, np.abs(move).max()) / 2
        elif move.any():
            longest = min(_RECOVERY * longest, _MAX_LOG_STEP)
        last_move = move if move.any() else last_move
        log_variances, precision = working.log_variances, working.precision

        step = working.coefficients - coefficients
        eta_step, gain = z.times(step), 0.0
        for _ in range(_MAX_HALVINGS):
            trial = family.at(block, rows.eta + eta_step)
            gain = trial.value - rows.value - (precision * step) @ (coefficients + step / 2)
            if gain > -_TOLERANCE:
                coefficients, rows = coefficients + step, trial
                break
            step, eta_step = step / 2, eta_step / 2
        was_near, is_near = is_near, gain < enough or np.abs(eta_step).max() < _NEAR
        del trial, eta_step
        rows, more = backfit.sweep(family, block, rows, smooths)
        if was_near and max(gain, working.value - first.value, more / _SWEEP_SLACK) < enough:
            return Smoothed(coefficients, rows, gram, working, n_iter, True)
    return Smoothed(coefficients, rows, gram, working, _MAX_GRAMS, False)


def degrees_of_freedom(factor: Curvature, precision: Array) -> Array:
    """Each coefficient's: the share of its prior variance that the data remove."""
    return 1 - precision * factor.inverse_diagonal()
