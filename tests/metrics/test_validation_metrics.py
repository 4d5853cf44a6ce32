"""AUROC intervals, calibration and thresholds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import FixedThresholdClassifier

from skbinom import BinomialGLMClassifier, counts, metrics

from ..cases import assert_matches, each_reference, read_csv, reference_problem


def roc_values(case):
    data = reference_problem(case)
    interval = metrics.auroc_interval(data.y, data.X.score)
    cuts = metrics.threshold_table(data.y, data.X.score)[:-1]
    got = {
        "auc": interval.estimate,
        "auc_var": interval.std_error**2,
        "auc_lower": interval.conf_low,
        "auc_upper": interval.conf_high,
        **cuts[cuts.fpr < case["options"]["max_fpr"]],
    }
    if "score_2" in data.columns:
        test = metrics.compare_auroc(data.y, data.X.score, data.X.score_2)
        got |= {
            "auc_2": test.aurocs[1],
            "auc_2_var": metrics.auroc_interval(data.y, data.X.score_2).std_error ** 2,
            "auc_cov": test.covariance,
            "paired_z": test.statistic,
            "paired_p": test.p_value,
        }
    return got


@each_reference("metrics", "roc")
def test_proc(case):
    got = roc_values(case)
    assert case["expected"].keys() <= got.keys()
    assert_matches(case, got)


@each_reference("published", "roc")
def test_published_roc(case):
    assert_matches(case, roc_values(case))


def test_the_titanic_threshold_goes_into_scikit_learn():
    data = read_csv("reference/designs/titanic.csv")
    X, y, model = data.iloc[:, :4], data.successes, BinomialGLMClassifier()
    cut = metrics.choose_threshold(y, model.fit(X, y).predict_proba(X)[:, 1], max_fpr=0.2)
    assert (round(cut.tpr, 4), round(cut.fpr, 4)) == (0.7661, 0.1967)
    fixed = pickle.loads(pickle.dumps(FixedThresholdClassifier(model, threshold=cut).fit(X, y)))
    assert_allclose(
        confusion_matrix(y, fixed.predict(X), normalize="true")[:, 1], [cut.fpr, cut.tpr]
    )


def test_each_rule_finds_the_best_of_all_cuts(small):
    y, p = small[1], special.expit(small[0] @ [1, -1, 0.5]).round(1)
    tp, fp = np.array([[(p[y == k] >= cut).sum() for cut in [*np.unique(p), 2]] for k in (1, 0)])
    tpr, fpr = tp / y.sum(), fp / (1 - y).sum()
    youden, sensitive = metrics.choose_threshold(y, p), metrics.choose_threshold(y, p, min_tpr=0.9)
    assert youden.tpr - youden.fpr == pytest.approx((tpr - fpr).max())
    assert sensitive.fpr == fpr[tpr >= 0.9].min()
    positive = p >= metrics.choose_threshold(y, p, fn_cost=3)
    assert positive @ (1 - y) + 3 * (~positive @ y) == (fp + 3 * (y.sum() - tp)).min()
    with pytest.raises(ValueError, match="Relax one"):
        metrics.choose_threshold(y, p, min_tpr=1, max_fpr=0)


def test_response_forms_agree(forms):
    def answers(X, y, weight):
        p, q, options = special.expit(X[:, 0]), special.expit(X[:, 1]), {"sample_weight": weight}
        return np.r_[
            metrics.auroc_interval(y, p, **options).conf_low,
            metrics.compare_auroc(y, p, q, **options).p_value,
            metrics.choose_threshold(y, p, **options),
            metrics.calibration(y, p, **options).to_numpy().ravel(),
            metrics.threshold_table(y, p, **options).to_numpy().ravel(),
        ]

    for data in forms.values():
        assert_allclose(answers(*data), answers(*forms["rows"]), rtol=1e-7)


def test_calibration_is_two_logistic_fits_and_a_ratio(small):
    X, y = small
    p = special.expit(X[:, 0] - 0.5)
    result, places = metrics.calibration(y, p), ["estimate", "conf_low", "conf_high"]
    for row, offset, k in (("intercept", 0, 0), ("slope", None, 1)):
        fit = BinomialGLMClassifier(offset=offset).fit(X[:, :1] - 0.5, y).summary().table
        assert_allclose(result.loc[row, places], fit[places].iloc[k], rtol=1e-7)
    assert result.estimate["observed_expected"] == pytest.approx(y.sum() / p.sum())


def test_degenerate_predictions():
    y = [0, 0, 1, 1]
    assert np.isnan(metrics.calibration(y, [0.3] * 4).estimate["slope"])
    assert metrics.calibration(y, [0.1, 0.2, 0.3, 0.4]).estimate["slope"] == np.inf
    assert metrics.compare_auroc(y, [0.3] * 4, [0.6] * 4).p_value == 1
    with pytest.raises(ValueError, match="two events"):
        metrics.auroc_interval([0, 0, 1], [0.1, 0.2, 0.3])


def test_a_forests_zeros_do_not_decide_the_slope():
    p = np.arange(1, 50) / 100
    y = counts(np.r_[5, 1000 * p], trials=1000)
    assert metrics.calibration(y, np.r_[0, p]).estimate["slope"] == pytest.approx(1, abs=0.01)
