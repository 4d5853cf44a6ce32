"""Decision curves and smooth calibration curves, beside what a user would otherwise call."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special
from sklearn.metrics import confusion_matrix_at_thresholds

from skbinom import metrics
from skbinom.metrics._calibration import calibration_table
from skbinom.metrics._calibration_curve import calibration_curve
from skbinom.metrics._scored import read_scored

from .race import Race

CUTS = np.arange(1, 100) / 100


def races(quick):
    for n in (1000, 100_000)[: 1 if quick else None]:
        rng = np.random.default_rng(0)
        log_odds = rng.normal(-1, 1.5, n)
        y, p = 1 * (rng.random(n) < special.expit(0.8 * log_odds)), special.expit(log_odds)
        yield net_benefit_race(y, p)
        yield smooth_curve_race(y, p)


def net_benefit_race(y, p):
    """No peer has the method, so each builds the table from its own counts at the thresholds."""

    def table(tp, fp):
        odds = CUTS / (1 - CUTS)
        benefit = (tp - odds * fp) / len(y)
        error = np.sqrt(((tp + odds**2 * fp) / len(y) - benefit**2) / len(y))
        return pd.DataFrame({"net_benefit": benefit, "std_error": error})

    def by_scikit_learn():
        _, fp, _, tp, thresholds = confusion_matrix_at_thresholds(y, p)
        above = np.searchsorted(-thresholds, -CUTS, side="right")
        return table(np.r_[0, tp][above], np.r_[0, fp][above])

    def by_masks():
        events, others = p[y == 1], p[y == 0]
        return table(*(np.array([(q >= cut).sum() for cut in CUTS]) for q in (events, others)))

    return Race(
        f"net_benefit, {len(y):,} rows",
        lambda: metrics.net_benefit(y, p).to_numpy()[:, [1, 4]],
        {"scikit-learn": by_scikit_learn, "NumPy, in a loop": by_masks},
        2,
    )


def smooth_curve_race(y, p):
    """What ``CalibrationDisplay(smooth=True)`` computes: the band, the slope and the intercept."""

    def ours():
        scored = read_scored(y, p, None)
        calibration_curve(scored)
        return calibration_table(scored, 0.95).to_numpy()[:2, :2]

    def by_statsmodels():
        x, ones = special.logit(p), np.ones((len(p), 1))
        knots = np.quantile(x, np.linspace(0.05, 0.95, 5))

        def basis(x):
            cubes = np.maximum(x[:, None] - knots, 0) ** 3
            cubes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
            return np.column_stack([np.ones(len(x)), x, cubes[:, :-1] - cubes[:, -1:]])

        def fit(columns, **options):
            return sm.Logit(y, columns, check_rank=False, **options).fit(disp=0)

        fit(basis(x)).get_prediction(basis(np.linspace(x.min(), x.max(), 200))).summary_frame()
        lines = fit(ones, offset=x), fit(np.column_stack([ones, x]))
        return [[line.params[-1], line.bse[-1]] for line in lines]

    name = f"Smooth calibration curve, {len(y):,} rows"
    return Race(name, ours, {"statsmodels": by_statsmodels}, 2)
