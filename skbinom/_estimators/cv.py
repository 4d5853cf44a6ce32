"""The penalty chosen by cross-validation."""

import warnings
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from .._core.aliasing import Aliasing
from .._core.elastic_net import ElasticNet
from .._core.matrix import Bordered, as_matrix
from .._core.newton import Stopping
from .._core.path import alpha_grid, fit_path
from .._core.threads import numerics, thread_map
from .._grouping import outcome_rows
from .._input.parameters import check_choice, check_count, check_flag, check_number
from .._input.tables import take_rows
from .._input.training import Training
from .._input.vectors import read_vector
from .._splitting import make_folds
from .._typing import Array
from ..links import Link
from ..metrics._scored import Scored
from ..metrics._scorers import SCORERS, Scorer
from .frequentist import FrequentistClassifier, fitted_attributes, warn_unless_converged
from .glm import BinomialGLMClassifier
from .linear import linear_attributes

# The refit meets tol. Fits on the way apply their last step, so these multiples of tol leave the
# path's coefficients and scores good to about six digits by default.
_PATH_SLACK, _FOLD_SLACK = 1e3, 1e4


class BinomialGLMClassifierCV(FrequentistClassifier):
    """Ridge, lasso or elastic net with the penalty chosen by cross-validation: ``cv.glmnet``.

    Parameters
    ----------
    link : str or Link, default="logit"
    alphas : int or array-like, default=40
        The penalties, or how many to lay between the least that leaves no slope and almost none.
    l1_ratio : float or list of float, default=0.0
        0 is ridge and 1 is the lasso. A list is searched too.
    cv : int, splitter or iterable of (train, test), default=5
        A number means `model_selection.BinomialKFold` with ``random_state``.
    scoring : str or scorer, default="deviance"
        A key or value of `metrics.SCORERS`, or any scikit-learn scoring for labels.
    rule : {"best", "1se"}, default="best"
        The best mean score, or the largest penalty within one standard error of it.
    n_jobs : int, optional
        Processes for the folds. By default they share this process's threads.
    random_state : int or RandomState, default=0
    standardize, fit_intercept, offset, class_weight, tol, max_iter
        As in `BinomialGLMClassifier`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice, which is refitted on all rows.
    alphas_ : ndarray of shape (n_alphas,)
        In falling order. This and the next three belong to the chosen ``l1_ratio_``.
    scores_ : ndarray of shape (n_folds, n_alphas)
    coef_path_ : ndarray of shape (n_alphas, n_features)
    intercept_path_ : ndarray of shape (n_alphas,)
    cv_results_ : dict of ndarray
        ``l1_ratio``, ``alpha``, ``mean_score``, ``std_error`` and ``n_nonzero`` of each candidate.

    The other attributes are those of a penalised `BinomialGLMClassifier`.

    Examples
    --------
    >>> from skbinom import datasets
    >>> X, y = datasets.make_binomial(300, 20, random_state=0)
    >>> model = BinomialGLMClassifierCV(l1_ratio=1.0, rule="1se").fit(X, y)
    >>> bool(0 < np.count_nonzero(model.coef_) < 20)
    True
    """

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        alphas: Any = 40,
        l1_ratio: Any = 0.0,
        cv: Any = 5,
        scoring: Any = "deviance",
        rule: str = "best",
        n_jobs: int | None = None,
        random_state: Any = 0,
        standardize: bool = True,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
    ) -> None:
        self.link = link
        self.alphas = alphas
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and refit. ``groups`` go to the splitter."""
        link, ratios, scorer = self._checked_link(), self._checked_ratios(), self._checked_scorer()
        check_choice("rule", self.rule, ("best", "1se"))
        check_flag("standardize", self.standardize)
        with numerics():
            training = self._read_training(X, y, sample_weight)
            folds = make_folds(self.cv, X, y, training.response, groups, self.random_state)
            net = ElasticNet.of(training.design, link, self.standardize)
            rough = Stopping(self.tol * _PATH_SLACK, self.max_iter)
            grids = [self._grid(net, ratio) for ratio in ratios]
            paths = [
                _whole_path(net, training, *grid, rough) for grid in zip(grids, ratios, strict=True)
            ]
            guides = [path for path, _ in paths]
            job = _Folds(
                training,
                X,
                link,
                self.standardize,
                grids,
                ratios,
                guides,
                Stopping(self.tol * _FOLD_SLACK, self.max_iter),
                scorer,
                self.class_weight,
            )
            if self.n_jobs is None:
                results = list((thread_map if net.problem.thrift else map)(job.score, folds))
            else:
                results = Parallel(n_jobs=self.n_jobs)(delayed(job.score)(fold) for fold in folds)
            scores = np.stack([fold_scores for fold_scores, _ in results], axis=1)
            means, errors, (i, k) = _choose(scores, self.rule)

            warm = guides[i][k][training.design.basis.positions[net.kept]]
            fit = net.fit(
                net.penalty(grids[i][k], ratios[i]), Stopping(self.tol, self.max_iter), warm
            )
            aliasing = Aliasing(net.kept, np.empty(0))
            fitted = fitted_attributes(
                training, link, fit, aliasing, method="penalized", shrunk=True
            )
        warn_unless_converged(fit, self.max_iter)
        if not all(converged for _, converged in [*paths, *results]):
            message = "Some fits on the path did not converge. Raise max_iter, or the least alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        guides[i][k] = np.r_[fitted["intercept_"], fitted["coef_"][0]]
        self._replace_fit(
            fitted
            | {
                "alpha_": float(grids[i][k]),
                "l1_ratio_": ratios[i],
                "alphas_": grids[i],
                "scores_": scores[i],
                "intercept_path_": guides[i][:, 0],
                "coef_path_": guides[i][:, 1:],
                "cv_results_": {
                    "l1_ratio": np.repeat(ratios, len(grids[0])),
                    "alpha": np.concatenate(grids),
                    "mean_score": means.ravel(),
                    "std_error": errors.ravel(),
                    "n_nonzero": np.count_nonzero(np.concatenate(guides)[:, 1:], axis=1),
                },
            }
        )
        return self

    def _checked_ratios(self) -> list[float]:
        ratios = np.atleast_1d(self.l1_ratio).tolist()
        for ratio in ratios or [None]:
            check_number("l1_ratio", ratio, 0, 1)
        return ratios

    def _checked_scorer(self) -> Any:
        scoring = "deviance" if self.scoring is None else self.scoring
        if isinstance(scoring, str) and scoring in SCORERS:
            return SCORERS[scoring]
        if not (isinstance(scoring, str) or callable(scoring)):
            raise TypeError(f"scoring must be one scorer. Use one of {list(SCORERS)}.")
        return check_scoring(self, scoring)

    def _grid(self, net: ElasticNet, l1_ratio: float) -> Array:
        if isinstance(self.alphas, Integral):
            check_count("alphas", self.alphas)
            return alpha_grid(net, l1_ratio, int(self.alphas))
        alphas = np.unique(read_vector(self.alphas, "alphas"))[::-1]
        if not (alphas.size and np.isfinite(alphas).all() and alphas[-1] > 0):
            raise ValueError(
                "alphas must be positive numbers. For no penalty, use BinomialGLMClassifier."
            )
        return alphas


def _whole_path(
    net: ElasticNet,
    training: Training,
    alphas: Array,
    l1_ratio: float,
    stopping: Stopping,
    guide: Array | None = None,
) -> tuple[Array, bool]:
    """`fit_path` over the intercept and every column."""
    positions = training.design.basis.positions[net.kept]
    path = np.zeros((len(alphas), training.features.x.shape[1] + 1))
    path[:, positions], converged = fit_path(
        net, alphas, l1_ratio, stopping, None if guide is None else guide[:, positions]
    )
    if training.offset is not None:
        path[:, training.offset + 1] = 1.0
    return path, converged


@dataclass(frozen=True)
class _Folds:
    """What each fold needs in order to fit and score its paths."""

    training: Training
    X: Any
    link: Link
    standardize: bool
    grids: list[Array]
    ratios: list[float]
    guides: list[Array]
    stopping: Stopping
    scorer: Any
    class_weight: Any

    def score(self, fold: tuple[Array, Array]) -> tuple[Array, bool]:
        """The test scores by ratio and penalty, and whether every fit converged."""
        train, test = fold
        with numerics():
            part = self.training.take(train, self.class_weight)
            net = ElasticNet.of(part.design, self.link, self.standardize)
            paths = [
                _whole_path(net, part, alphas, ratio, self.stopping, guide)
                for alphas, ratio, guide in zip(self.grids, self.ratios, self.guides, strict=True)
            ]
            measure = self._measure if isinstance(self.scorer, Scorer) else self._call_scorer
            return np.array([measure(path, test) for path, _ in paths]), all(ok for _, ok in paths)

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


def _choose(scores: Array, rule: str) -> tuple[Array, Array, tuple[int, int]]:
    """Means and standard errors over the folds, and the chosen ratio and penalty."""
    usable = scores[:, np.isfinite(scores).all(axis=(0, 2))]
    if not (count := usable.shape[1]):
        raise ValueError("No fold could be scored. Use fewer folds, or scoring='deviance'.")
    means = usable.mean(axis=1)
    errors = usable.std(axis=1) / np.sqrt(max(count - 1, 1))
    i, k = np.unravel_index(np.argmax(means), means.shape)
    if rule == "1se":
        k = np.argmax(means[i] >= means[i, k] - errors[i, k])
    return means, errors, (int(i), int(k))
