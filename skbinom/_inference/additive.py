"""The analysis of an additive model: the inference that holds after smoothing and selection."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.additive.cells import Cells
from .._core.additive.rules import Rules
from .._core.additive.terms import spans
from .._core.linalg.matrix import Matrix
from .._core.linalg.sparse import Sparse
from .._estimators.additive.classifier import BinomialAdditiveClassifier, read_rows, statistics
from .._input.response import read_training_response
from .._report.summary import Summary
from .._typing import Array
from .dispatch import Request, analysis_of, not_the_training_data
from .effect_analysis import EffectAnalysis
from .estimates import Estimates
from .labels import event_of, frame, show
from .preprocessing import Preprocessing
from .shapes import Band
from .variables import Variable, Variables, _distinct

# The effects of a factor with more levels are reported only if it is named.
_MANY_LEVELS = 50
# A number with no more values than this has a node at each, and they are compared as levels.
_FEW_VALUES = 4


def _without_tests(method: Callable[..., pd.DataFrame], chooses: bool = True) -> Any:
    """A method of `EffectAnalysis`, whose table keeps its intervals and loses its p-values."""

    @wraps(method)
    def reported(self: AdditiveAnalysis, *arguments: Any, **options: Any) -> pd.DataFrame:
        if options.get("adjust") is not None:
            raise ValueError("An additive model has no p-values to adjust. Leave out adjust=.")
        if chooses and options.get("variables") is None:
            found = self._variables.all.items()
            options["variables"] = [name for name, v in found if len(v.bands) <= _MANY_LEVELS]
        table = method(self, *arguments, **options)
        return table.drop(columns=["statistic", "p_value"], errors="ignore")

    return reported


class AdditiveAnalysis(EffectAnalysis):
    """Predictions, risks and effects of an additive model, with intervals. Made by `analyze`.

    The intervals come from the posterior covariance, which allows for the shrinkage and for the
    uncertainty of the smoothing, and takes the chosen terms as given. There are no tests. A
    factor with over 50 levels is reported only if ``variables`` names it. An odds ratio is taken at
    the middle values of the variables that only rules or cells tie it to, unless ``at`` names them.

    Examples
    --------
    >>> from skbinom import analyze, datasets
    >>> passengers = datasets.load_titanic()
    >>> X, y = passengers[["Sex", "Age", "Pclass"]], passengers.Survived
    >>> analysis = analyze(BinomialAdditiveClassifier().fit(X, y), X, y)
    >>> analysis.risks("Sex")[["estimate", "conf_low", "conf_high"]].round(2)
    Wald         estimate  conf_low  conf_high
    Event: 1
    Sex[female]      0.69      0.64       0.74
    Sex[male]        0.21      0.18       0.24
    """

    def __init__(self, estimates: Estimates, estimator: BinomialAdditiveClassifier) -> None:
        super().__init__(estimates)
        self._estimator = estimator

    odds_ratios = _without_tests(EffectAnalysis.odds_ratios)
    marginal_effects = _without_tests(EffectAnalysis.marginal_effects)
    risks = _without_tests(EffectAnalysis.risks, chooses=False)

    def summary(self) -> Summary:
        """The same as `BinomialAdditiveClassifier.summary`, which has an example.

        Returns
        -------
        Summary
        """
        return self._estimator.summary()

    @staticmethod
    def _compare(analyses: Any, test: Any, names: Any) -> pd.DataFrame:
        if test is not None:
            raise ValueError(
                "No test holds for a model whose smoothing was chosen from the data. Leave out "
                "test= to compare by AIC, or use cross-validation."
            )
        rows = []
        model: Any
        for analysis in analyses:
            if isinstance(analysis, AdditiveAnalysis):
                model = analysis._estimator
            elif hasattr(getattr(analysis, "_estimates", None), "estimator"):
                model = analysis._estimates.estimator
            else:
                raise ValueError(
                    "An additive model is compared only with additive and plain ones. Use "
                    "cross-validation for others."
                )
            rows.append((model.aic_ / 2 + model.loglik_, model.deviance_, model.aic_))
        columns = dict(zip(["n_parameters", "deviance", "aic"], np.transpose(rows), strict=True))
        return frame(columns, names, analyses[0]._estimates.event)


@dataclass
class _Variables(Variables):
    """Columns that the model reads as they are need no probing to find their shape."""

    factors: dict[Any, bool] = field(default_factory=dict)
    """For each of them, whether it is a factor."""
    jumping: Collection[Any] = ()
    """Those at some of whose values a step, a cell or a rule makes the prediction jump."""
    listed: Array = field(default_factory=lambda: np.zeros(0, int))
    """The model's columns that belong to rules or cells."""

    def held(self, variable: Variable) -> set[Any]:
        """Rules and cells tie a variable to too many combinations of others to show them all."""
        paired = self.partners(variable.inputs, np.setdiff1d(variable.columns, self.listed))
        return set(self.partners(variable.inputs, variable.columns)) - set(paired)

    def _describe(self, name: Any, columns: Array) -> Variable | None:
        if name not in self.factors:
            return super()._describe(name, columns)
        values, is_numeric = _distinct(self.preprocessing.inputs[name].iloc[self.rows])
        if len(values) < 2:
            return None
        if is_numeric and not self.factors[name] and len(values) > _FEW_VALUES:
            return Variable(name, [name], columns, is_rough=name in self.jumping)
        levels = values.tolist()
        return Variable(name, [name], columns, levels, [Band(show(v), [v]) for v in levels])


def _preprocessing(model: BinomialAdditiveClassifier, request: Request) -> Preprocessing:
    """The model's columns are the nodes of its terms, and then any offset."""
    effects, inputs = model.effects_, model.inputs_

    def encode(X: Any) -> Matrix:
        table, columns, offset = read_rows(model, X, warn=False)
        blocks = [effect.weights(columns, table.shape[0]) for effect in effects.values()]
        # Without an offset the last column is empty, so that there is always one.
        last = np.zeros(table.shape[0]) if offset is None else offset
        return Sparse(sparse.hstack([*blocks, sparse.csr_array(last[:, None])], format="csr"))

    slices = spans([effect.term.n_nodes for effect in effects.values()])
    terms = {name: range(at.start, at.stop) for name, at in zip(effects, slices, strict=True)}
    names = [f"{name}[{k}]" for name, at in terms.items() for k in range(len(at))]
    preprocessing = Preprocessing(
        request.steps, request.X, encode, [*names, "offset"], len(names), terms
    )
    if not request.steps:
        own = _own_names(model, preprocessing)
        sources: dict[Any, list[int]] = {}
        for name, effect in effects.items():
            for variable in {v for j in effect.term.inputs for v in inputs.variables(j)}:
                sources.setdefault(own[variable], []).extend(terms[name])
        if inputs.formula is not None and inputs.formula.offset is not None:
            offset = next(term for term in inputs.formula.terms if term.kind == "offset")
            for variable in offset.variables:
                sources.setdefault(own[variable], []).append(len(names))
        preprocessing.sources = sources
    return preprocessing


def _own_names(model: BinomialAdditiveClassifier, preprocessing: Preprocessing) -> dict[str, Any]:
    """The name that the table has for each column that the model knows."""
    labels = read_rows(model, preprocessing.X, warn=False)[0].labels
    if model.inputs_.formula is None:
        labels = list(model.inputs_.positions)
    return dict(zip(labels, preprocessing.input_names, strict=True))


@analysis_of.register
def _(estimator: BinomialAdditiveClassifier, request: Request) -> AdditiveAnalysis:
    if request.terms is not None:
        raise ValueError("An additive model knows its own terms. Leave out terms=.")
    model, record, inputs = estimator.model_, estimator.record_, estimator.inputs_
    preprocessing = _preprocessing(estimator, request)
    beta = np.concatenate([[model.constant], *(effect.values for effect in model.effects), [1.0]])
    eta = preprocessing.matrix.times(beta)
    weight_type = record.weight_type or "frequency"
    response = read_training_response(request.y, request.sample_weight, len(eta), weight_type)
    used = slice(None) if response.occupied is None else response.occupied
    loglik = statistics(model, record.link, response, eta[used])["loglik_"]
    # The fit placed the rows among the knots in single precision, and large terms can cancel.
    rounding = 1e-6 + 1e-8 * sum(estimator.importances_.values())
    if not abs(loglik - estimator.loglik_) <= rounding * (1 + abs(loglik)):
        raise not_the_training_data("the likelihood differs")

    factors, jumping = {}, set()
    if not request.steps:
        own = _own_names(estimator, preprocessing)
        plain = {variable for term in inputs.plain_terms for variable in term.variables}
        parts = [part for source in inputs.inputs for part in source.parts]
        factors = {own[p.name]: p.kind == "factor" for p in parts if p.name in own.keys() - plain}
        jumps = {j for effect in model.effects if effect.term.jumps for j in effect.term.inputs}
        jumping = {own[variable] for j in jumps for variable in inputs.variables(j)}
    is_listed = [isinstance(effect.term, Cells | Rules) for effect in model.effects]
    listed = 1 + np.flatnonzero(np.repeat(is_listed, [e.term.n_nodes for e in model.effects]))
    root, diagonal = model.root(model.effects, constant=True)
    estimates = Estimates(
        _Variables(preprocessing, response, factors=factors, jumping=jumping, listed=listed),
        record.link,
        beta,
        event_of(response),
        np.vstack([root, np.zeros(root.shape[1])]),
        own=np.append(diagonal, 0.0),
    )
    estimates.uncertainty(request.cov, request.cluster)
    return AdditiveAnalysis(estimates, estimator)
