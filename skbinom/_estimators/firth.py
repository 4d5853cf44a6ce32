"""Firth's method and its relatives."""

from typing import Any, Literal, Self

import numpy as np

from .._core.data.aliasing import Aliasing, least_norm
from .._core.data.moments import moments
from .._core.fitting.firth import Method, firth
from .._core.fitting.problem import MAX_PARAMETERS, prepare
from .._core.optimize.newton import Stopping
from .._core.threads import numerics
from .._input.parameters import check_choice, check_flag, check_number
from .._typing import Array
from ..links import Link
from .frequentist import FrequentistClassifier, fitted_attributes, warn_unless_converged
from .notes import standardisation_advice
from .training import TrainingOutline
from .traps import warn_of_small_sets

_NO_ROOT = (
    " With almost no events, this adjustment's equations can have no root; "
    "adjustment='jeffreys' always has a finite estimate."
)


class FirthLogisticRegression(FrequentistClassifier):
    """Bias-reduced binomial regression, whose estimates are finite even under separation.

    The counterparts in R are logistf and brglm2. Standard errors invert the expected
    information, as in brglm2.

    Parameters
    ----------
    link : str or Link, default="logit"
        Any link that maps the whole line into (0, 1), so neither ``"log"`` nor ``"identity"``.
    formula : str, optional
        The right-hand side of an R formula, as in `BinomialGLMClassifier`.
    adjustment : {"jeffreys", "mean", "median"}, default="jeffreys"
        brglm2's ``MPL_Jeffreys``, ``AS_mean`` and ``AS_median``. The first two are the same
        for the logit link.
    correction : {None, "flic", "flac"}, default=None
        Firth's method pulls predictions towards a half. FLIC refits the intercept, and FLAC
        gives the method's pseudo-observations an intercept of their own. Counts with only one
        outcome are left uncorrected.
    alpha : float, default=0.0
        A ridge penalty, as in `BinomialGLMClassifier`. There are then no standard errors.
    standardize : bool, default=True
        Penalise each coefficient per standard deviation of its column, over trials.
    fit_intercept : bool, default=True
    offset : str or int, optional
        The name or position of a column of ``X`` whose coefficient is fixed at 1.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` holds, as in `BinomialGLMClassifier`.
    class_weight : dict or "balanced", optional
        Weights for the two outcomes. Standard errors are then sandwich estimates.
    tol : float, default=1e-8
        Stop when no coefficient's step changes the linear predictor by more than this.
    max_iter : int, default=1000

    Attributes
    ----------
    penalized_loglik_ : float
        The maximum of the penalised log-likelihood, before any correction and without the
        binomial coefficients. NaN for an adjustment that is not a penalty.

    The other attributes are those of `BinomialGLMClassifier`.

    Examples
    --------
    >>> model = FirthLogisticRegression().fit([[0], [0], [1], [1]], ["no", "no", "yes", "yes"])
    >>> model.separated_, model.predict_proba([[1]]).round(3)
    (True, array([[0.167, 0.833]]))
    """

    penalized_loglik_: float

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        formula: str | None = None,
        adjustment: Literal["jeffreys", "mean", "median"] = "jeffreys",
        correction: Literal["flic", "flac"] | None = None,
        alpha: float = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        offset: str | int | None = None,
        weight_type: str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
    ) -> None:
        self.link = link
        self.formula = formula
        self.adjustment = adjustment
        self.correction = correction
        self.alpha = alpha
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.weight_type = weight_type
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X, y, sample_weight
            As in `BinomialGLMClassifier.fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> from skbinom import counts
        >>> model = FirthLogisticRegression().fit([["a"], ["b"]], counts([0, 4], trials=4))
        >>> model.predict_proba([["a"], ["b"]])[:, 1].round(3)
        array([0.1, 0.9])
        """
        link = self._checked_link()
        self._check_parameters(link)
        stopping = Stopping(self.tol, self.max_iter)
        with numerics():
            training = self._read_anywhere(X, y, sample_weight, link, self.alpha > 0)
            problem, aliasing = prepare(training.design)
            ridge = self._ridge(training, aliasing) if self.alpha else None
            method = Method(self.adjustment, self.correction, ridge)
            fit = firth(problem, link, method, stopping)
            fitted = fitted_attributes(
                training,
                link,
                fit,
                aliasing,
                method="jeffreys" if method.is_penalized_likelihood(link) else self.adjustment,
                correction=self.correction,
                shrunk=self.alpha > 0,
                stopping=stopping,
            )
        warn_of_small_sets(training, fitted)
        advice = "" if method.is_penalized_likelihood(link) else _NO_ROOT
        warn_unless_converged(fit, self.max_iter, advice)
        self._replace_fit(fitted | {"penalized_loglik_": float(fit.penalized_loglik)})
        return self

    def _check_parameters(self, link: Link) -> None:
        check_choice("adjustment", self.adjustment, ("jeffreys", "mean", "median"))
        check_choice("correction", self.correction, (None, "flic", "flac"))
        check_number("alpha", self.alpha)
        check_flag("standardize", self.standardize)
        if not link.unbounded:
            raise ValueError(
                f"Firth's method cannot use the {link.name} link: Jeffreys' penalty grows without "
                "bound as a probability nears the edge. Use an unbounded link such as 'logit', "
                f"or BinomialGLMClassifier.{standardisation_advice(link)}"
            )
        if self.correction == "flic" and not self.fit_intercept:
            raise ValueError(
                "correction='flic' refits the intercept. Set fit_intercept=True, or use 'flac'."
            )

    def _ridge(self, training: TrainingOutline, aliasing: Aliasing) -> Array:
        """The penalty's precision on the kept coefficients.

        It is the least over all equivalent coefficients, so that which column of a dependent
        set is dropped makes no difference.
        """
        design = training.design
        if design.size > MAX_PARAMETERS:
            raise ValueError(
                f"Firth's method with alpha > 0 takes up to {MAX_PARAMETERS:,} parameters, and "
                f"this model has {design.size:,}. Set alpha=0, or use BinomialGLMClassifier."
            )
        weights = moments(design).units(design.basis.intercept, self.standardize) ** 2
        # Standardising would take the penalty off a rare level, which needs it most.
        weights[np.append(False, training.terms.is_level)[design.basis.positions]] = 1.0
        spread = np.eye(design.size)[:, aliasing.kept]
        if aliasing.null.size:
            spread = least_norm(spread, aliasing.null, weights)
        return self.alpha * sum(design.totals) * (spread.T * weights) @ spread
