"""Scorers for searches and cross-validation. Higher is better, as scikit-learn expects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from .._input.dask.partitions import is_dask, refuse_dask
from ._discrimination import area
from ._hosmer_lemeshow import risk_groups
from ._losses import trial_deviance
from ._scored import Scored, read_scored
from ._totals import total


@dataclass(frozen=True, repr=False)
class Scorer:
    """Scores any binary classifier that has ``predict_proba``, on any form of response.

    The event is ``estimator.classes_[1]``. ``make_scorer`` cannot see the classes, and so
    misreads a fold that has only one of them.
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
        if is_dask(proba) and self.measure is _minus_deviance:
            return -total(trial_deviance, y, proba[:, 1], sample_weight, None, classes, mean=True)
        refuse_dask(proba, "X")
        return self.measure(read_scored(y, np.asarray(proba)[:, 1], sample_weight, None, classes))

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """A copy that requests ``sample_weight`` under another name, or not at all."""
        return replace(self, weight_request=sample_weight)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self.name)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # With routing off, scikit-learn asks this of each scorer in a dict.
        return True

    def __repr__(self) -> str:
        return self.name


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
