"""How loops are compiled, and where they are kept. Importing this module imports Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# NUMBA_CACHE_DIR if it is set, and otherwise the user's cache folder. Numba's own first choice is
# the package's folder, where pip leaves the files behind to hide the next installation.
_PLACES = "UserProvidedCacheLocator,UserWideCacheLocator"


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit``, with a cache wherever one can be written outside the package."""

    def decorate(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        loop, places = numba.njit(function, nogil=True, **options), config.CACHE_LOCATOR_CLASSES
        config.CACHE_LOCATOR_CLASSES = places or _PLACES
        try:
            # With no folder to write to, each process compiles for itself.
            with suppress(RuntimeError):
                loop = numba.njit(function, nogil=True, cache=True, **options)
        finally:
            config.CACHE_LOCATOR_CLASSES = places
        return loop

    return decorate
