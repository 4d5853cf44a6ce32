"""Four small real tables, and a generator of rare, separated and grouped data."""

from ._synthetic import make_binomial
from ._tables import load_beetles, load_challenger, load_titanic, load_yanny_laurel

__all__ = ["load_beetles", "load_challenger", "load_titanic", "load_yanny_laurel", "make_binomial"]
