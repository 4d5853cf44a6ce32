"""Families, and the objectives that they give."""
