"""Prediction from a linear predictor and a link."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.data.design import row_blocks
from .._core.linalg.matrix import Matrix, as_matrix, chunks
from .._core.threads import numerics, thread_map
from .._input.dask.partitions import is_dask, lazy_on_dask
from .._input.features import Features, check_finite, read_features
from .._input.parameters import check_count, check_flag, check_number
from .._typing import Array
from ..links import Link, get_link
from .base import BinomialClassifier
from .record import FitRecord
from .training import INTERCEPT, Training, read_training

# Within this distance of a probability of one half, rounding decides the side. Such rows are
# given exactly a half, so that predict, decision_function and predict_proba always agree.
_TIE = 1e-13
# scikit-learn requires predict_log_proba to be within a factor of nine of log(predict_proba),
# which stops at exp(-708).
_LOG_FLOOR = -6000.0


class LinearClassifier(BinomialClassifier):
    """A classifier whose probability is a link's function of ``X @ coef_ + intercept_``."""

    _fits_on_dask = False

    link: str | Link
    fit_intercept: bool
    offset: str | int | None
    tol: float
    max_iter: int

    link_: Link
    coef_: Array
    intercept_: Array
    aliased_: Array
    n_features_in_: int
    record_: FitRecord

    _offset = property(lambda self: self.record_.offset)
    _has_intercept = property(lambda self: self.record_.intercept)
    _grouped = property(lambda self: self.record_.grouped)
    _predictor = property(lambda self: predictor(self))

    @property
    def weight_type_(self) -> str | None:
        """``"frequency"`` or ``"sampling"``; None for no weights, or for the trials."""
        return self.record_.weight_type

    def _from_format_1(self, state: dict[str, Any]) -> dict[str, Any]:
        shift = state.pop("_predictor") - np.r_[state["intercept_"], state["coef_"][0]]
        del state["_median_eta"]
        record = FitRecord(
            state["link_"],
            state["classes_"],
            intercept=state.pop("_has_intercept"),
            offset=state.pop("_offset"),
            grouped=state.pop("_grouped"),
            method=state.pop("_method", "bayes"),
            alias_shift=shift if shift.any() else None,
        )
        return state | {"record_": record}

    def _checked_link(self) -> Link:
        """The link, once the parameters that all subclasses have are checked."""
        check_flag("fit_intercept", self.fit_intercept)
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)
        return get_link(self.link)

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, link: Link | None = None
    ) -> Training:
        """Pass the ``link`` if the fit will start by climbing the plain likelihood."""
        options: dict[str, Any] = {
            "fit_intercept": self.fit_intercept,
            "offset": self.offset,
            "class_weight": getattr(self, "class_weight", None),
        }
        if is_dask(X) and self._fits_on_dask:
            from .._input.dask.training import read_dask_training

            return read_dask_training(X, y, sample_weight, link=link, **options)
        weight_type = getattr(self, "weight_type", "auto")
        return read_training(X, y, sample_weight, weight_type=weight_type, **options)

    def _read_new(self, X: Any) -> Features:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        features = read_features(X)
        known = vars(self).get("feature_names_in_")
        names = None if known is None else known.tolist()
        if features.names != names or features.x.shape[1] != self.n_features_in_:
            named = features.names is not None
            validate_data(self, X if named else features.x, reset=False, skip_check_array=True)
        return features

    def _map_blocks(
        self, X: Any, function: Callable[[Matrix], Any], width: int, row_cost: int = 1
    ) -> Array:
        """The ``width`` columns that a function gives for the rows, taken a block at a time.

        The function also says whether it saw that the block is finite.
        """
        features = self._read_new(X)
        x, result = features.x, np.empty((features.x.shape[0], width), order="F")
        blocks = row_blocks(x) if row_cost == 1 else chunks(len(result), row_cost)

        def fill(rows: slice) -> bool:
            z = as_matrix(x if len(blocks) == 1 else x[rows])
            columns, finite = function(z)
            for j, column in enumerate(columns):
                result[rows, j] = column
            return finite or z.is_finite()

        with numerics() if len(result) * row_cost > 1000 else np.errstate(all="ignore"):
            finite = all(list(thread_map(fill, blocks)))
        if not finite:
            check_finite(features)
        return result

    def _map_rows(self, X: Any, function: Callable[[Array], Any], width: int) -> Array:
        """The same for a function of the linear predictor."""

        def columns(z: Matrix) -> tuple[Any, bool]:
            beta = predictor(self)
            eta = z.times(slopes := beta[1:])
            eta += beta[0]
            # BLAS may skip a column whose coefficient is zero, and any NaN in it.
            return function(eta), bool(slopes.all()) and math.isfinite(eta.sum())

        return self._map_blocks(X, columns, width)

    def _margin(self, eta: Array) -> Array:
        margin = eta - self.record_.median_eta
        margin[np.abs(margin) < _TIE] = 0.0
        return margin

    def _by_class(self, eta: Array, event: Array, other: Array, half: float) -> list[Array]:
        """Columns in the order of ``classes_``, with ``half`` in both where they tie."""
        tied = np.abs(eta - self.record_.median_eta) < _TIE
        return [np.where(tied, half, v) for v in (other, event)] if tied.any() else [other, event]

    @lazy_on_dask(())
    def predict_linear(self, X: Any) -> Array:
        """The linear predictor, offset included: R's ``predict(type="link")``."""
        return self._map_rows(X, lambda eta: [eta], 1)[:, 0]

    @lazy_on_dask(())
    def decision_function(self, X: Any) -> Array:
        """The linear predictor less its value at a probability of a half.

        It is positive where the event is predicted. For the logit link it is the log odds.
        """
        return self._map_rows(X, lambda eta: [self._margin(eta)], 1)[:, 0]

    @lazy_on_dask((2,))
    def predict_log_proba(self, X: Any) -> Array:
        """Log probabilities of ``classes_``, accurate in both tails down to -6000."""

        def columns(eta: Array) -> list[Array]:
            logs = self._by_class(eta, *self.link_.log_probabilities(eta), np.log(0.5))
            return [np.maximum(v, _LOG_FLOOR) for v in logs] if self.link_.unbounded else logs

        return self._map_rows(X, columns, 2)

    @lazy_on_dask((2,))
    def predict_proba(self, X: Any) -> Array:
        """Probabilities of ``classes_``; the event's is the second column."""
        return self._map_rows(
            X, lambda eta: self._by_class(eta, *self.link_.probabilities(eta), 0.5), 2
        )

    def _parameter_names(self, feature_names: Any = None) -> list[str]:
        """A name for the intercept, if fitted, and for each column."""
        check_is_fitted(self)
        if feature_names is None:
            default = [f"x{j}" for j in range(self.n_features_in_)]
            feature_names = vars(self).get("feature_names_in_", default)
        if len(feature_names) != self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(feature_names)} names for {self.n_features_in_} columns. "
                "In a pipeline, pass pipeline[:-1].get_feature_names_out()."
            )
        return [INTERCEPT] * self.record_.intercept + [str(name) for name in feature_names]

    def _parameters(self) -> Array:
        """The intercept, if fitted, and the coefficients."""
        return np.concatenate([self.intercept_[: self.record_.intercept], self.coef_[0]])


def predictor(model: LinearClassifier) -> Array:
    """The intercept and coefficients that predict, also for rows that break an aliasing."""
    beta = np.concatenate([model.intercept_, model.coef_], axis=None, dtype=float)
    shift = model.record_.alias_shift
    return beta if shift is None else beta + shift


def linear_attributes(
    training: Training, link: Link, beta: Array, predictor: Array, aliased: Array, **how: Any
) -> dict[str, Any]:
    """What a `LinearClassifier` stores, from vectors over the intercept and every column.

    ``how`` holds the fields of the `FitRecord` that the training data do not settle.
    """
    features = training.features
    if training.offset is not None:
        beta[training.offset + 1] = predictor[training.offset + 1] = 1.0
    fitted = {
        "classes_": training.response.classes,
        "link_": link,
        "intercept_": beta[:1],
        "coef_": beta[None, 1:],
        "aliased_": aliased[1:],
        "n_features_in_": features.x.shape[1],
        "record_": FitRecord(
            link,
            training.response.classes,
            training.design.basis.intercept,
            training.offset,
            training.is_grouped,
            weight_type=getattr(training.response, "weight_type", None),
            class_weights=training.class_weights,
            alias_shift=predictor - beta if aliased.any() else None,
            **how,
        ),
    }
    if features.names is not None:
        fitted["feature_names_in_"] = np.array(features.names, dtype=object)
    return fitted
