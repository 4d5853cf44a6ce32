"""A progress bar that only a long job shows."""

from typing import Any

from tqdm import tqdm

# Seconds before a bar appears: about when a person starts to wonder whether the job is stuck.
_DELAY = 5.0


def progress(description: str, total: int | None = None, unit: str = "step") -> Any:
    """A context whose ``update()`` counts work done. The bar is erased when it ends."""
    return tqdm(desc=description, total=total, unit=unit, delay=_DELAY, leave=False)
