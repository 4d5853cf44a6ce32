"""A design made ready for Newton's method: full rank, well conditioned, and with a pilot."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..._typing import Array
from ..data.aliasing import Aliasing, aliasing_from_gram, aliasing_from_qr
from ..data.conditioning import centred, is_well_conditioned, whitened
from ..data.design import Design
from ..data.one_hot import with_wide_factor
from ..data.pilot import pilot_sample
from ..linalg.curvature import Curvature
from ..model.family import Family
from ..model.likelihood import Likelihood

# The information matrix of this many parameters takes 0.2 GB, and a fit holds several.
MAX_PARAMETERS = 5000
# Past this many columns, more columns than rows make a fit that is both useless and slow.
MAX_SATURATED = 1000
# A Gram matrix of fewer multiplications takes no longer than the interpreter's share of a step.
_FREE_GRAM = 1_000_000
# A Gram matrix costs one more pass for each this many dense columns, or stored entries in a row.
_COLUMNS_PER_PASS, _ENTRIES_PER_PASS = 12, 2
# Below this condition number, rounding in a log determinant is under 1e-10.
_STRICT_CONDITION = 1e6


@dataclass
class Problem:
    """A design and its subsample, in one basis."""

    design: Design
    pilot: Design | None = None
    whole: Problem | None = None
    """The problem as given, if columns have been dropped or changed."""

    @cached_property
    def scale(self) -> Array:
        """How far a unit change in each coordinate can move the linear predictor."""
        low, high = (self.pilot or self.design).extremes
        peak = np.maximum(-low, high)
        if self.pilot is None:
            return np.where(peak > 0.0, peak, 1.0)
        # A column longer than its peak allows has an outlier or a level that the pilot missed.
        lengths = self.design.lengths
        return np.where(lengths > 1.01 * peak * self.design.n_rows**0.5, lengths, peak)

    @cached_property
    def curvature_cost(self) -> float:
        """About how many passes for the gradient cost as much as one for the curvature."""
        design = self.design
        # Where reading the data is the cost of a pass, the curvature comes with it.
        if not design.in_memory or design.n_rows * design.size**2 < _FREE_GRAM:
            return 0.0
        per_pass = _ENTRIES_PER_PASS if design.is_sparse else _COLUMNS_PER_PASS
        return 1 + min(design.entries_per_row / per_pass, design.size / _COLUMNS_PER_PASS)

    def rebased(self, design: Design) -> Problem:
        """The problem of the same rows in the basis of another design."""
        return Problem(design, self.pilot and self.pilot.rebased(design.basis), self.whole or self)

    def keeping(self, kept: Array) -> Problem:
        if (design := self.design.keeping(kept)) is self.design:
            return self
        return Problem(design, self.pilot and self.pilot.keeping(kept), self.whole or self)

    def conditioned(
        self, family: Family, theta: Array, information: Curvature | None, strict: bool = False
    ) -> tuple[Problem, Array]:
        """The problem and ``theta`` in a basis that suits the information there.

        That can be ill conditioned when the columns are not, if few rows carry it. The problem
        is this one itself if it needs no other basis, or if there is none. A climb that must
        see small gains in a log determinant, or that is not getting on, asks to be ``strict``.
        """
        design = self.design
        if is_well_conditioned(information) and not (
            strict and information and information.condition() > _STRICT_CONDITION
        ):
            return self, theta
        better = whitened(design, partial(Likelihood(design, family).weights, theta), information)
        if better is None:
            return self, theta
        return self.rebased(better), better.basis.from_other(design.basis, theta)


def prepare(design: Design) -> tuple[Problem, Aliasing]:
    """Drop aliased columns, and centre or whiten the rest if they need it.

    The aliasing is in the coordinates of ``design``, which is not whitened.
    """
    lengths, design = design.lengths, with_wide_factor(design)
    _check_size(design)
    problem = Problem(design, pilot_sample(design))
    for rows in filter(None, (problem.pilot, design)):
        if aliasing := aliasing_from_gram(design, rows, lengths):
            return problem.keeping(aliasing.kept), aliasing

    moved = centred(design)
    aliasing = aliasing_from_gram(moved, moved, lengths, is_centred=True)
    if aliasing:
        ready = moved.keeping(aliasing.kept)
    else:
        aliasing = aliasing_from_qr(moved, lengths)
        ready = moved.keeping(aliasing.kept)
        if ready.dense_size == ready.size or not is_well_conditioned(ready.trials_factor):
            ready = whitened(ready, lambda block: block.trials) or ready
    null = design.basis.from_other(moved.basis, aliasing.null)
    return problem.rebased(ready), aliasing._replace(null=null)


def _check_size(design: Design) -> None:
    size, dense_size = design.size, design.dense_size
    remedy = "Use fewer columns, or BinomialGLMClassifier with alpha > 0, which has no such limit."
    if dense_size > MAX_PARAMETERS or dense_size * size > 4 * MAX_PARAMETERS**2:
        besides = f", besides a factor of {size - dense_size:,} levels" * (dense_size < size)
        limit = min(MAX_PARAMETERS, 4 * MAX_PARAMETERS**2 // (size - dense_size + 1))
        raise ValueError(
            f"This fit needs the information matrix of {dense_size:,} parameters{besides}, and "
            f"the limit is {limit:,}. {remedy}"
        )
    if len(design.basis.columns) > max(design.n_rows, MAX_SATURATED):
        raise ValueError(
            f"The model has {len(design.basis.columns):,} columns for {design.n_rows:,} rows, so "
            "without a penalty it can fit any outcomes and predicts nothing; past "
            f"{MAX_SATURATED:,} columns that is refused. {remedy}"
        )
