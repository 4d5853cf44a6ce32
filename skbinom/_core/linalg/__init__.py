"""Matrices of rows, and the factorisations of their curvature."""
