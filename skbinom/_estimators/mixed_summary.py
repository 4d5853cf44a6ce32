"""The summary of a mixed model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._report.summary import Summary, wald_table
from .._typing import Array
from .random_terms import FittedTerm

if TYPE_CHECKING:
    from .mixed import BinomialMixedClassifier


def correlations(covariance: Array) -> Array:
    """NaN beside a variance of zero."""
    sds = np.sqrt(covariance.diagonal())
    with np.errstate(invalid="ignore"):
        return np.clip(covariance / sds / sds[:, None], -1, 1)


def random_table(terms: Sequence[FittedTerm]) -> pd.DataFrame:
    """A row for each effect, with its correlations with the term's earlier ones: ``VarCorr``."""
    rows = {}
    for term in terms:
        design, covariance = term.design, term.covariance
        for j, effect in enumerate(design.effects):
            earlier = correlations(covariance)[j, : j * design.correlated]
            row = {"groups": len(design.grouping), "sd": np.sqrt(covariance[j, j])}
            names = (f"correlation with {other}" for other in design.effects)
            rows[design.name, effect] = row | dict(zip(names, earlier, strict=False))
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows))


def random_lines(model: BinomialMixedClassifier) -> list[str]:
    """The intraclass correlation, and how the effects were integrated out."""
    if not model.random_terms_:
        return ["The model has no random term."]
    lines = [f"Intraclass correlation, on the latent scale: {model.icc_:.3g}"]
    if model.integration_ == "limit":
        return ["The variance has no finite estimate, and nor have the coefficients."]
    if isinstance(model.integration_, str):
        detail = " with the expected information" * (model.integration_ != "laplace")
        lines.append(f"Integrated by Laplace's approximation{detail}.")
        if not np.isnan(model.laplace_error_):
            lines[-1] += f" It moves estimates by about {model.laplace_error_:.2g} standard errors."
    else:
        points = (
            f"up to {model.integration_} points an effect"
            if model._rule
            else f"{model.integration_} points"
        )
        lines.append(f"Integrated by adaptive quadrature with {points}.")
    if model.singular_:
        lines.append("The fit is singular: a variance is 0, or effects are perfectly correlated.")
    return lines[np.isnan(model.icc_).item() :]


def summarize(
    model: BinomialMixedClassifier, names: list[str], level: float, closing: list[str]
) -> Summary:
    record, estimate = model.record_, model._parameters()
    df = model.satterthwaite_.degrees_of_freedom(np.eye(record.terms.width + 1)[-len(names) :])
    lines = random_lines(model)
    if record.limits is None:
        lines.append(f"Wald t tests and {100 * level:g}% intervals, with Satterthwaite's df.")
    else:
        estimate = np.where(record.limits == 0, estimate, np.copysign(np.inf, estimate))
    table = wald_table(estimate, model.std_errors_, names, level, df[: len(names)])
    table.insert(3, "df", np.where(np.isnan(model.std_errors_), np.nan, df[: len(names)]))
    terms = model.random_terms_
    sections = [("Random effects", random_table(terms))] if terms else []
    return Summary(record.title, table, lines + closing, sections)
