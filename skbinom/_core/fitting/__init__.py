"""Unpenalised and bias-reduced fits from start to finish."""
