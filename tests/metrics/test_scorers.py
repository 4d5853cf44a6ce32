"""The scorers inside scikit-learn's searches."""

import pickle
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    TunedThresholdClassifierCV,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skbinom import BinomialGLMClassifier, metrics
from skbinom.metrics import SCORERS, deviance_scorer

FOLDS = KFold(3, shuffle=True, random_state=0)


def scores_on_expanded_rows(X, successes, failures):
    """Each fold's scores, from single trials and, where it has them, scikit-learn's code."""

    def expand(rows):
        repeats = np.r_[successes[rows], failures[rows]].round().astype(int)
        labels = np.repeat([1, 0], len(rows))
        return np.r_[X[rows], X[rows]].repeat(repeats, axis=0), labels.repeat(repeats)

    for train, test in FOLDS.split(X):
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
        rows, y = expand(test)
        p = model.fit(*expand(train)).predict_proba(rows)[:, 1]
        yield -2 * log_loss(y, p), roc_auc_score(y, p), -metrics.hosmer_lemeshow(y, p).statistic


def searched(estimator, grid, X, y, **parameters):
    search = GridSearchCV(
        estimator, grid, scoring=SCORERS, refit="deviance", cv=FOLDS, error_score="raise"
    )
    results = search.fit(X, y, **parameters).cv_results_
    return [[results[f"split{k}_test_{name}"][0] for name in SCORERS] for k in range(3)]


GRID = {"binomialglmclassifier__link": ["logit", "probit"]}


def test_counts_need_no_routing(forms):
    X, y, _ = forms["counts"]
    pipeline = make_pipeline(StandardScaler(), BinomialGLMClassifier())
    expected = scores_on_expanded_rows(X, *y.to_numpy().T)
    assert_allclose(searched(pipeline, GRID, X, y), list(expected), rtol=1e-7)


@pytest.mark.parametrize("form", ["proportions", "weighted"])
def test_weights_reach_the_scorers_of_a_pipeline_with_routing_on(form, forms):
    X, y, weight = forms[form]
    with config_context(enable_metadata_routing=True):
        steps = (
            step.set_fit_request(sample_weight=True)
            for step in (StandardScaler(), BinomialGLMClassifier())
        )
        scores = searched(make_pipeline(*steps), GRID, X, y, sample_weight=weight)
    assert_allclose(scores, list(scores_on_expanded_rows(X, y * weight, (1 - y) * weight)), 1e-7)


def test_weights_reach_a_dict_of_scorers_with_routing_off(forms):
    """This guards the one private hook of scikit-learn that the scorers define."""
    X, y, weight = forms["proportions"]
    scores = searched(BinomialGLMClassifier(), {"link": ["logit"]}, X, y, sample_weight=weight)
    assert_allclose(scores, list(scores_on_expanded_rows(X, y * weight, (1 - y) * weight)), 1e-7)


def test_proportions_without_their_trials_are_an_error(forms):
    X, y, weight = forms["proportions"]
    pipeline = make_pipeline(StandardScaler(), BinomialGLMClassifier())
    with pytest.raises(ValueError, match="metadata routing"):
        searched(pipeline, GRID, X, y, binomialglmclassifier__sample_weight=weight)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2]])
def test_deviance_under_leave_one_out(labels, small):
    X, y = small[0][:40], small[1][:40]
    model, named = BinomialGLMClassifier(), np.array(labels)[y]
    scores = cross_val_score(model, X, named, cv=LeaveOneOut(), scoring=deviance_scorer)
    for (train, (row,)), score in zip(LeaveOneOut().split(X), scores, strict=True):
        log_proba = model.fit(X[train], y[train]).predict_log_proba(X[[row]])
        assert score == pytest.approx(2 * log_proba[0, y[row]])


def test_scorers_take_any_classifier_and_pickle(small):
    X, y = small
    model = LogisticRegression().fit(X, y)
    scorer = pickle.loads(pickle.dumps(deviance_scorer))
    assert scorer(model, X, y) == pytest.approx(-2 * log_loss(y, model.predict_proba(X)))
    with pytest.raises(ValueError, match="fitted on"):
        scorer(model, X, y + 1)


def test_missing_weights_are_reported_once_in_each_run(small):
    weights = {"sample_weight": np.linspace(1, 2, 150)}
    for _ in range(2):
        with pytest.warns(UserWarning, match="got none") as caught:
            cross_validate(BinomialGLMClassifier(), *small, scoring=SCORERS, params=weights)
        assert len(caught) == 1
    content = copy(deviance_scorer)
    content.set_score_request(sample_weight=False)
    cross_validate(BinomialGLMClassifier(), *small, scoring=content, params=weights)
    assert content.get_metadata_routing().score.requests == {"sample_weight": False}


def test_a_threshold_cannot_be_tuned_on_probabilities(small):
    with pytest.raises(TypeError, match="choose_threshold"):
        TunedThresholdClassifierCV(BinomialGLMClassifier(), scoring=deviance_scorer).fit(*small)


def test_a_scaled_offset_is_not_scored(small):
    model = make_pipeline(MinMaxScaler(), BinomialGLMClassifier(offset=0)).fit(*small)
    with pytest.raises(ValueError, match="altered the offset"):
        deviance_scorer(model, *small)
