"""TRANSITIONAL: moved to `skbinom._estimators.distributed`."""

from functools import partial

from ..._estimators.distributed import start_on_dask

read_dask_training = partial(start_on_dask, formula=None, weight_type="auto")
