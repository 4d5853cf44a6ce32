"""The penalty chosen by cross-validation."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from .._core.data.aliasing import Aliasing
from .._core.optimize.newton import Stopping
from .._core.penalized.elastic_net import ElasticNet
from .._core.penalized.path import alpha_grid
from .._core.threads import numerics, thread_map
from .._input.parameters import check_choice, check_count, check_flag, check_number
from .._input.vectors import read_vector
from .._resampling.splitting import make_folds
from .._typing import Array
from ..links import Link
from ..metrics._scorers import SCORERS
from .frequentist import FrequentistClassifier, fitted_attributes, warn_unless_converged
from .paths import FoldScorer, Path, whole_path

# The refit meets tol. Fits on the way apply their last step, so these multiples of tol, for the
# path and for the folds, leave coefficients and scores good to about six digits by default.
_SLACKS = 1e3, 1e4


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
        rough, rougher = (Stopping(self.tol * slack, self.max_iter) for slack in _SLACKS)
        with numerics():
            training = self._read_training(X, y, sample_weight)
            folds = make_folds(self.cv, X, y, training.response, groups, self.random_state)
            net = ElasticNet.of(training.design, link, self.standardize)
            paths = [whole_path(net, training, r, self._grid(net, r), rough) for r in ratios]
            score = FoldScorer(
                training, X, link, self.standardize, self.class_weight, paths, rougher, scorer
            )
            if self.n_jobs is None:
                results = list((thread_map if net.problem.thrift else map)(score.on, folds))
            else:
                results = Parallel(n_jobs=self.n_jobs)(delayed(score.on)(fold) for fold in folds)
            scores = np.stack([fold_scores for fold_scores, _ in results], axis=1)
            means, errors, (i, k) = _choose(scores, self.rule)

            path = paths[i]
            warm = path.betas[k][training.design.basis.positions[net.kept]]
            penalty = net.penalty(path.alphas[k], path.l1_ratio)
            fit = net.fit(penalty, Stopping(self.tol, self.max_iter), warm)
            aliasing = Aliasing(net.kept, np.empty(0))
            fitted = fitted_attributes(
                training, link, fit, aliasing, method="penalized", shrunk=True
            )
        warn_unless_converged(fit, self.max_iter)
        if not (all(path.converged for path in paths) and all(ok for _, ok in results)):
            message = "Some fits on the path did not converge. Raise max_iter, or the least alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        path.betas[k] = np.r_[fitted["intercept_"], fitted["coef_"][0]]
        fitted |= {"alpha_": float(path.alphas[k]), "l1_ratio_": path.l1_ratio}
        fitted |= {"alphas_": path.alphas, "scores_": scores[i]}
        fitted |= {"intercept_path_": path.betas[:, 0], "coef_path_": path.betas[:, 1:]}
        self._replace_fit(fitted | {"cv_results_": _results(paths, means, errors)})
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


def _results(paths: list[Path], means: Array, errors: Array) -> dict[str, Array]:
    return {
        "l1_ratio": np.repeat([path.l1_ratio for path in paths], means.shape[1]),
        "alpha": np.concatenate([path.alphas for path in paths]),
        "mean_score": means.ravel(),
        "std_error": errors.ravel(),
        "n_nonzero": np.concatenate([np.count_nonzero(p.betas[:, 1:], axis=1) for p in paths]),
    }
