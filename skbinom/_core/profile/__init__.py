"""Profiles, constrained maxima and the search among several maxima."""
