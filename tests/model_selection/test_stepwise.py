import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from skbinom import BinomialGLMClassifier, Formula
from skbinom.model_selection import StepwiseSelector

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.normal(size=600),
        "site": rng.choice(list("abcd"), 600),
        "noise": rng.choice(list("uvw"), 600),
        "flag": rng.random(600) < 0.3,
    }
)
# Of the sites, only one differs from the rest, and of the curve only the line matters.
y = rng.random(600) < expit(X.x + 1.5 * (X.site == "c"))


def select(*steps, estimator=None):
    selector = StepwiseSelector(estimator or BinomialGLMClassifier(), "bic")
    return make_pipeline(*steps, selector).fit(X, y)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler((-1, 1))], ids=repr)
def test_a_factor_stays_whole_behind_a_scaler(scaler):
    kept = select(Formula("x + site + noise + flag"), scaler).get_feature_names_out()
    assert kept.tolist() == ["x", "site[T.b]", "site[T.c]", "site[T.d]"]


def test_names_keep_any_term_whole():
    formula = Formula("poly(x, 3) * noise + site")
    scaled = select(formula, StandardScaler().set_output(transform="pandas"))[-1]
    assert scaled.dropped_ == select(formula)[-1].dropped_ == ["poly(x, 3):noise", "noise"]


def test_a_formulas_terms_and_an_encoders_dummies_are_found_side_by_side():
    both = make_column_transformer(
        (Formula("poly(x, 2)"), ["x"]), (OneHotEncoder(drop="first", sparse_output=False), ["site"])
    )
    for output in ("default", "pandas"):
        assert select(both.set_output(transform=output))[-1].support_[2:].all()
    assert select(both)[-1].support_.all()


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.table, pd.DataFrame.to_numpy])
def test_raw_columns_are_chosen_as_a_formulas_terms_are(convert):
    table = convert(X.assign(same="a"))
    selector = StepwiseSelector(BinomialGLMClassifier(), "bic").fit(table, y)
    assert selector.support_.tolist() == [True, True, False, False, False]
    assert_allclose(selector.path_[1:], select(Formula("."))[-1].path_)
    kept = selector.transform(table)
    assert type(kept) is type(table)
    assert_allclose(BinomialGLMClassifier().fit(kept, y).coef_, selector.estimator_.coef_)


def test_an_estimators_formula_gives_the_terms_and_keeps_its_offset():
    text = "x * site + noise + offset(x / 2)"
    model = select(estimator=BinomialGLMClassifier(formula=text))
    assert model[-1].selected_ == select(Formula(text))[-1].selected_ == ["x", "site"]
    expected = BinomialGLMClassifier(formula="x + site + offset(x / 2)").fit(X, y)
    assert_allclose(BinomialGLMClassifier().fit(model.transform(X), y).coef_, expected.coef_)


@pytest.mark.parametrize("term", ["ns(x, 3)", "bs(x, 5)", "rcs(x, 4)", "poly(x, 3)", "x:noise"])
@pytest.mark.parametrize("places", [1, 9])
def test_a_curve_or_a_factors_slopes_stay_whole_behind_a_scaler(term, places):
    z = StandardScaler().fit_transform(Formula(f"site + {term}").fit_transform(X.round(places)))
    selector = StepwiseSelector(BinomialGLMClassifier()).fit(z, y)
    assert len(selector.selected_ + selector.dropped_) == 2


def test_related_columns_without_names_stay_apart():
    rng = np.random.default_rng(1)
    x, tail, town = rng.uniform(1, 5, 600), rng.lognormal(0, 4, 600), rng.integers(0, 30, 600)
    by_town = rng.normal(size=(2, 30))[:, town]
    z = np.column_stack([x, np.log(x), x + rng.normal(0, 0.05, 600), tail, town, *by_town])
    selector = StepwiseSelector(BinomialGLMClassifier()).fit(z, y)
    assert len(selector.selected_ + selector.dropped_) == 7
