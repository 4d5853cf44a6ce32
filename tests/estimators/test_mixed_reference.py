"""Mixed and beta-binomial fits against likelihoods that were written out in R.

Each case carries its own tolerances, which a tightened glmer only just meets.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skbinom import BetaBinomialClassifier, BinomialMixedClassifier, SeparationWarning, counts

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = {c["name"]: c for c in json.loads((FIXTURES / "clustered/cases.json").read_text())}
INTEGRATIONS = {"laplace": "laplace", "agq25": 25, "exact": "auto"}


@cache
def read(name):
    if name not in ("contraception", "hard_days"):
        return pd.read_csv(FIXTURES / f"clustered/{name}.csv")
    women = pd.read_csv(FIXTURES / "data/contraception.csv")
    days = ((women.age + 30) * 365.25).round()
    return women.assign(
        y=1 * (women.use == "Y"),
        age_sq=(women.age**2 / 100).round(6),
        urban=1 * (women.urban == "Y"),
        children=1 * (women.livch != "0"),
        age_days=days,
        age_days_sq=days**2,
    )


def data(case):
    table = read(case["data"])
    if "y" in case["response"]:
        return table, table.y
    return table, counts(table.successes, trials=table.trials)


def fit(case, integration="auto"):
    model = BinomialMixedClassifier(case["formula"], link=case["link"], integration=integration)
    return model.fit(*data(case))


def check(case, expected, found):
    for key, values in found.items():
        want = np.array(expected[key], dtype=float)
        allowed = np.array(case["atol"][key], dtype=float) + case["rtol"][key] * np.abs(want)
        assert np.shape(values) == want.shape
        assert (np.abs(values - want) <= allowed)[~np.isnan(want)].all(), (key, values, want)


def fixed_effects(model):
    coef = np.r_[model.intercept_, model.coef_[0]][: len(model.std_errors_)]
    kept = ~np.isnan(model.std_errors_)
    return {"coef": coef[kept], "se": model.std_errors_[kept], "loglik": model.loglik_}


def check_mixed(case, block, model):
    expected, matrices = case["expected"][block], list(model.random_covariances_.values())
    sds = [np.sqrt(matrix.diagonal()) for matrix in matrices]
    corr = [m[0, 1] / sd.prod() for m, sd in zip(matrices, sds, strict=True) if len(m) > 1]
    found = fixed_effects(model) | {"sd": np.concatenate(sds), "corr": np.array(corr)}
    if "modes" in expected:
        effects = model.random_effects().astype({"group": str}).set_index(["term", "group"])
        pairs = zip(model.random_covariances_, case["mode_levels"], strict=True)
        rows = effects.loc[[(term, str(level)) for term, levels in pairs for level in levels]]
        found |= {"modes": rows.estimate.to_numpy(), "mode_sd": rows.std_error.to_numpy()}
    check(case, expected, found)
    assert model.converged_
    assert model.singular_ == expected["singular"]
    assert (found["sd"] == 0).all() == expected["singular"]


@pytest.mark.parametrize(
    ("name", "block"),
    [
        (name, block)
        for name, case in CASES.items()
        for block in INTEGRATIONS
        if block in case["expected"] and case["expected"].get("status", "finite") == "finite"
    ],
)
def test_mixed_models(name, block):
    check_mixed(CASES[name], block, fit(CASES[name], INTEGRATIONS[block]))


@pytest.mark.parametrize("block", INTEGRATIONS)
def test_separation_is_named_and_leaves_the_other_estimates_at_their_limits(block):
    with pytest.warns(SeparationWarning, match="separated by exposed"):
        model = fit(CASES["hard-separation"], INTEGRATIONS[block])
    check_mixed(CASES["hard-separation"], block, model)
    assert model.separated_
    assert -8 < model.coef_[0, 1] < -2
    assert 0.5 < model.std_errors_[2] < 2.5


@pytest.mark.parametrize("integration", ["auto", "laplace"])
def test_an_infinite_variance_is_named_and_is_no_number(integration):
    case = CASES["hard-constant-clusters"]
    with pytest.warns(SeparationWarning, match=r"\(1 \| family\) has no finite estimate"):
        model = fit(case, integration)
    check(case, case["expected"], {"loglik": model.loglik_})
    assert model.random_covariances_["1 | family"] == np.inf
    assert np.isinf(model.summary().table.estimate).all()
    X, y = data(case)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], y, atol=1e-12)
    new = model.predict_proba(pd.DataFrame({"family": -1, "treated": [0, 1]}))[:, 1]
    np.testing.assert_allclose(new, y.groupby(X.treated).mean(), atol=1e-6)


def test_a_factor_with_one_level_is_refused():
    with pytest.raises(ValueError, match="'centre' has one level"):
        fit(CASES["hard-one-level"])


@pytest.mark.parametrize("name", [n for n, c in CASES.items() if c["kind"] == "betabinomial"])
def test_beta_binomial_models(name):
    case = CASES[name]
    model = BetaBinomialClassifier(case["link"], formula=case["formula"]).fit(*data(case))
    found = fixed_effects(model) | {"rho": model.rho_, "rho_se": model.rho_std_error_}
    check(case, case["expected"], found)
    assert (model.rho_ == 0) == np.isnan(model.rho_std_error_) == case["expected"]["boundary"]
