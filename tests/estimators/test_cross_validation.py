import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.preprocessing import StandardScaler

from skbinom import BinomialGLMClassifier, BinomialGLMClassifierCV, counts, datasets, metrics, plots
from skbinom.model_selection import BinomialKFold, out_of_fold_proba

from ..cases import LINKS, parameters
from ..core.test_large_data import peak

FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    "options",
    [
        *({"link": link, "l1_ratio": 0.5} for link in LINKS),
        {"l1_ratio": 1.0, "offset": 1},
        {"class_weight": "balanced", "fit_intercept": False, "standardize": False},
    ],
    ids=str,
)
def test_the_path_scores_as_separate_fits_do(options, forms):
    X, y, _ = forms["counts"]
    model = BinomialGLMClassifierCV(alphas=6, cv=FOLDS, **options).fit(X, y)
    grid = {"alpha": model.alphas_}
    search = GridSearchCV(
        BinomialGLMClassifier(**options), grid, scoring=metrics.deviance_scorer, cv=FOLDS
    ).fit(X, y)
    assert_allclose(model.cv_results_["mean_score"], search.cv_results_["mean_test_score"], 1e-6)
    assert_allclose(parameters(model), parameters(search.best_estimator_), atol=1e-8)


@pytest.mark.parametrize(("scoring", "same"), [("auroc", "roc_auc"), ("deviance", "neg_log_loss")])
def test_scikit_learns_scorers_and_processes(scoring, same, forms):
    X, y, _ = forms["counts"]
    ours = BinomialGLMClassifierCV(alphas=4, scoring=scoring).fit(X, y)
    theirs = BinomialGLMClassifierCV(alphas=4, scoring=same, n_jobs=2).fit(X, y)
    assert_allclose(ours.scores_, theirs.scores_ * (2 if scoring == "deviance" else 1), rtol=1e-9)


def test_the_grid_starts_where_the_first_slope_enters_and_1se_is_sparser():
    X, y = datasets.make_binomial(400, 15, random_state=0)
    best = BinomialGLMClassifierCV(l1_ratio=1.0).fit(X, y)
    assert not best.coef_path_[0].any()
    assert BinomialGLMClassifier(alpha=0.999 * best.alphas_[0], l1_ratio=1).fit(X, y).coef_.any()
    cautious = BinomialGLMClassifierCV(l1_ratio=1.0, rule="1se").fit(X, y)
    means, errors = best.scores_.mean(axis=0), best.scores_.std(axis=0, ddof=1) / 5**0.5
    assert cautious.alpha_ == best.alphas_[means >= means.max() - errors[means.argmax()]].max()
    assert np.count_nonzero(cautious.coef_) < np.count_nonzero(best.coef_)
    display = plots.PathDisplay.from_estimator(cautious)
    assert (display.alpha, display.coefficients.shape) == (cautious.alpha_, (40, 15))


def test_several_ratios_and_groups(small):
    model = BinomialGLMClassifierCV(alphas=[0.1, 0.01], l1_ratio=[0, 1], cv=GroupKFold(3))
    results = pd.DataFrame(model.fit(*small, groups=np.arange(150) % 6).cv_results_)
    assert tuple(results.loc[results.mean_score.idxmax()][:2]) == (model.l1_ratio_, model.alpha_)
    with pytest.raises(ValueError, match="GroupKFold"):
        model.set_params(cv=3).fit(*small, groups=np.arange(150) % 6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_wide_sparse_data_forms_no_square_matrix(l1_ratio):
    rng = np.random.default_rng(0)
    X = sparse.random_array((100_000, 20_000), density=3e-4, format="csr", rng=rng)
    y = rng.random(100_000) < special.expit(
        X @ (3 * rng.standard_normal(20_000) * (rng.random(20_000) < 0.1))
    )
    alphas = [0.003, 0.002] if l1_ratio else [1.0, 0.3]
    model = BinomialGLMClassifierCV(alphas=alphas, l1_ratio=l1_ratio, cv=2)
    assert peak(lambda: model.fit(X, y)) < 20_000**2 * 8 / 20
    assert model.score(X, y) > 0.55


def test_folds_share_out_the_events_and_shuffle():
    rng = np.random.default_rng(0)
    successes = np.sort(rng.poisson(0.3, 200) * rng.integers(1, 9, 200))
    X, y = np.zeros((200, 1)), counts(successes, trials=successes + rng.integers(0, 50, 200))
    first, again, other = (
        [test for _, test in BinomialKFold(random_state=s).split(X, y)] for s in (0, 0, 1)
    )
    assert_array_equal(np.sort(np.concatenate(first)), np.arange(200))
    assert_array_equal(first[0], again[0])
    assert set(first[0]) != set(other[0])
    totals = np.array([y.iloc[test].sum() for test in first])
    assert (np.ptp(totals, axis=0) <= [2, 20]).all()


@pytest.mark.parametrize("form", ["counts", "rows"])
def test_the_splitter_works_in_scikit_learn(form, forms):
    X, y, _ = forms[form]
    scores = cross_val_score(
        BinomialGLMClassifier(), X, y, cv=BinomialKFold(), scoring=metrics.auroc_scorer
    )
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    "model",
    [
        BinomialGLMClassifier(),
        make_pipeline(StandardScaler(), BinomialGLMClassifier()),
        LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12),
        make_pipeline(RandomOverSampler(sampling_strategy={}), BinomialGLMClassifier()),
    ],
    ids=["bare", "pipeline", "scikit-learn", "sampler"],
)
def test_out_of_fold_probabilities_in_every_form(model, forms):
    X, y, _ = forms["counts"]
    expected = np.empty(30)
    for train, test in FOLDS.split(X):
        fit = BinomialGLMClassifier().fit(X[train], y.iloc[train])
        expected[test] = fit.predict_proba(X[test])[:, 1]
    doubled = [(np.r_[train, train + 30], np.r_[test, test + 30]) for train, test in FOLDS.split(X)]
    for form, cv in (("counts", FOLDS), ("proportions", FOLDS), ("weighted", doubled)):
        rows, response, weight = forms[form]
        got = out_of_fold_proba(model, rows, response, sample_weight=weight, cv=cv)
        assert_allclose(got[:30], expected, rtol=1e-7)


def test_unsafe_routes_are_refused(forms):
    X, y, _ = forms["counts"]
    with pytest.raises(ValueError, match="out_of_fold_proba"):
        cross_val_predict(BinomialGLMClassifier(), X, y, method="predict_proba")
    with pytest.raises(ValueError, match="exactly once"):
        out_of_fold_proba(BinomialGLMClassifier(), X, y, cv=ShuffleSplit(2))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_quasi_newton_paths_on_larger_data_keep_their_accuracy(l1_ratio):
    X, y = datasets.make_binomial(6000, 20, random_state=0)
    model = BinomialGLMClassifierCV(alphas=12, l1_ratio=l1_ratio, cv=FOLDS).fit(X, y)
    for k, alpha in enumerate(model.alphas_):
        single = BinomialGLMClassifier(alpha=alpha, l1_ratio=l1_ratio)
        scores = cross_val_score(single, X, y, cv=FOLDS, scoring=metrics.deviance_scorer)
        assert_allclose(model.scores_[:, k], scores, rtol=1e-6)
        assert_allclose(model.coef_path_[k], single.fit(X, y).coef_[0], atol=1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score", "accuracy"])
def test_a_fold_with_no_event_is_scored(scoring):
    X = np.random.default_rng(0).normal(size=(100, 2))
    y = np.arange(100) < 4
    folds = list(BinomialKFold(random_state=0).split(X, y))
    model = BinomialGLMClassifierCV(alphas=[0.1], scoring=scoring, cv=folds).fit(X, y)
    ((k, (train, test)),) = (item for item in enumerate(folds) if not y[item[1][1]].any())
    p = BinomialGLMClassifier(alpha=0.1).fit(X[train], y[train]).predict_proba(X[test])[:, 1]
    losses = {"neg_log_loss": np.log(1 - p), "neg_brier_score": -(p**2), "accuracy": p < 0.5}
    assert model.scores_[k, 0] == pytest.approx(losses[scoring].mean(), rel=1e-5)


def test_a_scorer_without_weights_serves_labels_and_refuses_counts(forms):
    model = BinomialGLMClassifierCV(alphas=3, scoring=lambda fit, X, y: fit.score(X, y))
    assert (model.fit(*forms["rows"]).scores_ > 0.4).all()
    with pytest.raises(TypeError, match="sample_weight"):
        model.fit(*forms["counts"])


@pytest.mark.parametrize("l1_ratio", [0.0, [0.0, 1.0]])
def test_a_grid_whose_best_penalty_is_its_least_goes_further(l1_ratio):
    rng = np.random.default_rng(0)
    common, signal = rng.normal(size=(2, 300))
    X, y = (
        np.c_[common, common + signal / 300],
        rng.random(300) < special.expit(common + 2 * signal),
    )
    model = BinomialGLMClassifierCV(alphas=10, l1_ratio=l1_ratio, cv=FOLDS).fit(X, y)
    assert model.alpha_ < model.alphas_[9]
    assert_allclose(np.diff(np.log(model.alphas_), 2), 0, atol=1e-12)
    given = BinomialGLMClassifierCV(alphas=model.alphas_, l1_ratio=model.l1_ratio_, cv=FOLDS)
    assert_allclose(model.scores_, given.fit(X, y).scores_, rtol=1e-5)
    assert len(given.set_params(alphas=model.alphas_[:10]).fit(X, y).alphas_) == 10


def test_a_ridge_grid_on_noise_goes_further_up():
    X = np.random.default_rng(0).normal(size=(80, 30))
    model = BinomialGLMClassifierCV(alphas=10).fit(X, np.arange(80) % 2)
    assert model.alpha_ > model.alphas_[-10]
    assert (np.diff(model.alphas_) < 0).all()


@pytest.mark.filterwarnings("ignore::skbinom.UnseenLevelWarning")
@pytest.mark.parametrize("options", [{}, {"formula": "Sex * Fare + Deck", "l1_ratio": 0.5}])
@pytest.mark.parametrize("scoring", ["deviance", "neg_log_loss"])
def test_raw_frames_with_levels_that_a_fold_lacks(options, scoring):
    table = datasets.load_titanic()
    X = table[["Sex", "Fare"]].assign(Deck=table.Cabin.str[:2].fillna("none"))
    model = BinomialGLMClassifierCV(alphas=[0.03, 0.003], cv=FOLDS, scoring=scoring, **options)
    model.fit(X, table.Survived)
    single = BinomialGLMClassifier(alpha=0.003, **options)
    scorer = metrics.SCORERS.get(scoring, scoring)
    expected = cross_val_score(single, X, table.Survived, cv=FOLDS, scoring=scorer)
    assert_allclose(model.scores_[:, 1], expected, rtol=1e-5)
    assert set(plots.PathDisplay.from_estimator(model).coefficients) == set(model.coef_names_)


def test_the_scale_of_sampling_weights_changes_nothing(small):
    weights = np.random.default_rng(0).lognormal(size=150)
    first, second = (
        BinomialGLMClassifierCV(alphas=5, cv=FOLDS).fit(*small, sample_weight=scale * weights)
        for scale in (1, 1e-3)
    )
    assert first.weight_type_ == "sampling"
    assert_allclose(first.scores_, second.scores_)
    assert_allclose(first.coef_, second.coef_)


def test_the_report_and_the_path_show_what_the_lasso_kept():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(60, size=300).astype(str), "x": rng.normal(size=300)})
    y = X.x + rng.logistic(size=300) > 0
    model = BinomialGLMClassifierCV(l1_ratio=1.0, alphas=[0.03, 1e-4], cv=3).fit(X, y)
    assert model.coef_names_[model.coef_[0] != 0].tolist() == ["x"]
    assert plots.PathDisplay.from_estimator(model).coefficients.columns[0] == "x"
    summary, zeros = model.summary(), X.shop.nunique()
    assert len(summary.table) == zeros + 2
    for report in (repr(summary), summary._repr_html_()):
        assert f"{zeros} coefficients of 0" in report
        assert "shop[" not in report
