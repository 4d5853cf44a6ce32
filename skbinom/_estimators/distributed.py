"""The start of a fit on Dask, where the cost is the number of times that the rows are read."""

from typing import Any

from .._core.data.design import add
from .._core.fitting.rough_fit import RoughFit
from ..links import Link
from .dask_source import DaskSource
from .training import TrainingOutline

# One partition in twelve. The rough fit reads them about twice, and saves a read of them all.
_FEW = slice(6, None, 12)


def start_on_dask(
    X: Any, y: Any, sample_weight: Any, *, link: Link | None, **options: Any
) -> TrainingOutline:
    """The training data. ``options`` are those of `DaskSource.of`.

    Given the ``link`` of a likelihood that is to be climbed, a few partitions are fitted first.
    The read that checks all the rows then also takes a Newton step from that fit.
    """
    source, rough = DaskSource.of(X, y, sample_weight, **options), None
    if link is not None and len(source.partitions[_FEW]) > 1 and (few := source.survey(_FEW)):
        rough = RoughFit.of(source.design(few, _FEW), link)
    survey = source.survey(extra=rough.derivatives if rough else None)
    assert survey is not None, "the response was checked to have trials"
    training = source.training(survey)
    if rough:
        gradient, curvature = add(survey.extras)
        training.design.guess = rough.after_step(gradient, curvature, source.terms.width)
    return training
