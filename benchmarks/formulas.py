"""`Formula` beside formulaic."""

import formulaic
import numpy as np

from skbinom import Formula, datasets

from .race import Race

FORMULAS = {
    "factors": "Age + I(Age**2) + Sex * C(Pclass) + Embarked",
    "splines": "bs(Age, df=5) * Sex + poly(Fare, 3) + np.log1p(SibSp)",
}


def races(quick):
    passengers = datasets.load_titanic().dropna(subset=["Age", "Embarked"])
    for n_rows in (1000,) if quick else (1000, 50_000):
        table = passengers.sample(n_rows, replace=True, random_state=0, ignore_index=True)
        for name, text in FORMULAS.items():
            yield from both_ways(f"{name}, {n_rows:,} rows", text, table)


def both_ways(name, text, table):
    """formulaic's matrix begins with the intercept."""
    fitted, spec = Formula(text).fit(table), formulaic.model_matrix(text, table).model_spec
    yield Race(
        f"Formula, {name}",
        lambda: np.asarray(Formula(text).fit_transform(table)),
        {"formulaic": lambda: np.asarray(formulaic.model_matrix(text, table))[:, 1:]},
        2,
    )
    yield Race(
        f"Formula.transform, {name}",
        lambda: np.asarray(fitted.transform(table)),
        {"formulaic": lambda: np.asarray(spec.get_model_matrix(table))[:, 1:]},
        2,
    )
