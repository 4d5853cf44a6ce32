"""The weak prior that keeps a fit to separated data finite."""
