"""Formulas, and the terms that turn a table into model columns."""

from ._transformer import Formula

__all__ = ["Formula"]
