"""Settings for the tests, and for the examples in docstrings and in the manual."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def plain_output(request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    plt.switch_backend("Agg")
    with pd.option_context("display.width", 120, "display.max_columns", 20):
        yield
    plt.close("all")
