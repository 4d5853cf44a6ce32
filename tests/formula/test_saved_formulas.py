import pickle

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skbinom import Formula

from ..cases import FIXTURES
from .saved_formulas import FORMULAS, passengers

X = passengers()


def load(position):
    return pickle.loads((FIXTURES / "saved-formulas" / "format-1.pickle").read_bytes())[position]


@pytest.mark.parametrize("position", range(len(FORMULAS)))
def test_format_1_transforms_as_before_and_can_be_saved_again(position):
    formula, expected = load(position)
    for loaded in (formula, pickle.loads(pickle.dumps(formula))):
        assert_frame_equal(loaded.transform(X[:20]), pd.DataFrame(expected), rtol=1e-13)


def test_format_1_reads_columns_as_they_were_at_fit():
    formula, expected = load(2)
    rows = pl.from_pandas(X[:20].astype({"Pclass": str, "Sex": "category"}))
    assert_allclose(formula.transform(rows), pd.DataFrame(expected))
    with pytest.raises(ValueError, match=r"'Embarked' has the level\(s\) \['Z'\]"):
        formula.transform(X[:2].assign(Embarked="Z"))
    with pytest.raises(ValueError, match="'Sex' is missing"):
        formula.transform(X[:2].assign(Sex=None))


@pytest.mark.parametrize("position", range(4))
def test_a_refit_gives_the_same_columns_under_the_same_names(position):
    formula, expected = load(position)
    assert_frame_equal(formula.fit(X).transform(X[:20]), pd.DataFrame(expected), atol=1e-12)
    assert vars(formula).keys() == vars(Formula(formula.formula).fit(X)).keys()


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 99"):
        Formula("a").__setstate__({"_format_version": 99})
