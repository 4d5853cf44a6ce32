"""A cross-validated search on the raw Titanic table.

Run it bare for the table that ships with skbinom. Given Kaggle's train.csv and test.csv, it
also writes submission.csv.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import Pipeline, make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skbinom import (
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    FirthLogisticRegression,
    ResampledClassifier,
    datasets,
)
from skbinom.metrics import SCORERS

SAMPLERS = {
    "none": None,
    "SMOTE": SMOTE(random_state=0),
    "up": RandomOverSampler(random_state=0),
    "down": RandomUnderSampler(random_state=0),
}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
NUMBERS = ["Age", "SibSp", "Parch", "Fare"]
TEXTS = ["Ticket", "Cabin", "Embarked"]
COLUMNS = ["Sex", "Pclass", *NUMBERS, *TEXTS]
LEVELS = {"Sex": ["female", "male"], "Pclass": [1, 2, 3], "Survived": [0, 1]}


def read(path, key):
    """One of Kaggle's files, in which ``key`` is the column that only this one needs."""
    try:
        table = pd.read_csv(path, usecols=[key, *COLUMNS], dtype=dict.fromkeys(TEXTS, str))
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {path}: {error}\nPass Kaggle's file as it was downloaded.")
    if table.empty:
        sys.exit(f"{path} has no passengers. Pass Kaggle's file as it was downloaded.")
    for name, column in table.drop(columns=TEXTS).items():
        values = column if name == "Sex" else pd.to_numeric(column, errors="coerce")
        good = values.isin(LEVELS[name]) if name in LEVELS else np.isfinite(values) | column.isna()
        if not good.all():
            row, expected = good.argmin(), LEVELS.get(name, "a number")
            sys.exit(f"Row {row + 1} of {path} has {name} '{column[row]}'. Expected {expected}.")
    return table


def make_search():
    # The model needs no scaler. SMOTE does, since it measures distances between passengers.
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = ColumnTransformer(
        [
            ("levels", OneHotEncoder(), ["Sex", "Pclass"]),
            ("numbers", numbers, NUMBERS),
        ],
        verbose_feature_names_out=False,
    )
    pipeline = Pipeline([("columns", columns), ("model", ResampledClassifier())])
    links = ["logit", "probit", "cloglog"]
    linear = {
        "model__estimator": [BinomialGLMClassifier(), FirthLogisticRegression()],
        "model__estimator__link": links,
        "model__estimator__alpha": [0.0, 0.01],
        "model__sampler": list(SAMPLERS.values()),
    }
    # The additive model takes the columns as they are, with their strings and missing values.
    additive = {
        "columns": ["passthrough"],
        "model": [BinomialAdditiveClassifier()],
        "model__link": links,
    }
    return GridSearchCV(
        pipeline, [linear, additive], scoring=SCORERS, refit="deviance", cv=FOLDS, n_jobs=-1
    )


def bare_and_corrected(columns, X, y):
    """SMOTE as a step of an imbalanced-learn pipeline, and inside ResampledClassifier."""
    sampler, model = SAMPLERS["SMOTE"], BinomialGLMClassifier()
    pipelines = {
        "bare": make_pipeline(columns, sampler, model),
        "corrected": make_pipeline(columns, ResampledClassifier(model, sampler)),
    }
    scores = {
        name: pd.DataFrame(cross_validate(pipeline, X, y, scoring=SCORERS, cv=FOLDS)).mean()
        for name, pipeline in pipelines.items()
    }
    return pd.DataFrame(scores).T.filter(like="test_").abs().set_axis(list(SCORERS), axis=1)


def leaderboard(search):
    names = {type(sampler): name for name, sampler in SAMPLERS.items()}
    settings = pd.DataFrame(
        {
            "estimator": type(row.get("model") or row["model__estimator"]).__name__,
            "link": row.get("model__link") or row["model__estimator__link"],
            "alpha": row.get("model__estimator__alpha", "auto"),
            "sampler": names[type(row.get("model__sampler"))],
        }
        for row in search.cv_results_["params"]
    )
    scores = {name: np.abs(search.cv_results_[f"mean_test_{name}"]) for name in SCORERS}
    return settings.assign(**scores).sort_values("deviance")


def describe(winner):
    """What the best pipeline has learnt."""
    model = winner["model"]
    if not isinstance(model, BinomialAdditiveClassifier):
        print(model.summary(feature_names=winner["columns"].get_feature_names_out()))
        return
    print(model.summary())
    for first, second in model.interactions_:
        print(f"\nWhat {first}:{second} adds to the effects of {first} and {second}\n")
        print(model.term_table(f"{first}:{second}").estimate.unstack().round(2))
    print(
        "\nRelatives share a ticket and often a fate, and they fall in different folds, as they\n"
        "do in Kaggle's split. So part of this score would not carry over to new families."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", nargs="?", help="Kaggle's train.csv")
    parser.add_argument("test", nargs="?", help="Kaggle's test.csv")
    arguments = parser.parse_args()
    train = read(arguments.train, "Survived") if arguments.train else datasets.load_titanic()
    test = read(arguments.test, "PassengerId") if arguments.test else None
    X, y = train[COLUMNS], train.Survived

    search = make_search().fit(X, y)
    board = leaderboard(search)
    print(f"The ten best of {len(board)} models, by deviance in five-fold cross-validation\n")
    print(board.head(10).round(4).to_string(index=False))

    columns = search.estimator["columns"]
    print("\nSMOTE with and without the correction of its probabilities\n")
    print(bare_and_corrected(columns, X, y).round(4))

    print("\nThe winner, refitted to all passengers\n")
    describe(search.best_estimator_)

    if test is not None:
        submission = test[["PassengerId"]].assign(Survived=search.predict(test[COLUMNS]))
        submission.to_csv("submission.csv", index=False)
        print(f"\nWrote submission.csv with {len(submission)} passengers.")


if __name__ == "__main__":
    main()
