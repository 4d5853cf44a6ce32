"""A fitted additive model in tables: its terms, and each term's values with their bands."""

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._core.additive.axes import Axis, Knots
from ..._core.additive.cells import Cells, Once
from ..._core.additive.model import Effect
from ..._core.additive.rules import Rules
from ..._core.additive.terms import Plain, Term
from ..._report.summary import Summary, critical_value, listed
from ..._typing import Array
from .conditions import described, labels, written
from .inputs import Input

if TYPE_CHECKING:
    from .classifier import BinomialAdditiveClassifier

OTHER = "(other)"
# A smaller dispersion than this is not worth a line.
_NOTABLE = 1.1


def kind_of(effect: Effect) -> str:
    if isinstance(effect.term, Cells | Rules):
        return type(effect.term).__name__.lower()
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
    if model.dispersion_ > _NOTABLE and record.weight_type != "sampling":
        lines.append(
            f"Equal rows agree more than independent trials would: {model.dispersion_:.1f} "
            "count as one."
        )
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
    sources = [inputs.inputs[j] for j in term.inputs if j < len(inputs.inputs)]
    shares: Any = effect.shares
    if isinstance(term, Rules):
        index, estimate, errors, shares = _rules(model, term, sources)
        shown = np.ones(len(index), dtype=bool)
    elif isinstance(term, Plain):
        assert inputs.formula is not None
        estimate, errors = effect.values, np.linalg.norm(model.model_.root([effect])[0], axis=1)
        columns = inputs.plain_terms[term.inputs[0] - len(inputs.inputs)].columns
        index, shown = pd.Index([inputs.formula.names[j] for j in columns]), errors >= 0
        shares = np.full(len(shown), np.nan)
    else:
        estimate, errors = effect.values - effect.mean, model.model_.std_errors(effect)
        index, shown = _nodes(term, sources)
    table = {
        "estimate": estimate,
        "std_error": errors,
        "conf_low": estimate - margin * errors,
        "conf_high": estimate + margin * errors,
        "share": shares,
    }
    frame = pd.DataFrame({column: values[shown] for column, values in table.items()}, index)
    frame.attrs["kind"] = kind_of(effect)
    return frame.dropna(axis="columns", how="all")


def _rules(
    model: BinomialAdditiveClassifier, term: Rules, sources: list[Input]
) -> tuple[pd.Index, Array, Array, Array]:
    """The rules in words, the most important first, with their estimates, errors and shares."""
    with_missing = {
        model.inputs_.inputs[effect.term.inputs[0]].name
        for effect in model.effects_.values()
        if kind_of(effect) == "curve" and effect.shares[-1]
    }
    words = [described(rule, sources, with_missing) for rule in term.conditions]
    names, first, inverse = np.unique(words, return_index=True, return_inverse=True)
    lists, shares = np.zeros((len(names), term.n_nodes)), term.shares[first]
    np.add.at(lists, inverse, term.coefficients)
    estimate, errors = lists.mean(axis=1), lists.std(axis=1) * np.sqrt(term.n_nodes - 1)
    order = np.argsort(-np.abs(estimate) * shares * (1 - shares), kind="stable")
    return pd.Index(names[order], name="rule"), estimate[order], errors[order], shares[order]


def _nodes(term: Term, sources: list[Input]) -> tuple[pd.Index, Array]:
    """The labels of the nodes that are listed, and which those are."""
    if isinstance(term, Cells):
        places = np.unravel_index(term.keys, [len(values) for values in term.values])
        sides = [labels(s, v[at]) for s, v, at in zip(sources, term.values, places, strict=True)]
        cells = (
            sides[0]
            if len(sides) == 1
            else [":".join(map(written, cell)) for cell in zip(*sides, strict=True)]
        )
        name = ":".join(source.name for source in sources)
        return pd.Index([*cells, OTHER], name=name, dtype=object), np.arange(term.n_nodes)
    if isinstance(term, Once):
        return pd.Index(["seen again", "seen once, or new"], name=sources[0].name), np.arange(2)
    indexes, masks = zip(*map(_side, sources, term.axes, strict=True), strict=True)
    index = indexes[0] if len(indexes) == 1 else pd.MultiIndex.from_product(indexes)
    return index, reduce(np.kron, masks)


def _side(source: Input, axis: Axis) -> tuple[pd.Index, Array]:
    """The same for one axis. Its last node is listed only if it has trials."""
    shown = np.append(np.ones(len(axis.shares) - 1, dtype=bool), axis.shares[-1] > 0)
    if isinstance(axis, Knots):
        return pd.Index(np.append(axis.knots, np.nan)[shown], name=source.name), shown
    named = labels(source, np.flatnonzero(axis.nodes < len(axis.shares) - 1))
    named += [OTHER] if shown[-1] else []
    return pd.Index(named, name=source.name, dtype=object, tupleize_cols=False), shown
