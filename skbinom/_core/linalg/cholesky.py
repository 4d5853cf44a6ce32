from .curvature import Cholesky

__all__ = ["Cholesky"]
