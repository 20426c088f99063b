"""Time two implementations of one job against each other."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Ratio:
    """``target`` is the least speed-up wanted; ``floor_seconds``, the FFTs or arithmetic alone."""

    job: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    target: float
    floor_seconds: float | None = None

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.ours_seconds


def interleaved(*jobs: Callable[[], object], rounds: int = 7, calls: int = 1) -> list[float]:
    """Return each job's median seconds a call, after one call to warm it.

    The jobs take turns, so that a slow spell of the machine falls on all of them alike.
    """
    seconds: list[list[float]] = [[] for _ in jobs]
    for job in jobs:
        job()
    for _ in range(rounds):
        for job, times in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            times.append((time.perf_counter() - start) / calls)
    return [median(times) for times in seconds]
