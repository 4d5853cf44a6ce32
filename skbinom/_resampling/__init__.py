"""Folds, and rows drawn at random."""
