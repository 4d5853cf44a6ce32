"""`analyze` and `compare`."""

from copy import copy, deepcopy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._core.threads import numerics
from .._estimators.delegation import has_sampler
from .._estimators.resampled import ResampledClassifier
from .._input.dask.partitions import refuse_dask
from .._input.pipelines import check_offset_unaltered, unwrap
from .analysis import Analysis
from .comparison import check_same_data
from .dispatch import Request, analysis_of


@numerics()
def analyze(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    terms: Any = None,
    cov: str | None = None,
    cluster: Any = None,
) -> Any:
    """Bind a fitted model to its training data, for inference and diagnostics.

    The analysis keeps copies of both, so no later fit or edit changes it. Data other than the
    training data is refused.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        It must end in one of skbinom's classifiers, and have no sampler, ridge or lasso.
    X, y, sample_weight
        As they were passed to ``fit``.
    terms : dict, optional
        The model columns, by name or position, that belong together. By default they follow
        the formula, or the input variable that each column comes from.
    cov : {None, "model", "HC0", "HC1", "HC3"}
        The covariance that every method of the analysis, and `compare`, uses by default.
    cluster : array-like or str, optional
        Likewise, each row's cluster, or the name of a column of ``X``. See `Analysis`.

    Returns
    -------
    Analysis
        Or its counterpart for a Bayesian, mixed, beta-binomial or additive model.

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
    >>> analyze(BinomialGLMClassifier().fit(X, y), X, y).effective_dose(0.5).round(3)
    Event: success  estimate  std_error  conf_low  conf_high
    p
    0.5                1.772      0.004     1.764      1.779
    """
    check_is_fitted(model)
    refuse_dask(X, "X")
    steps, estimator = unwrap(model)
    if isinstance(estimator, ResampledClassifier) and not (
        estimator.sampler or estimator.prevalence
    ):
        inner_steps, estimator = unwrap(estimator.estimator_)
        steps += inner_steps
    if has_sampler(steps) or isinstance(estimator, ResampledClassifier):
        raise ValueError(
            "The model has a sampler, and after resampling, model-based intervals are far too "
            "narrow. Use skbinom.bootstrap, which refits the whole pipeline."
        )
    check_offset_unaltered(model, X)
    request = Request(*deepcopy((steps, X, y, sample_weight, terms, cov, cluster)))
    return analysis_of(_snapshot(estimator), request)


def _snapshot(estimator: Any) -> Any:
    """A fit replaces all of an estimator's attributes, and a user may edit its arrays."""
    snapshot = copy(estimator)
    arrays = {k: v.copy() for k, v in vars(estimator).items() if isinstance(v, np.ndarray)}
    vars(snapshot).update(arrays)
    return snapshot


@numerics()
def compare(*analyses: Any, test: str | None = None, names: Any = None) -> pd.DataFrame:
    """Fits to the same data side by side: R's ``anova(a, b)``, with AIC and BIC.

    Parameters
    ----------
    *analyses
        Two or more results of `analyze`.
    test : {None, "lr", "score", "wald", "F"}
        As in `Analysis.drop1`. Naming one makes it an error for models not to be nested.
    names : sequence of str, optional
        The row labels.

    Returns
    -------
    DataFrame
        A row for each model. Where it and the one before it are nested, the row has their test.
        That is made inside the larger model, so a Firth fit's penalty is the same on both sides,
        and it is Wald's if either was analysed with ``cov`` or ``cluster``. Bayesian fits are
        sorted by LOO, best first, with each one's ``elpd_diff`` from the best.

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
    >>> formulas = ["dose", "poly(dose, 2)"]
    >>> fits = [analyze(BinomialGLMClassifier(formula=f).fit(X, y), X, y) for f in formulas]
    >>> compare(*fits, names=formulas)[["deviance", "aic", "p_value"]].round(3)
                    deviance     aic  p_value
    Event: success
    dose              11.232  41.430      NaN
    poly(dose, 2)      3.195  35.393    0.005
    """
    if len(analyses) < 2 or not all(hasattr(analysis, "_variables") for analysis in analyses):
        raise TypeError("compare takes two or more analyses. Pass analyze(model, X, y) for each.")
    names = list(range(len(analyses)) if names is None else names)
    if len(names) != len(analyses):
        raise ValueError(f"names has {len(names)} entries. Give one for each of the analyses.")
    check_same_data([analysis._variables for analysis in analyses])
    # Each richer kind of model knows how it compares with the plain one.
    judge = next((a for a in analyses if type(a) is not Analysis), analyses[0])
    return judge._compare(analyses, test, names)
