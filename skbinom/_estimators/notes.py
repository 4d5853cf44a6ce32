"""The lines under the coefficient table of a likelihood fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._report.summary import listed
from ..links import Link

if TYPE_CHECKING:
    from .frequentist import FrequentistClassifier


def standardisation_advice(link: Link) -> str:
    """For a log or identity link that fails: another way to what it is chosen for."""
    if link.unbounded:
        return ""
    effect, scale = ("ratios", "scale='ratio'") if link.name == "log" else ("differences", "")
    return (
        f" To get risk {effect} by standardisation, fit the logit link and call "
        f"skbinom.analyze(model, X, y).risks(variable) or .marginal_effects({scale})."
    )


def statistics(model: FrequentistClassifier) -> list[str]:
    """Deviances, criteria and the dispersion, where they mean something."""
    record = model.record_
    if record.is_sandwich or record.resampled:
        return []
    lines = [
        f"Null deviance: {model.null_deviance_:.3f} on {model.df_null_:.10g} degrees of freedom",
        f"Residual deviance: {model.deviance_:.3f} on {model.df_resid_:.10g} degrees of freedom",
    ]
    if not np.isnan(model.aic_):
        lines.append(f"AIC: {model.aic_:.3f}  BIC: {model.bic_:.3f}")
    if record.quasi or model.dispersion_ != 1:
        source = "Pearson's estimate" if record.quasi else "as given"
        lines.append(f"Dispersion: {model.dispersion_:.5g} ({source}); there is no AIC or BIC.")
    return lines


def wald_note(model: FrequentistClassifier, level: float) -> list[str]:
    """Which tests and intervals the table holds."""
    record = model.record_
    if np.isnan(model.std_errors_).all():
        return []
    note = f"Wald {'z' if record.wald_df == np.inf else 't'} tests and {100 * level:g}% intervals."
    if record.method in ("jeffreys", "prior") and record.link.unbounded and not record.is_sandwich:
        note += " In small samples, prefer the profile intervals of skbinom.analyze."
    return [note]


def notes(model: FrequentistClassifier, names: Sequence[str]) -> list[str]:
    """What a reader must know of the fit. ``names`` are the intercept's, if any, and columns'."""
    record, lines = model.record_, []
    columns = np.array(names[record.intercept :], dtype=object)
    if model.aliased_.any():
        lines.append(
            f"Aliased with earlier columns, so set to 0: {listed(columns[model.aliased_])}"
        )
    if record.offset is not None:
        lines.append(f"Offset, with its coefficient fixed at 1: {columns[record.offset]}")
    if model.separated_:
        shown = "its limit" if record.method == "limit" else "a bias-reduced fit"
        if record.method == "prior":
            shown = "the mode under a weak Cauchy prior, on which any errors and tests also rest"
        elif record.method in ("penalized", "bounded"):
            shown = "finite under a weak prior on the free slopes"
        lines.append(
            f"The data are separated, so no maximum likelihood estimate exists; this is {shown}."
            + standardisation_advice(record.link)
        )
    if model.on_boundary_:
        lines.append(
            "A fitted probability is 0 or 1. Standard errors do not hold on that edge."
            + standardisation_advice(record.link) * (not model.separated_)
        )
    if record.method == "bounded":
        lines.append(
            "A bound is reached, where estimates are not normal, so there are no standard errors, "
            "tests, AIC or BIC. skbinom.bootstrap shows their spread."
        )
    elif record.shrunk:
        lines.append(
            "The penalty biases the estimates towards 0, so there are no standard errors, "
            "tests, AIC or BIC."
        )
    if record.caution:
        lines.append(record.caution)
    lines += record.weight_notes
    if record.is_sandwich:
        lines.append(
            f"{'Class' if record.class_weights else 'Such'} weights add no information, so any "
            "standard errors are sandwich estimates, and deviances, AIC and BIC are withheld."
        )
    if record.resampled:
        lines.append("Resampled rows are not data: get standard errors from skbinom.bootstrap.")
    if not model.converged_:
        lines.append("The fit did not converge.")
    return lines
