import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skbinom import BinomialGLMClassifier, analyze, datasets
from skbinom._estimators.base import FORMAT_VERSION

from ..saved_models import FOLDER, data, models

# scikit-learn warns of its own objects, such as a Pipeline, when they come from another release.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize("name", models())
def test_models_of_every_format_open_whole(name, version):
    model, expected = pickle.loads((FOLDER / f"format-{version}" / f"{name}.pickle").read_bytes())
    X, y = data()
    assert_allclose(model.predict_proba(X[:20]), expected, rtol=1e-12)
    assert vars(model).keys() == vars(clone(model).fit(X, y)).keys()
    if name in ("glm", "firth", "bayesian", "pipeline"):
        assert "Event: y = 'lived'" in str(analyze(model, X, y).summary())


@pytest.mark.parametrize("name", sorted(models().keys() - {"pipeline"}))
def test_the_state_does_not_grow_with_the_rows_or_hold_any(name):
    X, y = datasets.make_binomial(5000, 3, event_rate=0.3, random_state=0)
    few, many = (pickle.dumps(models()[name].fit(X[:n], y[:n])) for n in (500, 5000))
    assert len(many) < min(len(few) + 100, 20_000)
    assert not any(value.tobytes() in many for value in np.ravel(X[:200]))


def test_a_newer_format_is_refused():
    state = BinomialGLMClassifier().__getstate__()
    assert state["_format_version"] == FORMAT_VERSION
    with pytest.raises(ValueError, match="Upgrade skbinom"):
        BinomialGLMClassifier().__setstate__(state | {"_format_version": FORMAT_VERSION + 1})
