"""Sampling weights, intervals with few events, and net benefit."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skbinom import counts, metrics

from ..cases import FIXTURES, table


def test_survey_gives_the_same_estimates_and_errors():
    women = table("contraception")
    n, p = len(women), special.expit(-0.5 + (women.urban == "Y") - women.age**2 / 200)
    weights = {"sample_weight": 0.3 + np.arange(1, n + 1) * 7 % 11 / 2.5}
    got = metrics.calibration(women.use, p, **weights)[["estimate", "std_error"]]
    row = metrics.net_benefit(women.use, p, 0.3, **weights).iloc[0]
    got.loc["net_benefit"] = row.net_benefit, row.std_error
    expected = json.loads((FIXTURES / "reference" / "weighted_metrics.json").read_text())
    # survey's variances have a factor of n / (n - 1).
    assert_allclose(got * [1, np.sqrt(n / (n - 1))], [expected[k] for k in got.index], rtol=1e-7)


def answers(y, p, **options):
    return np.r_[
        metrics.hosmer_lemeshow(y, p, **options).statistic,
        metrics.auroc_interval(y, p, **options).conf_low,
        metrics.compare_auroc(y, p, p.round(1), **options).p_value,
        metrics.net_benefit(y, p, 0.3, **options).std_error,
        metrics.calibration(y, p, **options).std_error,
    ]


def test_the_scale_of_sampling_weights_changes_nothing(small):
    y, p = small[1], special.expit(small[0][:, 0])
    w = np.random.default_rng(0).integers(0, 9, len(y))
    expected = answers(y, p, sample_weight=w, weight_type="sampling")
    for scale in (1e-4, 1000.1):
        assert_allclose(answers(y, p, sample_weight=w * scale), expected, rtol=1e-7)
    assert_allclose(answers(y, p, sample_weight=np.full(len(y), 0.01))[:4], answers(y, p)[:4])


@pytest.mark.parametrize("design", ["unequal", "case-control"])
def test_tests_keep_their_size_under_sampling_weights(design):
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(300):
        p = special.expit(rng.normal(0 if design == "unequal" else -2, 1, 2000))
        y, w = rng.random(2000) < p, rng.lognormal(-0.5, 1, 2000)
        if design == "case-control":
            w = np.where(y, 1, 4.5 * (rng.random(2000) < 1 / 4.5))
        test = metrics.hosmer_lemeshow(y, p, sample_weight=w, held_out=True)
        rivals = (p * rng.random(2000) for _ in range(2))
        paired = metrics.compare_auroc(y, *rivals, sample_weight=w)
        rejected += np.array([test.p_value, paired.p_value]) < 0.05
    # The 99.8% range of 300 trials with a chance of 5%.
    assert ((rejected >= 5) & (rejected <= 28)).all()


@pytest.mark.parametrize(("events", "gap"), [(5, 2.33), (15, 1), (15, 2.33), (50, 3.3)])
def test_auroc_intervals_cover_with_few_events(events, gap):
    rng, y, truth = np.random.default_rng(0), np.arange(300) < events, stats.norm.cdf(gap / 2**0.5)
    found = [
        metrics.auroc_interval(y, special.expit(rng.normal(size=300) + gap * y)) for _ in range(300)
    ]
    assert np.mean([each.conf_low <= truth <= each.conf_high for each in found]) > 0.92


def test_a_perfect_ranking_of_few_events_is_uncertain():
    y, p = np.arange(300) >= 285, np.linspace(0, 1, 300)
    found, mirrored = metrics.auroc_interval(y, p), metrics.auroc_interval(y, 1 - p)
    assert 0.7 < found.conf_low < 0.95 < found.estimate <= found.conf_high <= 1
    assert mirrored.conf_high == pytest.approx(1 - found.conf_low)


def test_net_benefit_is_the_mean_gain_of_a_trial(forms):
    def risk(X):
        return np.round(0.4 + X @ [0.3, -0.1], 1)

    X, y, _ = forms["rows"]
    cuts = np.array([0.5, 0, 0.2, 0.3, 0.95])
    worth = y[:, None] - (1 - y[:, None]) * cuts / (1 - cuts)
    gains = worth * (risk(X)[:, None] >= cuts)
    expected = [cuts, gains.mean(0), worth.mean(0), 0 * cuts, gains.std(0) / np.sqrt(len(y))]
    for X, y, weight in forms.values():
        got = metrics.net_benefit(y, risk(X), cuts, sample_weight=weight)
        assert_allclose(got.iloc[:, :5].T, expected, atol=1e-14)
    with pytest.raises(ValueError, match=r"Write 0\.1"):
        metrics.net_benefit([0, 1], [0.2, 0.4], [10, 20])


def test_tables_name_their_event():
    y, p = ["case", "control"] * 4, np.linspace(0.1, 0.9, 8)
    for make in (metrics.net_benefit, metrics.threshold_table, metrics.calibration):
        assert "Event: control" in str(make(y, p))
        assert "Event: case" in str(make(y, p, pos_label="case"))
    assert "Event: success" in str(metrics.hosmer_lemeshow(counts([1] * 8, trials=3), p).table)
