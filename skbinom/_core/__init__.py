"""The numerics. They know NumPy and SciPy, and neither scikit-learn nor pandas."""
