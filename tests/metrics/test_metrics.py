import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics
from sklearn.exceptions import UndefinedMetricWarning

from skbinom import counts, metrics


def hosmer_lemeshow(*arguments, **options):
    return metrics.hosmer_lemeshow(*arguments, **options).statistic


PER_TRIAL = [metrics.mean_deviance, metrics.auroc, metrics.brier, hosmer_lemeshow]
ALL = [metrics.deviance, metrics.pearson_chi2, *PER_TRIAL]


def risk(X):
    return np.round(0.4 + X @ [0.2, -0.1], 2)


@pytest.mark.parametrize("metric", PER_TRIAL)
def test_response_forms_agree(metric, forms):
    values = [metric(y, risk(X), sample_weight=weight) for X, y, weight in forms.values()]
    assert values == pytest.approx([values[-1]] * 4, rel=1e-12)


def test_agreement_with_scikit_learn(forms):
    X, y, _ = forms["rows"]
    p = risk(X)
    assert metrics.mean_deviance(y, p) == pytest.approx(2 * sklearn_metrics.log_loss(y, p))
    assert metrics.auroc(y, p) == pytest.approx(sklearn_metrics.roc_auc_score(y, p))
    assert metrics.brier(y, p) == pytest.approx(sklearn_metrics.brier_score_loss(y, p))


@pytest.mark.parametrize("metric", ALL)
@given(seed=st.integers(0, 10**6), levels=st.integers(1, 6), weighted=st.booleans())
def test_finite_under_ties_and_blind_to_row_order(metric, seed, levels, weighted):
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.integers(0, 2, 30)]
    p = rng.choice(rng.choice([0.0, -0.0, 0.1, 0.3, 0.5, 1.0], levels), 32)
    weight = rng.random(32) * rng.choice([0.01, 1, 50]) if weighted else np.ones(32)
    order = rng.permutation(32)
    value = metric(y, p, sample_weight=weight if weighted else None)
    assert np.isfinite(value)
    assert metric(y[order], p[order], sample_weight=weight[order]) == pytest.approx(value, rel=1e-9)


def test_a_constant_prediction():
    y, p = [0, 0, 0, 1], [0.25] * 4
    test = metrics.hosmer_lemeshow(y, p)
    assert metrics.auroc(y, p) == 0.5
    assert (test.statistic, len(test.table)) == (0, 1)
    assert np.isnan(test.p_value)
    assert metrics.hosmer_lemeshow(y, p, held_out=True).df == 1


def test_hosmer_lemeshow_does_not_expand_trials_and_takes_relative_weights():
    p = np.arange(1, 21) / 21
    test = metrics.hosmer_lemeshow(counts(np.round(p * 1e12), trials=1e12), p)
    assert test.table["size"].tolist() == [2e12] * 10
    test = metrics.hosmer_lemeshow(np.arange(20) % 2, p, sample_weight=np.full(20, 1 / 20))
    assert test.table["size"].tolist() == pytest.approx([2] * 10)


def test_the_event_is_named_where_it_is_unclear():
    assert metrics.brier(["a", "b"], [1, 0], pos_label="a") == 0
    assert metrics.brier(["b", "b"], [0, 0], pos_label="a") == 0
    assert metrics.brier([0, 0], [0, 0]) == 0
    with pytest.raises(ValueError, match="pos_label="):
        metrics.brier([2, 2], [0, 0])
    with pytest.raises(ValueError, match="not in y"):
        metrics.brier(["a", "b"], [0, 0], pos_label="c")


def test_auroc_of_one_outcome_is_nan():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(metrics.auroc([1, 1], [0.2, 0.4]))


@pytest.mark.parametrize("metric", ALL)
@pytest.mark.parametrize(
    ("proba", "message"),
    [([0.1, 1.2], "outside"), ([0.1, np.nan], "NaN"), ([0.1], "has 1 rows"), (np.eye(2), ":, 1")],
)
def test_bad_probabilities_are_named(metric, proba, message):
    with pytest.raises(ValueError, match=message):
        metric([0, 1], proba)
