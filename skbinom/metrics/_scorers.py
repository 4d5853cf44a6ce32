"""Scorers for searches and cross-validation. Higher is better, as scikit-learn expects."""

import inspect
import multiprocessing
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Self
from weakref import WeakSet

import numpy as np
from joblib import Parallel
from sklearn.utils.metadata_routing import MetadataRequest

from .._input.dask.partitions import is_dask, refuse_dask
from .._input.pipelines import check_offset_unaltered, unwrap
from ._discrimination import area
from ._hosmer_lemeshow import risk_groups
from ._losses import trial_deviance
from ._scored import Scored, read_scored
from ._totals import total

_WARNED_OF_WEIGHTS: WeakSet[Any] = WeakSet()


class NotAThresholdScorerError(TypeError, AttributeError):
    """Also an AttributeError, so that ``hasattr`` can ask what kind of scorer it has."""


@dataclass(eq=False, repr=False)
class Scorer:
    """Scores any binary classifier that has ``predict_proba``, on any form of response.

    The event is ``estimator.classes_[1]``. ``make_scorer`` cannot see the classes, and so
    misreads a fold that has only one of them.

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    >>> auroc_scorer(BinomialGLMClassifier().fit(X, y), X, y)
    0.75
    """

    name: str
    measure: Callable[[Scored], float]
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(
                f"{self.name} needs predict_proba, which {type(estimator).__name__} lacks. Wrap "
                "it in scikit-learn's CalibratedClassifierCV."
            )
        proba, classes = estimator.predict_proba(X), np.asarray(estimator.classes_)
        if classes.shape != (2,):
            raise ValueError(
                f"{self.name} scores binary classifiers, and this one has the classes "
                f"{classes.tolist()}. Fit it to exactly two."
            )
        weight_type = _fitted_weight_type(estimator)
        if weight_type and sample_weight is None and self.weight_request:
            self._warn_of_missing_weights(estimator)
        if is_dask(proba) and self.measure is _minus_deviance:
            return -total(trial_deviance, y, proba[:, 1], sample_weight, None, classes, mean=True)
        refuse_dask(proba, "X")
        check_offset_unaltered(estimator, X)
        proba = np.asarray(proba)[:, 1]
        weight_type = "auto" if weight_type is None or sample_weight is None else weight_type
        return self.measure(read_scored(y, proba, sample_weight, None, classes, weight_type))

    def _warn_of_missing_weights(self, estimator: Any) -> None:
        if (run := _current_run() or estimator) in _WARNED_OF_WEIGHTS:
            return
        _WARNED_OF_WEIGHTS.add(run)
        warnings.warn(
            f"The model was fitted with sample_weight, but {self.name} got none and counts every "
            "row once. In cross-validation, turn on scikit-learn's metadata routing, call "
            "set_fit_request(sample_weight=True) on the estimator, and pass sample_weight. To "
            "score without weights, call the scorer's set_score_request(sample_weight=False).",
            stacklevel=3,
        )

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Request ``sample_weight`` under another name, or not at all.

        Like scikit-learn's, it changes this scorer. ``copy.copy`` makes a separate one.

        Parameters
        ----------
        sample_weight : bool, str or None

        Returns
        -------
        self

        Examples
        --------
        >>> from copy import copy
        >>> copy(deviance_scorer).set_score_request(sample_weight="test_weight").weight_request
        'test_weight'
        """
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self.name)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # With routing off, scikit-learn asks this of each scorer in a dict.
        return True

    @property
    def _score_func(self) -> NoReturn:
        # TunedThresholdClassifierCV asks for this, to apply it to the labels at each threshold.
        raise NotAThresholdScorerError(
            f"{self.name} scores probabilities, which no threshold changes, so it cannot tune "
            "one. Use a scorer of labels such as scoring='balanced_accuracy', or give "
            "skbinom.metrics.choose_threshold to FixedThresholdClassifier."
        )

    def __repr__(self) -> str:
        return self.name


def _fitted_weight_type(estimator: Any) -> str | None:
    final = unwrap(estimator)[1]
    record = getattr(final, "record_", None)
    return getattr(final, "weight_type_", None) if record is None else record.weight_type


def _current_run() -> Any:
    """The outermost loop over folds and candidates, or else the worker process, if in either.

    scikit-learn resets the warning filters for each fit, so Python would repeat a warning for all.
    """
    run: Any = multiprocessing.parent_process()
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is Parallel.__call__.__code__:
            run = frame.f_locals["self"]
    return run


def _minus_deviance(scored: Scored) -> float:
    return -trial_deviance(scored) / scored.n_trials


def _minus_hosmer_lemeshow(scored: Scored) -> float:
    return -risk_groups(scored, 10).statistic()


deviance_scorer = Scorer("deviance_scorer", _minus_deviance)
auroc_scorer = Scorer("auroc_scorer", area)
hosmer_lemeshow_scorer = Scorer("hosmer_lemeshow_scorer", _minus_hosmer_lemeshow)

SCORERS = {
    "deviance": deviance_scorer,
    "auroc": auroc_scorer,
    "hosmer_lemeshow": hosmer_lemeshow_scorer,
}
