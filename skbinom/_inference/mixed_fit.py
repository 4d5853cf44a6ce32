"""A mixed model with its training data: averages over the groups, and predictions for them."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._core.linalg.matrix import Dense, Matrix
from .._core.marginal.averaging import averaged
from .._core.marginal.climb import climb
from .._core.marginal.effects import RandomEffects
from .._core.marginal.exact import same_maximum
from .._core.marginal.integral import Integral
from .._core.marginal.laplace import ExpectedLaplace, Laplace
from .._core.marginal.quadrature import Quadrature
from .._core.model.family import Binomial
from .._estimators.mixed import BinomialMixedClassifier
from .._estimators.random_terms import split
from .._estimators.training import INTERCEPT
from .._input.tables import Table, read_table
from .._report.summary import critical_value
from .._typing import Array
from .dispatch import not_the_training_data
from .estimates import Mean, row_lengths
from .marginal_fit import MarginalFit
from .preprocessing import Preprocessing, dense
from .scenarios import Scenario
from .variables import as_values

# The share of a standard error by which the parameters are moved to see the modes follow.
_DIFFERENCE = 1e-4


class MixedFit(MarginalFit):
    estimator: BinomialMixedClassifier

    mean_is_link = False
    odds_note = "conditional"

    def _likelihood(self) -> Laplace:
        self.designs = [term.design for term in self.estimator.random_terms_]
        table, rows = read_table(self.variables.preprocessing.transformed), self.variables.rows
        grouped = [design.grouped(self.record.terms, table, rows) for design in self.designs]
        if any(term.codes.min() < 0 or not np.bincount(term.codes).all() for term in grouped):
            raise not_the_training_data("its groups differ")
        self.parts = split(self.designs, grouped)
        self.effects = RandomEffects(self.parts, self.fixed.block.trials)
        fixed, method, rule = self.fixed, self.estimator.integration_, self.estimator._rule
        if rule is not None:
            self.effects = self.effects.turned(rule[1])
        kind = ExpectedLaplace if method == ExpectedLaplace.method else Laplace
        self.laplace = kind(Binomial(self.link), fixed.block, fixed.directions, self.effects)
        if rule is not None:
            # The rule before the fit's agreed with it, and is quicker. The first is too rough.
            return Integral(self.laplace, max(rule[0] - 1, 1))
        return self.laplace if isinstance(method, str) else Quadrature(self.laplace, method)

    def _is_the_height(self, found: float, stored: float) -> bool:
        is_integral = isinstance(self.likelihood, Integral)
        return same_maximum(found, stored) if is_integral else super()._is_the_height(found, stored)

    def loglik_by(self, kind: type[Laplace]) -> float:
        """The maximum of that approximation, whatever the estimator used."""
        if self.estimator.integration_ == kind.method:
            return self.estimator.loglik_
        likelihood = kind(
            self.laplace.family, self.fixed.block, self.fixed.directions, self.effects
        )
        start = self.parameters + self.region.nudge
        found = climb(likelihood, start, self.record.stopping)
        gain = found.value - self.region.value if found.converged else np.nan
        return self.estimator.loglik_ + gain

    def degrees_of_freedom(self, contrasts: Array) -> Any:
        return self.estimator.satterthwaite_.degrees_of_freedom(contrasts)

    # Averages over the groups

    def whitened(self, table: Table) -> Array:
        """The rows of ``Z``, in the layout of `RandomEffects`."""
        return self._placed(
            [design.columns(table, "ignore") for design in self.designs], table.shape[0]
        )

    def _placed(self, columns: list[Array], n_rows: int) -> Array:
        z, terms = np.empty((n_rows, self.effects.width)), iter(self.effects.terms)
        for design, own in zip(self.designs, columns, strict=True):
            for part, term in zip(design.parts, terms, strict=False):
                z[:, term.slots] = own[:, part] @ term.whitening
        return z

    @cached_property
    def _random_columns(self) -> Preprocessing:
        source, names = self.variables.preprocessing, [""] * self.effects.width
        return Preprocessing(
            source.steps, source.X, lambda X: Dense(self.whitened(read_table(X))), names
        )

    def _spread(self, z: Array) -> tuple[Array, Array]:
        """The standard deviation of ``z' Lambda u`` by row, and its derivatives in ``theta``."""
        a, (first, second) = z @ self.effects.factor(self.extra), np.nonzero(self.effects.free)
        sd = row_lengths(a)
        return sd, z[:, first] * a[:, second] / np.where(sd > 0, sd, 1.0)[:, None]

    def mean(self, eta: Array, scenario: Scenario) -> Mean:
        rows, columns = scenario.population.rows, self._random_columns
        if scenario.setting and any(design.slopes is not None for design in self.designs):
            setting = scenario.setting.items()
            values = {name: np.broadcast_to(as_values(x), len(rows)) for name, x in setting}
            every = np.arange(self.effects.width) + 1
            z = dense(columns.changed(rows, self.variables.changes(values), every))
        else:
            z = self.effects.z[np.searchsorted(self.variables.rows, rows)]
        sd, by_theta = self._spread(z)
        found = averaged(self.link, np.broadcast_to(eta, sd.shape), sd)
        return Mean(found.p, found.slope, found.sd_slope[:, None] * by_theta)

    # Predictions

    @cached_property
    def _modes(self) -> tuple[Any, Array, Array]:
        """The factor at the mode, ``Lambda u``, and how the parameters' errors move that."""
        laplace = copy(self.laplace)

        def modes(parameters: Array) -> tuple[Any, Array]:
            laplace.conditional(parameters)
            given, transposed = laplace.conditional(parameters), np.empty(self.effects.size)
            assert given is not None
            factor = self.effects.factor(parameters[self.fixed.size :])
            for term in self.effects.terms:
                block = factor[term.slots, term.slots]
                transposed[term.effects] = (term.by_group(given.u) @ block.T).ravel()
            return given.mode.factor, transposed

        factor, centre = modes(self.parameters)
        moved = [modes(self.parameters + _DIFFERENCE * step)[1] for step in self.parameter_root.T]
        return factor, centre, (np.transpose(moved) - centre[:, None]) / _DIFFERENCE

    def _known(self, table: Table) -> tuple[Array, Array]:
        """The effect that each entry of `whitened` multiplies, and whether its group is known."""
        columns, terms = (
            np.empty((table.shape[0], self.effects.width), int),
            iter(self.effects.terms),
        )
        is_known = np.empty(columns.shape, dtype=bool)
        for design in self.designs:
            groups = design.groups(self.record.terms, table)
            for _, term in zip(design.parts, terms, strict=False):
                columns[:, term.slots] = term.by_group(np.arange(self.effects.size))[groups]
                is_known[:, term.slots] = groups[:, None] >= 0
        return columns, is_known

    def predictions(self, x: Matrix, table: Table, level: float) -> pd.DataFrame:
        """For rows with the fixed columns ``x``, in groups that are known or new."""
        z, (columns, is_known) = self.whitened(table), self._known(table)
        if not is_known.any():
            return self.probability_table(x, z, level)

        def rows_of(entries: Array) -> sparse.csr_array:
            at = np.nonzero(is_known)[0], columns[is_known]
            return sparse.csr_array((entries[is_known], at), (len(z), self.effects.size))

        factor, modes, moves = self._modes
        known, own = rows_of(z), factor.variances(rows_of(z @ self.effects.factor(self.extra)))
        return self.probability_table(x, z * ~is_known, level, known @ modes, known @ moves, own)

    def probability_table(
        self, x: Matrix, z: Array, level: float, modes: Any = 0.0, moves: Any = 0.0, own: Any = 0.0
    ) -> pd.DataFrame:
        """Wald intervals for ``eta``, put through the average over the new groups' columns ``z``.

        Known groups add their ``modes``, which have their ``own`` variance and move with the
        parameters (Booth and Hobert 1998).
        """
        eta = x.times(self.for_new_rows(self.beta)) + modes
        errors = x.times(self.for_new_rows(self.root[: len(self.beta)])) + moves
        sd, by_theta = self._spread(z)
        found, linear_error = averaged(self.link, eta, sd), np.sqrt(np.vecdot(errors, errors) + own)
        # A change in the spread counts as the change in eta that does as much.
        exchange = np.nan_to_num(found.sd_slope / found.slope)[:, None]
        errors = errors + exchange * by_theta @ self.root[len(self.beta) :]
        error = np.sqrt(np.vecdot(errors, errors) + own)
        df = np.where(own > 0, np.inf, self.degrees_of_freedom(x.toarray()))
        margin = critical_value(level, df) * error
        table = {
            "estimate": found.p,
            "std_error": found.slope * error,
            "conf_low": averaged(self.link, eta - margin, sd).p,
            "conf_high": averaged(self.link, eta + margin, sd).p,
            "linear_predictor": eta,
            "linear_std_error": linear_error,
        }
        return pd.DataFrame(table, copy=False)

    def random_columns_among(self, x: Array) -> Array:
        """`whitened` for rows of which only the fixed columns, after the ones, are known."""
        names = self.variables.preprocessing.names
        position = {name: j for j, name in enumerate([INTERCEPT, *names])}
        for design in self.designs:
            if absent := [effect for effect in design.effects if effect not in position]:
                raise ValueError(
                    f"The random effect {absent[0]} is not among the fixed ones, so the curve "
                    "depends on it. Add it to the fixed effects, or draw predict() of some rows."
                )
        return self._placed([x[:, [position[e] for e in d.effects]] for d in self.designs], len(x))
