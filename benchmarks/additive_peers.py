"""The models that the additive model is compared with.

Each model is a function of the training table, its outcomes and new rows, which returns the new
rows' probabilities.
"""

import subprocess
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import skbinom

from .race import Timed


def kinds(X):
    """The names of the numbers, and of the factors."""
    numbers = [name for name in X if X[name].dtype.kind in "biuf"]
    return numbers, [name for name in X if name not in numbers]


def additive(X, y, new):
    return skbinom.BinomialAdditiveClassifier().fit(X, y).predict_proba(new)[:, 1]


def logistic(X, y, new):
    numbers, factors = kinds(X)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), factors),
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=2000))
    return model.fit(X, y).predict_proba(new)[:, 1]


def stopped_lightgbm(X, y, fold=0):
    """At a rate of 0.05 with 70% of the columns, on one thread, stopped on a fifth of the rows."""
    train, held = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[fold]
    settings = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.7}
    return lightgbm.train(
        settings | {"num_threads": 1, "verbose": -1},
        lightgbm.Dataset(X.iloc[train], y[train]),
        3000,
        valid_sets=[lightgbm.Dataset(X.iloc[held], y[held])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )


def for_lightgbm(X):
    """With categoricals for factors, and names that it accepts."""
    X = X.astype(dict.fromkeys(kinds(X)[1], "category"))
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)


def bagged_lightgbm(X, y, new):
    both = for_lightgbm(pd.concat([X, new]))
    fits = (stopped_lightgbm(both[: len(X)], y, fold) for fold in range(5))
    return np.mean([fit.predict(both[len(X) :]) for fit in fits], axis=0)


def make_ebm():
    """With pairs, on one thread, and with four bags in place of fourteen."""
    return ExplainableBoostingClassifier(outer_bags=4, n_jobs=1, random_state=0)


def ebm(X, y, new):
    return make_ebm().fit(X, y).predict_proba(new)[:, 1]


def timed_bam(X, y, new):
    """A spline for each number with over ten values, and a random effect for each factor.

    A missing number gets the median and an indicator, and a new level the commonest one.
    """
    numbers, factors = kinds(X)
    steps = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), numbers),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan,
                        encoded_missing_value=-1), factors),
        sparse_threshold=0,
    )  # fmt: skip
    steps = make_pipeline(steps, SimpleImputer(strategy="most_frequent")).fit(X)
    with tempfile.TemporaryDirectory() as folder:
        for name, rows, outcome in [("train.csv", X, y), ("new.csv", new, 0)]:
            table = pd.DataFrame(steps.transform(rows))
            first_factor = table.shape[1] - len(factors)
            table.columns = [f"{'n' if j < first_factor else 'f'}{j}" for j in table]
            table.assign(y=outcome).to_csv(Path(folder) / name, index=False)
        command = ["Rscript", Path(__file__).with_name("bam.R"), folder]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *probabilities = map(float, printed.split())
    return Timed(seconds, np.array(probabilities))
