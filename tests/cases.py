"""Reading the reference values and hard cases in ``fixtures``."""

import json
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbinom import BoundaryWarning, counts

FIXTURES = Path(__file__).parent / "fixtures"
UNBOUNDED = ["logit", "probit", "cloglog", "loglog", "cauchit"]
LINKS = [*UNBOUNDED, "log", "identity"]


@cache
def read_csv(path):
    # The answers belong to the exact doubles in the files, so Python does the rounding.
    return pd.read_csv(FIXTURES / path, dtype=object).map(float)


def table(name):
    return pd.read_csv(FIXTURES / "data" / f"{name}.csv")


def each_reference(file, *methods, having=None):
    cases = json.loads((FIXTURES / "reference" / f"{file}.json").read_text())["cases"]
    cases = [case for case in cases if not methods or case["method"] in methods]
    cases = [case for case in cases if having is None or having in case["expected"]]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def each_hard_case(condition=lambda case: True):
    cases = json.loads((FIXTURES / "hard-cases" / "cases.json").read_text())
    return pytest.mark.parametrize("case", list(filter(condition, cases)), ids=lambda c: c["name"])


def _problem(frame, columns, link, intercept):
    offset = "offset" if "offset" in frame else None
    return SimpleNamespace(
        frame=frame,
        columns=columns,
        X=frame[columns + ["offset"] * bool(offset)],
        y=counts(frame.successes, failures=frame.failures),
        weight=frame.get("weight"),
        options={"link": link, "fit_intercept": intercept, "offset": offset},
        size=len(columns) + intercept,
    )


def reference_problem(case):
    design = case["design"]
    frame = read_csv(f"reference/{design['file']}")
    return _problem(frame, design["columns"], case["link"], design["intercept"])


def hard_problem(case):
    frame = read_csv(f"hard-cases/{case['file']}")
    columns = [name for name in frame if name.startswith("x")]
    return _problem(frame, columns, case["link"], case["fit_intercept"])


def warns_if_on_boundary(case):
    on_boundary = case["expected"].get("boundary", False)
    return pytest.warns(BoundaryWarning) if on_boundary else nullcontext()


def parameters(model):
    return np.r_[model.intercept_[: model.fit_intercept], model.coef_[0]]


def numbers(values):
    return np.array(values, dtype=float)


def assert_matches(case, got, *, rows=(), rtol=1e-7):
    """Compare every key of ``got`` that the case has. Keys in ``rows`` hold the first 20 rows."""
    shared = got.keys() & case["expected"].keys()
    assert shared
    for key in sorted(shared):
        want, value = numbers(case["expected"][key]), numbers(got[key])
        value = value[: len(want)] if want.ndim else value
        if "atol" in case:
            printed = ~np.isnan(want)
            assert (np.abs(value - want) <= numbers(case["atol"][key]))[printed].all(), key
        elif key.endswith("_p") or key == "p":
            # A relative error in a statistic is multiplied by about -log(p) in its p-value.
            with np.errstate(divide="ignore"):
                assert_allclose(
                    np.log(value + 1e-300), np.log(want + 1e-300), rtol, rtol, err_msg=key
                )
        else:
            # R keeps probabilities 2.2e-16 inside (0, 1), so a zero residual is 2e-8 there.
            assert_allclose(value, want, rtol, 1e-7 if key in rows else 1e-12, err_msg=key)
