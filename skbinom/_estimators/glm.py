"""Maximum likelihood, and its ridge, lasso and elastic-net forms."""

import warnings
from typing import Any, Self

import numpy as np

from .._core.data.aliasing import Aliasing
from .._core.fitting.firth import Method, firth
from .._core.fitting.fit import Fit
from .._core.fitting.maximum_likelihood import limit, maximum_likelihood
from .._core.fitting.problem import prepare
from .._core.optimize.newton import Stopping
from .._core.threads import numerics
from .._core.weak_prior.mode import weak_prior_fit, with_its_prior
from .._input.parameters import check_choice, check_flag, check_number
from .._typing import Array
from ..exceptions import BoundaryWarning, SeparationError, SeparationWarning
from ..links import Link
from .frequentist import FrequentistClassifier, fitted_attributes, warn_unless_converged
from .notes import standardisation_advice
from .penalty import fit_penalized
from .separation import describe_separation
from .training import TrainingOutline
from .traps import on_the_boundary, warn_of_small_sets


class BinomialGLMClassifier(FrequentistClassifier):
    """Binomial regression with any link: R's ``glm(family=binomial)``, and glmnet's penalties.

    Parameters
    ----------
    link : str or Link, default="logit"
        ``"logit"``, ``"probit"``, ``"cloglog"``, ``"loglog"``, ``"cauchit"``, ``"log"``,
        ``"identity"``, or an instance of `skbinom.links.Link`.
    formula : str, optional
        The right-hand side of an R formula, such as ``"ns(age, 3) + sex * factor(stage)"``. By
        default each column of ``X`` is a term, and strings and categoricals are factors.
    alpha : float, default=0.0
        The strength of the penalty in
        ``-loglik / trials + alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|_2**2 / 2)``.
        The intercept is free. A penalised fit has no standard errors.
    l1_ratio : float, default=0.0
        0 is ridge and 1 is the lasso.
    standardize : bool, default=True
        Penalise each coefficient per standard deviation of its column, over trials. A factor's
        levels share one scale. ``coef_`` is in the units of the input either way.
    penalty_factor : dict or array-like, optional
        What multiplies each coefficient's penalty, by column or term, as in ``{"dose": 0}``; 1 if
        not named. Infinity leaves a column out. It is glmnet's ``penalty.factor``, not rescaled.
    bounds : dict or pair of array-like, optional
        Limits in the units of ``coef_``: by column or term, as in ``{"income": (0, None)}``, or
        ``(lower, upper)``, each None, a number, or one for each coefficient. A fit that reaches a
        bound has no standard errors.
    fit_intercept : bool, default=True
    offset : str or int, optional
        The name or position of a column of ``X`` whose coefficient is fixed at 1.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` holds: how often each row occurs; or survey, propensity or boosting
        weights, whose scale changes nothing and whose standard errors are the sandwich of R's
        ``svyglm``. ``"auto"`` takes whole numbers for frequencies, unless they are large and equal
        rows of ``X`` seldom hold both outcomes; with proportions it takes them for the trials.
    class_weight : dict or "balanced", optional
        Weights for the two outcomes. Standard errors are then sandwich estimates.
    dispersion : float or "pearson", default=1.0
        What the covariance is multiplied by. ``"pearson"`` is R's ``quasibinomial``.
    on_separation : {"prior", "firth", "limit", "raise"}, default="prior"
        What to do when no maximum likelihood estimate exists. The first three warn, and return
        the mode under a weak Cauchy prior; the fit of
        ``FirthLogisticRegression(correction="flac")``; or the likelihood's limit. The last raises
        `SeparationError`. With a bounded link, ``"firth"`` gives the limit.
    warm_start : bool, default=False
        Start from the previous fit's coefficients.
    tol : float, default=1e-8
        Stop when no coefficient's step changes the linear predictor by more than this. A fit
        under the weak prior stops when the next step would not.
    max_iter : int, default=1000

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The second is the event. ``[0, 1]`` for proportions and counts.
    coef_ : ndarray of shape (1, n_columns)
        Over the model's columns. A factor's first level is its reference; with a penalty, every
        level has a coefficient. Predictions follow any edit to ``coef_`` or ``intercept_``.
    coef_names_ : ndarray of str, shape (n_columns,)
    intercept_ : ndarray of shape (1,)
    covariance_, std_errors_ : ndarray
        From the expected information, with the intercept first if there is one. NaN for
        aliased, offset and infinite coefficients, and in penalised and boundary fits.
    aliased_ : ndarray of bool, shape (n_columns,)
        Columns that depend on earlier ones, whose coefficient is 0.
    separated_ : bool
        Whether the maximum likelihood estimate fails to exist. With a penalty or bounds, whether
        the columns that they leave free separate the data.
    on_boundary_ : bool
        Whether a bounded link's optimum has a fitted probability of 0 or 1, which `fit` warns of.
    converged_ : bool
    n_iter_ : int
    loglik_, deviance_, null_deviance_, df_resid_, df_null_, aic_, bic_, dispersion_ : float
        As in R. AIC and BIC are NaN with a penalty, a dispersion, or class or sampling weights.
    weight_type_ : {"frequency", "sampling", None}
    link_ : Link

    Examples
    --------
    >>> from skbinom import counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> y = counts(beetles.killed, trials=beetles.number)
    >>> model = BinomialGLMClassifier(link="probit").fit(beetles[["dose"]], y)
    >>> model.coef_.round(3), round(model.deviance_, 2)
    (array([[19.728]]), 10.12)
    """

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        formula: str | None = None,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        standardize: bool = True,
        penalty_factor: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        weight_type: str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        dispersion: float | str = 1.0,
        on_separation: str = "prior",
        warm_start: bool = False,
        tol: float = 1e-8,
        max_iter: int = 1000,
    ) -> None:
        self.link = link
        self.formula = formula
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.weight_type = weight_type
        self.class_weight = class_weight
        self.dispersion = dispersion
        self.on_separation = on_separation
        self.warm_start = warm_start
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
            A Dask array or frame is read one partition at a time.
        y : array-like of shape (n_rows,), or the result of `skbinom.counts`
            Two labels, proportions, or counts.
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies or sampling weights (see ``weight_type``); for proportions, the trials.

        Returns
        -------
        self

        Examples
        --------
        >>> from skbinom import datasets
        >>> passengers = datasets.load_titanic()
        >>> model = BinomialGLMClassifier().fit(passengers[["Sex", "Fare"]], passengers.Survived)
        >>> model.coef_names_.tolist(), model.coef_.round(3)
        (['Sex[T.male]', 'Fare'], array([[-2.423,  0.011]]))
        """
        link = self._checked_link()
        self._check_parameters()
        is_plain = not self.alpha and self.bounds is None
        with numerics():
            climbed = link if is_plain else None
            training = self._read_anywhere(X, y, sample_weight, climbed, self.alpha > 0)
            if training.class_weights and self.dispersion != 1:
                raise ValueError(
                    "dispersion cannot be combined with class_weight, whose sandwich standard "
                    "errors do not rest on a dispersion. Leave one of them out."
                )
            stopping, warm = Stopping(self.tol, self.max_iter), self._warm(training)
            solve = _fit_plain if is_plain else fit_penalized
            fit, aliasing, method = solve(self, training, link, stopping, warm)
            fitted = fitted_attributes(
                training,
                link,
                fit,
                aliasing,
                method=method,
                correction="flac" if method == "jeffreys" else None,
                shrunk=method in ("penalized", "bounded"),
                stopping=stopping,
                dispersion=self.dispersion,
            )
        warn_of_small_sets(training, fitted)
        if fit.on_boundary and not fitted["record_"].shrunk:
            warnings.warn(on_the_boundary(link, method == "ml"), BoundaryWarning, stacklevel=2)
        warn_unless_converged(fit, self.max_iter)
        self._replace_fit(fitted)
        return self

    @property
    def penalty(self) -> str | None:
        """``"l1"`` if the penalty sets coefficients to zero, ``"l2"`` for ridge, or None.

        It tells ``SelectFromModel`` to keep the nonzero columns, not those above the mean.
        Its zero is anything under 1e-5, so for columns in large units pass ``threshold=1e-300``.
        """
        return ("l1" if self.l1_ratio else "l2") if self.alpha else None

    def _check_parameters(self) -> None:
        check_number("alpha", self.alpha)
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_flag("standardize", self.standardize)
        check_flag("warm_start", self.warm_start)
        check_choice("on_separation", self.on_separation, ("prior", "firth", "limit", "raise"))
        if isinstance(self.dispersion, str):
            check_choice("dispersion", self.dispersion, ("pearson",))
        else:
            check_number("dispersion", self.dispersion, closed=False)

    def _warm(self, training: TrainingOutline) -> Array | None:
        """The previous intercept and coefficients, if they are to be used."""
        previous = self.warm_start and self.__sklearn_is_fitted__()
        if not previous or self.separated_ or self.record_.terms.names != training.terms.names:
            return None
        return np.append(self.intercept_, self.coef_)


def _fit_plain(
    model: BinomialGLMClassifier,
    training: TrainingOutline,
    link: Link,
    stopping: Stopping,
    warm: Array | None,
) -> tuple[Fit, Aliasing, str]:
    """Maximum likelihood or, if there is no maximum, what ``on_separation`` asks for."""
    problem, aliasing = prepare(training.design)
    warm = None if warm is None else warm[training.design.basis.positions[aliasing.kept]]
    found = maximum_likelihood(problem, link, stopping, warm)
    if isinstance(found, Fit):
        return found, aliasing, "ml"

    cause = describe_separation(found, training)
    if model.on_separation == "prior":
        inference = standardisation_advice(link) or " For inference, use FirthLogisticRegression."
        outcome = (
            "The fit is the mode under a weak Cauchy prior, which keeps it finite and barely moves "
            f"the other effects.{inference} For prediction, use a penalty (alpha > 0, or "
            "BinomialGLMClassifierCV)."
        )
        warnings.warn(f"{cause} {outcome}", SeparationWarning, stacklevel=3)
        problem, prior = with_its_prior(problem, aliasing, training.every_level())
        fit = weak_prior_fit(problem, link, prior, stopping)
        fit.separation = found
        return fit, aliasing, "prior"
    if model.on_separation == "firth" and link.unbounded:
        outcome = (
            "Firth's method with the FLAC correction was used instead; fit "
            "FirthLogisticRegression to choose that yourself."
        )
        warnings.warn(f"{cause} {outcome}", SeparationWarning, stacklevel=3)
        fit = firth(problem, link, Method(correction="flac"), stopping, found)
        return fit, aliasing, "jeffreys"

    finite = "FirthLogisticRegression or alpha > 0" if link.unbounded else "alpha > 0"
    remedy = f"Use {finite}, or merge sparse levels.{standardisation_advice(link)}"
    if model.on_separation == "raise":
        raise SeparationError(f"{cause} {remedy}")
    outcome = "The fit is the likelihood's limit, where those coefficients are arbitrarily large."
    warnings.warn(f"{cause} {outcome} {remedy}", SeparationWarning, stacklevel=3)
    return limit(problem, link, found, stopping), aliasing, "limit"
