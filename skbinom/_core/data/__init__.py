"""The rows of a fit, and the coordinates in which they are fitted."""
