"""A fitted additive model in tables: its terms, and each term's values with their bands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._core.additive.axes import Axis, Knots
from ..._core.additive.model import Effect
from ..._core.additive.terms import Plain
from ..._report.summary import Summary, critical_value, listed
from .inputs import Input

if TYPE_CHECKING:
    from .classifier import BinomialAdditiveClassifier

MISSING, OTHER = "(missing)", "(other)"


def kind_of(effect: Effect) -> str:
    axes = effect.term.axes
    if len(axes) != 1:
        return "pair" if axes else "plain"
    return "curve" if isinstance(axes[0], Knots) else "levels"


def summary(model: BinomialAdditiveClassifier) -> Summary:
    effects, record = model.effects_, model.record_
    table = pd.DataFrame(
        [(kind_of(effect), effect.edf, effect.importance) for effect in effects.values()],
        index=list(effects),
        columns=["kind", "edf", "importance"],
    )
    table = table.sort_values("importance", ascending=False, kind="stable")
    total = 1 + table.edf.sum()
    lines = [
        f"Baseline: {model.model_.baseline:.3f}",
        f"Deviance: {model.deviance_:.1f} with {total:.1f} effective degrees of freedom (edf)",
        "Importance is a term's mean absolute contribution, on the scale of the link.",
    ]
    for reason in dict.fromkeys(model.ignored_.values()):
        names = [name for name, own in model.ignored_.items() if own == reason]
        lines.append(f"Left out as {reason}: {listed(names)}")
    lines += ["The fit did not converge."] * (not model.converged_)
    if any(isinstance(e.term, Plain) and e.term.steps is not None for e in effects.values()):
        lines.append("The plain terms separate the data, and have a weak Cauchy prior.")
    return Summary(
        record.title, table.round({"edf": 1, "importance": 3}), lines + record.weight_notes
    )


def term_table(model: BinomialAdditiveClassifier, name: str, level: float) -> pd.DataFrame:
    if name not in model.effects_:
        raise ValueError(f"{name!r} is not a term. Use one of {list(model.effects_)[:20]}.")
    effect, inputs = model.effects_[name], model.inputs_
    term, margin = effect.term, critical_value(level)
    if term.axes:
        estimate, errors = effect.values - effect.mean, model.model_.std_errors(effect)
        sides = [(inputs.inputs[j], axis) for j, axis in zip(term.inputs, term.axes, strict=True)]
        shown = np.ones(1, dtype=bool)
        for _, axis in sides:
            shown = np.outer(shown, axis.shares > 0).ravel()
        indexes = [_index(*side) for side in sides]
        index = indexes[0] if len(sides) == 1 else pd.MultiIndex.from_product(indexes)
    else:
        assert inputs.formula is not None
        estimate, errors = effect.values, np.linalg.norm(model.model_.root([effect])[0], axis=1)
        columns = inputs.plain_terms[term.inputs[0] - len(inputs.inputs)].columns
        index, shown = pd.Index([inputs.formula.names[j] for j in columns]), errors >= 0
    table = {
        "estimate": estimate[shown],
        "std_error": errors[shown],
        "conf_low": (estimate - margin * errors)[shown],
        "conf_high": (estimate + margin * errors)[shown],
        "share": effect.shares[shown] if term.axes else np.nan,
    }
    return pd.DataFrame(table, index).dropna(axis="columns", how="all")


def _index(source: Input, axis: Axis) -> pd.Index:
    """The label of each node that has trials."""
    if isinstance(axis, Knots):
        return pd.Index(np.append(axis.knots, np.nan)[axis.shares > 0], name=source.name)
    levels: list[Any] = [*source.levels, MISSING]
    kept = np.flatnonzero(axis.nodes < len(axis.shares) - 1)
    labels = [levels[code] for code in kept] + [OTHER] * bool(axis.shares[-1])
    return pd.Index(labels, name=source.name, dtype=object, tupleize_cols=False)
