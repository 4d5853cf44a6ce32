"""The regularisation path."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._estimators.cv import BinomialGLMClassifierCV
from .._input.pipelines import output_names, unwrap
from ._display import DASHES, GUIDE, Display, text


class PathDisplay(Display):
    """Coefficients and cross-validated scores against the penalty.

    Parameters
    ----------
    coefficients : DataFrame
        A row for each penalty. At most 200 columns are kept: the largest at the chosen penalty.
    scores : DataFrame
        ``mean_score`` and ``std_error`` for each penalty.
    alpha : float
        The chosen penalty.
    """

    def __init__(self, coefficients: pd.DataFrame, scores: pd.DataFrame, alpha: float) -> None:
        self.coefficients, self.scores, self.alpha = coefficients, scores, alpha

    @classmethod
    def from_estimator(cls, model: Any, *, ax: Any = None) -> Self:
        """Draw the path: R's ``plot`` of a ``glmnet`` and of a ``cv.glmnet`` fit.

        Parameters
        ----------
        model : BinomialGLMClassifierCV, or a pipeline that ends in one
            Fitted.
        ax : pair of Axes, optional
            For the coefficients and the scores.

        Returns
        -------
        PathDisplay

        Examples
        --------
        >>> from skbinom import BinomialGLMClassifierCV, datasets
        >>> X, y = datasets.make_binomial(200, 4, random_state=0)
        >>> model = BinomialGLMClassifierCV(alphas=[0.1, 0.03, 0.01]).fit(X, y)
        >>> PathDisplay.from_estimator(model).coefficients.shape
        (3, 4)
        """
        steps, final = unwrap(model)
        if not isinstance(final, BinomialGLMClassifierCV):
            raise TypeError(f"{type(final).__name__} has no path. Fit a BinomialGLMClassifierCV.")
        check_is_fitted(final)
        fitted = vars(final)
        path = pd.DataFrame(fitted["coef_path_"], fitted["alphas_"], output_names(steps, final))
        results = pd.DataFrame(fitted["cv_results_"])
        scores = results[results.l1_ratio == fitted["l1_ratio_"]].set_index("alpha")
        # At the weakest penalty the largest are rare levels, which the chosen model may not have.
        sizes = np.abs(path.to_numpy())
        chosen = np.abs(fitted["alphas_"] - fitted["alpha_"]).argmin()
        largest = np.lexsort((-sizes.max(axis=0), -sizes[chosen]))[:200]
        return cls(
            path.iloc[:, largest], scores[["mean_score", "std_error"]], fitted["alpha_"]
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of axes ``ax``, or on a new figure, and return this display."""
        upper, lower = self._grid(ax, 2, 1, (6.6, 5.6))[:, 0]
        for k, (name, values) in enumerate(self.coefficients.items()):
            named = {"label": text(name), "color": f"C{k}", "linestyle": DASHES[k % len(DASHES)]}
            upper.plot(
                values, **(named if k < 8 else {"color": "0.8", "linewidth": 0.7, "zorder": 1})
            )
        upper.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
        scores = self.scores
        lower.errorbar(scores.index, scores.mean_score, scores.std_error, fmt="o", ms=3, lw=0.8)
        lower.set_xlabel(f"alpha (dashed: the chosen {self.alpha:.3g})")
        for panel, label in ((upper, "Coefficient"), (lower, "Score ± standard error")):
            panel.axvline(self.alpha, **GUIDE)
            panel.set(xscale="log", ylabel=label)
        return self
