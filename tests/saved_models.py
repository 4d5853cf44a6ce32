"""Models saved in each format. After raising the format, run ``python -m tests.saved_models``."""

import pickle

from imblearn.over_sampling import SMOTE
from scipy import stats
from sklearn.pipeline import make_pipeline

from skbinom import (
    BayesianBinomialClassifier,
    BinomialGLMClassifier,
    BinomialGLMClassifierCV,
    FirthLogisticRegression,
    Formula,
    ResampledClassifier,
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


if __name__ == "__main__":
    X, y = data()
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    for name, model in models().items():
        expected = model.fit(X, y).predict_proba(X[:20]).tolist()
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((model, expected)))
