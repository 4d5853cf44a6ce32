"""`BinomialAdditiveClassifier`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._core.additive.fit import fit_additive
from ..._core.additive.model import AdditiveModel, Effect
from ..._core.additive.rules import Rules
from ..._core.data.design import Part
from ..._core.data.response import Response
from ..._core.fitting.goodness import row_deviances
from ..._core.model.family import Binomial
from ..._core.threads import numerics
from ..._input.tables import Table, check_columns, read_table, row_index
from ..._input.weight_guess import read_weighted_response
from ..._report.summary import Summary
from ..._typing import Array
from ...formula._terms import Terms
from ...links import Link, get_link
from ..linked import LinkClassifier
from ..prediction import BASELINE
from ..record import FitRecord
from ..training import check_offset, class_weights, offset_sums
from . import report
from .inputs import Inputs
from .observations import Observations
from .outline import Outline
from .plain import after_plain_fit


class BinomialAdditiveClassifier(LinkClassifier):
    """Curves, shrunk levels and their interactions, from a raw table, with nothing to tune.

    Each number gets a penalised spline, which is flat past the training range, each factor
    shrunk levels, and a missing value an effect of its own. Constant columns and identifiers are
    left out. Pairs, effects of exact values and a list of rules are added where the data support
    them. Copies of a row are not taken for evidence. The fit is deterministic, and finite on
    separated data. The counterparts are mgcv's ``bam`` and the explainable boosting machine.

    Parameters
    ----------
    formula : str, optional
        Terms chosen by hand: ``s(x)`` for a curve, ``s(x, k=5)`` for one with five knots,
        ``(1 | g)`` for shrunk levels, and ``s(x, by=g)`` or ``s(x, z)`` for a pair with the
        effects of both its columns. Plain terms take no missing values, and are not shrunk
        unless they separate the data.
    interactions : "auto", int or list of pairs, default="auto"
        With "auto", the pairs, cells and rules that the data support, or with a formula none but
        its own pairs. A number up to 50 asks for that many of the best pairs and nothing else,
        and a list names the columns of each pair.
    link : str or Link, default="logit"
        Any unbounded link.
    offset : str or int, optional
        The name or position of a column of ``X`` whose coefficient is fixed at 1.
    class_weight : dict or "balanced", optional
        Multiplies each outcome's weight. Under the logit, and without plain terms, that only
        shifts the baseline.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` means, as in `BinomialGLMClassifier`. Sampling weights are scaled
        to Kish's effective sample size, which then sets the smoothing and the bands.

    Attributes
    ----------
    edf_ : dict
        Each term's effective degrees of freedom. Without a formula a term has its column's name,
        and a pair is ``"a:b"``. The search can add ``"cells(a)"``, ``"cells(a:b)"``,
        ``"once(g)"`` and ``"rules"``.
    importances_ : dict
        Each term's mean absolute contribution over the training trials.
    interactions_ : list of tuple
        The columns of each pair, and of each term of cells that has several.
    ignored_ : dict
        The columns that have no term, with the reasons.
    dispersion_ : float
        How many trials counted as one, because of copies, unequal weights or overdispersion.
    deviance_, loglik_ : float
        Of the training data.
    aic_ : float
        With the effective degrees of freedom. It does not count the search, and is NaN with
        sampling or class weights.
    converged_ : bool
    n_iter_ : int
        The rounds of smoothing, over all stages of the search.
    classes_, link_, n_features_in_, feature_names_in_
        As in `BinomialGLMClassifier`.

    Examples
    --------
    >>> from skbinom import datasets
    >>> passengers = datasets.load_titanic()
    >>> X, y = passengers[["Name", "Sex", "Age", "Pclass"]], passengers.Survived
    >>> model = BinomialAdditiveClassifier().fit(X, y)
    >>> model.interactions_, model.ignored_
    ([('Sex', 'Pclass'), ('Sex', 'Age')], {'Name': 'an identifier'})
    """

    model_: AdditiveModel
    effects_: dict[str, Effect]
    inputs_: Inputs
    ignored_: dict[str, str]
    dispersion_: float
    deviance_: float
    loglik_: float
    converged_: bool

    def __init__(
        self,
        formula: str | None = None,
        *,
        interactions: Any = "auto",
        link: str | Link = "logit",
        offset: str | int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        weight_type: str = "auto",
    ) -> None:
        self.formula = formula
        self.interactions = interactions
        self.link = link
        self.offset = offset
        self.class_weight = class_weight
        self.weight_type = weight_type

    @numerics()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the terms and their smoothing.

        Parameters
        ----------
        X : data frame or array
            Numbers, strings, categoricals and booleans, any of which may be missing.
        y : array-like
            Labels, `counts`, or proportions with the trials as ``sample_weight``.
        sample_weight : array-like, optional

        Returns
        -------
        self

        Examples
        --------
        >>> from skbinom import counts, datasets
        >>> beetles = datasets.load_beetles()
        >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
        >>> BinomialAdditiveClassifier().fit(X, y).predict_proba(X)[:, 1].round(2)
        array([0.08, 0.19, 0.33, 0.55, 0.8 , 0.91, 0.97, 0.99])
        """
        if not (link := get_link(self.link)).unbounded:
            raise ValueError(
                f"The {link.name} link bounds the linear predictor, which a sum of curves does not "
                "respect. Use the logit link, and analyze(...).marginal_effects() for risk "
                "differences or ratios."
            )
        table = _dense_table(X)
        response = read_weighted_response(
            y, sample_weight, table.source, self.weight_type, self.formula
        )
        weights, is_grouped = class_weights(self.class_weight, response), response.form != "labels"
        outline, seen = self._outline(table, response, response.trials)
        inputs = outline.inputs
        data, shift = seen.effective(weights or (1, 1), link.canonical and not inputs.plain_terms)
        terms, plan = outline.start(data)
        terms = after_plain_fit(terms, inputs, table, response, link)
        model, eta = fit_additive(Binomial(link), data, terms, plan)
        model, eta = replace(model, constant=model.constant + shift), eta[seen.patterns] + shift
        if not model.converged:
            warnings.warn(
                "The smoothing did not settle, so the fit may be short of its best. Look for a "
                "column or an offset that gives the outcome away.",
                ConvergenceWarning,
                stacklevel=3,
            )

        effects = {}
        for effect in model.effects:
            name = outline.name_of(effect.term)
            while name in effects:  # A column may itself be called "a:b".
                name += "'"
            effects[name] = effect
        joint = (e.term for e in model.effects if not isinstance(e.term, Rules))
        pairs = dict.fromkeys(tuple(sorted(t.inputs)) for t in joint if len(t.inputs) > 1)
        read = inputs.formula or Terms.numeric(table.names, table.shape[1])
        how: dict[str, Any] = {
            "method": "additive",
            "weight_type": response.weight_type,
            "weights_overruled": response.overruled,
            "class_weights": weights,
            "terms": read,
        }
        fitted = {
            "model_": model,
            "effects_": effects,
            "inputs_": inputs,
            "ignored_": outline.ignored,
            "edf_": {name: effect.edf for name, effect in effects.items()},
            "importances_": {name: effect.importance for name, effect in effects.items()},
            "interactions_": [tuple(inputs.inputs[j].name for j in pair) for pair in pairs],
            "dispersion_": model.dispersion * seen.design_effect,
            "n_iter_": model.n_iter,
            "converged_": model.converged,
            "classes_": response.classes,
            "link_": link,
            "n_features_in_": table.shape[1],
            "record_": FitRecord(link, response.classes, True, None, is_grouped, **how),
            **statistics(model, link, response, eta),
        }
        if weights is not None:
            fitted["aic_"] = np.nan
        if table.names is not None:
            fitted["feature_names_in_"] = np.array(table.names, dtype=object)
        self._replace_fit(fitted)
        return self

    def _outline(
        self, table: Table, response: Response, trials: Array
    ) -> tuple[Outline, Observations]:
        """The model's inputs, as rows with these trials show them, and the distinct rows."""
        is_grouped = trials.max() > 1 and response.form != "labels"
        outline = Outline(table, None if (trials == 1).all() else trials, is_grouped)
        if self.formula is None:
            outline.add_columns(self.offset)
        else:
            outline.add_formula(self.formula, self.offset)
        outline.add_pairs(self.interactions)
        plain, offset = outline.inputs.read_linear(table, warn=False)
        if offset is not None:
            sums = offset_sums(Part(None, response.successes, response.failures, offset))
            check_offset(sums, str(outline.inputs.offset_name))
        seen = Observations.of(outline.columns + plain, offset, response)
        # The distinct rows take the place of the table's, which need not be held twice.
        outline.columns.clear()
        table.forget()

        n_rows, repeats = len(seen.data.repeats), seen.data.repeats
        levels = [len(source.levels) for source in outline.inputs.inputs if source.is_factor]
        if n_rows in levels and repeats.max() == 1 and trials.sum() > n_rows:
            # Copies hid an identifier. Without it, rows can be equal that are no copies.
            outline, merged = self._outline(table, response, once := seen.originals(response))
            repeats = np.bincount(merged.patterns, once[response.trials > 0])
            seen = Observations(
                merged.data._replace(repeats=repeats), merged.patterns, seen.effects
            )
        return outline, seen

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        return super()._from_format_2(state) | {"dispersion_": 1.0}

    def _map_rows(self, X: Any, function: Callable[[Array], Any], width: int) -> Array:
        table, columns, offset = read_rows(self, X)
        eta = np.full(table.shape[0], self.model_.baseline) + (0.0 if offset is None else offset)
        for effect in self.model_.effects:
            eta += effect.contribution(columns)
        with np.errstate(all="ignore"):
            return np.column_stack(function(eta))

    def contributions(self, X: Any) -> pd.DataFrame:
        """What each term adds to each row's linear predictor: the reasons for a prediction.

        Parameters
        ----------
        X : data frame or array

        Returns
        -------
        DataFrame
            A column for each term, centred on the training data, one for any offset, and last
            the ``baseline``. Each row adds up to `predict_linear`.

        Examples
        --------
        >>> from skbinom import datasets
        >>> passengers = datasets.load_titanic()
        >>> X, y = passengers[["Sex", "Age", "Pclass"]], passengers.Survived
        >>> BinomialAdditiveClassifier().fit(X, y).contributions(X[:2]).round(1)
           Sex  Age  Pclass  Sex:Pclass  Sex:Age  baseline
        0 -1.0  0.1    -0.8         0.3     -0.0      -0.5
        1  1.8 -0.2     1.6         0.6     -0.1      -0.5
        """
        table, columns, offset = read_rows(self, X)
        parts = [(name, effect.contribution(columns)) for name, effect in self.effects_.items()]
        if offset is not None:
            parts.append((str(self.inputs_.offset_name), offset))
        names, values = zip(
            *parts, (BASELINE, np.full(table.shape[0], self.model_.baseline)), strict=True
        )
        return pd.DataFrame(np.array(values).T, row_index(X, table.shape[0]), names, copy=False)

    def summary(self) -> Summary:
        """Each term's effective degrees of freedom and importance, the most important first.

        There are no p-values, since none would hold after the smoothing and the search.

        Returns
        -------
        Summary
            It prints as text, and has the terms as ``table``.

        Examples
        --------
        >>> from skbinom import datasets
        >>> passengers = datasets.load_titanic()
        >>> X, y = passengers[["Sex", "Age", "Pclass"]], passengers.Survived
        >>> BinomialAdditiveClassifier().fit(X, y).summary().table.round(1)
                      kind  edf  importance
        Sex         levels  1.0         1.3
        Pclass       curve  1.5         0.9
        Sex:Pclass    pair  1.6         0.5
        Age          curve  2.7         0.3
        Sex:Age       pair  4.0         0.2
        """
        check_is_fitted(self)
        return report.summary(self)

    def term_table(self, term: str, level: float = 0.95) -> pd.DataFrame:
        """A term's contribution at each of its knots, levels or cells, with a Bayesian band.

        A curve is straight between its knots. A band has about its stated coverage on average
        over the rows, and less at a sharp peak or a step.

        Parameters
        ----------
        term : str
            A key of ``edf_``.
        level : float, default=0.95

        Returns
        -------
        DataFrame
            With each row's ``share`` of the training trials. A missing number is NaN in the
            index. For a plain term of a formula, the rows are its coefficients. For ``"rules"``
            they are the rules, the most important first, each with what it adds where it holds.

        Examples
        --------
        >>> from skbinom import datasets
        >>> passengers = datasets.load_titanic()
        >>> X, y = passengers[["Sex", "Age", "Pclass"]], passengers.Survived
        >>> BinomialAdditiveClassifier().fit(X, y).term_table("Pclass").round(1)
                estimate  std_error  conf_low  conf_high  share
        Pclass
        1.0          1.6        0.2       1.2        2.0    0.2
        2.0          0.3        0.2      -0.1        0.7    0.2
        3.0         -0.8        0.1      -1.0       -0.6    0.6
        """
        check_is_fitted(self)
        return report.term_table(self, term, level)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags


def read_rows(
    model: BinomialAdditiveClassifier, X: Any, warn: bool = True
) -> tuple[Table, list[Any], Array | None]:
    """New rows as a table, as the core's columns, and their offset."""
    check_is_fitted(model)
    table = _dense_table(X)
    if model.inputs_.formula is None:
        check_columns(model, table)
    return table, *model.inputs_.read(table, warn)


def statistics(
    model: AdditiveModel, link: Link, response: Response, eta: Array
) -> dict[str, float]:
    """From the linear predictor of the rows that have trials."""
    used = response if response.occupied is None else response.take(response.occupied)
    log_p, log_q = link.log_probabilities(eta)
    deviance = row_deviances(used.successes, used.failures, log_p, log_q).sum()
    loglik = used.successes @ log_p + used.failures @ log_q + used.log_binomial_coefficients()
    edf = 1 + sum(effect.edf for effect in model.effects)
    aic = np.nan if response.sampling else 2 * (edf - loglik)
    return {"deviance_": float(deviance), "loglik_": float(loglik), "aic_": float(aic)}


def _dense_table(X: Any) -> Table:
    if sparse.issparse(X):
        raise TypeError(
            "X is sparse, and the additive model needs dense columns. Pass the raw table, whose "
            "factors need no encoding, or X.toarray()."
        )
    return read_table(X)
