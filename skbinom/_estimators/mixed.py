"""Binomial regression with random effects."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._core.marginal.averaging import averaged, latent_variance
from .._core.marginal.effects import RandomEffects
from .._core.marginal.fixed import FixedEffects
from .._core.marginal.mixed import InfiniteVariance, MixedModel
from .._core.marginal.satterthwaite import Satterthwaite
from .._core.model.family import Binomial
from .._core.optimize.newton import Stopping
from .._core.threads import numerics
from .._input.dask.partitions import lazy_on_dask
from .._input.tables import Table, read_table
from .._report.summary import Summary, critical_value
from .._typing import Array
from ..links import Link
from .marginal import MarginalClassifier
from .mixed_fit import (
    at_infinite_variance,
    measure_laplace,
    random_attributes,
    read_integration,
)
from .mixed_summary import summarize
from .random_terms import FittedTerm, RandomDesign, check_distinct, split

# The probabilities nearest to 0 and 1 that a link's quantile can take back.
_EXTREMES = 1e-300, 1 - 2.0**-53


class BinomialMixedClassifier(MarginalClassifier):
    """Binomial regression with random effects, by maximum likelihood: lme4's ``glmer``.

    A group that ``fit`` saw is predicted at its conditional mode. For a new group, the
    probability is averaged over the distribution of the effects.

    Parameters
    ----------
    formula : str, optional
        Fixed and random terms in lme4's notation: ``(1 | g)``, ``(1 + x | g)``, ``(x || g)``,
        ``(1 | a:b)`` and ``(1 | a/b)``. The groups are columns of ``X``. With no random term,
        this is the plain model.
    link : str or Link, default="logit"
        Any link but the bounded ``"log"`` and ``"identity"``.
    integration : {"auto", "laplace"} or int, default="auto"
        ``"auto"`` gives the integral itself where the groups are nested and a row has up to three
        random effects, as with ``(x + z | g)`` or ``(1 | a/b/c)``. Other models take Laplace's
        approximation, whose error is then measured. A number sets the points of Gauss-Hermite
        quadrature, for one term of one effect.
    fit_intercept : bool, default=True
    offset : str or int, optional
        The name or position of a column of ``X`` whose coefficient is fixed at 1.
    weight_type : {"auto", "frequency"}, default="auto"
        ``sample_weight`` repeats a row within its groups. Sampling weights are refused.
    tol : float, default=5e-5
        The last Newton step moves the linear predictor by at most this much, and leaves an
        error of about its square.
    max_iter : int, default=200

    Attributes
    ----------
    random_covariances_ : dict of ndarray
        The covariance of each term's effects, in the formula's order and with the intercept
        first. A variance with no finite estimate is ``inf``.
    singular_ : bool
        Whether a variance is 0, or some effects are perfectly correlated.
    icc_ : float
        The intraclass correlation: the random effects' share of the latent variance.
    integration_ : int or str
        The most points along one effect, or ``"laplace"``. It is ``"laplace-expected"`` where a
        heavy-tailed link left that no maximum, so that the expected information took the place
        of the observed, and ``"limit"`` with an infinite variance.
    laplace_error_ : float
        Where ``"auto"`` had to approximate, about the most standard errors by which that has
        moved an estimate; otherwise NaN. Over 0.5, there is a warning.
    classes_, coef_, coef_names_, intercept_, aliased_, link_
        The fixed effects, as in `BinomialGLMClassifier`.
    covariance_, std_errors_ : ndarray
        From the observed information on all the parameters.
    loglik_, aic_, bic_, deviance_, df_resid_ : float
        With every constant, so that they compare with those of `BinomialGLMClassifier`.
    separated_ : bool
        Whether some coefficients have no finite estimate, and were given a weak prior.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> from skbinom import counts
    >>> trial = pd.DataFrame({"site": list("aabbccddee"), "treated": [0, 1] * 5})
    >>> y = counts([2, 6, 9, 15, 4, 5, 14, 18, 7, 12], trials=20)
    >>> model = BinomialMixedClassifier("treated + (1 | site)").fit(trial, y)
    >>> model.coef_.round(2), model.random_covariances_["1 | site"].round(2)
    (array([[1.02]]), array([[1.09]]))
    >>> model.predict_proba(pd.DataFrame({"site": ["d", "new"], "treated": 1}))[:, 1].round(2)
    array([0.85, 0.56])
    """

    random_terms_: list[FittedTerm]
    satterthwaite_: Satterthwaite
    singular_: bool
    integration_: int | str
    laplace_error_: float
    _rule: tuple[int, list[Array]] | None
    """For the integral itself: the rung of its fineness, and the axes of each term."""

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | Link = "logit",
        integration: str | int = "auto",
        fit_intercept: bool = True,
        offset: str | int | None = None,
        weight_type: str = "auto",
        tol: float = 5e-5,
        max_iter: int = 200,
    ) -> None:
        self.formula = formula
        self.link = link
        self.integration = integration
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.weight_type = weight_type
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            With the columns that the formula names, the groups among them.
        y : array-like of shape (n_rows,), or the result of `skbinom.counts`
            Two labels, proportions, or counts.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row occurs; for proportions, the trials.

        Returns
        -------
        self
        """
        link, stopping = self._checked_link(), Stopping(self.tol, self.max_iter)
        with numerics():
            table = read_table(X)
            training = self._read_training(table, y, sample_weight, allow=["random"])
            terms, response = training.terms, training.response
            if response.sampling:
                raise ValueError(
                    "A mixed model takes no sampling weights, since a row's weight would also "
                    "change how far its group is shrunk. If the weights count rows, pass "
                    "weight_type='frequency'; otherwise fit BinomialGLMClassifier and give "
                    "cluster= to skbinom.analyze."
                )
            learnt = [RandomDesign.learn(term, terms, table, response) for term in terms.random]
            designs = [design for design, _ in learnt]
            parts = split(designs, [rows for _, rows in learnt])
            check_distinct(designs, parts)
            n_points = read_integration(self.integration, sum(len(d.effects) for d in designs))
            fixed, problem = FixedEffects.of(training.design, training.features.x, response)
            effects = RandomEffects(parts, fixed.block.trials)
            model = MixedModel(Binomial(link), parts, effects, n_points, stopping)
            plain = fixed.plain_fit(problem, link)
            try:
                found = fixed.maximum(plain, model.maximize, training.every_level, stopping)
                random = random_attributes(designs, model, fixed, found)
                if n_points is None and parts and isinstance(random["integration_"], str):
                    random["laplace_error_"] = measure_laplace(designs, fixed, found)
            except InfiniteVariance as error:
                found, random = at_infinite_variance(designs, error, fixed, link)
            fitted = self._attributes(training, link, fixed, plain, found, "mixed")
        if random["integration_"] == "limit":
            limits = np.sign(np.append(fitted["intercept_"], fitted["coef_"]))
            fitted["record_"] = replace(fitted["record_"], limits=limits[not terms.intercept :])
        self._replace_fit(fitted | random)
        return self

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        return super()._from_format_2(state) | {"laplace_error_": np.nan, "_rule": None}

    @property
    def random_covariances_(self) -> dict[str, Array]:
        return {term.design.name: term.covariance for term in self.random_terms_}

    @property
    def icc_(self) -> float:
        random = sum(term.mean_variance for term in self.random_terms_)
        with np.errstate(all="ignore"):
            residual = latent_variance(self.link_)
        return float(1 - residual / (random + residual)) if residual < np.inf else np.nan

    def _random_part(self, table: Table) -> tuple[list[Array], Array]:
        """What each term adds to the rows of known groups, and the variance of new groups."""
        shares, variance = [], np.zeros(table.shape[0])
        for term in self.random_terms_:
            groups, z = term.design.groups(self.record_.terms, table), term.design.columns(table)
            shares.append(np.where(groups < 0, 0.0, np.vecdot(z, term.modes[groups])))
            variance[groups < 0] += np.square(z[groups < 0] @ term.root).sum(axis=1)
        return shares, variance

    def _linear(self, X: Any) -> tuple[Array, Array]:
        """The linear predictor, and its variance over new groups."""
        check_is_fitted(self)
        table = read_table(X)
        eta = super()._map_rows(table, lambda eta: [eta], 1)[:, 0]
        shares, variance = self._random_part(table)
        return eta + sum(shares), variance

    def _map_rows(self, X: Any, function: Callable[[Array], Any], width: int) -> Array:
        """A row of a new group stands at the linear predictor that gives its mean probability."""
        eta, variance = self._linear(X)
        with np.errstate(all="ignore"):
            if (new := variance > 0).any():
                p = averaged(self.link_, eta[new], np.sqrt(variance[new])).p
                eta[new] = self.link_.quantile(np.clip(p, *_EXTREMES))
            return np.column_stack(function(eta))

    @lazy_on_dask(())
    def predict_linear(self, X: Any) -> Array:
        """The linear predictor: lme4's ``predict(type="link", allow.new.levels=TRUE)``.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            With the modes of known groups, and an effect of zero for new ones. For those,
            `predict_proba` averages over the effect, and so is nearer to a half.
        """
        return self._linear(X)[0]

    def contributions(self, X: Any) -> pd.DataFrame:
        """What each term adds to each row's linear predictor.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        DataFrame
            A column for each fixed term, centred on the training trials; one for each random
            term, which is zero for a new group; and the ``baseline``. Each row adds up to
            `predict_linear`.
        """
        frame, shares = super().contributions(X), self._random_part(read_table(X))[0]
        for term, share in zip(self.random_terms_, shares, strict=True):
            frame.insert(frame.shape[1] - 1, term.design.name, share)
        return frame

    def to_sklearn(self) -> Any:
        """Refused, since no ``LogisticRegression`` averages over a new group's effect."""
        raise ValueError(
            "A mixed model averages over the effects of new groups, which LogisticRegression "
            "cannot do. Export coef_ and random_effects(), or pickle the model."
        )

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's conditional modes, on the scale of the link: lme4's ``ranef``.

        Parameters
        ----------
        level : float, default=0.95
            Of the intervals.

        Returns
        -------
        DataFrame
            A row for each ``term``, ``group`` and ``effect``, with ``estimate``, ``std_error``,
            ``conf_low`` and ``conf_high``. As in lme4, these take the parameters as known.

        Examples
        --------
        >>> import pandas as pd
        >>> from skbinom import counts
        >>> sites = pd.DataFrame({"site": ["a", "b", "c"]})
        >>> model = BinomialMixedClassifier("(1 | site)").fit(sites, counts([2, 9, 16], trials=20))
        >>> model.random_effects().round(2)
               term group       effect  estimate  std_error  conf_low  conf_high
        0  1 | site     a  (Intercept)     -1.51       0.59     -2.66      -0.37
        1  1 | site     b  (Intercept)      0.10       0.43     -0.74       0.94
        2  1 | site     c  (Intercept)      1.47       0.49      0.51       2.43
        """
        check_is_fitted(self)
        margin = critical_value(level)
        tables = [term.table(margin) for term in self.random_terms_]
        if not tables:
            raise ValueError("The model has no random term. Add one, such as (1 | g).")
        return pd.concat(tables, ignore_index=True)

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """The fixed effects, the random terms and the criteria: lme4's ``summary``.

        Parameters
        ----------
        level : float, default=0.95
            Of the Wald intervals, which have Satterthwaite's degrees of freedom.
        feature_names : sequence of str, optional
            Names for the fixed effects' columns.

        Returns
        -------
        Summary
            It prints as text, renders in notebooks, and has the fixed effects as ``.table``.
        """
        names = self._parameter_names(feature_names)
        return summarize(self, names, level, self._closing_lines(names))
