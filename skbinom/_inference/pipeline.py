"""Moved."""

from .._input.pipelines import output_names

__all__ = ["output_names"]
