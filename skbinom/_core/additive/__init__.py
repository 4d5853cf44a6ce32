"""Additive models: curves, shrunk levels and pairs, smoothed by marginal likelihood."""
