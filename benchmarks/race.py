"""Timing skbinom beside its peers, in interleaved runs."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController


@dataclass
class Race:
    """One job done by skbinom and by each peer. Each callable returns comparable numbers."""

    name: str
    ours: Callable
    peers: dict[str, Callable]
    target: float
    """The ratio of the fastest peer's time to ours that we aim for."""
    exact: Callable | None = None
    """The true answer; by default, errors are measured from ours."""
    rough: dict[str, Callable] = field(default_factory=dict)
    """Peers at tolerances that stop short of the answer. They are shown, but do not count."""
    data_bytes: int | None = None
    """The size of X, if our peak allocation is to be reported as a share of it."""
    once: bool = False
    """Whether each entry is long and manages its own threads, and so runs only once."""


class Timed(NamedTuple):
    """The result of a peer that times itself, so that its start-up does not count."""

    seconds: float
    result: object


@dataclass
class Entry:
    name: str
    call: Callable
    threads: int | None = None
    best: float = np.inf
    result: object = None

    def run(self, controller, at_least=0.0):
        """Time calls for ``at_least`` seconds, keeping the quickest."""
        with controller.limit(limits=self.threads):
            end = time.perf_counter() + at_least
            while True:
                start = time.perf_counter()
                self.result = self.call()
                seconds = time.perf_counter() - start
                if isinstance(self.result, Timed):
                    seconds, self.result = self.result
                self.best = min(self.best, seconds)
                if time.perf_counter() >= end:
                    return


def error(result, exact):
    """The largest difference, relative to the largest entry of the answer."""
    result, exact = np.ravel(result).astype(float), np.ravel(exact).astype(float)
    return np.abs(result - exact).max() / np.abs(exact).max()


def peak_allocation(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run(race, rounds):
    """Print the race, and return its line of the summary."""
    controller = ThreadpoolController()
    ours = Entry("skbinom", race.ours)
    # Each peer runs on all threads and on one, and is credited with the better time.
    others = [
        Entry(n, c, t)
        for n, c in (race.peers | race.rough).items()
        for t in (None, 1)[: 1 if race.once else 2]
    ]
    entries = [ours, *others]
    for round_number in range(1 if race.once else rounds):
        for entry in entries:
            leader = min(other.best for other in others if other.name in race.peers)
            best = min(other.best for other in entries if other.name == entry.name)
            # A slow peer that is far behind will not win on another try.
            if entry is not ours and max(1.5 * leader, 0.25) < best < np.inf:
                continue
            if round_number > 1 and min(1.5, max(1.5 * best, 0.1)) < entry.best:
                continue
            # The threads of OpenBLAS and OpenMP spin for a while after the previous call.
            time.sleep(0.06 if rounds > 2 else 0.02)
            entry.run(controller, 0.06 if rounds > 2 else 0.02)

    exact = ours.result if race.exact is None else race.exact()
    shown = {"skbinom": ours}
    for entry in sorted(others, key=lambda entry: entry.best):
        shown.setdefault(entry.name, entry)
    print(f"\n{race.name}")
    for name, entry in shown.items():
        note = "  (does not count)" if name in race.rough else ""
        accuracy = (
            ""
            if exact is None or entry.result is None
            else f"  error {error(entry.result, exact):7.0e}"
        )
        print(f"  {name:<36}{entry.best * 1e3:>11.3f} ms{accuracy}{note}", flush=True)
    fastest = next(entry for name, entry in shown.items() if name in race.peers)
    line = {
        "work": race.name,
        "skbinom ms": f"{ours.best * 1e3:.3g}" if ours.best < 0.1 else f"{ours.best * 1e3:.0f}",
        "fastest peer": fastest.name,
        "ratio": f"{fastest.best / ours.best:.1f}",
        "aim": f"{race.target:g}" + (" (short)" if fastest.best < race.target * ours.best else ""),
        "memory / X": "",
    }
    if race.data_bytes:
        line["memory / X"] = f"{peak_allocation(race.ours) / race.data_bytes:.2f}"
    return line
