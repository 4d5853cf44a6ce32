"""Models saved in each format. After raising the format, run ``python -m tests.saved_models``."""

import pickle

from imblearn.over_sampling import SMOTE
from scipy import stats
from sklearn.pipeline import make_pipeline

from skbinom import (
    BayesianBinomialClassifier,
    BetaBinomialClassifier,
    BinomialAdditiveClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    BinomialMixedClassifier,
    FirthLogisticRegression,
    Formula,
    ResampledClassifier,
    counts,
    datasets,
)
from skbinom._estimators.base import FORMAT_VERSION
from skbinom.links import FromDistribution
from skbinom.model_selection import StepwiseSelector
from skbinom.priors import Cauchy

from .cases import FIXTURES

FOLDER = FIXTURES / "saved"


def data():
    table = datasets.load_titanic()
    X = table[["Pclass", "SibSp", "Fare"]].assign(
        male=table.Sex == "male", female=table.Sex != "male"
    )
    return X.astype(float), table.Survived.map({0: "died", 1: "lived"})


def models():
    return {
        "glm": BinomialGLMClassifier("probit"),
        "own_link": BinomialGLMClassifier(FromDistribution(stats.t(7)), alpha=0.01),
        "firth": FirthLogisticRegression(correction="flac"),
        "cv": BinomialGLMClassifierCV(alphas=5, l1_ratio=0.5),
        "bayesian": BayesianBinomialClassifier(
            intercept_prior=Cauchy(0, 10), method="laplace", n_draws=100, random_state=0
        ),
        "resampled": ResampledClassifier(BinomialGLMClassifier(), SMOTE(random_state=0)),
        "pipeline": make_pipeline(
            Formula("C(Pclass) + center(Fare) + male"),
            StepwiseSelector(BinomialGLMClassifier()),
            BinomialGLMClassifier(),
        ),
    }


def raw_models():
    """Those that came with format 2, which between them hold every kind of stored term."""
    curves = (
        "ns(Fare, 2) + bs(SibSp, df=3) + poly(Parch, 2) + relevel(factor(Pclass), ref=3) * Sex"
        " + cut(Fare, 2) + scale(Pclass):Parch + offset(log1p(Parch))"
    )
    return {
        "raw": BinomialGLMClassifier(weight_type="sampling"),
        "formula": FirthLogisticRegression(formula=curves),
        "wide_factor": FirthLogisticRegression(formula="Sex + factor(Fare)"),
        "bounded": BinomialGLMClassifier(bounds={"Parch": (0, None)}),
        "raw_cv": BinomialGLMClassifierCV(alphas=3, penalty_factor={"Sex": 0}),
        "raw_pipeline": make_pipeline(Formula("Sex + ns(Fare, 2)"), BinomialGLMClassifier()),
        "mixed": BinomialMixedClassifier("Sex + Pclass + (1 | SibSp)"),
        "beta_binomial": BetaBinomialClassifier(),
        "additive": BinomialAdditiveClassifier(interactions=[("Sex", "Fare")]),
    }


def cases(version):
    """Each model of a format, unfitted, with its data."""
    found = {name: (model, *data()) for name, model in models().items()}
    table = datasets.load_titanic()
    X = table[["Sex", "Pclass", "SibSp", "Parch", "Fare"]]
    families = counts(table.Survived * (1 + table.SibSp), failures=table.Parch + 1 - table.Survived)
    for name, model in raw_models().items() if version > 1 else ():
        found[name] = model, X, families if name == "beta_binomial" else data()[1]
    return found


if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    for name, (model, X, y) in cases(FORMAT_VERSION).items():
        expected = model.fit(X, y).predict_proba(X[:20]).tolist()
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((model, expected)))
