"""A fitted model as scikit-learn's own classes, which converters and explainers know."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import check_is_fitted

from .._core.linalg.stored import as_matrix
from .._typing import Array
from ..formula._terms import Term, Terms
from .prediction import predictor

# These predict by more than the link's function of a line.
_NOT_A_LINE = {
    "bayes": "averages its probabilities over the posterior",
    "mixed": "has random effects",
    "additive": "has smooth terms",
}


def logistic_regression(model: Any) -> LogisticRegression | Pipeline:
    """What `LinkClassifier.to_sklearn` returns."""
    check_is_fitted(model)
    record, terms = model.record_, model.record_.terms
    if record.method in _NOT_A_LINE:
        raise ValueError(
            f"This model {_NOT_A_LINE[record.method]}, which no LogisticRegression can copy. "
            "Export a BinomialGLMClassifier, or serve this model itself."
        )
    if not record.link.canonical:
        raise ValueError(
            f"LogisticRegression has only the logit link, and this model's is {record.link.name}. "
            "Refit with link='logit', or export coef_ and intercept_ with the link."
        )
    beta = predictor(model)
    if not terms.is_plain:
        return _encoded(terms, beta, model.classes_)
    copy = _fitted(beta[0], beta[1:], model.classes_)
    if terms.input_names is not None:
        copy.feature_names_in_ = np.array(terms.input_names, dtype=object)
    return copy


def _fitted(intercept: float, slopes: Array, classes: Array) -> LogisticRegression:
    model = LogisticRegression()
    model.intercept_, model.coef_ = np.array([intercept]), slopes[None].copy()
    model.classes_, model.n_features_in_ = classes.copy(), len(slopes)
    model.n_iter_ = np.zeros(1, dtype=np.int32)
    return model


def _encoded(terms: Terms, beta: Array, classes: Array) -> Pipeline:
    """Numbers passed through and factors one-hot encoded, then the regression on them.

    Each factor's effects are centred, so that the encoder's row of zeros for an unseen level
    gets the average effect.
    """
    if computed := [term.name for term in terms.terms if not _is_a_column(term)]:
        raise ValueError(
            f"scikit-learn cannot compute the term(s) {computed[:10]}. Add them to X as columns; "
            "or fit make_pipeline(Formula(...), estimator) and export its last step, which takes "
            "the formula's columns."
        )
    factors = [term for term in terms.terms if term.kind == "factor"]
    numbers = [term for term in terms.terms if term.kind != "factor"]
    table = _every_level(terms, factors)
    z = as_matrix(terms.transform(table).x)
    intercept, slopes = beta[0], [beta[1:][term.columns] for term in numbers]
    for term in factors:
        at = np.asarray(term.columns, dtype=int)
        effects = z.columns(at).times(beta[1:][at])[: len(term.levels)]
        average = term.parts[0].shares @ effects
        intercept += average
        # The encoder sorts its levels.
        slopes.append(effects[pd.Index(term.levels).argsort()] - average)

    def keys(chosen: list[Term]) -> list[Any]:
        names = [term.variables[0] for term in chosen]
        return names if terms.input_names else table.columns.get_indexer(names).tolist()

    steps = [
        ("numbers", "passthrough", keys(numbers)),
        ("levels", OneHotEncoder(handle_unknown="ignore"), keys(factors)),
    ]
    columns = ColumnTransformer(
        [step for step in steps if step[2]], verbose_feature_names_out=False
    )
    columns.fit(table if terms.input_names else table.to_numpy())
    regression = _fitted(intercept, np.concatenate(slopes), classes)
    return Pipeline([("columns", columns), ("regression", regression)])


def _is_a_column(term: Term) -> bool:
    node = term.parts[0].node
    return len(term.parts) == 1 and (node.args[0] if node.op == "offset" else node).op == "column"


def _every_level(terms: Terms, factors: list[Term]) -> pd.DataFrame:
    """A table like the training one, in which each factor runs through its levels."""
    names = terms.input_names or [f"x{j}" for j in range(terms.n_inputs)]
    rows = np.arange(max((len(term.levels) for term in factors), default=1))
    levels = {t.variables[0]: pd.Index(t.levels)[rows % len(t.levels)] for t in factors}
    return pd.DataFrame(dict.fromkeys(names, 0.0) | levels, index=rows)
