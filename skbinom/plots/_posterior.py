"""Plots of posterior draws."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from .._estimators.bayesian import BayesianBinomialClassifier
from .._input.pipelines import output_names, unwrap
from ._display import DASHES, Display, text

_MAX_PAIRS, _MAX_DENSITIES = 10, 36
# The share of the draws that each end of an axis leaves out.
_TAIL = 0.001


def _draws(model: Any) -> pd.DataFrame:
    steps, final = unwrap(model)
    if not isinstance(final, BayesianBinomialClassifier):
        raise TypeError(f"{type(final).__name__} has no draws. Fit a BayesianBinomialClassifier.")
    draws = pd.DataFrame(final.draws_, columns=final._parameter_names(output_names(steps, final)))
    return draws.loc[:, draws.nunique() > 1]


def _chosen(available: list[str], names: Any, most: int) -> list[str]:
    chosen = available if names is None else list(names)
    if not set(chosen) <= set(available) or not 0 < len(chosen) <= most:
        raise ValueError(
            f"This plot shows up to {most} coefficients. Pass names= from {available[:40]}."
        )
    return chosen


def _draw_density(ax: Any, values: pd.Series, **style: Any) -> None:
    grid = np.linspace(values.quantile(_TAIL), values.quantile(1 - _TAIL), 200)
    ax.plot(grid, stats.gaussian_kde(values)(grid), **style)
    ax.set_yticks([])
    ax.locator_params(axis="x", nbins=4)


class PairsDisplay(Display):
    """Each coefficient's posterior density, and the draws of each pair.

    Attributes
    ----------
    draws : DataFrame
    """

    def __init__(self, draws: pd.DataFrame) -> None:
        self.draws = draws

    @classmethod
    def from_estimator(cls, model: Any, names: Any = None, *, ax: Any = None) -> Self:
        """Draw the posterior of a fitted model.

        Parameters
        ----------
        model : BayesianBinomialClassifier, or a pipeline that ends in one
        names : list of str, optional
            Up to ten coefficients. The default is all.
        ax : array of Axes, optional
            One for each panel.

        Returns
        -------
        Display

        Examples
        --------
        >>> from skbinom import counts
        >>> model = BayesianBinomialClassifier(method="laplace", n_draws=200, random_state=0)
        >>> model = model.fit([[0], [1]], counts([10, 60], trials=100))
        >>> PairsDisplay.from_estimator(model).ax_.shape
        (2, 2)
        """
        draws = _draws(model)
        return cls(draws[_chosen(list(draws), names, _MAX_PAIRS)]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        names, count = list(self.draws), self.draws.shape[1]
        axes = self._grid(ax, count, count, (1.5 * count + 1, 1.4 * count + 1))
        limits = self.draws.quantile([_TAIL, 1 - _TAIL])
        for (i, j), panel in np.ndenumerate(axes):
            x, y = self.draws[names[j]], self.draws[names[i]]
            if j == i:
                _draw_density(panel, x)
            elif j < i:
                panel.scatter(x, y, s=3, alpha=0.15, lw=0, rasterized=True)
                panel.set_ylim(*limits[names[i]])
            panel.set(visible=j <= i, xlim=tuple(limits[names[j]]))
            panel.locator_params(axis="x", nbins=3)
            panel.tick_params(labelsize="small", labelbottom=i == count - 1, labelleft=j == 0)
            panel.set_xlabel(text(names[j]) if i == count - 1 else "")
            panel.set_ylabel(text(names[i]) if j == 0 < i else "")
        return self


class DensityDisplay(Display):
    """Posterior densities of several fits, overlaid, with a panel for each coefficient.

    Attributes
    ----------
    draws : dict of str to DataFrame
    names : list of str
    """

    def __init__(self, draws: dict[Any, pd.DataFrame], names: list[str]) -> None:
        self.draws, self.names = draws, names

    @classmethod
    def from_estimator(cls, models: Any, names: Any = None, *, ax: Any = None) -> Self:
        """Draw the posteriors of fitted models.

        Parameters
        ----------
        models : BayesianBinomialClassifier or pipeline, or a list or dict of them
        names : list of str, optional
            Up to 36 coefficients. The default is all.
        ax : array of Axes, optional
            One for each panel.

        Returns
        -------
        Display

        Examples
        --------
        >>> from skbinom import counts
        >>> model = BayesianBinomialClassifier(method="laplace", n_draws=200, random_state=0)
        >>> model = model.fit([[0], [1]], counts([10, 60], trials=100))
        >>> DensityDisplay.from_estimator({"default prior": model}).names
        ['(Intercept)', 'x0']
        """
        if not isinstance(models, Mapping):
            listed = models if isinstance(models, list | tuple) else [models]
            models = {f"model {k + 1}": model for k, model in enumerate(listed)}
        draws = {name: _draws(model) for name, model in models.items()}
        available = list(dict.fromkeys(name for table in draws.values() for name in table))
        return cls(draws, _chosen(available, names, _MAX_DENSITIES)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        columns = min(len(self.names), 3)
        rows = -(-len(self.names) // columns)
        axes = self._grid(ax, rows, columns, (2.6 * columns + 0.4, 1.9 * rows + 0.5)).ravel()
        lines = {}
        for name, panel in zip(self.names, axes, strict=False):
            for k, ((fit, draws), dashes) in enumerate(zip(self.draws.items(), cycle(DASHES))):
                if name in draws:
                    _draw_density(panel, draws[name], color=f"C{k}", linestyle=dashes)
                    lines[text(fit)] = panel.lines[-1]
            panel.set(xlabel=text(name), ylim=(0, None))
            panel.spines["left"].set_visible(False)
        for panel in axes[len(self.names) :]:
            panel.set_visible(False)
        if len(lines) > 1:
            self.figure_.legend(
                lines.values(), lines, loc="outside upper center", ncols=4, frameon=False
            )
        return self
