"""A design made ready for Newton's method: full rank, well conditioned, and with a pilot."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._typing import Array
from ..data.aliasing import Aliasing, aliasing_from_gram, aliasing_from_qr
from ..data.conditioning import centred, whitened
from ..data.design import Design
from ..data.pilot import pilot_sample
from ..optimize.newton import Stopping

# The information matrix of this many parameters takes 0.2 GB, and a fit holds several.
MAX_PARAMETERS = 5000


@dataclass
class Problem:
    """A design and its subsample, in one basis."""

    design: Design
    pilot: Design | None

    @cached_property
    def reach(self) -> Array:
        """How far a unit change in each coordinate can move the linear predictor."""
        low, high = (self.pilot or self.design).extremes
        peak = np.maximum(-low, high)
        if self.pilot is None:
            return np.where(peak > 0, peak, 1.0)
        # A column longer than its peak allows has an outlier or a level that the pilot missed.
        lengths = self.design.lengths
        return np.where(lengths > 1.01 * peak * self.design.n_rows**0.5, lengths, peak)

    @property
    def is_tiny(self) -> bool:
        return self.design.n_rows * self.design.size**2 < 500_000

    @property
    def thrift(self) -> float:
        """About how many passes for the gradient cost as much as one for the curvature."""
        design = self.design
        # Where reading the data is the cost of a pass, the curvature comes with it.
        if self.is_tiny or not design.in_memory:
            return 0.0
        return 8.0 if design.is_sparse else 1 + design.size / 12

    def strict(self, stopping: Stopping) -> Stopping:
        """A finer tolerance for a small problem, where one row can move a standard error."""
        return stopping._replace(tol=stopping.tol / 30) if self.is_tiny else stopping

    @property
    def last_step_share(self) -> float:
        """The multiple of the tolerance after which a step leaves the information out of date.

        A step's length is the worst of all coordinates, and overstates more if they are many.
        """
        return min(max(self.design.size / 12, 0.4), 4)

    def rebased(self, design: Design) -> Problem:
        """The problem of the same rows in the basis of another design."""
        return Problem(design, self.pilot and self.pilot.rebased(design.basis))


def prepare(design: Design) -> tuple[Problem, Aliasing]:
    """Drop aliased columns, and centre or whiten the rest if they need it.

    The aliasing is in the coordinates of ``design``, which is not whitened.
    """
    if design.size > MAX_PARAMETERS:
        raise ValueError(
            f"This fit needs the information matrix of {design.size:,} parameters, and the limit "
            f"is {MAX_PARAMETERS:,}. Use fewer columns, or BinomialGLMClassifier with alpha > 0, "
            "which has no such limit."
        )
    lengths, pilot = design.lengths, pilot_sample(design)
    for rows in filter(None, (pilot, design)):
        if aliasing := aliasing_from_gram(design, rows.trials_gram, lengths):
            kept = aliasing.kept
            return Problem(design.keeping(kept), pilot and pilot.keeping(kept)), aliasing

    moved = design if design.basis.centre is not None else centred(design)
    aliasing = aliasing_from_gram(moved, moved.trials_gram, lengths)
    if aliasing:
        ready = moved.keeping(aliasing.kept)
    else:
        aliasing = aliasing_from_qr(moved, lengths)
        ready = moved.keeping(aliasing.kept)
        ready = whitened(ready, lambda block: block.trials) or ready
    if moved is not design:
        aliasing = aliasing._replace(null=moved.basis.to_beta(aliasing.null))
    return Problem(design, pilot).rebased(ready), aliasing
