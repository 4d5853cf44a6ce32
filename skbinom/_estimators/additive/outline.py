"""From a table, a formula and the pairs asked for, to the terms with which a fit starts."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from ..._core.additive.axes import Distribution, Profile
from ..._core.additive.growth import Plan
from ..._core.additive.sizes import MAX_KNOTS, pair_axes, starting_axes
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
        self.profiles: list[Profile] = []
        self.names: dict[tuple[int, ...], str] = {}
        """Of each term, by its inputs in rising order."""
        self.knots: dict[int, int] = {}
        """Where the formula gives their number."""
        self.through_plain: set[int] = set()
        """Inputs of pairs whose own effect is a plain term."""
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

    def _learn(
        self, names: tuple[str, ...], as_factor: bool = False
    ) -> tuple[Input, Array, Profile]:
        values = {name: self.inputs.values(self.table, name) for name in names}
        source, read = Input.learn(values, self.trials, as_factor)
        return source, read, source.profile(read, self.trials)

    def _keep(self, term: str, source: Input, read: Array, profile: Profile) -> int | None:
        # A level with one row of counts still has many trials to learn from.
        if source.is_identifier and not self.is_grouped:
            self.ignored[source.name] = "an identifier"
        elif not profile.varies:
            self.ignored[source.name] = "constant"
        else:
            self.names[len(self.columns),] = term
            self.inputs.inputs.append(source)
            self.columns.append(read)
            self.profiles.append(profile)
            return len(self.columns) - 1
        return None

    def add_pairs(self, interactions: Any) -> int | None:
        """Add any listed pairs. Returns how many to search for; None for all that matter."""
        if isinstance(interactions, str) and interactions == "auto":
            return None if self.inputs.formula is None else 0
        if isinstance(interactions, Integral):
            check_count("interactions", interactions, 0)
            return int(interactions)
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
        return 0

    def _paired(self, key: Any) -> int | None:
        labels = self.table.labels
        name = (
            labels[int(key)] if isinstance(key, Integral) and 0 <= int(key) < len(labels) else key
        )
        if (position := self._find(name)) is None and name not in self.ignored:
            raise ValueError(
                f"interactions names {key!r}, which has no curve or shrunk levels in the model. "
                f"Use one of {self.inputs.names[: min(len(self.profiles), 20)]}."
            )
        return position

    def pair_name(self, inputs: tuple[int, ...]) -> str:
        return ":".join(self.inputs.inputs[j].name for j in inputs)

    def terms(self, plain: list[Any], shares: Array, total: float) -> list[Term]:
        """Main effects, the ``plain`` terms with these columns, and then pairs."""
        profiles = dict(enumerate(self.profiles))
        axes = starting_axes(profiles, total) | {
            j: profiles[j].axis(k) for j, k in self.knots.items()
        }
        terms = [Term.main(j, axis) for j, axis in axes.items() if j not in self.through_plain]
        terms += [Plain.of(j, x, shares) for j, x in enumerate(plain, len(profiles))]
        pairs = [key for key in self.names if len(key) == 2]
        return terms + [Term.pair(key, pair_axes(*(profiles[j] for j in key))) for key in pairs]

    def name_of(self, term: Term) -> str:
        key = tuple(sorted(term.inputs))
        if isinstance(term, Plain):
            return self.inputs.names[key[0]]
        return self.names.get(key) or self.pair_name(key)

    def plan(self, n_pairs: int | None) -> Plan:
        curves = {j for j, profile in enumerate(self.profiles) if isinstance(profile, Distribution)}
        return Plan(dict(enumerate(self.profiles)), frozenset(curves - self.knots.keys()), n_pairs)
