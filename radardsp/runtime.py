"""How kernels are compiled and run: serial, GIL-free numba code under one pool of threads.

numba's own parallel layers abort after a fork or when entered from two threads, so none is used.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

# Everything that lets loops vectorise, but not "nnan" or "ninf": a NaN must stay visible.
FASTMATH = {"arcp", "contract", "nsz", "reassoc"}

_worker = threading.local()


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the machine code on disk if there is a writable place."""
    compiled = numba.njit(function, nogil=True, fastmath=FASTMATH, error_model="numpy", **options)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


@cache
def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a C function now, cached like a kernel. It lives as long as the process."""
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(function)
    except RuntimeError:
        return numba.cfunc(signature, error_model="numpy")(function)


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over all cores, in order. Inside a worker it is a plain loop, so calls may nest."""
    items = list(items)
    if len(items) < 2 or cores() == 1 or getattr(_worker, "active", False):
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a user's fork."""
    return ThreadPoolExecutor(cores(), initializer=setattr, initargs=(_worker, "active", True))
