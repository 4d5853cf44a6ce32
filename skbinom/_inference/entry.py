"""`analyze` and `compare`."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._core.threads import numerics
from .._estimators.bayesian import BayesianBinomialClassifier
from .._estimators.delegation import has_sampler, unwrap
from .._estimators.frequentist import FrequentistClassifier
from .._estimators.linear import LinearClassifier
from .._estimators.resampled import ResampledClassifier
from .analysis import Analysis
from .bayesian import BayesianAnalysis, rank_fits
from .bound import Bound, read_again
from .comparison import check_same_data, compare_fits
from .pipeline import Route
from .variables import Variables


@numerics()
def analyze(model: Any, X: Any, y: Any, *, sample_weight: Any = None, terms: Any = None) -> Any:
    """Bind a fitted model to its training data, for inference and diagnostics.

    Nothing is changed, and data other than the training data is refused.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        It must end in one of skbinom's linear classifiers, and have no sampler or penalty.
    X, y, sample_weight
        As they were passed to ``fit``.
    terms : dict, optional
        The model columns, by name or position, that belong together. By default they follow
        a `Formula`, or the input variable that each column comes from.

    Returns
    -------
    Analysis or BayesianAnalysis

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
    >>> analyze(BinomialGLMClassifier().fit(X, y), X, y).effective_dose(0.5).round(3)
         estimate  std_error  conf_low  conf_high
    p
    0.5     1.772      0.004     1.764      1.779
    """
    check_is_fitted(model)
    steps, estimator = unwrap(model)
    if isinstance(estimator, ResampledClassifier) and not (
        estimator.sampler or estimator.prevalence
    ):
        inner_steps, estimator = unwrap(estimator.estimator_)
        steps += inner_steps
    _check_analysable(steps, estimator)
    route = Route(steps, estimator, X)
    training = read_again(route, y, sample_weight, getattr(estimator, "_class_weights", None))
    variables = Variables(route, training.features, training.response.trials, terms)
    if terms is not None:
        _ = variables.terms
    if isinstance(estimator, BayesianBinomialClassifier):
        return BayesianAnalysis(variables, training)
    return Analysis(Bound(route, training, variables))


def _check_analysable(steps: list[Any], estimator: Any) -> None:
    if has_sampler(steps) or isinstance(estimator, ResampledClassifier):
        raise ValueError(
            "The model has a sampler, and after resampling, model-based intervals are far too "
            "narrow. Use skbinom.bootstrap, which refits the whole pipeline."
        )
    if not isinstance(estimator, LinearClassifier):
        raise TypeError(
            f"analyze cannot see inside {type(estimator).__name__}. Pass one of skbinom's "
            "classifiers, or a pipeline or refitted search that ends in one."
        )
    if not isinstance(estimator, FrequentistClassifier):
        return
    if estimator._shrunk:
        raise ValueError(
            "The fit is penalised, so standard errors and tests would be invalid. Refit with "
            "alpha=0, or use skbinom.bootstrap."
        )
    if estimator._method == "limit":
        raise ValueError(
            "The data are separated and some estimates are infinite. Use FirthLogisticRegression "
            "with an unbounded link, or read the finite ones in the model's summary()."
        )
    if not estimator.converged_:
        raise ValueError("The fit did not converge. Raise max_iter and refit before analysing it.")


@numerics()
def compare(*analyses: Any, test: str | None = None, names: Any = None) -> pd.DataFrame:
    """Fits to the same data side by side: R's ``anova(a, b)``, with AIC and BIC.

    Where a model and the one before it are nested, its row has their test. That is made inside
    the larger model, so a Firth fit's penalty is the same on both sides.

    Bayesian fits are sorted by LOO, best first, with each one's ``elpd_diff`` from the best.

    Parameters
    ----------
    *analyses
        Two or more results of `analyze`.
    test : {None, "lr", "score", "wald", "F"}
        As in `Analysis.drop1`. Naming one makes it an error for models not to be nested.
    names : sequence of str, optional
        The row labels.
    """
    if len(analyses) < 2 or {type(a) for a in analyses} not in ({Analysis}, {BayesianAnalysis}):
        raise TypeError(
            "compare takes two or more analyses, all Bayesian or none. Pass analyze(model, X, y) "
            "for each."
        )
    names = list(range(len(analyses)) if names is None else names)
    if len(names) != len(analyses):
        raise ValueError(f"names has {len(names)} entries. Give one for each of the analyses.")
    check_same_data([a._training for a in analyses], [a._variables.route for a in analyses])
    if isinstance(analyses[0], BayesianAnalysis):
        if test is not None:
            raise ValueError("Bayesian fits are ranked, not tested. Leave out test=.")
        return rank_fits(analyses, names)
    return compare_fits([analysis._bound for analysis in analyses], test, names)
