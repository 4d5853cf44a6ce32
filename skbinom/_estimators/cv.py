"""The penalty chosen by cross-validation."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring

from .._core.data.aliasing import Aliasing
from .._core.optimize.newton import Stopping
from .._core.penalized.elastic_net import ElasticNet
from .._core.penalized.path import alpha_grid
from .._core.penalized.unpenalized import finite_net
from .._core.progress import progress
from .._core.threads import numerics
from .._input.parameters import check_choice, check_count, check_flag, check_number
from .._input.vectors import read_vector
from .._resampling.splitting import make_folds
from .._typing import Array
from ..links import Link
from ..metrics._scorers import SCORERS
from .frequentist import FrequentistClassifier, fitted_attributes, warn_unless_converged
from .path_search import PathSearch
from .paths import FoldScorer
from .penalty import fit_with_progress, read_shrinkage, report_separation

# The refit meets tol. These multiples of it, for the path and for the folds, leave coefficients
# and scores good to about six digits by default.
_PATH_SLACK, _FOLD_SLACK = 30, 1000


class BinomialGLMClassifierCV(FrequentistClassifier):
    """Ridge, lasso or elastic net with the penalty chosen by cross-validation: ``cv.glmnet``.

    Parameters
    ----------
    link : str or Link, default="logit"
    alphas : int or array-like, default=40
        The penalties, or how many to lay between the least that leaves no slope and almost none.
        If the best of such a grid is at its end, the grid goes further in the same ratios.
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
    formula, standardize, bounds, penalty_factor, fit_intercept, offset, weight_type, \
class_weight, tol, max_iter
        As in `BinomialGLMClassifier`. Each fold standardises by its own rows. A formula's knots
        and centres, which do not depend on ``y``, come from all rows.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice, which is refitted on all rows.
    alphas_ : ndarray of shape (n_alphas,)
        In falling order. This and the next three belong to the chosen ``l1_ratio_``.
    scores_ : ndarray of shape (n_folds, n_alphas)
    coef_path_ : ndarray of shape (n_alphas, n_coefficients)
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
        formula: str | None = None,
        standardize: bool = True,
        bounds: Any = None,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        weight_type: str = "auto",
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
        self.formula = formula
        self.standardize = standardize
        self.bounds = bounds
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.weight_type = weight_type
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and refit.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
            A frame's string and categorical columns are factors.
        y : array-like of shape (n_rows,), or the result of `skbinom.counts`
            Two labels, proportions, or counts.
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies or sampling weights (see ``weight_type``), for fits and scores alike.
        groups : array-like of shape (n_rows,), optional
            Passed to the splitter.

        Returns
        -------
        BinomialGLMClassifierCV
            This estimator, fitted.

        Examples
        --------
        >>> from skbinom import datasets
        >>> X, y = datasets.make_binomial(200, 5, random_state=0)
        >>> BinomialGLMClassifierCV(alphas=[1.0, 0.01]).fit(X, y).alpha_
        0.01
        """
        link, ratios, scorer = self._checked_link(), self._checked_ratios(), self._checked_scorer()
        check_choice("rule", self.rule, ("best", "1se"))
        check_flag("standardize", self.standardize)
        stopping = Stopping(self.tol, self.max_iter)
        rough, rougher = (stopping._replace(tol=self.tol * s) for s in (_PATH_SLACK, _FOLD_SLACK))
        with numerics():
            training = self._read_training(X, y, sample_weight, every_level=True)
            folds = make_folds(self.cv, X, y, training.response, groups, self.random_state)
            shrinkage = read_shrinkage(self, training)
            net = finite_net(training.design, link, shrinkage)
            report_separation(net, training, refuse=False, stacklevel=3)
            grids = {ratio: self._grid(net, ratio) for ratio in ratios}
            scoring = FoldScorer(training, X, link, shrinkage, self.class_weight, rougher, scorer)
            with progress("Cross-validating", unit="fit") as bar:
                search = PathSearch(net, scoring, folds, rough, self.n_jobs, bar)
                found = search.over(grids, may_extend=isinstance(self.alphas, Integral))

            i, k = found.choice(self.rule)
            path = found.paths[i]
            alpha, warm = float(path.alphas[k]), path.betas[k][training.design.basis.positions]
            fit = fit_with_progress(net, alpha, path.l1_ratio, stopping, warm)
            aliasing = Aliasing(net.kept, np.empty(0))
            fitted = fitted_attributes(
                training, link, fit, aliasing, method="penalized", shrunk=True, stopping=stopping
            )
        warn_unless_converged(fit, self.max_iter)
        if not found.converged:
            message = "Some fits on the path did not converge. Raise max_iter, or the least alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        path.betas[k] = np.r_[fitted["intercept_"], fitted["coef_"][0]]
        fitted |= {"alpha_": alpha, "l1_ratio_": path.l1_ratio}
        fitted |= {"alphas_": path.alphas, "scores_": found.scores[i]}
        fitted |= {"intercept_path_": path.betas[:, 0], "coef_path_": path.betas[:, 1:]}
        self._replace_fit(fitted | {"cv_results_": found.table()})
        return self

    @property
    def penalty(self) -> str:
        """``"l1"`` if the penalty sets coefficients to zero, and ``"l2"`` for ridge.

        It tells ``SelectFromModel`` to keep the nonzero columns, not those above the mean.
        """
        return "l1" if np.any(vars(self).get("l1_ratio_", self.l1_ratio)) else "l2"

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
