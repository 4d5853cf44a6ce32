"""A progress bar that only a long job shows."""

import time
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

# Seconds before a bar appears: about when a person starts to wonder whether the job is stuck.
_DELAY = 5.0


def progress(description: str, total: int | None = None, unit: str = "step") -> Any:
    """A context whose ``update()`` counts work done. The bar is erased when it ends."""
    return tqdm(desc=description, total=total, unit=unit, delay=_DELAY, leave=False)


def steps(description: str, count: int) -> Iterator[int]:
    """1, 2 and so on up to ``count``. Until they have taken long, the bar costs nothing."""
    deadline = time.monotonic() + _DELAY
    for step in range(1, count + 1):
        if time.monotonic() > deadline:
            rest = iter(range(step, count + 1))
            yield from tqdm(rest, description, initial=step - 1, unit="step", leave=False)
            return
        yield step
