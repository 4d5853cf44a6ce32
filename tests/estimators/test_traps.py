"""Fits that would mislead in silence: rounded survey weights, matched sets and boundaries."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbinom import (
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    BoundaryWarning,
    FirthLogisticRegression,
    ResampledClassifier,
    SmallSetsWarning,
    analyze,
    bootstrap,
    counts,
    metrics,
)

from ..cases import parameters

MODELS = [BinomialGLMClassifier(), FirthLogisticRegression()]


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def make_survey(n=600, level=-0.5, mean_weight=5000):
    """A row for each person, who stands for thousands."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.normal(size=n),
            "age": rng.integers(18, 80, n),
            "urban": rng.integers(0, 2, n),
            "region": rng.integers(0, 4, n),
        }
    )
    y = rng.binomial(1, expit(level + 0.6 * X.income + 0.4 * X.urban))
    return X, y, np.ceil(mean_weight * rng.lognormal(-0.18, 0.6, n)).astype(int)


@pytest.fixture(scope="module")
def survey():
    return make_survey()


def assert_taken_for(kind, model, X, y, weights):
    got, told = (clone(model).set_params(weight_type=k).fit(X, y, weights) for k in ("auto", kind))
    assert got.weight_type_ == kind
    assert_allclose(parameters(got), parameters(told), rtol=1e-9)
    assert_allclose(got.std_errors_, told.std_errors_, rtol=1e-9)
    return got


# Rounded survey weights.

CONTAINERS = {
    "pandas": lambda X, y, w: (X, pd.Series(y), pd.Series(w)),
    "nullable": lambda X, y, w: (X.convert_dtypes(), y, pd.Series(w, dtype="Int64")),
    "polars": lambda X, y, w: (pl.from_pandas(X), pl.Series(y), pl.Series(w)),
    "arrays": lambda X, y, w: (X.to_numpy(), y, w.astype(float)),
    "lists": lambda X, y, w: (X.to_numpy().tolist(), y.tolist(), w.tolist()),
    "sparse": lambda X, y, w: (sparse.csr_array(X.to_numpy()), y, w),
    "dask arrays": lambda X, y, w: [da.from_array(np.asarray(v), 250) for v in (X, y, w)],
    "dask frames": lambda X, y, w: [dd.from_pandas(v, 3) for v in (X, pd.Series(y), pd.Series(w))],
}


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("container", CONTAINERS)
def test_rounded_weights_give_the_errors_of_sampling_weights(container, model, survey):
    expected = clone(model).set_params(weight_type="sampling").fit(*survey)
    got = clone(model).fit(*CONTAINERS[container](*survey))
    assert got.weight_type_ == "sampling"
    assert_allclose(got.std_errors_, expected.std_errors_, rtol=1e-7)


@pytest.mark.parametrize(
    "options", [{"n": 60}, {"level": -4}, {"level": 3}, {"mean_weight": 25}], ids=str
)
def test_small_surveys_rare_outcomes_and_small_weights(options):
    assert_taken_for("sampling", BinomialGLMClassifier(), *make_survey(**options))


@pytest.mark.parametrize("columns", [["age", "urban"], ["age", "urban", "region"]])
def test_a_survey_with_no_continuous_column(columns, survey):
    X, y, weights = survey
    assert_taken_for("sampling", BinomialGLMClassifier(), X[columns], y, weights)


def test_a_survey_with_only_a_few_discrete_columns(survey):
    # Every pattern holds both outcomes, but in dozens of rows where a table would have two.
    X, y, weights = survey
    assert_taken_for("sampling", BinomialGLMClassifier(), X[["urban", "region"]], y, weights)


@pytest.mark.parametrize("formula", ["income", "urban", "urban + factor(region)"])
def test_a_survey_whose_frame_holds_the_outcome_and_the_weights(formula, survey):
    X, y, weights = survey
    frame = X.assign(id=np.arange(len(y)), voted=y, weight=weights)
    assert_taken_for("sampling", BinomialGLMClassifier(formula=formula), frame, y, weights)


def test_the_summary_says_why_and_the_caller_can_overrule_it(survey):
    guessed = BinomialGLMClassifier().fit(*survey)
    assert 'weight_type="frequency"' in str(guessed.summary()).replace("'", '"')
    told = BinomialGLMClassifier(weight_type="frequency").fit(*survey)
    assert told.weight_type_ == "frequency"
    # Each row then counts about 5,000 times.
    assert (guessed.std_errors_ > np.sqrt(4000) * told.std_errors_).all()


def test_the_analysis_reads_the_weights_as_the_fit_did(survey):
    X, y, weights = survey
    for kind in ("auto", "frequency"):
        model = BinomialGLMClassifier(weight_type=kind).fit(*survey)
        table = analyze(model, X, y, sample_weight=weights).coefficients()
        assert_allclose(table.std_error, model.std_errors_, rtol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        BinomialGLMClassifierCV(alphas=3, cv=3),
        BinomialAdditiveClassifier("s(income)"),
        ResampledClassifier(BinomialGLMClassifier(), random_state=0),
    ],
    ids=["cv", "additive", "resampled"],
)
def test_other_estimators(model, survey):
    got, told = (
        clone(model).set_params(weight_type=kind).fit(*survey).predict_proba(survey[0])
        for kind in ("auto", "sampling")
    )
    assert_allclose(got, told, rtol=1e-7)


def test_in_a_pipeline(survey):
    X, y, weights = survey
    pipeline = make_pipeline(StandardScaler(), BinomialGLMClassifier())
    pipeline.fit(X, y, binomialglmclassifier__sample_weight=weights)
    assert pipeline[-1].weight_type_ == "sampling"


@pytest.mark.parametrize(
    "metric", [metrics.auroc_interval, metrics.hosmer_lemeshow, metrics.calibration]
)
def test_metrics(metric, survey):
    X, y, weights = survey
    risks = expit(-0.3 + 0.6 * X.income)
    auto, sampling, frequency = (
        str(metric(y, risks, sample_weight=weights, weight_type=kind))
        for kind in ("auto", "sampling", "frequency")
    )
    assert auto == sampling != frequency


def test_bootstrap(survey):
    X, y, weights = survey
    options = {"sample_weight": weights, "n_resamples": 30, "random_state": 0, "progress": False}
    got, told = (
        bootstrap(BinomialGLMClassifier(), X, y, weight_type=kind, **options).draws
        for kind in ("auto", "sampling")
    )
    assert_allclose(got, told, rtol=1e-7)
    # The standard deviation of 30 draws is itself uncertain by 13%.
    assert_allclose(got.std(), BinomialGLMClassifier().fit(*survey).std_errors_, rtol=0.4)


# Tables of frequencies.


def make_table(shape, mean_count, level=0.0):
    """A row for each cell and outcome, as R's ``as.data.frame(table)`` has."""
    rng, names = np.random.default_rng(1), ["a", "b", "c"][: len(shape)]
    cells = pd.DataFrame(itertools.product(*map(range, shape)), columns=names)
    trials = rng.poisson(mean_count * rng.lognormal(0, 0.7, len(cells)))
    events = rng.binomial(trials, expit(level + cells.a / shape[0] - cells.b / shape[1]))
    rows = [cells.assign(outcome="yes", n=events), cells.assign(outcome="no", n=trials - events)]
    return pd.concat(rows, ignore_index=True).astype(dict.fromkeys(names[1:], str))


TABLES = {
    "admissions": make_table((2, 6), 300),
    "passengers": make_table((4, 2, 2), 100),
    "many cells": make_table((10, 6, 4), 60),
    "rare events": make_table((10, 6, 4), 800, level=-7),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("drop_empty", [False, True])
@pytest.mark.parametrize("given", ["margins", "whole", "with labels"])
def test_a_table_of_frequencies_is_its_single_rows(given, drop_empty, name):
    table = TABLES[name].query("n > 0") if drop_empty else TABLES[name]
    X = {
        "margins": table[["a", "b"]],
        "whole": table,
        "with labels": table.assign(row=np.arange(len(table)), share=table.n / table.n.sum()),
    }[given]
    model = BinomialGLMClassifier(formula="a + b")
    got = assert_taken_for("frequency", model, X, table.outcome, table.n)
    cells = table.pivot_table("n", ["a", "b"], "outcome", "sum", fill_value=0).reset_index()
    expected = model.fit(cells, counts(cells.yes, failures=cells.no))
    assert_allclose(got.std_errors_, expected.std_errors_, rtol=1e-7)


@pytest.mark.parametrize("container", ["polars", "arrays", "sparse", "dask arrays", "dask frames"])
def test_a_table_of_frequencies_in_any_container(container):
    table = TABLES["many cells"]
    # A cell's two outcomes fall in different partitions.
    data = table[["a", "b", "c"]].astype(float), (table.outcome == "yes").to_numpy(), table.n.values
    assert_taken_for("frequency", BinomialGLMClassifier(), *CONTAINERS[container](*data))


def test_a_table_with_a_steep_effect_and_so_many_pure_cells():
    dose = np.linspace(-6, 6, 40)
    killed = np.random.default_rng(2).binomial(50, expit(2 * dose))
    X, y, weights = np.tile(dose, 2)[:, None], np.repeat([1, 0], 40), np.r_[killed, 50 - killed]
    assert np.count_nonzero(weights == 0) > 20
    assert_taken_for("frequency", BinomialGLMClassifier(), X, y, weights)


def test_copies_of_rows_and_the_trials_of_proportions_are_frequencies(survey):
    X, y, weights = survey
    assert_taken_for("frequency", BinomialGLMClassifier(), X, y, 1 + weights % 4)
    shares = np.random.default_rng(3).binomial(weights, expit(X.income)) / weights
    assert BinomialGLMClassifier().fit(X, shares, weights).weight_type_ != "sampling"


def test_a_metric_of_a_table_of_frequencies():
    table = TABLES["many cells"]
    y, risks = table.outcome == "yes", expit(table.a / 10 - table.b.astype(int) / 6)
    got = metrics.auroc_interval(y, risks, sample_weight=table.n)
    expected = metrics.auroc_interval(y.repeat(table.n), risks.repeat(table.n))
    assert_allclose(got.std_error, expected.std_error)


# Matched sets.


def make_sets(n_sets=40, size=2):
    """One case to a set, drawn with odds that grow with the exposure."""
    rng = np.random.default_rng(4)
    exposure = rng.normal(size=(n_sets, size))
    noisy = 0.7 * exposure + rng.gumbel(size=exposure.shape)
    X = pd.DataFrame({"exposure": exposure.ravel(), "match": np.arange(n_sets).repeat(size)})
    return X, (noisy == noisy.max(axis=1, keepdims=True)).ravel()


@pytest.mark.parametrize(("n_sets", "size"), [(40, 2), (25, 5), (300, 2)])
def test_a_coefficient_for_each_matched_set_warns(n_sets, size):
    model = BinomialGLMClassifier(formula="exposure + factor(match)")
    with pytest.warns(SmallSetsWarning, match=f"match.* {size}.0 to a set.*conditional") as caught:
        model.fit(*make_sets(n_sets, size))
    assert caught[0].filename == __file__
    assert "many small sets" in str(model.summary())


SETS = {
    "strings": lambda X: X.astype({"match": str}),
    "dummies": lambda X: pd.get_dummies(X, columns=["match"], drop_first=True),
    "all dummies": lambda X: pd.get_dummies(X, columns=["match"], dtype=float),
    "sparse": lambda X: sparse.csr_array(pd.get_dummies(X, columns=["match"]).to_numpy(float)),
}


@pytest.mark.parametrize("coding", SETS)
def test_matched_sets_warn_without_a_formula(coding):
    X, y = make_sets()
    with pytest.warns(SmallSetsWarning, match="in x1" if coding == "sparse" else "in match"):
        BinomialGLMClassifier().fit(SETS[coding](X), y)


@pytest.mark.parametrize("coding", ["strings", "dummies"])
def test_firth_warns_of_pairs_too(coding):
    X, y = make_sets()
    with pytest.warns(SmallSetsWarning, match="in match"):
        FirthLogisticRegression().fit(SETS[coding](X), y)


def test_matched_sets_warn_under_other_contrasts():
    with pytest.warns(SmallSetsWarning, match="match"):
        BinomialGLMClassifier(formula="exposure + C(match, Sum)").fit(*make_sets())


def test_pairs_double_the_coefficient_as_the_warning_says():
    X, y = make_sets()
    with pytest.warns(SmallSetsWarning, match="factor of two for pairs"):
        model = BinomialGLMClassifier(formula="exposure + factor(match)").fit(X, y)
    # For pairs, the conditional likelihood is a regression on differences with no intercept.
    differences = np.diff(X.exposure.to_numpy().reshape(-1, 2))
    conditional = BinomialGLMClassifier(fit_intercept=False).fit(differences, y[1::2])
    assert_allclose(model.coef_[0, 0], 2 * conditional.coef_[0, 0], rtol=1e-7)
    assert "many small sets" in str(analyze(model, X, y).summary())


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(
    "sizes", [[40] * 15, [4] * 5, [300] * 2 + [4] * 20], ids=["large", "few", "long tail"]
)
def test_ordinary_factors_do_not_warn(sizes, model):
    n = sum(sizes)
    X = pd.DataFrame({"x": np.random.default_rng(5).normal(size=n)})
    X["level"] = np.arange(len(sizes)).repeat(sizes).astype(str)
    assert "small sets" not in str(clone(model).fit(X, np.arange(n) % 2).summary())


def test_sets_are_small_by_their_trials_and_not_their_rows():
    X, _ = make_sets()
    events = np.random.default_rng(6).binomial(50, expit(X.exposure / 2))
    model = BinomialGLMClassifier(formula="exposure + factor(match)")
    assert "small sets" not in str(model.fit(X, counts(events, failures=50 - events)).summary())


@pytest.mark.parametrize(
    "model",
    [
        BinomialGLMClassifier(formula="factor(match)"),
        BinomialGLMClassifier(formula="exposure + factor(match)", alpha=0.05),
    ],
    ids=["no other coefficient", "penalised"],
)
def test_sets_that_inflate_nothing_do_not_warn(model):
    assert "small sets" not in str(model.fit(*make_sets()).summary())


# The boundary of a link.


@pytest.fixture(scope="module")
def steep():
    """Risks that level off near 1, which a straight line on either scale would pass."""
    rng = np.random.default_rng(7)
    X = pd.DataFrame({"dose": rng.uniform(0, 4, 300), "male": rng.integers(0, 2, 300)})
    return X, rng.binomial(1, expit(2 * X.dose - 3 + 0.3 * X.male))


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_fit_on_the_boundary_says_so(link, steep):
    X, y = steep
    with pytest.warns(BoundaryWarning, match=f"boundary of the {link} link") as caught:
        model = BinomialGLMClassifier(link).fit(X, y)
    assert caught[0].filename == __file__ and model.on_boundary_
    assert_allclose(model.predict_proba(X).max(), 1, atol=1e-7)
    assert "A fitted probability is 0 or 1" in str(model.summary())
    assert "boundary" in analyze(model, X, y).table().to_string()


def test_the_boundary_has_the_profile_intervals_that_the_warning_promises(steep):
    with pytest.warns(BoundaryWarning, match="profile intervals"):
        model = BinomialGLMClassifier("log").fit(*steep)
    table = analyze(model, *steep).coefficients("profile")
    assert np.isfinite(table[["conf_low", "conf_high"]]).all(axis=None)
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()


def test_a_fit_inside_the_boundary_says_nothing(steep):
    X, y = steep[0][["male"]], steep[1]
    model = BinomialGLMClassifier("log").fit(X, y)
    text = analyze(model, X, y).table().to_string()
    assert not model.on_boundary_ and "boundary" not in text and "no interval" not in text
