"""Effects, risks, pairs, tests, clusters and pooling, for a model that is already fitted.

skbinom's fits keep no rows, so wherever a question needs them, ``analyze`` is timed with it. A
question about the coefficients alone is put to a finished analysis, as it is to a peer's results.
"""

from types import SimpleNamespace

import marginaleffects
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from marginaleffects.datagrid import datagrid
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from statsmodels.imputation.bayes_mi import MI

from skbinom import BinomialGLMClassifier, analyze, pool

from . import problems
from .race import Race

FORMULA = "arm * sex + age + weight + stage"
ARMS = {"arm": [0, 1]}
TARGET = 2


def trial(n, levels=4):
    """Under polars 2, marginaleffects 0.6 takes no floats, and compares only numbers."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "arm": rng.integers(0, 2, n),
            "sex": rng.integers(0, 2, n),
            "stage": pd.Categorical([f"s{k:03}" for k in rng.integers(0, levels, n)]),
            "age": rng.integers(35, 86, n),
            "weight": rng.integers(50, 110, n),
            "site": rng.integers(0, 40, n),
        }
    )
    eta = 0.03 * (table.age - 60) - 0.5 * table.arm + 0.2 * (table.stage.cat.codes % 4)
    return table.assign(y=1 * (rng.random(n) < expit(eta)))


def slopes(X, y):
    model, peer = BinomialGLMClassifier().fit(X, y), sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    return Race(
        f"analyze and marginal_effects(), {X.shape[0]:,} x {X.shape[1]}",
        lambda: analyze(model, X, y).marginal_effects().std_error,
        {"statsmodels": lambda: peer.get_margeff().margeff_se},
        TARGET,
    )


def averages(table):
    model = BinomialGLMClassifier(formula=FORMULA).fit(table, table.y)
    peer, rows = smf.logit(f"y ~ {FORMULA}", table).fit(disp=0), f"{len(table):,} rows"

    def ours():
        return analyze(model, table, table.y)

    def standardised(arm):
        return peer.get_prediction(table.assign(arm=arm), average=True).se.item()

    def compared(**options):
        return marginaleffects.avg_comparisons(peer, variables=ARMS, **options)["std_error"]

    def predicted():
        return marginaleffects.avg_predictions(peer, variables=ARMS, by="arm")["std_error"]

    def at_ages():
        grid = datagrid(model=peer, age=[50, 70], grid_type="counterfactual")
        return compared(newdata=grid, by="age")

    yield Race(
        f"analyze and marginal_effects(by=), {rows}",
        lambda: ours().marginal_effects(variables="arm", by="sex").std_error,
        {"marginaleffects": lambda: compared(by="sex")},
        TARGET,
    )
    yield Race(
        f"analyze and marginal_effects(at=), {rows}",
        lambda: ours().marginal_effects(variables="arm", at={"age": [50, 70]}).std_error,
        {"marginaleffects": at_ages},
        TARGET,
    )
    yield Race(
        f"analyze and risks(), {rows}",
        lambda: ours().risks("arm").std_error,
        {
            "marginaleffects": predicted,
            "statsmodels": lambda: [standardised(arm) for arm in (0, 1)],
        },
        TARGET,
    )
    analysis = ours()
    yield Race(
        f"odds_ratios(pairwise=True, adjust='holm'), {rows}",
        lambda: analysis.odds_ratios(variables="stage", pairwise=True, adjust="holm").p_value,
        {"statsmodels": lambda: peer.t_test_pairwise("stage", "holm").result_frame["pvalue-holm"]},
        TARGET,
    )
    constraints = "stage[T.s001] = stage[T.s002], age = 0"
    yield Race(
        f"test(), {rows}",
        lambda: analysis.test(constraints).statistic,
        {"statsmodels": lambda: peer.wald_test(constraints, scalar=True).statistic},
        TARGET,
    )


def clusters(X, y):
    """statsmodels takes its covariance at the fit, so here every entry fits."""
    site, Z = np.arange(len(y)) % 40, sm.add_constant(X)

    def ours():
        model = BinomialGLMClassifier().fit(X, y)
        return analyze(model, X, y, cov="HC1", cluster=site).coefficients().std_error

    def statsmodels():
        return sm.Logit(y, Z).fit(disp=0, cov_type="cluster", cov_kwds={"groups": site}).bse

    def glum():
        model = GeneralizedLinearRegressor(family="binomial", gradient_tol=1e-8).fit(X, y)
        return model.std_errors(X, y, clusters=site)

    name = f"Fit and clustered errors, {X.shape[0]:,} x {X.shape[1]}"
    return Race(name, ours, {"statsmodels": statsmodels, "glum": glum}, TARGET)


def pooling(X, y, m=5):
    """From imputed tables to pooled errors, which statsmodels does in one call."""
    rng, tables = np.random.default_rng(0), [X.copy() for _ in range(m)]
    for table in tables:
        table[::5, 0] = rng.normal(size=len(table[::5]))

    def ours():
        analyses = [analyze(BinomialGLMClassifier().fit(table, y), table, y) for table in tables]
        return pool(analyses).coefficients().std_error

    def statsmodels():
        imputer, remaining = SimpleNamespace(data=None), iter(tables)
        imputer.update = lambda: setattr(imputer, "data", next(remaining))
        options = {"fit_kwds": lambda table: {"disp": 0}, "burn": 0, "nrep": m, "skip": 0}
        return MI(imputer, sm.Logit, lambda table: [y, sm.add_constant(table)], **options).fit().bse

    name = f"{m} fits and pool(), {X.shape[0]:,} x {X.shape[1]}"
    return Race(name, ours, {"statsmodels": statsmodels}, TARGET)


def many_levels(n, levels):
    table = trial(n, levels)
    X, y = table[["stage", "age", "weight"]], table.y
    encode = make_column_transformer((OneHotEncoder(), ["stage"]), remainder="passthrough")
    peer = smf.logit("y ~ stage + age + weight", table).fit(disp=0)
    for name, steps in (("raw table", []), ("OneHotEncoder", [encode])):
        model = make_pipeline(*steps, BinomialGLMClassifier()).fit(X, y)

        def ours(model=model):
            return analyze(model, X, y).marginal_effects().std_error[: levels - 1]

        def standardised():
            """The averages alone, on statsmodels' own matrix; it cannot take their differences."""
            z = peer.model.exog.copy()
            for level in np.eye(levels)[:, 1:]:
                z[:, 1:levels] = level
                peer.predict(z, transform=False).mean()

        title = f"marginal_effects(), {levels} levels, {n:,} rows, {name}"
        yield Race(title, ours, {"statsmodels, no errors": standardised}, TARGET)


def races(quick):
    for n in (1000, 100_000)[: 1 if quick else None]:
        yield slopes(*problems.correlated(n, 10))
        yield from averages(trial(n))
        yield clusters(*problems.correlated(n, 10))
        yield pooling(*problems.correlated(n, 10))
    if not quick:
        yield from many_levels(20_000, 200)
