"""The predicted probability against one variable."""

from collections.abc import Mapping
from itertools import cycle
from textwrap import fill
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.data.quantiles import weighted_quantiles
from .._core.threads import numerics
from .._inference.arguments import read_at
from .._inference.entry import analyze
from .._inference.labels import event_of, event_title
from .._input.parameters import check_count
from .._input.vectors import read_vector
from ._display import DASHES, MARKERS, AnalysisDisplay, text


class ProbabilityDisplay(AnalysisDisplay):
    """Predicted probabilities with bands, and the observed proportions, for one or more models.

    Attributes
    ----------
    curves : DataFrame
        ``model``, ``group``, ``x``, ``estimate``, ``conf_low`` and ``conf_high``.
    observed : DataFrame
        ``group``, ``x``, ``trials`` and ``proportion``, of the rows at the held levels.
    variable, by
        The names of the horizontal axis and of the groups.
    held : dict
        The values at which other variables are held.

    Examples
    --------
    >>> from skbinom import BinomialGLMClassifier, analyze, counts, datasets
    >>> beetles = datasets.load_beetles()
    >>> X, y = beetles[["dose"]], counts(beetles.killed, trials=beetles.number)
    >>> analysis = analyze(BinomialGLMClassifier().fit(X, y), X, y)
    >>> ProbabilityDisplay.from_analysis(analysis, "dose").observed.proportion.round(1).tolist()
    [0.1, 0.2, 0.3, 0.5, 0.8, 0.9, 1.0, 1.0]
    """

    def __init__(
        self,
        curves: pd.DataFrame,
        observed: pd.DataFrame,
        variable: Any,
        by: Any,
        held: dict[Any, Any],
    ) -> None:
        self.curves, self.observed = curves, observed
        self.variable, self.by, self.held = variable, by, held

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, y: Any, *arguments: Any, sample_weight: Any = None, **options: Any
    ) -> Self:
        """Analyse one or more models, and draw them.

        Parameters
        ----------
        model : fitted estimator, or a list or dict of them
        X, y, sample_weight
            Their training data.
        *arguments, **options
            For `from_analysis`.

        Returns
        -------
        ProbabilityDisplay
        """
        models = model if isinstance(model, Mapping | list | tuple) else [model]
        fits = models.values() if isinstance(models, Mapping) else models
        analyses: Any = [analyze(fit, X, y, sample_weight=sample_weight) for fit in fits]
        if isinstance(models, Mapping):
            analyses = dict(zip(models, analyses, strict=True))
        return cls.from_analysis(analyses, *arguments, **options)

    @classmethod
    def from_analysis(
        cls,
        analysis: Any,
        variable: Any,
        *,
        by: Any = None,
        at: dict[Any, Any] | None = None,
        grid: Any = None,
        level: float = 0.95,
        n_bins: int = 10,
        ax: Any = None,
    ) -> Self:
        """Draw an analysis, or a list or dict of analyses of the same data.

        Parameters
        ----------
        analysis : Analysis, or a list or dict of them
        variable
            The input variable on the horizontal axis.
        by : optional
            An input variable with a curve for each level or quartile.
        at : dict, optional
            Values for ``by`` and for the other variables, which are otherwise held at their
            median or commonest level.
        grid : array-like, optional
            Values of ``variable``; the default spans the data.
        level : float, default=0.95
        n_bins : int, default=10
            Observed proportions are pooled in this many bins if the variable has many values.
        ax : matplotlib Axes, optional

        Returns
        -------
        ProbabilityDisplay
        """
        check_count("n_bins", n_bins)
        analyses = _named(analysis)
        with numerics():
            first = next(iter(analyses.values()))
            curves = [_curves(a, variable, by, at, grid, level) for a in analyses.values()]
            observed = _observed(
                first, variable, by, curves[0][0].group.unique(), curves[0][1], n_bins
            )
        table = pd.concat(
            [c.assign(model=name) for name, (c, _) in zip(analyses, curves, strict=True)]
        )
        table.columns.name = event_title(event_of(first._variables.response))
        return cls(table, observed, variable, by, curves[0][1]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw again.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
        ax = self._axes(ax)
        models, groups = self.curves.model.unique().tolist(), self.curves.group.unique().tolist()
        levels = None if self.curves.x.dtype.kind == "f" else self.curves.x.unique().tolist()

        def position(x: pd.Series, shift: float) -> Any:
            return x if levels is None else np.array([levels.index(v) for v in x]) + shift

        parts = self.curves.groupby(["model", "group"], sort=False)
        for k, (((model, group), curve), dashes) in enumerate(zip(parts, cycle(DASHES))):
            color = f"C{groups.index(group) if len(groups) > 1 else k}"
            names = [text(model)] * (len(models) > 1) + [text(group)] * (self.by is not None)
            style = {"color": color, "label": ", ".join(names) or "Predicted"}
            x = position(curve.x, 0.12 * (k - (len(parts) - 1) / 2))
            if levels is None:
                ax.plot(x, curve.estimate, linestyle=dashes, **style)
                alpha = 0.18 if len(models) == 1 else 0.1
                ax.fill_between(x, curve.conf_low, curve.conf_high, color=color, alpha=alpha, lw=0)
            else:
                ax.plot(x, curve.estimate, "_", markersize=12, **style)
                ax.vlines(x, curve.conf_low, curve.conf_high, color=color)
        for k, (group, marker) in enumerate(zip(groups, cycle(MARKERS))):
            seen = self.observed[self.observed.group == group]
            ax.scatter(
                position(seen.x, 0.12 * (k - (len(groups) - 1) / 2)),
                seen.proportion,
                s=8 + 40 * seen.trials / self.observed.trials.max(),
                marker=marker,
                facecolors="none",
                edgecolors=f"C{k}" if len(groups) > 1 else "0.15",
                label="Observed" if len(groups) == 1 else None,
                zorder=3,
            )
        if levels is not None:
            ax.set_xticks(range(len(levels)), map(text, levels))
        ax.set(xlabel=text(self.variable), ylabel="Probability")
        self._name_event(self.curves.columns.name)
        if self.held:
            held = ", ".join(f"{text(name)} = {text(value)}" for name, value in self.held.items())
            # The end of the line is left for the event.
            ax.set_title(fill(f"At {held}", 52), fontsize="small", loc="left")
        ax.legend(title=None if self.by is None else text(self.by), frameon=False)
        return self


def _named(analysis: Any) -> dict[Any, Any]:
    if isinstance(analysis, Mapping):
        return dict(analysis)
    analyses = analysis if isinstance(analysis, list | tuple) else [analysis]
    names = [a._link.name for a in analyses]
    if len(set(names)) < len(names):
        names = [f"model {k + 1}" for k in range(len(names))]
    return dict(zip(names, analyses, strict=True))


def _curves(
    analysis: Any, name: Any, by: Any, at: Any, grid: Any, level: float
) -> tuple[pd.DataFrame, dict[Any, Any]]:
    variables = analysis._variables
    variable, at = variables.get(name, "variable"), read_at(variables, at)
    if by == name:
        raise ValueError(f"by={by!r} is also the horizontal axis. Name another variable.")
    groups = [""] if by is None else at.get(by) or variables.typical(variables.get(by, "by"))
    x = variable.levels
    if x is None:
        low, high = variables.limits(variable)
        x = np.linspace(low, high, 200) if grid is None else read_vector(grid, "grid")
    held = {
        other.name: at[other.name][0] if other.name in at else variables.usual(other)
        for other in variables.all.values()
        if other.name not in (name, by)
    }
    curves = []
    for group in groups:
        setting = held | {name: x} | ({} if by is None else {by: group})
        table = analysis._probabilities(variables.matrix_at(setting), level)
        values = pd.Series(x, dtype=float if variable.levels is None else object)
        curves.append(table[["estimate", "conf_low", "conf_high"]].assign(x=values, group=group))
    return pd.concat(curves), held


def _observed(
    analysis: Any, name: Any, by: Any, groups: Any, held: dict[Any, Any], n_bins: int
) -> pd.DataFrame:
    variables, response = analysis._variables, analysis._variables.response
    involved = [variables.all[v] for v in (name, by) if v is not None]
    factors = [variables.all[v] for v in held if variables.all[v].levels is not None]
    rows = variables.present(*involved, *factors)
    for factor in factors:
        rows = rows[variables.values(factor, rows) == held[factor.name]]
    x, trials = variables.values(involved[0], rows), response.trials[rows]
    group = np.full(len(rows), "") if by is None else variables.values(involved[1], rows)
    if by is not None and involved[1].levels is None:
        group = np.asarray(groups)[np.abs(group[:, None] - np.asarray(groups)).argmin(axis=1)]
    table = pd.DataFrame(
        {"group": group, "x": x, "trials": trials, "events": response.successes[rows]}
    )
    if involved[0].levels is None and table.x.nunique() > 2 * n_bins:
        breaks = weighted_quantiles(x, trials, np.arange(1, n_bins) / n_bins)
        table = table.assign(x=x * trials).groupby(["group", np.searchsorted(breaks, x)]).sum()
        table = table.assign(x=table.x / table.trials).reset_index(level="group")
    else:
        table = table.groupby(["group", "x"], as_index=False).sum()
    return table.assign(proportion=table.pop("events") / table.trials).reset_index(drop=True)
