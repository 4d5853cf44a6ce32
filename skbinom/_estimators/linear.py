"""Classifiers with a coefficient for each of the model's columns."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._core.linalg.matrix import Matrix
from .._input.parameters import check_count, check_flag, check_number
from .._input.response import check_length, read_response
from .._input.tables import read_table
from .._typing import Array
from ..formula._terms import Terms
from ..links import Link, get_link
from .linked import LinkClassifier
from .prediction import map_blocks, model_columns, predictor, term_contributions
from .record import FitRecord
from .training import INTERCEPT, Training, TrainingOutline, assemble, read_training


class LinearClassifier(LinkClassifier):
    """A classifier whose probability is a link's function of ``Z @ coef_ + intercept_``.

    ``Z`` holds the model's columns, which its terms make from ``X``.
    """

    link: str | Link
    fit_intercept: bool
    offset: str | int | None
    tol: float
    max_iter: int
    # The values for a subclass that has no such parameter.
    formula: str | None = None
    weight_type: str = "auto"

    coef_: Array
    intercept_: Array
    aliased_: Array
    n_features_in_: int

    @property
    def coef_names_(self) -> Array:
        """The name of each of the model's columns, over which ``coef_`` runs."""
        return np.array(self.record_.terms.names, dtype=object)

    def _checked_link(self) -> Link:
        """The link, once the parameters that all subclasses have are checked."""
        check_flag("fit_intercept", self.fit_intercept)
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)
        return get_link(self.link)

    def _reading_options(self) -> dict[str, Any]:
        return {
            "formula": self.formula,
            "fit_intercept": self.fit_intercept,
            "offset": self.offset,
            "class_weight": getattr(self, "class_weight", None),
            "weight_type": self.weight_type,
        }

    def _read_training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        every_level: bool = False,
        allow: Collection[str] = (),
    ) -> Training:
        """A penalised fit wants ``every_level``. ``allow`` lets a formula have special terms."""
        options = self._reading_options()
        return read_training(X, y, sample_weight, every_level=every_level, allow=allow, **options)

    def _map_rows(self, X: Any, function: Callable[[Array], Any], width: int) -> Array:
        """The ``width`` columns that a function gives for the rows' linear predictors."""
        features, beta = model_columns(self, X), predictor(self)

        def columns(z: Matrix) -> tuple[Any, bool]:
            eta = z.times(slopes := beta[1:])
            eta += beta[0]
            # BLAS may skip a column whose coefficient is zero, and any NaN in it.
            return function(eta), 0 not in slopes and math.isfinite(eta @ eta)

        return map_blocks(features, columns, width)

    def contributions(self, X: Any) -> pd.DataFrame:
        """What each term adds to each row's linear predictor: R's ``predict(type="terms")``.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        DataFrame
            A column for each term, which averages zero over the training trials, and last the
            ``baseline``. Each row adds up to `predict_linear`.

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifier, datasets
        >>> passengers = datasets.load_titanic()
        >>> model = BinomialGLMClassifier(formula="Sex + Fare").fit(passengers, passengers.Survived)
        >>> model.contributions(passengers[:2]).round(2)
            Sex  Fare  baseline
        0 -0.85 -0.28     -0.56
        1  1.57  0.44     -0.56
        """
        return term_contributions(self, X)

    def _parameter_names(self, feature_names: Any = None) -> list[str]:
        """A name for the intercept, if fitted, and for each of the model's columns."""
        check_is_fitted(self)
        terms = self.record_.terms
        names = terms.names if feature_names is None else feature_names
        if len(names) != terms.width:
            raise ValueError(
                f"feature_names has {len(names)} names for {terms.width} columns. "
                "In a pipeline, pass pipeline[:-1].get_feature_names_out()."
            )
        return [INTERCEPT] * terms.intercept + [str(name) for name in names]

    def _parameters(self) -> Array:
        """The intercept, if fitted, and the coefficients."""
        return np.append(self.intercept_, self.coef_)[not self.record_.intercept :]

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        shift = state.pop("_predictor") - np.append(state["intercept_"], state["coef_"])
        del state["_median_eta"]
        names = state.get("feature_names_in_")
        terms = Terms.numeric(
            None if names is None else names.tolist(),
            state["n_features_in_"],
            offset=state.pop("_offset"),
            intercept=state.pop("_has_intercept"),
        )
        record = FitRecord(
            state["link_"],
            state["classes_"],
            terms.intercept,
            terms.offset,
            terms=terms,
            grouped=state.pop("_grouped"),
            method=state.pop("_method", "bayes"),
            alias_shift=shift if shift.any() else None,
        )
        return state | {"record_": record}


def read_again(model: LinearClassifier, X: Any, y: Any, sample_weight: Any = None) -> Training:
    """Data read as a fitted model read its own: with its terms and its kinds of weights."""
    features, record = model_columns(model, X, unseen="ignore"), model.record_
    weight_type = record.weight_type or "frequency"
    response = read_response(y, sample_weight, classes=np.empty(0), weight_type=weight_type)
    check_length(response, features.x.shape[0], "X")
    return assemble(record.terms, features, response, record.class_weights, read_table(X))


def linear_attributes(
    training: TrainingOutline, link: Link, beta: Array, predictor: Array, aliased: Array, **how: Any
) -> dict[str, Any]:
    """What a `LinearClassifier` stores, from vectors over the intercept and every column.

    ``how`` holds the fields of the `FitRecord` that the training data do not settle.
    """
    terms, response = training.terms, training.response
    if terms.offset is not None:
        beta[terms.offset + 1] = predictor[terms.offset + 1] = 1.0
    fitted = {
        "classes_": response.classes,
        "link_": link,
        "intercept_": beta[:1],
        "coef_": beta[None, 1:],
        "aliased_": aliased[1:],
        "n_features_in_": terms.n_inputs,
        "record_": FitRecord(
            link,
            response.classes,
            terms.intercept,
            terms.offset,
            training.is_grouped,
            terms=terms,
            weight_type=response.weight_type,
            weights_overruled=response.overruled,
            class_weights=training.class_weights,
            alias_shift=predictor - beta if np.count_nonzero(aliased) else None,
            means=training.means,
            **how,
        ),
    }
    if terms.input_names is not None:
        fitted["feature_names_in_"] = np.array(terms.input_names, dtype=object)
    return fitted
