import io
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from skbinom import (
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    FirthLogisticRegression,
    Formula,
    analyze,
    metrics,
    plots,
)


def render(display):
    display.figure_.savefig(io.BytesIO(), format="png")
    return display


def test_every_form_of_response_draws_the_same(forms):
    drawn = []
    for X, y, weight in forms.values():
        data = (FirthLogisticRegression().fit(X, y, weight), X, y)
        probability = plots.ProbabilityDisplay.from_estimator(*data, "x0", sample_weight=weight)
        drawn.append(
            [
                probability.curves.conf_low,
                probability.observed.proportion,
                plots.OddsRatioDisplay.from_estimator(*data, sample_weight=weight).table.conf_low,
                plots.ResidualDisplay.from_estimator(*data, sample_weight=weight).bins,
                plots.ProfileDisplay.from_estimator(*data, "x0", sample_weight=weight).curve,
                plots.CalibrationDisplay.from_estimator(*data, sample_weight=weight).test.table,
                plots.RocDisplay.from_estimator(*data, sample_weight=weight).table,
            ]
        )
        plt.close("all")
    for other in drawn[1:]:
        for got, expected in zip(other, drawn[0], strict=True):
            assert_allclose(got, expected, atol=1e-7)


def test_curves_by_group_are_the_models_predictions(titanic):
    X, y = titanic[0].fillna({"Age": 30}), titanic[1]
    links = ["logit", "cloglog"]
    models = [
        make_pipeline(Formula("Age + Sex + C(Pclass)"), BinomialGLMClassifier(link)).fit(X, y)
        for link in links
    ]
    display = render(
        plots.ProbabilityDisplay.from_estimator(models, X, y, "Age", by="Sex", at={"Pclass": 1})
    )
    for link, model in zip(links, models, strict=True):
        curve = display.curves[display.curves.model == link]
        rows = pd.DataFrame({"Age": curve.x, "Sex": curve.group, "Pclass": 1})
        assert_allclose(curve.estimate, model.predict_proba(rows)[:, 1])
    assert len(display.ax_.lines) == 4
    assert display.observed.trials.sum() == (X.Pclass == 1).sum()
    assert (
        len(render(plots.ProbabilityDisplay.from_estimator(models[0], X, y, "Pclass")).curves) == 3
    )


def test_the_profile_crosses_its_cutoff_at_the_interval(small):
    display = render(
        plots.ProfileDisplay.from_estimator(BinomialGLMClassifier().fit(*small), *small, "x1")
    )
    ends = display.row[["conf_low", "conf_high"]].to_numpy(dtype=float)
    assert_allclose(np.interp(ends, display.curve.value, display.curve.profile), display.cutoff)


def test_roc_marks_the_threshold_on_given_axes(small):
    X, y = small
    p, ax = BinomialGLMClassifier().fit(X, y).predict_proba(X)[:, 1], plt.subplots()[1]
    cut = metrics.choose_threshold(y, p, max_fpr=0.2)
    display = render(plots.RocDisplay.from_predictions(y, p, threshold=cut, ax=ax))
    assert display.ax_ is ax
    assert_allclose(ax.lines[1].get_xydata(), [[cut.fpr, cut.tpr]])
    assert display.auroc == metrics.auroc(y, p)


def test_dollar_signs_stay_text(small):
    name = r"cost $\bad{ in $"
    X = pd.DataFrame(small[0], columns=[name, "_b", "c"], index=[name] * 150)
    analysis = analyze(BinomialGLMClassifier().fit(X, small[1]), X, small[1])
    render(plots.OddsRatioDisplay.from_analysis(analysis))
    render(plots.ResidualDisplay.from_analysis(analysis))
    render(plots.ProfileDisplay.from_analysis(analysis, name))
    render(plots.ProbabilityDisplay.from_analysis(analysis, "c", by=name))
    display = render(plots.ProbabilityDisplay.from_analysis(analysis, name))
    assert display.ax_.get_xlabel() == r"cost \$\bad{ in \$"


def test_long_tick_labels_of_a_curve_do_not_overlap():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(2016.5, 2017.67, 200)})
    model = BinomialAdditiveClassifier().fit(X, X.year + rng.logistic(size=200) > 2017)
    _, ax = plt.subplots(figsize=(2.6, 2))
    render(plots.TermDisplay.from_estimator(model, ax=ax))
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
