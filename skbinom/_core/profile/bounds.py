"""Profile-likelihood bounds and likelihood-ratio statistics for single contrasts.

They are solved together, by the quickest method that suits the objective. What one method does
not settle goes on to the next, and lastly is traced outwards from the estimate.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ..._typing import Array
from ..linalg.curvature import Cholesky
from ..progress import progress
from . import quadratics
from .batch import Batch
from .boundary import along_the_barrier
from .branches import on_highest_branch
from .peak import Peak, RegressionPeak
from .trace import Trace
from .venzon import Targets, settle, step

# Up to this many parameters, a matrix for each point costs less than the further
# steps that secant updates need.
_FEW_PARAMETERS = 20
# Steps with the information either shrink quickly or are too poor to show when they are done.
_INFORMATION_STEPS, _MAX_STEPS = 5, 30
# A point that settles on a saddle this often is left to be traced.
_SADDLES = 2
# The points that are solved together hold at most this many matrix entries (32 MB) and values of
# eta (three times 48 MB), though always enough points for a matrix product to pay.
_MAX_ENTRIES, _MAX_ETAS, _LEAST_GROUP = 4_000_000, 6_000_000, 4
# The cubic term corrects a start only if it moves it by less than this share of its distance.
_TRUSTED_CORRECTION = 0.3
# A smaller gradient at the top shows that the top is not on the edge of the link's domain.
_LEVEL_GRADIENT = 1e-6


class Profile(NamedTuple):
    low: Array
    high: Array
    statistic: Array
    """Twice the fall in the objective when the contrast is held at its null value."""


def profile(peak: Peak, contrasts: Array, nulls: Array | None, fall: float | None) -> Profile:
    """For each contrast: given ``nulls``, its test; given a ``fall``, the bounds at that depth."""
    at_top, slopes = peak.localize(contrasts)
    errors = np.linalg.norm(slopes, axis=1)
    count, units = len(errors), slopes / errors[:, None]
    # Three targets for each contrast: the null at a known distance, and the two bounds.
    distances = np.full(3 * count, np.nan)
    distances[:count] = np.nan if nulls is None else (nulls - at_top) / errors
    targets = Targets(np.concatenate([units, -units, units]), distances, fall or 0.0)
    wanted = np.arange(count * (nulls is None), count * (1 if fall is None else 3))
    answers, group = np.full(3 * count, np.nan), _group_size(peak)

    with (
        progress("Profiling", len(wanted), "point") if len(wanted) > group else nullcontext() as bar
    ):
        for start in range(0, len(wanted), group):
            todo = some = wanted[start : start + group]
            for method in _methods(peak):
                answers[todo] = method(targets.take(todo))
                if not (todo := todo[np.isnan(answers[todo])]).size:
                    break
            for k in todo:
                if nulls is not None and k < count:
                    answers[k] = peak.top.value - peak.constrained(contrasts[[k]], nulls[k]).value
                else:
                    answers[k] = Trace(peak, targets.directions[k]).crossing(targets.fall)
            if bar:
                bar.update(len(some))
    falls, down, up = answers.reshape(3, count)
    return Profile(at_top - down * errors, at_top + up * errors, np.maximum(2 * falls, 0.0))


def _group_size(peak: Peak) -> int:
    if peak.rows is None:
        return _LEAST_GROUP
    design = peak.rows.design
    return max(min(_MAX_ENTRIES // design.size**2, _MAX_ETAS // design.n_rows), _LEAST_GROUP)


def _methods(peak: Peak) -> Iterator[Callable[[Targets], Array]]:
    """In the order in which to try them. Each gives NaN for what it does not settle."""
    if not isinstance(peak, RegressionPeak):
        yield partial(_by_secants, peak)
    elif peak.rugged:
        yield partial(on_highest_branch, peak)
    else:
        is_bounded = not peak.family.link.unbounded
        # The penalty needs the information in any case.
        has_matrices = peak.jeffreys or len(peak.theta) <= _FEW_PARAMETERS
        if not is_bounded or np.abs(peak.top.gradient).max() < _LEVEL_GRADIENT:
            if has_matrices and peak.rows.axes is None:
                yield partial(_by_matrices, peak)
            yield partial(_by_secants, peak)
        if is_bounded:
            yield partial(along_the_barrier, peak)


def _by_matrices(peak: RegressionPeak, targets: Targets) -> Array:
    if (curvature := Cholesky.of(peak.top.curvature)) is None:
        return np.full(len(targets.distances), np.nan)
    batch, inverse = peak.batch(len(targets.distances)), curvature.inverse()
    points, effects = _cubic_starts(batch, peak.top.curvature, inverse, targets)
    models, max_steps = quadratics.exact(batch), _MAX_STEPS
    if peak.jeffreys:
        models, max_steps = quadratics.from_information(batch, peak.top), _INFORMATION_STEPS
    return settle(models, targets, points, peak.top.value, max_steps, effects)


def _by_secants(peak: Peak, targets: Targets) -> Array:
    count = len(targets.distances)
    if (curvature := Cholesky.of(peak.top.curvature)) is None:
        return np.full(count, np.nan)
    inverse = curvature.inverse()
    answers, points = _settled(peak, inverse, targets, _quadratic_starts(targets, inverse))
    settled = np.flatnonzero(np.isfinite(answers))
    starts = [peak.rivals(points[k]) for k in settled]
    if (owners := settled.repeat([len(start) for start in starts])).size:
        rivals, origins = targets.take(owners), np.concatenate(starts)
        others = _settled(peak, inverse, rivals, origins.copy())[0]
        if (lost := np.flatnonzero(np.isnan(others))).size:
            # Secant steps know only the curvature at the top, so a climb goes first.
            tops = [peak.climb(origins[k], null_space(rivals.directions[[k]])).theta for k in lost]
            others[lost] = _settled(peak, inverse, rivals.take(lost), np.array(tops))[0]
        # A higher branch has a further bound, and a smaller fall at a null value.
        signs = np.where(targets.is_bound, 1.0, -1.0)
        answers *= signs
        np.fmax.at(answers, owners, others * signs[owners])
        answers *= signs
    return answers


def _settled(peak: Peak, inverse: Array, targets: Targets, points: Array) -> tuple[Array, Array]:
    """The answers that are reached from some points, and where they are."""
    answers, todo = np.empty(len(points)), np.arange(len(points))
    for _ in range(_SADDLES):
        models = quadratics.Secants(peak.evaluator(len(todo)), peak.top, inverse, len(todo))
        some = points[todo]
        answers[todo] = settle(models, targets.take(todo), some, peak.top.value, _MAX_STEPS)
        points[todo] = some
        moved = [peak.off_saddle(point) if np.isfinite(point).all() else None for point in some]
        if not (todo := todo[[point is not None for point in moved]]).size:
            break
        points[todo], answers[todo] = [point for point in moved if point is not None], np.nan
    return answers, points


def _quadratic_starts(targets: Targets, inverse: Array) -> Array:
    """The answers' points if the objective were the quadratic at its top."""
    outwards = targets.directions @ inverse
    variances = np.vecdot(outwards, targets.directions)
    distances = np.where(targets.is_bound, np.sqrt(2 * targets.fall * variances), targets.distances)
    return outwards * (distances / variances)[:, None]


def _cubic_starts(
    batch: Batch, curvature: Array, inverse: Array, targets: Targets
) -> tuple[Array, Array]:
    """The same after a step on the series' cubic term, which needs no exponential; and its effects.

    With ample data, one evaluation of the objective then settles most targets.
    """
    points = _quadratic_starts(targets, inverse)
    cubic, pulls = batch.cubic_gradients(points), points @ curvature
    falls, gradients = np.vecdot(points, pulls / 2 - cubic / 3), cubic - pulls
    solved = quadratics.side_by_side(gradients, targets.directions) @ inverse
    steps, effects, _ = step(targets, points, falls, gradients, solved)
    trusted = np.vecdot(steps, steps) < _TRUSTED_CORRECTION**2 * np.vecdot(points, points)
    points[trusted] += steps[trusted]
    return points, np.where(trusted, effects, 0.0)
