"""Decision curves and smooth calibration curves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skbinom import counts, metrics
from skbinom.plots import CalibrationDisplay, DecisionCurveDisplay

from .test_plots import render


def test_the_smooth_curve_recovers_a_known_miscalibration():
    log_odds = np.linspace(-4, 4, 41)
    y = counts(np.round(1e9 * special.expit(0.6 * log_odds - 1)), trials=1e9)
    display = render(CalibrationDisplay.from_predictions(y, special.expit(log_odds), smooth=True))
    truth = special.expit(0.6 * special.logit(display.curve.predicted) - 1)
    assert_allclose(display.curve.estimate, truth, rtol=1e-6)
    assert display.slope == pytest.approx(0.6)
    assert 1e9 * special.expit(log_odds + display.intercept).sum() == pytest.approx(
        y.successes.sum()
    )


def test_at_two_predictions_the_band_is_that_of_two_log_odds():
    successes, trials = np.array([2000, 7000]), 10_000
    y = counts(successes, trials=trials)
    ends = CalibrationDisplay.from_predictions(y, [0.3, 0.6], smooth=True).curve.iloc[[0, -1]]
    margin = special.ndtri(0.975) * np.sqrt(1 / successes + 1 / (trials - successes))
    # The ridge adds 0.01 to an information of 1,600.
    assert_allclose(special.logit(ends.conf_high), special.logit(successes / trials) + margin, 1e-4)


@pytest.mark.parametrize("proba", [[0.3] * 6, [0, 0, 0, 1, 1, 1], [0, 0.1, 0.2, 0.7, 0.8, 1]])
def test_constant_and_perfect_predictions_are_drawn(proba):
    y = [0, 0, 0, 1, 1, 1]
    curve = render(CalibrationDisplay.from_predictions(y, proba, smooth=True)).curve
    assert ((curve.conf_low <= curve.estimate) & (curve.estimate <= curve.conf_high)).all()
    assert render(DecisionCurveDisplay.from_predictions(y, proba)).table.net_benefit[0] == 0.5


def test_decision_curves_share_their_axes_and_name_the_event(small):
    y, p = np.array(["no", "yes"])[small[1]], special.expit(small[0][:, 0])
    first = DecisionCurveDisplay.from_predictions(y, p, name="a")
    second = render(DecisionCurveDisplay.from_predictions(y, p / 2, name="b", ax=first.ax_))
    assert second.ax_.get_legend_handles_labels()[1] == ["Treat all", "Treat none", "a", "b"]
    assert second.ax_.get_title("right") == "Event: yes"
    assert_allclose(first.table, metrics.net_benefit(y, p, first.table.threshold))
