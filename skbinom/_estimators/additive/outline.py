"""From a table, a formula and the pairs asked for, to the terms with which a fit starts."""

from math import comb
from numbers import Integral
from typing import Any

import numpy as np

from ..._core.additive.axes import Distribution, Profile
from ..._core.additive.cells import Cells, Once
from ..._core.additive.data import Data
from ..._core.additive.growth import Plan
from ..._core.additive.rules import Rules
from ..._core.additive.sizes import MAX_KNOTS, MAX_PAIRS, pair_axes, starting_axes
from ..._core.additive.terms import Plain, Term
from ..._core.threads import thread_map
from ..._input.parameters import check_count
from ..._input.tables import Table
from ..._typing import Array
from ...formula._algebra import Smooth
from ...formula._terms import Terms, offset_position
from .inputs import Input, Inputs


class Outline:
    """The inputs of a model, their training values, and the terms that were asked for."""

    def __init__(self, table: Table, trials: Array | None, is_grouped: bool) -> None:
        self.table, self.trials, self.is_grouped = table, trials, is_grouped
        self.inputs = Inputs()
        self.columns: list[Any] = []
        self.names: dict[tuple[int, ...], str] = {}
        """Of each term, by its inputs in rising order."""
        self.knots: dict[int, int] = {}
        """Where the formula gives their number."""
        self.through_plain: set[int] = set()
        """Inputs of pairs whose own effect is a plain term."""
        self.n_pairs: int | None = 0
        """How many pairs to search for; None for all the joint terms that matter."""
        self.ignored: dict[str, str] = {}
        """The columns that get no term, with the reasons."""

    def add_columns(self, offset: Any) -> None:
        """A term for every column that can say something about a new row."""
        table, at = self.table, offset_position(offset, self.table)
        self.inputs.positions = table.positions
        names = list(table.labels)
        if at is not None:
            name = names.pop(at)
            self.inputs.offset = Input.learn({name: table.column(at)}, self.trials)[0]
            if self.inputs.offset.is_factor:
                raise ValueError(f"The offset {name!r} must be one column of numbers.")
        cells = table.shape[0] * table.shape[1]
        for learnt in thread_map(lambda name: self._learn((name,)), names, work=cells):
            self._keep(learnt[0].name, *learnt)

    def add_formula(self, formula: str, offset: Any) -> None:
        terms = Terms.learn(
            self.table, formula, trials=self.trials, offset=offset, allow=("smooth", "random")
        )[0]
        if not terms.intercept:
            raise ValueError("An additive model always has an intercept. Remove the 0 or -1.")
        self.inputs.formula = terms
        for random in terms.random:
            if random.effects.strip() != "1":
                raise ValueError(
                    f"The term ({random.name}) has a random slope. Write s(x, by=g) for a curve in "
                    "each group, or give the formula to BinomialMixedClassifier."
                )
            self._add_main(f"({random.name})", random.groups, as_factor=True)
        # A curve that has a term of its own is named by it, wherever it stands.
        for smooth in sorted(terms.smooths, key=lambda s: len(s.variables) + bool(s.by)):
            self._add_smooth(smooth, {term.name for term in terms.terms})

    def _add_smooth(self, smooth: Smooth, plain: set[str]) -> None:
        names = (*smooth.variables, smooth.by) if smooth.by else smooth.variables
        if len(names) > 2 or len(set(names)) < len(names) or smooth.options.keys() - {"k"}:
            raise ValueError(
                f"The term {smooth.name} is not available. Use s(x), s(x, z) or s(x, by=g), with "
                "k= for a fixed number of knots."
            )
        found = [
            self._add_main(smooth.name if len(names) == 1 else f"s({name})", (name,))
            for name in names
        ]
        if "k" in smooth.options and found[0] is not None:
            check_count(f"In {smooth.name}, k", smooth.options["k"], 2)
            self.knots[found[0]] = min(smooth.options["k"], MAX_KNOTS)
        if found[0] is not None and len(found) == 2 and found[1] is not None:
            self.names[min(found[0], found[1]), max(found[0], found[1])] = smooth.name
            self.through_plain |= {found[1]} if smooth.by in plain else set()

    def _find(self, name: str) -> int | None:
        return next((j for j, known in enumerate(self.inputs.inputs) if known.name == name), None)

    def _add_main(self, term: str, names: tuple[str, ...], as_factor: bool = False) -> int | None:
        """The input's position, or None if it is of no use."""
        known = self._find(":".join(names))
        return self._keep(term, *self._learn(names, as_factor)) if known is None else known

    def _learn(self, names: tuple[str, ...], as_factor: bool = False) -> tuple[Input, Array]:
        values = {name: self.inputs.values(self.table, name) for name in names}
        return Input.learn(values, self.trials, as_factor)

    def _keep(self, term: str, source: Input, read: Array) -> int | None:
        # A level with one row of counts still has many trials to learn from.
        if source.is_identifier and not self.is_grouped:
            self.ignored[source.name] = "an identifier"
        elif not _varies(read if self.trials is None else read[self.trials > 0]):
            self.ignored[source.name] = "constant"
        else:
            self.names[len(self.columns),] = term
            self.inputs.inputs.append(source)
            self.columns.append(read)
            return len(self.columns) - 1
        return None

    def add_pairs(self, interactions: Any) -> None:
        """Add any listed pairs, or note how many to search for."""
        if isinstance(interactions, str) and interactions == "auto":
            self.n_pairs = None if self.inputs.formula is None else 0
            return
        if isinstance(interactions, Integral):
            check_count("interactions", interactions, 0)
            if (count := min(int(interactions), comb(len(self.columns), 2))) > MAX_PAIRS:
                raise ValueError(
                    f"interactions={interactions} asks for more than the limit of {MAX_PAIRS} "
                    "pairs. Use 'auto', which also finds the small effects of many more."
                )
            self.n_pairs = count
            return
        if not isinstance(interactions, list | tuple | np.ndarray) or not all(
            isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2 for pair in interactions
        ):
            raise ValueError(
                f"interactions={interactions!r} is unknown. Use 'auto', a number of pairs, or a "
                "list such as [('age', 'sex')]."
            )
        for pair in interactions:
            found = [self._paired(key) for key in pair]
            if None in found:
                continue
            if found[0] == found[1]:
                raise ValueError(f"interactions has {pair!r}. A pair needs two different columns.")
            self.names.setdefault(key := tuple(sorted(found)), self.pair_name(key))  # type: ignore

    def _paired(self, key: Any) -> int | None:
        labels = self.table.labels
        name = (
            labels[int(key)] if isinstance(key, Integral) and 0 <= int(key) < len(labels) else key
        )
        if (position := self._find(name)) is None and name not in self.ignored:
            raise ValueError(
                f"interactions names {key!r}, which has no curve or shrunk levels in the model. "
                f"Use one of {self.inputs.names[: min(len(self.columns), 20)]}."
            )
        return position

    def pair_name(self, inputs: tuple[int, ...]) -> str:
        return ":".join(self.inputs.inputs[j].name for j in inputs)

    def start(self, data: Data) -> tuple[list[Term], Plan]:
        """Main effects, plain terms and then pairs, and what the search may add to them."""
        inputs, trials = self.inputs.inputs, data.trials

        def profile(j: int) -> Profile:
            return inputs[j].profile(data.columns[j], None if (trials == 1).all() else trials)

        found = thread_map(profile, range(len(inputs)), work=len(inputs) * len(trials))
        profiles = dict(enumerate(found))
        axes = starting_axes(profiles, trials.sum())
        axes |= {j: profiles[j].axis(k) for j, k in self.knots.items()}
        terms = [Term.main(j, axis) for j, axis in axes.items() if j not in self.through_plain]
        for j in range(len(inputs), len(data.columns)):
            terms.append(Plain.of(j, data.columns[j], trials / trials.sum()))
        pairs = [key for key in self.names if len(key) == 2]
        terms += [Term.pair(key, pair_axes(*(profiles[j] for j in key))) for key in pairs]
        curves = {j for j, profile in profiles.items() if isinstance(profile, Distribution)}
        refinable = frozenset(curves - self.knots.keys() - self.through_plain)
        return terms, Plan(profiles, refinable, self.n_pairs)

    def name_of(self, term: Term) -> str:
        key = tuple(sorted(term.inputs))
        if isinstance(term, Plain):
            return self.inputs.names[key[0]]
        if isinstance(term, Rules):
            return "rules"
        if isinstance(term, Cells | Once):
            return f"{type(term).__name__.lower()}({self.pair_name(key)})"
        return self.names.get(key) or self.pair_name(key)


def _varies(read: Array) -> bool:
    """Whether it has two values. A missing one counts, and an infinite one does not."""
    known = read[np.isfinite(read)]
    return bool(len(known) and (known.min() < known.max() or np.isnan(read).any()))
