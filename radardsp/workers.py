"""Run one function on many items, on this machine's cores or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from .cache import code_version
from .runtime import Item, Result, parallel_map

Scheduler = Any  # a distributed.Client, a cluster or a scheduler's address; None for this machine

_MOST_TASKS = 1000  # a task costs the scheduler about as much as reading a small file


def spread(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    done: Callable[[Item, Result], None],
    scheduler: Scheduler,
    package: str = "radardsp",
) -> None:
    """Call ``done(item, function(item))`` in any order and thread, with ``done`` in this process.

    ``function`` travels to each worker once, with all the data that it holds. The scheduler keeps
    it too, so the run outlives any or all of the workers. They must have our code of ``package``.
    """
    if scheduler is None or not items:
        parallel_map(lambda item: done(item, function(item)), items)
        return
    step = -(-len(items) // _MOST_TASKS)
    batches = [items[first : first + step] for first in range(0, len(items), step)]
    with connected(scheduler) as client:
        from distributed import KilledWorker, as_completed

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(_Work.arrive, _Work(function, batches, package), pure=False)
        # The key keeps the scheduler from expecting a network to take as long as a map.
        arguments = [shared] * len(batches), range(len(batches))
        futures = client.map(_Work.run, *arguments, key=package, pure=False)
        waiting = dict(zip(futures, batches, strict=True))
        try:
            for future in as_completed(futures, loop=client.loop):
                for item, result in zip(waiting.pop(future), future.result(), strict=True):
                    done(item, result)
                future.release()
        except KilledWorker as error:
            raise ChildProcessError(f"workers keep dying, perhaps of memory: {error}") from error
        except CancelledError as error:
            raise ConnectionError(f"the Dask scheduler dropped the work: {error}") from error
        finally:
            for future in (*futures, shared):
                future.release()


@contextmanager
def connected(scheduler: Scheduler) -> Iterator[Any]:
    """Yield a Dask client, or ``None`` for ``None``. A client that was passed in stays open."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not hasattr(scheduler, "scheduler_address") and ":" not in str(scheduler):
        raise ValueError(
            f"scheduler is {scheduler!r}, but must be a Dask client, a cluster, "
            "or an address such as tcp://host:8786"
        )
    with Client(scheduler, set_as_default=False) as client:
        yield client


class _Work:
    """What a worker needs. Dask would search a tuple, list or dataclass for tasks of its own."""

    def __init__(self, function: Callable[[Any], Any], batches: list[Any], package: str) -> None:
        self.function, self.batches = function, batches
        self.package, self.version = package, code_version(package)

    def arrive(self) -> "_Work":
        return self

    def run(self, batch: int) -> list[Any]:
        if code_version(self.package) != self.version:
            raise ValueError(
                f"a worker runs other code than this process; install the same {self.package} "
                "and the same versions of its libraries on both, and restart the workers"
            )
        return [self.function(item) for item in self.batches[batch]]
