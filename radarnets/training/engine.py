"""Train many networks on one copy of the data, as many at a time as suits the device."""

import threading
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from radardsp.cache import Cache
from radardsp.runtime import cores
from radardsp.terminal import progress_bar
from radardsp.workers import Scheduler, spread

from .augmentation import layout
from .programs import Programs, Run
from .recipes import Recipe

# Each call pays once for its working memory, so calls are long, but not too long to interrupt.
_MOST_STEPS_PER_CALL, _SECONDS_PER_CALL = 96, 15.0
_MEMORY_SHARE = 0.6


class Job(NamedTuple):
    """One network to train: one view of one fold."""

    fold: int
    view: int
    view_name: str
    samples: np.ndarray


class Trained(NamedTuple):
    variables: Any
    loss: np.ndarray  # the mean of each epoch


class DivergedError(ValueError):
    """Training left nothing to use."""


def train(
    programs: Programs,
    recipe: Recipe,
    images: np.ndarray,
    labels: np.ndarray,
    jobs: Sequence[Job],
    finish: Callable[[Job, Trained], Any],
    *,
    seed: int,
    strict: bool = True,
    kept: Cache | None = None,
    scheduler: Scheduler = None,
    folds_at_once: int | None = None,
    progress: bool = False,
) -> list[Any]:
    """Train each job on ``images`` (sample, view, y, x, channel) and return ``finish`` of each.

    Only what ``finish`` returns is held, so memory does not grow with the number of jobs. That goes
    into ``kept`` at once, and jobs found there are not trained again. A loss that is not finite is
    an error if ``strict``, and otherwise left to ``finish``.
    """
    if folds_at_once is not None and folds_at_once < 1:
        raise ValueError(f"folds_at_once is {folds_at_once}, but must be at least 1")
    outcomes: list[Any] = [kept and kept.get(job) for job in jobs]
    missing = [number for number, outcome in enumerate(outcomes) if outcome is None]
    if not missing:
        return outcomes
    if scheduler is not None:  # the workers' devices are not known here
        folds_at_once = folds_at_once or 1
    trainer = _Trainer(programs, recipe, images, labels, jobs, finish, seed, strict, folds_at_once)
    steps = {number: int(trainer.run(jobs[number]).steps) for number in missing}

    def groups(width: int) -> list[list[int]]:
        return [missing[first : first + width] for first in range(0, len(missing), width)]

    def done(group: list[int], finished: list[Any]) -> None:
        for number, outcome in zip(group, finished, strict=True):
            outcomes[number] = outcome
            if kept:
                kept.put(jobs[number], outcome)
            if scheduler is not None:
                show(steps[number])

    task = f"Training {type(programs.module).__name__}"
    if len(missing) < len(jobs):
        task += f" ({len(jobs) - len(missing)} of {len(jobs)} kept)"
    with progress_bar(task, sum(steps.values()), show=progress) as show:
        if scheduler is not None:
            spread(trainer, groups(folds_at_once or 1), done, scheduler, "radarnets")
            return outcomes
        compiled, stop = trainer.compiled(), threading.Event()

        def report(taken: int) -> None:
            if stop.is_set():
                raise CancelledError
            show(taken)

        with ThreadPoolExecutor(compiled.threads) as pool:
            try:
                list(pool.map(lambda g: done(g, trainer(g, report)), groups(compiled.width)))
            finally:
                stop.set()
    return outcomes


class _Compiled(NamedTuple):
    start: Any
    advance: Any
    data: Any  # images and labels, on every device
    width: int  # of the fold axis
    threads: int  # how many programs to run side by side


@dataclass(eq=False)
class _Trainer:
    """Trains groups of jobs. It compiles once in each process, this one or a Dask worker."""

    programs: Programs
    recipe: Recipe
    images: np.ndarray
    labels: np.ndarray
    jobs: Sequence[Job]
    finish: Callable[[Job, Trained], Any]
    seed: int
    strict: bool
    folds_at_once: int | None

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._compiled: _Compiled | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Trainer, tuple(getattr(self, field.name) for field in fields(self))

    def compiled(self) -> _Compiled:
        with self._lock:
            self._compiled = self._compiled or _compile(self)
            return self._compiled

    def run(self, job: Job) -> Run:
        return _run(job, self.recipe, self.seed, self.images.shape[2:])

    def __call__(self, numbers: list[int], report: Callable[[int], Any] = int) -> list[Any]:
        start, advance, data, width, _ = self.compiled()
        group = [self.jobs[number] for number in numbers]
        filled = [*group, *[group[-1]] * (width - len(group))]  # one shape, so one compilation
        runs = _stack([self.run(job) for job in filled])
        orders = [_order(job, self.recipe, self.seed) for job in filled]
        state = start(runs, self.images[:1, 0])
        losses = np.full((width, runs.steps.max()), np.nan, np.float32)
        first, count = 0, 2
        while first < losses.shape[1] and np.isfinite(losses[:, :first]).all(1).any():
            count, began = min(count, losses.shape[1] - first), time.perf_counter()
            rows = np.arange(first, first + _MOST_STEPS_PER_CALL)
            batches = np.stack([order.take(rows, 0, mode="clip") for order in orders])
            state, new_losses = advance(state, runs, batches, first, count, *data)
            losses[:, first : first + count] = np.asarray(new_losses)[:, :count]
            pace = count / (time.perf_counter() - began)
            report(int(np.clip(runs.steps[: len(group)] - first, 0, count).sum()))
            first += count
            count = int(np.clip(pace * _SECONDS_PER_CALL, 1, _MOST_STEPS_PER_CALL))
        variables, finished = jax.device_get(state.variables), []
        for index, job in enumerate(group):
            loss = (
                losses[index, : runs.steps[index]].reshape(-1, runs.steps_per_epoch[index]).mean(1)
            )
            if self.strict and not np.isfinite(loss).all():
                raise DivergedError(divergence(job, loss))
            finished.append(
                self.finish(job, Trained(jax.tree.map(itemgetter(index), variables), loss))
            )
        return finished


def divergence(job: Job, loss: np.ndarray) -> str:
    """Describe a network whose loss, or else whose output, is not finite."""
    bad = np.flatnonzero(~np.isfinite(loss))
    what, when = ("loss", f" in epoch {bad[0] + 1}") if bad.size else ("output", "")
    return (
        f"the {what} of fold {job.fold}, view {job.view_name!r}, is not finite{when}; "
        "try a lower learning_rate"
    )


def _compile(trainer: _Trainer) -> _Compiled:
    """Choose the length of the fold axis, and compile for it.

    One CPU device runs a program on each core, so that their serial parts overlap. Accelerators
    share one, with all the folds that fit. The choice ignores how many jobs are already finished,
    so that a resumed run rounds as the first did.
    """
    programs, jobs, asked = trainer.programs, len(trainer.jobs), trainer.folds_at_once
    image, least = trainer.images.shape[2:], min(asked or jobs, jobs)
    devices = jax.local_devices()[:least]
    start, advance, everywhere = _sharded(programs, devices)
    data = jax.device_put((trainer.images, trainer.labels), everywhere)

    def for_share(share: int) -> Any:
        width = share * len(devices)
        runs = _stack([trainer.run(trainer.jobs[0])] * width)
        state = start.eval_shape(runs, jax.ShapeDtypeStruct((1, *image), np.float32))
        one = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), state.variables)
        programs.check_output(one, image)
        batches = np.zeros((width, _MOST_STEPS_PER_CALL, programs.recipe.batch_size), np.int32)
        return advance.lower(state, runs, batches, 0, 0, *data).compile()

    share = -(-least // len(devices)) if asked else 1  # of the fold axis, on each device
    program, threads = for_share(share), 1
    memory = program.memory_analysis()
    needed = memory.temp_size_in_bytes + 2 * memory.output_size_in_bytes
    if needed > (free := min(map(_free_memory, devices))):
        raise ValueError(
            f"a training step needs {needed / 2**30:.1f} GiB, but {free / 2**30:.1f} GiB are free; "
            "use a smaller size, batch_size or folds_at_once"
        )
    fitting = max(1, int(_MEMORY_SHARE * free / needed))
    if jax.default_backend() == "cpu":
        threads = min(fitting, -(-cores() // share)) if len(devices) == 1 else 1
    elif not asked:
        rounds = -(-jobs // (fitting * len(devices)))
        share = -(-jobs // (rounds * len(devices)))
        program = for_share(share)
    return _Compiled(start, program, data, share * len(devices), threads)


def _sharded(programs: Programs, devices: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Return ``start`` and ``advance`` with the fold axis split, and where the data must lie.

    Folds never exchange anything, so each device runs the plain program on its own share.
    """
    if len(devices) == 1:
        return programs.start, programs.advance, None
    mesh, split, whole = Mesh(np.array(devices), "fold"), PartitionSpec("fold"), PartitionSpec()
    over = partial(jax.shard_map, mesh=mesh, out_specs=split, check_vma=False)
    return (
        jax.jit(over(programs.start, in_specs=(split, whole))),
        jax.jit(over(programs.advance, in_specs=(split,) * 3 + (whole,) * 4)),
        NamedSharding(mesh, whole),
    )


def _free_memory(device: Any) -> int:
    memory = device.memory_stats() or {}
    if "bytes_limit" in memory:
        return memory["bytes_limit"] - memory["bytes_in_use"]
    return psutil.virtual_memory().available


def _seeds(job: Job, seed: int) -> list[int]:
    """By the view's name, so that its network does not depend on which other views there are."""
    return [seed, job.fold, zlib.crc32(job.view_name.encode())]


def _run(job: Job, recipe: Recipe, seed: int, image: tuple[int, ...]) -> Run:
    key = np.random.SeedSequence(_seeds(job, seed)).generate_state(2)
    per_epoch = recipe.steps_per_epoch(len(job.samples))
    steps = per_epoch * recipe.epochs_for(len(job.samples))
    return Run(
        key,
        np.int32(job.view),
        layout(recipe, job.view_name, image),
        np.int32(per_epoch),
        np.int32(steps),
    )


def _order(job: Job, recipe: Recipe, seed: int) -> np.ndarray:
    """The samples of every step. An epoch's last batch is filled up with its first samples."""
    rng, count = np.random.default_rng(_seeds(job, seed)), len(job.samples)
    shape = recipe.steps_per_epoch(count), recipe.batch_size
    epochs = [
        np.resize(rng.permutation(job.samples), shape) for _ in range(recipe.epochs_for(count))
    ]
    return np.concatenate(epochs, dtype=np.int32)


def _stack(runs: list[Run]) -> Run:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *runs)
