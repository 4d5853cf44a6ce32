"""Paths of penalties over all the rows, and their scores on the folds of a cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.linalg.matrix import Bordered, as_matrix
from .._core.optimize.newton import Stopping
from .._core.penalized.elastic_net import ElasticNet
from .._core.penalized.path import fit_path
from .._core.threads import numerics
from .._input.grouping import outcome_rows
from .._input.tables import take_rows
from .._input.training import Training
from .._typing import Array
from ..links import Link
from ..metrics._scored import Scored
from ..metrics._scorers import Scorer
from .glm import BinomialGLMClassifier
from .linear import linear_attributes


class Path(NamedTuple):
    l1_ratio: float
    alphas: Array
    betas: Array
    """A row for each penalty: the intercept, and a coefficient for every column."""
    converged: bool


def whole_path(
    net: ElasticNet,
    training: Training,
    l1_ratio: float,
    alphas: Array,
    stopping: Stopping,
    guide: Array | None = None,
) -> Path:
    """`fit_path` over the intercept and every column."""
    positions = training.design.basis.positions[net.kept]
    betas = np.zeros((len(alphas), training.features.x.shape[1] + 1))
    betas[:, positions], converged = fit_path(
        net, alphas, l1_ratio, stopping, None if guide is None else guide[:, positions]
    )
    if training.offset is not None:
        betas[:, training.offset + 1] = 1.0
    return Path(l1_ratio, alphas, betas, converged)


@dataclass(frozen=True)
class FoldScorer:
    """Fits each path again on a fold's training rows, and scores it on the test rows."""

    training: Training
    X: Any
    link: Link
    standardize: bool
    class_weight: Any
    paths: list[Path]
    stopping: Stopping
    scorer: Any

    def on(self, fold: tuple[Array, Array]) -> tuple[Array, bool]:
        """The test scores by path and penalty, and whether every fit converged."""
        train, test = fold
        with numerics():
            part = self.training.take(train, self.class_weight)
            net = ElasticNet.of(part.design, self.link, self.standardize)
            paths = [
                whole_path(net, part, guide.l1_ratio, guide.alphas, self.stopping, guide.betas)
                for guide in self.paths
            ]
            measure = self._measure if isinstance(self.scorer, Scorer) else self._call_scorer
            scores = np.array([measure(path.betas, test) for path in paths])
        return scores, all(path.converged for path in paths)

    def _measure(self, path: Array, test: Array) -> list[float]:
        response = self.training.response
        test = test[response.trials[test] > 0]
        if not test.size:
            return [np.nan] * len(path)
        z = Bordered(as_matrix(self.training.features.x[test]), True, slice(None))
        scored = partial(Scored, response.successes[test], response.failures[test])
        groups = np.array_split(path, min(len(path), 1 + len(path) * len(test) // 2**16))
        probabilities = (p for betas in groups for p in self.link.cdf(z.times(betas.T)).T.copy())
        return [self.scorer.measure(scored(p)) for p in probabilities]

    def _call_scorer(self, path: Array, test: Array) -> list[float]:
        """Any other scorer sees an estimator, and labels with weights."""
        response, model, scores = self.training.response, BinomialGLMClassifier(self.link), []
        rows, is_event, weights = outcome_rows(response.failures[test], response.successes[test])
        X, labels = take_rows(self.X, test[rows]), response.classes[is_event]
        options = {} if (weights == 1).all() else {"sample_weight": weights}
        for beta in path:
            model._replace_fit(
                linear_attributes(self.training, self.link, beta, beta, beta != beta)
            )
            scores.append(self.scorer(model, X, labels, **options))
        return scores
