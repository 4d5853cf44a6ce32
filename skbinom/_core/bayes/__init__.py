"""Posteriors and their samplers."""
