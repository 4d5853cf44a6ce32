"""The search for the best penalty: paths, their scores on every fold, and going further."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._core.optimize.newton import Stopping
from .._core.penalized.elastic_net import ElasticNet
from .._core.penalized.path import LEAST_L1_RATIO
from .._core.threads import thread_map
from .._typing import Array
from .paths import FoldScorer, Path, whole_path

# A grid goes further by a factor of ten at a time, and at most this often: held-out rows that are
# separated would draw it on for ever.
_MOST_EXTENSIONS = 4
# It stops sooner once an extension has gained less than this share of a standard error.
_NEGLIGIBLE = 1e-3
# A step's work, in passes over the rows' entries and their link, which decides on threads.
_PASSES, _LINK_ENTRIES = 4, 12


class ScoredPaths(NamedTuple):
    paths: list[Path]
    """One for each ``l1_ratio``, all of the same length."""
    scores: Array
    """By path, fold and penalty."""
    converged: bool

    def then(self, other: ScoredPaths) -> ScoredPaths:
        """These paths followed by those of smaller penalties."""
        paths = [first.then(second) for first, second in zip(self.paths, other.paths, strict=True)]
        scores = np.concatenate([self.scores, other.scores], axis=2)
        return ScoredPaths(paths, scores, self.converged and other.converged)

    def means_and_errors(self) -> tuple[Array, Array]:
        """Over the folds that have a score at every penalty."""
        usable = self.scores[:, np.isfinite(self.scores).all(axis=(0, 2))]
        if not (count := usable.shape[1]):
            raise ValueError("No fold could be scored. Use fewer folds, or scoring='deviance'.")
        return usable.mean(axis=1), usable.std(axis=1) / np.sqrt(max(count - 1, 1))

    def choice(self, rule: str) -> tuple[int, int]:
        """The chosen path and penalty."""
        means, errors = self.means_and_errors()
        i, k = np.unravel_index(np.argmax(means), means.shape)
        if rule == "1se":
            k = np.argmax(means[i] >= means[i, k] - errors[i, k])
        return int(i), int(k)

    def table(self) -> dict[str, Array]:
        paths, (means, errors) = self.paths, self.means_and_errors()
        return {
            "l1_ratio": np.repeat([path.l1_ratio for path in paths], means.shape[1]),
            "alpha": np.concatenate([path.alphas for path in paths]),
            "mean_score": means.ravel(),
            "std_error": errors.ravel(),
            "n_nonzero": np.concatenate([np.count_nonzero(p.betas[:, 1:], axis=1) for p in paths]),
        }


@dataclass(frozen=True)
class PathSearch:
    """Scores grids of penalties on the same rows and folds."""

    net: ElasticNet
    scoring: FoldScorer
    folds: list[tuple[Array, Array]]
    stopping: Stopping
    n_jobs: int | None
    bar: Any
    """Counts the fits."""

    def over(self, grids: dict[float, Array], may_extend: bool) -> ScoredPaths:
        """The scores of a grid for each ``l1_ratio``, extended while the best is at an end."""
        found = self._scored([(ratio, alphas, None) for ratio, alphas in grids.items()])
        for _ in range(_MOST_EXTENSIONS if may_extend and found.scores.shape[2] > 1 else 0):
            (i, k), (means, errors) = found.choice("best"), found.means_and_errors()
            steps = zip(found.paths, _further(found.paths), strict=True)
            if k == means.shape[1] - 1:
                below = [(p.l1_ratio, p.alphas[-1] / step, p.betas[-1:]) for p, step in steps]
                found = found.then(self._scored(below))
            elif k == 0 and found.paths[i].l1_ratio < LEAST_L1_RATIO:
                above = [(p.l1_ratio, p.alphas[0] * step[::-1], None) for p, step in steps]
                found = self._scored(above).then(found)
            else:
                break
            if found.means_and_errors()[0].max() - means[i, k] <= _NEGLIGIBLE * errors[i, k]:
                break
        return found

    def _scored(self, grids: Sequence[tuple[float, Array, Array | None]]) -> ScoredPaths:
        """Each grid is an ``l1_ratio``, penalties, and any row of coefficients to start from."""
        bar, design, count = self.bar, self.net.design, sum(len(grid[1]) for grid in grids)
        bar.total = (bar.total or 0) + count * (1 + len(self.folds))
        training = self.scoring.training
        paths = [
            whole_path(self.net, training, ratio, alphas, self.stopping, warm, bar.update)
            for ratio, alphas, warm in grids
        ]
        if self.n_jobs is None:
            work = _PASSES * design.n_rows * (design.entries_per_row + _LINK_ENTRIES)
            score = partial(self.scoring.on, paths, bar.update)
            results = list(thread_map(score, self.folds, work))
        else:
            jobs = (delayed(self.scoring.on)(paths, None, fold) for fold in self.folds)
            results = []
            for result in Parallel(n_jobs=self.n_jobs, return_as="generator")(jobs):
                results.append(result)
                bar.update(count)
        converged = all(path.converged for path in paths) and all(ok for _, ok in results)
        return ScoredPaths(paths, np.stack([scores for scores, _ in results], axis=1), converged)


def _further(paths: list[Path]) -> list[Array]:
    """For each path, powers of its grid's ratio: as many as take every path a factor of ten on."""
    ratios = [path.alphas[0] / path.alphas[1] for path in paths]
    powers = np.arange(1, np.ceil(1 / np.log10(min(ratios))) + 1)
    return [ratio**powers for ratio in ratios]
