"""The search for neighbours, which is nearly all of SMOTE's work."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from .._core.threads import numerics, thread_map
from .._typing import Array

# With more columns a tree prunes nothing, and scikit-learn compares all pairs instead.
_TREE_COLUMNS = 15
# Rows for a thread to take at a time; each costs it some microseconds.
_ROWS_PER_TASK = 1000


class TreeNeighbours(NearestNeighbors):
    """Euclidean neighbours from SciPy's tree, queried on all the threads that a fit may use."""

    def fit(self, X: Array, y: Any = None) -> Self:
        if len(X) < self.n_neighbors:
            raise ValueError(
                f"SMOTE needs n_neighbors = {self.n_neighbors} rows of a class, and there are "
                f"{len(X)}. Lower its k_neighbors, or use RandomOverSampler."
            )
        self.tree_ = KDTree(X)
        return self

    def kneighbors(self, X: Array, return_distance: bool = True) -> Any:
        parts = np.array_split(X, 1 + len(X) // _ROWS_PER_TASK)
        with numerics():
            found = list(thread_map(lambda part: self.tree_.query(part, self.n_neighbors), parts))
        distances, positions = (np.vstack(each) for each in zip(*found, strict=True))
        return (distances, positions) if return_distance else positions


def use_tree(sampler: Any, X: Any) -> None:
    """Give a plain SMOTE the search above, where it would use a tree on one thread."""
    is_plain = type(sampler) is SMOTE and isinstance(sampler.k_neighbors, Integral)
    if (
        is_plain
        and sampler.k_neighbors > 0
        and not sparse.issparse(X)
        and X.shape[1] <= _TREE_COLUMNS
    ):
        # As imbalanced-learn documents, the first neighbour of a row is itself.
        sampler.k_neighbors = TreeNeighbours(n_neighbors=sampler.k_neighbors + 1)
