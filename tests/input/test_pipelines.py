"""An offset must reach the estimator as it was given."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
)

from skbinom import BinomialAdditiveClassifier, BinomialGLMClassifier, Formula
from skbinom._input.pipelines import check_offset_unaltered

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.uniform(1, 2, 80), "time": RNG.uniform(1, 3, 80)})
Y = np.arange(80) % 2


def beside_x(step):
    return make_column_transformer((MinMaxScaler(), ["x"]), (step, ["time"]))


def fitted(*steps):
    return make_pipeline(*steps, BinomialGLMClassifier(offset=1)).fit(X, Y)


@pytest.mark.parametrize(
    "steps",
    [
        [MinMaxScaler()],
        [Normalizer()],
        [PCA()],
        [FunctionTransformer(np.log1p)],
        [RobustScaler(), SimpleImputer()],
        [beside_x(MaxAbsScaler())],
        [beside_x(make_pipeline(FunctionTransformer(np.log), MinMaxScaler()))],
        [make_column_transformer(("passthrough", [0]), remainder=MinMaxScaler())],
        [make_union(MinMaxScaler())],
        [Formula("x + log(time)"), MinMaxScaler()],
        [MaxAbsScaler().set_output(transform="pandas"), beside_x(FunctionTransformer(np.log))],
    ],
)
def test_an_altered_offset_is_refused(steps):
    with pytest.raises(ValueError, match="altered the offset"):
        check_offset_unaltered(fitted(*steps), X)


@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(),
        beside_x("passthrough"),
        beside_x(FunctionTransformer(np.log)),
        Formula("x + log(time)"),
        FunctionTransformer(lambda X: X[["x"]].assign(x=X.x**2, log_time=np.log(X.time))),
    ],
)
def test_an_offset_may_pass_untouched_or_be_made_on_purpose(step):
    assert check_offset_unaltered(fitted(step), X) is None


@pytest.mark.parametrize("kind", [BinomialGLMClassifier, BinomialAdditiveClassifier])
def test_an_offset_in_a_formula_is_followed_to_its_column(kind):
    scaler, formula = MaxAbsScaler().set_output(transform="pandas"), "x + offset(log(time))"
    for steps in ([kind(formula=formula)], [Formula(formula), BinomialGLMClassifier()]):
        with pytest.raises(ValueError, match="altered the offset"):
            check_offset_unaltered(make_pipeline(scaler, *steps).fit(X, Y), X)
