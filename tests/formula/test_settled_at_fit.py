"""A row's columns depend neither on the other rows nor on how the table holds it."""

import pickle
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skbinom import Formula
from skbinom.formula._terms import Terms

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(18, 90, 60),
        "fare": rng.integers(1, 400, 60) / 4,
        "band": pd.Categorical(rng.integers(1, 4, 60)),
        "flag": rng.random(60) < 0.4,
        "site": rng.choice(["north", "south", "west"], 60),
        "size": pd.Categorical(rng.choice(list("sml"), 60), list("sml"), ordered=True),
        "day": pd.date_range("2020", periods=60, freq="9D"),
    }
)
EQUIVALENT = {
    "age": ["int8", "uint64", "float32", "Int64", "int16[pyarrow]", object, "category"],
    "fare": [float, "float32", "Float64", "double[pyarrow]", object, Decimal],
    "band": ["category", int, float, str, "Int8", pd.CategoricalDtype([3, 9, 2, 1])],
    "flag": [bool, int, float, "boolean", "bool[pyarrow]", object, "category", str],
    "site": [str, object, "category", pd.ArrowDtype(pa.string())],
    "size": ["category", str, pd.CategoricalDtype(list("lms"), ordered=True)],
    "day": ["datetime64[ns]", "datetime64[ms]", "timestamp[us][pyarrow]", object, str],
}
LIBRARIES = [
    lambda X: X,
    lambda X: X[X.columns[::-1]],
    pl.from_pandas,
    pa.Table.from_pandas,
    lambda X: X.astype(object).to_numpy(),
]
FORMULAS = [
    ". - day",
    "band * age + C(flag) + size:site + flag:fare",
    "I(age^4) + I(center(age) * center(age)) + scale(fare) + I(age - age.mean())",
    "I(fare / max(fare)) + addNA(site) + I(band == 2)",
    "ns(age, 3):site + bs(fare, df=4) + rcs(age, 4) + poly(fare, 2) * flag + cr(age, df=3)",
    "I(size >= 'm') + I(size.cat.codes) + as.numeric(size) + as.numeric(factor(site))",
    "cut(age, 3) + cut(fare, quantile(fare), include.lowest=TRUE) + C(age // 20, contr.sum)",
    "relevel(band, 2) + interaction(site, flag) + paste(band, age > 50) + factor(fare > 9)",
    "site.astype('category').cat.codes + site.str.len() + I(band %in% c(1, 3))",
    "as.character(age %% 2) + cut(fare, 4, labels=FALSE)",
    "day.dt.month + I(day > '2020-06-01') + as.numeric(day - min(day))",
]


@cache
def learnt(formula):
    terms, features = Terms.learn(X, formula)
    return pickle.loads(pickle.dumps(terms)), np.asarray(features.x)


def converted(column, dtype):
    if dtype is Decimal:
        return column.map(lambda v: Decimal(v).quantize(Decimal("0.01")))
    return column.astype(object).astype(dtype)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    formula=st.sampled_from(FORMULAS),
    rows=st.lists(st.integers(0, len(X) - 1), min_size=1, max_size=5),
    dtypes=st.fixed_dictionaries({k: st.sampled_from(v) for k, v in EQUIVALENT.items()}),
    library=st.sampled_from(LIBRARIES),
)
def test_any_rows_in_any_form_get_the_same_columns(formula, rows, dtypes, library):
    terms, whole = learnt(formula)
    batch = X.iloc[rows].reset_index(drop=True)
    batch = pd.DataFrame({name: converted(batch[name], dtypes[name]) for name in batch})
    z = np.asarray(terms.transform(library(batch), unseen="raise").x)
    assert_allclose(z, whole[rows], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas], ids=["arrow", "polars"])
def test_every_library_learns_the_same_terms(convert):
    table = convert(X.astype({"band": int}))
    if isinstance(table, pl.DataFrame):
        table = table.cast({"size": pl.String}).cast({"size": pl.Enum(list("sml"))})
    text = "site + size + I(size > 's') + flag + factor(band) + day.dt.year"
    assert (
        Formula(text)
        .fit_transform(table)
        .equals(Formula(text).fit_transform(X.astype({"band": int})))
    )


@pytest.mark.parametrize(
    "term",
    [
        "rank(age)",
        "lag(age)",
        "age.cumsum()",
        "age.shift(1)",
        "np.cumsum(age)",
        "np.sort(age)",
        "ave(age, site)",
        "site.str.cat()",
        "I(age * c(1, 2))",
        "I(site == c('north', 'west'))",
        "I(age %in% fare)",
        "site.cat.codes",
        "ns(age, knots=fare)",
    ],
)
def test_a_term_that_would_depend_on_the_batch_is_refused(term):
    with pytest.raises(ValueError, match="Cannot evaluate"):
        Formula(term).fit(X)


def test_a_level_matches_its_rounding_to_single_precision():
    doses = pd.DataFrame({"dose": [0.1, 0.3, 0.7]})
    formula = Formula("factor(dose)").fit(doses)
    assert formula.transform(doses.astype("float32")).equals(formula.transform(doses))


def test_different_strings_and_large_identifiers_stay_different_levels():
    terms, _ = Terms.learn(pd.DataFrame({"a": ["1", "2"], "b": [2**60, 2**60 + 1]}), "a + C(b)")
    assert terms.width == 2
    for row in ({"a": ["01"], "b": [2**60]}, {"a": ["1"], "b": [2**60 + 2]}):
        with pytest.raises(ValueError, match="did not see"):
            terms.transform(pd.DataFrame(row), unseen="raise")


@pytest.mark.parametrize("library", LIBRARIES[:4])
def test_a_batch_whose_values_are_all_missing_is_still_a_factor(library):
    table = pd.DataFrame({"site": pd.array(["a", None], dtype="string")})
    assert Formula("addNA(site)").fit(table).transform(library(table[1:])).iloc[0, 0] == 1


def test_nothing_stored_grows_with_the_rows():
    sizes = [len(pickle.dumps(Terms.learn(pd.concat([X] * k), FORMULAS[3])[0])) for k in (1, 50)]
    assert sizes[1] < 1.01 * sizes[0]
