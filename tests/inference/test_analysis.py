"""What `analyze` and `compare` make of pipelines, response forms and bad requests."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

from skbinom import (
    BinomialGLMClassifier,
    FirthLogisticRegression,
    Formula,
    SeparationWarning,
    analyze,
    compare,
    counts,
    datasets,
)

from ..cases import LINKS, table

NUMBERS = ["estimate", "std_error", "conf_low", "conf_high"]


def analysed(model, X, y, weight=None, **options):
    model.fit(X, y, **({} if weight is None else {"sample_weight": weight}))
    return analyze(model, X, y, sample_weight=weight, **options)


def titanic_pipeline(age=None, levels=None, model=None, columns=("Age", "Sex", "Pclass")):
    age = make_pipeline(SimpleImputer(), age or StandardScaler())
    encode = make_column_transformer(
        (age, [columns[0]]), (levels or OneHotEncoder(), list(columns[1:]))
    )
    return make_pipeline(encode, model or BinomialGLMClassifier())


@pytest.mark.parametrize(
    "encoder",
    [OneHotEncoder(), OneHotEncoder(drop="first"), OneHotEncoder(handle_unknown="ignore")],
    ids=repr,
)
@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, lambda X: X.convert_dtypes()])
def test_titanic_odds_ratios_are_by_input_variable(encoder, convert):
    passengers = datasets.load_titanic()
    X = convert(passengers.drop(columns="Survived"))
    analysis = analysed(titanic_pipeline(levels=encoder), X, passengers.Survived)
    ratios = analysis.odds_ratios(per={"Age": 10}).estimate
    assert ratios.drop("Age").round(2).to_dict() == {
        "Pclass[2]": 0.33,
        "Pclass[3]": 0.1,
        "Sex[male]": 0.07,
    }
    assert ratios["Age"].round(3) == 0.717
    assert analysis.drop1().df.to_dict() == {"Age": 1, "Sex": 1, "Pclass": 2}


def test_the_route_does_not_change_the_answers(titanic):
    X, y = titanic
    X = X.fillna({"Age": 30}).set_axis(np.arange(891)[::-1] // 2)
    search = GridSearchCV(titanic_pipeline(), {"binomialglmclassifier__link": ["logit"]})
    analyses = [
        analysed(make_pipeline(Formula("Age + Sex + C(Pclass)"), BinomialGLMClassifier()), X, y),
        analysed(search, X.astype({"Sex": "category"}), y),
        analysed(titanic_pipeline(columns=(2, 0, 1)), X.to_numpy(), y),
    ]
    for method in ["odds_ratios", "marginal_effects", "drop1", "vif"]:
        first, *others = (getattr(a, method)().select_dtypes("number") for a in analyses)
        for other in others:
            assert_allclose(other, first, rtol=1e-7)
    assert analyses[0].observations().index.equals(X.index)


def test_dummies_made_beforehand_are_one_term(titanic):
    X, y = titanic
    expected = analysed(titanic_pipeline(), X.fillna({"Age": 30}), y).drop1().statistic
    for drop_first in (False, True):
        dummies = pd.get_dummies(
            X.fillna({"Age": 30}), columns=["Sex", "Pclass"], drop_first=drop_first
        )
        assert_allclose(analysed(BinomialGLMClassifier(), dummies, y).drop1().statistic, expected)


def test_an_effect_that_aliasing_hides_is_nan(small):
    X = np.c_[small[0], small[0][:, 0] * 2]
    analysis = analysed(BinomialGLMClassifier(), X, small[1])
    for effects in (analysis.odds_ratios(), analysis.marginal_effects()):
        assert effects.estimate.isna().tolist() == [True, False, False, True]
    assert analysis.drop1().df.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "age",
    [
        PolynomialFeatures(2, include_bias=False),
        SplineTransformer(n_knots=3),
        KBinsDiscretizer(3, strategy="uniform"),
    ],
    ids=repr,
)
def test_a_curved_effect_is_reported_at_stated_values(age, titanic):
    X, y = titanic
    model = titanic_pipeline(age)
    analysis = analysed(model, X, y)
    at_quartiles = analysis.odds_ratios(per={"Age": 10}).query("variable == 'Age'")
    assert list(at_quartiles.index) == [
        f"Age at Age={q:g}" for q in X.Age.quantile([0.25, 0.5, 0.75])
    ]
    ratio = analysis.odds_ratios(per={"Age": 10}, at={"Age": 20}).estimate["Age at Age=20"]
    etas = model.decision_function(X.iloc[[0, 0]].assign(Age=[20, 30]))
    assert ratio == pytest.approx(np.exp(etas[1] - etas[0]))

    known = X.dropna()
    change = model.predict_proba(known.assign(Age=known.Age + 10)) - model.predict_proba(known)
    assert analysis.marginal_effects(per={"Age": 10}).estimate["Age"] == pytest.approx(
        change[:, 1].mean()
    )


def test_an_interaction_is_reported_by_level(titanic):
    X, y = titanic
    formula = make_pipeline(Formula("Sex * C(Pclass)"), BinomialGLMClassifier())
    analysis = analysed(formula, X, y)
    rates = y.groupby([X.Pclass, X.Sex]).mean().unstack()
    odds = rates / (1 - rates)
    ratios = analysis.odds_ratios().query("variable == 'Sex'").estimate
    assert_allclose(ratios, odds.male / odds.female)
    assert list(analysis.drop1().index) == ["Sex:C(Pclass)"]


def test_an_imputer_that_borrows_from_other_columns_makes_no_interaction():
    passengers = datasets.load_titanic()
    X = passengers[["Age", "Fare", "SibSp"]]
    model = make_pipeline(KNNImputer(), BinomialGLMClassifier())
    analysis = analysed(model, X, passengers.Survived)
    assert list(analysis.terms) == list(X)
    assert_allclose(analysis.odds_ratios().estimate, np.exp(model[-1].coef_[0]))


def test_the_log_and_identity_links_give_their_coefficients_back(forms):
    X, y, _ = forms["counts"]
    log, identity = BinomialGLMClassifier("log"), BinomialGLMClassifier("identity")
    ratios = analysed(log, X, y).marginal_effects(per={"x0": 1}, scale="ratio")
    assert_allclose(ratios.estimate, np.exp(log.coef_[0]))
    assert_allclose(ratios.conf_low, np.exp(log.summary().table.conf_low[1:]))
    differences = analysed(identity, X, y).marginal_effects()
    assert_allclose(differences[NUMBERS], identity.summary().table[NUMBERS][1:])


@pytest.mark.parametrize(
    "model",
    [
        *(BinomialGLMClassifier(link) for link in LINKS),
        FirthLogisticRegression("probit"),
        FirthLogisticRegression(correction="flac"),
        FirthLogisticRegression(correction="flic"),
    ],
    ids=repr,
)
def test_response_forms_agree(model, forms):
    analyses = {name: analysed(clone(model), *data) for name, data in forms.items()}
    questions = [
        lambda a: a.coefficients("profile"),
        lambda a: a.marginal_effects(scale="ratio")[NUMBERS],
        lambda a: a.drop1("score"),
        lambda a: a.goodness_of_fit().estimate.filter(like="r2"),
        lambda a: a.effective_dose(0.4, "x0"),
    ]
    for question in questions:
        *others, expected = map(question, analyses.values())
        for other in others:
            assert_allclose(other, expected, rtol=1e-6)


def test_weights_repeat_rows_in_every_diagnostic(forms):
    weighted, rows = (
        analysed(BinomialGLMClassifier(), *forms[name]) for name in ("weighted", "rows")
    )
    repeats = forms["weighted"][2]
    assert_allclose(weighted.observations().to_numpy().repeat(repeats, 0), rows.observations())
    assert weighted.observations().fitted.notna().all()
    assert_allclose(weighted.goodness_of_fit(), rows.goodness_of_fit())
    for cov in ["HC0", "HC1", "HC3"]:
        assert_allclose(weighted.coefficients(cov=cov), rows.coefficients(cov=cov))
    cluster = np.arange(60) % 7
    assert_allclose(
        weighted.coefficients(cluster=cluster), rows.coefficients(cluster=cluster.repeat(repeats))
    )


def test_many_blocks_and_sparse_storage_give_textbook_answers():
    X, y = datasets.make_binomial(90_000, 3, random_state=0)
    cluster = np.arange(len(y)) % 50
    Z = np.c_[np.ones(len(y)), X]
    for stored in (X, sparse.csr_array(X)):
        model = BinomialGLMClassifier()
        analysis, p = analysed(model, stored, y), model.predict_proba(stored)[:, 1]
        hat = p * (1 - p) * np.einsum("ij,ij->i", Z @ model.covariance_, Z)
        assert_allclose(analysis.observations().leverage, hat, rtol=1e-7)
        sums = (
            pd.DataFrame(Z * (y - p)[:, None]).groupby(cluster).sum().to_numpy() @ model.covariance_
        )
        expected = np.sqrt((sums**2).sum(axis=0) * 50 / 49)
        assert_allclose(analysis.coefficients(cluster=cluster).std_error, expected, rtol=1e-7)
        assert_allclose(analysis.coefficients("profile").statistic[1:], analysis.drop1().statistic)


def test_compare_keeps_the_full_models_penalty():
    data = table("endometrial")
    models = [FirthLogisticRegression(), FirthLogisticRegression()]
    small, full = (
        analysed(m, data[c], data.HG)
        for m, c in zip(models, (["NV", "EH"], ["NV", "PI", "EH"]), strict=True)
    )
    assert round(2 * (models[1].penalized_loglik_ - models[0].penalized_loglik_), 2) == 7.38
    for pair in ((small, full), (full, small)):
        assert compare(*pair).statistic.round(2).tolist()[1] == 0.75


def test_a_fit_that_fell_back_is_analysed_as_firths():
    data = table("endometrial")
    X, y = data.drop(columns="HG"), data.HG
    with pytest.warns(SeparationWarning):
        fallback = analysed(BinomialGLMClassifier(on_separation="firth"), X, y)
    flac = analysed(FirthLogisticRegression(correction="flac"), X, y)
    assert_allclose(fallback.coefficients(), flac.coefficients(), rtol=1e-7)
    without = analysed(BinomialGLMClassifier(), X.drop(columns="NV"), y)
    assert compare(without, fallback).statistic[1] == pytest.approx(flac.drop1().statistic["NV"])


def test_a_fit_under_the_weak_prior_has_one_test_of_a_term():
    data = table("endometrial")
    X, y = data.drop(columns="HG"), data.HG
    with pytest.warns(SeparationWarning):
        default = analysed(BinomialGLMClassifier(), X, y)
    without = analysed(BinomialGLMClassifier(), X.drop(columns="NV"), y)
    statistics = [compare(without, default).statistic[1], default.drop1().statistic["NV"]]
    assert_allclose(statistics, default.coefficients().statistic["NV"], rtol=1e-6)


def test_compare_tests_nested_models_only(titanic):
    X, y = titanic

    def fit(formula, link="logit", **options):
        return analysed(
            make_pipeline(Formula(formula), BinomialGLMClassifier(link, **options)), X, y
        )

    linear, factor = fit("Sex + Pclass"), fit("Sex + C(Pclass)")
    fixed = fit("Sex + I(-1.1 * Pclass)", offset="I(-1.1 * Pclass)")
    result = compare(fixed, linear, factor, fit("Sex", "probit"))
    assert_allclose(result.statistic[1:3], -np.diff(result.deviance[:3]))
    assert result.df.fillna(0).tolist() == [0, 1, 1, 0]
    with pytest.raises(ValueError, match="not nested"):
        compare(fit("Sex"), fit("Pclass"), test="lr")
    with pytest.raises(ValueError, match="different data"):
        compare(linear, analysed(BinomialGLMClassifier(), X.dropna()[["Age"]], y[X.Age.notna()]))


def test_quasi_binomial_intervals_match_their_tests():
    eggs = table("troutegg")
    X, y = eggs[["location", "period"]], counts(eggs.survive, trials=eggs.total)
    analysis = analysed(BinomialGLMClassifier(dispersion="pearson"), X, y)
    p_value = analysis.drop1().p_value["period"]
    assert analysis.coefficients("profile").p_value["period"] == pytest.approx(p_value)
    assert analysis.coefficients("profile", level=1 - p_value).conf_high["period"] == pytest.approx(
        0, abs=1e-8
    )


def test_goodness_of_fit_withholds_invalid_p_values(small):
    beetles = datasets.load_beetles()
    y = counts(beetles.killed, trials=beetles.number)
    grouped = analysed(BinomialGLMClassifier(), beetles[["dose"]], y).goodness_of_fit()
    assert grouped.p_value["deviance"] == pytest.approx(stats.chi2.sf(11.232, 6), rel=1e-3)
    model = BinomialGLMClassifier()
    binary = analysed(model, *small).goodness_of_fit()
    assert binary.p_value.notna().tolist()[:3] == [False, False, True]
    assert binary.estimate["r2_mcfadden"] == pytest.approx(
        1 - model.deviance_ / model.null_deviance_
    )


def test_effective_dose_is_in_the_inputs_units():
    beetles = datasets.load_beetles()
    y, raw = counts(beetles.killed, trials=beetles.number), 10 ** beetles[["dose"]]
    logged = analysed(BinomialGLMClassifier(), beetles[["dose"]], y).effective_dose([1e-4, 0.5])
    model = make_pipeline(FunctionTransformer(np.log10), StandardScaler(), BinomialGLMClassifier())
    doses = analysed(model, raw, y).effective_dose([1e-4, 0.5])
    assert_allclose(doses.estimate, 10**logged.estimate)
    assert_allclose(doses.std_error, doses.estimate * np.log(10) * logged.std_error)
    curved = make_pipeline(Formula("I((dose - 60) ** 2)"), BinomialGLMClassifier())
    with pytest.raises(ValueError, match="not monotone"):
        analysed(curved, raw, y).effective_dose()


def test_class_weights_and_adjustments_without_a_likelihood_offer_wald_only(small):
    model = BinomialGLMClassifier(class_weight="balanced")
    weighted = analysed(model, *small)
    median = analysed(FirthLogisticRegression(adjustment="median"), *small)
    assert_allclose(weighted.coefficients().std_error, model.std_errors_)
    for analysis in (weighted, median):
        assert analysis.coefficients().columns.name.startswith("Wald")
        assert_allclose(analysis.drop1().p_value, analysis.coefficients().p_value[1:])
        assert "Odds ratios" in str(analysis.summary())
        for refused in (
            analysis.anova,
            lambda a=analysis: a.coefficients("profile"),
            lambda a=analysis: a.drop1("score"),
        ):
            with pytest.raises(ValueError, match="Wald"):
                refused()
    with pytest.raises(ValueError, match="class_weight"):
        weighted.goodness_of_fit()


def test_other_data_is_refused(small):
    X, y = small
    model = BinomialGLMClassifier().fit(X, y)
    nudged, flipped = X.copy(), y.copy()
    nudged[0, 0] += 0.01
    flipped[0] ^= 1
    for other in [
        (X[1:], y[1:]),
        (nudged, y),
        (X, flipped),
        (X[:, ::-1], y),
        (X, y + 1),
        (X, y[::-1]),
    ]:
        with pytest.raises(ValueError, match="not the data"):
            analyze(model, *other)
    with pytest.raises(ValueError, match="not the data"):
        analyze(model, X, y, sample_weight=np.full(150, 2))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BinomialGLMClassifier(alpha=0.1), "penalised"),
        (FirthLogisticRegression(alpha=0.1), "penalised"),
        (make_pipeline(SMOTE(), BinomialGLMClassifier()), "skbinom.bootstrap"),
        (LogisticRegression(), "cannot see inside"),
    ],
)
def test_other_models_are_refused(model, message, small):
    with pytest.raises(NotFittedError):
        analyze(model, *small)
    with pytest.raises((TypeError, ValueError), match=message):
        analysed(clone(model), *small)


def test_bad_requests_are_named_and_nothing_is_changed(titanic):
    model = titanic_pipeline().fit(*titanic)
    saved = pickle.dumps(model)
    analysis = analyze(model, *titanic)
    for request, message in [
        (lambda: analysis.odds_ratios(per={"age": 10}), r"'age'.*'Age'"),
        (lambda: analysis.odds_ratios(per={"Sex": 2}), "has levels"),
        (lambda: analysis.odds_ratios(at={"Sex": "other"}), "unknown level"),
        (lambda: analysis.marginal_effects(scale="odds"), "'ratio'"),
        (lambda: analysis.coefficients(level=95), "out of range"),
        (lambda: analysis.coefficients("profile", cov="HC0"), "robust"),
        (lambda: analysis.coefficients(cluster=[1, 2]), "891 rows"),
        (lambda: analysis.drop1("F"), "dispersion"),
        (lambda: analysis.effective_dose(50), "out of range"),
        (lambda: analyze(model, *titanic, terms={"a": ["b"]}), "not a column"),
    ]:
        with pytest.raises(ValueError, match=message):
            request()
    analysis.summary()
    assert pickle.dumps(model) == saved
    with pytest.raises(ValueError, match="marginal_effects"):
        analysed(titanic_pipeline(model=BinomialGLMClassifier("probit")), *titanic).odds_ratios()
