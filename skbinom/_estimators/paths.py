"""Paths of penalties over all the rows, and their scores on the folds of a cross-validation."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.linalg.bordered import Bordered
from .._core.linalg.stored import as_matrix
from .._core.optimize.newton import Stopping
from .._core.penalized.elastic_net import ElasticNet, Shrinkage
from .._core.penalized.path import fit_path
from .._core.penalized.unpenalized import finite_net
from .._core.threads import numerics
from .._input.grouping import outcome_rows
from .._input.tables import take_rows
from .._typing import Array
from ..links import Link
from ..metrics._scored import Scored
from ..metrics._scorers import Scorer, deviance_scorer
from .glm import BinomialGLMClassifier
from .linear import linear_attributes
from .training import Training

# How many held-out probabilities are computed at once, so that they stay in cache.
_PREDICTIONS = 2**16


class Path(NamedTuple):
    l1_ratio: float
    alphas: Array
    betas: Array
    """A row for each penalty: the intercept, and a coefficient for every column."""
    converged: bool

    def then(self, other: Path) -> Path:
        """This path followed by one of smaller penalties."""
        alphas, betas = np.append(self.alphas, other.alphas), np.vstack([self.betas, other.betas])
        return Path(self.l1_ratio, alphas, betas, self.converged and other.converged)


def whole_path(
    net: ElasticNet,
    training: Training,
    l1_ratio: float,
    alphas: Array,
    stopping: Stopping,
    guide: Array | None,
    on_fit: Callable[[], object] | None,
) -> Path:
    """`fit_path` over the intercept and every column."""
    positions = training.design.basis.positions[net.kept]
    betas = np.zeros((len(alphas), training.features.x.shape[1] + 1))
    betas[:, positions], converged = fit_path(
        net, alphas, l1_ratio, stopping, None if guide is None else guide[:, positions], on_fit
    )
    if training.offset is not None:
        betas[:, training.offset + 1] = 1.0
    return Path(l1_ratio, alphas, betas, converged)


@dataclass(frozen=True)
class FoldScorer:
    """Fits paths again on a fold's training rows, and scores them on its test rows."""

    training: Training
    X: Any
    link: Link
    shrinkage: Shrinkage
    class_weight: Any
    stopping: Stopping
    scorer: Any

    def on(
        self, paths: list[Path], on_fit: Callable[[], object] | None, fold: tuple[Array, Array]
    ) -> tuple[Array, bool]:
        """The test scores by path and penalty, and whether every fit converged."""
        train, test = fold
        measure = self._measure if isinstance(self.scorer, Scorer) else self._call_scorer
        test, scores, converged = test[self.training.response.trials[test] > 0], [], True
        with numerics():
            part = self.training.take(train, self.class_weight)
            net = finite_net(part.design, self.link, self.shrinkage)
            for l1_ratio, alphas, betas, _ in paths:
                path = whole_path(net, part, l1_ratio, alphas, self.stopping, betas, on_fit)
                _average_unseen_levels(path.betas, part)
                scores.append(list(measure(path.betas, test)) if test.size else np.nan * alphas)
                converged &= path.converged
        return np.array(scores), converged

    def _measure(self, betas: Array, test: Array) -> Iterator[float]:
        response = self.training.response
        z = Bordered(as_matrix(self.training.features.x[test]), True, slice(None))
        scored = partial(Scored, response.successes[test], response.failures[test])
        count = min(len(betas), 1 + len(betas) * len(test) // _PREDICTIONS)
        for some in np.array_split(betas, count):
            probabilities = self.link.cdf(z.times(some.T))
            if self.scorer.measure is deviance_scorer.measure:
                # The default is a sum over rows, so one product scores every penalty.
                p, q = (rows := scored(probabilities)).inside()
                yield from (
                    2 * (rows.successes @ np.log(p) + rows.failures @ np.log(q)) / rows.n_trials
                )
            else:
                yield from (self.scorer.measure(scored(p)) for p in probabilities.T.copy())

    def _call_scorer(self, betas: Array, test: Array) -> Iterator[float]:
        """Any other scorer sees an estimator, and labels with weights."""
        response, model = self.training.response, BinomialGLMClassifier(self.link)
        rows, is_event, weights = outcome_rows(response.failures[test], response.successes[test])
        takes_weights = _takes_weights(self.scorer)
        if takes_weights and (is_event == is_event[0]).all():
            # scikit-learn's metrics find the classes in the labels, so a row of no weight shows
            # them the one that this fold lacks.
            rows, weights = np.append(rows, rows[0]), np.append(weights, 0.0)
            is_event = np.append(is_event, 1 - is_event[0])
        options = {} if (weights == 1).all() else {"sample_weight": weights}
        if options and not takes_weights:
            raise TypeError(
                "Counts and weights reach a scorer as sample_weight, which this one does not "
                "take. Give it that argument, or use one of skbinom.metrics.SCORERS."
            )
        X, labels = take_rows(self.X, test[rows]), response.classes[is_event]
        for beta in betas:
            model._replace_fit(
                linear_attributes(self.training, self.link, beta, beta, beta != beta)
            )
            yield self.scorer(model, X, labels, **options)


def _takes_weights(scorer: Any) -> bool:
    parameters = inspect.signature(scorer).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def _average_unseen_levels(betas: Array, part: Training) -> None:
    """Give the levels that a fold lacks their factor's average effect, as a fitted model does."""
    terms, design, is_level = part.terms, part.design, part.terms.is_level
    for term in terms.terms if is_level.any() else ():
        if term.kind == "factor" and term.columns and is_level[term.columns].all():
            at = np.array(term.columns) + 1
            shares = design.moment_sums[0, np.searchsorted(design.basis.positions, at)]
            betas[:, at[shares == 0]] = betas[:, at] @ shares[:, None] / sum(design.totals)
