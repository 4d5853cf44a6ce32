"""Model matrices against R's, from ``fixtures/reference/formulas.R``."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbinom import Formula

from ..cases import FIXTURES

R = json.loads((FIXTURES / "reference" / "formulas.json").read_text())
TRAIN, NEW = pd.DataFrame(R["train"]), pd.DataFrame(R["new"])
CASES = {case["formula"]: case for case in R["cases"]}


@pytest.mark.parametrize("text", CASES)
def test_the_model_matrix_is_rs(text):
    case, formula = CASES[text], Formula(text)
    # The file has 13 digits.
    tolerance = {"rtol": 1e-10, "atol": 1e-12}
    assert_allclose(formula.fit_transform(TRAIN)[: len(case["train"])], case["train"], **tolerance)
    if case["new"] is not None:
        assert_allclose(formula.transform(NEW), case["new"], **tolerance)


@pytest.mark.parametrize("text", [text for text in CASES if text.startswith("cut(")])
def test_intervals_have_rs_labels(text):
    labels = Formula(text).fit(TRAIN).model_terms_.terms[0].levels[1:]
    assert len(labels) == len(CASES[text]["names"])
    assert all(map(str.endswith, CASES[text]["names"], labels, strict=True))
